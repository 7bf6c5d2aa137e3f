"""An ensemble: kernel machines on several views of the features, weighted by their out-of-fold errors."""

from pipeline.strategies.ensemble.learner import Ensemble

__all__ = ["Ensemble"]
