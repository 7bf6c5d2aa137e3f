"""Shapley values of a model's input columns. Only this module knows the shap library, which is an extra."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.table import distinct_names
from pipeline.data.targets import find_label
from pipeline.errors import UserError
from pipeline.learners.background import Background, check_explainable, one_matrix
from pipeline.learners.core import ModelCore
from pipeline.objects.collection import dense
from pipeline.steps.chain import Chain
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting, duration
from solvers.cancellation import checkpoint

BACKGROUND, LABEL = Setting("background"), Setting("label")
EXACT_COLUMNS = 10
STEPS, MOST_ORDERS = 600, 10  # Of all the orders in which a row's columns are switched on and off.
BLOCK_VALUES, LONG_SECONDS = 1 << 21, 30


class Explained(NamedTuple):
    """Some rows. Each one's `base` and `values` add up to its `output`."""

    columns: list[str]
    cells: list[list[Any]]  # [column][row], as the user knows them.
    values: Floats  # [row, column]
    base: Floats
    output: Floats
    classes: list[str] | None  # With more than two: the one that each row's output is about.

    def to_frame(self, ids: pd.DataFrame | None = None) -> pd.DataFrame:
        """A column that has the name of one of ours gets a number."""
        first = ({} if ids is None else dict(ids.items())) | ({"class": self.classes} if self.classes else {})
        names = distinct_names([*first, "base", "output", *self.columns])[0][-len(self.columns) :]
        return pd.DataFrame(first | {"base": self.base} | dict(zip(names, self.values.T, strict=True))).assign(
            output=self.output
        )


class Explainer:
    """A column that is switched off takes the background's values, and the model's outputs for those are averaged."""

    def __init__(self, model: ModelCore, background: Background | None, label: Any) -> None:
        layout = model.layout
        check_explainable(layout)
        if (background := background or model.background) is None:
            raise UserError(
                "This model has no summary of its training rows. Give some to compare with, as ", BACKGROUND, "."
            )
        if label is not None and not len(model.classes):
            raise model.target.unsuited(LABEL)
        names = [str(name) for name in model.classes]
        self.model, self.background, self.sources = model, background, np.flatnonzero(layout.is_required)
        self.code = (
            find_label(label, names, LABEL) if label is not None else model.positive if len(names) == 2 else None
        )
        self.orders = int(np.clip(STEPS // (2 * len(self.sources) + 1), 2, MOST_ORDERS))
        self._shap = _library()
        # The steps that treat each column by itself need not be repeated for every combination.
        steps = model.steps
        is_joint = layout.objects or layout.given or any(one.reads_confounds for one in steps.transforms)
        self._apart, self._later = (Chain(layout), steps) if is_joint else steps.split()
        self._owners = np.searchsorted(self.sources, self._apart.columns.sources).clip(max=len(self.sources) - 1)

    @property
    def is_exact(self) -> bool:
        return len(self.sources) <= EXACT_COLUMNS

    def cost(self, encoded: Any, rows: int) -> str | None:
        """For so many rows like these, if that takes long."""
        for _ in range(2):  # If the first time is long, that may have been the library compiling.
            started = time.perf_counter()
            self.explain(encoded[:1])
            if (seconds := rows * (time.perf_counter() - started)) < LONG_SECONDS:
                return None
        return f"Expect about {duration(seconds)} for {rows:,} rows of {len(self.sources):,} columns."

    def explain(self, encoded: Any) -> Explained:
        model, count, width = self.model, encoded.shape[0], len(self.sources)
        pool = one_matrix(model.layout, [encoded, self.background.rows])
        features = dense(self._apart.transform(pool)) if self._apart.transforms else pool

        def worth(switches: Floats) -> Floats:
            """A column that is on holds its row's number, from 1. The library would take close values for equal."""
            return self._mean_outputs(features, switches.max(axis=1).astype(np.int64) - 1, switches > 0)

        numbers, nothing = np.repeat(np.arange(1.0, count + 1)[:, None], width, axis=1), np.zeros((1, width))
        outputs, base = worth(numbers), worth(nothing)[0]
        values = (outputs - base)[:, None] if width == 1 else self._shared(worth, numbers, nothing)
        codes = np.full(count, self.code or 0)
        if has_classes := len(model.classes) > 2:
            codes = codes if self.code is not None else model.decide(encoded)[0]
        rows, classes = np.arange(count), list(map(str, model.classes[codes])) if has_classes else None
        names, cells = [model.layout.features[at] for at in self.sources], self._cells(pool[:count])
        return Explained(names, cells, values[rows, :, codes], base[codes], outputs[rows, codes], classes)

    def _shared(self, worth: Callable[[Floats], Floats], numbers: Floats, nothing: Floats) -> Floats:
        """[row, column, output]"""
        kinds, width = self._shap.explainers, numbers.shape[1]
        with _own_random_state():
            if self.is_exact:
                found = kinds.Exact(worth, nothing)(numbers, silent=True)
            else:
                steps = 2 * width + 1
                explainer = kinds.Permutation(worth, nothing, seed=0)
                found = explainer(numbers, max_evals=self.orders * steps, batch_size=steps, silent=True)
        return np.asarray(found.values).reshape(*numbers.shape, -1)

    def _mean_outputs(self, features: Any, rows: Indices, on: Any) -> Floats:
        """[combination, output]. The last of `features` are the background's."""
        weights, model, found = self.background.weights, self.model, []
        others = np.arange(len(features) - len(weights), len(features))
        step = max(1, min(BLOCK_VALUES // model.steps.greatest_width, 4096) // len(weights))
        for start in range(0, len(rows), step):
            checkpoint()
            own = np.repeat(rows[start : start + step], len(weights))
            mixed, is_on = features[np.resize(others, len(own))], on[start : start + step][:, self._owners]
            np.copyto(mixed, features[own], where=np.repeat(is_on, len(weights), axis=0))
            outputs = model.explained_outputs(model.predictor.outputs(self._later.transform(mixed)))
            found.append((outputs.reshape(len(outputs), -1, len(weights)) @ weights).T)
        return np.vstack(found)

    def _cells(self, encoded: Any) -> list[list[Any]]:
        layout, cells = self.model.layout, []
        for at in self.sources.tolist():
            name, values = layout.features[at], encoded[:, at].tolist()
            if name in layout.categories:
                values = [[*layout.categories[name], "(unseen)"][int(code)] for code in values]
            cells.append(encoded.texts(at) if name in layout.objects else values)
        return cells


def _library() -> Any:
    try:
        import shap
    except ImportError:
        raise UserError("Explanations need the shap library. Install it with: pip install shap") from None
    return shap


@contextmanager
def _own_random_state() -> Iterator[None]:
    """The library seeds NumPy's global generator, which is the user's."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
