"""What is predicted, and how a prediction is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.config import Config
from pipeline.data.sample import Sample, Target
from pipeline.data.tags import MARKS
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting, significant

TIE = 1e-12  # Means of the same fold scores in another order differ by rounding.
UPPER_TAIL = 0.975  # Of a 95% interval.
MARGIN = 0.01
NEGLIGIBLE = 0.01  # Of the error that remains.
TINY_FOLD = 10  # On fewer rows, an RMSE is more than 2.5% too small on average. On one, it is the MAE.
# What a model says of each row beside its prediction. All but the remoteness are columns of its files.
LOW, HIGH, SET, UNUSUAL = MARKS
REMOTENESS = "remoteness"
Marks = Mapping[str, NDArray[Any]]
BAR = "|"  # Between the labels of a set.
TASKS: dict[str, type["Task"]] = {}


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model said about some labelled rows."""

    truth: Sample
    predicted: NDArray[Any]  # In the form of `truth.y`.
    decisions: Floats | None = None  # [class, row], if the model ranks the rows.
    positive: int = 0  # With two classes, the one that ranking metrics look for.
    marks: Marks = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after the other, with no more of the truth than a metric reads."""
        y = np.concatenate([part.truth.y for part in parts])
        weights = np.concatenate([part.truth.row_weights for part in parts])
        truth = Sample(np.empty((len(y), 0)), y, parts[0].truth.classes, weights, target=parts[0].truth.target)
        return replace(parts[0], truth=truth).with_answers_of(parts)

    def take(self, rows: Indices) -> Self:
        decisions = None if self.decisions is None else self.decisions[:, rows]
        marks = {name: values[rows] for name, values in self.marks.items()}
        return type(self)(self.truth.take(rows), self.predicted[rows], decisions, self.positive, marks)

    def with_answers_of(self, parts: Sequence[Any]) -> Self:
        """The `predicted`, `decisions` and `marks` of these parts, one after the other, for the same truth."""
        ranked = [part.decisions for part in parts if part.decisions is not None]
        decisions = np.hstack(ranked) if len(ranked) == len(parts) else None
        predicted, marks = (
            np.concatenate([part.predicted for part in parts]),
            joined_marks([one.marks for one in parts]),
        )
        return replace(self, predicted=predicted, decisions=decisions, marks=marks)


def joined_marks(parts: Sequence[Marks]) -> Marks:
    """Those that all have."""
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def as_columns(marks: Marks) -> dict[str, NDArray[Any]]:
    return {name: marks[name] for name in MARKS if name in marks}


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    compute: Callable[[Prediction], float]
    lowest: float = 0.0
    highest: float = 1.0
    larger_is_better: bool = True
    ranks: bool = False  # It reads decision values, not labels.
    needs_every_class: bool = True
    in_target_units: bool = False  # Its size then says nothing: it may be 1e-20 or 1e9.
    is_mean: bool = False  # Over rows or pairs of them, so that the folds' mean is right however small they are.
    meaning: str = ""  # What the title stands for, if it is an abbreviation.
    influences: Callable[[Prediction], Floats] | None = None  # See `Task.influences`. Each metric of numbers has them.

    @property
    def sign(self) -> int:
        """Times this, a better score is a larger one."""
        return 1 if self.larger_is_better else -1

    @property
    def perfect(self) -> float:
        return self.highest if self.larger_is_better else self.lowest

    @property
    def span(self) -> float | None:
        return self.highest - self.lowest if math.isfinite(self.highest - self.lowest) else None

    def best_of(self, scores: ArrayLike) -> Any:
        """Along the first axis: the place of the earliest of the best."""
        gains = self.sign * np.asarray(scores)
        best = gains.max(axis=0)
        return (gains >= best - self.tie(best)).argmax(axis=0)

    def tie(self, score: Any) -> Any:
        """How far another score may lie from this one and still be equal to it."""
        return TIE * np.abs(score) if self.in_target_units else TIE

    def negligible(self, score: float) -> float:
        """A gain that is not worth a search. An error varies so smoothly that a tiny gain can hold in every fold."""
        if self.span is not None:
            return TIE
        return NEGLIGIBLE * abs(score - self.perfect)

    def rounded(self, score: float) -> float:
        """Equal for scores that tie."""
        return float(f"{score:.11e}") if self.in_target_units else round(score, 12)

    def shown(self, score: float, digits: int = 3) -> str:
        """With so many decimals or, in the target's units, significant digits."""
        return significant(score, digits) if self.in_target_units else f"{score:.{digits}f}"


