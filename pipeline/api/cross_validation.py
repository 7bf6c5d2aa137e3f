"""Nested cross-validation from Python."""

import sys
import uuid
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.api.data import SPELLING as READING
from pipeline.api.data import Data
from pipeline.api.estimator import Seed, kind_of_rows
from pipeline.api.given_rows import inspected_data, inspected_rows, with_subgroups
from pipeline.api.keywords import KEY_OF, Keys, as_keys, composed, given_to, spelled, taking, typed
from pipeline.api.live_objects import without_objects
from pipeline.api.search import Kernels
from pipeline.api.study import Study
from pipeline.config import IN_PYTHON, Config
from pipeline.data.dataset import Dataset
from pipeline.errors import UserError, errors_worded
from pipeline.learners.training import ClassWeight
from pipeline.results.provenance import Origin, now
from pipeline.results.run import Run
from pipeline.selection.nested import run_study
from pipeline.support.messages import as_keywords, worded
from pipeline.support.progress import progress_bar
from pipeline.sweeps.builder import build_design, build_executor, build_search
from pipeline.sweeps.datasets import dataset_keys
from pipeline.sweeps.defaults import settled
from pipeline.sweeps.settings import resolve
from solvers import Solver

KEYS = {key for key in KEY_OF.values() if not key.startswith("dataset.")}
KEYS |= {f"dataset.{key}" for key in dataset_keys(IN_PYTHON)}
SPELLING = as_keywords(spelled(KEYS) | {"dataset.weights": "sample_weight"})


