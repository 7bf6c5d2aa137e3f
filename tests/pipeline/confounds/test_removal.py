"""`preprocess.deconfound`, against least squares and a published ComBat."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from pipeline import UserError, load_model, save_model
from pipeline.config import PreprocessConfig
from pipeline.data.layout import UNSEEN, Layout
from pipeline.data.sample import Sample
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.steps.grid import StepGrid
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
SITE, AGE = np.repeat([0, 1, 2], [40, 25, 15]), RNG.normal(50, 10, 80)
X = RNG.normal(size=(80, 8)) * RNG.uniform(0.5, 2, (3, 8))[SITE] + RNG.normal(size=(3, 8))[SITE] + AGE[:, None] / 10
NAMES, Y = list("abcdefgh"), np.arange(80) % 2
FRAME = pd.DataFrame(X, columns=NAMES).assign(age=AGE, site=np.array(list("PQR"))[SITE])
SMALL = {"scale": 1, "C": 1, "outer": 3}


def fitted(method, confounds=("age", "site"), X=X, site=SITE, scale="none", weights=None, y=Y, **layout):
    values = {"age": AGE[: len(X)], "site": site}
    categories = {"site": list("PQRS")} if "site" in confounds else {}
    layout = Layout([*NAMES[: X.shape[1]], *confounds], categories, confounds=list(confounds), **layout)
    sample = Sample(np.column_stack([X, *map(values.get, confounds)]), y, np.arange(2), weights, layout=layout)
    return TrainingSet.of(sample, Recipe(StepGrid.from_config(PreprocessConfig(scale=scale, deconfound=method))))


def published(X, **covariates):
    covars = pd.DataFrame({"site": SITE, **covariates})
    return neuroCombat(X.T, covars, "site", continuous_cols=list(covariates))["data"].T


def centred(X):
    return X - X.mean(axis=0)


@pytest.mark.parametrize("weights", [None, RNG.uniform(0.2, 3, 80)])
def test_linear_removal_leaves_the_residuals_of_least_squares(weights):
    design = np.column_stack([AGE, np.eye(3)[SITE]])
    residuals = X - LinearRegression().fit(design, X, weights).predict(design)
    expected = residuals + np.average(X, axis=0, weights=weights)
    np.testing.assert_allclose(fitted("linear", weights=weights).sample.X, expected, atol=1e-9)


def test_combat_agrees_with_neurocombat():
    np.testing.assert_allclose(fitted("combat", ["site"]).sample.X, published(X), atol=5e-5)
    scaler = StandardScaler().fit(X)
    found = fitted("combat", ["site"], scale="standard").sample.X
    np.testing.assert_allclose(scaler.inverse_transform(found), published(X), atol=5e-5)


def test_combat_takes_other_confounds_as_covariates_and_then_removes_them():
    slopes = LinearRegression().fit(np.column_stack([AGE, np.eye(3)[SITE]]), X).coef_[:, 0]
    expected = published(X, age=AGE) - np.outer(AGE - AGE.mean(), slopes)
    np.testing.assert_allclose(fitted("combat").sample.X, expected, atol=5e-5)


def test_combat_has_a_prior_for_each_block():
    found = fitted("combat", ["site"], blocks={"first": NAMES[:5], "second": NAMES[5:]}).sample.X
    np.testing.assert_allclose(found, np.hstack([published(X[:, :5]), published(X[:, 5:])]), atol=5e-5)


def test_a_lone_feature_has_no_prior_so_every_site_gets_one_mean_and_variance():
    found = pd.Series(fitted("combat", ["site"], X=X[:, :1]).sample.X[:, 0]).groupby(SITE)
    assert np.ptp(found.mean()) < 1e-9 and np.ptp(found.var()) < 1e-9


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_an_unseen_or_rare_site_is_taken_for_the_average_one(method):
    site = np.where(np.arange(80) < 2, 3, SITE)
    steps = fitted(method, ["site"], site=site).steps
    for code in (3, UNSEEN):
        np.testing.assert_allclose(steps.transform(np.column_stack([X, np.full(80, code)])), X, atol=1e-12)
    assert np.abs(steps.transform(np.column_stack([X, site])) - X)[2:].mean() > 0.2


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_the_target_plays_no_part(method):
    assert np.array_equal(fitted(method).sample.X, fitted(method, y=RNG.permutation(Y)).sample.X)


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_a_feature_that_the_confounds_explain_wholly_keeps_no_trace_of_them(method):
    found = fitted(method, X=np.column_stack([X[:, :6], 0.3 * AGE + SITE, np.ones(80)]), scale="standard").sample.X
    assert not np.ptp(found[:, 6:], axis=0).any() and np.ptp(found[:, :6], axis=0).all()


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_nothing_that_is_removed_was_learned_from_a_test_row(method):
    def first_fold(frame):
        study = nested_cv(frame, Y, confounds=["age", "site"], deconfound=method, share_folds=False, **SMALL)
        return study.folds[0]

    before, changed = first_fold(FRAME), FRAME.copy()
    changed.loc[before.test_rows[1:], [*NAMES, "age"]] += 3 * RNG.normal(size=(len(before.test_rows) - 1, 9))
    after = first_fold(changed)
    assert after.decisions[1, 0] == pytest.approx(before.decisions[1, 0], abs=1e-9)
    assert after.decisions[1, 1] != pytest.approx(before.decisions[1, 1], abs=1e-9)


@pytest.mark.parametrize("method", ["none", "linear", "combat"])
def test_a_saved_model_asks_for_the_confounds_only_if_it_removes_them(method, tmp_path):
    model = nested_cv(FRAME, Y, confounds=["age", "site"], deconfound=method, select=4, **SMALL).model
    saved = load_model(save_model(model, tmp_path / "model"))
    np.testing.assert_array_equal(saved.decision_function(FRAME), model.decision_function(FRAME))
    assert sorted(path.name for path in (tmp_path / "model").glob("*.np*")) == ["arrays.npz"]
    if method == "none":
        np.testing.assert_array_equal(saved.decision_function(FRAME[NAMES]), model.decision_function(FRAME))
    else:
        with pytest.raises(UserError, match="lacks columns that the model needs: age, site"):
            saved.predict(FRAME[NAMES])


def test_stored_scales_that_would_divide_by_zero_are_refused():
    steps = fitted("combat").steps
    removed = steps.transforms[1]
    stored = replace(removed, scales=0 * removed.scales).stored()
    with pytest.raises(ValueError, match="do not belong together"):
        removed.from_stored(stored, replace(steps, transforms=steps.transforms[:1]), ())
