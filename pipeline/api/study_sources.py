"""The two things that can stand behind a `Study`: a search that has just run, and a run folder."""

import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pipeline.api.study import PathName, Study
from pipeline.config import Config
from pipeline.data.dataset import Dataset
from pipeline.errors import UserError
from pipeline.learners.learner import Diagnostics
from pipeline.learners.model import Model
from pipeline.results import tables
from pipeline.results.files import as_written
from pipeline.results.provenance import DataFile, Origin, describe_files
from pipeline.results.record import Record, predict_test_set
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import load_model
from pipeline.results.stored_run import StoredRun, read_sources, stored_table
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut
from pipeline.selection.result import Fold, NestedResult
from pipeline.support.arrays import Indices
from pipeline.support.trust import Trusted
from pipeline.sweeps.datasets import data_paths

if TYPE_CHECKING:
    from pipeline.reporting.plots import Figure


@dataclass(eq=False, repr=False)
class FittedStudy(Study):
    _dataset: Dataset
    _design: Design
    _result: NestedResult
    _config: Config
    _call: str
    _unnamed: list[str]  # What its config cannot name.
    _digests: dict[str, str | None]  # Of the data files, as they were read.
    _started: str

    @cached_property
    def _run(self) -> StoredRun:
        dataset, design, result = self._dataset, self._design, self._result
        test, unlike = self._test
        record = Record.of(
            dataset,
            design,
            result,
            test,
            warnings=[*dataset.warnings, *unlike, *result.warnings],
            seconds={"study": result.seconds},
            **self._about(self._origin),
        )
        return StoredRun("#0", RunFolder(Path()), self._config, record, kept=False, in_memory=self._result.held_out)

    @cached_property
    def _test(self) -> tuple[HeldOut | None, list[str]]:
        return predict_test_set(self._dataset, self._design, self._result)

    @property
    def _origin(self) -> Origin:
        here, unknown = str(Path.cwd()), dict.fromkeys(["project", "kernelsweep"])
        return Origin(command=self._call, directory=here, code_dirs=[here], started=self._started, git=unknown)

    def _about(self, origin: Origin) -> dict[str, Any]:
        return {"job": 0, "origin": origin, "mlflow_run_id": None, "given_in_python": self._unnamed}

    @property
    def model(self) -> Model:
        return self._result.model

    @property
    def folds(self) -> list[Fold]:
        return [replace(fold, test_rows=self._dataset.rows[fold.test_rows]) for fold in self._result.folds]

    def _write(self, folder: RunFolder) -> None:
        from pipeline.sweeps.job import write_run

        folder.begin(self._config)
        started, origin = time.perf_counter() - self._result.seconds, self._origin.with_git_of(Path.cwd())
        write_run(folder, self._dataset, self._design, self._result, started, **self._about(origin))

    def _files(self, sweep: Path) -> dict[str, DataFile]:
        files = describe_files(self._digests, sweep)
        return {path: file.model_copy(update={"sha256": self._digests[path]}) for path, file in files.items()}

    def _rows(self) -> Indices:
        return self._dataset.rows[self.held_out.rows]

    def _candidates(self) -> pd.DataFrame:
        header, lines = tables.candidates(self._result)
        return pd.DataFrame(lines, columns=header)

    def _importance(self) -> pd.DataFrame:
        assert self._result.importance is not None
        return self._result.importance.table.copy()

    def _figure(self, name: str) -> "Figure":
        from pipeline.reporting.plots import figure_of

        return figure_of(name, self._dataset, self._result, self._test[0])


@dataclass(eq=False, repr=False)
class StoredStudy(Study):
    _stored: StoredRun
    _trusted: Trusted

    def __post_init__(self) -> None:
        self._saved = self._stored.folder.path

    @property
    def _run(self) -> StoredRun:
        return self._stored

    @cached_property
    def model(self) -> Model:
        return load_model(self._stored.folder.path, self._trusted)

    @cached_property
    def folds(self) -> list[Fold]:
        held_out = self.held_out
        return [
            Fold(
                **{name: getattr(fit, name) for name in ("repeat", "fold", "score", "scores", "inner_score")},
                **{name: getattr(fit, name) for name in ("kernel", "params", "n_train")},
                diagnostics=Diagnostics(unconverged_fits=int(not fit.converged), facts=fit.facts),
                test_rows=held_out.rows[held_out.folds == number],
                predicted=prediction.predicted,
                decisions=prediction.decisions,
            )
            for number, (fit, prediction) in enumerate(zip(self._stored.record.folds, held_out.by_fold, strict=True))
        ]

    def _write(self, folder: RunFolder) -> None:
        shutil.copytree(self._stored.folder.path, folder.path, ignore=shutil.ignore_patterns("result.json"))
        folder.finish(self._stored.record.model_copy(update={"job": 0, "mlflow_run_id": None}))

    def _files(self, sweep: Path) -> dict[str, DataFile]:
        """What they held when it ran is not known here."""
        files = describe_files(data_paths(self._stored.config.dataset).values(), sweep)
        return {path: file.model_copy(update={"sha256": None}) for path, file in files.items()}

    def _rows(self) -> Indices:
        return self.held_out.rows

    def _candidates(self) -> pd.DataFrame:
        path = self._stored.folder.path / "search.csv"  # The default engine of pandas 2 loses a float's last digit.
        with stored_table(path, engine="pyarrow", na_values=[""]) as table:
            if table["selected"].eq(True).sum() != len(self._stored.record.selections):
                raise ValueError("searches are missing")
            return table

    def _importance(self) -> pd.DataFrame:
        path, found = self._stored.folder.path / "importance.csv", self._stored.record.importance
        with stored_table(path, dtype={"feature": str, "importance": float}, na_values="") as table:
            if found is None or table["importance"].size != found.columns:
                raise ValueError("columns are missing")
            return table.assign(feature=table["feature"].map(as_written))

    def _figure(self, name: str) -> "Figure":
        from pipeline.reporting.plots import stored_figure

        return stored_figure(name, self._stored)


def load_study(run_folder: PathName, trusted: Trusted = ()) -> Study:
    """Open a finished run, whether Python or the command line made it.

    Parameters
    ----------
    run_folder
        The run's folder, such as outputs/sweeps/SWEEP/RUN.
    trusted
        What its model may import, as for `load_model`.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = nested_cv(*load_wine(return_X_y=True), kernel="linear")
    >>> load_study(study.save("outputs")).score == study.score
    True
    """
    (source,) = read_sources([Path(run_folder)])
    if len(source.runs) != 1 or source.unfinished:
        names = ", ".join(run.folder.path.name for run in source.runs) or "none has finished"
        raise UserError(f"{run_folder} is a sweep. Name the folder of one of its runs: {names}.")
    return StoredStudy(source.runs[0], trusted)
