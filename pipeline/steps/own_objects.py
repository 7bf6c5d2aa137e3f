"""What a user's own estimator and transformer share: the rows that they get, and the folds within them.

Those folds, as in a search or `LogisticRegressionCV`, follow groups and time too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags

from pipeline.data.encoding import as_given
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.objects import TableRows, rows_of
from pipeline.objects.collection import dense
from pipeline.support.arrays import Indices
from pipeline.support.messages import Either, Message, Setting

AS_GIVEN = Setting("preprocess.as_given")
USUAL_FOLDS = 5  # What cv=None means.
BY_GROUP = {Classes.kind: StratifiedGroupKFold, Numbers.kind: GroupKFold}


def estimators_in(estimator: Any, owners: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Every estimator within it or within its grid, and itself, each with those that contain it."""
    if isinstance(estimator, dict | list | tuple):
        for item in estimator.values() if isinstance(estimator, dict) else estimator:
            yield from estimators_in(item, owners)
    elif hasattr(estimator, "fit") and not isinstance(estimator, type):
        yield estimator, owners
        params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
        yield from estimators_in(params, (*owners, estimator))


def check_own_folds(estimator: Any, sample: Sample) -> None:
    for part, owners in _splitting(estimator, sample):
        name, cv, in_time = type(part).__name__, part.cv, sample.times is not None
        fitting = isinstance(cv, TimeSeriesSplit) if in_time else _splits_by_group(cv)
        problem = f"The folds of {name} would {'train on later rows than they test' if in_time else 'divide groups'}"
        if blocking := [owner for owner in owners if not _passes_rows_on(owner)]:
            cause = f"{type(blocking[-1]).__name__} gives it only some of the rows. Take it out of there"
        elif not (fitting or cv is None or isinstance(cv, Integral | KFold | StratifiedKFold)):
            cause = f"its cv is {cv!r:.60}. Give it a number of folds"
        elif in_time and (hasattr(part, "final_estimator") or getattr(part, "ensemble", None) is False):
            cause = "it needs a held-out prediction for every row, also the earliest. Leave it out"
        else:
            continue
        grid = Either(Message(", or search its grid through ", Setting("learner.params")), "")
        raise UserError(f"{problem}, because {cause}", grid, ".")


def with_own_folds(estimator: Any, sample: Sample) -> Any:
    """Changed in place, for a fit on exactly these rows. A list of splits reaches any depth, as groups would not."""
    for part, _ in _splitting(estimator, sample):
        part.set_params(cv=_by_group(part.cv, sample) if sample.times is None else _in_time(part.cv, sample))
    return estimator


def _splitting(estimator: Any, sample: Sample) -> list[tuple[Any, tuple[Any, ...]]]:
    """A target encoder's folds choose nothing and score nothing."""
    if sample.groups is None and sample.times is None:
        return []
    found = [one for one in estimators_in(estimator) if hasattr(one[0], "cv") and not isinstance(one[0], TargetEncoder)]
    return [(part, owners) for part, owners in found if not isinstance(part.cv, str)]  # As "prefit" is.


def _passes_rows_on(owner: Any) -> bool:
    from sklearn.ensemble import VotingClassifier, VotingRegressor
    from sklearn.multiclass import OneVsRestClassifier

    if isinstance(owner, Pipeline):
        return not any(hasattr(step, "fit_resample") for _, step in owner.steps)
    of_columns = ColumnTransformer | FeatureUnion | SelectFromModel | RFE
    of_targets = TransformedTargetRegressor | VotingClassifier | VotingRegressor | OneVsRestClassifier
    return isinstance(owner, of_columns | of_targets) and not isinstance(owner, RFECV)


def _splits_by_group(cv: Any) -> bool:
    return hasattr(cv, "get_metadata_routing") and bool(cv.get_metadata_routing().consumes("split", ["groups"]))


def _count(cv: Any) -> int:
    return USUAL_FOLDS if cv is None else int(getattr(cv, "n_splits", cv))


def _by_group(cv: Any, sample: Sample) -> list[tuple[Indices, Indices]]:
    if not _splits_by_group(cv):
        folds = max(2, min(_count(cv), len(np.unique(np.asarray(sample.groups)))))
        cv = BY_GROUP[sample.target.kind](folds)
    return [(train, test) for train, test in cv.split(sample.y, sample.y, sample.groups) if len(test)]


def _in_time(cv: Any, sample: Sample) -> list[tuple[Indices, Indices]]:
    """The rows need not be sorted, and those of one moment stay together."""
    moments, moment_of_row = np.unique(np.asarray(sample.times), return_inverse=True)
    cv = cv if isinstance(cv, TimeSeriesSplit) else TimeSeriesSplit(max(2, min(_count(cv), len(moments) - 1)))
    pairs = []
    for earlier, later in cv.split(moments):
        train, test = np.isin(moment_of_row, earlier), np.isin(moment_of_row, later)
        if sample.groups is not None:
            train &= ~np.isin(sample.groups, sample.groups[test])
        pairs.append((np.flatnonzero(train), np.flatnonzero(test)))
    return pairs


@contextmanager
def naming_input(sample: Sample) -> Iterator[None]:
    """For a fit that may fail because it expected encoded features."""
    try:
        yield
    except UserError as error:
        if not isinstance(sample.X, TableRows):
            raise
        remedy = Message(" To have it imputed, encoded and scaled first, add ", replace(AS_GIVEN, value=False), ".")
        raise UserError(error.message, "\nIt got the table as it was given.", Either(remedy, "")) from error.__cause__


def probe_of(sample: Sample) -> Any:
    """As `Sample.probe`, in the form that the rows have. Texts cannot be made up, and real ones are not to be kept."""
    if not isinstance(sample.X, TableRows):
        return sample.probe()
    if sample.layout.unencoded:
        return None
    return as_given(sample.layout, dense(replace(sample, X=sample.X.matrix).probe()))


def as_input(X: Any, estimator: Any) -> Any:
    """A copy, so that one that works in place cannot spoil the rows."""
    if sparse.issparse(X) and not get_tags(estimator).input_tags.sparse:
        return X.toarray()
    return rows_of(X).for_user()
