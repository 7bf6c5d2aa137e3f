"""Scoring a finished model on labelled rows, into a folder of its own."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.config import DatasetConfig
from pipeline.data.dataset import Dataset, fingerprint
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import setting_of
from pipeline.data.sample import Sample
from pipeline.data.tags import HEADERS
from pipeline.data.test_set import ROLES, warn_of_overlap, with_test_set
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.learners.profile import Profile
from pipeline.messages import Setting, counted
from pipeline.objects import VECTORS
from pipeline.reporting.report.evaluation import write_evaluation_report
from pipeline.reporting.report.gallery import FOLDER
from pipeline.results import provenance, tables
from pipeline.results.evaluation import FILE, Evaluation
from pipeline.results.files import write_csv
from pipeline.results.findings import Findings, SeparateTest
from pipeline.results.outputs import Output
from pipeline.results.record import GIVEN_ROWS
from pipeline.results.run_folder import RunFolder
from pipeline.results.stored_run import StoredRun, model_files, read_sources
from pipeline.results.sweep_folder import MANIFEST, SweepFolder
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.sweeps.datasets import as_tuple, dataset_name, load_dataset, relocated, stem_of
from pipeline.sweeps.publishing import stored_tracking_uri
from pipeline.tasks import find_metric, task_of
from pipeline.tasks.calibration import probability_losses
from pipeline.tasks.classification import Classification
from pipeline.tasks.positive import default_positive
from pipeline.tasks.task import Prediction, Task
from pipeline.tracking.evaluations import log_evaluation
from pipeline.tracking.store import Store, open_store, tracking_uri

OUTPUTS = (FILE, "predictions.csv", "report.html", "report.md", "results.tex", FOLDER)


@dataclass(frozen=True)
class Subject:
    """A model, with its run and its sweep where it has them."""

    name: str
    model: Model
    run: StoredRun | None
    sweep: SweepFolder | None

    @classmethod
    def of(cls, name: str, model: Model, saved: Path) -> Self:
        """`saved` is the model's own folder."""
        folder = RunFolder(saved.resolve().parent)
        if not (folder.finished and saved.resolve().name == "model"):
            return cls(name, model, None, None)
        in_sweep = (folder.path.parent / MANIFEST).exists()
        return cls(
            name, model, read_sources([folder.path])[0].runs[0], SweepFolder(folder.path.parent) if in_sweep else None
        )

    def store(self, output_dir: Path, changes: Mapping[str, Any]) -> Store:
        """Its sweep's, or else the one in `output_dir`."""
        if self.sweep is not None:
            return open_store(self.sweep.output_dir, stored_tracking_uri(self.sweep, dict(changes)))
        output_dir.mkdir(parents=True, exist_ok=True)
        return open_store(output_dir, tracking_uri(changes.get("tracking.uri")))

    def training_rows(self) -> Sample | None:
        """If they are still where they were, unchanged. Nothing is downloaded for this."""
        if self.run is None or self.run.config.dataset.id is not None or GIVEN_ROWS in self.run.record.given_in_python:
            return None
        config, sweep = self.run.config.changed({"dataset.test_path": None, "dataset.test_labels": None}), self.sweep
        config = config.changed(relocated(config.dataset, lambda path: sweep.places_of(path)[0] if sweep else path))
        with suppress(UserError, OSError, LookupError):
            sample = load_dataset(config.dataset).sample
            if fingerprint(sample) == self.run.record.dataset.fingerprint:
                return sample
        return None


def checked_output(folder: Path, saved: Path, data: Path, changes: Mapping[str, Any], overwrite: bool) -> Output:
    """`saved` is the model's folder. Only an evaluation of the same model on the same files is replaced unasked."""
    files = [data, *(Path(labels).expanduser() for labels in [changes.get("dataset.labels")] if labels)]
    subject = repr([provenance.digest(path) for path in (saved / "model.json", saved / "arrays.npz", *files)])
    author = "an evaluation of this model on this data"
    output = Output.within(folder, author, overwrite, [*files, *model_files(saved)], subject)
    output.check(name for name in OUTPUTS if name != FOLDER)
    return output


def evaluate(
    subject: Subject,
    data: Path,
    folder: Path,
    options: ReadOptions,
    decimal: str | None,
    changes: Mapping[str, Any],
    command: str,
) -> tuple[Evaluation, SeparateTest]:
    """`changes` holds the settings that replace the run's own."""
    model, run = subject.model, subject.run
    options = replace(options, labels=(labels := changes.get("dataset.labels")) and str(Path(labels).expanduser()))
    dataset = with_test_set(_expected(subject, changes), data, options, decimal)
    assert dataset.test is not None and dataset.test_rows is not None
    _check_named_columns(dataset.test, changes, data)
    task, watch, training = _task(subject, dataset.test, changes), model.watch(), subject.training_rows()
    prediction = task.prediction(dataset.test, *model.decide(dataset.test.X, watch))
    metric = find_metric(changes.get("search.metric") or (run.record.metric if run else task.default_metric))
    task.check_metric(metric)
    doubts = [*_about_the_model(subject, training, dataset.test), *_warn_of_lacking_class(dataset.test, model)]
    warnings = [*_warn_of_choices(subject, dataset, prediction.positive, changes), *dataset.warnings]
    warnings += [*watch.warnings(data), *doubts]
    if not task.defines(metric, prediction):
        warnings.append(f"The {metric.title} is not defined on these rows, so the score is {task.default_metric}.")
        metric = find_metric(task.default_metric)
    test, nested = HeldOut.of_test_set(prediction, dataset.test_rows, task, metric), _nested_scores(run, prediction)
    # A model of version 0.1 does not describe its training rows.
    described = replace(model, profile=model.profile or (Profile.of(training) if training else None))
    found = SeparateTest.of_model(described, test, nested)
    optional = {name: getattr(found, name) for name in Findings.model_fields if name in found.model_fields_set}
    if model.calibration:
        optional["probability"] = probability_losses(prediction)
    evaluation = Evaluation(
        task=task.name,
        metric=metric.name,
        rows=found.rows,
        positive=dataset.test.names[prediction.positive] if found.rates else None,
        score=found.estimates[metric.name],
        scores=found.estimates,
        **optional,
        nested=nested.get(metric.name),
        failed=found.failed,
        shifts=found.shifts,
        groups=found.groups,
        warnings=[*filter(None, [found.failure(nested), found.doubt(metric.name, nested)]), *warnings],
        model=subject.name,
        data=str(data),
        fingerprint=found.fingerprint,
        command=command,
        versions=provenance.versions(),
        finished=time.time(),
        evaluated_run_id=run.record.mlflow_run_id if run else None,
    )
    evaluation.write(folder / FILE)
    write_csv(folder / "predictions.csv", *tables.predictions_on_test_set(test, bool(model.calibration)))
    write_evaluation_report(folder, evaluation, found, test, nested, model, run, dataset.roles, is_sound=not doubts)
    return evaluation, found


