"""A data file as the command line reads it."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.config import Config, CVConfig, DatasetConfig, ReportConfig, given
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import inspected, with_rows_inspected
from pipeline.errors import UserError, check_choice, checked_flag, errors_worded, listed
from pipeline.objects import rows_of
from pipeline.results.provenance import digest
from pipeline.support.messages import as_keywords, worded
from pipeline.sweeps.data_description import describe
from pipeline.sweeps.datasets import (
    DATASET_KEYS,
    check_dataset,
    data_paths,
    load_dataset,
    with_absolute_paths,
)

Column = int | str | None
File = str | os.PathLike[str] | None
KINDS = ("file", "strings", "graphs", "sets", "gram")
SPELLING = as_keywords(
    {f"dataset.{key}": key for key in vars(DatasetConfig())} | {"dataset": "kind", "cv.independent": "independent"}
)


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """What `read_data` returns, and `nested_cv` takes in place of X and y. `X`, `y` and the others are copies."""

    dataset: Dataset
    config: DatasetConfig
    digests: dict[str, str | None]  # Of its files, as they were read.
    given: Config  # Before anything was found.

    @property
    def X(self) -> Any:
        """A DataFrame. Sparse rows stay a sparse matrix, and strings, graphs and sets are a list."""
        X, layout = rows_of(self.dataset.sample.X).for_user(), self.dataset.sample.layout
        if not isinstance(X, np.ndarray):
            return X
        frame = pd.DataFrame(X, columns=layout.features)
        for name, values in layout.categories.items():
            frame[name] = pd.Categorical(
                [values[int(code)] or None for code in frame[name]], [one for one in values if one]
            )
        return frame

    @property
    def y(self) -> NDArray[Any]:
        """The labels, as the file spells them, or for regression the numbers."""
        return self.dataset.sample.labels

    @property
    def rows(self) -> NDArray[Any]:
        """Each row's position among all data rows of the file. A fold's `test_rows` are such positions."""
        return self.dataset.rows.copy()

    @property
    def groups(self) -> NDArray[Any] | None:
        """A number for each row's group."""
        return None if (groups := self.dataset.sample.groups) is None else groups.copy()

    @property
    def weights(self) -> NDArray[Any] | None:
        """Each row's weight."""
        return None if (weights := self.dataset.sample.weights) is None else weights.copy()

    def _inspected(self, cv: CVConfig, by: Column) -> tuple[Config, Dataset]:
        """For a study with these folds. The subgroups' column need not be a feature."""
        cv = replace(cv, independent=cv.independent or self.given.cv.independent)
        config = Config(self.given.dataset, cv=cv, report=ReportConfig(by=by))
        if by is None and (cv == self.given.cv or self.config == config.dataset):
            return with_rows_inspected(replace(config, dataset=self.config), self.dataset)
        if any(digest(Path(place)) != known for place, known in self.digests.items()):
            raise UserError("The file must be read once more, but it has changed or is gone. Call read_data again.")
        return inspected(config, lambda one: load_dataset(one.dataset, by=by))

    def __repr__(self) -> str:
        return "\n".join(worded(line, SPELLING) for line in describe(self.dataset))


