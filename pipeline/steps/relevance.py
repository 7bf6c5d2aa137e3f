"""A weight for each feature, by how much a kernel machine's output changes with it.

This is one round of the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin, in its
diagonal form. On real tables, further rounds fitted the noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from pipeline.data.layout import Columns
from pipeline.data.sample import Sample
from pipeline.kernels.computing.measures import SquaredDistances
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.objects.collection import dense
from pipeline.steps.chain import Chain, Stored, Transform
from pipeline.steps.step import Input, Step
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting
from pipeline.support.trust import Trusted
from solvers.cancellation import checkpoint

MOST_ROWS = 1500  # The fit costs their cube.
WIDTH = 2  # Times the median distance.
MEDIAN_ROWS = 100  # Their distances to all rows give it closely enough.
RIDGE = 1 / 8
Weigh = Callable[[Floats, Floats, Floats], Floats]  # From centred rows, centred targets and the rows' weights.


class Relevance(Step):
    key, place, off = Setting("preprocess.relevance"), 60, False
    explanation = (
        "A relevance weight was the root mean square derivative of a Laplace-kernel ridge fit in that feature, as in "
        "the recursive feature machines of Radhakrishnan et al."
    )
    supervised = needs_dense = True
    centres = False

    @classmethod
    def in_order(cls, values: list[Any]) -> list[bool]:
        return sorted(set(map(bool, values)))

    @classmethod
    def clause(cls, values: list[bool]) -> str:
        return f"each feature was {'' if all(values) else 'optionally '}multiplied by a relevance weight"

    @classmethod
    def word(cls, value: bool) -> str:
        return "relevance weights" if value else "equal weights"

    def fit(self, given: Input, value: bool) -> "Weighted":
        return Weighted(relevance_weights(given.sample, given.seed, by_slopes, MOST_ROWS))


def relevance_weights(sample: Sample, seed: int, find: Weigh, most_rows: int) -> Floats:
    """Their mean square is 1."""
    if len(sample) > most_rows:
        sample = sample.take(np.random.default_rng(seed).choice(len(sample), most_rows, replace=False))
    X = dense(sample.X)
    found = find(X - X.mean(axis=0), _targets(sample), sample.row_weights / sample.row_weights.mean())
    return found / np.sqrt(np.mean(found**2)) if found.any() else np.ones(X.shape[1])


def _targets(sample: Sample) -> Floats:
    """[row, output], centred. Of two classes, one says it all."""
    targets = sample.target.columns(sample)[:, : 1 if len(sample.classes) == 2 else None]
    return np.asarray(targets - np.average(targets, axis=0, weights=sample.weights))


def median_of(distances: np.ndarray) -> float:
    """Of those above 0, if there are any."""
    some = distances[:: 1 + len(distances) // MEDIAN_ROWS]
    return float(np.median(some[some > 0])) if some.any() else 0.0


def by_slopes(X: Floats, targets: Floats, counts: Floats) -> Floats:
    """The root mean square of each partial derivative of a Laplace kernel ridge regression, over its own rows.

    The kernel has a cusp at a row itself, which is left out of that row's derivative.
    """
    distances = Pairwise(X, X).lookup(SquaredDistances, np.arange(len(X)))[0]
    np.sqrt(distances, out=distances)
    if not (median := median_of(distances)):
        return np.zeros(X.shape[1])
    gram = np.exp(distances / (-WIDTH * median))
    distances[distances == 0] = np.inf
    pulls = np.divide(gram, distances, out=distances)
    gram[np.diag_indices(len(X))] += RIDGE / counts
    checkpoint()
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    coefs = linalg.cho_solve(factor, targets, check_finite=False)
    squares = np.zeros(X.shape[1])
    for coef in coefs.T:
        squares += counts @ (pulls @ (coef[:, None] * X) - (pulls @ coef)[:, None] * X) ** 2
    return np.sqrt(squares)


@dataclass(frozen=True, eq=False)
class Weighted(Transform):
    weights: Floats  # Their mean square is 1.

    name = "relevance"

    def transform(self, X: Any) -> Any:
        return dense(X) * self.weights

    def columns(self, given: Columns) -> Columns:
        return given

    def pulled_back(self, coef: Floats) -> Floats:
        return coef * self.weights

    def stored(self) -> Stored:
        return Stored({}, {"relevance": self.weights})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        return cls(stored.array("relevance", before.n_features))
