"""Kernels: immutable values. A parameter given as a list is a grid to search."""

from pipeline.kernels.custom import Custom
from pipeline.kernels.graph_kernels import ShortestPath, WeisfeilerLehman
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.manhattan import Manhattan
from pipeline.kernels.precomputed import Precomputed
from pipeline.kernels.set_kernels import EmbeddingRBF, MeanEmbedding
from pipeline.kernels.string_kernels import Spectrum, Subsequence
from pipeline.kernels.tanimoto import Tanimoto
from pipeline.kernels.vector_kernels import RBF, Hellinger, Laplace, Linear, Polynomial, RationalQuadratic
from pipeline.support.modules import import_every_module
from solvers.mercer import check_mercer

__all__ = [
    "RBF",
    "Custom",
    "EmbeddingRBF",
    "Hellinger",
    "Kernel",
    "Laplace",
    "Linear",
    "Manhattan",
    "MeanEmbedding",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "ShortestPath",
    "Spectrum",
    "Subsequence",
    "Tanimoto",
    "WeisfeilerLehman",
    "check_mercer",
]

import_every_module(__name__)  # A family registers itself.
