"""The content of evaluation.json: a finished model on labelled rows that came later."""

from pipeline.results.findings import ColumnShift, Findings
from pipeline.results.formats import Document
from pipeline.selection.intervals import Estimate

FILE = "evaluation.json"


class Evaluation(Findings, Document):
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
