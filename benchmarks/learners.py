"""The learners of the accuracy benchmark. Each is fitted on training rows, and gives a function of new rows."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pipeline.api.keywords import as_keys, composed
from pipeline.config import REGRESSION
from pipeline.data.sample import Sample
from pipeline.learners.model import Model
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import select
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.support.arrays import Floats, Indices
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.defaults import FOR_A_RARE_CLASS, settled
from pipeline.tasks.calibration import probabilities

Predict = Callable[[Floats], Floats]  # Numbers, or probabilities as [row, class].
XRFM_SETTINGS, XRFM_MANHATTAN_ROWS = 24, 600


def searched(train: Sample, search: Search) -> Model:
    """The winner of one search on all the rows, refitted, on one thread."""
    return select(Executor(Design.flat(train, search, Resampling()), 1))[1]


def ours(learner: str, train: Sample, seed: int) -> Predict:
    """One search and refit. As for the peers, a rare class gets no metric, weights or threshold of its own."""
    classes = train.task != REGRESSION
    keys = as_keys({"learner": learner, "probability": classes, "random_state": seed})
    (config,) = settled([(composed(keys, {}), train)], FOR_A_RARE_CLASS if classes else ())
    model = searched(train, build_search(config))

    def predict(X: Floats) -> Floats:
        predicted, decisions = model.decide(X)
        return predicted if decisions is None else probabilities(decisions).T

    return predict


def linear(train: Sample, seed: int) -> Predict:
    return ours("ridge" if train.task == REGRESSION else "logistic", train, seed)


def forest(train: Sample, seed: int) -> Predict:
    kind = RandomForestRegressor if train.task == REGRESSION else RandomForestClassifier
    model = make_pipeline(_encoder(train), kind(random_state=seed)).fit(train.X, train.y)
    return model.predict if train.task == REGRESSION else model.predict_proba


def catboost(train: Sample, seed: int) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    categorical = list(train.layout.categorical)

    def frame(X: Floats) -> pd.DataFrame:
        return pd.DataFrame(X).fillna(dict.fromkeys(categorical, -1)).astype(dict.fromkeys(categorical, int))

    kind = CatBoostRegressor if train.task == REGRESSION else CatBoostClassifier
    model = kind(one_hot_max_size=64, thread_count=1, random_seed=seed, verbose=False, allow_writing_files=False)
    model.fit(frame(train.X), train.y, cat_features=categorical)
    predict = model.predict if train.task == REGRESSION else model.predict_proba
    return lambda X: predict(frame(X), thread_count=1)


def xrfm(train: Sample, seed: int) -> Predict:
    """It needs held-out rows to choose its iteration. One fold chooses the setting, and all five are averaged."""
    from xrfm import xRFM

    encoder, classes = _encoder(train).fit(train.X), train.task != REGRESSION
    mean, sd = (0, 1) if classes else train.mean_and_sd()
    X = encoder.transform(train.X).astype(np.float32)
    y = train.y if classes else ((train.y[:, None] - mean) / sd).astype(np.float32)
    first, *others = (StratifiedKFold if classes else KFold)(shuffle=True, random_state=seed).split(X, y)
    truth = np.eye(len(train.classes))[y] if classes else y

    def fitted(setting: dict[str, Any], rows: Indices, held: Indices) -> tuple[float, dict[str, Any], Any]:
        model = xRFM(device="cpu", n_threads=1, random_state=seed, verbose=False)
        for part, params in setting.items():
            model.rfm_params[part] |= params
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model.fit(X[rows], y[rows], X[held], y[held])
        predict = model.predict_proba if classes else model.predict
        return np.nan_to_num(np.mean((predict(X[held]) - truth[held]) ** 2), nan=np.inf), setting, predict

    _, best, of_first = min((fitted(one, *first) for one in _xrfm_settings(len(X), seed)), key=lambda one: one[0])
    bag = [of_first, *(fitted(best, *fold)[2] for fold in others)]

    def predict(X: Floats) -> Floats:
        X = encoder.transform(X).astype(np.float32)
        return np.asarray(mean + sd * np.mean([one(X) for one in bag], axis=0, dtype=np.float64).squeeze())

    return predict


def _xrfm_settings(rows: int, seed: int) -> Iterator[dict[str, Any]]:
    """Its defaults, then draws from its authors' ranges. Their norms between 1 and 2 are 100 times slower on a CPU."""
    yield {}
    random = np.random.default_rng(seed)
    for number in range(1, XRFM_SETTINGS):
        ridge, bandwidth = np.exp(random.uniform(np.log([1e-6, 0.5]), np.log([10, 200]))).tolist()
        model = {"bandwidth": bandwidth, "exponent": random.uniform(0.7, 1.4), "diag": random.random() < 0.5}
        is_manhattan = number % 4 == 0 and rows <= XRFM_MANHATTAN_ROWS
        yield {"fit": {"reg": ridge}, "model": model | ({"kernel": "l1", "exponent": 1.0} if is_manhattan else {})}


def _encoder(train: Sample) -> ColumnTransformer:
    """Indicators for categories. Numbers are standardised, and a missing one gets the median and an indicator."""
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return ColumnTransformer([("categories", categories, list(train.layout.categorical))], remainder=numbers)


CONTENDERS: dict[str, Callable[[Sample, int], Predict]] = {
    "ensemble": partial(ours, "ensemble"),
    "svm": partial(ours, "svm"),
    "catboost": catboost,
    "xrfm": xrfm,
    "forest": forest,
    "linear": linear,
}
