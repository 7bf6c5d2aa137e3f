import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from pipeline import UserError, read_data
from tests.quick import nested_cv

REFUSAL = "does not apply to sparse or numbered features, and these hold -999 in 3 cells"


def rows(density):
    X = sparse.random(60, 20, density, format="lil", random_state=0)
    X[:3, 0] = -999
    return X.tocsr(), np.where(np.arange(60) < 55, np.random.default_rng(0).integers(1, 3, 60), -999)


@pytest.mark.parametrize("density", [0.1, 0.9])
def test_a_marker_among_numbered_features_is_refused_and_can_be_tied_to_the_label(density, tmp_path):
    dump_svmlight_file(*rows(density), str(tmp_path / "rows.svm"))
    with pytest.raises(UserError, match=rf"{REFUSAL}.*label=-999"):
        read_data(tmp_path / "rows.svm", missing=[-999])
    assert len(read_data(tmp_path / "rows.svm", missing=["label=-999"]).y) == 55


def test_so_is_one_in_a_sparse_matrix():
    with pytest.raises(UserError, match=REFUSAL):
        nested_cv(*rows(0.1), missing=[-999])
