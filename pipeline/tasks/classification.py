"""The task of predicting a class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pipeline.config import CLASSIFICATION
from pipeline.data.sample import Classes, Sample
from pipeline.data.tags import GROUP, in_order
from pipeline.data.targets import find_label, hint_of_regression
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting, counted, listing
from pipeline.tasks.class_metrics import METRICS, confusion, influences, placements, ranked_classes
from pipeline.tasks.task import UPPER_TAIL, Metric, Prediction, Task, Wording

HIDDEN_IMBALANCE = 0.05  # By how much accuracy exceeds balanced accuracy.
MOST_DEGREES = 10**9  # Student's t is then the normal distribution.
NEGLECTED = 0.25  # A class of which less is recognised.
_FEWER_FOLDS = Message(
    "Use fewer folds", Either(Message(" (", Setting("cv.outer"), ", ", Setting("cv.inner"), ")"), "")
)
_BY_GROUP = Message(
    ", test one group at a time ",
    Either(Message("with ", Setting("cv.scheme", "leave_one_group_out")), "with LeaveOneGroupOut"),
)
_WAYS_OUT = Message(
    "merge the class with another in your data, leave it out",
    Either(Message(" with ", Setting("dataset.drop_classes", "LABEL")), ""),
    ", or collect more rows.",
)


@dataclass(frozen=True)
class Classification(Task):
    positive: int = 0

    name = CLASSIFICATION
    metrics = METRICS
    default_metric = "accuracy"
    target = Classes()
    words = Wording(
        summary="{classes} classes",
        verb="label",
        baseline="the largest class",
        folds="stratified",
        narrowest="Wilson's interval",
        paired="discordant examples",
        weight="favours the class {positive}",
        direction="Direction that separates the classes",
    )
    refuses = (Setting("search.epsilon"),)
    plots = ("boundary", "confusion", "reliability", "boundary_3d", "decision_curve")
    report_plots = ("roc",)
    # Labels flip at the least change, so repeats differ more than training sets make models differ.
    among_repeats_of_difference = 1.0

    @classmethod
    def of(cls, sample: Sample, positive: Any = None) -> Self:
        """`positive` is a label. Without one, it is the rarer class."""
        if positive is None:
            return cls(sample.rarer_class())
        key = Setting("dataset.positive")
        code = find_label(positive, sample.names, key)
        if len(sample.classes) > 2:
            raise UserError(key, f" needs two classes, but there are {len(sample.classes)}.")
        return cls(code)

    def prediction(self, truth: Sample, predicted: NDArray[Any], decisions: Floats | None) -> Prediction:
        return Prediction(truth, predicted, decisions, self.positive)

    def check_fold(self, sample: Sample, train: Indices, test: Indices, metric: Metric | None, in_time: bool) -> None:
        trained, tested = sample.class_counts(train), sample.class_counts(test)
        if not trained.all():
            problem = f"{_rarest(sample, trained, in_time)}, so some training folds lack it. You can "
            raise UserError(problem, _WAYS_OUT, *(Message(" ", hint) for hint in hint_of_regression(sample.names)))
        if not tested.any():
            raise UserError("A test fold has no row with a positive weight. ", _FEWER_FOLDS, ".")
        if metric is not None and metric.needs_every_class and not tested.all():
            fewer = _FEWER_FOLDS if sample.groups is None or in_time else _FEWER_FOLDS + _BY_GROUP
            raise UserError(
                f"{_rarest(sample, tested, in_time)}, so some test folds lack it, and {metric.name} is not defined "
                "there. ",
                fewer
                + ", use "
                + Setting("search.metric", "balanced_accuracy" if metric.ranks else "accuracy")
                + ", "
                + _WAYS_OUT,
            )

    def defines(self, metric: Metric, prediction: Prediction) -> bool:
        if metric.ranks and prediction.decisions is None:
            return False
        counts = prediction.truth.class_counts()
        return bool(counts.all() if metric.needs_every_class else counts.any())

    def baseline(self, train: Sample, test: Sample) -> Prediction:
        largest = np.full(len(test), train.class_totals().argmax())
        return self.prediction(test, largest, np.zeros((len(test.classes), len(test))))

    def narrowest_interval(self, score: float, metric: Metric, tested: Prediction) -> tuple[float, float]:
        """Wilson's. A metric that needs every class counts them equally, so a rare one limits it."""
        if metric.span is None:
            return score, score
        y, weights = tested.truth.y, tested.truth.row_weights
        if metric.needs_every_class:
            weights = weights / np.bincount(y, weights)[y]
        low, high = wilson(float(np.clip((score - metric.lowest) / metric.span, 0, 1)), effective_size(weights))
        return metric.lowest + metric.span * low, metric.lowest + metric.span * high

    @classmethod
    def degrees_of_rows(cls, count: int) -> float:
        """Wilson's interval allows for few rows in its own way."""
        return MOST_DEGREES

    def least_error(self, folds: Sequence[Prediction], others: Sequence[Prediction], metric: Metric) -> float:
        """For accuracy it is McNemar's, and for ROC AUC about DeLong's."""
        y = np.concatenate([fold.truth.y for fold in folds])
        weights = np.concatenate([fold.truth.row_weights for fold in folds])
        if metric.ranks:
            sides = [(y == code).astype(int) for code in ranked_classes(folds[0])]
            shares = np.array([weights / np.bincount(side, weights)[side] for side in sides])
            variance = (shares**2 * (_placements(folds) - _placements(others)) ** 2).sum() / len(shares) ** 2
        else:
            if metric.needs_every_class:
                weights = weights / np.bincount(y, weights)[y]
            differs = np.concatenate([a.predicted != b.predicted for a, b in zip(folds, others, strict=True)])
            variance = ((weights / weights.sum())[differs] ** 2).sum()
        # Without a range there is no telling what one row is worth.
        return float((metric.span or np.finfo(float).eps) * np.sqrt(variance))

    def influences(self, prediction: Prediction, metric: Metric) -> Floats:
        return influences(prediction, metric)

    def consensus(self, predictions: Sequence[Prediction]) -> Prediction:
        """A tied vote goes to the earliest prediction among the tied, which favours no class."""
        first, rows = predictions[0], np.arange(len(predictions[0].truth))
        votes = np.zeros((len(first.truth.classes), len(rows)))
        for one in predictions:
            votes[one.predicted, rows] += 1
        every = np.array([one.predicted for one in predictions])
        ranked = [one.decisions for one in predictions if one.decisions is not None]
        decisions = np.mean(ranked, axis=0) if ranked else None
        return replace(first, predicted=every[votes[every, rows].argmax(axis=0), rows], decisions=decisions)

    def advise(self, prediction: Prediction, metric: Metric, score: float) -> Iterator[str]:
        table = confusion(prediction)
        sizes = table.sum(axis=1)
        recalls = table.diagonal()[sizes > 0] / sizes[sizes > 0]
        hidden = table.trace() / table.sum() - recalls.mean() > HIDDEN_IMBALANCE
        worst = np.array(prediction.truth.names)[sizes > 0][recalls.argmin()]
        if metric.ranks and len(sizes) == 2 and recalls.min() < NEGLECTED:
            yield Message(
                f"The {metric.title} says how well the rows are ranked. At its own cut-off, the model recognises only "
                f"{recalls.min():.0%} of class {str(worst)!r}. To predict classes with it, add ",
                Setting("model.threshold", "youden"),
                ".",
            )
        if metric.name == "accuracy" and (hidden or sizes.max() >= 0.9 * sizes.sum()):
            if len(sizes) == 2:
                remedy = Message(Setting("search.metric", "roc_auc"), " with ", Setting("model.threshold", "youden"))
                remedy += ", which gives calibrated probabilities and a cut-off that suits both classes"
            else:
                remedy = Message(
                    Setting("search.metric", "balanced_accuracy"), " ", Setting("model.class_weight", "balanced")
                )
            yield Message(
                f"The classes are imbalanced, and accuracy hides it: {recalls.min():.0%} of class {str(worst)!r} is "
                "recognised. Try ",
                remedy,
                ".",
            )


def wilson(share: float, rows: float) -> tuple[float, float]:
    pull = special.ndtri(UPPER_TAIL) ** 2 / rows
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def effective_size(weights: Floats) -> float:
    """Kish's: the number of equal rows that would be as informative."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _placements(folds: Sequence[Prediction]) -> Floats:
    """[ranked class, row]: the share of its fold's rows of the other side that a row is ranked above."""
    return np.hstack([[placements(fold, code) for code in ranked_classes(fold)] for fold in folds])


def _rarest(sample: Sample, counts: Indices, in_time: bool) -> str:
    code = int(counts.argmin())
    description = f"Class {sample.names[code]!r} has {counted(int(sample.class_counts()[code]), 'row')}"
    if sample.groups is not None:
        description += f" in {len(np.unique(sample.groups[sample.y == code]))} of the groups"
        if GROUP in sample.tags and len(names := in_order(sample.tags[GROUP][sample.y == code])) in range(1, 4):
            description += f" ({listing(names)})"
    return description + (" and is absent for a stretch of time" if in_time else "")
