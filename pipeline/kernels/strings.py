"""Kernels on strings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.kernels.computing.measures import Measure
from pipeline.kernels.computing.subsequences import CommonSubsequences
from pipeline.kernels.counts import CountKernel, Occurrences, chained
from pipeline.kernels.parameters import Grid
from pipeline.kernels.pooled import PooledKernel
from pipeline.objects.pool import Pool, Pooled
from pipeline.objects.strings import Strings, code_points
from solvers.compilation import Floats

MAX_LENGTH = 100


@dataclass(frozen=True, repr=False)
class Spectrum(CountKernel):
    """Σ over all strings u of length k: (how often u occurs in s) · (how often in t)."""

    k: Grid = 3

    name = "spectrum"
    takes = (Strings.kind,)

    def __post_init__(self) -> None:
        self._check("k", whole=True, most=MAX_LENGTH)

    def occurrences(self, items: list[Any]) -> Occurrences:
        k, (characters, starts) = self._single("k"), code_points(items)
        owners = np.repeat(np.arange(len(items)), np.diff(starts))
        beginnings = np.flatnonzero(np.arange(len(characters)) + k <= starts[owners + 1])
        patterns = np.zeros(len(beginnings), np.uint64)
        for offset in range(k):
            patterns = chained(patterns, characters[beginnings + offset])
        return Occurrences(owners[beginnings], patterns)


@dataclass(frozen=True, repr=False)
class Subsequence(PooledKernel):
    """Σ over common subsequences of length k, gaps allowed: decay^(its span in s + its span in t)."""

    k: Grid = 3
    decay: Grid = 0.5

    name = "subsequence"
    takes = (Strings.kind,)

    def __post_init__(self) -> None:
        self._check("k", whole=True, most=MAX_LENGTH)
        self._check("decay", most=1)

    def between(self, left: Pooled, right: Pooled) -> Measure:
        return CommonSubsequences(left.items(), right.items(), self._single("k"), self._single("decay"))

    def squared_lengths(self, pool: Pool) -> Floats:
        out, first = np.empty((len(pool.items), 1, 1)), np.arange(1)
        for text, cell in zip(pool.items, out, strict=True):
            CommonSubsequences([text], [text], self._single("k"), self._single("decay")).fill(first, cell)
        return out.ravel()
