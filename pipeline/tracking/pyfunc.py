"""A saved model as an MLflow model. Stored models name this module as their loader, so it must not move."""

import functools
import io
import json
import logging
import os
import platform
import re
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml

from pipeline.data.encoding import positions_in, with_names
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, only_tables, read_chunks
from pipeline.data.table import NameIndex, Table, check_numbers
from pipeline.errors import UserError
from pipeline.learners.core import PREDICTION
from pipeline.learners.model import Model
from pipeline.objects import VECTORS, GramRows, Graphs, Sets, Strings
from pipeline.results.files import write_text
from pipeline.results.saved_model import Description, load_model, saved_columns
from pipeline.support.trust import Untrusted
from pipeline.tasks import find_task
from pipeline.tasks.task import SET, UNUSUAL
from pipeline.tracking.environment import PYTHON_ENV, write_environment

COLUMN_TYPES = {float: "double", str: "string"}
LOADER = "pipeline.tracking.pyfunc"
TRUST_VARIABLE = "KERNELSWEEP_TRUST"
LOG = logging.getLogger("kernelsweep")
REQUEST = "the request"
ANYWAY = "anyway"
POINTS = "points"
PART = re.compile(r"(?P<whole>.+?)(\[\d+\]|\.).*")  # As the columns are named that a list or a record is spread over.
EMPTY_ROW = re.compile(r"^[,;|\t]+\r?$", re.MULTILINE)
_SERVED: dict[str, Layout] = {}  # By the inputs of the signature, which is all that MLflow tells its CSV reader.


def describe_for_mlflow(folder: Path) -> None:
    """Add MLflow's files to a saved model's folder."""
    write_environment(folder)
    write_mlmodel(folder)


def write_mlmodel(folder: Path, **ids: str) -> None:
    """In MLflow's storage format. Its own classes would cost every process that saves a model a second's import."""
    saved = Description.read(folder / "model.json")
    layout = saved.layout
    types = {PREDICTION: COLUMN_TYPES[find_task(saved.task).target.cell_type], SET: "string", UNUSUAL: "boolean"}
    outputs = [
        *map(_column, _set_id(layout)),
        *(_column(name, types.get(name, "double")) for name in saved_columns(folder, saved)),
    ]
    params = [{"name": ANYWAY, "default": False, "shape": None, "type": "boolean"}]
    signature = {"inputs": _inputs(layout), "outputs": outputs, "params": params}
    flavor = {"loader_module": LOADER, "env": {"virtualenv": PYTHON_ENV}, "python_version": platform.python_version()}
    description = {
        "flavors": {"python_function": flavor},
        "signature": {part: schema and json.dumps(schema) for part, schema in signature.items()},
        "mlflow_version": metadata.version("mlflow"),
        "model_uuid": uuid.uuid4().hex,
        "utc_time_created": str(datetime.now(UTC).replace(tzinfo=None)),
    }
    write_text(folder / "MLmodel", yaml.safe_dump(description | ids))


def _column(name: str, kind: str = "any", *, required: bool = True) -> dict[str, Any]:
    return {"type": kind, "name": name, "required": required}


def _inputs(layout: Layout) -> list[dict[str, Any]] | None:
    """None where columns go by position: MLflow would drop any surplus ones, and so hide that they are shifted."""
    if layout.first_index is not None or (layout.kind == GramRows.kind and not layout.has_header):
        return [{"type": "tensor", "tensor-spec": {"dtype": "float64", "shape": [-1, len(layout.features)]}}]
    if layout.kind == Graphs.kind:
        required, optional = ["labels", "edges"], list[str]()
    elif layout.kind == Sets.kind and layout.set_id is None:
        required, optional = [POINTS], []
    elif layout.has_header or layout.set_id is not None:
        wholes = _wholes(layout)
        optional = [name for whole, parts in wholes.items() for name in (whole, *parts)]
        required = [name for name in (*_set_id(layout), *layout.required) if name not in optional]
    else:
        return None
    # With a type such as double, MLflow would refuse a column that pandas has read as whole numbers.
    return [_column(name, required=name in required) for name in (*required, *optional)]


def _wholes(layout: Layout) -> dict[str, list[str]]:
    """The lists and records that the needed features may have come from. A request may have them in either form."""
    parts, required = defaultdict(list), set(layout.required)
    for name in layout.features if layout.kind == VECTORS else ():
        if found := PART.fullmatch(name):
            parts[found["whole"]].append(name)
    known = {*layout.source, *layout.features}
    spread = {whole: names for whole, names in parts.items() if len(names) > 1 or names[0].endswith("]")}
    needed = {whole: [name for name in names if name in required] for whole, names in spread.items()}
    return {whole: names for whole, names in needed.items() if names and whole not in known}


def _set_id(layout: Layout) -> list[str]:
    return [] if layout.set_id is None else [layout.set_id]


