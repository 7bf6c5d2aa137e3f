"""The content of result.json, and how each of its facts is found."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field

from pipeline.config import Config
from pipeline.data import molecules, tags
from pipeline.data.dataset import Dataset, column_marks, fingerprint
from pipeline.learners.learner import Account, Learner, learners
from pipeline.results import provenance
from pipeline.results.blocks import BlockFacts, block_facts
from pipeline.results.breakdown import Breakdown, SeparateTest, breakdown_of
from pipeline.results.confounds import ConfoundFacts
from pipeline.results.files import plain
from pipeline.results.formats import Document, Logged, Part
from pipeline.results.importance import ImportanceFacts
from pipeline.results.provenance import Hardware, Origin
from pipeline.selection import permutation
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.selection.own_input import describe_input
from pipeline.selection.resampling import never_tested
from pipeline.selection.result import CurvePoint, NestedResult, Permuted, SearchedFold
from pipeline.steps.own_transformer import OwnTransformer
from pipeline.support.messages import significant
from pipeline.tasks import find_metric, find_task
from pipeline.tasks.calibration import probability_losses

GIVEN_ROWS = "the rows"  # In `given_in_python`, if they came from no file.


@dataclass(frozen=True, eq=False)
class Fitting:
    """A study that has just ended, with its training rows. All that a run holds is made from this."""

    dataset: Dataset
    design: Design
    result: NestedResult
    margin: float  # The difference in score that does not matter.
    test: HeldOut | None = None
    unlike: tuple[str, ...] = ()  # Warnings about test rows that are unlike the training rows.

    @classmethod
    def of(cls, dataset: Dataset, design: Design, result: NestedResult, margin: float) -> Self:
        design = replace(design, sample=result.sample)  # Without the matrices that the folds shared.
        if dataset.test is None or dataset.test_rows is None:
            return cls(dataset, design, result, margin)
        watch = result.model.watch()
        prediction = design.task.marked(dataset.test, *result.model.assess(dataset.test.X, watch))
        test = HeldOut.of_test_set(prediction, dataset.test_rows, design.task, design.search.metric)
        return cls(dataset, design, result, margin, test, tuple(watch.warnings("the test set")))


@dataclass(frozen=True)
class From:
    """Marks a field of `Record` that some runs have. Where `find` gives nothing, result.json lacks the key."""

    find: Callable[[Fitting], Any]


class TargetFacts(Part):
    """Of a numeric target."""

    mean: float
    sd: float
    lowest: float
    highest: float
    unit: str | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        found: dict[str, Any] = dataset.sample.target.statistics(dataset.sample)
        if not found:
            return None
        rows = len(dataset.sample)  # With n − 1, as a paper and the table of the data give it.
        return cls(**found | {"sd": found["sd"] * math.sqrt(rows / (rows - 1))}, unit=dataset.unit)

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
    labels: list[Any] | None = None  # The classes, if they are numbers or truth values.
    roles: dict[str, str] = {}
    column_marks: str = ""
    findings: dict[str, str] = {}


class DesignFacts(Part):
    groups: int | None
    weighted: bool
    fingerprints: dict[str, str]
    splitters: dict[str, str] = {}
    never_tested: list[str] | None = None  # With prescribed folds: the names of the rows that only train.
    evened: bool = False  # Whether some inner folds were reweighted to equal shares of the classes.


class KernelGrid(Part):
    family: str
    params: dict[str, Any]
    python: str
    normalised: bool
    on_columns: bool
    uses_prior: bool
    distances: tuple[str, ...] = ("distance",)  # Those that its prior is taken from.


class Member(Part):
    """One kernel machine of an ensemble."""

    weight: float
    kernel: str
    loss: str
    view: str  # In words: how it takes the features.
    params: dict[str, Any]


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

    @property
    def members(self) -> list[Member]:
        """Of an ensemble, the heaviest first. Another model has none."""
        return [Member(**one) for one in self.facts.get("members", ())]


class Fold(Fit):
    """One outer fold: what its training rows chose, and how well that did on its test rows.

    Attributes
    ----------
    repeat : int
        The repeat that it belongs to, counted from 0.
    fold : int
        Its place in that repeat, counted from 0.
    score : float or None
        On its test rows. It is None where they do not define the metric.
    scores : dict
        Every metric that they define.
    inner_score : float
        The winner's mean score in the inner folds.
    kernel : str or None
        The family that won. Without a kernel it is None, as is `median_distance`. Only an SVM has `n_support` and
        `n_bounded`.
    params : dict
        The winner's parameters.
    n_train : int
        The number of training rows.
    test_rows : ndarray
        Their positions in X. For data from a file, the positions among all its data rows, also any that were left out.
    predicted : ndarray
        For each test row, a position in the model's `classes`, or a number.
    """

    repeat: int
    fold: int
    score: float | None
    scores: dict[str, float]
    n_train: int
    n_test: int
    name: str | None = None  # Of a prescribed fold, or of the group that was left out.
    # `Run.folds` adds these from the held-out predictions.
    test_rows: Any = Field(None, exclude=True, repr=False)
    predicted: Any = Field(None, exclude=True, repr=False)
    decisions: Any = Field(None, exclude=True, repr=False)  # [class, test row]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Fold)
            and self.model_dump() == other.model_dump()
            and np.array_equal(self.test_rows, other.test_rows)
            and np.array_equal(self.predicted, other.predicted)
        )

    def __hash__(self) -> int:
        return hash((self.repeat, self.fold))

    @property
    def median_distance(self) -> float | None:
        return self.facts.get("median_distance")

    @property
    def n_support(self) -> int | None:
        return self.facts.get("n_support")

    @property
    def n_bounded(self) -> int | None:
        return self.facts.get("n_bounded")


class PermutationTest(Logged):
    p_value: float
    scheme: str
    draws: list[Permuted]

    @classmethod
    def of(cls, fitting: Fitting) -> Self | None:
        design, draws = fitting.design, fitting.result.permutations
        if not draws:
            return None
        p_value = permutation.p_value(fitting.result.score.mean, [one.score for one in draws], design.search.metric)
        return cls(p_value=p_value, scheme=permutation.describe_shuffling(design.sample, design.in_time), draws=draws)

    def metrics(self) -> dict[str, Any]:
        return {"permutation_p": self.p_value}


def _importance(fitting: Fitting) -> ImportanceFacts | None:
    return ImportanceFacts.of(found, fitting.margin) if (found := fitting.result.importance) else None


def _probability(fitting: Fitting) -> dict[str, float] | None:
    result = fitting.result
    return probability_losses(result.held_out.prediction) if result.model.calibration else None


def _test(fitting: Fitting) -> SeparateTest | None:
    return SeparateTest.of_model(fitting.result.model, fitting.test, fitting.result.scores) if fitting.test else None


def _confounds(fitting: Fitting) -> ConfoundFacts | None:
    return ConfoundFacts.of(fitting.dataset, fitting.design, fitting.result, fitting.margin)


def _transformer(fitting: Fitting) -> str | None:
    """The user's own, as Python prints it."""
    return transformer.title if (transformer := fitting.design.search.recipe.steps.find(OwnTransformer)) else None


