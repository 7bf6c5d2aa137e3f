"""A fitted model as a user calls it, in scikit-learn's conventions."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, check_array

from pipeline.data.encoding import encode_numbers
from pipeline.data.python_input import new_objects
from pipeline.data.sample import Classes, Numbers
from pipeline.errors import UserError, errors_worded
from pipeline.kernels.kernel import Kernel
from pipeline.learners.background import Background
from pipeline.learners.core import PREDICTION, ModelCore
from pipeline.learners.explanation import Explainer
from pipeline.learners.kernel.expansion import KernelExpansion
from pipeline.learners.logistic import LinearScores
from pipeline.learners.profile import Watch
from pipeline.learners.ridge import LinearValues
from pipeline.learners.svm import SupportVectors
from pipeline.objects import VECTORS
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting, as_keywords, counted
from pipeline.tasks import find_task
from pipeline.tasks.calibration import probabilities

LINEAR = (LinearScores, LinearValues)
# As scikit-learn's own estimators have them.
TAGS_AND_SCORES: dict[str, tuple[type, str]] = {
    Classes.kind: (ClassifierTags, "accuracy_score"),
    Numbers.kind: (RegressorTags, "r2_score"),
}


class NotOffered(UserError, AttributeError):
    """So that `hasattr`, by which scikit-learn's tools choose a method, finds that a model lacks it."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelCore, BaseEstimator):
    """A fitted model with its preprocessing, as `load_model` and `Study.model` give it.

    Its methods take a DataFrame, whose columns are matched by name, or an array or sparse matrix with the columns of
    `layout.features`. A model of strings, graphs or sets takes a list of them.

    Attributes
    ----------
    classes : ndarray
        The labels, in the order of the probabilities' columns. It is empty for regression.
    params : dict
        What was chosen. For an SVM: C, any ε, and the kernel's parameters.
    learner : str
        As in `learner=`. Kernel machines have a `kernel`, only an SVM has a `margin`, and an ensemble has `members`.
    task : str
        As in `dataset.task`.
    layout : Layout
        `layout.features` lists the input columns, and `layout.required` those that feature selection has kept.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = nested_cv(X, y, kernel="linear").model
    >>> model.predict(X[X.columns[::-1]].head(2)).tolist()
    [0, 0]
    """

    def fit(self, X: Any, y: Any) -> Self:
        """scikit-learn's tools look for this method. Those that call it would score a model on its training rows."""
        raise UserError("A Model is already fitted, and cannot be fitted again. Use nested_cv or KernelSearchCV.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.estimator_type = self.target.estimator_type
        setattr(tags, f"{tags.estimator_type}_tags", TAGS_AND_SCORES[self.target.kind][0]())
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """As in scikit-learn: the accuracy, or for regression R²."""
        from sklearn import metrics

        score = getattr(metrics, TAGS_AND_SCORES[self.target.kind][1])
        return float(score(y, self.predict(X), sample_weight=sample_weight))

    def __repr__(self) -> str:
        params = ({"kernel": self.kernel.family} if hasattr(self, "_expansion") else {}) | self.params
        words = [
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
        ]
        target = find_task(self.task).words.summary.format(classes=len(self.classes))
        shape = f"{counted(self.layout.n_features, 'feature')}, {target}"
        return f"Model({', '.join([self.learner, *words])}; {shape})"

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row, or a number in the target's units."""
        return self._collect(X, lambda outputs: self.labels(self.predictions(outputs)))

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """What `predict` writes as a command: with any probabilities, `low` and `high` or `set`, and `unusual`."""
        with self._watched(X) as (rows, watch):
            columns = self.columns(*self.assess(rows, watch))
        return pd.DataFrame(columns, _index_of(X, len(columns[PREDICTION])))

    def explain(self, X: Any, background: Any = None, label: Any = None) -> pd.DataFrame:
        """Each row's Shapley values: `base`, a contribution for each column, and `output`, which is their sum.

        They describe the model, and not causes. `background` has rows to compare with, in place of the model's summary
        of its training rows. `label` names the class to explain, in place of the positive or the predicted one.
        """
        with self._watched(X) as (rows, watch):
            given = (
                None if background is None else Background.given(self.layout, [self.encoded(self.checked(background))])
            )
            explainer, encoded = Explainer(self, given, label), self.encoded(rows, watch)
            if cost := explainer.cost(encoded, encoded.shape[0]):
                print(cost, file=sys.stderr)
            frame = explainer.explain(encoded).to_frame()
        return frame.set_axis(_index_of(X, len(frame)) if isinstance(X, pd.DataFrame) else frame.index)

    def __call__(self, X: Any) -> Floats:
        """What `explain` divides among the columns, so that `shap.Explainer` takes the model."""
        with errors_worded(as_keywords({})):
            outputs = self.explained_outputs(np.hstack(list(self.in_blocks(self.checked(X)))))
        return outputs.T if len(self.classes) > 2 else np.asarray(outputs[self.positive if len(self.classes) else 0])

    @property
    def decision_function(self) -> Callable[[Any], Floats]:
        """Takes rows. With two classes, one value per row, positive for `classes[1]`. With more, a column per class."""
        self._check_classes("decision values")

        def decision_function(X: Any) -> Floats:  # scikit-learn goes by its name.
            return self._collect(X, lambda outputs: self._ranked(outputs)[1 if len(self.classes) == 2 else ...].T)

        return decision_function

    def _check_classes(self, wanted: str) -> None:
        if not len(self.classes):
            raise NotOffered(f"This model is a regression, so it has no {wanted}.")

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """Takes rows, and gives one column per class. Class weights or a `threshold` can move `predict` off the top."""
        self._check_classes("probabilities")
        if self.calibration is None:
            setting = Setting("model.probability", True)  # It may have come from either interface.
            raise NotOffered(
                "This model has no probabilities. Fit it with ", setting, " (in Python, probability=True)."
            )

        def predict_proba(X: Any) -> Floats:  # scikit-learn goes by its name.
            return self._collect(X, lambda outputs: probabilities(self._ranked(outputs)).T)

        return predict_proba

    @property
    def classes_(self) -> NDArray[Any]:
        self._check_classes("classes")
        return self.classes

    @property
    def n_features_in_(self) -> int:
        return len(self.layout.features)

    @property
    def dual_coef_(self) -> Floats:
        """As `SVC` has it. This and the next two are about the features after preprocessing, and before calibration."""
        return self._expansion.dual_coef

    @property
    def intercept_(self) -> Floats:
        """The bias of each decision function."""
        return self.predictor.linear_form()[1] if isinstance(self.predictor, LINEAR) else self._expansion.intercept

    @property
    def coef_(self) -> Floats:
        """For a linear kernel, and for logistic and ridge regression."""
        return self.predictor.linear_form()[0] if isinstance(self.predictor, LINEAR) else self._expansion.coef

    @property
    def facts(self) -> dict[str, Any]:
        cutoff = {} if self.cutoff is None else {"threshold": self.threshold}
        return {**self.diagnostics.facts, **self.predictor.facts(), **cutoff}

    @property
    def threshold(self) -> float | None:
        """With an operating point: the probability of the positive class from which it is predicted."""
        return None if self.cutoff is None else self.cutoff.threshold

    @property
    def kernel(self) -> Kernel:
        """The kernel, with absolute values for its parameters. For an ensemble, that of its heaviest member."""
        return self._expansion.kernel if self.predictor.kernel is None else self.predictor.kernel

    @property
    def members(self) -> pd.DataFrame:
        """An ensemble's, the heaviest first: each one's weight, view, kernel, loss and parameters."""
        if (members := self.facts.get("members")) is None:
            raise AttributeError(f"Only an ensemble has members, and this learner is {self.learner}.")
        heads = [{name: one[name] for name in ("weight", "view", "kernel", "loss")} for one in members]
        return pd.DataFrame([head | one["params"] | head for head, one in zip(heads, members, strict=True)])

    @property
    def support(self) -> Indices:
        """The support vectors' positions among the training rows."""
        return self._svm.support if (rows := self.predictor.support_rows) is None else rows

    @property
    def n_support(self) -> int:
        """The number of support vectors."""
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        """How many support vectors have a coefficient at its bound, C."""
        return int(self._svm.bounded.sum())

    @property
    def rkhs_norm(self) -> float:
        """‖f − b‖ = √(βᵀKβ) in the kernel's feature space. With several classes, the largest of any pair."""
        _ = self._expansion  # It raises for another learner.
        return float(self.diagnostics.facts["rkhs_norm"])

    @property
    def margin(self) -> float:
        """The distance from the boundary to the margin in that space. With several classes, the smallest."""
        self._check_classes("margin")
        _ = self._svm
        return 1 / self.rkhs_norm if self.rkhs_norm else math.inf

    @property
    def _expansion(self) -> KernelExpansion:
        if not isinstance(self.predictor, KernelExpansion):
            raise AttributeError(f"Only a kernel machine has this, and this learner is {self.learner}.")
        return self.predictor

    @property
    def _svm(self) -> SupportVectors:
        if not isinstance(self.predictor, SupportVectors):
            raise AttributeError(f"Only an SVM has support vectors and a margin, and this learner is {self.learner}.")
        return self.predictor

    @contextmanager
    def _watched(self, X: Any, depth: int = 0) -> Iterator[tuple[Any, Watch | None]]:
        """A user's rows. What was odd about them becomes warnings at the end, for the caller `depth` further up."""
        with errors_worded(as_keywords({"background": "background", "label": "label"})):
            yield self.checked(X), (watch := self.watch() if self.profile else None)
        for warning in watch.warnings("X") if watch else []:
            warnings.warn(warning, stacklevel=4 + depth)

    def _collect(self, X: Any, summarise: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        start = 0
        with self._watched(X, depth=1) as (X, watch):
            for part in map(summarise, self.in_blocks(X, watch)):
                if start == 0:
                    result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
                result[start : start + len(part)] = part
                start += len(part)
        return result

    def checked(self, X: Any) -> Any:
        """What a user passes, in a form that `decide` takes."""
        features = self.layout.features
        if self.layout.kind != VECTORS:
            return new_objects(X, self.layout)
        if isinstance(X, pd.DataFrame) and len(X):
            return X
        if self.layout.given and np.shape(X)[1:] == (len(self.layout.given),) and not sparse.issparse(X):
            rows = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            return pd.DataFrame(rows, columns=[column.name for column in self.layout.given])
        if len(features) == len(self.layout.objects) == np.ndim(X) == 1:  # Just the texts or the SMILES.
            X = np.array(X, dtype=object)[:, None]
        table_like = not sparse.issparse(X) and bool(
            self.layout.categories or self.layout.units or self.layout.objects or _has_text(X)
        )
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, dtype=object if table_like else "numeric")
        if sparse.issparse(X) and self.layout.first_index is not None and X.shape[1] < len(features):
            X = sparse.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], len(features)))  # The rest are all 0.
        if X.shape[1] != len(features) and X.shape[1] == len(self.layout.source) and self.layout.target is None:
            X = X[:, [self.layout.source.index(name) for name in features]]  # As X was, with what was left out.
        if X.shape[1] != len(features):
            raise UserError(f"The model takes {len(features)} features, but these rows have {X.shape[1]}.")
        return pd.DataFrame(X, columns=features) if table_like else encode_numbers(self.layout, X)


def _index_of(X: Any, rows: int) -> pd.Index | None:
    """The points of sets are a table too, but with several lines for each prediction."""
    return X.index if isinstance(X, pd.DataFrame | pd.Series) and len(X) == rows else None


def _has_text(X: Any) -> bool:
    """Such rows are read cell by cell, so that an error names the one at fault."""
    return np.asarray(X).dtype.kind in "OU"
