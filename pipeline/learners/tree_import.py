"""From scikit-learn's forest or boosting to plain arrays: one that was just fitted, or one that version 0.2 stored.

Only attributes are read, so the same code serves an estimator and what `read_as_data` finds in its archive.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import NDArray

from pipeline.data.sample import PROBE_ROWS, Sample, labels_of
from pipeline.errors import UserError
from pipeline.learners.fitted_estimator import FILE
from pipeline.learners.predictor import Frame, Predictor
from pipeline.learners.training import TargetScale
from pipeline.learners.trees import EXP, MEAN, SUM, Nodes, TreeClassifier, TreeRegressor, Trees
from pipeline.steps.chain import Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.guard import described
from pipeline.support.messages import Setting
from pipeline.support.packing import Archived, read_as_data

ARCHIVED_LEARNERS = ("forest", "boosting")
CHECKED_TREES = 10
POOLING_OF_LINK = {"IdentityLink": SUM, "LogLink": EXP}


def from_fitted(fitted: Any, sample: Sample) -> Predictor:
    """`fitted` holds the estimator. Its attributes are private and could change, so the outputs are compared."""
    estimator, rows, scale = fitted.estimator, sample.X[:PROBE_ROWS], getattr(fitted, "scale", None)
    frame, checked = Frame(sample.classes, sample.layout.kind, rows.shape[1]), copy.copy(estimator)
    if hasattr(estimator, "estimators_"):  # A whole forest's prediction costs Python's time for every tree.
        checked.estimators_ = estimator.estimators_[:CHECKED_TREES]
    expected = replace(fitted, estimator=checked).outputs(rows)
    try:
        _check_outputs(_predictor(checked, frame, scale), rows, expected, scale)
        return _predictor(estimator, frame, scale)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"The trees of this {type(estimator).__name__} cannot be read under scikit-learn {sklearn.__version__} "
            f"({described(error)}). Upgrade kernelsweep, or give the estimator as your own, with ",
            Setting("learner", "custom"),
            ".",
        ) from error


def from_archive(stored: Stored, frame: Frame) -> Predictor:
    """Raises ValueError if it is damaged."""
    arrays = stored.arrays
    try:
        scale = TargetScale(*arrays["target_scale"].tolist()) if "target_scale" in arrays else None
        predictor = _predictor(read_as_data(stored.files[FILE]), frame, scale)
        if "probe" in arrays:
            _check_outputs(predictor, arrays["probe"], arrays["probe_outputs"], scale)
    except Exception as error:  # zipfile, json and NumPy each have errors of their own.
        raise ValueError(f"{FILE}: {described(error)}") from None
    return predictor


def _check_outputs(predictor: Predictor, rows: Any, expected: Floats, scale: TargetScale | None) -> None:
    scale = scale or TargetScale()
    if not np.allclose(scale.standardised(predictor.outputs(rows)), scale.standardised(expected), 1e-5, 1e-6):
        raise ValueError("the trees do not give the estimator's outputs")


def _predictor(estimator: Any, frame: Frame, scale: TargetScale | None) -> Predictor:
    """A regressor has a scale. It goes through the stored form, and so through the checks of a model that is loaded."""
    if hasattr(estimator, "estimators_"):
        trees = Trees(_forest_nodes(estimator), MEAN)
    else:
        trees = Trees(_boosting_nodes(estimator), POOLING_OF_LINK[_kind(estimator._loss.link)] if scale else SUM)
    if scale:
        return TreeRegressor.from_stored(TreeRegressor(trees, scale).stored(), frame, ())
    classes = pd.Index(labels_of(frame.classes)).get_indexer(estimator.classes_).astype(np.int64)
    return TreeClassifier.from_stored(TreeClassifier(trees, classes).stored(), frame, ())


def _kind(thing: Any) -> str:
    return thing.class_name if isinstance(thing, Archived) else type(thing).__name__


def _forest_nodes(forest: Any) -> Nodes:
    states = [one.tree_.__getstate__() for one in forest.estimators_]
    nodes = np.concatenate([state["nodes"] for state in states])
    values = np.concatenate([state["values"] for state in states])[:, 0]
    is_leaf, left_categories = nodes["left_child"] == -1, {}
    if known := _known_categories(forest):  # From scikit-learn 1.10.
        for node in np.flatnonzero(~is_leaf & np.isin(nodes["feature"], list(known))):
            left_categories[node] = nodes["left_cat_bitset"][node]
    return _joined(
        [len(state["nodes"]) for state in states],
        is_leaf,
        np.column_stack([nodes["left_child"], nodes["right_child"]]),
        nodes["feature"],
        _for_doubles(nodes["threshold"]),
        nodes["missing_go_to_left"] != 0,
        left_categories,
        known,
        values,
        np.zeros(values.shape[1]),
    )


def _for_doubles(thresholds: Floats) -> Floats:
    """A forest rounds each value to single precision first. This gives the largest double that then goes left."""
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


def _boosting_nodes(boosting: Any) -> Nodes:
    trees = [tree for one_round in boosting._predictors for tree in one_round]
    nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
    is_leaf, features = nodes["is_leaf"] != 0, nodes["feature_idx"]
    if known := _known_categories(boosting):  # It moves these columns to the front.
        features = np.argsort(~boosting.is_categorical_, kind="stable")[features]
    owners = np.repeat(np.arange(len(trees)), sizes)
    left_categories = {
        node: trees[owners[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        for node in np.flatnonzero(~is_leaf & (nodes["is_categorical"] != 0))
    }
    return _joined(
        sizes,
        is_leaf,
        np.column_stack([nodes["left"], nodes["right"]]),
        features,
        nodes["num_threshold"],
        nodes["missing_go_to_left"] != 0,
        left_categories,
        known,
        nodes["value"][:, None],
        boosting._baseline_prediction.ravel(),
    )


def _known_categories(estimator: Any) -> dict[int, Floats]:
    """For each feature that `categorical_features` names, its values in the order of their codes."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    _, encoder, _ = estimator._preprocessor.transformers_[0]
    found = zip(np.flatnonzero(estimator.is_categorical_).tolist(), encoder.categories_, strict=True)
    return {feature: values[~np.isnan(values)] for feature, values in found}


