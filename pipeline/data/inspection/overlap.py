"""Test rows that training has seen: those of its groups, and copies of its rows. They validate nothing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.data import names, stems
from pipeline.data.cells import Mask
from pipeline.data.checks import row_identities
from pipeline.data.dataset import Dataset
from pipeline.data.inspection.copies import LEAST_SHARE, has_copies
from pipeline.data.inspection.evidence import GROUPS, Evidence, Finding
from pipeline.data.questions import ask
from pipeline.data.sample import Sample
from pipeline.data.tags import GROUP, NO_VALUE
from pipeline.objects import GramRows, Objects
from pipeline.objects.collection import dense
from pipeline.support.arrays import Indices
from pipeline.support.messages import Setting, counted

DROP, KEEP = Setting("dataset.test_overlap", "drop"), Setting("dataset.test_overlap", "keep")
NOTABLE_COPIES = 0.05  # By this share, test rows must have copies more often than training rows do.
MAX_COMPARED_CELLS = 50_000_000


class Seen(NamedTuple):
    rows: Mask
    what: str  # Such as "copies of training rows".


def find_shared_subjects(evidence: Evidence) -> Iterator[Finding]:
    """Each subject may have one row for training and one in the test set, so that no id repeats in either."""
    test, table, notation = evidence.dataset.test_table, evidence.table, evidence.sample.layout.notation
    if test is None or evidence.sample.groups is not None or not _is_open(evidence):
        return
    for name in filter(names.is_subject, set(table.names) & set(test.names) - {evidence.target, *evidence.settled}):
        ids = set(stems.of(keys := table.keys(name, notation)))
        if "" not in ids and 2 * len(ids) > len(table) and among(test.keys(name, notation), keys).any():
            yield Finding(f"Column {name!r} named the subjects.", [Setting(GROUPS.key, evidence.reference(name))])
            return


def find_overlap(evidence: Evidence) -> Iterator[Finding]:
    sample, test = evidence.sample, evidence.dataset.test
    if test is None or not _is_open(evidence):
        return
    seen = seen_rows(test, sample, sample.tags.get(GROUP, ()))
    if seen.rows.all():
        ask(
            f"All {len(test):,} test rows are {seen.what}, so their score would not be that of new cases.",
            ("they are the same cases", "give a test set of other ones"),
            ("that is meant, or they only look alike, as when each site numbers its patients from 1", KEEP),
        )
    elif seen.rows.any():
        yield Finding(f"The test set lost {counted(int(seen.rows.sum()), 'row')} for being {seen.what}.", [DROP])


def _is_open(evidence: Evidence) -> bool:
    return evidence.config.dataset.test_overlap is None and not evidence.config.cv.independent


def seen_rows(test: Sample, training: Sample | None, groups: Collection[str]) -> Seen:
    """`groups` holds the names of the training rows' groups, which are known even where the rows are not."""
    shared = among(test.tags.get(GROUP, [""] * len(test)), set(groups) - {NO_VALUE})
    copies = np.zeros(len(test), bool) if training is None else _copies(training, test)
    causes = (("of the training rows' groups", shared), ("copies of training rows", copies))
    return Seen(shared | copies, " or ".join(cause for cause, rows in causes if rows.any()))


def among(ids: Iterable[str], known: Iterable[str]) -> Mask:
    """Which of these ids name a known subject. Another file may write P007 as p7."""
    subjects = set(stems.of(known)) - {""}
    return np.array([subject in subjects for subject in stems.of(ids)], dtype=bool)


def without(dataset: Dataset, seen: Mask) -> Dataset:
    assert dataset.test is not None and dataset.test_rows is not None
    new = np.flatnonzero(~seen)
    cells = dataset.test_table and dataset.test_table.take(new)
    return replace(dataset, test=dataset.test.take(new), test_rows=dataset.test_rows[new], test_table=cells)


def _copies(training: Sample, test: Sample) -> Mask:
    """Where there are few distinct rows, as with a few categories, equal ones are no sign of anything."""
    if (identities := _identities(training, test)) is None:
        return np.zeros(len(test), bool)
    known, new = np.split(identities, [len(training)])
    found, usual = np.isin(new, known), repeated(known)
    are_copies = usual == 0 or is_notable(found, usual) or (found.mean() >= LEAST_SHARE and has_copies(training))
    return np.asarray(found & are_copies)


def repeated(identities: Indices) -> float:
    return float((np.bincount(identities)[identities] > 1).mean())


def is_notable(found: Mask, usual: float) -> bool:
    return bool(found.mean() > usual + max(NOTABLE_COPIES, 3 * np.sqrt(usual * (1 - usual) / len(found))))


def _identities(training: Sample, test: Sample) -> np.ndarray | None:
    """Of both sets' rows, one after the other. None where they cannot be compared."""
    if isinstance(training.X, GramRows):
        return None
    if isinstance(training.X, Objects):
        return row_identities(training.X, test.X)
    layout = test.layout
    if training.layout.features != layout.features:
        return None
    columns = np.flatnonzero(layout.is_required)
    if (len(training) + len(test)) * len(columns) > MAX_COMPARED_CELLS:
        return None
    return row_identities(np.vstack([dense(one.X[:, columns]) for one in (training, test)]))
