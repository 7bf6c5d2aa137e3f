"""Solvers for the SVM dual, as a box QP. They know a Gram matrix, a linear term and bounds, nothing else."""

from solvers.certificate import Solution
from solvers.cvxpy import CVXPY
from solvers.gram import GramSource
from solvers.mercer import NotMercer, check_mercer
from solvers.osqp import OSQP
from solvers.problem import DualProblem
from solvers.regression import RegressionProblem
from solvers.smo import SMO
from solvers.solver import Solver

__all__ = [
    "CVXPY",
    "OSQP",
    "SMO",
    "DualProblem",
    "GramSource",
    "NotMercer",
    "RegressionProblem",
    "Solution",
    "Solver",
    "check_mercer",
]
