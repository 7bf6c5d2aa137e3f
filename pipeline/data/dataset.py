"""A named data set, with an optional test set and an account of how it was read."""

import hashlib
import json
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from pipeline.data.sample import Sample
from pipeline.data.stems import Stem
from pipeline.data.table import Table
from pipeline.objects import Objects, rows_of
from pipeline.support.arrays import Indices

MARKED_COLUMNS = 64  # Half from each end.


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    sample: Sample
    rows: Indices  # Each sample row's position among the data rows as read.
    test: Sample | None = None
    test_rows: Indices | None = None
    unlabelled_test_rows: int = 0  # Left out of `test`, as are those of a dropped class.
    roles: dict[str, str] = field(default_factory=dict)  # The columns for groups, weights, time, ids and so on.
    stem: Stem | None = None  # `dataset.stem`, for the groups of test rows.
    left_out: dict[str, str] = field(default_factory=dict)  # Columns, each with the reason.
    dropped_classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)  # The rows that were left out, as noun phrases.
    blank_labels: dict[str, int] = field(default_factory=dict)  # What stood for no label, and in how many rows.
    has_totals: bool = False  # Whether rows of totals were left out, here or in the test set.
    unit: str | None = None  # If a numeric target's cells were written with one.
    positive: str | None = None  # The class that the labels listed as positive became.
    merged: dict[str, str] = field(default_factory=dict)  # For the layout, which is made later.
    unused: Table | None = None  # The columns that are neither features nor the target, for a user's own pipeline.
    test_table: Table | None = None  # The test rows' cells but for numeric features, for the same.
    table: Table | None = None  # All columns of the sample's rows, until they have been inspected.
    findings: dict[str, str] = field(default_factory=dict)  # By the key that the inspection set: why it did.

    @property
    def missing_values(self) -> int:
        X = rows_of(self.sample.X).coordinates
        return int(np.isnan(X).sum()) if isinstance(X, np.ndarray) else 0


def fingerprint(sample: Sample) -> str:
    """A hash of the values and labels in their order. It does not depend on how the file was saved."""
    categories = list(sample.layout.categories.values())
    digest = hashlib.sha256(json.dumps([sample.X.shape, sample.names, categories]).encode())
    X = sample.X
    if isinstance(X, Objects):
        arrays = [np.frombuffer(hashlib.sha256(content).digest(), np.uint8) for content in X.contents()]
    else:
        arrays = [X.data, X.indices.astype("<i8"), X.indptr.astype("<i8")] if sparse.issparse(X) else [X + 0.0]
    for array in (*arrays, sample.y, sample.weights, sample.groups, sample.times):
        if array is not None and array.dtype.kind == "f":
            array = np.where(np.isnan(array), np.nan, array)  # NaN has many bit patterns.
        digest.update(b"|" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def column_marks(sample: Sample) -> list[str]:
    """Short hashes of some columns. Two tables that share one, and their labels, are about the same rows."""
    if not isinstance(sample.X, np.ndarray):
        return []
    width = sample.X.shape[1]
    columns = (sample.X[:, at] for at in range(width) if min(at, width - 1 - at) < MARKED_COLUMNS // 2)
    varied = (np.nan_to_num(column) + 0.0 for column in columns if len(np.unique(column[:1000])) > 1)
    return [hashlib.sha256(column.data).hexdigest()[:8] for column in varied]
