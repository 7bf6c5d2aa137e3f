"""Local SVMs on 30,000 generated rows. Their time grows in proportion to the rows, so millions are feasible."""

import numpy as np

from pipeline import load_model, nested_cv, save_model

random = np.random.RandomState(0)


def chessboard(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """One label in twenty is wrong, so no model can have an accuracy above 0.95."""
    X = random.uniform(0, 6, size=(rows, 2))
    return X, (X.astype(int).sum(axis=1) + (random.rand(rows) < 0.05)) % 2


X, y = chessboard(30_000)
study = nested_cv(X, y, learner="local_svm", cell_size=500, n_jobs=-1, name="chessboard")
print(study)

save_model(study.model, "chessboard_model")
new_X, new_y = chessboard(100_000)
print(f"Accuracy on 100,000 new rows: {np.mean(load_model('chessboard_model').predict(new_X) == new_y):.3f}")
