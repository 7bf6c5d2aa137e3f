"""What a learner leaves behind: the part of a model that comes after the steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.kernel import Kernel
from pipeline.steps.chain import Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted
from solvers.class_pairs import class_pairs

BLOCK_VALUES = 1 << 20


class Frame(NamedTuple):
    """What a stored predictor must fit into."""

    classes: NDArray[Any]
    kind: str
    n_features: int
    as_input: Callable[[Floats], Any] = np.asarray  # From a stored matrix to the rows that it takes.


class Predictor(ABC):
    """`outputs` does the work. The other methods read its result, whose rows mean what the predictor likes."""

    name: ClassVar[str]  # As a saved model calls it.
    by_name: ClassVar[dict[str, type["Predictor"]]] = {}
    has_one_scale: ClassVar[bool] = False  # Whether one slope calibrates all pairs of classes.
    kernel: Kernel | None = None  # With absolute parameters.
    support: Indices | None = None  # If it has margins: its support vectors' positions among the training rows.

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Predictor.by_name[cls.name] = cls

    @abstractmethod
    def outputs(self, features: Any) -> Floats:
        """[output, row], for a block of rows after the steps."""

    @abstractmethod
    def predictions(self, outputs: Floats) -> NDArray[Any]:
        """In the form of a sample's `y`: positions among the classes, or numbers."""

    @abstractmethod
    def class_decisions(self, outputs: Floats) -> Floats | None:
        """[class, row]; with two classes, −f and f. None if it gives labels alone."""

    @abstractmethod
    def pair_decisions(self, outputs: Floats) -> Floats:
        """[pair of classes, row], positive for the later class. Probabilities are calibrated on these."""

    @abstractmethod
    def stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        """Raises ValueError if the parts do not belong together."""

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        """The names that a stored one must be trusted with."""
        return []

    def block_length(self, X: Any, n_features: int) -> int:
        """How many of these rows to decide at once."""
        return max(16, BLOCK_VALUES // max(X.shape[1], n_features))

    @property
    def support_rows(self) -> Indices | None:
        """Its support vectors' positions among the training rows, also if it has no margins."""
        return self.support

    def facts(self) -> dict[str, Any]:
        return {}

    def caption(self, learner_title: str, rows: int) -> tuple[str, list[str]]:
        """For its plot with so many training rows: a title, and remarks."""
        return learner_title, []

    def known_rows(self) -> Any:
        """The training rows that it holds, with which new objects can be compared; None if it holds none."""
        return None

    def detached(self) -> Self:
        """With no tie to the other training objects, or to the matrices that their folds shared."""
        return self


class NumericOutput:
    """For regression. The one output is the prediction, in the target's own units."""

    def predictions(self, outputs: Floats) -> NDArray[Any]:
        return np.asarray(outputs[0])

    def class_decisions(self, outputs: Floats) -> Floats | None:
        return None

    def pair_decisions(self, outputs: Floats) -> Floats:
        raise TypeError("A regression has no pairs of classes.")


class LogProbabilities:
    """For classes. Each has an output, the logarithm of its probability."""

    def predictions(self, outputs: Floats) -> NDArray[Any]:
        return np.asarray(outputs.argmax(axis=0))

    def class_decisions(self, outputs: Floats) -> Floats | None:
        return outputs - outputs[::-1] if len(outputs) == 2 else outputs

    def pair_decisions(self, outputs: Floats) -> Floats:
        earlier, later = class_pairs(len(outputs))
        return np.asarray(outputs[later] - outputs[earlier])


class NumericPredictor(NumericOutput, Predictor):
    pass
