"""What the numbers say about the probabilities of two classes. Each finding follows from an interval."""

import numpy as np

from pipeline.reporting.report import numbers
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.selection.breakdown import estimate_from
from pipeline.selection.intervals import Estimate
from pipeline.tasks.calibration import probabilities


def calibration(scored: ScoredRows) -> str:
    """The end of a sentence."""
    slope, intercept = (scored.calibration.get(name) for name in ("slope", "intercept"))
    if intercept is None:
        return "the calibration cannot be measured, since a class is absent."
    level = "too low" if intercept.low > 0 else "too high" if intercept.high < 0 else "not clearly too low or too high"
    spread = (
        f"{_spread(slope)} (slope {numbers.score(slope.mean)})"
        if slope
        else "have no slope, as the classes do not overlap"
    )
    return f"the probabilities {spread}, and on average they are {level} (intercept {numbers.score(intercept.mean)})."


def _spread(slope: Estimate) -> str:
    if slope.high < 0:
        return "point the wrong way"
    if slope.low <= 0:
        return "are not shown to rise with the risk"
    if slope.high < 1:
        return "are too extreme"
    return "are too cautious" if slope.low > 1 else "are not clearly too extreme or too cautious"


def benefit(scored: ScoredRows) -> str:
    """At the final model's threshold, against the better of treating all and treating none."""
    prediction, threshold = scored.rows.prediction, 0.5 if scored.threshold is None else scored.threshold
    assert prediction.decisions is not None
    if not 0 < threshold < 1:
        return "Its threshold has no net benefit to compare, since it is at an end of the scale."
    if_treated = np.where(prediction.truth.y == prediction.positive, 1, -threshold / (1 - threshold))
    own = if_treated * (probabilities(prediction.decisions)[prediction.positive] >= threshold)
    of_model, of_all = (float(np.average(one, weights=prediction.truth.weights)) for one in (own, if_treated))
    rival, gains, mean = ("all", own - if_treated, of_model - of_all) if of_all > 0 else ("none", own, of_model)
    gain = estimate_from(scored.rows, np.arange(len(gains)), mean, gains - mean)
    finding = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "not shown to be better than"
    return (
        f"At a threshold of {threshold:.3g}, the net benefit is {numbers.score(of_model)}, against "
        f"{numbers.score(of_all)} for treating all and 0 for treating none. There the model is {finding} treating "
        f"{rival}: the difference is {numbers.estimate(gain)}."
    )
