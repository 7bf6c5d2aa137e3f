"""One job's folder. It is finished when result.json exists, which is therefore written last."""

import json
from dataclasses import dataclass
from pathlib import Path

from pipeline.data.dataset import Dataset
from pipeline.results import tables
from pipeline.results.files import write_json, write_text
from pipeline.results.record import Record
from pipeline.results.saved_model import save_model
from pipeline.selection.metrics import Outcome
from pipeline.selection.study import Study


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def plots(self) -> Path:
        return self.path / "plots"

    @property
    def model(self) -> Path:
        return self.path / "model"

    def begin(self, config_yaml: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.path / "config.yaml", config_yaml)

    def write_study(self, dataset: Dataset, study: Study, test: Outcome | None) -> None:
        save_model(study.model, self.model)
        tables.write_predictions(self.path / "predictions.csv", study, dataset.rows)
        tables.write_search(self.path / "search.csv", study)
        if test is not None and dataset.test_rows is not None:
            tables.write_test_predictions(self.path / "test_predictions.csv", test, study.model, dataset.test_rows)

    def finish(self, record: Record) -> None:
        write_json(self.path / "result.json", record)

    def fail(self, reason: str) -> None:
        write_text(self.path / "error.txt", reason + "\n")

    def record(self) -> Record | None:
        """The content of result.json, if the job finished."""
        path = self.path / "result.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def failure(self) -> str | None:
        """The first line of the reason, if the job failed."""
        path = self.path / "error.txt"
        return path.read_text(encoding="utf-8").partition("\n")[0] if path.exists() else None
