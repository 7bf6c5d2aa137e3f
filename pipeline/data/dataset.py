"""A named data set, with an optional test set."""

import hashlib
import json
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from pipeline.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    sample: Sample
    features: list[str]
    test: Sample | None = None
    warnings: list[str] = field(default_factory=list)


def fingerprint(sample: Sample) -> str:
    """A hash of the values and labels in their order. It does not depend on the file's name or layout."""
    digest = hashlib.sha256(json.dumps([sample.X.shape, sample.names]).encode())
    X = sample.X
    arrays = [X.data, X.indices.astype("<i8"), X.indptr.astype("<i8")] if sparse.issparse(X) else [X]
    for array in (*arrays, sample.codes, sample.weights, sample.groups):
        digest.update(b"|" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
