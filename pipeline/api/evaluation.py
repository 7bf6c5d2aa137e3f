"""A study's final model on labelled rows that came later, as the `evaluate` command scores it."""

import html
import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from pipeline.api.data import Data
from pipeline.api.keywords import as_in_a_config
from pipeline.config import files_of
from pipeline.data import totals
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import encode_numbers, encode_table, notation_in_python
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.python_input import check_finite
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import setting_of
from pipeline.data.test_set import ROLES, with_test_rows
from pipeline.data.typed import table_of
from pipeline.errors import UserError, check_choice, errors_worded
from pipeline.objects import Objects
from pipeline.results import tables
from pipeline.results.breakdown import Rates
from pipeline.results.outputs import OVERWRITE, Output, one_file_of
from pipeline.results.run import Run, data_files
from pipeline.results.wording import describe_evaluation
from pipeline.selection.coverage import Coverage
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import as_keywords, worded
from pipeline.sweeps import evaluate
from pipeline.sweeps.datasets import decimal_mark

KEYWORDS = {
    **{f"dataset.{name}": name for name in ("target", "labels", "positive", "groups", "row_id", "test_overlap")},
    **{f"dataset.{name}": name for name in ("drop_classes", "missing", "not_missing")},
    "dataset.weights": "sample_weight",
    "report.by": "by",
    "search.metric": "metric",
}
SPELLING = as_keywords(KEYWORDS | {OVERWRITE.key: "overwrite"})
TARGET = "dataset.target"


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """What `Study.evaluate` returns: how the final model did on other rows."""

    _evaluated: evaluate.Evaluated

    @property
    def metric(self) -> str:
        """The name of the metric that `score` is about."""
        return self._evaluated.evaluation.metric

    @property
    def score(self) -> Estimate:
        """On these rows: `mean`, and `low` and `high` of its 95% interval."""
        return self._evaluated.evaluation.score

    @property
    def scores(self) -> dict[str, Estimate]:
        """Every metric that is defined on these rows."""
        return self._evaluated.evaluation.scores

    @property
    def nested(self) -> Estimate | None:
        """The study's own estimate of that metric, if the two can be compared."""
        return self._evaluated.evaluation.nested

    @property
    def coverage(self) -> Coverage | None:
        """How often these rows' intervals or sets held the truth."""
        return self._evaluated.found.coverage

    @property
    def failure(self) -> str | None:
        """If the model did clearly worse than that, how."""
        return self._evaluated.found.failure(self._evaluated.nested)

    @property
    def rates(self) -> Rates | None:
        """With two classes: `sensitivity`, `specificity`, `ppv` and `npv`, each with `mean`, `low` and `high`."""
        return self._evaluated.evaluation.rates

    @property
    def rows(self) -> int:
        """How many rows were scored."""
        return self._evaluated.evaluation.rows

    @property
    def warnings(self) -> list[str]:
        """What to read before you trust the score."""
        return self._evaluated.evaluation.warnings

    @property
    def notes(self) -> list[str]:
        """How the rows were read, and which were left out."""
        return self._evaluated.evaluation.notes

    def to_frame(self, table: str = "scores") -> pd.DataFrame:
        """One of its tables.

        Parameters
        ----------
        table
            "scores" for each metric with its interval, "predictions" for the rows that were scored, or "by" for the
            scores of groups or subgroups.

        Returns
        -------
        DataFrame
        """
        check_choice("table", table, ("scores", "predictions", "by"))
        evaluation = self._evaluated.evaluation
        if table == "predictions":
            return tables.as_frame(tables.predictions_on_test_set(self._evaluated.test, bool(evaluation.probability)))
        if table == "scores":
            return tables.scores(self.scores)
        if not evaluation.by:
            raise UserError("These rows have no such table. Evaluate them with groups= or by=.")
        return pd.DataFrame(map(asdict, evaluation.by))

    def report(self, path: str | os.PathLike[str] = "validation.html", *, overwrite: bool = False) -> Path:
        """Write the report.

        Parameters
        ----------
        path
            A name that ends in .html or .docx gives one file. Any other is a folder, which gets all files of the
            `evaluate` command: also evaluation.json, the predictions, Markdown and LaTeX.
        overwrite
            Whether to replace files other than an unchanged report of this model on these rows.

        Returns
        -------
        Path
            That file, or the folder's HTML file.
        """
        target, evaluated, run = Path(path).expanduser(), self._evaluated, self._evaluated.subject.run
        assert run is not None
        inputs = [Path(evaluated.evaluation.data), *data_files(run.config, run.folder)]
        subject = repr([run.record.dataset.fingerprint, run.record.final, evaluated.evaluation.fingerprint])
        with TemporaryDirectory() as draft, errors_worded(SPELLING):
            form = one_file_of(target)
            evaluated.write(Path(draft))
            if form is None:
                Output.within(target, evaluate.AUTHOR, overwrite, inputs, subject).take_all(Path(draft))
                return target / "report.html"
            output = replace(Output.file(target, evaluate.AUTHOR, overwrite, inputs), subject=subject)
            output.take({target.resolve().name: Path(draft, form)})
        return target

    def _lines(self) -> list[str]:
        evaluation, threshold = self._evaluated.evaluation, self._evaluated.subject.model.threshold
        remarks = [f"Warning: {text}" for text in self.warnings if text != self.failure]
        return [*filter(None, [self.failure]), *describe_evaluation(evaluation, threshold), *self.notes, *remarks]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())