def read_data(
    path: str | os.PathLike[str],
    *,
    kind: str = "file",
    target: Column = None,
    task: str | None = None,
    positive: Any = None,
    groups: Column = None,
    stem: Any = None,
    weights: Column = None,
    time: Column = None,
    folds: Column = None,
    row_id: Column = None,
    text: Column = None,
    set: Column = None,
    labels: File = None,
    test_path: File = None,
    test_labels: File = None,
    test_where: Any = None,
    test_overlap: str | None = None,
    drop: Any = None,
    keep: Any = None,
    categorical: Any = None,
    drop_classes: Any = None,
    missing: Any = None,
    not_missing: Any = None,
    ignore_case: Any = None,
    drop_totals: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    sheet: Column = None,
    transpose: bool | None = None,
    independent: bool = False,
) -> Data:
    """Read labelled rows from a file, as the command line does.

    A column is given by its name, or by its position from 0. What you leave out is detected, and a file that is
    ambiguous gets an error that names the argument to set.

    Parameters
    ----------
    path
        CSV or similar text, a workbook, Parquet, Feather, JSON, ARFF, LIBSVM, R, SAS, SPSS, Stata, MATLAB or NumPy.
    kind
        "file" for a table, or "strings", "graphs", "sets" or "gram".
    target
        The column to predict. The default is the last one.
    task
        "classification" or "regression". By default it follows from the target's values.
    positive
        The positive class, or a list of labels to set against all others.
    groups
        The column of subjects, whose rows are never divided between training and testing. By default it is found.
    stem
        Which parts of those ids name the subject, as in a slice: `[0, -1]` makes 300_1 and 300_2 one subject.
    weights
        The column of row weights.
    time
        The column of numbers or dates that orders the rows.
    folds
        The column that prescribes the outer folds.
    row_id
        A column to copy into the table of predictions.
    text
        For strings: the column that holds them.
    set
        For sets: the column of their ids.
    labels
        A separate file of labels.
    test_path
        A test file, on which the final model is scored once.
    test_labels
        A separate file of the test file's labels.
    test_where
        "column=value", or a list of such conditions. Those rows become the test set.
    test_overlap
        "keep" also scores the test rows that are copies of training rows or of their groups. The default is "drop".
    drop
        Columns to leave out.
    keep
        Columns to use although they look like identifiers, or as if they gave the target away.
    categorical
        Columns to treat as categories.
    drop_classes
        Labels whose rows are left out.
    missing
        Further markers of a missing value, such as -999. `{"education": 99}` ties one to a column.
    not_missing
        Usual markers, such as "NA", that are a class, a group or a category in this file; or a real 999.
    ignore_case
        Columns in which words that differ only in case or spacing are one. By default they are found.
    drop_totals
        False keeps a row that looks like the totals or means of the others.
    separator
        A character, or "comma", "semicolon", "tab", "bar" or "space".
    decimal
        "point" or "comma".
    encoding
        The encoding of a text file, such as "cp1251".
    header
        Whether the first row names the columns.
    skip_rows
        How many lines stand above the table.
    sheet
        A workbook's sheet or an R file's table, by its name or its position from 0.
    transpose
        Whether each column of the file is an example, and each row a feature.
    independent
        True says that the rows are independent, so that subjects, copies and an order in time are not looked for.

    Returns
    -------
    Data
        To give to `nested_cv`. Print it to see how the file was understood.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    >>> read_data("wine.csv", target="target").X.shape
    (178, 13)
    """
    keys = {name: dataset_key(name, value) for name, value in locals().items() if name not in ("kind", "independent")}
    check_choice("kind", kind, KINDS)
    config = with_absolute_paths(DatasetConfig(kind, **keys))
    if unused := sorted(given(config).keys() - DATASET_KEYS[kind]):
        owners = " or ".join(repr(name) for name in KINDS if unused[0] in DATASET_KEYS[name])
        raise UserError(f"{unused[0]}= is not used by kind={kind!r}. It belongs to {owners}.")
    with errors_worded(SPELLING):
        check_dataset(config)
        digests = {place: digest(Path(place)) for place in data_paths(config).values()}
        as_given = Config(config, cv=CVConfig(independent=checked_flag("independent", independent)))
        found, dataset = inspected(as_given, lambda one: load_dataset(one.dataset), rows=False)
    for warning in dataset.warnings:
        warnings.warn(worded(warning, SPELLING), stacklevel=2)
    return Data(dataset, found.dataset, digests, as_given)


def dataset_key(name: str, value: Any) -> Any:
    """`missing={"age": [98, 99]}` is `["age=98", "age=99"]`."""
    if name == "missing" and isinstance(value, dict):
        return [f"{column}={marker}" for column, markers in value.items() for marker in listed(markers)]
    return as_in_a_config(value)


def as_in_a_config(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value
