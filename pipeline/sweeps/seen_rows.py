"""The rows of an evaluation that the model has seen before, and that therefore cannot validate it."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Mask
from pipeline.data.dataset import Dataset
from pipeline.data.inspection.overlap import KEEP, among, is_notable, repeated, seen_rows, without
from pipeline.data.names import is_subject
from pipeline.data.questions import ask
from pipeline.data.table import NameIndex
from pipeline.learners.model import Model
from pipeline.objects import GramRows, rows_of
from pipeline.support.messages import counted

UNCHECKED = "The training file is not at hand, so it was not checked in full whether these rows are new to the model."


def without_seen_rows(
    dataset: Dataset, model: Model, training: Dataset | None, groups: Collection[str], is_training_file: bool
) -> tuple[Dataset, list[str]]:
    """With notes on what was done. `groups` holds the names of the training rows' groups."""
    test = dataset.test
    assert test is not None
    seen, what = seen_rows(test, training.sample if training else None, groups)
    if training and not len(groups) and (again := _of_known_subjects(dataset, training)).any():
        seen, what = seen | again, " or ".join(filter(None, ["of the training rows' subjects", what]))
    if is_training_file:
        seen, what = np.ones(len(test), bool), "copies of training rows"
    if seen.all():
        _ask(f"All {len(test):,} rows are {what}")
    if training is None and (support := model.predictor.known_rows()) is not None:
        _check_against_support(support, model.steps.transform(test.X[~seen]))
    notes = [UNCHECKED] if training is None else []
    if not seen.any():
        return dataset, notes
    note = f"Left out {counted(int(seen.sum()), 'row')} that the model has seen: they are {what}."
    return without(dataset, seen), [note, *notes]


def _of_known_subjects(dataset: Dataset, training: Dataset) -> Mask:
    """A study with one row for each subject has no groups, yet a later file may hold the same subjects again."""
    assert dataset.test is not None
    shared, old, new = np.zeros(len(dataset.test), bool), training.table, dataset.test_table
    if old is None or new is None:
        return shared
    layout, index = training.sample.layout, NameIndex(new.names)
    for name in set(old.names) - {*layout.features, layout.target}:
        if (is_subject(name) or name == dataset.roles.get("groups")) and (place := index.get(name)) is not None:
            shared |= among(new.keys(new.names[place], layout.notation), old.keys(name, layout.notation))
    return shared


def _ask(evidence: str) -> None:
    ask(
        f"{evidence}, so their score would not be an external validation.",
        ("they are the same cases", "evaluate a file with other ones"),
        ("they only look alike, as when each site numbers its patients from 1", KEEP),
    )


def _check_against_support(support: Any, test: Any) -> None:
    """Only some training rows are support vectors. To leave out those alone would keep the easy ones."""
    if isinstance(support, GramRows) or not support.shape[0]:
        return
    contents = np.array([*rows_of(support).contents(), *rows_of(test).contents()], dtype=object)
    known, new = np.split(pd.factorize(contents)[0], [support.shape[0]])
    usual, found = max(repeated(known), repeated(new)), np.isin(new, known)
    if is_notable(found, usual) or is_notable(np.isin(known, new), usual):
        _ask(f"At least {int(found.sum()):,} of the rows are copies of training rows")
