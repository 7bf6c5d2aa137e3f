"""The rows of an evaluation that the model has seen before, and that therefore cannot validate it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Mask
from pipeline.data.dataset import Dataset
from pipeline.data.questions import ask
from pipeline.data.sample import Sample
from pipeline.data.tags import GROUP, NO_VALUE
from pipeline.data.test_set import NOTABLE_COPIES, _identities
from pipeline.learners.model import Model
from pipeline.messages import Setting, counted
from pipeline.objects import GramRows, rows_of

INDEPENDENT = Setting("cv.independent", True)
UNCHECKED = "The training file is not at hand, so it was not checked in full whether these rows are new to the model."


def without_seen_rows(
    dataset: Dataset, model: Model, training: Sample | None, groups: Collection[str], is_training_file: bool
) -> tuple[Dataset, list[str]]:
    """With notes on what was done. `groups` holds the names of the training rows' groups."""
    test, places = dataset.test, dataset.test_rows
    assert test is not None and places is not None
    known = set(groups) - {NO_VALUE}
    shared = np.array([name in known for name in test.tags.get(GROUP, [None] * len(test))])
    copies = np.full(len(test), is_training_file)
    if training is not None:
        copies |= _copies(training, test)
    causes = (("of the training rows' groups", shared), ("copies of training rows", copies))
    what, seen = " or ".join(cause for cause, rows in causes if rows.any()), shared | copies
    if seen.all():
        _ask(f"All {len(test):,} rows are {what}")
    if training is None and (support := model.predictor.known_rows()) is not None:
        _check_against_support(support, model.steps.transform(test.X[~seen]))
    notes = [UNCHECKED] if training is None else []
    if not seen.any():
        return dataset, notes
    note = f"Left out {counted(int(seen.sum()), 'row')} that the model has seen: they are {what}."
    new = np.flatnonzero(~seen)
    return replace(dataset, test=test.take(new), test_rows=places[new]), [note, *notes]


def _ask(evidence: str) -> None:
    ask(
        f"{evidence}, so their score would not be an external validation.",
        ("they are the same cases", "evaluate a file with other ones"),
        ("they only look alike, as when each site numbers its patients from 1", INDEPENDENT),
    )


def _copies(training: Sample, test: Sample) -> Mask:
    """Where there are few distinct rows, as with a few categories, equal ones are no sign of anything."""
    if (identities := _identities(training, test)) is None:
        return np.zeros(len(test), bool)
    known, new = np.split(identities, [len(training)])
    found, usual = np.isin(new, known), _repeated(known)
    return np.asarray(found & (usual == 0 or _is_notable(found, usual)))


def _check_against_support(support: Any, test: Any) -> None:
    """Only some training rows are support vectors. To leave out those alone would keep the easy ones."""
    if isinstance(support, GramRows) or not support.shape[0]:
        return
    contents = np.array([*rows_of(support).contents(), *rows_of(test).contents()], dtype=object)
    known, new = np.split(pd.factorize(contents)[0], [support.shape[0]])
    usual, found = max(_repeated(known), _repeated(new)), np.isin(new, known)
    if _is_notable(found, usual) or _is_notable(np.isin(known, new), usual):
        _ask(f"At least {int(found.sum()):,} of the rows are copies of training rows")


def _repeated(identities: Any) -> float:
    return float((np.bincount(identities)[identities] > 1).mean())


def _is_notable(found: Mask, usual: float) -> bool:
    return bool(found.mean() > usual + max(NOTABLE_COPIES, 3 * np.sqrt(usual * (1 - usual) / len(found))))