@taking(KEYS)
def nested_cv(
    X: Any,
    y: Any = None,
    *,
    learner: Any = "svm",
    kernel: Kernels | None = None,
    solver: str | Solver | None = None,
    preprocess: Any = None,
    outer: Any = 5,
    inner: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    class_weight: ClassWeight = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = 1,
    name: str | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Study:
    """Estimate how well a tuned model does on new rows, and then tune it on all rows.

    Inner folds choose the parameters, and outer folds that had no part in that choice give the score. A DataFrame
    or an array is inspected as a file is: ids are left out, dependent rows share a fold, and a doubt is an error.
    Each key of the command line that shapes a study is a keyword here, and None leaves it at its default.

    Parameters
    ----------
    X
        What `read_data` returns, or the rows: an array, a DataFrame, a sparse matrix, or a list of strings, graphs or
        sets.
    y
        The labels, or the numbers to predict. Leave it out if `X` comes from `read_data`.
    learner
        A name such as "svm", "kernel_ridge", "local_svm", "logistic", "ridge", "forest" or "boosting", or a
        scikit-learn estimator, Pipeline or search object.
    kernel
        A family's name, which stands for its default grid; "auto"; a kernel object; or a list of these. The default is
        "rbf" for a table.
    solver
        "smo" (the default), "osqp" or "cvxpy", or a solver object such as `SMO(tol=1e-5)`.
    preprocess
        "standard" (the default), "minmax", "quantile" or "none"; a list of these to search; or a scikit-learn
        transformer.
    outer
        The folds that give the score: a number, a scikit-learn splitter, or a list of (train, test) rows.
        `LeaveOneGroupOut` pools the predictions.
    inner
        The folds that choose the parameters, in the same forms. A list or a `PredefinedSplit` covers all rows, and each
        outer training set gets its part. By default they are the other outer folds where those are random, or else 5.
    groups
        A column of X, or one value per row, such as the patient. No group is on both sides of any split. By default,
        subjects are found in X and in its index.
    sample_weight
        One weight per row. It applies to preprocessing, fitting and scoring.
    by
        A column's name, or one value per row. The rows of each value are also scored separately.
    class_weight
        "balanced", a factor for each label, or None. "auto" is "balanced" where a class has 80% of the rows and the
        metric gains by it. The weights shape the fit and the cut-off, and never the probabilities.
    random_state
        The seed of the folds and of all other randomness.
    n_jobs
        The number of threads, or -1 for all cores. Results do not depend on it.
    name
        What a report calls the data.
    progress
        Whether to show an estimate of the time and a progress bar.

    Returns
    -------
    Study
        The score with its interval, the outer folds, and the final model.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = nested_cv(*load_wine(return_X_y=True))
    >>> round(study.score.mean, 2)
    0.98
    """
    arguments = dict(locals())
    del arguments["keywords"]
    given, started = given_to(nested_cv, arguments | keywords), now()
    if not isinstance(name, str | None):
        raise UserError(f"name= takes a string, not {name!r}.")
    data = X if isinstance(X, Data) else None
    kind = data.dataset.sample.layout.kind if data else kind_of_rows(X, kernel)
    per_row = {key: given[key] for key in ("groups", "by") if not isinstance(given.get(key, ""), str | int)}
    with errors_worded(SPELLING):
        keys = as_keys({key: value for key, value in given.items() if key in KEY_OF and key not in per_row})
        config = _configured(keys, data, kind)
        rows = y, per_row.get("groups"), sample_weight
        config, dataset = inspected_data(config, data, keys, *rows) if data else inspected_rows(config, kind, X, *rows)
        if "by" in per_row:
            dataset = with_subgroups(dataset, by, None if data else len(y))
        (config,) = settled([(config, dataset.sample)], typed(keys))
        dataset = replace(dataset, name=name or dataset.name)
        dataset, design, forecast = build_design(config, dataset, build_search(config, kind), X=None if data else X)
        _warn([*([] if data else dataset.warnings), *design.search.learner.cost_notes(design.sample)])
        with build_executor(config, design, uuid.uuid4().hex, warnings.warn) as executor:
            if progress and forecast and (estimate := forecast.message(executor.threads)):
                print(worded(estimate, SPELLING), file=sys.stderr)
            with progress_bar("nested_cv", design.total_ticks(config.report.permutations), progress) as advance:
                result = run_study(executor, permutations=config.report.permutations, advance=advance)
    _warn(result.warnings)
    result = replace(result, warnings=[str(worded(text, SPELLING)) for text in result.warnings])
    config, unnamed = without_objects(config, design)
    unnamed += ["the subgroups"] * ("by" in per_row)
    origin = Origin.of_call(_as_called(given), started)
    run = Run.of(config, dataset := _worded(dataset, data), design, result, origin, given_in_python=unnamed)
    _warn([text for text in run.record.warnings if text not in (*dataset.warnings, *result.warnings)])
    run = run.noting(warnings=[str(worded(text, SPELLING)) for text in run.record.warnings])
    return Study(run, data.digests if data else {})


def _configured(keys: Keys, data: Data | None, kind: str) -> Config:
    config = composed(keys, {"dataset.name": kind, "n_jobs": 1})
    if data:
        config.dataset = data.given.dataset
        config.cv.independent = config.cv.independent or data.given.cv.independent
    else:
        config.dataset.name = IN_PYTHON
    return resolve([config], typed(keys), kind)[0]


def _worded(dataset: Dataset, data: Data | None) -> Dataset:
    spelling = READING if data else SPELLING
    remarks = [str(worded(text, spelling)) for text in dataset.warnings]
    return replace(dataset, warnings=remarks, notes=[worded(note, spelling) for note in dataset.notes])


def _as_called(given: Mapping[str, Any]) -> str:
    """For the report's provenance. Rows are named, and never quoted."""
    words = ["data"] if isinstance(given["X"], Data) else ["X", "y"]
    for name, value in given.items():
        if name not in ("X", "y"):
            per_row = name in ("sample_weight", "groups", "by", "outer", "inner") and np.iterable(value)
            words.append(f"{name}={'…' if per_row and not isinstance(value, str) else ' '.join(repr(value).split())}")
    return f"nested_cv({', '.join(words)})"


def _warn(remarks: list[str]) -> None:
    for remark in remarks:
        warnings.warn(worded(remark, SPELLING), stacklevel=3)
