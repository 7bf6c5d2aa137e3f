"""What a nested cross-validation found."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.learners.learner import Diagnostics, Learner
from pipeline.learners.model import Model
from pipeline.selection.blocks import Worth
from pipeline.selection.confounds import Control
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import Importance
from pipeline.selection.intervals import Estimate
from pipeline.selection.search import SearchTable
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.task import Marks


@dataclass(frozen=True, eq=False, repr=False)
class SearchedFold:
    """One outer fold: what its training rows chose, and how well that did on its test rows."""

    repeat: int
    fold: int
    score: float | None  # None where a left-out group does not define it.
    scores: dict[str, float]  # Every metric that is defined on these test rows.
    inner_score: float
    kernel: str | None  # The family that won.
    params: dict[str, Any]
    n_train: int
    diagnostics: Diagnostics  # With all facts about its model.
    search: SearchTable
    test_rows: Indices
    predicted: NDArray[Any]  # Positions in the study's classes, or numbers.
    decisions: Floats | None  # [class, test row]
    shuffled_columns: dict[str, Any] | None  # Its part of the importance.
    beside_confounds: Floats | None = None  # What the confounds' own model says with this one's help.
    marks: Marks = field(default_factory=dict)


@dataclass(frozen=True)
class CurvePoint:
    rows: int  # Of a training set, on average.
    score: float
    low: float
    high: float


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
    worths: dict[str, Worth] = field(default_factory=dict)  # By block.
    control: Control | None = None  # If confounds were removed.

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
