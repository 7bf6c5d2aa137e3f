"""Confounds: columns that must not explain a result. The user names them, or they are plainly sites."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.data.dataset import Dataset
from pipeline.data.names import is_site
from pipeline.data.sample import Sample
from pipeline.data.tags import NO_VALUE
from pipeline.objects import VECTORS, rows_of
from pipeline.support.arrays import Floats, Indices

LEAST_SITE_ROWS = 3  # On average. With fewer, the column names subjects.
MOST_SITE_COLUMNS, MOST_SITES = 3, 1000


@dataclass(frozen=True, eq=False)
class Confounds:
    columns: Mapping[str, Floats]  # Numbers with NaN for a gap, or places in `levels`.
    levels: Mapping[str, Sequence[str]]  # Of the categorical ones.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Those that the user has named. A column of two numbers, such as a sex, counts as categories."""
        layout, columns, levels = sample.layout, {}, {}
        for name in layout.confounds:
            columns[name] = values = _column(sample, name)
            if name in layout.categories or len(np.unique(values[~np.isnan(values)])) <= 2:
                levels[name], columns[name] = _coded(values, layout.categories.get(name))
        return cls(columns, levels)

    @classmethod
    def sites_in(cls, dataset: Dataset) -> Self:
        """Whether or not they are features."""
        most = min(len(dataset.sample) / LEAST_SITE_ROWS, MOST_SITES)
        found = [one for one in _named_like_sites(dataset) if 2 <= len(one[1]) <= most][:MOST_SITE_COLUMNS]
        return cls({name: codes for name, _, codes in found}, {name: levels for name, levels, _ in found})

    def codes(self, name: str) -> Indices:
        return self.columns[name].astype(np.int64)


def _column(sample: Sample, name: str) -> Floats:
    return np.array(rows_of(sample.X).coordinates[:, sample.layout.features.index(name)], dtype=np.float64)


def _coded(values: Floats, keys: Sequence[str] | None) -> tuple[list[str], Floats]:
    distinct, codes = np.unique(values, return_inverse=True)
    names = (keys[int(one)] if keys else "" if np.isnan(one) else f"{one:.15g}" for one in distinct)
    return [name or NO_VALUE for name in names], codes.astype(np.float64)


def _named_like_sites(dataset: Dataset) -> Iterator[tuple[str, list[str], Floats]]:
    sample, layout, unused = dataset.sample, dataset.sample.layout, dataset.unused
    if layout.kind != VECTORS or unused is None:
        return
    for name in filter(is_site, layout.features):
        if name not in layout.objects and not (np.nan_to_num(values := _column(sample, name)) % 1).any():
            yield name, *_coded(values, layout.categories.get(name))
    for name in filter(is_site, unused.names):
        keys, codes = np.unique(unused.keys(name, layout.notation), return_inverse=True)
        yield name, *_coded(codes.astype(np.float64), keys.tolist())
