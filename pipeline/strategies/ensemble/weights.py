"""From the members' out-of-fold values to an ensemble: each one's C, its sigmoid and its weight."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.race import by_unit
from solvers.cancellation import checkpoint

PARTS, UNRACED_PARTS = 5, 2  # More folds are taken in so many parts. All members run on the first few.
SHRINKAGE = 10  # Towards equal weights: the penalty on their squares is the best member's error on so many rows.
MOST_MEMBERS, LEAST_WEIGHT = 8, 0.02
HOPELESS = 1.5  # Standard errors behind the best member, and without weight.
LEAST_SLOPE, NEWTON_STEPS, CLOSE = 1e-3, 20, 0.02
TINY = np.finfo(float).tiny


class Sigmoid(NamedTuple):
    """It turns a member's values into probabilities. A regression's values stay as they are.

    With two classes the one value is the decision value. With more, each class has its lead over its closest opponent.
    """

    slope: float = 1.0
    intercept: float = 0.0

    def estimates(self, values: Floats, n_classes: int) -> Floats:
        """[output, row]"""
        if not n_classes:
            return values
        if n_classes > 2:
            return np.asarray(special.softmax(self.slope * np.minimum(values, 0), axis=0))
        return np.asarray(special.expit(np.array([[-1], [1]]) * (self.slope * values + self.intercept)))


class Pick(NamedTuple):
    member: int
    place: int  # Of its C, in its grid.
    sigmoid: Sigmoid
    weight: float = 1.0


def blended(parts: Iterable[tuple[float, Sigmoid, Floats]], n_classes: int) -> Floats:
    """From each member's weight, sigmoid and values: the logarithms of the mean probabilities, or the mean number."""
    mean = np.sum([weight * sigmoid.estimates(values, n_classes) for weight, sigmoid, values in parts], axis=0)
    return np.asarray(np.log(np.maximum(mean, TINY)) if n_classes else mean)


