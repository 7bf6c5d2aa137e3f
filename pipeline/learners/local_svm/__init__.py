"""Local SVMs: the rows are divided into cells, and each cell gets a search and an exact SVM of its own."""

from pipeline.learners.local_svm.cell import LocalClassifier
from pipeline.learners.local_svm.learner import LocalSVM

__all__ = ["LocalClassifier", "LocalSVM"]
