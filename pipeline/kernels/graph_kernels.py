"""Kernels on graphs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pipeline.kernels.parameters import Grid
from pipeline.kernels.pooled import CountKernel, Hashes, Occurrences, chained, hashed_labels, scrambled
from pipeline.objects.collection import starts_of
from pipeline.objects.graphs import Graph, Graphs
from pipeline.support.arrays import Indices
from solvers.cancellation import checkpoint

MAX_HEIGHT = 50
NODES_AT_ONCE = 256
DISTANCES_AT_ONCE = 1 << 20


@dataclass(frozen=True, repr=False)
class WeisfeilerLehman(CountKernel):
    """For graphs: the pairs of nodes, one from each graph, with equal labels, summed over rounds 0 to h.

    In each round, a node's label becomes the pair of its own label and the multiset of its neighbours'.

    Parameters
    ----------
    h
        The number of rounds.

    Examples
    --------
    >>> edge = {"labels": ["C", "O"], "edges": [(0, 1)]}
    >>> WeisfeilerLehman(h=1)([edge]).item()
    4.0
    """

    h: Grid = 3

    name, title = "weisfeiler_lehman", "Weisfeiler–Lehman"
    default_grid = {"h": (1, 2, 3, 4, 5), "normalise": True}
    takes = (Graphs.kind,)

    def __post_init__(self) -> None:
        self._check("h", allow_zero=True, whole=True, most=MAX_HEIGHT)

    def occurrences(self, items: list[Any]) -> Occurrences:
        owners, labels, adjacency = _union(items)
        neighbours, rounds = adjacency.astype(np.uint64), [labels]
        for _ in range(self._single("h")):
            # A sum of hashes, which wraps around, depends on the multiset and not on its order.
            rounds.append(chained(rounds[-1], neighbours @ scrambled(rounds[-1])))
        return Occurrences(np.tile(owners, len(rounds)), np.concatenate(rounds))


@dataclass(frozen=True, repr=False)
class ShortestPath(CountKernel):
    """For graphs: the pairs of shortest paths, one from each, that agree in length and in the labels at their ends.

    Each two distinct nodes that are connected give one path, which has no direction.

    Examples
    --------
    >>> edge = {"labels": ["C", "O"], "edges": [(0, 1)]}
    >>> ShortestPath()([edge]).item()
    1.0
    """

    name, title = "shortest_path", "shortest-path"
    default_grid = {"normalise": True}
    takes = (Graphs.kind,)

    def occurrences(self, items: list[Any]) -> Occurrences:
        # SciPy's set-up costs more than a molecule's paths, so small graphs go in together.
        batches = starts_of([len(graph.labels) for graph in items])[:-1] // NODES_AT_ONCE
        found = [Occurrences(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0))]
        for members in np.split(np.arange(len(items)), np.flatnonzero(np.diff(batches)) + 1):
            owners, labels, adjacency = _union([items[member] for member in members])
            ends, step = scrambled(labels), max(1, DISTANCES_AT_ONCE // max(len(labels), 1))
            for first in range(0, len(labels), step):
                checkpoint()
                sources = np.arange(first, min(first + step, len(labels)))
                distances = csgraph.shortest_path(adjacency, "D", unweighted=True, indices=sources)
                at, targets = np.nonzero(np.isfinite(distances) & (sources[:, None] < np.arange(len(labels))))
                patterns = chained(ends[sources[at]] + ends[targets], distances[at, targets])
                found.append(_tallied(members[owners[targets]], patterns))
        return Occurrences(*map(np.concatenate, zip(*found, strict=True)))


def _union(graphs: list[Graph]) -> tuple[Indices, Hashes, Any]:
    """The graphs as one: each node's graph, its label, and the adjacency matrix."""
    starts = starts_of([len(graph.labels) for graph in graphs])
    shifted = (graph.edges + start for graph, start in zip(graphs, starts[:-1], strict=True))
    edges = np.concatenate([np.empty((0, 2), np.int64), *shifted])
    both_ways = np.concatenate([edges, edges[edges[:, 0] != edges[:, 1], ::-1]])
    adjacency = sparse.csr_matrix((np.ones(len(both_ways)), both_ways.T), (starts[-1],) * 2)
    labels = hashed_labels(label for graph in graphs for label in graph.labels)
    return np.repeat(np.arange(len(graphs)), np.diff(starts)), labels, adjacency


def _tallied(owners: Indices, patterns: Hashes) -> Occurrences:
    """A graph's paths grow with the square of its nodes, but few of them differ."""
    _, first, counts = np.unique(chained(owners, patterns), return_index=True, return_counts=True)
    return Occurrences(owners[first], patterns[first], counts.astype(np.float64))
