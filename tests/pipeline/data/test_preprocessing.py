import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from pipeline.data import preprocessing
from pipeline.data.preprocessing import Scaler

rng = np.random.default_rng(0)
X, UNSEEN = (rng.normal(3, 5, (30, 4)) * (rng.random((30, 4)) < 0.6) for _ in range(2))
WEIGHTS = rng.uniform(1, 3, 30)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_scaling_equals_scikit_learns(form):
    for method, weights, peer in (
        ("standard", None, StandardScaler().fit(X)),
        ("standard", WEIGHTS, StandardScaler().fit(X, sample_weight=WEIGHTS)),
        ("minmax", None, MinMaxScaler((-1, 1)).fit(X)),
    ):
        np.testing.assert_allclose(Scaler.fit(form(X), weights, method).transform(form(UNSEEN)), peer.transform(UNSEEN))


@pytest.mark.parametrize(
    ("method", "peer"), [("standard", StandardScaler(with_mean=False)), ("minmax", MaxAbsScaler())]
)
def test_large_sparse_data_stays_sparse(method, peer, monkeypatch):
    monkeypatch.setattr(preprocessing, "MAX_DENSE_VALUES", 0)
    scaled = Scaler.fit(sparse.csr_matrix(X), None, method).transform(sparse.csr_matrix(UNSEEN))
    np.testing.assert_allclose(scaled.toarray(), peer.fit(X).transform(UNSEEN))


def test_rounding_noise_is_not_scaled_into_a_feature():
    noisy = np.column_stack([X[:, 0], np.resize([0.3, 0.1 + 0.2], 30)])
    assert np.abs(Scaler.fit(noisy, None, "standard").transform(noisy)[:, 1]).max() < 1e-15