def track(subject: Subject, store: Store, evaluation: Evaluation, found: SeparateTest, output: Output) -> None:
    """As a run of its own, beside the one that it is about."""
    name = subject.run.record.dataset.name if subject.run else dataset_name(DatasetConfig(path=evaluation.data))
    experiment = subject.sweep.manifest.experiment if subject.sweep else store.ambient_experiment() or name
    try:
        log_evaluation(store, experiment, evaluation, found, [output.folder / name for name in OUTPUTS])
    finally:
        output.note([FILE])


def _expected(subject: Subject, changes: Mapping[str, Any]) -> Dataset:
    """A data set without rows, which says how the new ones are read."""
    model, run = subject.model, subject.run
    layout, config = (
        _with_target(model.layout, changes.get("dataset.target")),
        run.config.dataset if run else DatasetConfig(),
    )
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
    sample = Sample(model.predictor.known_rows(), np.empty(0, np.int64), model.classes, layout=layout)
    values = run.record.dataset.values if run else None
    unit, names = values.unit if values else None, [str(label) for label in dropped]
    return Dataset(
        "", sample, np.empty(0, np.int64), roles=roles, stem=stem_of(config), dropped_classes=names, unit=unit
    )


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


def _check_named_columns(test: Sample, changes: Mapping[str, Any], data: Path) -> None:
    """The run's own columns may be absent, but not one that the user has just named."""
    found = {"weights": test.weights is not None} | {role: header in test.tags for role, header in HEADERS.items()}
    found["row_id"] = any(header not in HEADERS.values() for header in test.tags)
    for role in ROLES:
        if changes.get(key := setting_of(role).key) is not None and not found[role]:
            raise UserError(f"{key}: {data} has no column {changes[key]!r}.")


def _task(subject: Subject, test: Sample, changes: Mapping[str, Any]) -> Task:
    model, positive = subject.model, changes.get("dataset.positive")
    if positive is not None and model.cutoff:
        raise UserError(
            "dataset.positive cannot be changed, because the model's threshold is for its own positive class. Label "
            "the file's rows as the training rows were."
        )
    if model.is_regression or positive is not None:
        return task_of(test, positive)
    if subject.run and subject.run.record.dataset.positive is not None:
        return Classification(test.names.index(subject.run.record.dataset.positive))
    return Classification(model.cutoff.positive) if model.cutoff else task_of(test, default_positive(test))


def _nested_scores(run: StoredRun | None, prediction: Prediction) -> dict[str, Estimate]:
    """Those to compare with. The study's average precision is about the study's positive class."""
    if run is None:
        return {}
    scores, positive = dict(run.record.scores), run.record.dataset.positive
    if positive is not None and positive != prediction.truth.names[prediction.positive]:
        scores.pop("average_precision", None)
    return scores


def _warn_of_choices(subject: Subject, dataset: Dataset, positive: int, changes: Mapping[str, Any]) -> Iterator[str]:
    if count := dataset.unlabelled_test_rows:
        yield f"Left out: {counted(count, 'row')} with no label or a dropped one."
    is_settled = subject.run or subject.model.cutoff or changes.get("dataset.positive") is not None
    if len(subject.model.classes) == 2 and not is_settled and default_positive(dataset.sample) is None:
        yield (
            f"The positive class is {dataset.sample.names[positive]!r}, because it is the rarer one in this file. To "
            "compare sensitivities between files, name it with dataset.positive."
        )


def _about_the_model(subject: Subject, training: Sample | None, test: Sample) -> Iterator[str]:
    if not subject.model.diagnostics.converged:
        yield "This model's fit did not converge."
    if training is not None:
        yield from warn_of_overlap(training, test)
    elif subject.run and fingerprint(test) == subject.run.record.dataset.fingerprint:
        yield "These are the model's training rows, so the score is too good, and is not an external validation."


def _warn_of_lacking_class(test: Sample, model: Model) -> Iterator[str]:
    if len(test.classes) == 2 and not (counts := test.class_counts()).all():
        merged = " The labels must be those of the training file, before they were merged." * bool(model.layout.merged)
        yield f"No row has the class {test.names[counts.argmin()]!r}, so these rows cannot validate the model.{merged}"