def _joined(
    sizes: Sequence[int],
    is_leaf: NDArray[np.bool_],
    children: Indices,
    features: Indices,
    thresholds: Floats,
    default_left: NDArray[np.bool_],
    left_categories: dict[Any, NDArray[np.uint32]],
    known: dict[int, Floats],
    values: Floats,
    baseline: Floats,
) -> Nodes:
    """The arrays have a row for each node, tree after tree, and `children` count from their own tree's root."""
    thresholds, counts, listed = thresholds.copy(), np.zeros(len(is_leaf), np.int64), [np.empty(0)]
    for node, bits in left_categories.items():
        categories = known[features[node]]
        codes = np.arange(len(categories))
        others = categories[(bits[codes // 32] >> codes % 32 & 1) != default_left[node]]
        listed.append(others)
        counts[node] = len(others)
        thresholds[node] = np.nan
        if not len(others):  # It parts the missing values from nothing, so all go their way.
            thresholds[node] = np.inf if default_left[node] else -np.inf
    is_split, starts = ~is_leaf, np.cumsum(sizes) - sizes
    children = children[is_split].astype(np.int64)
    if ((children < 0) | (children >= np.repeat(sizes, sizes)[is_split, None])).any():
        raise ValueError("a node's child lies outside its tree")
    numbers = np.where(is_leaf, -np.cumsum(is_leaf, dtype=np.int64), np.cumsum(is_split) - 1)
    return Nodes(
        roots=numbers[starts],
        children=numbers[children + np.repeat(starts, sizes)[is_split, None]],
        features=features[is_split].astype(np.int64),
        thresholds=thresholds[is_split],
        default_left=default_left[is_split],
        category_starts=np.append(0, np.cumsum(counts[is_split])),
        categories=np.concatenate(listed),
        leaves=values[is_leaf],
        baseline=baseline,
    )
