"""The TU format for graphs: text files in a folder or a zip file, in which nodes and graphs count from 1."""

import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from pipeline.data.cells import POINT, Cells
from pipeline.data.limits import MAX_CELLS, MAX_ROWS, check_limit
from pipeline.data.readers.source import encoding_of
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.objects.collection import starts_of
from pipeline.objects.graphs import UNLABELLED, Graph, Graphs
from pipeline.support.arrays import Indices
from pipeline.support.messages import listing

NUMBER, LABEL = "graph", "label"
EDGES, OWNERS, CLASSES, NODE_LABELS = "_A.txt", "_graph_indicator.txt", "_graph_labels.txt", "_node_labels.txt"
TARGETS = "_graph_attributes.txt"  # Where a set for regression has them.
UNUSED = {
    "_edge_labels.txt": "edge labels",
    "_edge_attributes.txt": "edge attributes",
    "_node_attributes.txt": "node attributes",
}


@dataclass(frozen=True)
class _File:
    origin: str
    size: int
    content: Callable[[], bytes]

    def lines(self) -> Cells:
        check_limit(self.origin, self.size, 10 * MAX_CELLS, "bytes", "Use fewer graphs.")
        raw = self.content()
        text = raw.decode(encoding_of(raw) or "utf-8").removeprefix("\ufeff")
        return np.array([line.strip() for line in text.rstrip().splitlines()], dtype=object)

    def numbers(self, per_line: int, most: int) -> Indices:
        """Counted from 0."""
        lines, form = self.lines(), re.compile(r"[\s,;]+".join([r"0*[1-9]\d{0,15}"] * per_line), re.ASCII)
        for number, line in enumerate(lines, 1):
            if not form.fullmatch(line):
                wanted = "two node numbers" if per_line == 2 else "a graph's number"
                raise UserError(f"{self.origin}, line {number}: {line[:30]!r} is not {wanted}, counted from 1.")
        numbers = np.array(re.findall(r"\d+", " ".join(lines)), dtype=np.int64).reshape(-1, per_line)
        if (beyond := numbers.max(axis=1) > most).any():
            row = beyond.argmax()
            raise UserError(f"{self.origin}, line {row + 1}: {numbers[row].max()} is beyond the last one, {most:,}.")
        return numbers - 1


def read(path: Path, *, regression: bool = False) -> tuple[Graphs, Table]:
    """The graphs, and a table with the number and any label of each. `regression` prefers attributes to classes."""
    try:
        if path.is_dir():
            found = files_in(path)
            return _read(
                path, [_File(file.as_posix(), file.stat().st_size, file.read_bytes) for file in found], regression
            )
        if not zipfile.is_zipfile(path):
            problem = "is neither a folder nor a zip file" if path.exists() else "does not exist"
            raise UserError(f"{path} {problem}. Graphs are read from a folder or a zip file in the TU format.")
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            return _read(
                path,
                [_File(f"{path}/{e.filename}", e.file_size, partial(archive.read, e)) for e in entries],
                regression,
            )
    except (OSError, UnicodeError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise UserError(f"Cannot read {path}: {error}.") from None


def files_in(folder: Path) -> list[Path]:
    return sorted(file for pattern in ("*.txt", "*/*.txt") for file in folder.glob(pattern))


def _read(path: Path, found: list[_File], regression: bool) -> tuple[Graphs, Table]:
    files = _one_set(path, found)
    labelled = [ending for ending in ((TARGETS, CLASSES) if regression else (CLASSES, TARGETS)) if ending in files]
    classes = files[labelled[0]].lines() if labelled else None
    if classes is not None and labelled[0] == TARGETS and any("," in line for line in classes):
        if regression:
            raise UserError(f"{files[TARGETS].origin} has several numbers per graph. Keep only the one to predict.")
        classes = None
    owners = files[OWNERS].numbers(1, MAX_ROWS if classes is None else len(classes))[:, 0]
    count = int(owners.max(initial=-1)) + 1
    if not count or (classes is not None and len(classes) != count):
        but = "" if classes is None else f", but there are {len(classes):,} graph labels"
        raise UserError(f"{files[OWNERS].origin} has nodes for {count:,} graphs{but}.")
    edges = files[EDGES].numbers(2, len(owners))
    if (joining := owners[edges[:, 0]] != owners[edges[:, 1]]).any():
        row = joining.argmax()
        first, second = owners[edges[row]] + 1
        raise UserError(f"{files[EDGES].origin}, line {row + 1}: this edge joins graph {first} to graph {second}.")
    columns = {NUMBER: np.arange(count) + 1} | ({} if classes is None else {LABEL: classes})
    unused = [what for ending, what in UNUSED.items() if ending in files]
    notes = [f"The kernels do not use the {listing(unused)}."] if unused else []
    table = Table(str(path), list(columns), list(columns.values()), columns[NUMBER], notes=notes)
    return _graphs(owners, _node_labels(files, len(owners)), edges, count), table


def _one_set(path: Path, found: list[_File]) -> dict[str, _File]:
    """The files of the one data set here, by their endings."""
    visible = [file for file in found if not PurePosixPath(file.origin).name.startswith(".")]
    stems = sorted(file.origin.removesuffix(EDGES) for file in visible if file.origin.endswith(EDGES))
    if len(stems) > 1:
        raise UserError(f"{path} holds several sets of graphs: {listing(stems)}. Name a folder with one of them.")
    files = {file.origin.removeprefix(stem): file for stem in stems for file in visible}
    for ending in (EDGES, OWNERS):
        if ending not in files:
            raise UserError(f"{path} has no file that ends in {ending}, which the TU format needs.")
    return files


def _node_labels(files: dict[str, _File], count: int) -> Cells:
    if NODE_LABELS not in files:
        return np.full(count, UNLABELLED, dtype=object)
    lines = files[NODE_LABELS].lines()
    if len(lines) != count:
        raise UserError(f"{files[NODE_LABELS].origin} has {len(lines):,} labels for {count:,} nodes.")
    if "" in lines:
        row = np.argmax(lines == "")
        raise UserError(f"{files[NODE_LABELS].origin}, line {row + 1} is empty. Label all nodes, or none.")
    keys = POINT.keys(lines)
    return np.where(keys == "", lines, keys)  # Na is sodium here, not a missing value.


def _graphs(owners: Indices, labels: Cells, edges: Indices, count: int) -> Graphs:
    order, node_starts = np.argsort(owners, kind="stable"), starts_of(np.bincount(owners, minlength=count))
    places = np.argsort(order)
    edges = np.unique(np.sort(places[edges], axis=1), axis=0)
    parts = np.split(labels[order], node_starts[1:-1]), np.split(edges, np.searchsorted(edges[:, 0], node_starts[1:-1]))
    pieces = zip(*parts, node_starts[:-1], strict=True)
    return Graphs.holding([Graph(tuple(names), pairs - start) for names, pairs, start in pieces])
