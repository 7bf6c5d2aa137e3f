"""Kernels: immutable values. A parameter given as a list is a grid to search."""

from pipeline.kernels.base import Kernel
from pipeline.kernels.vector import RBF, Linear, Polynomial, RationalQuadratic

__all__ = ["RBF", "Kernel", "Linear", "Polynomial", "RationalQuadratic"]
