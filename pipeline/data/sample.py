"""Labelled rows, in the form that fitting and scoring take, and how their target is encoded."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.config import CLASSIFICATION, REGRESSION
from pipeline.data.layout import Layout
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting

NO_CLASSES = np.empty(0, dtype=str)
PROBE_ROWS = 8
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # As a 64-bit integer is written.
AS_REGRESSION, AS_CLASSES = Setting("dataset.task", REGRESSION), Setting("dataset.task", CLASSIFICATION)


def typed_label(label: str) -> int | str:
    """For a setting that a message suggests."""
    return int(label) if WHOLE_NUMBER.fullmatch(label) else label


def labels_of(classes: NDArray[Any]) -> NDArray[Any]:
    """As a user's own script would pass them: a file's whole numbers are numbers."""
    if classes.dtype.kind in "OU" and all(WHOLE_NUMBER.fullmatch(str(label)) for label in classes):
        return classes.astype(np.int64)
    if classes.dtype.kind == "f" and (classes % 1).any():  # scikit-learn takes no fractions for classes.
        return classes.astype(str)
    return classes


@dataclass(frozen=True)
class Target(ABC):
    """What a sample's `y` holds, and for which task. Tasks whose targets are of one kind share readers and learners."""

    task: str

    kind: ClassVar[str]  # The key in tables of what to use for each.
    noun: ClassVar[str]
    cell_type: ClassVar[type]  # Of a prediction in a file.
    estimator_type: ClassVar[str]  # As scikit-learn has it.
    _mismatch: ClassVar[tuple[str, Message]]  # Why a setting does not suit it, and how to ask for another kind.

    @abstractmethod
    def decode(self, y: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
        """As the user knows it."""

    @abstractmethod
    def encode(self, cells: Sequence[str], classes: NDArray[Any]) -> NDArray[Any]:
        """Back from a file that the decoded values were written to."""

    @abstractmethod
    def columns(self, sample: "Sample") -> Floats:
        """[row, output], as a least-squares fit takes it."""

    @abstractmethod
    def distances(self, y: NDArray[Any], others: NDArray[Any]) -> Floats: ...

    @abstractmethod
    def strata(self, y: NDArray[Any]) -> Indices | None:
        """For each row, the kind of which every fold is to get its share; None if the rows are simply shuffled."""

    @abstractmethod
    def per_class(self, y: NDArray[Any], weights: Floats | None, n_classes: int) -> NDArray[Any]:
        """Each class's rows or, with weights, their sum."""

    @abstractmethod
    def statistics(self, sample: "Sample") -> dict[str, float]:
        """What describes it beside the classes' counts."""

    @abstractmethod
    def check_learnable(self, sample: "Sample") -> None: ...

    def unsuited(self, setting: Setting | str, remedy: str = "Leave it out.") -> UserError:
        """For a setting that belongs to another kind of target."""
        problem, other = self._mismatch
        return UserError(setting, problem, remedy, Either(other, ""))


@dataclass(frozen=True)
class Classes(Target):
    """Row i's label is `classes[y[i]]`."""

    task: str = CLASSIFICATION

    kind, noun, cell_type, estimator_type = "classes", "label", str, "classifier"
    _mismatch = (
        " is for regression, and the target is taken as classes. ",
        Message(" If it is a quantity, add ", AS_REGRESSION, "."),
    )

    def decode(self, y: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(classes[y])

    def encode(self, cells: Sequence[str], classes: NDArray[Any]) -> NDArray[Any]:
        codes = {str(label): code for code, label in enumerate(classes)}
        return np.array([codes[cell] for cell in cells])

    def columns(self, sample: "Sample") -> Floats:
        """For each class, 1 in its rows and 0 in the others."""
        return np.asarray(sample.y[:, None] == np.arange(len(sample.classes)), np.float64)

    def distances(self, y: NDArray[Any], others: NDArray[Any]) -> Floats:
        return np.asarray(y != others, np.float64)

    def strata(self, y: NDArray[Any]) -> Indices:
        return y

    def per_class(self, y: NDArray[Any], weights: Floats | None, n_classes: int) -> NDArray[Any]:
        return np.bincount(y, weights, n_classes)

    def statistics(self, sample: "Sample") -> dict[str, float]:
        return {}

    def check_learnable(self, sample: "Sample") -> None:
        if len(sample.classes) < 2:
            raise UserError(f"The data has only one class, {sample.names[0]!r}. A classifier needs at least two.")
        for name, count in zip(sample.names, sample.class_counts(), strict=True):
            if count == 0:
                raise UserError(f"Every row of class {name!r} has weight zero. Give it weight, or leave it out.")


@dataclass(frozen=True)
class Numbers(Target):
    """`y` holds the target itself, and there are no classes."""

    task: str = REGRESSION

    kind, noun, cell_type, estimator_type = "numbers", "target", float, "regressor"
    _mismatch = (
        " is for classes, and this is a regression. ",
        Message(" If the target holds classes, add ", AS_CLASSES, "."),
    )

    def decode(self, y: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
        return y.copy()

    def encode(self, cells: Sequence[str], classes: NDArray[Any]) -> NDArray[Any]:
        return np.array(list(cells), dtype=np.float64)

    def columns(self, sample: "Sample") -> Floats:
        """One, standardised."""
        mean, sd = sample.mean_and_sd()
        return np.asarray((sample.y[:, None] - mean) / (sd or 1))

    def distances(self, y: NDArray[Any], others: NDArray[Any]) -> Floats:
        return np.asarray(np.abs(y - others))

    def strata(self, y: NDArray[Any]) -> None:
        return None

    def per_class(self, y: NDArray[Any], weights: Floats | None, n_classes: int) -> NDArray[Any]:
        return np.empty(0, np.int64)

    def statistics(self, sample: "Sample") -> dict[str, float]:
        mean, sd = sample.mean_and_sd()
        return {"mean": mean, "sd": sd, "lowest": sample.y.min(), "highest": sample.y.max()}

    def check_learnable(self, sample: "Sample") -> None:
        if not sample.row_weights.any():
            raise UserError("Every row has weight zero.")


@dataclass(frozen=True, eq=False)
class Sample:
    """`X` is a float64 array, CSR matrix or `Objects`, as `layout` encodes it. `target` says what `y` holds."""

    X: Any
    y: NDArray[Any]
    classes: NDArray[Any]
    weights: Floats | None = None
    groups: Indices | None = None
    times: Floats | None = None
    layout: Layout = field(default_factory=lambda: Layout([]))
    tags: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # See `pipeline.data.tags`.
    target: Target = field(default_factory=Classes)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def labels(self) -> NDArray[Any]:
        """The target as the user knows it."""
        return self.target.decode(self.y, self.classes)

    @property
    def for_estimators(self) -> NDArray[Any]:
        """The target as scikit-learn's objects get it."""
        return self.target.decode(self.y, labels_of(self.classes))

    def probe(self) -> Floats | None:
        """Rows with which to check a stored estimator. Each column is drawn by itself, so that no real row is kept."""
        if not isinstance(self.X, np.ndarray):
            return None
        rows = np.random.default_rng(0).integers(len(self), size=(PROBE_ROWS, self.X.shape[1]))
        return np.take_along_axis(self.X, rows, axis=0)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.classes]

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Indices) -> Self:
        per_row = {name: getattr(self, name) for name in ("X", "y", "weights", "groups", "times")}
        taken = {name: values[rows] for name, values in per_row.items() if values is not None}
        return replace(self, **taken, tags={name: values[rows] for name, values in self.tags.items()})

    def order_by_stratum(self) -> Indices:
        """The order in which a kernel machine keeps the rows."""
        strata = self.target.strata(self.y)
        return np.arange(len(self)) if strata is None else np.argsort(strata, kind="stable")

    def labels_only(self) -> Self:
        return replace(self, X=np.empty((len(self), 0)))

    def class_counts(self, rows: Indices | slice = slice(None)) -> Indices:
        """How many of these rows each class has, not counting those of weight 0."""
        codes = self.y[rows] if self.weights is None else self.y[rows][self.weights[rows] > 0]
        return self.target.per_class(codes, None, len(self.classes))

    def lacking(self, rows: Indices) -> list[str]:
        """The classes that none of these rows has."""
        return [name for name, count in zip(self.names, self.class_counts(rows), strict=True) if not count]

    def class_totals(self) -> Floats:
        """Each class's weight."""
        return self.target.per_class(self.y, self.weights, len(self.classes)).astype(np.float64)

    def mean_and_sd(self) -> tuple[float, float]:
        """Of a numeric target, weighted. Those of a constant are exact."""
        first = self.y[self.row_weights.argmax()]
        shift = np.average(self.y - first, weights=self.weights)
        return float(first + shift), float(np.sqrt(np.average((self.y - first - shift) ** 2, weights=self.weights)))

    def largest_problem_rows(self) -> int:
        """The rows that the largest pair of classes has: all but those of the other classes."""
        return int(np.count_nonzero(self.row_weights) - np.sort(self.class_counts())[:-2].sum())

    def rarer_class(self) -> int:
        """The code of the smallest class; the last of them if several are."""
        return len(self.classes) - 1 - int(np.argmin(self.class_counts()[::-1]))

    def check_learnable(self) -> None:
        self.target.check_learnable(self)
