"""Data sets from OpenML, which scikit-learn downloads and caches."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.datasets import fetch_openml

from pipeline.data.cells import as_text
from pipeline.data.limits import MAX_ROWS, check_limit
from pipeline.data.table import SparseTable, Table
from pipeline.data.typed import table_of
from pipeline.errors import UserError
from pipeline.support.messages import Setting, listing


def fetch(identifier: int | str, version: int | None, target: int | str | None = None) -> Table | SparseTable:
    """The data set's own targets become the last columns. `target` is the one that the user has named."""
    origin = f"OpenML data set {identifier}"
    which = {"data_id": identifier} if isinstance(identifier, int) else {"name": identifier}
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            # The faster pandas parser fails on nominal attributes whose values are digits.
            bunch = fetch_openml(**which, version=version or "active", parser="liac-arff", n_retries=1)
    except OSError as error:
        raise UserError(
            f"Cannot download {origin} ({error}). Check the connection, or use ", Setting("dataset", "file"), "."
        ) from None
    except ValueError as error:
        raise UserError(
            f"Cannot load {origin}: {error} Check ", Setting("dataset.id"), " and ", Setting("dataset.version"), "."
        ) from None
    check_limit(origin, bunch.data.shape[0], MAX_ROWS, "rows", "Download it, and train on a random sample.")
    targets = list(bunch.target_names or [])
    if len(targets) != 1 and (target is None or sparse.issparse(bunch.data)):
        has = f"the targets {listing(targets)}" if targets else "no target of its own"
        raise UserError(
            f"{origin} has {has}. Name one column with ",
            Setting("dataset.target"),
            "; sparse data needs a single target.",
        )
    if sparse.issparse(bunch.data):
        labels = Table(origin, ["label"], [as_text(bunch.target)], np.arange(len(bunch.target)) + 1, target="label")
        return SparseTable(sparse.csr_matrix(bunch.data, dtype=float), labels)
    table = table_of(bunch.frame[[*bunch.feature_names, *targets]], origin, first_row=1)
    notes = [f"This is id {bunch.details['id']}, version {bunch.details['version']}."]
    notes += [str(warning.message).partition("\n")[0] for warning in caught if warning.category is UserWarning]
    own = table.names[-len(targets) :] if len(targets) > 1 else []
    return replace(table, asides=dict.fromkeys(own, "other targets"), notes=notes)
