"""Whether a matrix can be a Gram matrix: symmetric and positive semidefinite, up to rounding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from solvers.arrays import Floats

# Both are shares of the longest row's length, which is how rounding of the entries reaches an eigenvalue.
ROUNDING = 1e-5  # Entries with six significant digits stay within this.
NOISE = 1e-12  # float64's own rounding, which needs no repair.


class NotMercer(ValueError):
    """The matrix is not symmetric, not positive semidefinite or not finite.

    Examples
    --------
    >>> try:
    ...     DualProblem([[1, 2], [2, 1]], [-1, 1])
    ... except NotMercer:
    ...     print("not a kernel")
    not a kernel
    """


@dataclass(frozen=True)
class MercerCheck:
    asymmetry: float  # The largest |Kᵢⱼ − Kⱼᵢ|.
    smallest_eigenvalue: float  # Of the symmetric part.
    tolerance: float

    @property
    def symmetric(self) -> bool:
        return self.asymmetry <= self.tolerance

    @property
    def valid(self) -> bool:
        return self.symmetric and self.smallest_eigenvalue >= -self.tolerance


def check_mercer(gram: ArrayLike, tolerance: float | None = None) -> MercerCheck:
    """Measure whether a square matrix is symmetric and positive semidefinite, as a Gram matrix must be.

    Parameters
    ----------
    gram
        The matrix.
    tolerance
        The default is what rounding its entries to six digits could explain.

    Returns
    -------
    MercerCheck
        With `valid`, `symmetric`, `asymmetry`, `smallest_eigenvalue` and `tolerance`.

    Examples
    --------
    >>> check = check_mercer([[1, 2], [2, 1]])
    >>> check.valid, round(check.smallest_eigenvalue, 3)
    (False, -1.0)
    """
    matrix = finite_square(gram)
    smallest = linalg.eigvalsh(matrix / 2 + matrix.T / 2, subset_by_index=(0, 0), overwrite_a=True)[0]
    tolerance = ROUNDING * _longest_row(matrix) if tolerance is None else tolerance
    return MercerCheck(_asymmetry(matrix), float(smallest), tolerance)


def made_valid(gram: ArrayLike) -> tuple[Floats, str | None]:
    """The matrix, or a copy with its rounding errors repaired and an account of that. Raises `NotMercer`."""
    matrix = finite_square(gram)
    noise = NOISE * _longest_row(matrix)
    if not noise or (_asymmetry(matrix) <= noise and _has_cholesky_factor(matrix, noise)):
        return matrix, None
    check = check_mercer(matrix)
    if not check.symmetric:
        i, j = np.unravel_index(np.abs(matrix - matrix.T).argmax(), matrix.shape)
        raise NotMercer(
            f"The Gram matrix is not symmetric: row {i}, column {j} holds {matrix[i, j]:.6g}, "
            f"but row {j}, column {i} holds {matrix[j, i]:.6g}."
        )
    if not check.valid:
        raise NotMercer(
            f"The Gram matrix is not positive semidefinite: its smallest eigenvalue is "
            f"{check.smallest_eigenvalue:.6g}, and rounding explains no less than {-check.tolerance:.2g}. "
            "Distances and many similarities are not kernels."
        )
    # One huge row would excuse anything in the others, whose rounding errors are as small as they are.
    lengths = np.sqrt(np.maximum(np.abs(matrix).max(axis=1), noise))
    balanced = check_mercer(matrix / np.outer(lengths, lengths), 100 * ROUNDING * len(matrix) ** 0.5)
    if not balanced.valid:
        raise NotMercer(
            f"The Gram matrix is not symmetric and positive semidefinite in its rows of small values (its smallest "
            f"eigenvalue is {check.smallest_eigenvalue:.6g}), by more than their rounding explains."
        )
    repaired, shift = matrix / 2 + matrix.T / 2, max(-check.smallest_eigenvalue, 0.0)
    repaired[np.diag_indices(len(matrix))] += shift
    steps = [f"it was averaged with its transpose, from which it differed by up to {check.asymmetry:.2g}"]
    if check.asymmetry <= noise:
        steps = []
    if shift > 0:
        steps.append(f"{shift:.2g} was added to its diagonal")
    return repaired, f"The Gram matrix was invalid by rounding, so {' and '.join(steps)}." if steps else None


def finite_square(gram: ArrayLike) -> Floats:
    matrix = np.require(gram, dtype=np.float64, requirements=["C", "W", "E"])
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise NotMercer(f"A Gram matrix must be square, but this one has shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise NotMercer(f"The Gram matrix holds {matrix[row, column]} at row {row}, column {column}.")
    return matrix


def _longest_row(matrix: Floats) -> float:
    return max(float(linalg.norm(row, check_finite=False)) for row in matrix)


def _asymmetry(matrix: Floats) -> float:
    strips = (slice(start, start + 256) for start in range(0, len(matrix), 256))
    return max(float(np.abs(matrix[strip] - matrix[:, strip].T).max()) for strip in strips)


def _has_cholesky_factor(matrix: Floats, shift: float) -> bool:
    """About ten times cheaper than the eigenvalue."""
    shifted = matrix.copy()
    shifted[np.diag_indices(len(matrix))] += shift
    return bool(linalg.lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0)
