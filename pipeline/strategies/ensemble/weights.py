"""From the members' out-of-fold values to an ensemble: each one's C, its sigmoid and its weight."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.race import by_unit
from solvers.cancellation import checkpoint

PARTS, UNRACED_PARTS = 5, 2  # More folds are taken in so many parts. All members run on the first few.
SHRINKAGE = 3  # Towards equal weights: the penalty on their squares is the best member's error on so many rows.
MOST_MEMBERS, LEAST_SHARE = 6, 0.05  # Of the largest weight.
HOPELESS = 1.0  # Standard errors behind the best member, and without weight.
LEAST_SLOPE, NEWTON_STEPS, CLOSE = 1e-3, 20, 0.02
TINY = np.finfo(float).tiny


class Sigmoid(NamedTuple):
    """It turns a member's values into probabilities. A regression's values stay as they are.

    With two classes the one value is the decision value. With more, each class has its lead over its closest opponent.
    """

    slope: float = 1.0
    intercepts: tuple[float, ...] = ()  # Of each class.

    def estimates(self, values: Floats) -> Floats:
        """[output, row]"""
        if not self.intercepts:
            return values
        leads = np.minimum(np.concatenate([-values, values]) if len(values) == 1 else values, 0)
        return np.asarray(special.softmax(self.slope * leads + np.array(self.intercepts)[:, None], axis=0))


class Pick(NamedTuple):
    member: int
    place: int  # Of its C, in its grid.
    sigmoid: Sigmoid
    weight: float = 1.0


def blended(parts: Iterable[tuple[float, Sigmoid, Floats]], n_classes: int) -> Floats:
    """From each member's weight, sigmoid and values: the logarithms of the mean probabilities, or the mean number."""
    mean = np.sum([weight * sigmoid.estimates(values) for weight, sigmoid, values in parts], axis=0)
    return np.asarray(np.log(np.maximum(mean, TINY)) if n_classes else mean)


