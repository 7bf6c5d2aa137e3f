"""One job's folder. It is finished when result.json exists, which is therefore written last."""

import json
import shutil
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.results.files import damaged, replacing, write_json, write_text
from pipeline.results.formats import checked
from pipeline.results.record import Record
from pipeline.results.stored_config import StoredConfig


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def plots(self) -> Path:
        return self.path / "plots"

    @property
    def model(self) -> Path:
        return self.path / "model"

    def table(self, name: str) -> Path:
        return self.path / f"{name}.csv"

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").exists()

    @property
    def ended(self) -> bool:
        return self.finished or self.failure() is not None

    def begin(self, config: Config) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.path / "config.yaml", yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True))

    def checkpoints(self, data: str, software: Any) -> "CheckpointFiles":
        return CheckpointFiles(self.path / "checkpoints", data, software)

    def checkpointed_data(self) -> str | None:
        """The fingerprints of the rows and folds that any checkpoint was made with, by whichever software."""
        parts = filter(None, map(_read_checkpoint, sorted(self.path.glob("checkpoints/*.npz"))))
        return next((str(saved["data"]) for saved, _ in parts), None)

    def finish(self, record: Record) -> None:
        test = record.test
        leading: dict[str, Any] = {"validation": test.validation} if test and test.estimates else {}
        record.write(self.path / "result.json", **leading)
        self.tidy()

    def note_mlflow_run(self, run_id: str) -> None:
        """The only change that a finished record ever gets. It keeps its format."""
        path = self.path / "result.json"
        write_json(path, json.loads(path.read_text(encoding="utf-8")) | {"mlflow_run_id": run_id})

    def tidy(self) -> None:
        """Remove what an earlier attempt left that is of no more use."""
        for path in [self.path / "error.txt", *self.path.rglob(".*.partial")]:
            path.unlink(missing_ok=True)
        if self.finished:
            shutil.rmtree(self.path / "checkpoints", ignore_errors=True)

    def fail(self, reason: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.path / "error.txt", reason + "\n")

    def record(self) -> Record | None:
        """The content of result.json, if the job finished."""
        return Record.read(self.path / "result.json") if self.finished else None

    def config(self) -> Config:
        path = self.path / "config.yaml"
        try:
            config = yaml.safe_load(path.read_text(encoding="utf-8"))
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise damaged(path, error, "Restore it.") from None
        if not isinstance(config, dict) or not {"dataset", "kernel", "solver", "report", "tracking"} <= config.keys():
            raise damaged(path, "sections are missing", "Restore it.")
        return checked(StoredConfig, config, path, "Restore it.")

    def failure(self) -> str | None:
        """The first line of the reason, if the job failed."""
        path = self.path / "error.txt"
        return path.read_text("utf-8", "replace").partition("\n")[0] if path.exists() and not self.finished else None


@dataclass(frozen=True)
class CheckpointFiles:
    """One file per finished part. Those that other `software` made, or that are damaged, are simply made again."""

    folder: Path
    data: str  # A fingerprint of the rows and folds.
    software: Any

    def load(self, name: str) -> dict[str, Any] | None:
        if (part := _read_checkpoint(self.folder / f"{name}.npz")) is None:
            return None
        saved, arrays = part
        if saved["software"] != self.software:
            return None
        if saved["data"] != self.data:
            raise UserError("The data has changed since this job's first folds. Restore it, or start a new sweep.")
        return dict(saved["content"]) | arrays

    def save(self, name: str, content: dict[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        arrays: dict[str, Any] = {key: value for key, value in content.items() if isinstance(value, np.ndarray)}
        rest = {key: value for key, value in content.items() if key not in arrays}
        text = json.dumps({"data": self.data, "software": self.software, "content": rest})  # NaN must come back as NaN.
        with replacing(self.folder / f"{name}.npz") as file:
            np.savez(file, json=np.frombuffer(text.encode(), np.uint8), **arrays)


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]] | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        return json.loads(arrays.pop("json").tobytes()), arrays
    except (FileNotFoundError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
