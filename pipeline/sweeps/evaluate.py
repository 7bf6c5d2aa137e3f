"""Scoring a finished model on labelled rows. MLflow and matplotlib are imported only to track and to report."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from pipeline.config import DatasetConfig
from pipeline.data.dataset import Dataset
from pipeline.data.inspection.missing_codes import ask_about_test_rows
from pipeline.data.inspection.overlap import DROP, KEEP
from pipeline.data.questions import ask
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import setting_of
from pipeline.data.sample import Sample
from pipeline.data.tags import HEADERS
from pipeline.data.test_set import ROLES, with_test_set
from pipeline.errors import UserError, check_choice
from pipeline.learners.model import Model
from pipeline.learners.profile import Profile
from pipeline.results import provenance, tables, without_rows
from pipeline.results.breakdown import Breakdown, SeparateTest
from pipeline.results.evaluation import FILE, Evaluation
from pipeline.results.files import write_csv
from pipeline.results.outputs import Output
from pipeline.results.run import Run, model_files
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import Message, Setting, counted, listing
from pipeline.sweeps.datasets import dataset_name
from pipeline.sweeps.subject import Subject
from pipeline.tasks import find_metric, task_of
from pipeline.tasks.calibration import probability_losses
from pipeline.tasks.class_defaults import default_positive
from pipeline.tasks.task import Prediction, Task

if TYPE_CHECKING:
    from pipeline.tracking.store import Store

AUTHOR = "an evaluation of this model on this data"
PREDICTIONS = "predictions.csv"
OUTPUTS = (FILE, PREDICTIONS, "report.html", "report.md", "report.docx", "results.tex")
UNGROUPED = Message(
    "The study's rows had groups, and these have none. So it was not checked whether their subjects are new, and the "
    "interval takes them to be independent. Name them with ",
    Setting("dataset.groups"),
    ".",
)


def checked_output(folder: Path, saved: Path, data: list[Path], changes: Mapping[str, Any], overwrite: bool) -> Output:
    """`saved` is the model's folder. Only an evaluation of the same model on the same files is replaced unasked."""
    files = [*data, *(Path(labels).expanduser() for labels in [changes.get("dataset.labels")] if labels)]
    subject = repr([provenance.digest(path) for path in (saved / "model.json", saved / "arrays.npz", *files)])
    output = Output.within(folder, AUTHOR, overwrite, [*files, *model_files(saved)], subject)
    output.check(OUTPUTS)
    return output


@dataclass(frozen=True)
class Evaluated:
    """All that an evaluation's files are made from."""

    subject: Subject
    evaluation: Evaluation
    found: SeparateTest
    test: HeldOut
    nested: Mapping[str, Estimate]
    roles: Mapping[str, str]

    def write(self, folder: Path, *, with_rows: bool = True) -> None:
        from pipeline.reporting.report.evaluation import write_evaluation_report

        model, run = self.subject.model, self.subject.run
        if with_rows:
            self.evaluation.write(folder / FILE)
            write_csv(folder / PREDICTIONS, *tables.predictions_on_test_set(self.test, bool(model.calibration)))
        parts = self.evaluation, self.found, self.test, self.nested, model, run, self.roles
        write_evaluation_report(folder, *parts, with_rows=with_rows)

    def without_rows(self) -> Self:
        test = without_rows.scored_rows(self.test)
        found = without_rows.findings_on(self.found, test)
        warnings = without_rows.warnings(self.evaluation.warnings, found.failure(self.nested))
        evaluation = self.evaluation.model_copy(update={"warnings": warnings, "by": found.by, **found.without_names()})
        return replace(self, evaluation=evaluation, found=found, test=test)


def evaluate(
    subject: Subject,
    data: Path,
    options: ReadOptions,
    decimal: str | None,
    changes: Mapping[str, Any],
    command: str,
    word: Callable[[str], str] = str,
) -> Evaluated:
    """`changes` holds the settings that replace the run's own. `word` spells the settings in a remark."""
    options = replace(options, labels=(labels := changes.get("dataset.labels")) and str(Path(labels).expanduser()))
    dataset = with_test_set(subject.expected(changes), data, options, decimal)
    return scored(subject, dataset, " + ".join(map(str, (data, *options.beside))), changes, command, word)


