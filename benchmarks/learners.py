"""The learners of the accuracy benchmark. Each is fitted on training rows, and gives a function of new rows."""

import contextlib
import io
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pipeline.api.keywords import as_keys, composed
from pipeline.config import REGRESSION
from pipeline.data.sample import Sample
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import select
from pipeline.selection.resampling import Resampling
from pipeline.support.arrays import Floats
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.defaults import FOR_A_RARE_CLASS, settled
from pipeline.tasks.calibration import probabilities

Predict = Callable[[Floats], Floats]  # Numbers, or probabilities as [row, class].
XRFM_GRID = (1e-3, 0.03, 1.0), (1.0, 1.4), (False, True)  # Its defaults come first.


def ours(learner: str, train: Sample, seed: int) -> Predict:
    """One search and refit. As for the peers, a rare class gets no metric, weights or threshold of its own."""
    classes = train.task != REGRESSION
    keys = as_keys({"learner": learner, "probability": classes, "random_state": seed})
    (config,) = settled([(composed(keys, {}), train)], FOR_A_RARE_CLASS if classes else ())
    model = select(Executor(Design.flat(train, build_search(config), Resampling()), 1))[1]

    def predict(X: Floats) -> Floats:
        predicted, decisions = model.decide(X)
        return predicted if decisions is None else probabilities(decisions).T

    return predict


def linear(train: Sample, seed: int) -> Predict:
    return ours("ridge" if train.task == REGRESSION else "logistic", train, seed)


def forest(train: Sample, seed: int) -> Predict:
    kind = RandomForestRegressor if train.task == REGRESSION else RandomForestClassifier
    model = make_pipeline(_encoder(train), kind(random_state=seed)).fit(train.X, train.y)
    return model.predict if train.task == REGRESSION else model.predict_proba  # type: ignore[no-any-return]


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
    """The best setting on a fifth of the rows, which it also needs to choose its iteration."""
    from xrfm import xRFM

    encoder, classes = _encoder(train).fit(train.X), train.task != REGRESSION
    mean, sd = (0, 1) if classes else train.mean_and_sd()
    X = encoder.transform(train.X).astype(np.float32)
    y = train.y if classes else ((train.y[:, None] - mean) / sd).astype(np.float32)
    X, held_X, y, held_y = train_test_split(X, y, test_size=0.2, random_state=seed, stratify=y if classes else None)
    truth = np.eye(len(train.classes))[held_y] if classes else held_y

    def fitted(ridge: float, exponent: float, diagonal: bool) -> Any:
        model = xRFM(device="cpu", n_threads=1, random_state=seed, verbose=False)
        model.rfm_params["fit"]["reg"] = ridge
        model.rfm_params["model"] |= {"exponent": exponent, "diag": diagonal}
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model.fit(X, y, held_X, held_y)
        return model.predict_proba if classes else model.predict

    settings = itertools.product(*XRFM_GRID)
    best = min(itertools.starmap(fitted, settings), key=lambda predict: np.mean((predict(held_X) - truth) ** 2))
    return lambda X: mean + sd * best(encoder.transform(X).astype(np.float32)).astype(np.float64).squeeze()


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
