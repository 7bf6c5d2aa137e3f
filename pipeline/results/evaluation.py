"""The content of evaluation.json: a finished model on labelled rows that came later."""

from pathlib import Path
from typing import Any

from pipeline.results.breakdown import Breakdown, ColumnShift
from pipeline.results.formats import Document
from pipeline.selection.intervals import Estimate

FILE = "evaluation.json"


class Evaluation(Breakdown, Document):
    FORMAT = 1
    REMEDY = "Evaluate the model again."

    task: str
    metric: str
    rows: int
    positive: str | None
    score: Estimate
    scores: dict[str, Estimate]
    probability: dict[str, float] | None = None
    nested: Estimate | None  # The study's own estimate of that metric, if the model has a study.
    failed: str | None
    shifts: list[ColumnShift] | None
    groups: int | None
    warnings: list[str]
    model: str  # As the command named it.
    data: str
    fingerprint: str
    command: str
    versions: dict[str, str]
    finished: float
    evaluated_run_id: str | None
    mlflow_run_id: str | None = None
    notes: list[str] = []

    @property
    def validation(self) -> str | None:
        return "failed" if self.failed else "not clearly worse" if self.nested else None

    def write(self, path: Path, indent: int | None = 2, **leading: Any) -> None:
        super().write(path, indent, validation=self.validation, **leading)
