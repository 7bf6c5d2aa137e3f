"""A forest or boosting as plain arrays, which predict without scikit-learn and so under any version of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from pipeline.learners.fitted_estimator import MARGINS, PROBABILITIES, ClassScores
from pipeline.learners.predictor import Frame, NumericPredictor
from pipeline.learners.training import TargetScale
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted
from solvers.cancellation import checkpoint
from solvers.compilation import compiled

MEAN, SUM, EXP = "mean", "sum", "exp_of_sum"
BLOCK_ROWS = 4096
PREFIX = "tree_"


class Nodes(NamedTuple):
    """Of all trees. A node n ≥ 0 is split n, and a node n < 0 is leaf −1 − n."""

    roots: Indices
    children: Indices  # [split, left or right]
    features: Indices
    thresholds: Floats  # A value up to it goes left. NaN for a split on categories.
    default_left: NDArray[np.bool_]  # Where a missing value goes, and any category that the split does not list.
    category_starts: Indices  # Where each split's list begins in `categories`, and where the last ends.
    categories: Floats
    leaves: Floats  # [leaf, output]. If a leaf has one value, the trees take the outputs in turn.
    baseline: Floats  # [output], to which the leaves are added.

    @classmethod
    def checked(cls, arrays: Any, n_features: int, n_outputs: int) -> Self:
        """The compiled loop checks nothing, so whatever it relies on is checked here."""
        types = (np.int64, np.int64, np.int64, np.float64, np.bool_, np.int64, np.float64, np.float64, np.float64)
        nodes = cls(
            *(arrays[name].astype(kind, "C", casting="equiv") for name, kind in zip(cls._fields, types, strict=True))
        )
        (trees,), (splits,), (listed,) = nodes.roots.shape, nodes.features.shape, nodes.categories.shape
        leaves, width = nodes.leaves.shape
        _require(
            nodes.children.shape == (splits, 2)
            and nodes.thresholds.shape == nodes.default_left.shape == (splits,)
            and nodes.category_starts.shape == (splits + 1,)
            and nodes.baseline.shape == (n_outputs,)
            and width in (1, n_outputs)
            and trees > 0
            and trees * width % n_outputs == 0,
            "have arrays of the wrong shapes",
        )
        # Each node is reached once, and from an earlier split. So every way down ends, and ends in a leaf.
        _require(
            np.array_equal(np.sort(np.append(nodes.roots, nodes.children)), np.arange(-leaves, splits))
            and ((nodes.children < 0) | (nodes.children > np.arange(splits)[:, None])).all(),
            "have nodes that do not form trees",
        )
        _require(((nodes.features >= 0) & (nodes.features < n_features)).all(), "split on a feature that is not there")
        starts = nodes.category_starts
        _require(
            (starts[0], starts[-1]) == (0, listed)
            and (starts[:-1] <= starts[1:]).all()
            and np.array_equal(starts[:-1] < starts[1:], np.isnan(nodes.thresholds)),
            "have a split that has neither a threshold nor categories, or both",
        )
        _require(
            all(np.isfinite(values).all() for values in (nodes.categories, nodes.leaves, nodes.baseline)),
            "hold a value that is not finite",
        )
        return nodes


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(f"the trees {fault}")


@compiled
def _add_leaves(nodes: Nodes, X: Floats, totals: Floats) -> None:
    """Tree by tree, as scikit-learn adds them: the sums then round alike, and the same classes tie."""
    width = nodes.leaves.shape[1]
    for tree in range(len(nodes.roots)):
        first = tree * width % totals.shape[1]
        for row in range(len(X)):
            node = nodes.roots[tree]
            while node >= 0:
                value, threshold = X[row, nodes.features[node]], nodes.thresholds[node]
                if value <= threshold:
                    node = nodes.children[node, 0]
                elif value > threshold:
                    node = nodes.children[node, 1]
                else:  # The value is missing, or the split is on categories.
                    left = nodes.default_left[node]
                    for place in range(nodes.category_starts[node], nodes.category_starts[node + 1]):
                        if nodes.categories[place] == value:
                            left = not nodes.default_left[node]
                    node = nodes.children[node, 0 if left else 1]
            for output in range(width):
                totals[row, first + output] += nodes.leaves[-1 - node, output]


@compiled
def _add_sparse_leaves(
    nodes: Nodes, values: Floats, columns: Indices, starts: Indices, zeros: Floats, totals: Floats
) -> None:
    """`zeros` is one dense row, into which each sparse one is written in turn."""
    for row in range(len(totals)):
        for place in range(starts[row], starts[row + 1]):
            zeros[0, columns[place]] += values[place]
        _add_leaves(nodes, zeros, totals[row : row + 1])
        for place in range(starts[row], starts[row + 1]):
            zeros[0, columns[place]] = 0.0


@dataclass(frozen=True, eq=False)
class Trees:
    nodes: Nodes
    pooling: str  # What is made of a row's leaves.

    def values(self, X: Any) -> Floats:
        """[row, output]"""
        _require(self.nodes.features.max(initial=-1) < X.shape[1], "split on a feature that these rows lack")
        totals = np.tile(self.nodes.baseline, (X.shape[0], 1))
        for start in range(0, len(totals), BLOCK_ROWS):
            checkpoint()
            block, sums = X[start : start + BLOCK_ROWS], totals[start : start + BLOCK_ROWS]
            if sparse.issparse(block):
                rows = sparse.csr_array(block, dtype=np.float64)
                columns, starts = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
                _add_sparse_leaves(self.nodes, rows.data, columns, starts, np.zeros((1, X.shape[1])), sums)
            else:
                _add_leaves(self.nodes, np.ascontiguousarray(block, np.float64), sums)
        if self.pooling == MEAN:
            return totals / len(self.nodes.roots)
        with np.errstate(over="ignore"):  # Callers check that the result is finite.
            return np.exp(totals) if self.pooling == EXP else totals

    def stored(self, **own: NDArray[Any]) -> Stored:
        arrays = {PREFIX + name: array for name, array in self.nodes._asdict().items()}
        return Stored({"pooling": self.pooling}, arrays | own)

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame) -> Self:
        pooling, size = stored.description["pooling"], len(frame.classes)
        if pooling not in ((MEAN, SUM) if size else (MEAN, SUM, EXP)):
            raise ValueError(MISMATCH)
        arrays = {name: stored.arrays[PREFIX + name] for name in Nodes._fields}
        n_outputs = 1 if size == 0 or (size, pooling) == (2, SUM) else size
        return cls(Nodes.checked(arrays, frame.n_features, n_outputs), pooling)


@dataclass(frozen=True, eq=False)
class TreeClassifier(ClassScores):
    """A forest's outputs are probabilities. Boosting's are log-odds, of which two classes have one."""

    trees: Trees
    classes: Indices  # Each output's position among the model's classes. In a tie, the earlier output wins.

    name = "trees"

    @property
    def _method(self) -> str:
        return MARGINS if len(self.trees.nodes.baseline) == 1 else PROBABILITIES

    def outputs(self, features: Any) -> Floats:
        scores = self.trees.values(features)
        if self._method == MARGINS:
            scores = np.hstack([-scores, scores])
        predicted = self.classes[scores.argmax(axis=1)]
        if self._method == PROBABILITIES and self.trees.pooling == SUM:
            scores = special.softmax(scores, axis=1)
        return np.vstack([predicted, scores.T[self.classes.argsort()]])

    def stored(self) -> Stored:
        return self.trees.stored(tree_classes=self.classes)

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        classes = stored.arrays["tree_classes"].astype(np.int64, casting="equiv")
        if len(frame.classes) < 2 or not np.array_equal(np.sort(classes), np.arange(len(frame.classes))):
            raise ValueError(MISMATCH)
        trees = Trees.from_stored(stored, frame)
        if trees.pooling == MEAN:
            shares = trees.nodes.leaves
            _require(shares.shape[1] == len(classes) and (shares >= 0).all(), "have leaves that are no probabilities")
        return cls(trees, classes)


@dataclass(frozen=True, eq=False)
class TreeRegressor(NumericPredictor):
    trees: Trees
    scale: TargetScale  # Of the target that it was fitted to.

    name = "regression_trees"

    def outputs(self, features: Any) -> Floats:
        return self.scale.restored(self.trees.values(features).T)

    def stored(self) -> Stored:
        return self.trees.stored(target_scale=np.array(self.scale, np.float64))

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        scale = stored.arrays["target_scale"].astype(np.float64, casting="equiv")
        if len(frame.classes) or scale.shape != (2,) or not np.isfinite(scale).all():
            raise ValueError(MISMATCH)
        return cls(Trees.from_stored(stored, frame), TargetScale(*scale.tolist()))