def scored(
    subject: Subject, dataset: Dataset, data: str, changes: Mapping[str, Any], command: str, word: Callable[[str], str]
) -> Evaluated:
    """`dataset` is the `expected` one with its test rows, and `data` says where those come from."""
    model, run, training = subject.model, subject.run, subject.training_rows()
    check_choice(Setting(KEEP.key), changes.get(KEEP.key) or DROP.value, (DROP.value, KEEP.value))
    assert dataset.test is not None
    _check_named_columns(dataset.test, changes, data)
    _check_merged_labels(dataset.test, model, changes)
    ask_about_test_rows(dataset.test)
    notes: list[str] = [Message("These rows were declared new to the model (", KEEP, "), and that was not checked.")]
    if changes.get(KEEP.key) != KEEP.value:
        dataset, notes = subject.new_rows(dataset, training)
    assert dataset.test is not None and dataset.test_rows is not None
    task, watch = _task(subject, dataset.test, changes), model.watch()
    prediction = task.marked(dataset.test, *model.assess(dataset.test.X, watch))
    metric = find_metric(changes.get("search.metric") or (run.record.metric if run else task.default_metric))
    task.check_metric(metric)
    notes += _note_choices(subject, dataset, prediction.positive, changes)
    if not task.defines(metric, prediction):
        notes.append(f"The {metric.title} is not defined on these rows, so the score is {task.default_metric}.")
        metric = find_metric(task.default_metric)
    test, nested = HeldOut.of_test_set(prediction, dataset.test_rows, task, metric), _nested_scores(run, prediction)
    warnings = [*_warn_of_lacking_class(dataset.test), *dataset.warnings, *watch.warnings(data)]
    if len(subject.groups) and dataset.test.groups is None and "groups" not in dataset.roles:
        warnings.append(UNGROUPED)
    warnings += [] if model.diagnostics.converged else ["This model's fit did not converge."]
    # A model of version 0.1 does not describe its training rows.
    described = replace(model, profile=model.profile or (Profile.of(training.sample) if training else None))
    found = SeparateTest.of_model(described, test, nested)
    warnings += filter(None, [found.shortfall("new rows")])
    optional = {name: getattr(found, name) for name in Breakdown.model_fields if name in found.model_fields_set}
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
        warnings=[*filter(None, [found.failure(nested), found.doubt(metric.name, nested)]), *map(word, warnings)],
        notes=list(map(word, notes)),
        model=subject.name,
        data=data,
        fingerprint=found.fingerprint,
        command=command,
        versions=provenance.versions(),
        finished=time.time(),
        evaluated_run_id=run.record.mlflow_run_id if run else None,
    )
    return Evaluated(subject, evaluation, found, test, nested, dataset.roles)


def store_of(subject: Subject, output_dir: Path, changes: Mapping[str, Any], inform: Callable[[str], None]) -> "Store":
    """Unless another is named, the one beside its sweep if that is tracked there, or else that in `output_dir`."""
    from pipeline.sweeps.publishing import store_for
    from pipeline.tracking.database import database_path

    sweep = subject.sweep
    is_beside = sweep and not sweep.manifest.jobs[0].config.tracking.uri and database_path(sweep.output_dir).exists()
    return store_for(sweep, sweep.output_dir if sweep and is_beside else output_dir, changes, inform)


