"""Kernels on sets of vectors, through the mean of their points in a vector kernel's feature space."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.computing import elementwise
from pipeline.kernels.computing.measures import Measure
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.parameters import Grid
from pipeline.kernels.prior import Priors
from pipeline.kernels.vector_kernels import DEFAULT_SCALES, RBF, DistanceKernel
from pipeline.objects import VECTORS, Sets
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint

BLOCK_VALUES = 1 << 18
POINTS_AT_ONCE = 128
CANCELLATION = 1e-12  # A squared distance this far below its terms is rounding: the embeddings are equal.


@dataclass(frozen=True, repr=False)
class SetKernel(Kernel):
    base: Kernel = RBF()  # noqa: RUF009 (kernels are immutable)

    structure: ClassVar[tuple[str, ...]] = ("base",)

    def __post_init__(self) -> None:
        if not isinstance(self.base, Kernel) or not self.base.suits(VECTORS):
            raise UserError(f"The base of {self.name} must be a kernel on vectors, such as RBF(), not {self.base!r}.")

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return (self.base,)

    def with_parts(self, parts: Sequence[Kernel]) -> Self:
        return replace(self, base=parts[0])

    def suits(self, kind: str) -> bool:
        return kind == Sets.kind

    def _with_resolved_base(self, priors: Priors) -> Self:
        return replace(self, base=self.base.resolved(priors.of_points))


@dataclass(frozen=True, repr=False)
class MeanEmbedding(SetKernel):
    """For sets of points: the mean of base(a, b) over all points a of one set and b of the other.

    Parameters
    ----------
    base
        A kernel on vectors.

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.array([[1.0], [3.0]]), np.array([[4.0]])
    >>> MeanEmbedding(Linear())([a], [b]).item()
    8.0
    """

    name, title = "mean_embedding", "mean-embedding"
    default_grid = {"scale": DEFAULT_SCALES, "normalise": True}

    def resolved(self, priors: Priors) -> Self:
        return self._with_resolved_base(priors)

    def base_matrices(self) -> set[Hashable]:
        return set()  # The points' matrices are too large to keep.

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        left, right = pairs.left, pairs.right
        points = pairs.mapped("points", lambda sets: sets.points, keep=False)
        point_rows, owners = left.point_rows(rows), np.repeat(np.arange(len(rows)), left.sizes[rows])
        step = max(16, BLOCK_VALUES // len(right.points))
        block, out[:] = np.empty((min(step, len(owners)), len(right.points))), 0
        for start in range(0, len(owners), step):
            checkpoint()
            present, firsts = np.unique(owners[start : start + step], return_index=True)
            values = block[: min(step, len(owners) - start)]
            self.base.fill(points, point_rows[start : start + step], values)
            out[present] += np.add.reduceat(np.add.reduceat(values, firsts), right.starts[:-1], axis=1)
        out /= np.outer(left.sizes[rows], right.sizes)

    def diagonal(self, pairs: Pairwise) -> Floats:
        def compute() -> Floats:
            sets = pairs.left
            cuts = [0, *(np.flatnonzero(np.diff(sets.starts[:-1] // POINTS_AT_ONCE)) + 1), len(sets)]
            batches = (sets[start:end] for start, end in itertools.pairwise(cuts))
            return np.concatenate([self.matrix(batch, batch).diagonal() for batch in batches])

        return pairs.remember(("diagonal", self), compute)


@dataclass(frozen=True, repr=False)
class EmbeddingRBF(SetKernel, DistanceKernel):
    """For sets of points: exp(−‖μ(A) − μ(B)‖² / (2σ²)), where μ is the mean embedding.

    Parameters
    ----------
    base
        The kernel on vectors that defines μ.
    sigma
        The width σ.
    scale
        In place of `sigma`: σ as a multiple of the median distance between the training sets' embeddings.

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.array([[1.0], [3.0]]), np.array([[4.0]])
    >>> EmbeddingRBF(Linear(), sigma=2)([a], [b]).round(4).item()
    0.6065
    """

    sigma: Grid | None = None
    scale: Grid | None = None

    name, title = "embedding_rbf", "embedding RBF"
    default_grid = {"base.scale": (0.5, 1, 2), "scale": (0.5, 1, 2)}
    width, width_power = "sigma", 1
    smoother_when_larger = ("sigma", "scale")

    def __post_init__(self) -> None:
        SetKernel.__post_init__(self)
        DistanceKernel.__post_init__(self)

    def resolved(self, priors: Priors) -> Self:
        kernel = self._with_resolved_base(priors)
        if self.scale is None:
            return kernel
        return kernel._with_width(priors.median_distance_by(_Distances(kernel.base)))

    def base_matrices(self) -> set[Hashable]:
        return {_Distances(self.base)}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        elementwise.gaussian(*pairs.lookup(_Distances(self.base), rows), elementwise.gamma(self._single("sigma")), out)

    def _prefixes(self) -> list[str]:
        return ["base."]


@dataclass(frozen=True)
class _Distances:
    """Names the squared distances between embeddings."""

    base: Kernel

    def __call__(self, left: Sets, right: Sets) -> Measure:
        return _EmbeddingDistances(MeanEmbedding(self.base), Pairwise(left, right))


class _EmbeddingDistances(Measure):
    def __init__(self, embedding: MeanEmbedding, pairs: Pairwise) -> None:
        self._embedding, self._pairs = embedding, pairs

    def fill(self, rows: Indices, out: Floats) -> None:
        self._embedding.fill(self._pairs, rows, out)
        terms = self._embedding.diagonal(self._pairs)[rows, None] + self._embedding.diagonal(self._pairs.right_side)
        out[:] = terms - 2 * out
        out[out <= CANCELLATION * terms] = 0
