"""A fitted scikit-learn estimator: how it is called, what its answers mean, and how it is stored."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.sample import Sample, labels_of
from pipeline.errors import UserError
from pipeline.learners.predictor import Frame, NumericPredictor, Predictor
from pipeline.learners.training import TargetScale
from pipeline.objects.collection import dense
from pipeline.steps.chain import Stored
from pipeline.steps.own_objects import as_input, probe_of
from pipeline.support.arrays import Floats, Indices
from pipeline.support.guard import guarded
from pipeline.support.packing import pack, unpack, warn_if_unchecked
from pipeline.support.trust import Trusted
from solvers.class_pairs import class_pairs

SMOOTHING = 1e-3  # Keeps the log-odds finite where a forest's vote is unanimous.
MARGINS, PROBABILITIES = "decision_function", "predict_proba"
FILE = "estimator.skops"


@dataclass(frozen=True, eq=False)
class FittedEstimator(Predictor):
    estimator: Any
    probe: Any  # Rows on which a stored one must answer as it did.

    @classmethod
    @abstractmethod
    def _restored(cls, estimator: Any, stored: Stored, frame: Frame) -> Self: ...

    def _own_arrays(self) -> dict[str, Floats]:
        return {}

    def _comparable(self, outputs: Floats) -> Floats:
        """Of about unit size."""
        return outputs

    def stored(self) -> Stored:
        probes = {} if self.probe is None else {"probe": dense(self.probe), "probe_outputs": self.outputs(self.probe)}
        content, about = pack(self.estimator, lambda again: replace(self, estimator=again)._check_probe(probes))
        return Stored({"estimator": about}, probes | self._own_arrays(), {FILE: content})

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        def restore(estimator: Any) -> Any:
            predictor = cls._restored(estimator, stored, frame)
            predictor._check_probe(stored.arrays)
            return predictor

        predictor: Self = unpack(stored.files[FILE], stored.description["estimator"], trusted, restore)
        if predictor.probe is None:
            warn_if_unchecked(stored.description["estimator"])
        return predictor

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        return [str(name) for name in description["estimator"]["needs_trust"]]

    def _check_probe(self, arrays: Any) -> None:
        if self.probe is not None and not np.allclose(
            self._comparable(self.outputs(self.probe)), self._comparable(arrays["probe_outputs"]), 1e-5, 1e-6, True
        ):
            raise ValueError("its output differs from when it was saved")


@dataclass(frozen=True, eq=False)
class FittedRegressor(NumericPredictor, FittedEstimator):
    scale: TargetScale  # Of the target that it was fitted to.

    name = "regressor"

    def outputs(self, features: Any) -> Floats:
        name = type(self.estimator).__name__
        with guarded(f"Predicting with {name}"):
            values = np.asarray(self.estimator.predict(as_input(features, self.estimator)), dtype=np.float64)
        if values.size != features.shape[0]:
            raise UserError(f"{name}'s predict must give one number for each row.")
        return self.scale.restored(values.reshape(1, -1))

    @classmethod
    def _restored(cls, estimator: Any, stored: Stored, frame: Frame) -> Self:
        return cls(estimator, _probe(stored, frame), TargetScale(*stored.arrays["target_scale"].tolist()))

    def _own_arrays(self) -> dict[str, Floats]:
        return {"target_scale": np.array(self.scale)}

    def _comparable(self, outputs: Floats) -> Floats:
        return self.scale.standardised(outputs)


class ClassScores(Predictor):
    """Its first output is the predicted class. The others, if it has any, are one score for each class."""

    @property
    @abstractmethod
    def _method(self) -> str | None:
        """What the scores are, by the name of the method that gives them in scikit-learn."""

    def predictions(self, outputs: Floats) -> Indices:
        return outputs[0].astype(np.int64)

    def class_decisions(self, outputs: Floats) -> Floats | None:
        if self._method is None:
            return None
        if len(outputs[1:]) > 2:
            return outputs[1:]
        lead = 2 * outputs[2] - 1 if self._method == PROBABILITIES else outputs[2]
        return np.array([-lead, lead])

    def pair_decisions(self, outputs: Floats) -> Floats:
        scores = np.log(outputs[1:] + SMOOTHING) if self._method == PROBABILITIES else outputs[1:]
        earlier, later = class_pairs(len(scores))
        return np.asarray(scores[later] - scores[earlier])


@dataclass(frozen=True, eq=False)
class FittedClassifier(ClassScores, FittedEstimator):
    labels: NDArray[Any]

    name = "estimator"

    @classmethod
    def of(cls, estimator: Any, sample: Sample) -> Self:
        return cls(estimator, probe_of(sample), labels_of(sample.classes))

    @classmethod
    def _restored(cls, estimator: Any, stored: Stored, frame: Frame) -> Self:
        return cls(estimator, _probe(stored, frame), labels_of(frame.classes))

    @property
    def _method(self) -> str | None:
        """Two classes are ranked more finely by margins. With more, only probabilities compare across rows."""
        methods = [MARGINS, PROBABILITIES][:: 1 if len(self.labels) == 2 else -1]
        return next((name for name in methods if hasattr(self.estimator, name)), None)

    def outputs(self, features: Any) -> Floats:
        estimator, method = self.estimator, self._method
        with guarded(f"Predicting with {type(estimator).__name__}"):
            predicted = estimator.predict(as_input(features, estimator))
            scores = None if method is None else getattr(estimator, method)(as_input(features, estimator))
        return self.outputs_from(predicted, scores)

    def outputs_from(self, predicted: Any, scores: Any) -> Floats:
        name, size = type(self.estimator).__name__, len(self.labels)
        codes = pd.Index(self.labels).get_indexer(np.ravel(predicted))
        if (codes < 0).any():
            raise UserError(f"{name} predicted {np.ravel(predicted).tolist()[codes.argmin()]!r}, which is not a class.")
        if scores is None:
            return codes[None].astype(np.float64)
        scores = np.asarray(scores, dtype=np.float64)
        if size == 2 and scores.size == len(codes):
            scores = np.column_stack([-scores, scores])
        columns = pd.Index(getattr(self.estimator, "classes_", np.sort(self.labels))).get_indexer(self.labels)
        if scores.shape != (len(codes), size) or (columns < 0).any() or self._scores_pairs():
            raise UserError(f"{name}'s {self._method} must give one column for each of the {size} classes.")
        return np.vstack([codes, scores.T[columns]])

    def _scores_pairs(self) -> bool:
        """Three classes have three pairs, so the shape alone does not tell."""
        if len(self.labels) != 3 or self._method != MARGINS:
            return False
        params = getattr(self.estimator, "best_estimator_", self.estimator).get_params()
        return any(name.endswith("decision_function_shape") and value == "ovo" for name, value in params.items())


def _probe(stored: Stored, frame: Frame) -> Any:
    return frame.as_input(stored.arrays["probe"]) if "probe" in stored.arrays else None
