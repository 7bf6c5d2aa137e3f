"""The run folder's CSV files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.results.files import write_csv
from pipeline.selection.metrics import Outcome
from pipeline.selection.study import Study
from pipeline.selection.table import SearchTable


def write_predictions(path: Path, study: Study) -> None:
    rows: list[list[Any]] = []
    for fold in study.folds:
        outcome = Outcome(study.sample.take(fold.test_rows), fold.predicted, fold.decisions, study.positive)
        lines = zip(fold.test_rows.tolist(), _prediction_cells(outcome), strict=True)
        rows += ([row, fold.repeat, fold.fold, *cells] for row, cells in lines)
    rows.sort(key=lambda line: (line[1], line[0]))
    write_csv(path, ["row", "repeat", "fold", *_prediction_header(study.sample.names)], rows)


def write_test_predictions(path: Path, outcome: Outcome) -> None:
    rows = ([row, *cells] for row, cells in enumerate(_prediction_cells(outcome)))
    write_csv(path, ["row", *_prediction_header(outcome.truth.names)], rows)


def _prediction_header(names: list[str]) -> list[str]:
    return ["label", "prediction", *(["decision"] if len(names) == 2 else (f"decision_{name}" for name in names))]


def _prediction_cells(outcome: Outcome) -> Iterator[list[Any]]:
    assert outcome.decisions is not None
    names = outcome.truth.names
    decisions = outcome.decisions[[outcome.positive]] if len(names) == 2 else outcome.decisions
    for true, predicted, values in zip(outcome.truth.codes, outcome.predicted, decisions.T.tolist(), strict=True):
        yield [names[true], names[predicted], *values]


def write_search(path: Path, study: Study) -> None:
    records = [*_search_records(study.search, {"selection": "final", "repeat": None, "fold": None})]
    for fold in study.folds:
        records += _search_records(fold.search, {"selection": "outer", "repeat": fold.repeat, "fold": fold.fold})
    header = list(dict.fromkeys(key for record in records for key in record))
    write_csv(path, header, ([record.get(key) for key in header] for record in records))


def _search_records(table: SearchTable, selection: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for candidate in table.candidates:
        yield {
            **selection,
            "kernel": candidate.kernel.name,
            **candidate.params,
            "mean_score": candidate.mean_score,
            "selected": candidate is table.best,
            "converged": candidate.eligible,
            "mean_n_support": float(np.mean([trial.n_support for trial in candidate.trials])),
            "kkt_violation": max(trial.evidence.kkt_violation for trial in candidate.trials),
            "duality_gap": max(trial.evidence.duality_gap for trial in candidate.trials),
            **{f"score_{fold}": score for fold, score in enumerate(candidate.scores)},
        }
