"""The model of an evaluation: how it reads new rows, and which of them it has seen, so that they cannot validate it."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.config import DatasetConfig
from pipeline.data.cells import Mask
from pipeline.data.checks import row_identities
from pipeline.data.dataset import Dataset, fingerprint
from pipeline.data.inspection.overlap import KEEP, among, is_notable, repeated, seen_rows, without
from pipeline.data.layout import Layout
from pipeline.data.names import is_subject
from pipeline.data.questions import ask
from pipeline.data.roles import setting_of
from pipeline.data.sample import Sample
from pipeline.data.table import NameIndex, Table
from pipeline.data.tags import GROUP
from pipeline.data.test_set import ROLES
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.objects import VECTORS, GramRows
from pipeline.results.record import GIVEN_ROWS
from pipeline.results.run import Run
from pipeline.results.run_folder import RunFolder
from pipeline.results.sweep_folder import SweepFolder
from pipeline.support.messages import Setting, counted
from pipeline.sweeps.datasets import as_tuple, load_dataset, relocated, stem_of

UNCHECKED = "The training file is not at hand, so it was not checked in full whether these rows are new to the model."


@dataclass(frozen=True)
class Subject:
    """A model, with its run if it has one."""

    name: str
    model: Model
    run: Run | None

    @classmethod
    def of(cls, name: str, model: Model, saved: Path) -> Self:
        """`saved` is the model's own folder."""
        folder = RunFolder(saved.resolve().parent)
        return cls(name, model, Run.load(folder) if saved.resolve().name == "model" else None)

    @property
    def sweep(self) -> SweepFolder | None:
        return SweepFolder.around(self.run.folder if self.run else None)

    @property
    def groups(self) -> Collection[str]:
        """The names of the held-out rows' groups, which a run knows even without its training rows."""
        return self.run.held_out.prediction.truth.tags.get(GROUP, ()) if self.run else ()

    def expected(self, changes: Mapping[str, Any]) -> Dataset:
        """A data set without rows, which says how the new ones are read."""
        model, run = self.model, self.run
        layout, config = (
            _with_target(model.layout, changes.get("dataset.target")),
            run.config.dataset if run else DatasetConfig(),
        )
        markers: dict[str, Any] = {
            key: (*getattr(layout.notation, key), *map(str, as_tuple(key, changes.get(f"dataset.{key}"))))
            for key in ("missing", "not_missing")
        }
        markers["missing"] = _markers(model.layout, layout, markers["missing"][len(layout.notation.missing) :])
        layout = replace(layout, notation=replace(layout.notation, **markers))
        roles = dict(run.record.dataset.roles) if run else {}
        for role in ROLES:
            # Format 1 has the columns only as they were typed.
            given = changes.get(setting_of(role).key, roles.get(role, getattr(config, role, None)))
            if isinstance(given, int) and -len(layout.source) <= given < len(layout.source):
                given = layout.source[given]
            roles = {key: name for key, name in roles.items() if key != role} | (
                {} if given is None else {role: str(given)}
            )
        dropped = as_tuple("drop_classes", changes.get("dataset.drop_classes", config.drop_classes))
        sample = Sample(
            model.predictor.known_rows(), np.empty(0, np.int64), model.classes, layout=layout, target=model.target
        )
        values = run.record.dataset.values if run else None
        unit, names = values.unit if values else None, [str(label) for label in dropped]
        return Dataset(
            "", sample, np.empty(0, np.int64), roles=roles, stem=stem_of(config), dropped_classes=names, unit=unit
        )

    def new_rows(self, dataset: Dataset, training: Dataset | None) -> tuple[Dataset, list[str]]:
        """Without those that the model has seen."""
        assert dataset.test is not None
        groups = training.sample.tags.get(GROUP, ()) if training else self.groups
        is_same = self.run is not None and fingerprint(dataset.test) == self.run.record.dataset.fingerprint
        return _without_seen_rows(dataset, self.model, training, groups, is_same)

    def training_rows(self) -> Dataset | None:
        """From their file, which has all columns, or else as a study that has just run still has them."""
        if self.run is None:
            return None
        return self._from_file(self.run) or self.run.part(
            "training", lambda fitting: replace(fitting.dataset, table=fitting.dataset.unused), lambda _: None
        )

    def _from_file(self, run: Run) -> Dataset | None:
        """If it is still where it was, unchanged. Nothing is downloaded for this."""
        if run.config.dataset.id is not None or GIVEN_ROWS in run.record.given_in_python:
            return None
        config, sweep = run.config.changed({"dataset.test_path": None, "dataset.test_labels": None}), self.sweep
        config = config.changed(relocated(config.dataset, lambda path: sweep.places_of(path)[0] if sweep else path))
        with suppress(UserError, OSError, LookupError):
            dataset = load_dataset(config.dataset)
            if fingerprint(dataset.sample) == run.record.dataset.fingerprint:
                return dataset
        return None


def _with_target(layout: Layout, target: int | str | None) -> Layout:
    """A model that was fitted in Python does not know what its labels' column is called."""
    if layout.first_index is not None or (target is None and layout.target is not None):
        return layout
    if layout.kind == VECTORS and not layout.has_header and layout.target is None:
        return replace(layout, source=[*(layout.source or layout.features), "label"], target="label")
    if not isinstance(target, str):
        raise UserError(
            "Give the name of the column that has the labels, as in ", Setting("dataset.target", "NAME"), "."
        )
    return replace(layout, target=target, source=[target if name == layout.target else name for name in layout.source])


def _markers(trained: Layout, layout: Layout, added: tuple[str, ...]) -> tuple[str, ...]:
    """Those of a missing value. The target keeps its own under another name."""
    names = list(dict.fromkeys(filter(None, [*layout.source, *layout.features, layout.target])))
    columns = Table("the model's table", names, [np.empty(0)] * len(names), np.empty(0, np.int64))
    of_target = [f"{layout.target}={marker}" for marker in trained.notation.tied_to(trained.target)]
    return tuple(dict.fromkeys([*trained.notation.missing, *of_target, *columns.markers(added)]))


def _without_seen_rows(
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
    known, new = np.split(row_identities(support, test), [support.shape[0]])
    usual, found = max(repeated(known), repeated(new)), np.isin(new, known)
    if is_notable(found, usual) or is_notable(np.isin(known, new), usual):
        _ask(f"At least {int(found.sum()):,} of the rows are copies of training rows")
