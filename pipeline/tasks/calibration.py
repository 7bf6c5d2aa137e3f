"""Probabilities from decision values: Platt's sigmoid for each pair of classes, coupled across pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.task import Prediction
from solvers.class_pairs import class_pairs

SMALLEST = 1e-12
LEAST_SLOPE = 1e-3  # Log-odds per standard deviation: next to flat, but the rows keep their order.
OFF_SCALE = 0.15  # Standard deviations.
LEAST_SCALED_ROWS = 50  # On fewer, a model's own training rows say little about its scale.


@dataclass(frozen=True, eq=False)
class Calibration:
    """A pair's log-odds for its later class are `slope`·f + `intercept`. They describe the classes as they occur."""

    slopes: Floats
    intercepts: Floats
    class_weights: Floats = field(default_factory=lambda: np.ones(1))  # They move the cut-off, and no probability.

    @classmethod
    def fit(cls, pair_decisions: Floats, truth: Sample, class_weights: Floats) -> Self:
        """`pair_decisions` must come from models that were not trained on these rows."""
        codes, counts = truth.y, truth.row_weights
        fitted = []
        for decisions, earlier, later in zip(pair_decisions, *class_pairs(len(truth.classes)), strict=True):
            rows = ((codes == earlier) | (codes == later)) & (counts > 0)
            fitted.append(_platt(decisions[rows], codes[rows] == later, counts[rows]))
        slopes, intercepts = np.array(fitted).T
        return cls(slopes, intercepts, class_weights)

    @classmethod
    def with_one_slope(cls, pair_decisions: Floats, truth: Sample, class_weights: Floats) -> Self:
        """For differences of the classes' log-probabilities. With many classes, a pair has too few rows of its own."""
        if (n_classes := len(truth.classes)) == 2:
            return cls.fit(pair_decisions, truth, class_weights)
        rows, (earlier, later) = truth.row_weights > 0, class_pairs(n_classes)
        logs = np.vstack([np.zeros(len(truth)), pair_decisions[: n_classes - 1]])[:, rows]
        slope, intercepts = softmax_line(special.log_softmax(logs, axis=0), truth.y[rows], truth.row_weights[rows])
        return cls(
            np.full(len(earlier), max(slope, LEAST_SLOPE)), intercepts[later] - intercepts[earlier], class_weights
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], n_classes: int) -> Self | None:
        """None if a saved model has none. One of version 0.1 or 0.2 has its class weights in the intercepts."""
        if "slopes" not in arrays:
            return None
        weights = np.broadcast_to(arrays.get("class_weights", 1.0), n_classes)
        return cls(arrays["slopes"], arrays["intercepts"], weights)

    def arrays(self) -> dict[str, Any]:
        weights = {"class_weights": self.class_weights} if np.ptp(self.class_weights) else {}
        return {"slopes": self.slopes, "intercepts": self.intercepts, **weights}

    def predictions(self, class_decisions: Floats) -> Indices:
        """The class with the largest probability times weight."""
        logs = special.log_expit(class_decisions) if len(class_decisions) == 2 else class_decisions
        return np.asarray((logs + np.log(self.class_weights)[:, None]).argmax(axis=0))

    def class_decisions(self, pair_decisions: Floats, n_classes: int) -> Floats:
        """[class, row]: log-odds with two classes, and log-probabilities with more."""
        log_odds = self.slopes[:, None] * pair_decisions + self.intercepts[:, None]
        if n_classes == 2:
            return np.concatenate([-log_odds, log_odds])
        return np.log(_couple(np.clip(special.expit(log_odds), 1e-7, 1 - 1e-7), n_classes))


class Scale(NamedTuple):
    """The mean and the standard deviation of a model's decision values on some rows, each as [pair, 1]."""

    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, pair_decisions: Floats, weights: Floats) -> Self:
        mean = np.average(pair_decisions, 1, weights, keepdims=True)
        return cls(mean, np.sqrt(np.average((pair_decisions - mean) ** 2, 1, weights, keepdims=True)))


def on_final_scale(folds: Sequence[tuple[Floats, Scale, Scale]]) -> Floats:
    """The inner folds' held-out decision values, side by side. Each comes with its own model's scale and the final's.

    A model that was trained without the sickest site gives low values to all rows, and one without the healthiest high
    ones. Pooled as they are, their values fall as the risk rises. Where the scales agree, they are left as they are.
    """
    given = np.hstack([values for values, _, _ in folds])
    if given.shape[1] < LEAST_SCALED_ROWS:
        return given
    moved = np.hstack(
        [
            final.mean + (values - own.mean) * np.divide(final.sd, own.sd, out=0 * own.sd, where=own.sd > SMALLEST)
            for values, own, final in folds
        ]
    )
    distance = np.sqrt(np.mean((moved - given) ** 2, axis=1, keepdims=True))
    return np.where(distance > OFF_SCALE * np.mean([final.sd for _, _, final in folds], axis=0), moved, given)


