"""What a user's own scikit-learn object is fitted on: the table as given, its numbers as they are, or our features."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from pipeline.data.cells import POINT, as_text
from pipeline.data.columns import DATES, EMPTY, FREE_TEXT, IDENTIFIERS
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import as_given
from pipeline.data.given_columns import GivenColumn, series_of, whole_if_possible
from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.data.table import distinct_names
from pipeline.data.typed import RAGGED
from pipeline.errors import UserError
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.learner import Learner
from pipeline.objects import VECTORS, TableRows
from pipeline.selection.search import Search
from pipeline.steps.grid import StepGrid
from pipeline.steps.own_objects import AS_GIVEN, estimators_in
from pipeline.steps.own_transformer import OwnTransformer
from pipeline.steps.preprocessing import Preprocessing
from pipeline.support.messages import Either, Message, Setting, listing

UNREADABLE = "text that the pipeline reads"
# We cannot encode such columns, but a pipeline may. For any other reason a column is left out on purpose.
MERELY_UNENCODED = (FREE_TEXT, EMPTY, DATES, RAGGED, UNREADABLE)
MAX_STEMS = 3  # Of serial numbers, such as GSM101 or case_7 and control_7.
BY_POSITION = ("categorical_features", "monotonic_cst", "interaction_cst")


def takes_table(learner: Learner | None, transformer: Any, as_given: bool | None, *, moved: bool = True) -> bool:
    """`moved` says whether our encoding would put a column in another place."""
    own = _own(learner)
    if as_given is not None or (own is None and transformer is None):
        return bool(as_given) and (own is not None or transformer is not None)
    if transformer is not None and (_picks_columns(transformer) or (moved and _is_opaque(transformer))):
        return True
    return transformer is None and (_picks_columns(own) or _is_opaque(own))


def with_own_input(dataset: Dataset, sample: Sample, search: Search, X: Any = None) -> tuple[Dataset, Sample, Search]:
    """`sample` is what the folds will divide, and `X` any DataFrame or array that `dataset` was read from."""
    if not sample.layout.features:  # A table of nothing but texts, which was read for this pipeline.
        sample = replace(sample, X=np.empty((len(sample), 0)), layout=replace(sample.layout, kind=VECTORS))
    steps, layout, own = search.recipe.steps, sample.layout, _own(search.learner)
    if layout.kind != VECTORS:
        return dataset, sample, search
    ours, theirs = _preprocessing(steps), steps.find(OwnTransformer)
    moved = bool(layout.categories) or [name for name in layout.source if name != layout.target] not in (
        [],
        layout.features,
    )
    if layout.objects:
        if takes_table(search.learner, theirs and theirs.given, ours.as_given):
            key = Setting(f"dataset.{next(iter(layout.objects.values()))}")
            raise UserError(key, " encodes a column, but your own pipeline takes the table as it is. Use one of them.")
        return dataset, sample, search
    if takes_table(search.learner, theirs and theirs.given, ours.as_given, moved=moved):
        _check_nothing_comes_first(steps, theirs)
        if isinstance(sample.X, np.ndarray):
            dataset, sample = _with_tables(dataset, sample, X)
    elif ours.as_given is None and own is not None and _picks_columns(own):
        _check_nothing_comes_first(steps)
    elif ours.as_given is False or _first_before(steps) or not _takes_numbers(own, sample):
        return dataset, sample, search
    steps = StepGrid([replace(ours, unchanged=True) if step is ours else step for step in steps])
    return dataset, sample, replace(search, recipe=replace(search.recipe, steps=steps))


def _preprocessing(steps: StepGrid) -> Preprocessing:
    found = steps.find(Preprocessing)
    assert found is not None
    return found


def describe_input(steps: StepGrid, layout: Layout) -> str | None:
    """For the summary and the methods. None if our preprocessing came first."""
    if not _preprocessing(steps).unchanged:
        return None
    user = "transformer" if steps.find(OwnTransformer) else "estimator"
    text = f"the {user} received the {'table as it was given' if layout.given else 'features as they were'}"
    if withheld := [column.name for column in layout.given if column.withheld]:
        text += f", with a constant in place of the columns that are no features ({listing(withheld, 5)}),"
    return f"{text} and did its own preprocessing"


def _own(learner: Learner | None) -> Any:
    """With its grid, which may hold steps."""
    return [learner.given, dict(learner.params)] if isinstance(learner, CustomEstimator) else None


def _of_features(own: Any) -> Iterator[Any]:
    """Its parts, without those that transform the target."""
    for part, owners in estimators_in(own):
        of_target = [one.transformer for one in owners if isinstance(one, TransformedTargetRegressor)]
        if not any(one is other for one in (*owners, part) for other in of_target):
            yield part


def _picks_columns(own: Any) -> bool:
    """Or encodes them."""
    return any(
        isinstance(part, ColumnTransformer)
        or type(part).__name__ in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
        or any(not isinstance(getattr(part, name, None), str | None) for name in BY_POSITION)
        for part in _of_features(own)
    )


def _is_opaque(own: Any) -> bool:
    """Whether it has a transformer of which we cannot know that it treats all columns alike."""
    return any(
        hasattr(part, "func") or not type(part).__module__.startswith("sklearn.")
        for part in _of_features(own)
        if hasattr(part, "transform") and not isinstance(part, Pipeline)
    )


def _takes_numbers(own: Any, sample: Sample) -> bool:
    """Whether it is a pipeline that needs nothing from us for these features."""
    parts = list(_of_features(own))
    steps = [step for part in parts if isinstance(part, Pipeline) for _, step in part.steps[:-1]]
    if sample.layout.categories or sample.layout.confounds or all(step in (None, "passthrough") for step in steps):
        return False
    if not (isinstance(sample.X, np.ndarray) and np.isnan(sample.X).any()):
        return True
    return any(type(part).__module__.startswith("sklearn.impute") for part in parts) or all(
        hasattr(part, "__sklearn_tags__") and get_tags(part).input_tags.allow_nan
        for part in parts
        if not any(hasattr(part, name) for name in ("steps", "cv"))
    )


def _first_before(steps: StepGrid, theirs: OwnTransformer | None = None) -> Setting | None:
    """The first step that was asked for before that transformer, or else before the learner."""
    before = itertools.takewhile(lambda step: step is not theirs, steps)
    ours = _preprocessing(steps)
    return next((step.key for step in before if step is not ours or ours.values not in (["standard"], ["none"])), None)


def _check_nothing_comes_first(steps: StepGrid, theirs: OwnTransformer | None = None) -> None:
    if key := _first_before(steps, theirs):
        encoded = Message(" If it is meant for encoded and scaled features, add ", replace(AS_GIVEN, value=False), ".")
        raise UserError(
            "Your pipeline does its own preprocessing on the table as it was given, so ",
            key,
            " cannot come before it, nor can a preset that sets it. Make that a step of the pipeline.",
            Either(encoded, ""),
        )


def _with_tables(dataset: Dataset, sample: Sample, X: Any) -> tuple[Dataset, Sample]:
    layout = sample.layout
    frame = _frame_of_file(dataset) if X is None else pd.DataFrame(X).iloc[dataset.rows]
    names, features = distinct_names([str(label) for label in frame.columns])[0], set(layout.features)
    columns = [
        GivenColumn.of(
            name,
            label,
            series,
            categorical=name in layout.categories,
            withheld=name not in features and _is_withheld(name, series, dataset),
        )
        for name, (label, series) in zip(names, frame.items(), strict=True)
    ]
    layout = replace(layout, given=columns)
    shown = set(layout.inputs)
    dataset = replace(dataset, left_out={name: why for name, why in dataset.left_out.items() if name not in shown})
    if dataset.test is not None:
        test = replace(dataset.test, X=as_given(layout, dataset.test.X, dataset.test_table), layout=layout)
        dataset = replace(dataset, test=test)
    rows: TableRows = as_given(layout, sample.X, frame=frame)
    return dataset, replace(sample, X=rows, layout=layout)


def _frame_of_file(dataset: Dataset) -> pd.DataFrame:
    """All of its columns but the target."""
    layout, columns = dataset.sample.layout, {}
    for name, values in zip(layout.features, dataset.sample.X.T, strict=True):
        if name in layout.categories:
            keys = layout.categories[name]
            notation = replace(POINT, not_missing=tuple(filter(None, keys)))
            columns[name] = series_of(np.array(keys, dtype=object)[values.astype(np.int64)], notation)
        else:
            columns[name] = whole_if_possible(values)
    if (unused := dataset.unused) is not None:
        columns |= {name: series_of(unused[name], layout.notation.of(name)) for name in unused.names}
    return pd.DataFrame({name: columns[name] for name in layout.source or layout.features if name in columns})


def _is_withheld(name: str, series: pd.Series, dataset: Dataset) -> bool:
    """Ids, running numbers and the like keep their place, but say nothing: through them the score could be too good."""
    if name in dataset.roles.values():
        return name != dataset.roles.get("time")  # The folds follow it.
    if (reason := dataset.left_out.get(name)) == IDENTIFIERS and series.dtype.kind == "O":
        # Short texts that all differ may be titles or cabins, and worth reading.
        return len({re.sub(r"\d+", "", text) for text in as_text(series.dropna().to_numpy())}) <= MAX_STEMS
    return reason is not None and reason not in MERELY_UNENCODED