def track(evaluated: Evaluated, draft: Path, store: "Store", rows: bool, inform: Callable[[str], None]) -> None:
    """As a run of its own, beside the one that it is about. `draft` holds its files and no others, and gets its id."""
    from pipeline.tracking.evaluations import experiment_of, log_evaluation

    subject, evaluation = evaluated.subject, evaluated.evaluation
    name = subject.run.record.dataset.name if subject.run else dataset_name(DatasetConfig(path=evaluation.data))
    experiment = subject.sweep.manifest.experiment if subject.sweep else store.ambient_experiment() or name
    destination = store.destination(experiment_of(store, evaluation.evaluated_run_id) or experiment, rows)
    inform(destination.notice or f"MLflow: {store.address}")
    sent = evaluated if destination.with_rows else evaluated.without_rows()
    with TemporaryDirectory() as scratch:
        folder = draft if destination.with_rows else Path(scratch)
        if folder != draft:
            sent.write(folder, with_rows=False)
        run_id = log_evaluation(destination, sent.evaluation, sent.found, sorted(folder.iterdir()))
    evaluation.model_copy(update={"mlflow_run_id": run_id}).write(draft / FILE)


def _check_named_columns(test: Sample, changes: Mapping[str, Any], data: str) -> None:
    """The run's own columns may be absent, but not one that the user has just named."""
    found = {"weights": test.weights is not None} | {role: header in test.tags for role, header in HEADERS.items()}
    found["row_id"] = any(header not in HEADERS.values() for header in test.tags)
    for role in ROLES:
        if changes.get(key := setting_of(role).key) is not None and not found[role]:
            raise UserError(Setting(key), f": {data} has no column {changes[key]!r}.")


def _task(subject: Subject, test: Sample, changes: Mapping[str, Any]) -> Task:
    model, positive = subject.model, changes.get("dataset.positive")
    if positive is not None and model.cutoff:
        raise UserError(
            Setting("dataset.positive"),
            " cannot be changed, because the model's threshold is for its own positive class. Label the file's rows as "
            "the training rows were.",
        )
    if positive is None and subject.run:
        positive = subject.run.record.dataset.positive
    if positive is None:
        positive = test.names[model.cutoff.positive] if model.cutoff else default_positive(test)
    return task_of(test, positive)


def _nested_scores(run: Run | None, prediction: Prediction) -> dict[str, Estimate]:
    """Those to compare with. The study's average precision is about the study's positive class."""
    if run is None or _lacking_class(prediction.truth):
        return {}
    scores, positive = dict(run.record.scores), run.record.dataset.positive
    if positive is not None and positive != prediction.truth.names[prediction.positive]:
        scores.pop("average_precision", None)
    return scores


def _note_choices(subject: Subject, dataset: Dataset, positive: int, changes: Mapping[str, Any]) -> Iterator[str]:
    if count := dataset.unlabelled_test_rows:
        yield f"Left out {counted(count, 'row')} with no label{' or a dropped one' * bool(dataset.dropped_classes)}."
    yield from dataset.notes[1:]  # On how the file was read. The first counts its rows.
    is_settled = subject.run or subject.model.cutoff or changes.get("dataset.positive") is not None
    if len(subject.model.classes) == 2 and not is_settled and default_positive(dataset.sample) is None:
        yield (
            f"The positive class is {dataset.sample.names[positive]!r}, because it is the rarer one in this file. To "
            "compare sensitivities between files, name it with dataset.positive."
        )


def _lacking_class(test: Sample) -> str | None:
    """Of two."""
    return test.names[counts.argmin()] if len(test.classes) == 2 and not (counts := test.class_counts()).all() else None


def _check_merged_labels(test: Sample, model: Model, changes: Mapping[str, Any]) -> None:
    """A file whose labels are merged already, as 0 and 1, reads as grades 0 and 1 of a single class."""
    labels = [label for label, name in model.layout.merged.items() if name == _lacking_class(test)]
    if labels and changes.get("dataset.drop_classes") is None:
        ask(
            f"No row has the class {_lacking_class(test)!r}, into which training merged {listing(labels)}.",
            ("the file's labels are merged already", "label its rows as the training file's were"),
            ("it has no such cases", Setting("dataset.drop_classes", labels)),
        )


def _warn_of_lacking_class(test: Sample) -> Iterator[str]:
    if name := _lacking_class(test):
        yield f"No row has the class {name!r}, so the score is that of the other class alone, and validates nothing."
