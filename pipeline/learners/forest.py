"""A random forest. It is stored as plain arrays."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier

from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.learners.tree_import import from_fitted
from pipeline.support.arrays import Floats
from solvers.cancellation import checkpoint

TREES = 150
NODE_BYTES = 64
TREE_PARTS = ("feature", "threshold", "value", "weighted_n_node_samples")


class Forest(EstimatorLearner):
    name = "forest"
    title = "random forest"
    default_grid = {"n_estimators": [TREES], "max_features": ["sqrt", 0.33], "min_samples_leaf": [5, 1]}
    # Breiman's third of the features, and scikit-learn's all of them.
    grid_changes = {Numbers.kind: {"max_features": [0.33, 1.0]}}

    def estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return self.for_target({Classes.kind: RandomForestClassifier, Numbers.kind: RandomForestRegressor})()

    def target_scale(self, train: TrainingSet, estimator: Any) -> TargetScale:
        scale = train.target_scale
        return scale._replace(centre=0.0) if estimator.criterion == "poisson" else scale  # It needs its sign.

    def fit_in_place(self, estimator: Any, X: Any, y: Any, **options: Any) -> None:
        # The forest's other parameters, such as max_samples, change how it draws or weights the rows.
        only_trees = set(self.grid) <= {"n_estimators", *estimator.estimator_params} - {"random_state"}
        if not (only_trees and _fit_tree_by_tree(estimator, X, y, **options)):
            estimator.fit(X, y, **options)

    def predictor(self, fitted: Any, train: TrainingSet) -> Predictor:
        return from_fitted(super().predictor(fitted, train), train.sample)

    def model_bytes(self, sample: Sample) -> float:
        """On noisy labels, a tree has about as many nodes as rows."""
        return self._most_trees * len(sample) * (NODE_BYTES + 8 * max(len(sample.classes), 1))

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        return super().rough_seconds(sample, rows) + 0.001 * self._most_trees

    @property
    def _most_trees(self) -> int:
        return max((count for count in self.grid["n_estimators"] if isinstance(count, int)), default=TREES)


def _fit_tree_by_tree(forest: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> bool:
    """Grows the trees that `forest.fit` would, without cloning and checking each, which is up to half of a small fit.

    How a forest draws its rows is not promised. So `fit` grows the first tree, and this goes on only if it grows the
    same. If it returns False, the forest still needs its fit.
    """
    count = forest.n_estimators
    if type(count) is not int or count < 2 or sparse.issparse(X) or np.isnan(X).any():
        return False
    forest.set_params(n_estimators=1).fit(X, y, sample_weight).set_params(n_estimators=count)
    unchecked = config_context(skip_parameter_validation=True, assume_finite=True)  # That fit has checked them.
    with unchecked, suppress(AttributeError, TypeError, ValueError):
        trees = _trees(forest, X, y, sample_weight)
        ours, theirs = next(trees).tree_, forest.estimators_[0].tree_
        if all(np.array_equal(getattr(ours, part), getattr(theirs, part)) for part in TREE_PARTS):
            forest.estimators_.extend(trees)
            return True
    return False


def _trees(forest: Any, X: Any, y: Any, weights: Floats | None) -> Iterator[Any]:
    """Each tree of a forest that has only its first, from the random numbers that scikit-learn would draw."""
    first, rows = forest.estimators_[0], len(y)
    X, y = np.asarray(X, np.float32), np.searchsorted(forest.classes_, y) if is_classifier(forest) else y
    chances = None if weights is None else weights / weights.sum()
    random = np.random.RandomState(forest.random_state)  # Seeding it again is far quicker than making another.
    params = first.get_params() | {"random_state": random}
    for seed in random.randint(np.iinfo(np.int32).max, size=forest.n_estimators).tolist():
        checkpoint()
        random.seed(seed)
        drawn = np.bincount(random.choice(rows, rows, p=chances), minlength=rows).astype(np.float64)
        random.seed(seed)
        yield type(first)(**params).fit(X, y, sample_weight=drawn, check_input=False)
