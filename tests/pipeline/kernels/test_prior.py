import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist

from pipeline.kernels import RBF, Linear, RationalQuadratic
from pipeline.kernels.prior import Priors, PriorSettings


def priors(X, weights=None, seed=0, **settings):
    return Priors(X, weights, PriorSettings(**settings), seed, gamma_from_data=True)


@given(st.integers(0, 1000), st.integers(3, 40), st.sampled_from([0.5, 0.1, 0.25, 0.9]))
def test_it_is_the_quantile_of_non_zero_distances(seed, rows, quantile):
    rng = np.random.default_rng(seed)
    X, copies = rng.normal(size=(rows, 5)), rng.integers(1, 4, rows)
    repeated = X.repeat(copies, axis=0)
    distances = pdist(repeated)
    expected = pytest.approx(np.quantile(distances[distances > 0], quantile, method="averaged_inverted_cdf"))
    assert priors(repeated, quantile=quantile).median_distance == expected
    assert priors(sparse.csr_matrix(repeated), quantile=quantile).median_distance == expected
    assert priors(X, copies.astype(float), quantile=quantile).median_distance == expected


@pytest.mark.parametrize(("rows", "columns"), [(64, 2), (65, 40), (333, 13)])
def test_it_holds_over_many_blocks_with_duplicates_and_a_far_outlier(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(1e4, size=(rows, columns))[rng.integers(rows // 2, size=rows)]
    for outlier in (0, 1e3, 1e9):
        X[0] += outlier
        distances = pdist(X)
        assert priors(X).median_distance == pytest.approx(np.median(distances[distances > 0]), rel=1e-9)


def test_eight_rows_at_0_and_two_at_1():
    assert priors(np.repeat([[0.0], [1.0]], [8, 2], axis=0)).median_distance == 1


def test_a_subset_of_equal_rows_still_finds_a_distance():
    X = np.zeros((5000, 1))
    X[17] = 3
    assert priors(X, sample_size=5).median_distance == 3


def test_the_subset_follows_the_seed():
    X = np.random.default_rng(0).normal(size=(500, 3))
    first, again, other = (priors(X, seed=seed, sample_size=100).median_distance for seed in (0, 0, 1))
    assert first == again != other
    assert first == pytest.approx(np.median(pdist(X)), rel=0.15)


def test_kernels_resolve_against_it():
    known = priors(np.array([[0.0, 0], [3, 4]]))
    assert RBF(scale=2).resolved(known) == RBF(sigma=10)
    assert RationalQuadratic(scale=2).resolved(known) == RationalQuadratic(c=100)
    assert RBF(sigma=7).resolved(known) == RBF(sigma=7)
    assert Linear().resolved(known) == Linear(gamma=1 / 12.5)
    assert Linear(gamma=1).resolved(known) == Linear(gamma=1)
