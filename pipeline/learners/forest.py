"""A random forest. It is stored as plain arrays."""

from typing import Any

from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.learners.tree_import import from_fitted

TREES = 200
NODE_BYTES = 64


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

    def predictor(self, fitted: Any, train: TrainingSet) -> Predictor:
        return from_fitted(super().predictor(fitted, train), train.sample)

    def model_bytes(self, sample: Sample) -> float:
        """On noisy labels, a tree has about as many nodes as rows."""
        return self._most_trees * len(sample) * (NODE_BYTES + 8 * max(len(sample.classes), 1))

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        return super().rough_seconds(sample, rows) + 0.0015 * self._most_trees

    @property
    def _most_trees(self) -> int:
        return max((count for count in self.grid["n_estimators"] if isinstance(count, int)), default=TREES)
