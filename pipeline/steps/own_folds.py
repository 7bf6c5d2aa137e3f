# TRANSITION
from pipeline.steps.own_objects import check_own_folds, parts_of, with_own_folds

__all__ = ["check_own_folds", "parts_of", "with_own_folds"]