def validate(run: Run, X: Any, y: Any, keywords: Mapping[str, Any]) -> Validation:
    if isinstance(X, Data) and X.given.dataset.path is None and y is None:  # There is no file to read again.
        X, y = X.X, X.y
    changes = {key: keywords[name] for key, name in KEYWORDS.items() if keywords[name] is not None}
    per_row = {key: changes[key] for role in ROLES if np.ndim(changes.get(key := setting_of(role).key, 0))}
    changes = {key: as_in_a_config(key, value) for key, value in changes.items() if key not in per_row}
    words = [f"{KEYWORDS[key]}={value!r}" for key, value in changes.items()] + [f"{KEYWORDS[key]}=…" for key in per_row]
    subject = evaluate.Subject(run.place or "the study's final model", run.model, run)
    word = partial(worded, spelling=SPELLING)
    with errors_worded(SPELLING):
        if isinstance(X, Data | str | os.PathLike) or (y is None and _are_files(X)):
            if y is not None or per_row:
                raise UserError("A file has its own labels, groups and weights. Name their columns, or pass X and y.")
            path, options, decimal, changes = _file(X, run, changes)
            files = [*map(str, (path, *options.beside))] if options.beside else str(path)
            call = f"study.evaluate({', '.join([repr(files), *words])})"
            evaluated = evaluate.evaluate(subject, path, options, decimal, changes, call, word)
        else:
            call = f"study.evaluate({', '.join(['X' if y is None else 'X, y', *words])})"
            changes |= {key: KEYWORDS[key] for key in per_row}
            dataset = _given(subject, X, y, {changes[key]: values for key, values in per_row.items()}, changes)
            evaluated = evaluate.scored(subject, dataset, "X", changes, call, word)
    for warning in evaluated.evaluation.warnings:
        warnings.warn(warning, stacklevel=3)
    return Validation(evaluated)


def _are_files(X: Any) -> bool:
    return isinstance(X, list) and bool(X) and all(isinstance(one, str | os.PathLike) and Path(one).suffix for one in X)


