"""Undirected graphs with labelled nodes."""

import itertools
import json
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.objects.collection import Arrays, check_starts, size_range, starts_of
from pipeline.objects.pool import Pooled
from pipeline.support.arrays import Indices

UNLABELLED = ""


class Graph(NamedTuple):
    labels: tuple[str, ...]  # One per node.
    edges: Indices  # [edge, 2]: each pair of node numbers once, the smaller first.

    @classmethod
    def of(cls, labels: Iterable[Any], edges: Any) -> Self:
        names, pairs = tuple(map(label_text, labels)), np.array([tuple(edge) for edge in edges] or np.empty((0, 2)))
        if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iuf" or not np.isin(pairs, range(len(names))).all():
            raise ValueError(f"its edges must be pairs of node numbers from 0 to {len(names) - 1}")
        return cls(names, np.unique(np.sort(pairs.astype(np.int64), axis=1), axis=0))


class Graphs(Pooled):
    kind = "graphs"
    symbol_name = "node labels"

    @classmethod
    def of(cls, values: Any) -> Self:
        if is_graph(values):
            raise UserError("Graphs must come as a list, with one for each example.")
        graphs = []
        for row, value in enumerate(values):
            try:
                graphs.append(_as_graph(value))
            except (ValueError, TypeError) as error:
                raise UserError(f"The graph in row {row} cannot be used: {error}.") from None
        labels = set().union(*(graph.labels for graph in graphs))
        if UNLABELLED in labels and len(labels) > 1:
            row = next(row for row, graph in enumerate(graphs) if UNLABELLED in graph.labels)
            raise UserError(f"The graph in row {row} has a node without a 'label'. Label all nodes, or none.")
        return cls.holding(graphs)

    @staticmethod
    def symbols(item: Any) -> Iterable[str]:
        return item.labels

    @property
    def labels(self) -> set[str]:
        return set().union(*(graph.labels for graph in self.items()))

    def contents(self) -> list[bytes]:
        return [json.dumps(graph.labels).encode() + graph.edges.astype("<i8").tobytes() for graph in self.items()]

    def arrays(self) -> Arrays:
        graphs = self.items()
        return {
            "labels": np.array([label for graph in graphs for label in graph.labels], dtype=str),
            "node_starts": starts_of([len(graph.labels) for graph in graphs]),
            "edges": np.concatenate([np.empty((0, 2), np.int64), *(graph.edges for graph in graphs)]),
            "edge_starts": starts_of([len(graph.edges) for graph in graphs]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts = []
        for values, starts in ((arrays["labels"], arrays["node_starts"]), (arrays["edges"], arrays["edge_starts"])):
            check_starts(starts, len(values))
            parts.append([values[start:end].tolist() for start, end in itertools.pairwise(starts)])
        return cls.holding([Graph.of(labels, edges) for labels, edges in zip(*parts, strict=True)])

    def summary(self) -> str:
        labels = "no node labels" if self.labels <= {UNLABELLED} else f"{len(self.labels):,} node labels"
        return f"{size_range([len(graph.labels) for graph in self.items()], 'nodes')}; {labels}"

    def check_comparable(self, new: Self) -> None:
        known, given = self.labels, new.labels
        if known and given and (known == {UNLABELLED}) != (given == {UNLABELLED}):
            lacking = "These graphs have" if given == {UNLABELLED} else "The training graphs had"
            raise UserError(f"{lacking} no node labels, unlike the others, so they have nothing in common.")


def is_graph(value: Any) -> bool:
    return (
        isinstance(value, Graph) or hasattr(value, "is_directed") or (isinstance(value, Mapping) and "edges" in value)
    )


def label_text(label: Any) -> str:
    """6, 6.0 and "6" are one label."""
    whole = isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer()
    return UNLABELLED if label is None else str(int(label) if whole else label)


def _as_graph(value: Any) -> Graph:
    if isinstance(value, Graph):
        return value
    if isinstance(value, Mapping) and {"labels", "edges"} <= value.keys():
        labels = value["labels"]
        if isinstance(labels, Mapping):
            numbers = {node: number for number, node in enumerate(labels)}
            return Graph.of(labels.values(), [[numbers.get(node, -1) for node in edge] for edge in value["edges"]])
        return Graph.of(labels, value["edges"])
    if not hasattr(value, "is_directed"):
        raise ValueError(f"it is a {type(value).__name__}, not a networkx graph or a mapping with labels and edges")
    if value.is_directed() or value.is_multigraph():
        raise ValueError("the kernels take simple undirected graphs, so convert it with networkx.Graph(graph)")
    attributes = {name for _, data in value.nodes(data=True) for name in data}
    if attributes and "label" not in attributes:
        found = ", ".join(sorted(map(repr, attributes)))
        raise ValueError(f"its nodes have {found} but no 'label'. Copy one to 'label', or set every label to None")
    numbers = {node: number for number, node in enumerate(value.nodes)}
    labels = [data.get("label") for _, data in value.nodes(data=True)]
    return Graph.of(labels, [(numbers[a], numbers[b]) for a, b in value.edges])
