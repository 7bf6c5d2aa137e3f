import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from pipeline.data.sample import Sample
from pipeline.selection.held_out import HeldOut
from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.classification import Classification
from pipeline.tasks.task import Prediction


def labelled(codes, weights=None):
    return Sample(np.zeros((len(codes), 1)), np.asarray(codes), np.arange(max(codes) + 1), weights)


def estimate(scores, test_to_train, metric, tested):
    """For folds that got these scores."""
    prediction, rows = Prediction(tested, tested.y), np.arange(len(tested))
    folds = rows * len(scores) // len(rows)
    held_out = HeldOut(prediction, rows, folds, np.array(scores), Classification(), metric, False, test_to_train, 0)
    vars(held_out).update(scores=np.array(scores), scored_folds=list(range(len(scores))))
    return held_out.estimate()


@given(st.integers(0, 1000), st.integers(2, 4), st.booleans(), st.booleans(), st.integers(0, 1))
def test_the_six_metrics_equal_scikit_learns(seed, n_classes, weighted, constant, positive):
    rng = np.random.default_rng(seed)
    truth = np.concatenate([np.arange(n_classes), rng.integers(n_classes, size=30)])
    predicted = np.zeros_like(truth) if constant else rng.integers(n_classes, size=len(truth))
    decisions = rng.normal(size=(n_classes, len(truth))).round(1)  # Rounded, to have ties.
    weights = rng.uniform(0.1, 3, len(truth)) if weighted else None
    ranked = [positive] if n_classes == 2 else range(n_classes)

    def over_classes(area):
        return np.mean([area(truth == code, decisions[code], sample_weight=weights) for code in ranked])

    assert Classification().scores(
        Prediction(labelled(truth, weights), predicted, decisions, positive)
    ) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted, sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, sample_weight=weights),
            "f1_macro": metrics.f1_score(truth, predicted, average="macro", sample_weight=weights),
            "mcc": 0 if constant else metrics.matthews_corrcoef(truth, predicted, sample_weight=weights),
            "roc_auc": over_classes(metrics.roc_auc_score),
            "average_precision": over_classes(metrics.average_precision_score),
        }
    )


def test_the_interval_is_nadeau_and_bengios():
    scores = [0.70, 0.82, 0.64, 0.77, 0.73]
    half = stats.t.ppf(0.975, 4) * np.std(scores, ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    result = estimate(scores, 1 / 4, METRICS["accuracy"], labelled([0, 1] * 500))
    assert (result.mean, result.low, result.high) == pytest.approx((0.732, 0.732 - half, 0.732 + half))


@pytest.mark.parametrize("right", [200, 150, 0])
def test_equal_folds_give_wilsons_interval(right):
    wilson = stats.binomtest(right, 200).proportion_ci(method="wilson")
    result = estimate([right / 200] * 5, 1 / 4, METRICS["accuracy"], labelled([0, 1] * 100))
    assert (result.low, result.high) == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("name", [name for name in METRICS if name != "accuracy"])
def test_a_rare_class_widens_the_floor_of_other_metrics(name):
    even, skewed = (estimate([1.0] * 5, 1 / 4, METRICS[name], labelled([0] * n + [1] * (200 - n))) for n in (100, 10))
    assert skewed.low < even.low < 1 == skewed.high


def test_the_interval_is_clipped_to_the_metrics_range():
    scores, rows = [0.0, 1.0, 0.0], labelled([0, 1] * 10)
    assert (estimate(scores, 0.5, METRICS["accuracy"], rows).low, estimate(scores, 0.5, METRICS["mcc"], rows).low) == (
        0,
        -1,
    )
