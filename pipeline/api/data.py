"""A data file as the command line reads it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.api.keywords import as_keys, composed, given_to, spelled, taking, typed
from pipeline.config import OPTIONS, Config, CVConfig, DatasetConfig
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import inspected, with_rows_inspected
from pipeline.errors import UserError, check_choice, errors_worded
from pipeline.objects import rows_of
from pipeline.results.provenance import digest
from pipeline.support.messages import as_keywords, worded
from pipeline.sweeps.data_description import describe
from pipeline.sweeps.datasets import DATASETS, data_paths, load_dataset
from pipeline.sweeps.settings import resolve

PathLike = str | os.PathLike[str]
KEYS = {key for key in OPTIONS if key.startswith("dataset.")} | {"cv.independent"}
SPELLING = as_keywords(spelled(KEYS) | {"dataset": "kind"})


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """What `read_data` returns, and `nested_cv` takes in place of X and y. `X`, `y` and the others are copies."""

    dataset: Dataset
    config: DatasetConfig
    cv: CVConfig  # With what the columns call for.
    digests: dict[str, str | None]  # Of its files, as they were read.
    given: Config  # Before anything was found.

    @property
    def X(self) -> Any:
        """A DataFrame. Sparse rows stay a sparse matrix, and strings, graphs and sets are a list."""
        X, layout = rows_of(self.dataset.sample.X).for_user(), self.dataset.sample.layout
        if not isinstance(X, np.ndarray):
            return X
        frame = pd.DataFrame(np.asarray(X), columns=layout.features)
        for name, values in layout.categories.items():
            frame[name] = pd.Categorical(
                [values[int(code)] or None for code in frame[name]], [one for one in values if one]
            )
        for at in getattr(X, "catalogues", ()):
            frame[layout.features[at]] = self.dataset.sample.X.texts(at)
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

    def _inspected(self, config: Config) -> tuple[Config, Dataset]:
        """For a study that has the `dataset` keys as they were given. The subgroups' column need not be a feature."""
        by = config.report.by
        if by is None and config.cv == self.given.cv:
            return with_rows_inspected(replace(config, dataset=self.config, cv=self.cv), self.dataset)
        if by is None and (self.config, self.cv) == (self.given.dataset, self.given.cv):
            return with_rows_inspected(config, self.dataset)
        self._check_unchanged()
        return inspected(config, lambda one: load_dataset(one.dataset, by=by))

    def _check_unchanged(self) -> None:
        if any(digest(Path(place)) != known for place, known in self.digests.items()):
            raise UserError("The file must be read once more, but it has changed or is gone. Call read_data again.")

    def __repr__(self) -> str:
        return "\n".join(worded(line, SPELLING) for line in describe(self.dataset))


@taking(KEYS)
def read_data(path: PathLike | Sequence[PathLike] | None = None, *, kind: str = "file", **keywords: Any) -> Data:
    """Read labelled rows from a file, as the command line does.

    A column is given by its name, or by its position from 0. What you leave out is detected, and a file that is
    ambiguous gets an error that names the argument to set.

    Parameters
    ----------
    path
        CSV or similar text, a workbook, Parquet, Feather, JSON, ARFF, LIBSVM, R, SAS, SPSS, Stata, MATLAB or NumPy.
        Several tables are joined on their ids, and each is a block.
    kind
        "file" for a table, or "strings", "graphs", "sets" or "gram". With no path: "openml", or a built-in data set
        such as "iris".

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
    check_choice("kind", kind, DATASETS)
    with errors_worded(SPELLING):
        keys = as_keys(given_to(read_data, {"path": path, **keywords}))
        (given,) = resolve([composed(keys, {"dataset.name": kind})], typed(keys))
        digests = {place: digest(Path(place)) for place in data_paths(given.dataset).values()}
        found, dataset = inspected(given, lambda one: load_dataset(one.dataset), rows=False)
    for warning in dataset.warnings:
        warnings.warn(worded(warning, SPELLING), stacklevel=2)
    return Data(dataset, found.dataset, found.cv, digests, given)
