"""What a nested cross-validation found."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.learners.learner import Diagnostics, Learner
from pipeline.learners.model import Model
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import Importance
from pipeline.selection.intervals import Estimate
from pipeline.selection.learning_curve import CurvePoint
from pipeline.selection.search import SearchTable
from pipeline.support.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Fold:
    """One outer fold: what its training rows chose, and how well that did on its test rows.

    Attributes
    ----------
    repeat : int
        The repeat that it belongs to, counted from 0.
    fold : int
        Its place in that repeat, counted from 0.
    score : float or None
        On its test rows. It is None where they do not define the metric.
    scores : dict
        Every metric that they define.
    inner_score : float
        The winner's mean score in the inner folds.
    kernel : str or None
        The family that won. It is None for another learner, as are `median_distance`, `n_support` and `n_bounded`.
    params : dict
        The winner's parameters.
    n_train : int
        The number of training rows.
    test_rows : ndarray
        Their positions in X. For data from a file, the positions among all its data rows, also any that were left out.
    predicted : ndarray
        For each test row, a position in the model's `classes`, or a number.
    """

    repeat: int
    fold: int
    score: float | None  # None where a left-out group does not define it.
    scores: dict[str, float]  # Every metric that is defined on these test rows.
    inner_score: float
    kernel: str | None  # The family that won.
    params: dict[str, Any]
    n_train: int
    diagnostics: Diagnostics = field(repr=False)  # With all facts about its model.
    test_rows: Indices = field(repr=False)
    predicted: NDArray[Any] = field(repr=False)  # Positions in the study's classes, or numbers.
    decisions: Floats | None = field(repr=False)  # [class, test row]

    @property
    def median_distance(self) -> float | None:
        return self.diagnostics.facts.get("median_distance")

    @property
    def n_support(self) -> int | None:
        return self.diagnostics.facts.get("n_support")

    @property
    def n_bounded(self) -> int | None:
        return self.diagnostics.facts.get("n_bounded")


@dataclass(frozen=True, eq=False, repr=False)
class SearchedFold(Fold):
    search: SearchTable
    shuffled_columns: dict[str, Any] | None = None  # Its part of the importance.


@dataclass(frozen=True)
class Permuted:
    """The nested score on shuffled labels, and each outer fold's part in it."""

    score: float
    scores: list[float | None]
    inner_scores: list[float]


@dataclass(frozen=True, eq=False)
class NestedResult:
    """`score` estimates the whole procedure that gave `model`: the same selection, run once more on all rows."""

    sample: Sample
    learner: Learner
    held_out: HeldOut
    scores: dict[str, Estimate]  # Every metric that is defined on all outer folds.
    baseline: float  # The score of always predicting the largest class, or the mean.
    folds: list[SearchedFold]
    model: Model
    search: SearchTable  # The selection on all rows.
    diagnostics: list[Diagnostics]  # Of every fit: inner, outer and final.
    permutations: list[Permuted]
    warnings: list[str]
    seconds: float
    importance: Importance | None = None
    learning_curve: list[CurvePoint] = field(default_factory=list)

    @property
    def metric(self) -> str:
        return self.held_out.metric.name

    @property
    def score(self) -> Estimate:
        return self.scores[self.metric]

    @property
    def family_wins(self) -> dict[str, int]:
        """In how many outer folds each kernel family that was tried was chosen."""
        families = dict.fromkeys(line.candidate.family for line in self.search.lines)
        return {family: sum(fold.kernel == family for fold in self.folds) for family in families if family}

    @property
    def unconverged_fits(self) -> int:
        return sum(one.unconverged_fits for one in self.diagnostics)