@contextmanager
def _as_bad_request() -> Iterator[None]:
    """The server passes on the text of no other error."""
    from mlflow.exceptions import MlflowException
    from mlflow.protos.databricks_pb2 import BAD_REQUEST

    try:
        yield
    except ValueError as error:
        raise MlflowException(str(error), error_code=BAD_REQUEST) from None


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        model, watch = self._model, self._model.watch()
        with _as_bad_request():
            rows = _as_the_model_takes(model_input, model.layout)
            X = model.checked(rows)
            answers = model.assess(X, watch)
            watch.see_foreign(model.count_foreign(X))
            # A client never sees the log. A signature without this parameter leaves it no way to insist.
            if not (params or {}).get(ANYWAY, True):
                watch.check(REQUEST, f'send them as JSON with "params": {{"{ANYWAY}": true}}')
        for warning in watch.warnings(REQUEST):
            LOG.warning(warning)  # `warnings` would show a repeated one only once.
        columns = {name: rows[name].unique() for name in _set_id(model.layout)}
        columns |= model.columns(*answers)
        one_per_row = isinstance(rows, pd.DataFrame) and not _set_id(model.layout)
        return pd.DataFrame(columns, rows.index if one_per_row else None)


def _as_the_model_takes(given: Any, layout: Layout) -> Any:
    if isinstance(given, dict):
        given = pd.DataFrame({name: np.atleast_1d(values) for name, values in given.items()})
    elif isinstance(given, list) and given and all(isinstance(row, dict) for row in given):
        given = pd.DataFrame([{name: np.asarray(cell).item() for name, cell in row.items()} for row in given])
    if not isinstance(given, pd.DataFrame):
        return given.tolist() if layout.kind == Strings.kind and isinstance(given, np.ndarray) else given
    if layout.kind == Sets.kind and layout.set_id is None and list(given.columns) == [POINTS]:
        return [np.asarray(points, dtype=np.float64) for points in given[POINTS]]
    if len(given) == 1 and all(isinstance(cell, list) for cell in given.iloc[0]) and layout.kind != Graphs.kind:
        # MLflow takes columns that all hold texts for one row of lists.
        given = pd.DataFrame(given.iloc[0].to_dict()) if set(given.columns) <= set(layout.features) else given
    if layout.kind == VECTORS and not layout.has_header and given.shape[1] > len(layout.source or layout.features):
        raise UserError(f"The model takes {len(layout.features)} features, but these rows have {given.shape[1]}.")
    return given


def _let_the_server_read_csv(folder: Path, layout: Layout) -> None:
    """MLflow's server has no hook for reading CSV, and pandas misreads some. So wrap its reader."""
    from mlflow.models import Model as MLmodel

    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    if (theirs := getattr(server, "parse_csv_input", None)) is not None:
        _SERVED[repr(MLmodel.load(str(folder)).get_input_schema())] = layout
        if not isinstance(theirs, functools.partial):
            server.parse_csv_input = functools.partial(_read_csv, theirs)


def _read_csv(theirs: Callable[..., pd.DataFrame], csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """As `predict` reads a file. The cells stay text, since the model knows whether "NA" and "007" are categories."""
    if (layout := _SERVED.get(repr(schema))) is None or not isinstance(csv_input, io.StringIO):
        return theirs(csv_input, schema)
    with _as_bad_request():
        table = _table(csv_input.getvalue(), layout)
        if schema is not None and schema.is_tensor_spec():
            values, words = table.numbers(table.names, layout.notation)
            for name, *cells in zip(table.names, values, words, strict=True):
                check_numbers(table, name, *cells)
            return pd.DataFrame(values.T)
        table = with_names(layout, table)
        positions = positions_in(layout, table)
    if layout.set_id is not None and (place := NameIndex(table.names).get(layout.set_id)) is not None:
        positions[layout.set_id] = place
    return pd.DataFrame({name: table.columns[at] for name, at in positions.items()}, dtype=object)


def _table(text: str, layout: Layout) -> Table:
    if empty := EMPTY_ROW.search(text.rstrip(",;|\t\r\n")):
        line = text.count("\n", 0, empty.start()) + 1  # Skipped, it would put the later answers out of step.
        raise UserError(f"Line {line} of {REQUEST} has only empty cells. Remove it.")
    # What pandas writes above columns without names could pass for a row.
    numbered = not layout.has_header and text.partition("\n")[0].strip() == ",".join(
        map(str, range(len(layout.features)))
    )
    is_text = layout.kind == Strings.kind
    header = True if numbered or is_text else None
    options = ReadOptions(
        encoding="utf-8", header=header, expected=layout.header, spaces_split=not is_text, keep_empty=is_text
    )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "request.csv")).write_bytes(text.encode())
        try:
            table = Table.join([only_tables(chunk) for chunk in read_chunks(path, options)])
        except UserError as error:
            raise UserError(str(error).replace(str(path), REQUEST.capitalize())) from None
    return replace(table, origin=REQUEST.capitalize())


def _load_pyfunc(path: str) -> _Predictor:
    trusted = os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()
    try:
        model = load_model(path, trusted)
    except Untrusted as error:
        raise UserError(f"{error} Through MLflow, set the environment variable {TRUST_VARIABLE}.") from None
    _let_the_server_read_csv(Path(path), model.layout)
    return _Predictor(model)
