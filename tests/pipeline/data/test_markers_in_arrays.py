"""A study's markers of missing values hold in whatever form its model gets new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pipeline import read_data
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 3)) + Y[:, None]
MARKED = np.array([[-999, 0.5, 1], [1, 99, -999], [99, 1, 0]])
GAPS = np.array([[np.nan, 0.5, 1], [1, np.nan, np.nan], [99, 1, 0]])
MARKERS = ["-999", "b=99"]


@pytest.fixture(scope="module")
def model():
    return nested_cv(pd.DataFrame(X, columns=list("abc")), Y, kernel="linear", C=1, inner=2, missing=MARKERS).model


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_matrix, np.float32])
def test_in_bare_rows(model, form):
    rows = form(MARKED)
    expected = model.decision_function(pd.DataFrame(GAPS, columns=list("abc")))
    np.testing.assert_allclose(model.decision_function(rows), expected)
    assert np.min(rows) == -999


def test_in_sets_of_points(tmp_path):
    points = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    points.insert(0, "bag", np.arange(40) % 20)
    points.to_csv(tmp_path / "points.csv", index=False)
    data = read_data(tmp_path / "points.csv", kind="sets", missing=MARKERS)
    model = nested_cv(data, kernel="mean_embedding", C=1, outer=2, inner=2).model
    np.testing.assert_allclose(model.decision_function([MARKED]), model.decision_function([GAPS]))
