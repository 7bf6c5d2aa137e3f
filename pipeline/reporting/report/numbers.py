"""Figures as a report writes them."""

from collections.abc import Iterable

from pipeline.comparison.runs import Comparison
from pipeline.comparison.statistics import ALPHA, Difference
from pipeline.results.record import Record
from pipeline.selection.intervals import Estimate
from pipeline.tasks import find_metric
from pipeline.tasks.task import Metric

WHOLE_SWEEP = "The whole sweep"


def score(value: float | None, metric: Metric | None = None, digits: int = 3) -> str:
    """Without a metric, it is a number of about unit size."""
    if value is None:
        return "–"
    return (f"{value:.{digits}f}" if metric is None else metric.shown(value, digits)).replace("-", "−")


def digits_apart(values: Iterable[float], metric: Metric) -> int:
    """How many digits show why these values are in their order."""
    distinct = set(map(metric.rounded, values))
    return next((n for n in range(3, 6) if len({metric.shown(one, n) for one in distinct}) == len(distinct)), 6)


def score_title(comparison: Comparison) -> str:
    """After a failed control or validation, the nested score is not the one to publish."""
    record = comparison.recommended.record
    return "Not a valid score" if record.leak else "Nested estimate" if record.failure else "Score to publish"


def on_test_set(record: Record) -> str:
    """Empty without an external test set."""
    test, metric = record.test, find_metric(record.metric)
    if test is None:
        return ""
    return estimate(test.estimates[metric.name], metric) if metric.name in test.estimates else score(test.score, metric)


def estimate(found: Estimate | None, metric: Metric | None = None, unreliable: bool = False) -> str:
    return "–" if found is None else f"{score(found.mean, metric)}{' !' * unreliable} ({interval(found, metric)})"


def apart_from_zero(value: float, metric: Metric) -> str:
    """With more digits if it would look like 0, for a finding that turns on its sign."""
    return score(value, metric, 5 if 0 < abs(value) < 0.0005 and not metric.in_target_units else 3)


def honest(comparison: Comparison) -> str:
    return score(comparison.honest.mean, comparison.metric) + (" !" if comparison.unreliable else "")


def interval(estimate: Estimate, metric: Metric | None = None) -> str:
    return f"{score(estimate.low, metric)} to {score(estimate.high, metric)}"


def signed(value: float, metric: Metric) -> str:
    if not value or (abs(value) < 0.0005 and not metric.in_target_units):
        return score(0.0, metric)
    return ("+" if value > 0 else "") + score(value, metric)


def p_value(value: float) -> str:
    if value < ALPHA:
        value = min(value, ALPHA - 0.001)  # Rounding must not lift it to the threshold.
    return "< 0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def p_equals(value: float) -> str:
    return f"p {p_value(value)}" if value < 0.001 else f"p = {p_value(value)}"


def chance(value: float) -> str:
    return "> 99%" if value > 0.99 else "< 1%" if value < 0.01 else f"{int(100 * value)}%"


def tiny(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.1e}" if value else "0"


def difference_interval(difference: Difference, comparison: Comparison) -> str:
    """An end that is all but 0 keeps its sign, on which the verdict turns."""
    ends, metric = difference.interval(difference.level(comparison.margin)), comparison.metric
    return " to ".join("+" * (end > 0) + apart_from_zero(end, metric) for end in ends)


def level(difference: Difference, margin: float) -> str:
    return f"{round(100 * difference.level(margin), 1 if difference.adjustment < 25 else 3):g}%"