class Contest:
    """The members on one selection's folds. For each part of the folds, a further ensemble is chosen without it.

    Each of these choices has its own race, so a fold has no say in which members may be chosen for it.
    """

    def __init__(self, truth: Sample, sizes: Sequence[int], n_members: int, races: bool) -> None:
        """`truth` has the folds' rows one after the other, with the weights by which they are judged."""
        self._truth, self._ends = truth, np.cumsum([0, *sizes])
        self._parts = _parts(truth, sizes)  # Of each row.
        self._races = races and len(sizes) > UNRACED_PARTS
        self._everyone = list(range(n_members))
        self._values: list[Mapping[int, Floats]] = []  # [fold][member][C, value, row]. NaN if it failed.
        self._survivors: dict[int | None, list[int]] = {}  # By the part that their race left out.
        self._chosen: dict[int | None, list[Pick]] = {}

    @property
    def running(self) -> list[int]:
        return sorted(set().union(*self._survivors.values())) or self._everyone

    def record(self, values: Mapping[int, Floats]) -> None:
        """Those of the next fold, for all that are running."""
        self._values.append(values)
        if self._races and not self._survivors and self._parts[self._ends[len(self._values)]] == UNRACED_PARTS:
            self._survivors = {part: self._hopeful(part) for part in (*range(UNRACED_PARTS), None)}

    def ensemble(self, without: int | None = None) -> list[Pick]:
        """Once all folds are recorded. The heaviest comes first, and it is empty if every member has failed."""
        if without not in self._chosen:
            members = self._survivors.get(without) or self._survivors.get(None) or self._everyone
            self._chosen[without] = _weighted(*self._tuned(members, without))
        return self._chosen[without]

    def ensembles_for(self, fold: int) -> list[tuple[Indices, list[Pick]]]:
        """Sets of its rows, each with the ensemble that was chosen without them."""
        parts = self._parts[self._ends[fold] : self._ends[fold + 1]]
        return [(np.flatnonzero(parts == part), self.ensemble(part)) for part in np.unique(parts).tolist()]

    def outputs(self, fold: int, refitted: Mapping[tuple[int, int], Floats] | None = None) -> Floats:
        """`refitted` has other values than those that were recorded, by the member and the place of its C."""

        def values(one: Pick) -> Floats:
            return (
                refitted[one.member, one.place] if refitted else np.asarray(self._values[fold][one.member][one.place])
            )

        n_classes = len(self._truth.classes)
        outputs = np.empty((n_classes or 1, self._ends[fold + 1] - self._ends[fold]))
        for rows, picks in self.ensembles_for(fold):
            outputs[:, rows] = blended(((one.weight, one.sigmoid, values(one)[:, rows]) for one in picks), n_classes)
        return outputs

    def _judges(self, without: int | None) -> Indices:
        """The rows so far that have weight, outside that part. If there are none, the part has to judge itself."""
        rows = np.flatnonzero(self._truth.row_weights[: self._ends[len(self._values)]])
        others = rows if without is None else rows[self._parts[rows] != without]
        return others if len(others) else rows

    def _hopeful(self, without: int | None) -> list[int]:
        judges = self._truth.take(self._judges(without))
        # Rows that lack a class do not show which members can find it.
        if not len(judges) or judges.class_counts().min(initial=1) == 0:
            return self._everyone
        picks, errors = self._tuned(self._everyone, without)
        if not picks:
            return self._everyone
        losses = np.array([by_unit(own, judges.groups) for own in (errors**2).sum(axis=1)])
        lags = losses - losses[losses.sum(axis=1).argmin()]
        hopeful = (lags.sum(axis=1) <= HOPELESS * np.linalg.norm(lags, axis=1)) | (stacked(errors) > 0)
        return [one.member for one, stays in zip(picks, hopeful, strict=True) if stays]

    def _tuned(self, members: Sequence[int], without: int | None) -> tuple[list[Pick], Floats]:
        """Each member with its best C, and the errors as [member, output, row], times the roots of the weights."""
        rows, n_classes, picks, errors = self._judges(without), len(self._truth.classes), [], []
        y, shares = self._truth.y[rows], self._truth.row_weights[rows] / self._truth.row_weights[rows].sum()
        targets = y == np.arange(n_classes)[:, None] if n_classes else y
        for member in members:
            checkpoint()
            values = np.concatenate([fold[member] for fold in self._values], axis=2)
            # A fit's failure says nothing about the labels that it was to predict, so every fold can bar a C.
            if len(places := np.flatnonzero(np.isfinite(values).all(axis=(1, 2)))):
                values = values[places][:, :, rows]
                at, sigmoid = _best_of(values, y, shares, n_classes)
                picks.append(Pick(member, int(places[at]), sigmoid))
                errors.append((sigmoid.estimates(values[at]) - targets) * np.sqrt(shares))
        return picks, np.array(errors)


