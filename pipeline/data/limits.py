"""The largest inputs that a study accepts. Beyond them it would run for days or exhaust memory."""

from pipeline.errors import UserError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000  # In a table, also after one-hot encoding.
MAX_MATRIX_VALUES = 30_000**2
MAX_SPARSE_COLUMNS = 5_000_000
MAX_CATEGORIES = 1000  # Per column.
MAX_CLASSES = 200


def check_limit(origin: str, count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise UserError(f"{origin} has more than {limit:,} {what}, which is the limit. ", remedy)


def check_rows(origin: str, count: int) -> None:
    check_limit(origin, count, MAX_ROWS, "rows", "Train on a random sample of them.")


def check_shape(origin: str, rows: int, features: int, *, is_sparse: bool = False) -> None:
    check_rows(origin, rows)
    if is_sparse:
        check_limit(origin, features, MAX_SPARSE_COLUMNS, "features", "Leave some out.")
    else:
        check_limit(origin, features, MAX_COLUMNS, "features", "Each row must be one example.")
        check_limit(
            origin, rows * features, MAX_CELLS, "cells", "If most are 0, use LIBSVM's format or pass a sparse matrix."
        )


def check_matrix(origin: str, rows: int, columns: int) -> None:
    """One of the columns may name the rows."""
    check_limit(origin, rows * (columns - 1), MAX_MATRIX_VALUES, "values", "Use fewer rows.")
