"""A run's tables, for its CSV files and for Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pipeline.learners.learner import Candidate
from pipeline.results.files import plain
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import Importance
from pipeline.selection.result import Fold, NestedResult
from pipeline.selection.search_table import SearchTable, Tried
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.task import Prediction
from solvers.compilation import Indices

Table = tuple[list[str], list[list[Any]]]  # The header, and the lines.
# The facts that search.csv sums up over the inner folds, where a learner has them.
FACT_COLUMNS: dict[str, tuple[str, Callable[[list[Any]], Any]]] = {
    "mean_n_support": ("n_support", np.mean),
    "kkt_violation": ("kkt_violation", max),
    "duality_gap": ("duality_gap", max),
}


def predictions(held_out: HeldOut, folds: Sequence[Fold], rows: Indices, calibrated: bool) -> Table:
    """`rows` holds each held-out line's position in the user's data."""
    places = [[row, folds[at].repeat, folds[at].fold] for row, at in zip(rows.tolist(), held_out.folds, strict=True)]
    header, cells = _with_roles(held_out.prediction, calibrated)
    lines = sorted((place + line for place, line in zip(places, cells, strict=True)), key=lambda line: line[1::-1])
    return ["row", "repeat", "fold", *header], lines


def predictions_on_test_set(test: HeldOut, calibrated: bool) -> Table:
    header, cells = _with_roles(test.prediction, calibrated)
    return ["row", *header], [[row, *line] for row, line in zip(test.rows.tolist(), cells, strict=True)]


def _with_roles(prediction: Prediction, calibrated: bool) -> Table:
    (header, cells), truth = _prediction_cells(prediction, calibrated), prediction.truth
    for name, values in {"weight": truth.weights, "group": truth.groups, **truth.tags}.items():
        if values is not None:
            header.append(name)
            for line, value in zip(cells, values.tolist(), strict=True):
                line.append(value)
    return header, cells


def _prediction_cells(prediction: Prediction, calibrated: bool) -> Table:
    if prediction.truth.is_regression:
        return ["label", "prediction"], np.column_stack([prediction.truth.y, prediction.predicted]).tolist()
    names, decisions = prediction.truth.classes.tolist(), prediction.decisions
    if decisions is None:
        header, numbers = [], np.empty((0, len(prediction.truth)))
    elif len(names) == 2:
        header, numbers = ["decision"], decisions[[prediction.positive]]
    else:
        header, numbers = [f"decision_{name}" for name in names], decisions
    if calibrated and decisions is not None:
        header += [f"probability_{name}" for name in names]
        numbers = np.vstack([numbers, probabilities(decisions)])
    lines = zip(prediction.truth.y, prediction.predicted, numbers.T.tolist(), strict=True)
    cells = [[names[true], names[predicted], *values] for true, predicted, values in lines]
    return ["label", "prediction", *header], cells


def candidates(study: NestedResult) -> Table:
    selections: list[tuple[dict[str, Any], SearchTable]] = [
        ({"selection": "final", "repeat": None, "fold": None}, study.search)
    ]
    selections += [({"selection": "outer", "repeat": f.repeat, "fold": f.fold}, f.search) for f in study.folds]
    lines = [
        (
            place | ({"kernel": line.candidate.family} if line.candidate.family else {}),
            line.candidate,
            _results(line, table),
        )
        for place, table in selections
        for line in table.lines
    ]
    places, params, results = (
        list(dict.fromkeys(key for part in parts for key in part)) for parts in zip(*lines, strict=True)
    )
    titles = [f"param_{name}" if name in (*places, *results) else name for name in params]
    cells = (
        [*map(place.get, places), *(_param_cell(candidate, name) for name in params), *map(found.get, results)]
        for place, candidate, found in lines
    )
    return [*places, *titles, *results], list(cells)


def importance(found: Importance) -> Table:
    return list(found.table.columns), plain(found.table.to_numpy().tolist())


def _param_cell(candidate: Candidate, name: str) -> Any:
    """It is empty where a candidate has no such parameter."""
    return "null" if name in candidate and candidate[name] is None else candidate.get(name)


def _results(line: Tried, table: SearchTable) -> dict[str, Any]:
    results: dict[str, Any] = {
        "mean_score": line.mean_score,
        **({"smooth_loss": line.smooth[0]} if table.is_smooth else {}),
        "selected": line is table.best,
        "converged": line.converged,
    }
    facts = [trial.diagnostics.facts for trial in line.trials]
    for title, (name, summarise) in FACT_COLUMNS.items():
        if name in facts[0]:
            results[title] = float(summarise([one[name] for one in facts]))
    return results | {f"score_{fold}": score for fold, score in enumerate(line.scores)}
