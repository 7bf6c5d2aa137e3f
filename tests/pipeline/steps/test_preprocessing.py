import numpy as np
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from pipeline.steps.preprocessor import Preprocessor

rng = np.random.default_rng(0)
X, UNSEEN = (rng.normal(3, 5, (30, 4)) * (rng.random((30, 4)) < 0.6) for _ in range(2))
GAPS, UNSEEN_GAPS = (np.where(rng.random((30, 4)) < 0.2, np.nan, rng.normal(size=(30, 4))) for _ in range(2))


@pytest.mark.parametrize(("method", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))])
def test_imputation_and_scaling_equal_scikit_learns(method, scaler):
    copies = np.random.default_rng(1).integers(1, 4, 30)
    for weights, rows in ((None, GAPS), (copies.astype(float), GAPS.repeat(copies, axis=0))):
        expected = make_pipeline(SimpleImputer(strategy="median"), scaler).fit(rows).transform(UNSEEN_GAPS)
        np.testing.assert_allclose(Preprocessor.fit(GAPS, weights, method).transform(UNSEEN_GAPS), expected, atol=1e-12)


@pytest.mark.parametrize("counts", [(10, 10, 10), (20, 7, 2, 1)])
def test_one_hot_encoding_equals_scikit_learns(counts):
    codes, unseen = np.repeat(np.arange(len(counts)), counts)[:, None].astype(float), np.arange(-1.0, 6)[:, None]
    peer = OneHotEncoder(min_frequency=3, handle_unknown="infrequent_if_exist", sparse_output=False).fit(codes)
    np.testing.assert_array_equal(
        Preprocessor.fit(codes, None, "standard", [0]).transform(unseen), peer.transform(unseen)
    )


@pytest.mark.parametrize(
    ("method", "peer"), [("standard", StandardScaler(with_mean=False)), ("minmax", MaxAbsScaler())]
)
def test_sparse_data_stays_sparse(method, peer):
    steps = Preprocessor.fit(sparse.csr_matrix(X), None, method)
    np.testing.assert_allclose(steps.transform(sparse.csr_matrix(UNSEEN)).toarray(), peer.fit(X).transform(UNSEEN))
    np.testing.assert_allclose(steps.transform(UNSEEN), peer.transform(UNSEEN))


def test_rounding_noise_and_empty_columns_are_not_scaled_into_features():
    rows = np.column_stack([X[:, 0], np.resize([0.3, 0.1 + 0.2], 30), np.full(30, np.nan)])
    assert np.abs(Preprocessor.fit(rows, None, "standard").transform(rows)[:, 1:]).max() < 1e-15
