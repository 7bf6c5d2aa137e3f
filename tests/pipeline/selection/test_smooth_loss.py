import numpy as np
import pytest
from scipy import special

from pipeline.tasks import smooth_loss


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_losses_and_their_parts_follow_the_formula(n_classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(n_classes, size=203), rng.uniform(size=203)
    decisions = (rng.normal(size=(n_classes, 203)) + np.eye(n_classes)[:, y]) * 10 ** rng.uniform(-6, 4, 203)
    decisions[:, 0], decisions[y[1], 1], decisions[y[2], 2] = 0, 1e300, -np.inf
    own = np.array([column[code] - np.delete(column, code).max() for column, code in zip(decisions.T, y, strict=True)])
    expected = special.expit(-np.outer(smooth_loss.SLOPES, own)) ** 2 * weights

    losses, parts = smooth_loss.losses(smooth_loss.leads_of(decisions), y, weights)

    np.testing.assert_allclose(losses, expected.sum(axis=1), rtol=1e-13)
    np.testing.assert_allclose(parts, expected[expected.sum(axis=1).argmin()], rtol=1e-12, atol=1e-200)
