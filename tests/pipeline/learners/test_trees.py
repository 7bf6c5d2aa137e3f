"""Our arrays and loop against scikit-learn's forests and boosting, and what is refused on loading."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from pipeline import UserError, load_model, save_model
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.learners import trees
from pipeline.learners.boosting import Boosting
from pipeline.learners.fitted_estimator import FittedClassifier, FittedRegressor
from pipeline.learners.forest import Forest, _trees
from pipeline.learners.training import TargetScale
from pipeline.learners.tree_import import from_fitted
from pipeline.results.stored_config import EARLIER_GRIDS
from tests.quick import nested_cv

CLASSES = np.array(["1", "10", "7", "2"])  # scikit-learn sorts them otherwise.
CATEGORIES = {"categorical_features": [1, 3]}
FOREST_TAKES_CATEGORIES = "categorical_features" in RandomForestClassifier().get_params()


def rows(count, seed, categories=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 4))
    X[:, 1], X[:, 3] = rng.integers(categories, size=count) / 3 - 2, rng.integers(3, size=count)
    return X


def with_gaps(X, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < 0.15, np.nan, X)


def both(learner, n_classes, X, **params):
    """Our predictor, and the one that asks scikit-learn."""
    signal = np.nan_to_num(X[:, 0], nan=2) + np.sin(np.nan_to_num(40 * X[:, 1])) + np.isnan(X[:, 3])
    if learner == "forest":
        estimator = (RandomForestClassifier if n_classes else RandomForestRegressor)(6)
    else:
        kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
        estimator = kind(max_iter=6, min_samples_leaf=3)
    estimator.set_params(random_state=0, **params)
    if n_classes:
        y = signal.argsort().argsort() * n_classes // len(X)
        sample = Sample(X, y, CLASSES[-n_classes:])
        theirs = FittedClassifier.of(estimator.fit(X, sample.for_estimators), sample)
    else:
        sample = Sample(X, np.exp(signal.clip(-5, 5)), NO_CLASSES, target=Numbers())
        theirs = FittedRegressor(estimator.fit(X, sample.y), None, TargetScale(3.0, 2.0))
    return from_fitted(theirs, sample), theirs


def assert_same(ours, theirs, X):
    found, expected = ours.outputs(X), theirs.outputs(X)
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-15)
    if isinstance(theirs, FittedClassifier):
        np.testing.assert_array_equal(ours.predictions(found), theirs.predictions(expected))
        np.testing.assert_allclose(ours.class_decisions(found), theirs.class_decisions(expected), atol=1e-13)
        np.testing.assert_allclose(ours.pair_decisions(found), theirs.pair_decisions(expected), atol=1e-13)


pytestmark = pytest.mark.filterwarnings("ignore:The RMSE is", "ignore:The score is not", "ignore:Column")
every_learner = pytest.mark.parametrize("learner", ["forest", "boosting"])
every_task = pytest.mark.parametrize("n_classes", [0, 2, 4])


@every_learner
@every_task
@pytest.mark.parametrize("gaps_in_training", [False, True])
def test_outputs_are_scikit_learns_also_for_missing_values(learner, n_classes, gaps_in_training):
    X = with_gaps(rows(200, 0)) if gaps_in_training else rows(200, 0)
    assert_same(*both(learner, n_classes, X), with_gaps(rows(500, 1), 1))


@every_learner
@every_task
@pytest.mark.parametrize("gaps_in_training", [False, True])
def test_splits_on_categories_also_for_unknown_ones(learner, n_classes, gaps_in_training):
    if learner == "forest" and not (FOREST_TAKES_CATEGORIES and n_classes <= 2):
        pytest.skip("This scikit-learn's forest takes no categories for this task.")
    X = with_gaps(rows(900, 0)) if gaps_in_training else rows(900, 0)
    ours, theirs = both(learner, n_classes, X, **CATEGORIES)
    assert len(ours.trees.nodes.categories) > 10
    assert_same(ours, theirs, with_gaps(rows(900, 1, categories=50), 1))


@every_learner
@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e30])
def test_values_at_a_threshold_and_at_the_numbers_next_to_it(learner, unit):
    ours, theirs = both(learner, 0, rows(60, 0) * unit, max_depth=3)
    nodes, new = ours.trees.nodes, []
    for feature, threshold in zip(nodes.features, nodes.thresholds, strict=True):
        single = np.float32(threshold)
        near = [threshold, single, *np.nextafter(threshold, [-np.inf, np.inf])]
        for value in [*near, *np.nextafter(single, np.float32([-np.inf, np.inf]))]:
            new.append(rows(20, 1) * unit)
            new[-1][:, feature] = value
    assert_same(ours, theirs, np.vstack(new))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_tied_vote_goes_to_the_class_that_scikit_learn_sorts_first(n_classes):
    X, classes = rows(100, 0), np.array(["d", "a", "c", "b"])[:n_classes]
    sample = Sample(X, np.arange(len(X)) % n_classes, classes)
    theirs = FittedClassifier.of(RandomForestClassifier(2, random_state=0).fit(X, sample.for_estimators), sample)
    ours, new = from_fitted(theirs, sample), rows(300, 1)
    outputs = ours.outputs(new)
    assert (outputs[0] != outputs[1:].argmax(axis=0)).sum() > 20
    assert_same(ours, theirs, new)


@pytest.mark.parametrize(
    ("learner", "n_classes", "params"),
    [
        ("forest", 2, {"max_leaf_nodes": 9, "class_weight": "balanced_subsample", "ccp_alpha": 0.01}),
        ("forest", 2, {"monotonic_cst": [1, 0, -1, 0]}),
        ("forest", 4, {"min_samples_leaf": 500}),
        ("forest", 0, {"criterion": "poisson"}),
        ("forest", 0, {"criterion": "absolute_error"}),
        ("boosting", 2, {"min_samples_leaf": 500}),
        ("boosting", 4, {"early_stopping": True, "interaction_cst": "pairwise", "max_bins": 8}),
        ("boosting", 0, {"loss": "poisson"}),
        ("boosting", 0, {"loss": "gamma"}),
        ("boosting", 0, {"loss": "quantile", "quantile": 0.8}),
    ],
)
def test_other_parameters(learner, n_classes, params):
    assert_same(*both(learner, n_classes, rows(200, 0), **params), rows(300, 1))


@every_learner
def test_sparse_rows_in_several_blocks(learner, monkeypatch):
    monkeypatch.setattr(trees, "BLOCK_ROWS", 7)
    ours, theirs = both(learner, 4, rows(200, 0).clip(0))
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, sparse.csr_matrix(rows(100, 1).clip(0)))


def test_rows_that_are_too_narrow_never_reach_the_loop():
    with pytest.raises(ValueError, match="a feature that these rows lack"):
        both("forest", 2, rows(100, 0))[0].outputs(np.zeros((3, 1)))


def test_trees_whose_meaning_scikit_learn_has_changed_are_refused(monkeypatch):
    usual = RandomForestRegressor.predict
    monkeypatch.setattr(RandomForestRegressor, "predict", lambda self, X: usual(self, X) + 1)
    with pytest.raises(UserError, match=r"cannot be read under scikit-learn.*as your own"):
        both("forest", 0, rows(50, 0))


@pytest.fixture(scope="module")
def models():
    X = rows(120, 0, categories=4)
    signal = 2 * X[:, 0] + 3 * (X[:, 3] == 1)
    forest = {"n_estimators": 9, "max_features": 1.0, "min_samples_leaf": 5}
    boosting = {"max_iter": 20, "max_leaf_nodes": 4, "min_samples_leaf": 5, "categorical_features": [[3]]}
    studies = {"forest": (CLASSES[np.digitize(signal, [0, 2])], forest), "boosting": (signal, boosting)}
    return {
        learner: nested_cv(X, y, learner=learner, params=params, outer=4, inner=2).model
        for learner, (y, params) in studies.items()
    }


def saved_with(model, folder, name, change):
    with np.load(save_model(model, folder) / "arrays.npz") as stored:
        arrays = dict(stored)
    arrays[name] = change(arrays[name])
    np.savez(folder / "arrays.npz", **{name: array for name, array in arrays.items() if array is not None})
    return folder


def put(place, value):
    def change(array):
        array[place] = value
        return array

    return change


def with_a_loop(children):
    """The first split and its child change places, so that each node is still reached once."""
    side = (children[0] >= 0).argmax()
    child = children[0, side]
    children[0, side], children[child, 0] = children[child, 0], child
    return children


@every_learner
def test_a_saved_model_is_arrays_alone_and_predicts_the_same(learner, models, tmp_path):
    model, X = models[learner], rows(200, 1, categories=4)
    folder = save_model(model, tmp_path / "model")
    assert json.loads((folder / "model.json").read_text())["files"] == []
    np.testing.assert_array_equal(load_model(folder).predictor.outputs(X), model.predictor.outputs(X))


@pytest.mark.parametrize(
    ("learner", "name", "change", "cause"),
    [
        ("forest", "tree_children", put((0, 0), 0), "do not form trees"),
        ("forest", "tree_children", with_a_loop, "do not form trees"),
        ("forest", "tree_children", put((0, 0), 10**6), "do not form trees"),
        ("forest", "tree_children", put((-1, 1), -(10**6)), "do not form trees"),
        ("forest", "tree_roots", put(1, 0), "do not form trees"),
        ("forest", "tree_features", put(0, 4), "a feature that is not there"),
        ("forest", "tree_features", put(0, -1), "a feature that is not there"),
        ("forest", "tree_thresholds", put(0, np.nan), "a threshold nor categories"),
        ("forest", "tree_leaves", put(0, np.inf), "not finite"),
        ("forest", "tree_leaves", put(0, -1), "no probabilities"),
        ("forest", "tree_leaves", lambda leaves: leaves[:, :1], "no probabilities"),
        ("forest", "tree_leaves", lambda leaves: leaves[:, :2], "wrong shapes"),
        ("forest", "tree_classes", put(slice(None), 0), "do not belong together"),
        ("boosting", "tree_category_starts", put(1, 10**6), "a threshold nor categories"),
        ("boosting", "tree_category_starts", put(0, -1), "a threshold nor categories"),
        ("boosting", "tree_baseline", put(0, np.nan), "not finite"),
        ("boosting", "target_scale", put(1, np.nan), "do not belong together"),
    ],
)
def test_arrays_with_wrong_values_are_refused(learner, name, change, cause, models, tmp_path):
    with pytest.raises(UserError, match=f"is damaged.*{cause}"):
        load_model(saved_with(models[learner], tmp_path, name, change))


@pytest.mark.parametrize("name", [*(f"tree_{name}" for name in trees.Nodes._fields), "target_scale"])
def test_an_array_that_is_missing_or_of_another_shape_or_type_is_refused(name, models, tmp_path):
    changes = [lambda _: None, lambda a: a[:-1], lambda a: a[None], lambda a: a.ravel()[0]]
    for change in [*changes, lambda a: a.astype(np.float32), lambda a: a.astype(str)]:
        with pytest.raises(UserError, match="is damaged"):
            load_model(saved_with(models["boosting"], tmp_path, name, change))


@pytest.mark.parametrize(
    ("learner", "changed"),
    [
        ("forest", {"pooling": "exp_of_sum"}),
        ("forest", {"classes": ["a", "b"]}),
        ("forest", {"predictor": "regression_trees"}),
        ("boosting", {"pooling": ["sum"]}),
        ("boosting", {"classes": ["a", "b"]}),
    ],
)
def test_a_description_of_other_trees_is_refused(learner, changed, models, tmp_path):
    path = save_model(models[learner], tmp_path) / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changed))
    with pytest.raises(UserError, match="is damaged"):
        load_model(tmp_path)


def test_a_file_with_changed_bytes_is_refused_or_predicts_the_same(models, tmp_path):
    path, rng, X = save_model(models["forest"], tmp_path) / "arrays.npz", np.random.default_rng(0), rows(30, 1)
    whole, refused = path.read_bytes(), 0
    for place in rng.integers(len(whole), size=150):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            model = load_model(tmp_path)
        except UserError as error:
            refused += "is damaged" in str(error)
        else:
            np.testing.assert_array_equal(model.predictor.outputs(X), models["forest"].predictor.outputs(X))
    assert refused > 75


def forest_and_reference(n_classes, params, X, weights=None):
    """The learner's model, and scikit-learn's own fit with the same seed."""
    signal = np.nan_to_num(X[:, 0]) + np.random.default_rng(2).normal(size=len(X))
    y = CLASSES[signal.argsort().argsort() * n_classes // len(X)] if n_classes else signal
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    params = {"n_estimators": 25, "max_features": 0.5, "min_samples_leaf": 1} | params
    ours = kind(random_state=3, **params)
    Forest(params, target_kind="classes" if n_classes else "numbers").fit_in_place(ours, X, y, sample_weight=weights)
    return ours, kind(random_state=3, **params).fit(X, y, weights)


@every_task
@pytest.mark.parametrize(
    ("params", "X", "weights"),
    [
        ({}, rows(90, 0), None),
        ({"max_features": "sqrt", "min_samples_leaf": 5}, rows(90, 0), np.arange(1.0, 91)),
        ({"max_features": None, "min_samples_leaf": 0.03, "max_depth": 4}, np.asfortranarray(rows(90, 0)), None),
        ({"n_estimators": 1}, rows(90, 0), None),
        ({"max_leaf_nodes": 5, "ccp_alpha": 0.01}, rows(90, 0), None),
        ({"max_samples": 0.5}, rows(90, 0), None),
        ({"bootstrap": False}, rows(90, 0), None),
        ({}, with_gaps(rows(90, 0)), None),
    ],
)
def test_our_forest_has_the_trees_of_scikit_learns_own_fit(n_classes, params, X, weights):
    ours, theirs = forest_and_reference(n_classes, params, X, weights)
    assert ours.get_params() == theirs.get_params()
    for own, other in zip(ours.estimators_, theirs.estimators_, strict=True):
        for part in ("feature", "threshold", "children_left", "value"):
            np.testing.assert_array_equal(getattr(own.tree_, part), getattr(other.tree_, part))


@pytest.mark.parametrize("n_classes", [0, 4])
def test_a_forests_own_fit_grows_its_first_tree_alone(n_classes, monkeypatch):
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    usual, sizes = kind.fit, []
    monkeypatch.setattr(
        kind, "fit", lambda *given, **more: sizes.append(given[0].n_estimators) or usual(*given, **more)
    )
    forest_and_reference(n_classes, {}, rows(50, 0))
    assert sizes == [1, 25]  # The second is the reference.


@pytest.mark.parametrize("weights", [np.arange(1.0, 91), "cannot be used"])
def test_a_forest_that_draws_its_rows_in_another_way_keeps_its_own_fit(weights, monkeypatch):
    monkeypatch.setattr("pipeline.learners.forest._trees", lambda *given: _trees(*given[:-1], weights))
    ours, theirs = forest_and_reference(2, {}, rows(90, 0))
    np.testing.assert_array_equal(ours.predict_proba(rows(50, 1)), theirs.predict_proba(rows(50, 1)))


@every_task
def test_a_whole_forest_of_a_study_predicts_as_scikit_learns(n_classes):
    X, params = rows(90, 0), {"n_estimators": 25, "max_features": 0.5, "min_samples_leaf": 2}
    y = CLASSES[np.arange(90) % n_classes] if n_classes else X[:, 0] + X[:, 2]
    model = nested_cv(X, y, learner="forest", params=params, preprocess="none", outer=2, inner=2, repeats=1).model
    new = rows(200, 1)
    if n_classes:
        expected = RandomForestClassifier(random_state=0, **params).fit(X, y).predict(new)
        np.testing.assert_array_equal(model.predict(new), expected)
    else:
        scale = model.predictor.scale  # Its last digits decide between splits that tie.
        theirs = RandomForestRegressor(random_state=0, **params).fit(X, scale.standardised(y))
        np.testing.assert_allclose(model.predict(new), scale.restored(theirs.predict(new)), atol=1e-12)


def test_boosting_does_not_depend_on_the_unit_of_the_weights():
    X, weights = rows(80, 0), np.random.default_rng(0).integers(1, 4, 80).astype(float)
    y, options = X[:, 0] + X[:, 2], {"params": {"max_iter": 5, "max_leaf_nodes": 4}, "outer": 2, "inner": 2}
    whole, small = (nested_cv(X, y, learner="boosting", sample_weight=weights * unit, **options) for unit in (1, 2**-8))
    np.testing.assert_allclose(small.model.predict(X), whole.model.predict(X))
    assert small.folds[0].inner_score == pytest.approx(whole.folds[0].inner_score)


def test_boosting_of_an_earlier_run_gets_the_weights_as_they_are():
    X, weights, params = rows(80, 0), np.arange(1.0, 81), {"max_iter": 3, "l2_regularization": 50.0}
    ours, theirs = (HistGradientBoostingRegressor(**params) for _ in range(2))
    earlier = Boosting(params, target_kind="numbers", stored_grids=EARLIER_GRIDS["boosting"])
    earlier.fit_in_place(ours, X, X[:, 0], sample_weight=weights)
    np.testing.assert_array_equal(ours.predict(X), theirs.fit(X, X[:, 0], weights).predict(X))


def test_boostings_default_does_not_diverge_on_rare_classes():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [570, 14, 8, 8])
    X, new = (rng.normal(size=(600, 4)) + 2.5 * np.eye(4)[y] for _ in range(2))
    learner = Boosting({"max_leaf_nodes": 4, "max_iter": 20})
    estimator = learner.estimator().set_params(random_state=0, **learner.candidates[0]).fit(X, y)
    assert np.abs(estimator.decision_function(new)).max() < 15
    assert np.abs(estimator.set_params(l2_regularization=0).fit(X, y).decision_function(new)).max() > 15
