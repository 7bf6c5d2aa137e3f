"""The rows that an explanation compares with, and which models can have them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.data import molecules
from pipeline.data.layout import UNSEEN, Layout
from pipeline.data.object_columns import MOLECULES, with_spelled
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.familiarity import SUMMARISED_ROWS, Terms, clusters, means_of
from pipeline.objects import VECTORS, kind_in_words, rows_of
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting

CLUSTERS, MOST_GIVEN_ROWS = 12, 100
MOST_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Background:
    """What a row is compared with. A model's own has two made-up rows for each cluster of training rows."""

    rows: Any  # As the layout encodes them.
    weights: Floats

    @classmethod
    def summarising(cls, sample: Sample, steps: Chain) -> Self | None:
        layout, rng = steps.narrowed_layout, np.random.default_rng(0)
        if layout.kind != VECTORS or layout.unencoded or len(layout.required) > MOST_COLUMNS:
            return None
        sample = sample.take(rng.permutation(np.flatnonzero(sample.row_weights))[:SUMMARISED_ROWS])
        members, X = clusters(Terms.fit(steps, sample).features(sample.X), CLUSTERS), rows_of(sample.X).coordinates
        count, needed = members.max() + 1, np.flatnonzero(layout.is_required_value)
        rows, values = np.zeros((2, count, X.shape[1])), np.asarray(dense(X[:, needed]))

        def means(of: Floats) -> Floats:
            with np.errstate(invalid="ignore"):  # A cluster with no value keeps the gap.
                return means_of(np.nan_to_num(of), members) / means_of(1.0 * ~np.isnan(of), members)

        # A mean alone is closer to all rows than any real row is, and a kernel would answer it unlike them.
        centres = means(values)
        room = 0.9 * np.minimum(centres - np.fmin.reduce(values), np.fmax.reduce(values) - centres)
        noise = np.sqrt(means((values - centres[members]) ** 2)) * rng.choice([-1, 1], centres.shape)
        rows[:, :, needed] = [centres + sign * np.clip(noise, -room, room) for sign in (-1, 1)]
        for half, column in itertools.product(rows, np.intersect1d(layout.categorical, needed)):
            order = rng.permutation(len(members))
            drawn = X[order[np.unique(members[order], return_index=True)[1]], column]
            half[:, column] = UNSEEN if layout.features[column] in layout.confounds else drawn  # The average site.
        weights = np.bincount(members, sample.row_weights) / sample.row_weights.sum()
        return cls(np.vstack(list(rows)), np.tile(weights / 2, 2))

    @classmethod
    def given(cls, layout: Layout, chunks: Sequence[Any]) -> Self:
        """Some of these encoded rows."""
        check_explainable(layout)
        starts = np.cumsum([0, *(chunk.shape[0] for chunk in chunks)])
        rows = np.sort(np.random.default_rng(0).permutation(starts[-1])[:MOST_GIVEN_ROWS])
        parts = zip(chunks, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
        drawn = [chunk[own - start] for chunk, own, start in parts if len(own)]
        return cls(one_matrix(layout, drawn), np.full(len(rows), 1 / len(rows)))

    def stored(self) -> Stored:
        return Stored({}, {"background/rows": self.rows, "background/weights": self.weights})

    @classmethod
    def from_stored(cls, whole: Stored, layout: Layout) -> Self | None:
        if not (stored := Stored({}, whole.under("background"))).arrays:
            return None
        weights = stored.array("weights", None)
        if not np.isclose(weights.sum(), 1):
            raise ValueError(MISMATCH)
        return cls(stored.array("rows", len(weights), len(layout.features), gaps=True), weights)


def check_explainable(layout: Layout) -> None:
    if layout.kind != VECTORS:
        data = kind_in_words(layout.kind)
        raise UserError(f"An explanation divides a prediction among a table's columns, and this model takes {data}.")
    if layout.unencoded:
        raise UserError(f"Your pipeline reads column {layout.unencoded[0]!r} itself, so it cannot be explained here.")
    if len(layout.required) > MOST_COLUMNS:
        raise UserError(
            f"This model uses {len(layout.required):,} columns, and at most {MOST_COLUMNS:,} can be explained. Fit one "
            "that keeps fewer, with ",
            Setting("preprocess.select"),
            ".",
        )


def one_matrix(layout: Layout, parts: Sequence[Any]) -> Any:
    """A stored background has no texts or molecules. Empty texts and a few common molecules stand in."""
    first, columns = layout.first_object, []
    for at, kind in enumerate(layout.objects.values(), first):
        stand_ins = [str(molecules.canonical(one)) for one in molecules.PROBES[:-1]] if kind == MOLECULES else [""]
        texts = (one.texts(at) if hasattr(one, "texts") else np.resize(stand_ins, len(one)) for one in parts)
        columns.append((kind, [str(text) for own in texts for text in own]))
    X = np.vstack([np.asarray(dense(rows_of(one).coordinates), np.float64) for one in parts])
    return with_spelled(X[:, :first], columns)
