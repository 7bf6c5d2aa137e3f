"""The table of the data that a paper opens with: each column by class and by site, with its missing values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.data import tags
from pipeline.data.dataset import Dataset
from pipeline.data.layout import UNSEEN
from pipeline.data.sample import Sample
from pipeline.objects import VECTORS
from pipeline.objects.collection import dense
from pipeline.results.tables import Table
from pipeline.results.wording import describe_target
from pipeline.support.arrays import Floats, Indices

FILE = "data_summary.csv"
HEADER = ["divided_by", "part", "rows", "column", "level", "missing", "count", "mean", "sd", "q1", "median", "q3"]
ALL, CLASS, TEST = "all", "class", "test"
MAX_COLUMNS, MAX_PARTS, MAX_LEVELS = 100, 12, 12
OTHER_LEVELS = "(other)"


def data_summary(dataset: Dataset) -> Table:
    """A line for each part of the rows and each numeric column or category. Weights play no part."""
    sample = dataset.sample
    parts = [(kind, name, sample, rows) for kind, name, rows in _parts(sample)]
    if dataset.test is not None:
        parts.append((TEST, TEST, dataset.test, np.arange(len(dataset.test))))
    lines = []
    for kind, name, source, rows in parts:
        lines += [[kind, name, len(rows), *cells] for cells in _summaries(source, rows, sample)]
    return HEADER, lines


def _parts(sample: Sample) -> Iterator[tuple[str, str, Indices]]:
    yield ALL, ALL, np.arange(len(sample))
    if len(sample.classes) <= MAX_PARTS:
        yield from ((CLASS, name, np.flatnonzero(sample.y == code)) for code, name in enumerate(sample.names))
    for header in (tags.SUBGROUP, tags.GROUP):
        if header in sample.tags and len(set(sample.tags[header])) <= MAX_PARTS:
            yield from ((header, name, rows) for name, rows in tags.rows_by_name(sample.tags[header]))
            return


def _summaries(source: Sample, rows: Indices, training: Sample) -> Iterator[list[Any]]:
    layout = training.layout
    target = describe_target(layout.target, None)
    if training.names:
        yield from _of_categories(target, training.names, source.y[rows], training.y)
    else:
        yield _of_numbers(target, source.y[rows])
    if layout.kind != VECTORS:
        return
    X = dense(source.X[:, :MAX_COLUMNS][rows])
    for column, name in enumerate(layout.features[:MAX_COLUMNS]):
        if name in layout.categories:
            yield from _of_categories(name, layout.categories[name], X[:, column], training.X[:, column])
        elif name not in layout.objects:
            yield _of_numbers(name, X[:, column])


def _of_numbers(name: str, values: Floats) -> list[Any]:
    known = values[~np.isnan(values)]
    if not len(known):
        return [name, None, len(values), 0, *[None] * 5]
    sd = known.std(ddof=1) if len(known) > 1 else None
    return [name, None, len(values) - len(known), len(known), known.mean(), sd, *np.quantile(known, [0.25, 0.5, 0.75])]


def _of_categories(name: str, levels: list[str], codes: Any, in_training: Any) -> Iterator[list[Any]]:
    """Every part has the same levels: the commonest in training."""
    counts, usual = (
        np.bincount(one.astype(np.int64) - UNSEEN, minlength=len(levels) + 1)[1:] for one in (codes, in_training)
    )
    missing = int(counts[levels.index("")]) if "" in levels else 0
    shown = sorted([code for code in np.argsort(-usual, kind="stable") if levels[code]][:MAX_LEVELS])
    for code in shown:
        yield [name, levels[code], missing, int(counts[code]), *[None] * 5]
    if rest := len(codes) - missing - int(counts[shown].sum()):
        yield [name, OTHER_LEVELS, missing, rest, *[None] * 5]
