"""A kernel on histograms."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from scipy import sparse
from sklearn.preprocessing import normalize

from pipeline.errors import UserError
from pipeline.kernels.base import Kernel
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.vector import Linear
from solvers.compilation import Floats, Indices


@dataclass(frozen=True, repr=False)
class Hellinger(Kernel):
    """Σ √(pᵢ·qᵢ), where p and q are the rows divided by their sums. No value may be negative."""

    name = "hellinger"

    def base_matrices(self) -> set[Hashable]:
        return {self.name}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        Linear().fill(pairs.mapped(self.name, _root_shares), rows, out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return Linear().diagonal(pairs.mapped(self.name, _root_shares))


def _root_shares(X: Any) -> Any:
    if X.min() < 0:
        raise UserError(f"The Hellinger kernel takes counts or shares, but a row holds {X.min():g}.")
    shares = normalize(X, "l1")
    return shares.sqrt() if sparse.issparse(shares) else shares**0.5
