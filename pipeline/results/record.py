"""The content of result.json."""

import math
import time
from typing import Any, Self

from pydantic import ConfigDict

from pipeline.config import REGRESSION
from pipeline.data import tags
from pipeline.data.dataset import Dataset, column_marks, fingerprint
from pipeline.results import provenance
from pipeline.results.files import plain
from pipeline.results.findings import Findings, SeparateTest, findings_of
from pipeline.results.formats import Document, Part
from pipeline.results.provenance import Hardware, Origin
from pipeline.selection import permutation
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import SHUFFLES, Importance
from pipeline.selection.intervals import Estimate
from pipeline.selection.learning_curve import CurvePoint
from pipeline.selection.own_input import describe_input
from pipeline.selection.prescribed import never_tested
from pipeline.selection.result import NestedResult, Permuted, SearchedFold
from pipeline.support.messages import significant
from pipeline.tasks import find_metric
from pipeline.tasks.calibration import probability_losses

TOP_COLUMNS = 20

GIVEN_ROWS = "the rows"  # In `given_in_python`, if they came from no file.


class TargetFacts(Part):
    """Of a numeric target."""

    mean: float
    sd: float
    lowest: float
    highest: float
    unit: str | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        (mean, sd), y = dataset.sample.mean_and_sd(), dataset.sample.y
        return cls(mean=mean, sd=sd, lowest=y.min(), highest=y.max(), unit=dataset.unit)

    def __str__(self) -> str:
        # More digits are needed where the spread is small beside the values.
        digits = 3 + min(max(int(math.log10(abs(self.mean) / self.sd)), 0), 12) if self.mean and self.sd else 3
        lowest, highest, mean = (significant(value, digits) for value in (self.lowest, self.highest, self.mean))
        return f"{lowest} to {highest}{f' {self.unit}' if self.unit else ''}, mean {mean}, SD {significant(self.sd)}"


class DataFacts(Part):
    name: str
    kind: str
    rows: int
    features: int
    target: str | None
    categorical: list[str]
    missing_values: int
    left_out: dict[str, str]  # Columns, each with the reason.
    exclusions: list[str]  # The rows that were left out.
    notes: list[str]
    classes: list[str]
    class_counts: list[int]
    positive: str | None
    fingerprint: str
    values: TargetFacts | None = None  # For regression, which has no classes.
    roles: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    column_marks: str = ""
    findings: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)


class DesignFacts(Part):
    groups: int | None
    weighted: bool
    fingerprints: dict[str, str]
    splitters: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    never_tested: list[str] | None = None  # With prescribed folds: the names of the rows that only train.
    evened: bool = False  # Whether some inner folds were reweighted to equal shares of the classes.


class KernelGrid(Part):
    family: str
    params: dict[str, Any]
    python: str
    normalised: bool
    on_columns: bool
    uses_prior: bool


class Fit(Part):
    """A selection and its refit. Any further keys are the learner's facts about the model."""

    model_config = ConfigDict(extra="allow")

    kernel: str | None
    params: dict[str, Any]
    candidate: dict[str, Any]
    inner_score: float
    converged: bool

    @property
    def facts(self) -> dict[str, Any]:
        return self.model_extra or {}


class OuterFit(Fit):
    repeat: int
    fold: int
    score: float | None
    scores: dict[str, float]
    n_train: int
    n_test: int
    name: str | None = None  # Of a prescribed fold, or of the group that was left out.


class PermutationTest(Part):
    p_value: float
    scheme: str
    draws: list[Permuted]


class ColumnFacts(Part):
    """A line of importance.csv."""

    feature: str
    importance: float
    low: float
    high: float
    selected_share: float | None = None
    weight: float | None = None
    weight_norm: float | None = None
    relevance: float | None = None


class ImportanceFacts(Part):
    shuffles: int
    columns: int
    clear: int  # The columns whose interval lies above 0.
    stability: float | None
    top: list[ColumnFacts]

    @classmethod
    def of(cls, found: Importance) -> Self:
        table = found.table
        top = [ColumnFacts(**line) for line in plain(table.head(TOP_COLUMNS).to_dict("records"))]
        clear = int((table["low"] > 0).sum())
        return cls(shuffles=SHUFFLES, columns=len(table), clear=clear, stability=found.stability, top=top)


