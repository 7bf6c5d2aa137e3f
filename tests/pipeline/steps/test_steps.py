"""Each built-in step against scikit-learn or a formula."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import decomposition
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.preprocessing import QuantileTransformer

from pipeline import UserError
from pipeline.config import PreprocessConfig
from pipeline.data.python_input import numeric_layout
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.kernels import Laplace
from pipeline.steps import components, relevance, selection
from pipeline.steps.chain import Chain
from pipeline.steps.components import PCA
from pipeline.steps.grid import StepGrid
from pipeline.steps.preprocessing import Preprocessing
from pipeline.steps.relevance import Relevance
from pipeline.steps.selection import Selection
from pipeline.steps.step import ChainFitter, Input


def sample_of(seed, classes, rows=60, columns=25):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * rng.lognormal(size=columns) + rng.normal(size=columns)
    if not classes:
        return Sample(X, X[:, 0] + rng.normal(size=rows), NO_CLASSES, target=Numbers())
    return Sample(X, rng.permutation(rows) % classes, np.arange(classes))


def fitted(kind, value, sample):
    sample = replace(sample, layout=numeric_layout(None, sample.X.shape[1]))
    return kind([value]).fit(Input(sample, Chain(sample.layout)), value)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_selection_keeps_what_select_k_best_keeps(seed, classes, form):
    sample = sample_of(seed, classes)
    given = replace(sample, X=form(sample.X))
    for count in (1, 7, 25):
        peer = SelectKBest(f_classif if classes else f_regression, k=count).fit(sample.X, sample.y)
        assert fitted(Selection, count, given).kept.tolist() == peer.get_support(indices=True).tolist()


def test_a_constant_is_selected_last_and_a_perfect_feature_first():
    y = np.arange(20) % 2
    X = np.column_stack([np.random.default_rng(0).normal(size=20), y * 0.1, np.full(20, 0.1)])
    given = Sample(X, y, np.arange(2))
    assert [fitted(Selection, count, given).kept.tolist() for count in (1, 2)] == [[1], [0, 1]]


@pytest.mark.parametrize("shape", [(60, 25), (15, 200)])
def test_components_are_scikit_learns(shape):
    sample, new = sample_of(0, 2, *shape), sample_of(1, 2, *shape).X
    peer = decomposition.PCA(6, svd_solver="full").fit(sample.X)
    np.testing.assert_allclose(fitted(PCA, 6, sample).transform(new), peer.transform(new), atol=1e-9)


@pytest.mark.parametrize("rows", [65, 1300])
def test_quantile_scaling_is_scikit_learns_within_three(rows):
    sample, new = sample_of(0, 2, rows), 2 * sample_of(0, 2, 200).X
    sample.X[:, 3], new[:, 3] = sample.X[:, 3].round(), new[:, 3].round()
    peer = QuantileTransformer(n_quantiles=min(rows, 1000), output_distribution="normal").fit(sample.X)
    peer.quantiles_ = np.quantile(sample.X, peer.references_, axis=0)  # From version 1.10 it does not interpolate them.
    ours = fitted(Preprocessing, "quantile", sample).transform(new)
    np.testing.assert_allclose(ours, peer.transform(new).clip(-3, 3), atol=1e-8)


@pytest.mark.parametrize("step", [(Selection, 5), (PCA, 4), (Preprocessing, "quantile")], ids=str)
@pytest.mark.parametrize("classes", [0, 3])
def test_a_row_of_weight_two_counts_twice(step, classes):
    sample, counts = sample_of(0, classes), np.random.default_rng(0).integers(1, 5, 60)
    weighted = fitted(*step, replace(sample, weights=counts.astype(float)))
    repeated = fitted(*step, sample.take(np.repeat(np.arange(60), counts)))
    np.testing.assert_allclose(weighted.transform(sample.X), repeated.transform(sample.X), atol=1e-9)
    assert not np.allclose(weighted.transform(sample.X), fitted(*step, sample).transform(sample.X))


def test_the_laplace_kernel_is_its_formula():
    X, Z = sample_of(0, 2).X, sample_of(1, 2, 9).X
    np.testing.assert_allclose(Laplace(sigma=3)(X, Z), np.exp(-cdist(X, Z) / 3), rtol=1e-12)
    assert Laplace(sigma=1e-300)(X[:3]).tolist() == np.eye(3).tolist()


def test_relevance_follows_the_numerical_derivative_of_a_kernel_ridge_fit():
    sample = sample_of(0, 0, 40, 4)
    X, sigma = sample.X, relevance.WIDTH * np.median(pdist(sample.X))
    coef = np.linalg.solve(np.exp(-cdist(X, X) / sigma) + relevance.RIDGE * np.eye(40), sample.y - sample.y.mean())
    # At a row's own cusp, the two sides of a central difference cancel.
    moved = [[np.exp(-cdist(X + sign * step, X) / sigma) @ coef for sign in (1, -1)] for step in 1e-6 * np.eye(4)]
    expected = np.array([np.linalg.norm(up - down) for up, down in moved])
    weights = fitted(Relevance, True, sample).weights
    np.testing.assert_allclose(weights, expected / np.sqrt(np.mean(expected**2)), rtol=1e-5)


def test_one_ranking_and_one_decomposition_serve_every_count(monkeypatch):
    calls = []
    for module, name in ((selection, "explained_shares"), (components, "decomposition")):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda sample, name=name, f=original: calls.append(name) or f(sample))
    fitter = ChainFitter(replace(sample_of(0, 2), layout=numeric_layout(None, 25)), 0)
    grid = StepGrid.from_config(PreprocessConfig(select=[5, 10], pca=[2, 3, 8]))
    widths = [fitter.fit(one.steps)[1].X.shape[1] for one in grid.preparations]
    assert (sorted(widths), sorted(calls)) == ([2, 2, 3, 3, 8], ["decomposition"] * 2 + ["explained_shares"])


@pytest.mark.parametrize(
    ("keys", "refused"),
    [
        ({"scale": "quantile"}, "scale=quantile"),
        ({"pca": 5}, "pca"),
        ({"select": [10, None], "relevance": [False, True]}, "relevance"),
        ({"select": [10, 100], "pca": 5, "relevance": True}, None),
    ],
)
def test_large_sparse_rows_are_made_dense_only_after_a_selection(keys, refused):
    X = sparse.eye(1000, 20_000, format="csr")
    sample = Sample(X, np.arange(1000) % 2, np.arange(2), layout=numeric_layout(X, 20_000))
    grid = StepGrid.from_config(PreprocessConfig(**keys))
    if refused:
        with pytest.raises(UserError, match=f"preprocess.{refused} needs dense rows"):
            grid.prepared(sample)
    else:
        assert (grid.prepared(sample).X is X, grid.most_features(sample)) == (True, 5)


def test_a_grid_of_counts_can_grow_as_far_as_the_features_and_the_rows_allow():
    sample = replace(sample_of(0, 2), layout=numeric_layout(None, 25))
    edges = StepGrid.from_config(PreprocessConfig(select=[10, 5], pca=[2, 3])).edges(sample, 20)
    assert [(key.key, *rest) for key, *rest in edges] == [
        ("preprocess.select", [5, 10], 25),
        ("preprocess.pca", [2, 3], 19),
    ]
