"""Warnings that a new user's files should get, and those that they should not."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tests.quick import nested_cv

BASELINE = "not clearly better than always predicting"


def table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"a": rng.normal(20, 5, rows), "b": rng.normal(size=rows), "c": rng.choice(["u", "v"], rows)})


@pytest.mark.parametrize(("value", "is_named"), [(42085.0, True), (-42085.0, True), (400.0, False)])
def test_a_gross_slip_in_the_training_rows_is_named(value, is_named):
    X = table()
    X.loc[7, "a"] = value
    study = nested_cv(X, X.b > 0.2 * np.sin(np.arange(120)), learner="logistic")
    assert any(f"'a' has {value:g} beside" in warning for warning in study.warnings) == is_named


@pytest.mark.parametrize(("category", "is_doubted"), [("u", False), ("measured in May", True), (None, True)])
def test_a_row_with_a_known_category_and_no_number_is_not_taken_for_a_note(category, is_doubted):
    X = table()
    model, new = nested_cv(X, X.a > 20 + 4 * X.b, learner="logistic").model, table(9, 1)
    new.loc[3] = np.nan, np.nan, category
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(new)
    assert any("are they notes" in str(one.message) for one in caught) == is_doubted


def test_a_regression_that_beats_the_mean_row_by_row_is_not_called_useless():
    X, noise = table(200), np.random.default_rng(1).normal(size=200)
    study = nested_cv(X, y := np.exp(X.b + 0.3 * noise), learner="ridge")
    assert study.score.high > study.baseline
    assert not any(BASELINE in warning for warning in study.warnings)
    assert any(BASELINE in warning for warning in nested_cv(X, np.exp(noise), learner="ridge").warnings)
    assert study._run.record.dataset.values.sd == pytest.approx(y.std())
