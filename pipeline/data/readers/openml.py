"""Data sets from OpenML, which scikit-learn downloads and caches."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.datasets import fetch_openml

from pipeline.data.limits import MAX_ROWS, check_limit
from pipeline.data.table import SparseTable, Table, text_of
from pipeline.errors import UserError


def fetch(identifier: int | str, version: int | None) -> Table | SparseTable:
    """The data set's own target becomes the last column."""
    origin = f"OpenML data set {identifier}"
    which = {"data_id": identifier} if isinstance(identifier, int) else {"name": identifier}
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            # The faster pandas parser fails on nominal attributes whose values are digits.
            bunch = fetch_openml(**which, version=version or "active", parser="liac-arff", n_retries=1)
    except OSError as error:
        raise UserError(f"Cannot download {origin} ({error}). Check the connection, or use dataset=file.") from None
    except ValueError as error:
        raise UserError(f"Cannot load {origin}: {error} Check dataset.id and dataset.version.") from None
    check_limit(origin, bunch.data.shape[0], MAX_ROWS, "rows", "Download it, and train on a random sample.")
    if sparse.issparse(bunch.data):
        labels = np.array([text_of(label) for label in bunch.target], dtype=object)
        return SparseTable(origin, sparse.csr_matrix(bunch.data, dtype=float), labels, np.arange(len(labels)) + 1)
    table = Table.of_frame(bunch.frame[[*bunch.feature_names, *bunch.target_names]], origin, first_row=1)
    table.notes.append(f"This is id {bunch.details['id']}, version {bunch.details['version']}.")
    table.notes.extend(str(warning.message).partition("\n")[0] for warning in caught if warning.category is UserWarning)
    return table
