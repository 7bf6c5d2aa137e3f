import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_moons
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import KernelSearchCV, KernelSVC, UserError
from pipeline.kernels import RBF, Linear, MeanEmbedding, Polynomial, Precomputed, RationalQuadratic, check_mercer
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.expression import parse_kernel
from pipeline.kernels.serialisation import from_data, to_data
from solvers import SMO

X = np.random.default_rng(0).normal(size=(12, 3))
D2 = cdist(X, X, "sqeuclidean")

# Each is a kernel, its expression, and its matrix on X by NumPy alone.
leaves = st.sampled_from(
    [
        (Linear(), "linear", X @ X.T),
        (Polynomial(3, 0.5, 0.2), "polynomial(degree=3, offset=0.5, gamma=0.2)", (0.2 * X @ X.T + 0.5) ** 3),
        (RBF(sigma=2), "rbf(sigma=2)", np.exp(-D2 / 8)),
        (RationalQuadratic(c=3), "rational_quadratic(c=3)", 3 / (D2 + 3)),
        (Linear().on([0, 2]), "linear(columns=[0, 2])", X[:, ::2] @ X[:, ::2].T),
        (RBF(sigma=1).on(1), "rbf(sigma=1, columns=1)", np.exp(-((X[:, [1]] - X[:, 1]) ** 2) / 2)),
    ]
)


def combined(parts):
    def cosine(K):
        lengths = np.sqrt(np.outer(K.diagonal(), K.diagonal()))
        return K / np.where(lengths > 0, lengths, 1)

    return st.one_of(
        st.builds(lambda a, b: (a[0] + b[0], f"({a[1]}) + ({b[1]})", a[2] + b[2]), parts, parts),
        st.builds(lambda a, b: (a[0] * b[0], f"({a[1]}) * ({b[1]})", a[2] * b[2]), parts, parts),
        st.builds(lambda w, a: (w * a[0], f"{w} * ({a[1]})", w * a[2]), st.sampled_from([0, 0.3, 7]), parts),
        st.builds(lambda a: (a[0].normalised(), f"normalised({a[1]})", cosine(a[2])), parts),
        st.builds(lambda a: (a[0] ** 2, f"({a[1]}) ** 2", a[2] ** 2), parts),
    )


@given(st.recursive(leaves, combined, max_leaves=6))
def test_random_compositions_are_valid_and_survive_every_form(composition):
    kernel, text, expected = composition
    gram, size = kernel(X), np.abs(expected).max()
    np.testing.assert_allclose(gram, expected, atol=1e-11 * size)
    np.testing.assert_allclose(kernel(X[:5], X[3:]), expected[:5, 3:], atol=1e-11 * size)
    located = kernel.located(lambda column: [column])
    np.testing.assert_allclose(located.diagonal(Pairwise(X, X)), expected.diagonal(), atol=1e-11 * size)
    np.testing.assert_allclose(gram, gram.T, atol=1e-13 * size)
    assert np.linalg.eigvalsh(gram)[0] >= -1e-11 * size
    assert check_mercer(gram).valid
    assert parse_kernel(text) == kernel == pickle.loads(pickle.dumps(kernel))
    assert from_data(json.loads(json.dumps(to_data(located)))) == located


def test_a_grid_on_any_parameter_is_searched_as_scikit_learn_would():
    Z, y = make_moons(90, noise=0.3, random_state=0)
    kernel = [0.1, 3] * RBF(sigma=[0.3, 1]) + RBF(sigma=5) * Polynomial(degree=[1, 2], gamma=1)
    split = [(np.arange(60), np.arange(60, 90))]
    results = KernelSearchCV(kernel, C=2, cv=split, preprocess="none", solver=SMO(tol=1e-7)).fit(Z, y).cv_results_
    assert len({tuple(params.items()) for params in results["params"]}) == 8
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        squared = cdist(Z, Z[:60], "sqeuclidean")
        gram = params["rbf.weight"] * np.exp(-squared / (2 * params["rbf.sigma"] ** 2))
        gram += np.exp(-squared / 50) * (Z @ Z[:60].T + 1) ** params["part.polynomial.degree"]
        assert score == SVC(kernel="precomputed", C=2, tol=1e-7).fit(gram[:60], y[:60]).score(gram[60:], y[60:])