def _file(X: Any, run: Run, changes: dict[str, Any]) -> tuple[Path, ReadOptions, str | None, dict[str, Any]]:
    """What `read_data` returns is read again, since its columns must be encoded as the training rows' were."""
    layout = run.model.layout
    path, *beside = (Path(one).expanduser() for one in files_of(X.given.dataset.path if isinstance(X, Data) else X))
    files = ReadOptions(expected=layout.header, beside=tuple(beside))
    if not isinstance(X, Data):
        return path, files, None, changes
    given, read = X.given.dataset, X.dataset.sample.layout
    if X.dataset.test is not None:
        raise UserError("This data has a test set of its own, so it is unclear which rows to score. Read only those.")
    X._check_unchanged()
    keys = {f"dataset.{name}": getattr(given, name) for name in ("labels", "drop_classes", "missing", "not_missing")}
    keys |= {setting_of(role).key: X.dataset.roles[role] for role in ROLES if getattr(given, role, None) is not None}
    if read.has_header and (given.target is not None or layout.target is None):
        keys[TARGET] = read.target
    if not isinstance(given.positive, list) and str(given.positive) != run.record.dataset.positive:
        keys["dataset.positive"] = given.positive
    reading = {name: getattr(given, name) for name in ("separator", "encoding", "header", "skip_rows", "sheet")}
    changes = {key: value for key, value in keys.items() if value is not None} | changes
    return path, replace(files, **reading, transpose=bool(given.transpose)), decimal_mark(given.decimal), changes


def _given(subject: evaluate.Subject, X: Any, y: Any, columns: dict[str, Any], changes: dict[str, Any]) -> Dataset:
    """`columns` holds values for each row, by the names that `changes` gives them."""
    if "dataset.labels" in changes:
        raise UserError("labels= names the file of another file's labels. Pass these rows' labels as y.")
    if y is None and not isinstance(X, pd.DataFrame):
        raise UserError("evaluate needs the labels as y, unless it is given a file or a DataFrame that holds them.")
    if y is not None and TARGET in changes:
        raise UserError("y and target= each give the labels. Leave one of them out.")
    model = subject.model
    named = {TARGET: "the labels"} if y is not None and model.layout.target is None else {}
    dataset = subject.expected(changes | named)
    layout = dataset.sample.layout
    target, remarks = changes.get(TARGET) or layout.target or "the labels", Remarks.on(layout, None)
    if y is None and target not in map(str, X.columns):
        raise UserError(f"X has no column {target!r}. Pass the labels as y, or name their column as target=.")
    rows = model.checked(X.drop(columns=target, errors="ignore") if y is None else X)
    size = rows.shape[0]
    frame = X if isinstance(X, pd.DataFrame) and len(X) == size else pd.DataFrame(index=range(size))
    if y is None and frame is not X:
        raise UserError("An example spans several rows of X, so pass a label for each as y.")
    if not isinstance(frame.index, pd.RangeIndex) and not {"index", *frame.index.names} & set(frame.columns):
        frame = frame.reset_index()  # It may name the subjects.
    if y is not None:
        frame = frame.assign(**{target: _per_row("y", y, size)})
    frame = frame.assign(**{name: _per_row(name, values, size) for name, values in columns.items()})
    table = table_of(frame.rename(columns={target: layout.target or target}), "X")
    kept, summed = totals.examples_among(table, isinstance(rows, pd.DataFrame))
    remarks.notes |= {f"Left out {phrase}.": None for phrase in summed}
    notation = layout.notation
    if isinstance(rows, pd.DataFrame):  # As the model reads it, but with any further markers.
        encoder, cells = replace(model.layout, notation=notation), table_of(rows, "X").take(kept)
        notation = notation_in_python(encoder, cells, remarks.decimals)
        rows = encode_table(encoder, cells, notation, remarks.surprises, rows.iloc[kept])
    elif not isinstance(rows, Objects):
        check_finite(rows := encode_numbers(layout, rows.astype(np.float64)), layout, allow_missing=True)
    return with_test_rows(dataset, Batch(rows, replace(table.take(kept), target=target), notation, kept), remarks, "X")


def _per_row(name: str, values: Any, size: int) -> Any:
    """By position, whatever its index."""
    if np.shape(values) not in ((size,), (size, 1)):
        raise UserError(f"{name} needs one value for each of the {size:,} rows, but has shape {np.shape(values)}.")
    return pd.Series(np.ravel(np.asarray(values, dtype=object))).infer_objects().to_numpy()
