"""Which runs can be paired: those with the same rows, labels, outer folds and metric, whatever their columns."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.data.tags import HEADERS
from pipeline.results.run import Run


def paired(runs: Sequence[Run], *, same_rows: bool = False) -> list[list[int]]:
    """The runs' places, in groups.

    Equal labels alone do not show that the rows are the same: two tables may both be 50 cases and then 50 controls.
    """
    alike = defaultdict(list)
    for place, run in enumerate(runs):
        alike[_footing(run)].append(place)
    groups: list[list[int]] = []
    for places in alike.values():
        linked: list[tuple[set[Any], list[int]]] = []
        for place in places:
            signs = {True} if same_rows else _signs(runs[place])
            touched = [group for group in linked if group[0] & signs]
            linked = [group for group in linked if not group[0] & signs]
            members = sorted([place, *(member for _, others in touched for member in others)])
            linked.append((signs.union(*(known for known, _ in touched)), members))
        groups += [members for _, members in linked]
    return sorted(groups)


def labels_mark(run: Run) -> str:
    """A hash of the tested rows' labels, weights and groups."""
    held_out = run.held_out
    truth = held_out.prediction.truth.take(np.unique(held_out.rows, return_index=True)[1])
    parts = (truth.y, truth.row_weights, np.empty(0) if truth.groups is None else truth.groups)
    content = b"|".join(np.asarray(part, dtype=np.float64).tobytes() for part in parts)
    return hashlib.sha256(repr(truth.names).encode(errors="replace") + content).hexdigest()


def _footing(run: Run) -> tuple[Any, ...]:
    """A run whose control has failed would win by its leak, so it must not compete with the others."""
    record = run.record
    positive = record.dataset.positive if record.metric == "average_precision" else None
    folds = record.design.fingerprints["outer"], record.pooled
    return labels_mark(run), folds, record.metric, positive, bool(record.leak)


def _signs(run: Run) -> set[Any]:
    """Two runs that share one of these have the same rows: all values, a column, the rows' ids, or the file."""
    data, config, held_out = run.record.dataset, run.config.dataset, run.held_out
    signs: set[Any] = {data.fingerprint, *data.column_marks.split()}
    for header, names in held_out.prediction.truth.tags.items():
        if header not in HEADERS.values():
            signs.add(tuple(names[np.unique(held_out.rows, return_index=True)[1]]))
    if config.path or config.id is not None:
        signs.add((repr(config.path), config.id, config.sheet, repr(config.test_where)))
    return signs