class Record(Findings, Document):
    FORMAT = 2
    REMEDY = "Delete it, and `python -m pipeline resume` does that job again."

    task: str
    learner: str
    learner_title: str
    dataset: DataFacts
    design: DesignFacts
    # An SVM's grid.
    kernel: str | None
    kernel_grid: list[KernelGrid]
    family_wins: dict[str, int]
    solver: str | None
    # Another learner's.
    grid: dict[str, list[Any]] = {}  # noqa: RUF012 (pydantic copies it)
    method: str = ""

    metric: str
    score: Estimate
    scores: dict[str, Estimate]
    baseline: float
    pooled: bool
    pooled_folds: bool = False  # Whether the folds were too small for scores of their own, or lacked a class.
    folds: list[OuterFit]
    final: Fit
    fits: int
    unconverged_fits: int
    worst_kkt_violation: float | None = None
    worst_duality_gap: float | None = None
    permutation: PermutationTest | None = None
    probability: dict[str, float] | None = None
    unweighted_calibration: bool = False  # Versions 0.1 and 0.2 calibrated with any class weights.
    test: SeparateTest | None = None
    importance: ImportanceFacts | None = None
    learning_curve: list[CurvePoint] | None = None
    transformer: str | None = None  # The user's own, as Python prints it.
    as_given: str | None = None  # A clause on what the user's own preprocessing got, if ours did not come first.
    warnings: list[str]
    seconds: dict[str, float]
    memory_gb: float
    versions: dict[str, str]
    hardware: Hardware
    finished: float
    job: int
    origin: Origin
    mlflow_run_id: str | None
    given_in_python: list[str] = []  # noqa: RUF012 (pydantic copies it)
    first_format: bool = False  # Whether it was written in format 1, whose intervals were found otherwise.

    @classmethod
    def migrated(cls, content: dict[str, Any], written_as: int) -> dict[str, Any]:
        """Format 1 knew only SVM classifiers, and held some facts only as text."""
        prefix, notes = "Left out ", content["dataset"]["notes"]
        exclusions = [note.removeprefix(prefix).removesuffix(".") for note in notes if note.startswith(prefix)]
        marks = {"normalised": ".normalised()", "on_columns": ".on(", "uses_prior": "scale="}
        grids = [grid | {key: mark in grid["python"] for key, mark in marks.items()} for grid in content["kernel_grid"]]
        added = {"task": "classification", "learner": "svm", "learner_title": "SVM", "kernel_grid": grids}
        return content | added | {"first_format": True, "dataset": content["dataset"] | {"exclusions": exclusions}}

    @classmethod
    def of(cls, dataset: Dataset, design: Design, study: NestedResult, test: HeldOut | None, **rest: Any) -> Self:
        """`rest` holds what only the job knows."""
        learner, model, best = design.search.learner, study.model, study.search.best
        diagnostics = study.diagnostics
        record = cls(
            task=design.task.name,
            learner=learner.name,
            learner_title=learner.title,
            dataset=_data_facts(dataset, study),
            design=_design_facts(design),
            **{"kernel": None, "kernel_grid": [], "solver": None} | plain(learner.description()),
            family_wins=study.family_wins,
            metric=study.metric,
            score=study.score,
            scores=study.scores,
            baseline=study.baseline,
            pooled=study.held_out.pooled,
            folds=[_outer_fit(fold, _fold_name(design, fold)) for fold in study.folds],
            final=Fit(
                kernel=best.candidate.family,
                params=plain(model.params),
                candidate=plain(best.candidate),
                inner_score=best.mean_score,
                converged=model.diagnostics.converged,
                **model.facts,
            ),
            fits=sum(one.fits for one in diagnostics),
            unconverged_fits=study.unconverged_fits,
            **{
                f"worst_{name}": max(one.facts[name] for one in diagnostics)
                for name in ("kkt_violation", "duality_gap")
                if name in model.facts
            },
            **_optional_parts(design, study, test),
            memory_gb=design.search.recipe.memory_gb,
            versions=provenance.versions(),
            hardware=provenance.hardware(),
            finished=time.time(),
            **rest,
        )
        return record.with_warning(record.failure)

    def with_warning(self, warning: str | None) -> Self:
        """It comes first."""
        if warning is None or warning in self.warnings:
            return self
        return self.model_copy(update={"warnings": [warning, *self.warnings]})

    @property
    def threshold(self) -> float | None:
        return None if self.operating_point is None else self.operating_point.threshold

    @property
    def failure(self) -> str | None:
        """If the test set's score is clearly worse than the nested one, a headline that says so."""
        return None if self.test is None else self.test.failure(self.scores)

    @property
    def doubt(self) -> str | None:
        """A caution, if the test set's score has not failed but lies on the worse side of the nested interval."""
        return None if self.test is None else self.test.doubt(self.metric, self.scores)

    @property
    def is_regression(self) -> bool:
        return self.task == REGRESSION

    @property
    def is_local(self) -> bool:
        return "cells" in self.final.facts

    def shown(self, score: float) -> str:
        return find_metric(self.metric).shown(score)

    @property
    def selections(self) -> list[Fit]:
        """What each outer fold chose, then the final model."""
        return [*self.folds, self.final]

    @property
    def unreliable(self) -> bool:
        """Whether a refit behind the score did not converge. Every view of the score must then say so."""
        return not all(fit.converged for fit in self.selections)

    def same_selections(self, other: "Record") -> list[bool]:
        pairs = zip(self.selections, other.selections, strict=True)
        return [(a.kernel, a.candidate) == (b.kernel, b.candidate) for a, b in pairs]


