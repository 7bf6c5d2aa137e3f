"""The user's own kernel matrix."""

from dataclasses import dataclass

import numpy as np

from pipeline.kernels.computing.elementwise import gather
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.objects import GramRows
from pipeline.support.arrays import Floats, Indices


@dataclass(frozen=True, repr=False)
class Precomputed(Kernel):
    """Your own matrix. Fitting takes the square Gram matrix, and prediction each new row's values with all its rows.

    Examples
    --------
    >>> svc = KernelSVC(Precomputed()).fit([[1, -1], [-1, 1]], [0, 1])
    >>> svc.predict([[-2, 2]]).tolist()
    [1]
    """

    name = "precomputed"
    default_grid = {}
    takes = (GramRows.kind,)

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        left, right = pairs.left, pairs.right
        if left.values is right.values:
            gather(left.values, left.rows[rows], right.rows, out)
        else:
            out[:] = right.values[np.ix_(right.rows, left.rows[rows])].T

    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.asarray(pairs.left.values.diagonal()[pairs.left.rows])
