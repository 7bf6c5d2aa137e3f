"""Sets of vectors, which are also samples from distributions."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.objects.collection import Arrays, Objects, check_starts, size_range, starts_of
from pipeline.support.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Sets(Objects):
    """Set i is `points[starts[i] : starts[i + 1]]`, and is not empty."""

    points: Floats
    starts: Indices

    kind = "sets"

    @classmethod
    def of(cls, values: Any) -> Self:
        parts: list[Floats] = []
        columns: list[Any] = []
        for row, value in enumerate(values):
            if hasattr(value, "columns"):  # DataFrames are matched by name.
                columns = columns or list(value.columns)
                if set(value.columns) != set(columns):
                    raise UserError(f"The set in row {row} has other columns than the first: {list(value.columns)}.")
                value = value[columns]
            try:
                points = np.asarray(value, dtype=np.float64)
            except (ValueError, TypeError):
                raise UserError(f"The set in row {row} is not an array of numbers.") from None
            if points.ndim != 2 or not points.size:
                raise UserError(f"A set needs one row per point, but the one in row {row} has shape {points.shape}.")
            if parts and points.shape[1] != parts[0].shape[1]:
                raise UserError(f"The set in row {row} has {points.shape[1]} columns, the first {parts[0].shape[1]}.")
            parts.append(points)
        if not parts:
            raise UserError("There are no sets.")
        return cls(np.concatenate(parts), starts_of([len(points) for points in parts]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Indices | slice) -> Self:
        return type(self)(self.points[self.point_rows(rows)], starts_of(self.sizes[rows]))

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @property
    def coordinates(self) -> Floats:
        return self.points

    def for_user(self) -> list[Floats]:
        return [points.copy() for points in self.items()]

    def point_rows(self, rows: Indices | slice) -> Indices:
        """Where the points of these sets are."""
        sizes = self.sizes[rows]
        return np.arange(sizes.sum()) + np.repeat(self.starts[:-1][rows] - starts_of(sizes)[:-1], sizes)

    def point_weights(self, weights: Floats | None) -> Floats | None:
        return None if weights is None else np.repeat(weights, self.sizes)

    def check_finite(self, *, allow_missing: bool) -> None:
        wrong = np.isinf(self.points) if allow_missing else ~np.isfinite(self.points)
        if wrong.any():
            point, column = np.argwhere(wrong)[0]
            row = np.searchsorted(self.starts, point, "right") - 1
            raise UserError(f"The set in row {row} holds {self.points[point, column]} in column {column}.")

    def items(self) -> list[Any]:
        return [self.points[start:end] for start, end in itertools.pairwise(self.starts)]

    def contents(self) -> list[bytes]:
        plain = (np.where(np.isnan(points), np.nan, points + 0.0) for points in self.items())
        return [b"".join(sorted(point.tobytes() for point in points)) for points in plain]

    def arrays(self) -> Arrays:
        return {"points": self.points, "starts": self.starts}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        check_starts(arrays["starts"], len(arrays["points"]))
        return cls(arrays["points"], arrays["starts"])

    def summary(self) -> str:
        return size_range(self.sizes, "points")
