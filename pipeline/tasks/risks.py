"""How good the probabilities of two classes are as risks: their calibration line, and their net benefit."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pipeline.support.arrays import Floats
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.task import Prediction


class Coefficient(NamedTuple):
    value: float
    influences: Floats  # As `Task.influences`.


def calibration_line(prediction: Prediction) -> dict[str, Coefficient]:
    """Cox's logistic recalibration. The intercept is that for a slope of 1. What is not defined is left out."""
    assert prediction.decisions is not None
    log_odds, truth = prediction.decisions[prediction.positive], prediction.truth
    outcomes, shares = truth.y == prediction.positive, truth.row_weights / truth.row_weights.sum()
    cases, controls = (log_odds[side & (shares > 0)] for side in (outcomes, ~outcomes))
    if not (len(cases) and len(controls)):
        return {}
    ones = np.ones((len(truth), 1))
    line = {"intercept": _last_coefficient(ones, log_odds, outcomes, shares)}
    if cases.min() < controls.max() and controls.min() < cases.max():  # Separated classes have no finite slope.
        line["slope"] = _last_coefficient(np.column_stack([ones, log_odds]), 0.0, outcomes, shares)
    return line


def _last_coefficient(design: Floats, offset: Floats | float, outcomes: np.ndarray, shares: Floats) -> Coefficient:
    def loss(beta: Floats) -> tuple[float, Floats]:
        log_odds = design @ beta + offset
        gradient = design.T @ (shares * (special.expit(log_odds) - outcomes))
        return shares @ (np.logaddexp(0, log_odds) - outcomes * log_odds), gradient

    beta = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, options={"gtol": 1e-9}).x
    risks = special.expit(design @ beta + offset)
    information = design.T @ (design * (shares * risks * (1 - risks))[:, None])
    return Coefficient(float(beta[-1]), (outcomes - risks) * (design @ np.linalg.pinv(information)[-1]))


def net_benefit(prediction: Prediction, thresholds: Floats) -> tuple[Floats, Floats]:
    """Vickers and Elkin's, of acting on the rows whose risk reaches each threshold, and of acting on all rows."""
    assert prediction.decisions is not None
    risks, truth = probabilities(prediction.decisions)[prediction.positive], prediction.truth
    shares, order = truth.row_weights / truth.row_weights.sum(), np.argsort(-risks)
    reached = np.searchsorted(-risks[order], -thresholds, "right")
    hits, misses = (
        np.append(0, np.cumsum((shares * side)[order]))
        for side in (truth.y == prediction.positive, truth.y != prediction.positive)
    )
    odds = thresholds / (1 - thresholds)
    return hits[reached] - odds * misses[reached], hits[-1] - odds * misses[-1]
