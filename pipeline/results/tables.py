"""A run's tables: as lines for its CSV files and for Python, and as they are read back."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.data.tags import is_own_header
from pipeline.errors import UserError
from pipeline.learners.core import probability_columns
from pipeline.learners.learner import Candidate
from pipeline.results.files import as_written, damaged
from pipeline.results.record import Record
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import Importance
from pipeline.selection.intervals import Estimate
from pipeline.selection.result import NestedResult
from pipeline.selection.search import Line, SearchTable
from pipeline.support.arrays import Indices
from pipeline.tasks import find_metric, find_task
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.task import HIGH, LOW, SET, UNUSUAL, Prediction, Task, as_columns

Table = tuple[list[str], Iterable[Sequence[Any]]]  # The header, and the lines.
Columns = dict[str, NDArray[Any]]
BLOCK_LINES = 10_000
WORDS = {"": None, "True": True, "False": False}
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]+)?")


def predictions(held_out: HeldOut, record: Record) -> Table:
    repeats, numbers = np.array([(fold.repeat, fold.fold) for fold in record.folds])[held_out.folds].T
    rows, calibrated = held_out.rows, bool(record.probability)
    columns = {"row": rows, "repeat": repeats, "fold": numbers} | _columns(held_out.prediction, calibrated)
    return list(columns), _lines(columns, np.lexsort([rows, repeats]))


def predictions_on_test_set(test: HeldOut, calibrated: bool) -> Table:
    columns = {"row": test.rows} | _columns(test.prediction, calibrated)
    return list(columns), _lines(columns, np.arange(len(test.rows)))


def _lines(columns: Columns, order: Indices) -> Iterator[Sequence[Any]]:
    """A block at a time, since all lines as Python's objects could outgrow the data."""
    for block in np.split(order, range(BLOCK_LINES, len(order), BLOCK_LINES)):
        yield from zip(*(values[block].tolist() for values in columns.values()), strict=True)


def _columns(prediction: Prediction, calibrated: bool) -> Columns:
    truth, decisions = prediction.truth, prediction.decisions
    predicted = truth.target.decode(prediction.predicted, truth.classes)
    columns, names = {"label": truth.labels, "prediction": predicted}, truth.classes.tolist()
    if decisions is not None and len(names) == 2:
        columns["decision"] = decisions[prediction.positive]
    elif decisions is not None:
        columns |= {f"decision_{name}": values for name, values in zip(names, decisions, strict=True)}
    if calibrated and decisions is not None:
        columns |= dict(zip(probability_columns(names), probabilities(decisions), strict=True))
    columns |= as_columns(prediction.marks)
    roles = {"weight": truth.weights, "group": truth.groups, **truth.tags}
    return columns | {name: values for name, values in roles.items() if values is not None}


def candidates(study: NestedResult) -> Table:
    selections: list[tuple[dict[str, Any], SearchTable]] = [
        ({"selection": "final", "repeat": None, "fold": None}, study.search)
    ]
    selections += [({"selection": "outer", "repeat": f.repeat, "fold": f.fold}, f.search) for f in study.folds]
    lines = [
        (
            place | ({"kernel": line.candidate.family} if line.candidate.family else {}),
            line.candidate,
            _results(line, table, study.learner.certificate),
        )
        for place, table in selections
        for line in table.lines
    ]
    places, params, results = (
        list(dict.fromkeys(key for part in parts for key in part)) for parts in zip(*lines, strict=True)
    )
    titles = [f"param_{name}" if name in (*places, *results) else name for name in params]
    found_cells = (
        [*map(place.get, places), *(_param_cell(candidate, name) for name in params), *map(found.get, results)]
        for place, candidate, found in lines
    )
    return [*places, *titles, *results], list(found_cells)


def scores(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    return pd.DataFrame(
        {"metric": name, "score": one.mean, "low": one.low, "high": one.high} for name, one in estimates.items()
    )


def importance(found: Importance) -> Table:
    return list(found.table.columns), found.table.to_numpy().tolist()


def _param_cell(candidate: Candidate, name: str) -> Any:
    """It is empty where a candidate has no such parameter."""
    return "null" if name in candidate and candidate[name] is None else candidate.get(name)


def _results(line: Line, table: SearchTable, certificate: Iterable[str]) -> dict[str, Any]:
    """A mean over a dropped candidate's few folds would look comparable, so it has none."""
    finished = not line.dropped or line is table.best
    results: dict[str, Any] = {
        "mean_score": line.mean_score if finished else None,
        **({"smooth_loss": line.smooth[0] if finished else None} if table.is_smooth else {}),
        "selected": line is table.best,
        "converged": line.converged,
        **({"dropped_after": len(line.in_race.trials) if line.in_race.dropped else None} if table.raced else {}),
    }
    facts = [trial.diagnostics.facts for trial in line.trials]
    if "n_support" in facts[0]:
        results["mean_n_support"] = float(np.mean([one["n_support"] for one in facts]))
    results |= {name: float(max(one[name] for one in facts)) for name in certificate}
    return results | {f"score_{fold}": score for fold, score in enumerate(line.scores)}


def as_frame(table: Table) -> pd.DataFrame:
    header, lines = table
    return pd.DataFrame([[np.nan if cell is None else cell for cell in line] for line in lines], columns=header)


@contextmanager
def stored(path: Path) -> Iterator[pd.DataFrame]:
    """As text. An error in reading it, or in the block that uses it, says that it is damaged."""
    try:
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                raise ValueError("it is cut short")
        yield pd.read_csv(path, keep_default_na=False, encoding="utf-8", dtype=str)
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, error, "Restore it.") from None


