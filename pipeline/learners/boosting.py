"""Histogram gradient boosting. One fit serves every number of rounds in the grid. It is stored as plain arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from pipeline.data.sample import Classes, Numbers
from pipeline.errors import check_whole
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.fitted_estimator import FittedClassifier
from pipeline.learners.learner import Answer, Candidate, Diagnostics, OnFold
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.learners.tree_import import from_fitted
from pipeline.steps.own_objects import as_input
from pipeline.support.arrays import Floats
from pipeline.support.guard import guarded
from pipeline.support.workspace import Workspace

ROUNDS, PENALTY = "max_iter", "l2_regularization"


class Boosting(EstimatorLearner):
    name = "boosting"
    title = "gradient boosting"
    # Long steps need few rounds, and drawing each split's features keeps them from overfitting.
    default_grid = {
        "learning_rate": [0.2],
        PENALTY: [5.0],  # Without it, the leaves of a rare class can grow without bound.
        "min_samples_leaf": [5],
        "max_features": [0.5],
        "max_leaf_nodes": [4, 31],
        ROUNDS: [20, 50, 100, 150],
    }
    # A target with little noise needs its best feature at every split.
    grid_changes = {Numbers.kind: {PENALTY: [1.0], "max_features": [0.3, 1.0]}}

    def estimator(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        kinds = {Classes.kind: HistGradientBoostingClassifier, Numbers.kind: HistGradientBoostingRegressor}
        # Early stopping would set rows aside at random, with no regard for groups or time.
        return self.for_target(kinds)(early_stopping=False)

    def target_scale(self, train: TrainingSet, estimator: Any) -> TargetScale:
        scale = train.target_scale
        return scale._replace(centre=0.0) if estimator.loss in ("poisson", "gamma") else scale  # They need its sign.

    def fit_in_place(self, estimator: Any, X: Any, y: Any, sample_weight: Floats | None = None, **options: Any) -> None:
        """The penalty counts in rows, so weights that sum to 1 would fit nothing. Earlier default grids had none."""
        if sample_weight is not None and PENALTY in self._default_grid(self.target_kind or self.targets[0]):
            sample_weight = sample_weight / sample_weight.mean()
        estimator.fit(X, y, sample_weight=sample_weight, **options)

    def predictor(self, fitted: Any, train: TrainingSet) -> Predictor:
        return from_fitted(super().predictor(fitted, train), train.sample)

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        grouped = defaultdict(list)
        for candidate in self.candidates:
            check_whole(f"Boosting's {ROUNDS}", candidate[ROUNDS], 1)
            grouped[repr({**candidate, ROUNDS: None})].append(candidate)
        return list(grouped.values())

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> OnFold:
        return _Staged(self, train, tests)


@dataclass(frozen=True, eq=False)
class _Staged:
    learner: Boosting
    train: TrainingSet
    tests: Sequence[Any]

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterable[Sequence[Answer]]:
        estimator, diagnostics = self.learner.fitted_estimator(self.train, max(candidates, key=lambda one: one[ROUNDS]))
        wanted = [min(candidate[ROUNDS], estimator.n_iter_) for candidate in candidates]
        return zip(*(self._answers(estimator, test, wanted, diagnostics) for test in self.tests), strict=True)

    def _answers(self, estimator: Any, test: Any, wanted: list[int], diagnostics: Diagnostics) -> Iterator[Answer]:
        staged, answer = self.learner.for_target(
            {Classes.kind: ("staged_decision_function", self._classes), Numbers.kind: ("staged_predict", self._numbers)}
        )
        with guarded(f"Predicting with {self.learner.title}"):
            stages = enumerate(getattr(estimator, staged)(as_input(test, estimator)), 1)
            values = {rounds: stage.copy() for rounds, stage in stages if rounds in wanted}
        return (answer(estimator, values[rounds], diagnostics) for rounds in wanted)

    def _numbers(self, estimator: Any, values: Floats, diagnostics: Diagnostics) -> Answer:
        predicted = self.learner.target_scale(self.train, estimator).restored(values)
        return Answer(predicted if np.isfinite(predicted).all() else None, None, diagnostics)

    def _classes(self, estimator: Any, margins: Floats, diagnostics: Diagnostics) -> Answer:
        predictor = FittedClassifier.of(estimator, self.train.sample)
        if len(estimator.classes_) == 2:
            scores, winners = margins.ravel(), (margins.ravel() > 0).astype(int)
        else:
            scores, winners = special.softmax(margins, axis=1), margins.argmax(axis=1)
        return Answer.of(predictor, predictor.outputs_from(estimator.classes_[winners], scores), diagnostics)