@dataclass(eq=False)
class Contest:
    """The members on one selection's folds. For each part of the folds, a further ensemble is chosen without it.

    Each of these choices has its own race, so a fold has no say in which members may be chosen for it.
    """

    truths: Sequence[Sample]  # Of each fold, with the weights by which it is judged.
    n_members: int
    races: bool
    values: list[Mapping[int, Floats]] = field(default_factory=list)  # [fold][member][C, value, row]. NaN if it failed.
    _survivors: dict[int | None, list[int]] = field(default_factory=dict)  # By the part that their race left out.

    @property
    def parts(self) -> list[Indices]:
        return np.array_split(np.arange(len(self.truths)), min(PARTS, len(self.truths)))

    @property
    def running(self) -> list[int]:
        return sorted(set().union(*self._survivors.values()) or range(self.n_members))

    def record(self, values: Mapping[int, Floats]) -> None:
        """Those of the next fold, for all that are running."""
        self.values.append(values)
        if self.races and len(self.parts) > UNRACED_PARTS and len(self.values) == self.parts[UNRACED_PARTS][0]:
            self._survivors = {part: self._hopeful(part) for part in (*range(UNRACED_PARTS), None)}

    def ensemble(self, without: int | None = None) -> list[Pick]:
        """The heaviest first. It is empty if every member has failed."""
        picks, errors = self._tuned(self._survivors.get(without, self._survivors.get(None)), without)
        if not picks:
            return []
        weights = stacked(errors)
        kept = np.argsort(-weights, kind="stable")[:MOST_MEMBERS]
        kept = kept[weights[kept] >= min(LEAST_WEIGHT, weights.max())]
        found = (
            picks[at]._replace(weight=weight) for at, weight in zip(kept, stacked(errors[kept]).tolist(), strict=True)
        )
        return sorted((one for one in found if one.weight), key=lambda one: -one.weight)

    def outputs(self, picks: Sequence[Pick], fold: int) -> Floats:
        parts = ((one.weight, one.sigmoid, self.values[fold][one.member][one.place]) for one in picks)
        return blended(parts, len(self.truths[fold].classes))

    def _judges(self, without: int | None) -> list[int]:
        return [fold for fold in range(len(self.values)) if without is None or fold not in self.parts[without]]

    def _hopeful(self, without: int | None) -> list[int]:
        picks, errors = self._tuned(None, without)
        if not picks:
            return list(range(self.n_members))
        groups = [own for fold in self._judges(without) if (own := self.truths[fold].groups) is not None]
        units = np.concatenate(groups) if groups else None
        losses = np.array([by_unit(own, units) for own in (errors**2).sum(axis=1)])
        lags = losses - losses[losses.sum(axis=1).argmin()]
        hopeful = (lags.sum(axis=1) <= HOPELESS * np.linalg.norm(lags, axis=1)) | (stacked(errors) > 0)
        return [one.member for one, stays in zip(picks, hopeful, strict=True) if stays]

    def _tuned(self, members: Sequence[int] | None, without: int | None) -> tuple[list[Pick], Floats]:
        """Each member with its best C, and the errors as [member, output, row], times the roots of the weights."""
        judges, picks, errors = self._judges(without), [], []
        truths = [self.truths[fold] for fold in judges] or [self.truths[0].take(np.arange(0))]
        y, weights = np.concatenate([one.y for one in truths]), np.concatenate([one.row_weights for one in truths])
        n_classes, shares = len(truths[0].classes), weights / weights.sum()
        targets = y == np.arange(n_classes)[:, None] if n_classes else y
        for member in range(self.n_members) if members is None else members:
            checkpoint()
            # A fit's failure says nothing about the rows that it was to predict, so every fold can bar a C.
            places = np.flatnonzero(np.all([np.isfinite(fold[member][:, 0, 0]) for fold in self.values], axis=0))
            if not len(places):
                continue
            values = np.concatenate([self.values[fold][member][places] for fold in judges or [0]], axis=2)[
                ..., : len(y)
            ]
            at, sigmoid = _best_of(values, y, shares, n_classes) if len(y) else (len(places) // 2, Sigmoid())
            picks.append(Pick(member, int(places[at]), sigmoid))
            errors.append((sigmoid.estimates(values[at], n_classes) - targets) * np.sqrt(shares))
        return picks, np.array(errors)


def stacked(errors: Floats) -> Floats:
    """The weights, at least 0 and together 1, with the least squared error and penalty. Most of them are 0."""
    flat = errors.reshape(len(errors), -1)
    if not flat.any():
        return np.full(len(errors), 1 / len(errors))
    flat = flat / np.abs(flat).max()
    products, rows = flat @ flat.T, np.count_nonzero(errors.any(axis=(0, 1)))
    products += np.eye(len(flat)) * max(SHRINKAGE / rows * products.diagonal().min(), 1e-12 * products.trace())
    # With P these products, the w ≥ 0 that minimise wᵀPw − 2Σw are in proportion to those with Σw = 1 and least wᵀPw.
    root = linalg.cholesky(products)
    weights = optimize.nnls(root, linalg.solve_triangular(root, np.ones(len(root)), trans="T"))[0]
    return np.asarray(weights / weights.sum())


def _best_of(values: Floats, y: np.ndarray, shares: Floats, n_classes: int) -> tuple[int, Sigmoid]:
    """Of one member's values of C: by the squared error, or by the log loss after Platt's sigmoid."""
    if not n_classes:
        return int(((values[:, 0] - y) ** 2 @ shares).argmin()), Sigmoid()
    sides = 2.0 * y - 1 if n_classes == 2 else np.zeros(len(y))
    leads = sides * values[:, 0] if n_classes == 2 else values[:, y, np.arange(len(y))]
    slopes, intercepts, losses = sigmoids(leads, sides, shares)
    at = int(losses.argmin())
    return at, Sigmoid(float(slopes[at]), float(intercepts[at]))


def sigmoids(leads: Floats, sides: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """For each line of `leads`: a, b and the least log loss, where a row's own class has log-odds a·lead + b·side.

    By Newton's method. As in Platt's, the targets stop short of 1, which keeps the slope finite.
    """
    doubt, damping = 1 / (np.count_nonzero(shares) + 2), 1e-9
    slopes, intercepts, log_odds = np.zeros(len(leads)), np.zeros(len(leads)), np.zeros(leads.shape)
    squares, by_side, of_sides = leads**2, shares * sides, shares * sides**2
    for _ in range(NEWTON_STEPS):
        wrong = 1 / (1 + np.exp(np.minimum(log_odds, 700)))
        curve, pull = wrong * (1 - wrong), wrong - doubt
        aa, ab, bb = (curve * squares) @ shares + damping, (curve * leads) @ by_side, curve @ of_sides + damping
        a, b = (pull * leads) @ shares, pull @ by_side
        steps = np.maximum((a - ab * b / bb) / (aa - ab**2 / bb), LEAST_SLOPE - slopes)
        slopes, intercepts = slopes + steps, intercepts + (b - ab * steps) / bb
        before, log_odds = log_odds, slopes[:, None] * leads + intercepts[:, None] * sides
        if ((log_odds - before) ** 2 @ shares).max() < CLOSE**2:
            break
    return slopes, intercepts, (np.logaddexp(0, -log_odds) + doubt * log_odds) @ shares