def probabilities(class_decisions: Floats) -> Floats:
    """[class, row], from a calibrated model's decision values."""
    return np.asarray(special.expit(class_decisions) if len(class_decisions) == 2 else np.exp(class_decisions))


def probability_losses(prediction: Prediction) -> dict[str, float]:
    """For a calibrated model. With two classes the Brier score is one class's, as is usual; with more, their sum."""
    assert prediction.decisions is not None
    chances, truth = probabilities(prediction.decisions), prediction.truth
    actual = np.arange(len(chances))[:, None] == truth.y
    squared_errors = ((chances - actual) ** 2).sum(axis=0) / (2 if len(chances) == 2 else 1)
    surprises = -np.log(np.maximum((chances * actual).sum(axis=0), SMALLEST))
    return {
        "log_loss": float(np.average(surprises, weights=truth.weights)),
        "brier": float(np.average(squared_errors, weights=truth.weights)),
    }


def _platt(decisions: Floats, is_later: np.ndarray, counts: Floats) -> tuple[float, float]:
    if not len(decisions):
        return LEAST_SLOPE, 0.0
    # Platt's targets stop short of 0 and 1, which keeps the slope finite on separable rows.
    # A row counts at least once in them, or weights that sum to 1 would flatten every probability.
    later, earlier = (max(counts[side].sum(), side.sum()) for side in (is_later, ~is_later))
    targets, shares = (
        np.where(is_later, (later + 1) / (later + 2), 1 / (earlier + 2)),
        counts / counts.sum(),
    )
    centre, spread = shares @ decisions, np.sqrt(np.cov(decisions, aweights=shares, ddof=0))
    if spread <= 1e-12 * abs(centre):
        slope = LEAST_SLOPE / max(abs(centre), 1)
        return slope, float(special.logit(shares @ targets) - slope * centre)
    standard = (decisions - centre) / spread

    def loss(line: Floats) -> tuple[float, Floats]:
        log_odds = line[0] * standard + line[1]
        errors = shares * (special.expit(log_odds) - targets)
        return shares @ (np.logaddexp(0, log_odds) - targets * log_odds), np.array([errors @ standard, errors.sum()])

    # A falling sigmoid would turn the model's ranking upside down, and a flat one would erase it.
    options = {"gtol": 1e-9, "ftol": 1e-14}
    slope, intercept = optimize.minimize(
        loss, [1.0, 0.0], jac=True, bounds=[(LEAST_SLOPE, None), (None, None)], options=options
    ).x
    return slope / spread, intercept - slope * centre / spread


def softmax_line(leads: Floats, codes: Indices, weights: Floats) -> tuple[float, Floats]:
    """Platt's method with one slope for all classes: the log-odds are it times a class's lead, plus its intercept."""
    n_classes, counts = len(leads), np.bincount(codes, minlength=len(leads))[codes]
    is_own, shares = np.arange(n_classes)[:, None] == codes, weights / weights.sum()
    targets = np.where(is_own, counts + 1, 1 / (n_classes - 1)) / (counts + 2)
    centres = leads @ shares
    spread = float(np.sqrt(((leads - centres[:, None]) ** 2 @ shares).mean()))
    standard = (leads - centres[:, None]) / spread if spread > 1e-12 * np.abs(centres).max() else np.zeros(leads.shape)

    def loss(line: Floats) -> tuple[float, Floats]:
        logs = special.log_softmax(line[0] * standard + line[1:, None], axis=0)
        errors = shares * (np.exp(logs) - targets)
        return -(targets * logs).sum(axis=0) @ shares, np.append((errors * standard).sum(), errors.sum(axis=1))

    bounds = [(0, None), *[(None, None)] * n_classes]
    line = optimize.minimize(loss, np.eye(n_classes + 1)[0], jac=True, bounds=bounds, options={"gtol": 1e-7}).x
    slope = float(line[0] / spread) if standard.any() else 0.0
    return slope, line[1:] - slope * centres


def _couple(later_wins: Floats, n_classes: int) -> Floats:
    """The p that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)² with Σp = 1, where rᵢⱼ is the chance that i beats j. LIBSVM's rule."""
    earlier, later = class_pairs(n_classes)
    beats = np.zeros((later_wins.shape[1], n_classes, n_classes))
    beats[:, later, earlier], beats[:, earlier, later] = later_wins.T, 1 - later_wins.T
    system = -beats * beats.transpose(0, 2, 1)
    system[:, range(n_classes), range(n_classes)] = (beats**2).sum(axis=1)
    # Adding 11ᵀ changes nothing where Σp = 1, and makes the system regular.
    unscaled = np.linalg.solve(system + 1, np.ones(n_classes)).T
    floored = np.maximum(unscaled / unscaled.sum(axis=0), SMALLEST)
    return np.asarray(floored / floored.sum(axis=0))