def test_named_columns_take_their_categories_and_their_own_prior():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(list("abc"), 60), "age": rng.normal(size=60), "dose": rng.random(60)})
    y = (frame.age + (frame.kind == "a") > 0.3).to_numpy()
    kernel = RBF().on(["Age"]) + Linear(gamma=1).on(["kind"])
    search = KernelSearchCV(kernel, C=1, solver=SMO(tol=1e-8)).fit(frame, y)
    age, kind = StandardScaler().fit_transform(frame[["age"]]), frame.kind.to_numpy(str)
    sigma = np.median(pdist(age))
    gram = np.exp(-cdist(age, age, "sqeuclidean") / (2 * sigma**2)) + (kind[:, None] == kind)
    assert search.best_params_["rbf.sigma"] == pytest.approx(sigma)
    expected = SVC(kernel="precomputed", tol=1e-8).fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(search.decision_function(frame.assign(dose=99.0)), expected, atol=1e-4)


def test_parts_are_reached_by_name():
    svc = KernelSVC(2 * RBF(sigma=1) + RBF(sigma=3)).set_params(**{"kernel__rbf_2.scale": 4, "kernel__rbf_1.weight": 5})
    assert svc.kernel == 5 * RBF(sigma=1) + RBF(scale=4)
    assert repr(svc.kernel) == "5.0 * RBF(sigma=1.0) + RBF(scale=4.0)"
    assert sum([RBF(), Linear()]) == RBF() + Linear()
    assert np.float64(2) * RBF() == RBF() * 2
    assert parse_kernel("mean_embedding(linear, normalise=false, columns=[0])") == MeanEmbedding(Linear().on(0))


@given(st.integers(1, 5), st.sampled_from([0, 0.5, 2]), st.sampled_from([0.3, 1]), st.integers(1, 3))
def test_the_polynomial_feature_map_has_the_kernel_as_its_inner_product(degree, offset, gamma, width):
    kernel, A, B = Polynomial(degree, offset, gamma), X[:7, :width], X[7:, :width]
    features = kernel.feature_map(A)
    np.testing.assert_allclose(features @ kernel.feature_map(B).T, (gamma * A @ B.T + offset) ** degree, atol=1e-9)
    assert features.columns.nunique() == math.comb(width + degree - (offset == 0), degree)


def test_the_textbook_feature_map():
    features = Polynomial(degree=2, offset=3).feature_map(pd.DataFrame({"a": [5], "b": [7]}))
    expected = {"a^2": 25, "a b": 35 * 2**0.5, "b^2": 49, "a": 5 * 6**0.5, "b": 7 * 6**0.5, "1": 3}
    assert features.iloc[0].to_dict() == pytest.approx(expected)


def test_the_canonical_map_and_the_margin():
    np.testing.assert_allclose(RBF(sigma=2).canonical_map(X[3])(X), np.exp(-D2[3] / 8))
    y, kernel = X[:, 0] * X[:, 1] > 0, Polynomial(degree=2, offset=1)
    svc = KernelSVC(kernel, C=10, solver=SMO(tol=1e-8)).fit(X, y)
    w = SVC(kernel="linear", C=10, tol=1e-8).fit(kernel.feature_map(X), y).coef_
    assert (svc.rkhs_norm_, 1 / svc.margin_) == pytest.approx([np.linalg.norm(w)] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: -0.5 * RBF(), "positive semidefinite"),
        (lambda: [1, -1] * RBF(), "positive semidefinite"),
        (lambda: RBF() - Linear(), "subtracted"),
        (lambda: RBF() ** 0.5, "fractional power"),
        (lambda: RBF() + 1, "bias already adds"),
        (lambda: Precomputed().normalised(), "cannot be normalised"),
        (lambda: Linear().on(["age"])(X), "3 unnamed"),
        (lambda: Linear().on([0]).on([1]), "lack some"),
        (lambda: Polynomial(degree=10).feature_map(np.ones((2, 100))), "46,897,636,623,981 monomials"),
        (lambda: parse_kernel("rbf * rbf * rbf * rbf * rbf").candidates(), "7,776 combinations"),
        (lambda: parse_kernel("rbf +"), "Cannot read"),
        (lambda: parse_kernel("2 * 3"), "not a kernel"),
        (lambda: parse_kernel("rfb"), "Did you mean rbf"),
        (lambda: parse_kernel("rbf(2)"), "by name"),
        (lambda: parse_kernel("rbf / 2"), "not allowed"),
        (lambda: parse_kernel("-" * 5000 + "rbf"), "too deeply"),
    ],
)
def test_what_is_not_a_kernel_is_refused_with_the_reason(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


@pytest.mark.parametrize("text", ["open('{}', 'w')", "rbf(sigma=open('{}', 'w'))", "[open('{}', 'w')] * rbf"])
def test_an_expression_is_never_run(text, tmp_path):
    with pytest.raises(UserError):
        parse_kernel(text.format(tmp_path / "written"))
    assert not (tmp_path / "written").exists()
