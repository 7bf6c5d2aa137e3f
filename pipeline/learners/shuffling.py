"""A model's outputs for rows in which one column at a time is shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.kernels.computing.measures import DotProducts, SquaredDistances
from pipeline.kernels.computing.pairwise import MeasureKind, Pairwise
from pipeline.kernels.vector_kernels import DistanceKernel, DotProductKernel
from pipeline.learners.kernel.expansion import KernelExpansion
from pipeline.learners.predictor import Predictor
from pipeline.objects import TableRows
from pipeline.objects.collection import dense
from pipeline.steps.chain import Chain
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint

BLOCK_VALUES = 1 << 22
MAX_BASE_VALUES = 1 << 24


def shuffled_outputs(
    predictor: Predictor, later: Chain, features: Any, columns: Sequence[list[int]], donors: Indices
) -> Iterator[Floats]:
    """For each column, given as its places among the features: the outputs for several copies of the rows.

    In the copies, row i takes that column from row `donors[i]`. `later` has the steps that are still to come.
    """
    if isinstance(features, TableRows):
        return _in_the_table(predictor, later, features, columns, donors)
    if (
        isinstance(predictor, KernelExpansion)
        and isinstance(predictor.kernel, DistanceKernel | DotProductKernel)
        and predictor.kernel.measure is SquaredDistances
        and not later.transforms
        and 0 < len(predictor.machines.coef) * len(features) <= MAX_BASE_VALUES
    ):
        return _by_updates(predictor, features, columns, donors)
    return _by_copies(predictor, later, features, columns, donors)


def _in_the_table(
    predictor: Predictor, later: Chain, rows: TableRows, columns: Sequence[list[int]], donors: Indices
) -> Iterator[Floats]:
    copies = rows[np.arange(len(donors)) % len(rows)]
    copies = replace(copies, frame=copies.frame.reset_index(drop=True))
    for (place,) in columns:
        checkpoint()
        yield predictor.outputs(later.transform(copies.with_column(place, rows.frame.iloc[donors, place])))


def _by_copies(
    predictor: Predictor, later: Chain, features: Floats, columns: Sequence[list[int]], donors: Indices
) -> Iterator[Floats]:
    """Several columns go into one call, since an estimator's call has a large fixed cost."""
    own = np.arange(len(donors)) % len(features)
    step = max(1, min(len(columns), BLOCK_VALUES // (len(donors) * features.shape[1])))
    copies = features[np.tile(own, step)].reshape(step, len(donors), -1)
    for start in range(0, len(columns), step):
        checkpoint()
        part = columns[start : start + step]
        for copy, places in zip(copies, part, strict=False):
            copy[:, places] = features[:, places][donors]
        rows = later.transform(copies[: len(part)].reshape(-1, features.shape[1]))
        length = predictor.block_length(rows, rows.shape[1])
        outputs = [predictor.outputs(rows[first : first + length]) for first in range(0, rows.shape[0], length)]
        yield from np.split(np.hstack(outputs), len(part), axis=1)
        for copy, places in zip(copies, part, strict=False):
            copy[:, places] = features[:, places][own]


def _by_updates(
    expansion: KernelExpansion, features: Floats, columns: Sequence[list[int]], donors: Indices
) -> Iterator[Floats]:
    """A distance or a dot product is a sum over the columns, so only one column's terms are computed anew."""
    vectors, own = dense(expansion.vectors), np.arange(len(donors)) % len(features)
    kind: MeasureKind = SquaredDistances if isinstance(expansion.kernel, DistanceKernel) else DotProducts
    base = Pairwise(vectors, features).lookup(kind, np.arange(len(vectors)))[0]
    for places in columns:
        pairs = _Updated(base, own, vectors[:, places], features[:, places][own], features[:, places][donors])
        yield expansion.machines.outputs(partial(expansion.kernel.fill, pairs), len(donors))[:, 0]


class _Updated(Pairwise):
    """The pairs of a base matrix, in whose right rows a few features have changed from `old` to `new`."""

    def __init__(self, base: Floats, own: Indices, left: Floats, old: Floats, new: Floats) -> None:
        super().__init__(left, new)
        self._base, self._own, self._old = base, own, old

    def lookup(self, kind: Any, rows: Indices) -> tuple[Floats, Indices]:
        values, change = self._base[rows].take(self._own, axis=1), self.left[rows] @ (self.right - self._old).T
        if kind is SquaredDistances:
            values += (self.right**2 - self._old**2).sum(axis=1) - 2 * change
            np.maximum(values, 0, out=values)
        else:
            values += change
        return values, np.arange(len(rows))
