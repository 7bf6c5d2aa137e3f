"""A kernel for each block, against formulas and scikit-learn, and what each block adds."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import UserError, load_model, save_model
from pipeline.kernels import RBF, Linear
from tests.quick import nested_cv

BLOCKS = {"clinical": ["age", "dose"], "genes": ["g_*"]}
QUICK = {"kernel": RBF(scale=1), "C": [1], "outer": 3, "progress": False}


def table(rows=90, genes=40, seed=0, in_genes=0.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    X = pd.DataFrame(rng.normal(size=(rows, 2 + genes)), columns=["age", "dose", *(f"g_{n}" for n in range(genes))])
    X[["age", "dose"]] += 1.8 * y[:, None]
    X.iloc[:, 2:] += in_genes * y[:, None]
    return X, y


def test_the_model_is_an_svm_on_the_weighted_mean_of_one_kernel_per_block():
    (X, y), (new, _) = table(in_genes=0.4), table(seed=1)
    study = nested_cv(X, y, blocks=BLOCKS, tol=1e-7, **QUICK)
    scaler, weights = StandardScaler().fit(X), study.blocks["weight"]
    Z = scaler.transform(X)

    def gram(rows):
        parts = (slice(0, 2), slice(2, None))
        widths = [np.median(pdist(Z[:, part])) for part in parts]
        each = [
            np.exp(-cdist(rows[:, p], Z[:, p], "sqeuclidean") / (2 * w**2)) for p, w in zip(parts, widths, strict=True)
        ]
        return np.tensordot(weights, each, 1)

    expected = SVC(kernel="precomputed", tol=1e-8).fit(gram(Z), y).decision_function(gram(scaler.transform(new)))
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(study.model.decision_function(new), expected, atol=1e-4)


def test_each_kernel_is_scaled_to_a_mean_diagonal_of_one():
    X, y = table()
    model = nested_cv(X, y, blocks=BLOCKS, **QUICK | {"kernel": Linear(gamma=3)}).model
    features = model.steps.transform(X.to_numpy())
    assert model.kernel.matrix(features, features).diagonal().mean() == pytest.approx(1)


def test_learned_weights_turn_away_from_noise():
    X, y = table(150, 300)
    study = nested_cv(X, y, blocks=BLOCKS, **QUICK | {"learner": "kernel_ridge", "C": [30]})
    assert study.model.params["weights"] == "learned"
    assert study.blocks.set_index("block")["weight"]["genes"] < 0.2
    assert study.score.mean > nested_cv(X, y, **QUICK).score.mean + 0.1


@pytest.mark.parametrize("learner", ["svm", "kernel_ridge", "ensemble", "logistic"])
def test_no_blocks_steps_or_weights_see_a_test_row(learner):
    X, y = table(in_genes=0.3)
    settings = (QUICK if learner != "logistic" else {"outer": 3}) | {"learner": learner, "select": 5, "blocks": BLOCKS}
    first = nested_cv(X, y, **settings).folds[0]
    kept, *changed = first.test_rows
    X.iloc[changed] = np.random.default_rng(1).normal(size=(len(changed), X.shape[1])) * 3
    again = nested_cv(X, y, **settings).folds[0]
    assert list(again.test_rows) == [kept, *changed]
    assert (again.params, again.inner_score) == (first.params, first.inner_score)
    assert again.decisions[:, 0] == pytest.approx(first.decisions[:, 0])


@pytest.mark.slow
def test_the_report_says_which_block_adds_and_scores_each_as_its_own_study_would(tmp_path):
    X, y = table(120)
    study = nested_cv(X, y, blocks=BLOCKS, score_blocks=True, importance=True, repeats=3, **QUICK)
    found = study.blocks.set_index("block")
    alone = nested_cv(X[["age", "dose"]], y, repeats=3, **QUICK).score
    assert list(found.loc["clinical", ["alone", "alone_low", "alone_high"]]) == pytest.approx(
        list(vars(alone).values())
    )
    assert found.loc["genes", "added"] == pytest.approx(study.score.mean - alone.mean)
    assert found.loc["clinical", "verdict"] == "adds" != found.loc["genes", "verdict"]
    assert found.loc["clinical", "importance"] > study.importance["importance"].max() > found.loc["genes", "importance"]
    assert len(study.importance) == X.shape[1]
    study.report(tmp_path)
    text = (tmp_path / "report.md").read_text()
    assert "The blocks of" in text and "its own median distance" in text


def test_for_an_error_what_a_block_adds_is_positive_too():
    X, _ = table()
    found = nested_cv(X, X["age"] + X["dose"] ** 2, blocks=BLOCKS, score_blocks=True, epsilon=0.1, **QUICK).blocks
    assert found["added"][0] > 0 and found["alone"][0] < found["alone"][1]


def test_columns_in_no_block_make_one_and_a_saved_model_predicts_the_same(tmp_path):
    X, y = table()
    X["sex"], X["constant"] = np.tile(["f", "m", "m"], 30), 1.0
    study = nested_cv(X, y, blocks={"genes": ["g_*"], "none": ["constant"]}, pca=2, **QUICK)
    assert list(study.blocks["block"]) == ["genes", "none", "other columns"] and study.blocks["weight"][1] == 0
    loaded = load_model(save_model(study.model, tmp_path / "model"))
    np.testing.assert_array_equal(loaded.decision_function(X), study.model.decision_function(X))


def test_a_star_stands_for_any_characters_in_every_list_of_columns():
    X, y = table(genes=3)
    X["a*b"], X["site"] = X["age"] ** 2, np.arange(90) // 10
    assert nested_cv(X, y, drop=["g_*", "a*b"], **QUICK).model.layout.features == ["age", "dose", "site"]
    assert nested_cv(X, y, drop=["g*", "*e"], folds="site", progress=False).model.layout.features == ["a*b"]
    assert nested_cv(X, y, **QUICK | {"kernel": RBF().on("g_*")}).model.kernel.positions == (2, 3, 4)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"blocks": {"a": ["age"], "b": ["a*"]}}, "puts column 'age' in both 'a' and 'b'"),
        ({"blocks": {"a": ["x_*"]}}, "has no column 'x_"),
        ({"blocks": {"a": ["age"]}, "drop": ["age"]}, "'a' has no ordinary feature"),
        ({"blocks": ["age"]}, "a list of columns for each name"),
        ({"score_blocks": True}, "this data has only one"),
        ({"blocks": BLOCKS, "preprocess": PCA(2)}, "mixes all columns"),
        ({"blocks": BLOCKS, "score_blocks": True, "kernel": RBF().on("age")}, "names its own"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, words):
    with pytest.raises(UserError, match=words):
        nested_cv(*table(), **QUICK | settings)