def _parts(truth: Sample, sizes: Sequence[int]) -> Indices:
    """Whole folds. A single fold is divided by its groups, or else by its rows."""
    if len(sizes) > 1:
        return np.repeat(np.arange(len(sizes)) * min(PARTS, len(sizes)) // len(sizes), sizes)
    if truth.groups is not None and np.ptp(truth.groups):
        return np.asarray(np.unique(truth.groups, return_inverse=True)[1] % PARTS)
    return np.argsort(np.argsort(truth.y, kind="stable")) % PARTS


def _weighted(picks: Sequence[Pick], errors: Floats) -> list[Pick]:
    """The few that matter."""
    if not picks:
        return []
    weights = stacked(errors)
    kept = np.argsort(-weights, kind="stable")[:MOST_MEMBERS]
    kept = kept[weights[kept] >= LEAST_SHARE * weights.max()]
    found = zip(kept, stacked(errors[kept]).tolist(), strict=True)
    return sorted((picks[at]._replace(weight=weight) for at, weight in found if weight), key=lambda one: -one.weight)


def stacked(errors: Floats) -> Floats:
    """The weights, at least 0 and together 1, with the least squared error and penalty. Most of them are 0."""
    if not errors.any():
        return np.full(len(errors), 1 / len(errors))
    errors = errors / np.abs(errors).max()
    products = np.tensordot(errors, errors, axes=([1, 2], [1, 2]))
    # Rows count by their error. Where a few have most of it, as with a rare class or an outlier, the penalty is large.
    best = (errors[products.diagonal().argmin()] ** 2).sum(axis=0)
    products += np.eye(len(errors)) * max(SHRINKAGE * (best @ best) / max(best.sum(), TINY), 1e-12 * products.trace())
    # With P these products, the w ≥ 0 that minimise wᵀPw − 2Σw are in proportion to those with Σw = 1 and least wᵀPw.
    root = linalg.cholesky(products)
    weights = optimize.nnls(root, linalg.solve_triangular(root, np.ones(len(root)), trans="T"))[0]
    return np.asarray(weights / weights.sum())


def _best_of(values: Floats, y: np.ndarray, shares: Floats, n_classes: int) -> tuple[int, Sigmoid]:
    """Of one member's values of C: by the squared error, or by the log loss after Platt's sigmoid.

    With more than two classes, the intercepts are the logarithms of their shares, and only the slope is fitted.
    """
    if not n_classes:
        return int(((values[:, 0] - y) ** 2 @ shares).argmin()), Sigmoid()
    logs, rows = np.log(np.bincount(y, shares, n_classes) + 0.5 / len(y)), np.arange(len(y))
    if n_classes == 2:
        sides = 2.0 * y - 1
        leads, opponents = sides * values[:, 0], 1 - y
    else:
        sides, others = np.zeros(len(y)), values.copy()
        others[:, y, rows] = -np.inf
        leads, opponents = values[:, y, rows], others.argmax(axis=1)
    slopes, intercepts, losses = sigmoids(leads, sides, shares, logs[y] - logs[opponents])
    at = int(losses.argmin())
    logs[-1] += intercepts[at]
    return at, Sigmoid(float(slopes[at]), tuple(logs.tolist()))


def sigmoids(leads: Floats, sides: Floats, shares: Floats, offsets: Floats) -> tuple[Floats, Floats, Floats]:
    """For each line of `leads`: a, b and the least log loss, where a row's log-odds are a·lead + b·side + offset.

    By Newton's method. As in Platt's, the targets stop short of 1, which keeps the slope finite.
    """
    doubt, damping = 1 / (np.count_nonzero(shares) + 2), 1e-9
    slopes, intercepts, log_odds = np.zeros(len(leads)), np.zeros(len(leads)), np.zeros(leads.shape) + offsets
    squares, by_side, of_sides = leads**2, shares * sides, shares * sides**2
    for _ in range(NEWTON_STEPS):
        wrong = 1 / (1 + np.exp(np.minimum(log_odds, 700)))
        # A row that is far on the wrong side has next to no curvature, and would make the step overshoot.
        curve, pull = np.where(wrong > 0.5, 0.25, wrong * (1 - wrong)), wrong - doubt
        aa, ab, bb = (curve * squares) @ shares + damping, (curve * leads) @ by_side, curve @ of_sides + damping
        a, b = (pull * leads) @ shares, pull @ by_side
        steps = np.maximum((a - ab * b / bb) / (aa - ab**2 / bb), LEAST_SLOPE - slopes)
        slopes, intercepts = slopes + steps, intercepts + (b - ab * steps) / bb
        before, log_odds = log_odds, slopes[:, None] * leads + intercepts[:, None] * sides + offsets
        if ((log_odds - before) ** 2 @ shares).max() < CLOSE**2:
            break
    return slopes, intercepts, (np.logaddexp(0, -log_odds) + doubt * log_odds) @ shares
