"""The rows and labels that are passed to `nested_cv`, read and inspected as a file is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from pipeline.api.data import Data
from pipeline.api.estimator import as_names, groups_of, one_per_row, weights_of
from pipeline.api.keywords import Keys
from pipeline.config import Config
from pipeline.data import python_input
from pipeline.data.cells import POINT, as_text
from pipeline.data.columns import Choices, Features
from pipeline.data.dataset import Dataset
from pipeline.data.decimals import Decimals
from pipeline.data.inspection import inspected
from pipeline.data.kinds.vector_files import assemble
from pipeline.data.layout import Layout
from pipeline.data.limits import check_shape
from pipeline.data.roles import Roles, label_table
from pipeline.data.sample import Numbers, Sample
from pipeline.data.table import Table, distinct_names
from pipeline.data.tags import SUBGROUP, check_subgroups
from pipeline.data.typed import table_of
from pipeline.errors import UserError
from pipeline.objects import VECTORS, Sets, Strings
from pipeline.selection.own_input import UNREADABLE, takes_table
from pipeline.selection.resampling import Listed
from pipeline.support.messages import series
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.datasets import instructions_of

INDEX = "the index"


def inspected_rows(config: Config, kind: str, X: Any, y: Any, groups: Any, weights: Any) -> tuple[Config, Dataset]:
    """With the settings of what was found. `groups` and `weights` have a value for each row."""
    if y is None:
        raise UserError("nested_cv needs the labels as y, unless it is given what read_data returns.")
    if weights is not None and config.dataset.weights is not None:
        raise UserError("weights= and sample_weight= each give the rows' weights. Leave one of them out.")
    if (by := config.report.by) is not None:
        if not isinstance(X, pd.DataFrame) or by not in X.columns:
            raise UserError(f"by={by!r} is not a column of X. Name one of a DataFrame, or give a value for each row.")
        config = config.changed({"report.by": str(by)})
    given, steps = GivenRows.of(X, y, kind, weights, groups), config.preprocess
    if takes_table(build_search(config, kind).learner, steps.function, steps.as_given):
        given = given.leaving_text()
    config, dataset = inspected(config, given.read)
    if len(dataset.rows) < len(given.y) and any(isinstance(cv, Listed) for cv in (config.cv.outer, config.cv.inner)):
        raise UserError(f"The listed folds count all rows, but {series(dataset.exclusions)} would be left out.")
    return config, dataset


def inspected_data(config: Config, data: Data, keys: Keys, *per_row: Any) -> tuple[Config, Dataset]:
    """`keys` are those that `nested_cv` was given."""
    about_data = {key: value for key, value in keys.items() if key.startswith("dataset.")}
    task, positive = about_data.pop("dataset.task", None), about_data.pop("dataset.positive", None)
    if about_data or any(values is not None for values in per_row):
        raise UserError(
            "What read_data returns has its own labels, groups and weights, and its columns are settled. Name them "
            "there, or pass data.X and data.y with yours."
        )
    if task not in (None, data.dataset.sample.task):
        raise UserError(f"This data was read for {data.dataset.sample.task}. Give task={task!r} to read_data.")
    if positive is not None and data.dataset.merged:
        raise UserError("read_data has merged the labels by its own positive=, so leave it out here.")
    config, dataset = data._inspected(config)
    if positive is None:
        return config, dataset
    return config.changed({"dataset.positive": positive}), replace(dataset, positive=None)


def with_subgroups(dataset: Dataset, values: Any, given_rows: int | None) -> Dataset:
    """`values` has one for each of the rows that were given, or else for each that `read_data` has kept."""
    names = as_names("by", values, given_rows or len(dataset.sample))
    check_subgroups(names := names[dataset.rows] if given_rows else names, "by")
    return replace(dataset, sample=replace(dataset.sample, tags={**dataset.sample.tags, SUBGROUP: names}))


@dataclass(frozen=True, eq=False)
class GivenRows:
    table: Table  # The columns of X if it is a table, then the target, then any index that may name subjects or times.
    y: NDArray[Any]
    weights: Any
    groups: Any
    others: tuple[Any, Layout] | None  # X and its layout, if it is sparse or holds objects.

    @classmethod
    def of(cls, X: Any, y: Any, kind: str, weights: Any, groups: Any) -> Self:
        others = None if kind == VECTORS and not sparse.issparse(X) else _without_columns(X, kind)
        table = _table(X) if others is None else Table("X", [], [], np.arange(others[0].shape[0]), "row")
        target = pd.Series(y) if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) else _as_series(y)
        labels = one_per_row("y", target, len(table))
        index = X.index.to_frame(index=False) if isinstance(X, pd.DataFrame) and _says_something(X.index) else None
        table = _with_columns(table, target.to_frame(getattr(y, "name", None) or "y"), None)
        table = replace(table, target=table.names[-1])
        if index is not None:
            table = _with_columns(table, index.set_axis([name or "index" for name in X.index.names], axis=1), INDEX)
        return cls(table, labels, weights, groups, others)

    def leaving_text(self) -> Self:
        """For a pipeline that reads the table itself: text that we cannot encode is its business."""
        table, reasons = self.table, dict[str, str]()
        names = table.names[: table.positions[str(table.target)]]
        for name in (name for name in names if table[name].dtype == object):
            try:
                reasons |= _left_out(table, [name])
            except UserError:
                reasons[name] = UNREADABLE
        table = replace(table, asides=table.asides | {name: why for name, why in reasons.items() if why == UNREADABLE})
        rest = [name for name in names if table[name].dtype != object]
        if (
            not reasons
            or len(reasons) + len(rest) < len(names)
            or len(reasons := reasons | _left_out(table, rest)) < len(names)
        ):
            return replace(self, table=table)
        # With no feature at all, the texts tell the rows apart.
        texts = [as_text(table[name]) for name in names if name not in rest]
        layout = Layout([], source=names, has_header=table.has_header, kind=Strings.kind)
        others = Strings.of(["\t".join(row) for row in zip(*texts, strict=True)]), layout
        return replace(self, table=replace(table, asides=table.asides | reasons), others=others)

    def read(self, config: Config) -> Dataset:
        asked, table = replace(instructions_of(config.dataset), by=config.report.by), self.table
        if asked.task is None and self.y.dtype.kind == "f" and (np.nan_to_num(self.y) % 1).any():
            asked = replace(asked, task=None if table.target in table.nominal else Numbers())  # As in scikit-learn.
        if self.others is None:
            dataset = self._without_additions(assemble("data", table, asked))
        else:
            if asked.blocks or asked.confounds or asked.text is not None or asked.molecules is not None:
                keywords = "blocks=, confounds=, text= and molecules="
                raise UserError(f"{keywords} name columns, so X must be a DataFrame or an array.")
            (X, layout), roles = self.others, Roles.of(table, asked, has_features=False)
            dataset = label_table("data", table, asked, roles)
            X = X if len(dataset.rows) == len(table) else X[dataset.rows]
            sample = replace(dataset.sample, X=X, layout=replace(layout, merged=dataset.merged))
            left_out = {name: "dropped" if name not in roles.others else table.asides[name] for name in layout.source}
            dataset = replace(dataset, sample=sample, left_out=left_out)
        sample, rows = dataset.sample, dataset.rows
        if len(sample.classes) and not dataset.merged:
            sample = _with_labels(sample, self.y[rows])
        if self.weights is not None:
            sample = replace(sample, weights=weights_of(self.weights, len(table))[rows])
        if self.groups is not None:
            groups, tags = groups_of(self.groups, len(table))
            sample = replace(sample, groups=groups[rows], tags={**sample.tags, **{k: v[rows] for k, v in tags.items()}})
        return replace(dataset, sample=sample)

    def _without_additions(self, dataset: Dataset) -> Dataset:
        """The model takes rows as X had them."""
        layout, given = dataset.sample.layout, self.table.names[: self.table.positions[str(self.table.target)]]
        layout = replace(layout, source=[] if given == layout.features else given, target=None)
        left_out = {name: reason for name, reason in dataset.left_out.items() if reason != INDEX}
        return replace(dataset, sample=replace(dataset.sample, layout=layout), left_out=left_out)


def _left_out(table: Table, names: list[str]) -> dict[str, str]:
    features = Features(table, POINT, Decimals(), Choices())
    features.encode(names)
    return features.left_out


def _table(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        check_shape("X", *X.shape)
        if X.empty:
            raise UserError(f"X has {len(X):,} rows and {X.shape[1]:,} columns, so there is nothing to learn from.")
        return table_of(X, "X")
    X = check_array(X, ensure_all_finite=False, dtype=object if np.asarray(X).dtype.kind in "OU" else "numeric")
    check_shape("X", *X.shape)
    if X.dtype == object:  # As DataFrame.to_numpy() gives for numbers beside texts.
        return replace(table_of(pd.DataFrame(X), "X"), has_header=False, header=None)
    return Table("X", list(map(str, range(X.shape[1]))), list(X.T), np.arange(len(X)), "row", has_header=False)


def _without_columns(X: Any, kind: str) -> tuple[Any, Layout]:
    if kind != VECTORS:
        objects, layout = python_input.training_objects(X, kind)
        if isinstance(objects, Sets):
            objects.check_finite(allow_missing=True)
        return objects, layout
    check_shape("X", *X.shape, is_sparse=True)
    X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    layout = python_input.numeric_layout(X, X.shape[1])
    python_input.check_finite(X, layout, allow_missing=True)
    return X, layout


def _as_series(y: Any) -> pd.Series:
    values = np.asarray(y, dtype=object if isinstance(y, list) else None)
    return pd.Series(column_or_1d(values)).infer_objects()


def _says_something(index: pd.Index) -> bool:
    """Distinct whole numbers are where the rows once stood."""
    return not (index.dtype.kind in "iu" and index.is_unique)


def _with_columns(table: Table, frame: pd.DataFrame, reason: str | None) -> Table:
    """`reason` says why they are no features."""
    added = table_of(frame, table.origin)
    names = distinct_names([*table.names, *added.names])[0]
    renamed = dict(zip(added.names, names[len(table.names) :], strict=True))
    return replace(
        table,
        names=names,
        columns=[*table.columns, *added.columns],
        header=None,
        nominal=table.nominal | {renamed[name] for name in added.nominal},
        asides=table.asides | (dict.fromkeys(renamed.values(), reason) if reason else {}),
    )


def _with_labels(sample: Sample, y: NDArray[Any]) -> Sample:
    """The classes as the caller wrote them, in scikit-learn's order. Labels of mixed types stay text."""
    first = pd.Series(y[np.unique(sample.y, return_index=True)[1]]).infer_objects()
    if pd.api.types.infer_dtype(first) not in ("string", "integer", "floating", "boolean"):
        return sample
    classes, codes = np.unique(first.to_numpy(y.dtype if y.dtype != object else None), return_inverse=True)
    return replace(sample, y=codes[sample.y], classes=classes)
