"""An interval for each number and a set for each label, from the errors of rows that were held out."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.ridge import Moments
from pipeline.tasks.task import BAR

MOST_FEATURES = 60  # With more, a row's difficulty follows its distance and its prediction alone.
FLOOR = 0.3  # Of the mean error: the least that is expected of any row.
LARGEST_ERRORS = 0.02  # They count as no more than the next one, or a few outliers would shape the band.
FEATURE_SCALES, PENALTIES = (0, 0.3, 1), np.logspace(5, 0.5, 10)
PARTS = 3  # Of the held-out rows, if they are a single fold.


def upper_quantile(values: Floats, beyond: float, weights: Floats | None = None) -> float:
    """What a further value exceeds with that chance. Of n values, the kth is exceeded in n + 1 − k of n + 1 cases."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(np.ones(len(values)) if weights is None else weights[order] / weights.mean())
    return float(np.interp((1 - beyond) * (len(values) + 1), reached, values[order]))


class Clues(NamedTuple):
    """What is known of a row before its target."""

    predicted: Floats
    reach: Floats  # [block, row]: its distances, as multiples of those that few rows exceed.
    features: Any

    @property
    def matrix(self) -> Floats:
        usable = isinstance(self.features, np.ndarray) and self.features.shape[1] <= MOST_FEATURES
        return np.column_stack([self.predicted, self.reach.T, *[self.features] * usable])

    @property
    def stretch(self) -> Floats:
        """No error was seen further out than that, so there the band grows with the distance."""
        return np.asarray(np.minimum(self.reach.max(axis=0, initial=1), 1e6))


@dataclass(frozen=True, eq=False)
class Band:
    """A row's half-width is a multiple of the error that is expected of it: a linear function of its clues."""

    level: float
    factor: float
    floor: float
    intercept: float
    low: Floats  # Of each clue. Beyond its range, the function is flat.
    middle: Floats
    high: Floats
    coef: Floats  # Of the clues, and then of their distances from the middle.

    @classmethod
    def fit(cls, level: float, clues: Clues, truth: Sample, folds: Indices) -> Self:
        """Each row's error is held against what the other folds expect of it."""
        values, weights = clues.matrix, truth.row_weights / truth.row_weights.mean()
        low, middle, high = np.quantile(values, [0.01, 0.5, 0.99], axis=0)
        high, low = np.where(high > low, high, values.max(axis=0)), np.where(high > low, low, values.min(axis=0))
        band = cls(level, 1.0, 0.0, 0.0, low, middle, high, np.zeros(2 * len(low)))
        errors = np.abs(truth.y - clues.predicted) / clues.stretch
        unit = float(errors @ weights / len(errors))
        if not unit or len(errors) < 2 * PARTS:
            return replace(band, intercept=upper_quantile(errors, 1 - level, weights))
        basis, capped = (
            band._basis(values),
            np.minimum(errors, max(np.quantile(errors, 1 - LARGEST_ERRORS), unit)) / unit,
        )
        folds = folds if np.ptp(folds) else np.arange(len(folds)) % PARTS
        spread, own = basis.std(axis=0), 1 + len(clues.reach)
        spread = np.where(spread > 1e-9 * np.tile(np.maximum(high, -low), 2), spread, np.inf)
        is_feature, basis = np.tile(np.arange(len(low)) >= own, 2), basis / spread
        shapes = [np.where(is_feature, scale, 1.0) for scale in FEATURE_SCALES[: None if is_feature.any() else 1]]
        expected = _cross_fitted(basis, capped, weights, folds, shapes)
        # The likelihood of Laplace's distribution with that scale.
        shape, place = divmod(int(np.argmin((np.log(expected) + capped / expected) @ weights)), len(PENALTIES))
        whole = Moments.of(basis, capped[:, None], weights)
        coef = whole.coef(shapes[shape], PENALTIES[[place]])[0, :, 0]
        factor = upper_quantile(errors / expected[shape, place], 1 - level, weights)
        intercept = float(whole.means[0] - whole.centre @ coef)
        return replace(band, factor=factor, floor=FLOOR, intercept=intercept, coef=coef / spread)

    def _basis(self, values: Floats) -> Floats:
        values = np.clip(values, self.low, self.high) - self.middle
        return np.hstack([values, np.abs(values)])

    def half_widths(self, clues: Clues) -> Floats:
        expected = np.maximum(self.intercept + self._basis(clues.matrix) @ self.coef, self.floor)
        return np.asarray(self.factor * expected * clues.stretch)

    def stored(self) -> Stored:
        numbers = {name: value for name, value in asdict(self).items() if isinstance(value, float)}
        return Stored(
            {"band": numbers}, {f"band/{name}": one for name, one in vars(self).items() if name not in numbers}
        )

    @classmethod
    def from_stored(cls, whole: Stored) -> Self | None:
        if "band" not in whole.description:
            return None
        stored = Stored({}, whole.under("band"))
        count = len(stored.array("low", None))
        arrays = {
            name: stored.array(name, count * (1 + (name == "coef"))) for name in ("low", "middle", "high", "coef")
        }
        return cls(**{name: float(value) for name, value in whole.description["band"].items()}, **arrays)  # type: ignore[arg-type]


def _cross_fitted(X: Floats, errors: Floats, weights: Floats, folds: Indices, shapes: Sequence[Floats]) -> Floats:
    """[shape, penalty, row]"""
    expected = np.empty((len(shapes), len(PENALTIES), len(X)))
    folds = np.unique(folds, return_inverse=True)[1] % (2 * PARTS)
    for held in (folds == fold for fold in range(folds.max() + 1)):
        others = Moments.of(X[~held], errors[~held, None], weights[~held])
        for at, scales in enumerate(shapes):
            expected[at][:, held] = others.predict(X[held], scales, PENALTIES)[:, :, 0]
    return np.maximum(expected, FLOOR)


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Each class has its own threshold, so that the level holds for a rare one too."""

    level: float
    thresholds: Floats  # The probability from which a class is in the set.

    @classmethod
    def fit(cls, level: float, probabilities: Floats, truth: Sample) -> Self:
        thresholds = np.zeros(len(truth.classes))  # A class with too few rows for the level is in every set.
        for code in range(len(thresholds)):
            own = (truth.y == code) & (truth.row_weights > 0)
            if (1 - level) * (own.sum() + 1) >= 1 - 1e-9:
                thresholds[code] = -upper_quantile(-probabilities[code, own], 1 - level, truth.row_weights[own])
        return cls(level, thresholds)

    def labels(self, probabilities: Floats, predicted: Indices, names: Sequence[str]) -> NDArray[np.str_]:
        """Each row's, joined by a bar. The predicted one is always among them."""
        members = self.thresholds <= probabilities.T
        members[np.arange(len(predicted)), predicted] = True
        packed = np.ascontiguousarray(np.packbits(members, axis=1))
        _, firsts, places = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        return np.array([BAR.join(itertools.compress(names, members[row])) for row in firsts])[places]

    def stored(self) -> Stored:
        return Stored({"label_sets": {"level": self.level, "thresholds": self.thresholds.tolist()}}, {})

    @classmethod
    def from_stored(cls, whole: Stored, n_classes: int) -> Self | None:
        if (found := whole.description.get("label_sets")) is None:
            return None
        if (thresholds := np.array(found["thresholds"], np.float64)).shape != (n_classes,):
            raise ValueError(MISMATCH)
        return cls(float(found["level"]), thresholds)
