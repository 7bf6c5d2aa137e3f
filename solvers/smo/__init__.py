"""Sequential minimal optimisation over working sets."""

from solvers.smo.driver import SMO

__all__ = ["SMO"]
