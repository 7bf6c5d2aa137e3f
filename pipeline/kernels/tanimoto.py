"""The Tanimoto kernel, by which chemists compare fingerprints."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.computing.measures import Measure, as_csr
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.manhattan import SquaredManhattanDistances
from pipeline.support.arrays import Floats, Indices


class Similarities(Measure):
    """Σ min and Σ max are half of the rows' sums, less and plus half of their Manhattan distance."""

    def __init__(self, left: Any, right: Any) -> None:
        left, right = as_csr(left), as_csr(right)
        if (lowest := min(left.data.min(initial=0), right.data.min(initial=0))) < 0:
            raise UserError(f"The Tanimoto kernel takes bits or counts, but a row holds {lowest:g}.")
        self._distances = SquaredManhattanDistances(left, right)
        self._left, self._right = left.sum(axis=1), right.sum(axis=1)

    def fill(self, rows: Indices, out: Floats) -> None:
        self._distances.fill(rows, out)
        distances, sums = np.sqrt(out), self._left[rows, None] + self._right
        out[:] = 1
        np.divide(sums - distances, sums + distances, out=out, where=sums > 0)


@dataclass(frozen=True, repr=False)
class Tanimoto(Kernel):
    """For fingerprints of bits or counts: Σ min(xᵢ, zᵢ) / Σ max(xᵢ, zᵢ). No value may be negative.

    Examples
    --------
    >>> Tanimoto()([[1, 2, 0]], [[1, 1, 2]]).item()
    0.4
    """

    name, title = "tanimoto", "Tanimoto"
    default_grid = {}
    automatic = False  # Only the user can know that rows are fingerprints.

    def base_matrices(self) -> set[Hashable]:
        return {Similarities}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        matrix, places = pairs.lookup(Similarities, rows)
        out[:] = matrix[places]

    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.ones(pairs.left.shape[0])