def _as_given(fitting: Fitting) -> str | None:
    """A clause on what the user's own preprocessing got, if ours did not come first."""
    return describe_input(fitting.design.search.recipe.steps, fitting.design.sample.layout)


class Record(Breakdown, Document):
    FORMAT = 3
    REMEDY = "Delete it, and `python -m pipeline resume` does that job again."

    task: str
    learner: str
    learner_title: str
    account: Account = Account()
    dataset: DataFacts
    design: DesignFacts
    # A kernel learner's grid.
    kernel: str | None
    kernel_grid: list[KernelGrid]
    family_wins: dict[str, int]
    solver: str | None
    # Another learner's.
    grid: dict[str, list[Any]] = {}
    method: str = ""

    metric: str
    score: Estimate
    scores: dict[str, Estimate]
    baseline: float
    pooled: bool
    pooled_folds: Annotated[bool, From(lambda fitting: fitting.result.held_out.pools_folds)] = False
    folds: list[Fold]
    final: Fit
    fits: int
    unconverged_fits: int
    worst: dict[str, float | None] = Field(default_factory=dict)  # Of all fits, for each part of the certificate.
    worst_kkt_violation: float | None = None
    worst_duality_gap: float | None = None
    permutation: Annotated[PermutationTest | None, From(PermutationTest.of)] = None
    probability: Annotated[dict[str, float] | None, From(_probability)] = None
    # Versions 0.1 and 0.2 calibrated with any class weights.
    unweighted_calibration: Annotated[bool, From(lambda fitting: bool(fitting.result.model.calibration))] = False
    test: Annotated[SeparateTest | None, From(_test)] = None
    importance: Annotated[ImportanceFacts | None, From(_importance)] = None
    learning_curve: Annotated[list[CurvePoint] | None, From(lambda fitting: fitting.result.learning_curve)] = None
    blocks: Annotated[list[BlockFacts], From(lambda fitting: block_facts(fitting.result))] = []
    confounds: Annotated[ConfoundFacts | None, From(_confounds)] = None
    transformer: Annotated[str | None, From(_transformer)] = None
    as_given: Annotated[str | None, From(_as_given)] = None
    warnings: list[str]
    seconds: dict[str, float]
    memory_gb: float
    versions: dict[str, str]
    hardware: Hardware
    finished: float
    job: int
    origin: Origin
    mlflow_run_id: str | None
    given_in_python: list[str] = []
    first_format: bool = False  # Whether it was written in format 1, whose intervals were found otherwise.

    @classmethod
    def migrated(cls, content: dict[str, Any], written_as: int) -> dict[str, Any]:
        """Format 1 knew only SVM classifiers, and held some facts only as text."""
        if written_as != 1:
            return content
        prefix, notes = "Left out ", content["dataset"]["notes"]
        exclusions = [note.removeprefix(prefix).removesuffix(".") for note in notes if note.startswith(prefix)]
        marks = {"normalised": ".normalised()", "on_columns": ".on(", "uses_prior": "scale="}
        grids = [grid | {key: mark in grid["python"] for key, mark in marks.items()} for grid in content["kernel_grid"]]
        added = {"task": "classification", "learner": "svm", "learner_title": "SVM", "kernel_grid": grids}
        return content | added | {"first_format": True, "dataset": content["dataset"] | {"exclusions": exclusions}}

    @classmethod
    def of(cls, fitting: Fitting, **about: Any) -> Self:
        """`about` holds the entries on where the run comes from."""
        dataset, design, study = fitting.dataset, fitting.design, fitting.result
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        found = {name: mark.find(fitting) for name, mark in marks if isinstance(mark, From)}
        learner, model, best = design.search.learner, study.model, study.search.best
        diagnostics = study.diagnostics
        worst = {name: max(one.facts[name] for one in diagnostics) for name in learner.certificate}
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
            folds=[_fold(fold, _fold_name(design, fold)) for fold in study.folds],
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
            worst=worst,
            **{key: value for name, value in worst.items() if (key := f"worst_{name}") in cls.model_fields},
            **breakdown_of(study.held_out, bool(model.calibration), model.threshold, model.coverage),
            **{name: fact for name, fact in found.items() if fact},
            warnings=[*dataset.warnings, *fitting.unlike, *study.warnings],
            seconds={"study": study.seconds, "total": study.seconds},
            memory_gb=design.search.recipe.memory_gb,
            versions=provenance.versions() | ({"rdkit": molecules.version()} if design.sample.layout.molecules else {}),
            hardware=provenance.hardware(),
            finished=time.time(),
            **about,
        )
        short = [record.shortfall("held-out rows"), record.test and record.test.shortfall("test rows")]
        record = record.model_copy(update={"warnings": [*record.warnings, *filter(None, short)]})
        if record.confounds:
            record = record.with_warning(record.confounds.warning(design.search.metric, record.baseline))
        return record.with_warning(record.confounding).with_warning(record.failure)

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
        """If the control has failed, or the test set's score is clearly worse, why there is no score to publish."""
        return self.leak or (self.test.failure(self.scores) if self.test else None)

    @property
    def leak(self) -> str | None:
        return self.confounds.failure if self.confounds else None

    @property
    def confounding(self) -> str | None:
        return self.confounds.headline(find_metric(self.metric)) if self.confounds else None

    @property
    def alarm(self) -> str | None:
        """What must be read before the score."""
        return self.failure or self.confounding

    @property
    def doubt(self) -> str | None:
        """A caution, if the test set's score has not failed but lies on the worse side of the nested interval."""
        return None if self.test is None else self.test.doubt(self.metric, self.scores)

    def described(self, config: Config) -> Self:
        """With its learner's account, if it lacks one, as a new record and those of versions 0.1 and 0.2 do."""
        if "account" in self.model_fields_set:
            return self
        learner, fits = learners().get(self.learner, Learner), [fit.facts for fit in self.selections]
        account = learner.account(config, find_task(self.task).target.kind, fits)
        worst = self.worst or {name: getattr(self, f"worst_{name}", None) for name in learner.certificate}
        return self.model_copy(update={"account": account, "worst": worst})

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