def parsed(cells: pd.DataFrame, texts: Sequence[str]) -> Table:
    """Cell by cell, since a parameter's values can be numbers and words alike."""

    def value(name: str, cell: str) -> Any:
        if name in texts:
            return as_written(cell) or None
        if number := NUMBER.fullmatch(cell):
            return float(cell) if any(number.groups()) else int(cell)
        return WORDS.get(cell, as_written(cell))

    header = list(map(as_written, cells))
    return header, [list(map(value, header, line)) for line in cells.to_numpy().tolist()]


def read_held_out(path: Path, record: Record, seed: int) -> HeldOut:
    folds, metric = record.folds, find_metric(record.metric)
    numbers = {(str(fold.repeat), str(fold.fold)): number for number, fold in enumerate(folds)}
    with stored(path) as table:
        places = np.array([numbers[key] for key in zip(table["repeat"], table["fold"], strict=True)], dtype=np.int64)
        table = table.iloc[np.argsort(places, kind="stable")]
        if np.bincount(places).tolist() != [fold.n_test for fold in folds]:
            raise ValueError("rows are missing")
        task, prediction = _prediction(table, record)
        if metric.ranks and prediction.decisions is None:
            raise ValueError("it has no decision values")
        held_out = HeldOut(
            prediction=prediction,
            rows=_column(table, "row", int),
            folds=np.sort(places),
            inner_scores=np.array([fold.inner_score for fold in folds]),
            task=task,
            metric=metric,
            pooled=record.pooled,
            test_to_train=len(table) / sum(fold.n_train for fold in folds),
            seed=seed,
        )
    means = [held_out.mean]
    if held_out.pools_folds and held_out.scored_folds and not record.pooled_folds:  # As 0.1 and 0.2 took it.
        means.append(float(np.mean([metric.compute(held_out.by_fold[at]) for at in held_out.scored_folds])))
    if not any(abs(mean - record.score.mean) <= 1000 * metric.tie(record.score.mean) for mean in means):
        raise damaged(path, "it does not give the score in result.json", "Restore both.")
    return held_out


def read_test_set(path: Path, record: Record) -> HeldOut | None:
    """None without a test set. So too where format 1 left out the weights that its score needs."""
    if record.test is None:
        return None
    with stored(path) as table:
        task, prediction = _prediction(table, record)
        test = HeldOut.of_test_set(prediction, _column(table, "row", int), task, find_metric(record.metric))
        if len(table) != record.test.rows:
            raise ValueError("rows are missing")
    metric = task.metrics[task.default_metric]
    if abs(metric.compute(prediction) - (score := record.test.scores[metric.name])) <= 1000 * metric.tie(score):
        return test
    if record.first_format:
        return None
    raise damaged(path, "it does not give the test score in result.json", "Restore both.")


def _prediction(table: pd.DataFrame, record: Record) -> tuple[Task, Prediction]:
    kind, data = find_task(record.task), record.dataset
    classes = np.array(data.labels) if data.labels else np.array(data.classes, dtype=str)
    y, predicted = (kind.target.encode(list(map(as_written, table[key])), classes) for key in ("label", "prediction"))
    marks = _marks(table) if record.coverage or record.unusual is not None else {}
    others = (name for name in table if not is_own_header(name) and name not in marks)
    tags = {as_written(name): table[name].map(as_written).to_numpy(object) for name in others}
    weights, groups = _column(table, "weight", float), _column(table, "group", int)
    truth, decisions = Sample(np.empty((len(y), 0)), y, classes, weights, groups, tags=tags, target=kind.target), None
    if "decision" in table:
        signs = [1 if name == data.positive else -1 for name in data.classes]
        decisions = np.outer(signs, _column(table, "decision", float))
    elif names := [name for name in table if name.startswith("decision_")]:
        decisions = np.array(table[names].to_numpy().tolist(), dtype=float).T
    task = kind.of(truth, data.positive)
    return task, task.marked(truth, predicted, decisions, marks)


def _marks(table: pd.DataFrame) -> Columns:
    readers: dict[str, Any] = {LOW: float, HIGH: float, SET: as_written, UNUSUAL: "True".__eq__}
    return {name: np.array(list(map(read, table[name]))) for name, read in readers.items() if name in table}


def _column(table: pd.DataFrame, name: str, kind: type) -> Any:
    return np.array(table[name].tolist(), dtype=kind) if name in table else None
