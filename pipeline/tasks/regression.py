"""The task of predicting a number. Its metrics equal scikit-learn's, and are in the target's own units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats

from pipeline.config import REGRESSION
from pipeline.data.sample import Numbers, Sample
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting
from pipeline.tasks.task import UPPER_TAIL, Metric, Prediction, Task, Wording

HEAVY_SKEW = 2
POOLING_GAP = 0.05  # By this share, or so much R², the folds' mean may be better than the score of all rows together.


def residuals(prediction: Prediction) -> Floats:
    return np.asarray(prediction.truth.y - prediction.predicted)


def _mean(values: Floats, truth: Sample) -> float:
    return float(values.mean() if truth.weights is None else truth.weights @ values / truth.weights.sum())


def _rmse(prediction: Prediction) -> float:
    return float(np.sqrt(_mean(residuals(prediction) ** 2, prediction.truth)))


def _mae(prediction: Prediction) -> float:
    return _mean(np.abs(residuals(prediction)), prediction.truth)


def _r2(prediction: Prediction) -> float:
    return 1 - (_rmse(prediction) / prediction.truth.mean_and_sd()[1]) ** 2


def _on_rmse(prediction: Prediction) -> Floats:
    errors, score = residuals(prediction), _rmse(prediction)
    return (errors**2 - score**2) / (2 * score) if score else np.zeros(len(errors))


def _on_mae(prediction: Prediction) -> Floats:
    return np.abs(residuals(prediction)) - _mae(prediction)


def _on_r2(prediction: Prediction) -> Floats:
    (mean, sd), unexplained = prediction.truth.mean_and_sd(), 1 - _r2(prediction)
    return np.asarray(unexplained * ((prediction.truth.y - mean) / sd) ** 2 - (residuals(prediction) / sd) ** 2)


_ERROR: Any = {"highest": np.inf, "larger_is_better": False, "needs_every_class": False, "in_target_units": True}
RMSE = Metric("rmse", "RMSE", _rmse, **_ERROR, meaning="root mean squared error", influences=_on_rmse)
MAE = Metric("mae", "MAE", _mae, **_ERROR, is_mean=True, meaning="mean absolute error", influences=_on_mae)
R2 = Metric(
    "r2",
    "R²",
    _r2,
    lowest=-np.inf,
    needs_every_class=False,
    meaning="share of the target's variance that the model explains",
    influences=_on_r2,
)


@dataclass(frozen=True)
class Regression(Task):
    name = REGRESSION
    metrics = {metric.name: metric for metric in (RMSE, MAE, R2)}
    default_metric = RMSE.name
    target = Numbers()
    words = Wording(
        summary="regression",
        verb="predict",
        baseline="the mean",
        folds="random",
        narrowest="the spread of the examples' errors allows",
        paired="examples' paired errors",
        weight="raises the prediction",
        direction="Direction in which the target rises",
    )
    refuses = (
        Setting("model.class_weight"),
        Setting("model.probability"),
        Setting("model.threshold"),
        Setting("model.sensitivity"),
        Setting("model.specificity"),
    )
    plots = ("predicted", "residuals", "fit")
    beside_score = (R2.name,)
    tolerance = 5e-4

    @classmethod
    def of(cls, sample: Sample, positive: Any = None) -> Self:
        if positive is not None:
            raise cls.target.unsuited(Setting("dataset.positive"))
        return cls()

    def check_learnable(self, sample: Sample) -> None:
        sample.check_learnable()
        mean, sd = sample.mean_and_sd()
        if not sd:
            raise UserError(f"The target is {mean:g} in all n_samples={len(sample)} rows: there is nothing to learn.")

    def check_fold(self, sample: Sample, train: Indices, test: Indices, metric: Metric | None, in_time: bool) -> None:
        fewer = Either(Message("fewer folds (", Setting("cv.outer"), ", ", Setting("cv.inner"), ")"), "fewer folds")
        weights = sample.row_weights
        if not (weights[train].any() and weights[test].any()):
            raise UserError("A fold has no row with a positive weight. Use ", fewer, ".")
        if metric == R2 and not np.ptp(sample.y[test][weights[test] > 0]):
            raise UserError(
                "The target has only one value in some test folds, and r2 is not defined there. Use ",
                Setting("search.metric", RMSE.name),
                ", or ",
                fewer,
                ".",
            )

    def defines(self, metric: Metric, prediction: Prediction) -> bool:
        truth = prediction.truth
        return bool(truth.row_weights.any()) and (metric != R2 or truth.mean_and_sd()[1] > 0)

    def baseline(self, train: Sample, test: Sample) -> Prediction:
        return Prediction(test, np.full(len(test), train.mean_and_sd()[0]))

    def narrowest_interval(self, score: float, metric: Metric, tested: Prediction) -> tuple[float, float]:
        """From the spread of the rows' errors, on a logarithmic scale, since a mean of errors is skewed."""
        if not self.defines(metric, tested) or not (loss := abs(metric.compute(tested) - metric.perfect)):
            return score, score
        degrees = max(np.count_nonzero(tested.truth.row_weights) - 1, 1)
        spread = _standard_error(self.influences(tested, metric), tested.truth) / loss
        ends = metric.perfect + (score - metric.perfect) * np.exp(
            special.stdtrit(degrees, UPPER_TAIL) * spread * np.array([-1, 1])
        )
        return float(ends.min()), float(ends.max())

    @classmethod
    def degrees_of_groups(cls, count: int) -> float:
        """A few groups have most of the squared error, so their number overstates what is known of its spread."""
        return max((count - 1) / 3, min(count - 1, 2))

    def least_error(self, folds: Sequence[Prediction], others: Sequence[Prediction], metric: Metric) -> float:
        """By the delta method. For the MAE it is that of the paired t-test on the rows' errors."""
        first, second = Prediction.joined(folds), Prediction.joined(others)
        if not (first.predicted != second.predicted)[first.truth.row_weights > 0].any():
            return 0.0
        error = _standard_error(self.influences(first, metric) - self.influences(second, metric), first.truth)
        return max(error, float(metric.tie(max(metric.compute(first), metric.compute(second)))))

    def consensus(self, predictions: Sequence[Prediction]) -> Prediction:
        return replace(predictions[0], predicted=np.mean([one.predicted for one in predictions], axis=0))

    def advise(self, prediction: Prediction, metric: Metric, score: float) -> Iterator[str]:
        counted = prediction.take(np.flatnonzero(prediction.truth.row_weights))
        yield from _warn_of_skew(counted.truth)
        if metric == MAE:
            yield from self._warn_of_median(counted, score)
        overall = metric.compute(counted) if self.defines(metric, counted) else score
        if metric.sign * (score - overall) > POOLING_GAP * (overall if metric.in_target_units else max(1, 1 - overall)):
            yield (
                f"The {metric.title} is {metric.shown(score)} on average over the folds, but "
                f"{metric.shown(overall)} over all held-out rows together. A few rows or one fold have most of the "
                "error, so give both."
            )

    def _warn_of_median(self, prediction: Prediction, score: float) -> Iterator[str]:
        """The MAE's best constant is the median, so a model that learned nothing can still beat the mean."""
        truth = prediction.truth
        median = np.quantile(truth.y, 0.5, weights=truth.row_weights, method="inverted_cdf")
        by_median = _mae(Prediction(truth, np.full(len(truth), median)))
        if by_median <= self.narrowest_interval(score, MAE, prediction)[1] < _mae(self.baseline(truth, truth)):
            yield (
                f"The MAE beats the mean's, but is not clearly better than always predicting the median "
                f"({MAE.shown(by_median)}), which is the harder baseline for this metric."
            )


def _warn_of_skew(truth: Sample) -> Iterator[str]:
    mean, sd = truth.mean_and_sd()
    if sd and abs(skew := float(stats.skew((truth.y - mean) / sd))) > HEAVY_SKEW:
        remedy = "Consider predicting its logarithm" if skew > 0 and truth.y.min() >= 0 else "Consider transforming it"
        yield Message(
            f"The target is heavily skewed (skewness {skew:.1f}), so a few extreme rows dominate the RMSE and R², and "
            f"the intervals may be too narrow. Check those rows for errors. {remedy}, or use ",
            Setting("search.metric", MAE.name),
            ".",
        )


def _standard_error(influences: Floats, truth: Sample) -> float:
    return float(np.linalg.norm(influences * truth.row_weights / truth.row_weights.sum()))