@dataclass(frozen=True)
class Wording:
    """How a report speaks of a task."""

    summary: str  # Of the target, in a few words. `{classes}` is their number.
    verb: str  # As in "to label new rows".
    baseline: str  # As in "always predicting the mean".
    folds: str  # As in "5 stratified folds".
    narrowest: str  # As in "intervals are no narrower than …".
    paired: str  # What `least_error` rests on, as in "the variance of their …".
    weight: str  # What a positive weight does. `{positive}` is that class.
    direction: str  # The axis along which the target changes most.


class Task(ABC):
    """What is predicted, and how that is judged. A subclass with a `name` is found by `dataset.task`."""

    name: ClassVar[str]
    target: ClassVar[Target]
    words: ClassVar[Wording]
    metrics: ClassVar[Mapping[str, Metric]]
    default_metric: ClassVar[str]
    refuses: ClassVar[tuple[Setting, ...]]
    plots: ClassVar[tuple[str, ...]]  # By name, beside those that every task has. The report shows them too.
    report_plots: ClassVar[tuple[str, ...]] = ()  # Those that a run's folder does not keep.
    beside_score: ClassVar[tuple[str, ...]] = ()  # The metrics that a sweep's table shows too.
    # Relative. A score that moves with every rounding in the fits is reproduced only so far.
    tolerance: ClassVar[float] = 0.0
    # The factor on the variance among repeats for two runs' difference, which must hold for other training sets too.
    among_repeats_of_difference: ClassVar[float] = 4.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls.target, TASKS[cls.name] = replace(cls.target, task=cls.name), cls

    @classmethod
    @abstractmethod
    def of(cls, sample: Sample, positive: Any = None) -> Self: ...

    @classmethod
    def check_settings(cls, settings: Iterable[Setting]) -> None:
        """`settings` holds some that are in use."""
        for setting in settings:
            if any(setting.key == refused.key for refused in cls.refuses):
                raise cls.target.unsuited(setting)

    def defaults(self, sample: Sample, config: Config) -> dict[str, Any]:
        """By config key, the values for those that the user has not set."""
        metric = self.metrics.get(config.search.metric, self.metrics[self.default_metric])
        found = {Setting("search.metric").key: self.default_metric}
        margin = {Setting("report.margin").key: self.default_margin(sample, metric)} if sample.row_weights.any() else {}
        return found | margin

    @property
    def baseline_rule(self) -> str:
        return f"always predicting {self.words.baseline}"

    def prediction(self, truth: Sample, predicted: NDArray[Any], decisions: Floats | None) -> Prediction:
        return Prediction(truth, predicted, decisions)

    def marked(self, truth: Sample, predicted: NDArray[Any], decisions: Floats | None, marks: Marks) -> Prediction:
        return replace(self.prediction(truth, predicted, decisions), marks=marks)

    def check_learnable(self, sample: Sample) -> None:
        sample.check_learnable()

    def strata(self, sample: Sample) -> Indices | None:
        return self.target.strata(sample.y)

    @abstractmethod
    def check_fold(self, sample: Sample, train: Indices, test: Indices, metric: Metric | None, in_time: bool) -> None:
        """Refuse a fold on which no model could be fitted, or the metric (if it is scored per fold) is not defined."""

    @abstractmethod
    def defines(self, metric: Metric, prediction: Prediction) -> bool: ...

    def allows(self, metric: Metric, truth: Sample) -> bool:
        """Whether predictions for these rows could define it."""
        return self.defines(metric, self.baseline(truth, truth))

    def pools(self, metric: Metric, folds: Sequence[Sample], tiny: int = TINY_FOLD) -> bool:
        """Whether these folds' test rows are scored all together, because the mean of their own scores would be off."""
        sizes, undefined = list(map(len, folds)), sum(not self.allows(metric, fold) for fold in folds)
        if len(folds) < 2:
            return False
        if metric.ranks:  # Each fold's model has its own scale, so pooling is the last resort.
            return bool(np.median(sizes) < tiny) and (not metric.is_mean or 2 * undefined > len(folds))
        return undefined > 0 or (min(sizes) < tiny and not metric.is_mean)

    def parts_of_pooled(self, folds: Sequence[Prediction], metric: Metric) -> Floats:
        """In place of the folds' scores: their pseudo-values, whose mean is the score of all their rows."""
        prediction, places = Prediction.joined(folds), np.repeat(np.arange(len(folds)), [len(f.truth) for f in folds])
        weights = prediction.truth.row_weights
        sums = np.bincount(places, self.influences(prediction, metric) * weights / weights.sum(), len(folds))
        return np.asarray(metric.compute(prediction) + len(folds) * (sums - sums.mean()))

    @abstractmethod
    def baseline(self, train: Sample, test: Sample) -> Prediction:
        """The best guess that ignores the features."""

    @abstractmethod
    def narrowest_interval(self, score: float, metric: Metric, tested: Prediction) -> tuple[float, float]:
        """What so many test rows leave open, however well the folds happen to agree."""

    @classmethod
    def degrees_of_rows(cls, count: int) -> float:
        """Of freedom, in a score's variance among so many."""
        return max(count - 1, 1)

    @classmethod
    def degrees_of_groups(cls, count: int) -> float:
        return count - 1

    @abstractmethod
    def least_error(self, folds: Sequence[Prediction], others: Sequence[Prediction], metric: Metric) -> float:
        """The standard error of two runs' difference, were these rows one test set. It is 0 only if no row differs."""

    def influences(self, prediction: Prediction, metric: Metric) -> Floats:
        """How much the score moves with each row's share of the weight."""
        if metric.influences is None:
            raise TypeError(f"The metric {metric.name} needs `influences`, from which its intervals follow.")
        return metric.influences(prediction)

    def parts_of_gain(self, prediction: Prediction, metric: Metric) -> Floats:
        """One per row. They add up to the score, with the sign that makes a larger one better."""
        weights = prediction.truth.row_weights
        parts = self.influences(prediction, metric) + metric.compute(prediction)
        return np.asarray(metric.sign * parts * weights / weights.sum())

    @abstractmethod
    def consensus(self, predictions: Sequence[Prediction]) -> Prediction:
        """Of several for the same rows."""

    def advise(self, prediction: Prediction, metric: Metric, score: float) -> Iterator[str]:
        """Warnings about all held-out predictions together. `score` is the study's."""
        return iter(())

    def default_margin(self, sample: Sample, metric: Metric) -> float:
        """The difference in score that does not matter, unless the user says otherwise."""
        return float(f"{MARGIN * sample.mean_and_sd()[1]:.2g}") if metric.in_target_units else MARGIN

    def check_metric(self, metric: Metric) -> None:
        if metric.name not in self.metrics:
            setting = Setting("search.metric", metric.name)
            raise self.target.unsuited(setting, f"Choose from {', '.join(self.metrics)}.")

    def scores(self, prediction: Prediction) -> dict[str, float]:
        """Every metric that is defined on these rows."""
        return {
            name: metric.compute(prediction)
            for name, metric in self.metrics.items()
            if self.defines(metric, prediction)
        }
