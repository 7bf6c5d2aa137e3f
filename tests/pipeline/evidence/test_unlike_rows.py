"""New rows that are unlike the training rows."""

import logging
import warnings
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

from pipeline import KernelSearchCV, KernelSVC, load_model, save_model
from pipeline.data.sample import Sample
from pipeline.learners.profile import Profile


def patients(size, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.uniform(30, 80, size), "marker": rng.lognormal(size=size)})
    frame = frame.assign(
        sex=rng.choice(["f", "m"], size), dose=np.where(rng.random(size) < 0.3, np.nan, rng.random(size))
    )
    return frame, (frame.age + 10 * rng.normal(size=size) > 55).astype(int)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    search = KernelSearchCV("linear", C=1, probability=True).fit(*patients(300, 0))
    return save_model(search, tmp_path_factory.mktemp("unlike") / "model")


def heard(model, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(X)
    return [str(warning.message) for warning in caught]


NEW = patients(80, 1)[0]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (NEW.assign(age=12 * NEW.age), "In 80 of the 80 rows of X, 'age' lies far outside its training range of 30"),
        (NEW[:1].assign(age=600), "In 1 of the 1 row of X, 'age' lies far outside"),
        (NEW[:1].assign(age=5.5), "it is 5.50"),
        (NEW.assign(age=NEW.age + 40), "'age' lies outside its training range"),
        (NEW.assign(marker=NEW.marker.where(NEW.index % 2 == 0)), "40 of the 80 rows of X have no value of 'marker'"),
        (NEW.assign(dose=np.nan), "have no value of 'dose', against"),
        (NEW.assign(sex="x"), "80 rows of X have a value of 'sex' that training never saw"),
    ],
)
def test_each_kind_gets_one_warning(saved, rows, words):
    (warning,) = heard(load_model(saved), rows)
    assert words in warning


def test_rows_like_the_training_rows_get_none(saved, cancer):
    model = load_model(saved)
    assert heard(model, NEW) == heard(model, NEW[:1].assign(dose=np.nan)) == heard(model, NEW[:3].assign(age=85)) == []
    X, y = cancer
    assert [
        heard(KernelSVC().fit(X[train], y[train]), X[test])
        for train, test in KFold(4, shuffle=True, random_state=0).split(X)
    ] == [[]] * 4


def test_sparse_rows_and_unselected_columns():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] > 0
    assert "'1' lies" in heard(KernelSVC().fit(sparse.csr_matrix(X), y), sparse.csr_matrix(X * [1, 100, 1]))[0]
    selecting = KernelSearchCV("linear", C=1, select=1).fit(X, y)
    assert heard(selecting, X * [1, 100, 1]) == [] and len(heard(selecting, X * [100, 1, 1])) == 1


def test_a_served_model_logs_it_every_time(saved, caplog):
    served = mlflow.pyfunc.load_model(str(saved))
    with caplog.at_level(logging.WARNING, "kernelsweep"):
        for rows in (NEW, NEW.assign(age=600), NEW.assign(age=600)):
            served.predict(rows, {"anyway": True})
    assert sum("'age' lies far outside" in line for line in caplog.messages) == 2


def test_a_released_model_does_without():
    stored = Path(__file__).parents[2] / "stored/1"
    model, table = load_model(stored / "models/vector"), pd.read_csv(stored / "data/table.csv")
    numeric = [name for name in model.layout.features if name not in model.layout.categories]
    assert model.profile is None and heard(model, table.assign(**{numeric[0]: 1e4})) == []


def test_shifts_are_standardised_differences_beyond_chance(saved):
    model, (frame, _) = load_model(saved), patients(300, 0)

    def shifts(rows):
        X = np.column_stack([rows.age, rows.marker, rows.sex == "m", rows.dose]).astype(float)
        return model.profile.shifts(Sample(X, np.zeros(len(X), int), model.classes, layout=model.layout))

    assert isinstance(model.profile, Profile) and shifts(NEW) == []
    sex, age = shifts(NEW.assign(age=NEW.age + 15, sex="m"))
    pooled = np.sqrt((frame.age.var(ddof=0) + NEW.age.var(ddof=0)) / 2)
    assert (age.column, age.size) == ("age", pytest.approx((NEW.age.mean() + 15 - frame.age.mean()) / pooled))
    assert (sex.column, sex.new) in (("sex", "0%"), ("sex", "100%"))