def shared_fact(records: list[Record], name: str) -> bool:
    """Whether every final model has it. A table shows it only then, since a blank would read as a failure."""
    return all(name in record.final.facts for record in records)


def _data_facts(dataset: Dataset, study: NestedResult) -> DataFacts:
    sample, layout, labels = dataset.sample, dataset.sample.layout, dataset.sample.classes.tolist()
    optional: dict[str, Any] = {"values": values} if (values := TargetFacts.of(dataset)) else {}
    if any(isinstance(label, int | float) for label in labels) and list(map(str, labels)) == sample.names:
        optional["labels"] = labels
    return DataFacts(
        name=dataset.name,
        kind=layout.kind,
        rows=len(sample),
        features=layout.n_features,
        target=layout.target,
        categorical=[name for name in layout.categories if name not in layout.confounds],
        missing_values=dataset.missing_values,
        left_out=dataset.left_out,
        exclusions=dataset.exclusions,
        notes=dataset.notes,
        classes=sample.names,
        class_counts=sample.class_counts().tolist(),
        positive=sample.names[study.held_out.prediction.positive] if len(sample.classes) == 2 else None,
        fingerprint=fingerprint(sample),
        roles=dataset.roles,
        findings=dataset.findings,
        column_marks=" ".join(column_marks(sample)),
        **optional,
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


def _fold(fold: SearchedFold, name: str | None) -> Fold:
    return Fold(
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
