"""A run's tables, for its CSV files and for Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.learners.learner import Candidate
from pipeline.results.files import plain
from pipeline.selection.held_out import HeldOut
from pipeline.selection.importance import Importance
from pipeline.selection.result import Fold, NestedResult
from pipeline.selection.search import Line, SearchTable
from pipeline.support.arrays import Indices
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.task import Prediction

Table = tuple[list[str], Iterable[Sequence[Any]]]  # The header, and the lines.
Columns = dict[str, NDArray[Any]]
BLOCK_LINES = 10_000
# The facts that search.csv sums up over the inner folds, where a learner has them.
FACT_COLUMNS: dict[str, tuple[str, Callable[[list[Any]], Any]]] = {
    "mean_n_support": ("n_support", np.mean),
    "kkt_violation": ("kkt_violation", max),
    "duality_gap": ("duality_gap", max),
}


def predictions(held_out: HeldOut, folds: Sequence[Fold], rows: Indices, calibrated: bool) -> Table:
    """`rows` holds each held-out line's position in the user's data."""
    repeats, numbers = np.array([(fold.repeat, fold.fold) for fold in folds])[held_out.folds].T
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
    predicted = prediction.predicted if truth.is_regression else truth.classes[prediction.predicted]
    columns, names = {"label": truth.labels, "prediction": predicted}, truth.classes.tolist()
    if decisions is not None and len(names) == 2:
        columns["decision"] = decisions[prediction.positive]
    elif decisions is not None:
        columns |= {f"decision_{name}": values for name, values in zip(names, decisions, strict=True)}
    if calibrated and decisions is not None:
        columns |= {f"probability_{name}": values for name, values in zip(names, probabilities(decisions), strict=True)}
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
            _results(line, table),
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


def importance(found: Importance) -> Table:
    return list(found.table.columns), plain(found.table.to_numpy().tolist())


def _param_cell(candidate: Candidate, name: str) -> Any:
    """It is empty where a candidate has no such parameter."""
    return "null" if name in candidate and candidate[name] is None else candidate.get(name)


def _results(line: Line, table: SearchTable) -> dict[str, Any]:
    """A mean over a dropped candidate's few folds would look comparable, so it has none."""
    finished = not line.dropped or line is table.best
    results: dict[str, Any] = {
        "mean_score": line.mean_score if finished else None,
        **({"smooth_loss": line.smooth[0] if finished else None} if table.is_smooth else {}),
        "selected": line is table.best,
        "converged": line.converged,
        **({"dropped_after": len(line.trials) if line.dropped else None} if table.raced else {}),
    }
    facts = [trial.diagnostics.facts for trial in line.trials]
    for title, (name, summarise) in FACT_COLUMNS.items():
        if name in facts[0]:
            results[title] = float(summarise([one[name] for one in facts]))
    return results | {f"score_{fold}": score for fold, score in enumerate(line.scores)}
