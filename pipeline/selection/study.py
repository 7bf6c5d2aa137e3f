"""What a nested cross-validation found."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.data.sample import Sample
from pipeline.model.evidence import Evidence
from pipeline.model.model import Model
from pipeline.selection.intervals import Estimate
from pipeline.selection.table import SearchTable
from solvers.compilation import Floats, Indices


@dataclass(frozen=True, eq=False)
class Fold:
    """One outer fold: what its training rows selected, and how that did on its test rows."""

    repeat: int
    fold: int
    score: float
    scores: dict[str, float]  # Every metric that is defined on these test rows.
    params: dict[str, Any]
    median_distance: float
    n_support: int
    n_bounded: int
    evidence: Evidence
    search: SearchTable
    test_rows: Indices
    predicted: Indices  # Positions in the study's classes.
    decisions: Floats  # [class, test row]

    @property
    def inner_score(self) -> float:
        return self.search.best.mean_score


@dataclass(frozen=True, eq=False)
class Study:
    """`score` estimates the whole procedure that gave `model`: the same selection, run once more on all rows."""

    sample: Sample
    positive: int
    metric: str
    scores: dict[str, Estimate]  # Every metric that is defined on all outer folds.
    folds: list[Fold]
    model: Model
    search: SearchTable  # The selection on all rows.
    warnings: list[str]
    seconds: float

    @property
    def score(self) -> Estimate:
        return self.scores[self.metric]

    @property
    def unconverged_fits(self) -> int:
        return sum(evidence.unconverged_fits for evidence in self.evidence())

    def evidence(self) -> Iterator[Evidence]:
        """The certificates of every fit: inner, outer and final."""
        for fold in self.folds:
            yield from fold.search.evidence()
            yield fold.evidence
        yield from self.search.evidence()
        yield self.model.evidence
