"""`dataset=file`: a comma-separated table with a header, or a LIBSVM file."""

import csv
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_file

from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample
from pipeline.errors import UserError, suggestion

LIBSVM_LINE = re.compile(r"[^\s,]+\s+\d+:\S+")


class _Contents(NamedTuple):
    X: Any
    labels: list[str]
    features: list[str]
    target: str | None


def load_file(path: Path, test_path: Path | None, target: int | str | None) -> Dataset:
    train = _read(path, target)
    spellings = pd.Series(train.labels).groupby(_identities(train.labels)).first()
    classes = spellings.to_numpy(dtype=str)
    sample = Sample(train.X, spellings.index.get_indexer(_identities(train.labels)), classes)
    if test_path is None:
        return Dataset(path.stem, sample, train.features)
    test = _read(test_path, train.target, train.features)
    codes = spellings.index.get_indexer(_identities(test.labels))
    if (codes < 0).any():
        raise UserError(f"{test_path} has the label {test.labels[np.argmin(codes)]!r}, which {path} lacks.")
    return Dataset(path.stem, sample, train.features, Sample(test.X, codes, classes))


def _identities(labels: list[str]) -> NDArray[Any]:
    """Numbers where every label is one, so that +1 and 1.0 are one class and 2 sorts before 10."""
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    return np.array(labels) if numbers.isna().any() else numbers.to_numpy(dtype=float)


def _read(path: Path, target: int | str | None, features: list[str] | None = None) -> _Contents:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}.") from None
    if any(LIBSVM_LINE.match(line) for line in lines[:20]):
        return _read_libsvm(path, lines, features)
    return _read_csv(path, lines, target, features)


def _read_libsvm(path: Path, lines: list[str], features: list[str] | None) -> _Contents:
    try:
        X, _ = load_svmlight_file(str(path), zero_based=True)
    except ValueError as error:
        raise UserError(f"{path} is not valid LIBSVM data: {error}") from None
    features = features or [str(index) for index in range(min(X.indices.min(), 1), X.shape[1])]
    X.resize(X.shape[0], int(features[-1]) + 1)
    labels = [line.split()[0] for line in lines if line.partition("#")[0].strip()]
    return _Contents(X[:, int(features[0]) :].toarray(), labels, features, None)


def _read_csv(path: Path, lines: list[str], target: int | str | None, features: list[str] | None) -> _Contents:
    header, *rows = [row for row in csv.reader(lines) if row] or [[]]
    if len(header) < 2 or not rows or any(len(row) != len(header) for row in rows):
        raise UserError(f"{path} needs a header, and rows with as many comma-separated values.")
    frame = pd.DataFrame(rows, columns=header)
    name = header[-1] if target is None else dict(enumerate(header)).get(target, str(target))  # type: ignore[arg-type]
    features = features or [column for column in header if column != name]
    for column in (name, *features):
        if column not in header:
            raise UserError(f"{path} has no column {column!r}.{suggestion(column, header)}")
    X = frame[features].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    for row, column in np.argwhere(~np.isfinite(X))[:1]:
        value = frame[features[column]][row]
        raise UserError(f"{path}, data row {row + 1}, column {features[column]!r}: {value!r} is not a finite number.")
    return _Contents(np.ascontiguousarray(X), list(frame[name]), features, name)
