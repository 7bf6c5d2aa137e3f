"""Local SVMs: the rows are divided into cells, and each cell gets a search and an exact SVM of its own."""

from pipeline.strategies.local_svm.learner import LocalSVM

__all__ = ["LocalSVM"]