def predict_test_set(dataset: Dataset, design: Design, study: NestedResult) -> tuple[HeldOut | None, list[str]]:
    """With warnings about test rows that are unlike the training rows."""
    if dataset.test is None or dataset.test_rows is None:
        return None, []
    watch = study.model.watch()
    prediction = design.task.prediction(dataset.test, *study.model.decide(dataset.test.X, watch))
    test = HeldOut.of_test_set(prediction, dataset.test_rows, design.task, design.search.metric)
    return test, watch.warnings("the test set")


def shared_fact(records: list[Record], name: str) -> bool:
    """Whether every final model has it. A table shows it only then, since a blank would read as a failure."""
    return all(name in record.final.facts for record in records)


def _data_facts(dataset: Dataset, study: NestedResult) -> DataFacts:
    sample, layout = dataset.sample, dataset.sample.layout
    return DataFacts(
        name=dataset.name,
        kind=layout.kind,
        rows=len(sample),
        features=len(layout.features),
        target=layout.target,
        categorical=list(layout.categories),
        missing_values=dataset.missing_values,
        left_out=dataset.left_out,
        exclusions=dataset.exclusions,
        notes=dataset.notes,
        classes=sample.names,
        class_counts=[] if sample.is_regression else sample.class_counts().tolist(),
        positive=sample.names[study.held_out.prediction.positive] if len(sample.classes) == 2 else None,
        fingerprint=fingerprint(sample),
        roles=dataset.roles,
        findings=dataset.findings,
        column_marks=" ".join(column_marks(sample)),
        **({"values": TargetFacts.of(dataset)} if sample.is_regression else {}),
    )


def _design_facts(design: Design) -> DesignFacts:
    sample, optional = design.sample, dict[str, Any]()
    if design.resampling.splitters:
        optional["splitters"] = design.resampling.splitters
    if design.resampling.prescribed:
        optional["never_tested"] = never_tested(tags.in_order(sample.tags[tags.FOLD]))
    if any(split.class_factors is not None for splits in (design.final, *design.inner) for split in splits):
        optional["evened"] = True
    groups = None if sample.groups is None else len(set(sample.groups.tolist()))
    return DesignFacts(groups=groups, weighted=sample.weights is not None, fingerprints=design.fingerprints, **optional)


def _fold_name(design: Design, fold: SearchedFold) -> str | None:
    names = design.sample.tags.get(tags.GROUP if design.resampling.pools else tags.FOLD)
    return None if names is None else " and ".join(tags.in_order(names[fold.test_rows]))


def _outer_fit(fold: SearchedFold, name: str | None) -> OuterFit:
    return OuterFit(
        **({} if name is None else {"name": name}),
        repeat=fold.repeat,
        fold=fold.fold,
        score=fold.score,
        scores=fold.scores,
        inner_score=fold.inner_score,
        kernel=fold.kernel,
        params=plain(fold.params),
        candidate=plain(fold.search.best.candidate),
        n_train=fold.n_train,
        n_test=len(fold.test_rows),
        converged=fold.diagnostics.converged,
        **fold.diagnostics.facts,
    )


def _optional_parts(design: Design, study: NestedResult, test: HeldOut | None) -> dict[str, Any]:
    parts = findings_of(study.held_out, calibrated=bool(study.model.calibration), threshold=study.model.threshold)
    if study.held_out.pools_folds:
        parts["pooled_folds"] = True
    if study.learning_curve:
        parts["learning_curve"] = study.learning_curve
    if study.permutations:
        scores = [one.score for one in study.permutations]
        parts["permutation"] = PermutationTest(
            p_value=permutation.p_value(study.score.mean, scores, design.search.metric),
            scheme=permutation.describe_shuffling(design.sample, design.in_time),
            draws=study.permutations,
        )
    if study.model.calibration:
        parts["probability"] = probability_losses(study.held_out.prediction)
        parts["unweighted_calibration"] = True
    if study.importance:
        parts["importance"] = ImportanceFacts.of(study.importance)
    if transformer := design.search.recipe.steps.transformer:
        parts["transformer"] = transformer.title
    if clause := describe_input(design.search.recipe.steps, design.sample.layout):
        parts["as_given"] = clause
    if test is not None:
        parts["test"] = SeparateTest.of_model(study.model, test, study.scores)
    return parts
