"""Kernels on vectors and histograms."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from pipeline.errors import UserError
from pipeline.kernels.computing import elementwise
from pipeline.kernels.computing.measures import DotProducts, SquaredDistances
from pipeline.kernels.computing.monomials import monomial_features
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.parameters import Grid
from pipeline.kernels.prior import Priors
from pipeline.support.arrays import Floats, Indices

MAX_DEGREE = 100
DEFAULT_SCALES = (0.125, 0.25, 0.5, 1, 2, 4)


class DotProductKernel(Kernel):
    """(γ⟨x, z⟩ + offset)^degree. An unset γ is 1, except in a search, which takes it from the training rows."""

    gamma: Grid | None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            self._check("gamma")

    @abstractmethod
    def _shape(self) -> tuple[float, int]:
        """The offset and the degree."""

    def feature_map(self, X: Any) -> pd.DataFrame:
        """φ(X), with one named column per monomial: φ(X)·φ(Z)ᵀ is the kernel's matrix."""
        offset, degree = self._shape()
        return monomial_features(X, degree, offset, self._single("gamma", 1.0))

    def base_matrices(self) -> set[Hashable]:
        return {DotProducts}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        elementwise.polynomial(*pairs.lookup(DotProducts, rows), self._single("gamma", 1.0), *self._shape(), out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        norms = pairs.left_squared_norms[None]
        out = np.empty_like(norms)
        elementwise.polynomial(norms, np.arange(1), self._single("gamma", 1.0), *self._shape(), out)
        return out[0]

    def resolved(self, priors: Priors) -> Self:
        changes: dict[str, Any] = {"gamma": priors.gamma} if self.gamma is None else {}
        return replace(self, **changes)


@dataclass(frozen=True, repr=False)
class Linear(DotProductKernel):
    """The linear kernel, γ⟨x, z⟩.

    Parameters
    ----------
    gamma
        γ. Unless given, it is 1, and in a search 1 / (mean squared norm of the training rows).

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 1]]).item()
    5.0
    """

    gamma: Grid | None = None

    name = "linear"
    default_grid = {}

    def _shape(self) -> tuple[float, int]:
        return 0.0, 1


@dataclass(frozen=True, repr=False)
class Polynomial(DotProductKernel):
    """The polynomial kernel, (γ⟨x, z⟩ + offset)^degree.

    Parameters
    ----------
    degree
        A whole number.
    offset
        0 gives the homogeneous kernel.
    gamma
        γ. Unless given, it is 1, and in a search 1 / (mean squared norm of the training rows).

    Examples
    --------
    >>> Polynomial(degree=2, offset=1)([[1, 2]], [[3, 1]]).item()
    36.0
    """

    degree: Grid = 2
    offset: Grid = 1.0
    gamma: Grid | None = None

    name = "polynomial"
    default_grid = {"degree": (2, 3, 4), "offset": (0, 1)}
    smoother_when_larger = ("offset",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("degree", whole=True, most=MAX_DEGREE)
        self._check("offset", allow_zero=True)

    def _shape(self) -> tuple[float, int]:
        return self._single("offset"), self._single("degree")


class DistanceKernel(Kernel):
    """A function of ‖x − z‖ with a width: absolute if given, else from `scale` times the median distance."""

    width: ClassVar[str]  # The name of the absolute parameter.
    width_power: ClassVar[int]  # That parameter is a distance to this power.
    scale: Grid | None

    def __post_init__(self) -> None:
        if self.scale is not None:
            self._check("scale")
        absolute = getattr(self, self.width) is not None
        if absolute:
            self._check(self.width)
        object.__setattr__(self, "scale", None if absolute else self.scale or 1.0)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.ones(pairs.left.shape[0])

    def resolved(self, priors: Priors) -> Self:
        return self if self.scale is None else self._with_width(priors.median_distance_by(self.measure))

    def base_matrices(self) -> set[Hashable]:
        return {self.measure}

    def _with_width(self, prior: float) -> Self:
        return self._with_own({self.width: (self._single("scale") * prior) ** self.width_power})

    def _with_own(self, changes: dict[str, Any]) -> Self:
        """A new scale replaces an absolute width, which would otherwise overrule it."""
        return super()._with_own(changes if changes.get("scale") is None else {self.width: None} | changes)


@dataclass(frozen=True, repr=False)
class RBF(DistanceKernel):
    """The Gaussian kernel, exp(−‖x − z‖² / (2σ²)). scikit-learn's `gamma` is 1 / (2σ²).

    Parameters
    ----------
    sigma
        The width σ, in the units of the preprocessed features.
    scale
        In place of `sigma`: σ as a multiple of the median distance between training rows. The default is 1.

    Examples
    --------
    >>> RBF(sigma=5)([[0, 0]], [[3, 4]]).round(4).item()
    0.6065
    """

    sigma: Grid | None = None
    scale: Grid | None = None

    name, title = "rbf", "RBF"
    default_grid = {"scale": DEFAULT_SCALES}
    width, width_power = "sigma", 1
    smoother_when_larger = ("sigma", "scale")

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        elementwise.gaussian(*pairs.lookup(SquaredDistances, rows), elementwise.gamma(self._single("sigma")), out)


@dataclass(frozen=True, repr=False)
class RationalQuadratic(DistanceKernel):
    """The rational quadratic kernel, 1 − ‖x − z‖² / (‖x − z‖² + c).

    Parameters
    ----------
    c
        The squared distance at which the kernel is ½.
    scale
        In place of `c`: its root as a multiple of the median distance between training rows. The default is 1.

    Examples
    --------
    >>> RationalQuadratic(c=25)([[0, 0]], [[3, 4]]).item()
    0.5
    """

    c: Grid | None = None
    scale: Grid | None = None

    name, title = "rational_quadratic", "rational quadratic"
    default_grid = {"scale": DEFAULT_SCALES}
    width, width_power = "c", 2
    smoother_when_larger = ("c", "scale")

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        elementwise.rational_quadratic(*pairs.lookup(SquaredDistances, rows), self._single("c"), out)


@dataclass(frozen=True, repr=False)
class Laplace(DistanceKernel):
    """The Laplace kernel, exp(−‖x − z‖ / σ), with the Euclidean distance.

    Parameters
    ----------
    sigma
        The width σ, in the units of the preprocessed features.
    scale
        In place of `sigma`: σ as a multiple of the median distance between training rows. The default is 1.

    Examples
    --------
    >>> Laplace(sigma=5)([[0, 0]], [[3, 4]]).round(4).item()
    0.3679
    """

    sigma: Grid | None = None
    scale: Grid | None = None

    name, title = "laplace", "Laplace"
    default_grid = {"scale": (0.25, 0.5, 1, 2, 4, 8)}
    width, width_power = "sigma", 1
    smoother_when_larger = ("sigma", "scale")

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        elementwise.laplace(*pairs.lookup(self.measure, rows), min(1 / self._single("sigma"), 1e308), out)


@dataclass(frozen=True, repr=False)
class Hellinger(Kernel):
    """For histograms: Σ √(pᵢ·qᵢ), where p and q are the rows divided by their sums. No value may be negative.

    Examples
    --------
    >>> Hellinger()([[1, 3]], [[7, 0]]).item()
    0.5
    """

    name, title = "hellinger", "Hellinger"
    default_grid = {}
    automatic = False  # Only the user can know that rows are histograms.

    def base_matrices(self) -> set[Hashable]:
        return {self.name}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        Linear().fill(pairs.mapped(self.name, _root_shares), rows, out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return Linear().diagonal(pairs.mapped(self.name, _root_shares))


def _root_shares(X: Any) -> Any:
    if X.min() < 0:
        raise UserError(f"The Hellinger kernel takes counts or shares, but a row holds {X.min():g}.")
    shares = normalize(X, "l1")
    return shares.sqrt() if sparse.issparse(shares) else shares**0.5
