"""Forests and boosting as version 0.2.0 saved them, with what they predicted. Never make an existing archive again.

Run it with that release on the path. It writes an archive here, named after the scikit-learn that is installed.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import sklearn
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from pipeline import nested_cv, save_model

FOREST = {"n_estimators": 4, "max_features": 0.7, "min_samples_leaf": 2}
BOOSTING = {"max_iter": 4, "max_leaf_nodes": 5, "min_samples_leaf": 4}
CATEGORICAL = {"categorical_features": [[2]]}


def rows(rng, count, categories):
    return np.column_stack([rng.normal(size=(count, 2)), rng.integers(categories, size=count)])


def main():
    rng = np.random.default_rng(0)
    X, new = rows(rng, 90, 5), rows(rng, 60, 6)
    signal = X[:, 0] + 2 * (X[:, 2] % 2) + rng.normal(size=len(X)) / 2
    two, three = np.where(signal > 1, "yes", "no"), np.array(["2", "10", "7"])[np.digitize(signal, [0, 1.5])]
    studies = {"sparse_forest": ("forest", sparse.csr_matrix(X.clip(0)), two, FOREST, {})}
    for learner, params in (("forest", FOREST), ("boosting", BOOSTING)):
        studies |= {
            f"two_{learner}": (learner, X, two, params, {"threshold": "youden"}),
            f"three_{learner}": (learner, X, three, params, {}),
            f"calibrated_{learner}": (learner, X, three, params, {"probability": True}),
            f"regression_{learner}": (learner, X, 100 + 10 * signal, params, {}),
        }
        if learner == "boosting" or "categorical_features" in RandomForestClassifier().get_params():
            studies[f"categorical_{learner}"] = (learner, X, two, params | CATEGORICAL, {})
    studies["poisson_boosting"] = ("boosting", X, np.exp(signal), BOOSTING | {"loss": "poisson"}, {})
    with tempfile.TemporaryDirectory() as work:
        for name, (learner, given, y, params, options) in studies.items():
            model = nested_cv(given, y, learner=learner, params=params, outer=2, inner=2, **options).model
            folder = save_model(model, Path(work, name))
            (folder / "requirements.txt").unlink()  # It says where the release is installed.
            methods = [one for one in ("predict", "decision_function", "predict_proba") if hasattr(model, one)]
            answers = {method: np.array(getattr(model, method)(new).tolist()) for method in methods}
            np.savez(folder / "expected.npz", rows=new, **answers)
        shutil.make_archive(str(Path(__file__).with_name(f"scikit-learn-{sklearn.__version__}")), "xztar", work)


if __name__ == "__main__":
    main()
