"""Cells by k-means. One that is too large is divided again, so the work per row hardly grows with the rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.guard import guarded
from solvers.cancellation import checkpoint

MAX_BRANCHES = 64
SAMPLED_PER_CENTRE = 300
LARGEST, SMALLEST = 1.5, 0.1  # As multiples of the wanted size.


@dataclass(frozen=True, eq=False)
class Partition:
    """A tree. At each node, a row goes on with its nearest centre. With no nodes, there is one cell."""

    centres: Floats
    starts: Indices  # Each node's first centre, and then their number.
    leads_to: Indices  # For each centre: a cell's number, or minus that of a later node.

    @classmethod
    def fit(cls, features: Any, size: int, seed: int) -> tuple[Self, list[Indices]]:
        """With the rows of each cell. It sees no labels."""
        centres, leads_to, cells = list[Floats](), list[int](), list[Indices]()
        waiting = [np.arange(features.shape[0])]
        for place, rows in enumerate(waiting):  # Place 0 is the root, and place k belongs to centre k − 1.
            checkpoint()
            found = _division(features[rows] if place else features, size, seed) if len(rows) > LARGEST * size else None
            leads_to.append(len(cells) if found is None else -len(centres))
            if found is None:
                cells.append(rows)
            else:
                centres.append(found[0])
                waiting += [rows[found[1] == at] for at in range(len(found[0]))]
        every = np.vstack([np.empty((0, features.shape[1])), *centres])
        return cls(every, np.cumsum([0, *map(len, centres)]), np.array(leads_to[1:], np.int64)), cells

    def divide(self, features: Any) -> dict[int, Indices]:
        """The rows of each cell that gets any."""
        waiting, cells = [(0, np.arange(features.shape[0]))], {}
        if not len(self.centres):
            return dict(waiting)
        for node, rows in waiting:
            own = slice(*self.starts[node : node + 2])
            nearest = _nearest(features[rows], self.centres[own])
            for at in np.unique(nearest):
                if (target := int(self.leads_to[own][at])) < 0:
                    waiting.append((-target, rows[nearest == at]))
                else:
                    cells[target] = rows[nearest == at]
        return cells

    def fits(self, n_cells: int, n_features: int) -> bool:
        """Whether a stored one is sound: every way through it ends in a cell."""
        nodes = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        targets = np.arange(2 - len(self.starts), n_cells if len(nodes) else 0)
        return (
            self.centres.shape == (len(nodes), n_features)
            and bool(len(nodes) or n_cells == 1)
            and self.starts[0] == 0
            and bool(np.diff(self.starts).all())
            and np.array_equal(np.sort(self.leads_to), targets if len(nodes) else [])
            and bool(((self.leads_to >= 0) | (-self.leads_to > nodes)).all())
        )


def _nearest(features: Any, centres: Floats) -> Indices:
    middle = centres.mean(axis=0)
    offsets = centres - middle  # Far from the origin, the centres' own norms would cancel.
    handicaps = offsets @ middle + (offsets**2).sum(axis=1) / 2
    blocks = (features[start : start + 8192] for start in range(0, features.shape[0], 8192))
    return np.concatenate([(block @ offsets.T - handicaps).argmax(axis=1) for block in blocks])


def _division(features: Any, size: int, seed: int) -> tuple[Floats, Indices] | None:
    """Centres, and each row's nearest. None if nearly all rows are equal."""
    from sklearn.cluster import KMeans

    count = math.ceil(features.shape[0] / size)
    count = count if count <= MAX_BRANCHES else min(math.ceil(math.sqrt(count)), MAX_BRANCHES)
    sampled = features[np.random.default_rng(seed).permutation(features.shape[0])[: SAMPLED_PER_CENTRE * count]]
    with guarded("Dividing the rows into cells"):
        centres = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(sampled).cluster_centers_
    return _without_tiny_cells(features, centres, size) or _without_tiny_cells(features, _across(sampled), size)


def _without_tiny_cells(features: Any, centres: Floats, size: int) -> tuple[Floats, Indices] | None:
    nearest = _nearest(features, centres)
    kept = np.bincount(nearest, minlength=len(centres)) >= SMALLEST * size
    if kept.sum() < 2:
        return None
    return (centres, nearest) if kept.all() else _without_tiny_cells(features, centres[kept], size)


def _across(features: Any) -> Floats:
    """Two centres that cut one feature most evenly. It is for rows whose outliers take all of k-means' centres."""
    columns = np.argsort(-np.asarray((features != 0).sum(axis=0)).ravel(), kind="stable")[:1000]
    ranked = np.sort(dense(features[:, columns]), axis=0)
    evenness = np.minimum(np.arange(1, len(ranked)), np.arange(len(ranked) - 1, 0, -1))[:, None]
    row, at = np.unravel_index((evenness * (np.diff(ranked, axis=0) > 0)).argmax(), (len(ranked) - 1, len(columns)))
    centres = np.zeros((2, features.shape[1]))
    centres[:, columns[at]] = ranked[row : row + 2, at]
    return centres
