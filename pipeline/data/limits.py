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
