import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import UserError, load_study
from pipeline.kernels import RBF, Laplace, Linear, Polynomial
from pipeline.selection.importance import SHUFFLES, donors_of, stability
from solvers import SMO
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(90, 4)), columns=list("abcd")).assign(kind=RNG.choice(list("uvw"), 90))
NUMBERS = (FRAME.a - FRAME.b / 2 + 2 * (FRAME.kind == "u") + RNG.normal(0, 0.3, 90)).to_numpy()
TWO, THREE = (NUMBERS > 0.6).astype(int), np.digitize(NUMBERS, [0, 1.3])


@pytest.mark.parametrize(
    ("y", "metric", "options"),
    [
        (TWO, "accuracy", {"kernel": RBF(), "C": 2}),
        (TWO, "roc_auc", {"kernel": Laplace(), "C": 2, "relevance": True, "select": 5}),
        (THREE, "accuracy", {"kernel": Polynomial(), "C": 2}),
        (TWO, "roc_auc", {"kernel": RBF() + Linear(), "C": 2}),
        (TWO, "roc_auc", {"learner": "logistic", "params": {"C": 1}, "pca": 3}),
        (NUMBERS, "rmse", {"kernel": RBF(), "C": 2, "epsilon": 0.1, "preprocess": "quantile"}),
    ],
)
def test_importance_is_what_shuffling_the_users_column_costs(y, metric, options):
    study, losses = nested_cv(FRAME, y, metric=metric, outer=3, inner=2, importance=True, **options), []
    for number, fold in enumerate(study.folds):
        train, test = np.setdiff1d(np.arange(90), fold.test_rows), FRAME.iloc[fold.test_rows]
        model = nested_cv(FRAME.iloc[train], y[train], metric=metric, outer=2, inner=2, **options).model

        def gain(rows, model=model, truth=y[fold.test_rows]):
            if metric == "roc_auc":
                return roc_auc_score(truth, model.decision_function(rows))
            predicted = model.predict(rows)
            return -root_mean_squared_error(truth, predicted) if metric == "rmse" else accuracy_score(truth, predicted)

        rng = np.random.default_rng([0, number])
        orders = [donors_of(study.held_out.by_fold[number].truth, rng) for _ in range(SHUFFLES)]
        shuffled = [[gain(test.assign(**{name: test[name].to_numpy()[order]})) for order in orders] for name in FRAME]
        losses.append(gain(test) - np.mean(shuffled, axis=1))
    found = study.importance.set_index("feature").loc[FRAME.columns]
    half = stats.t.ppf(0.975, 2) * np.std(losses, axis=0, ddof=1) * np.sqrt(1 / 3 + 1 / 2)
    np.testing.assert_allclose(found.importance, np.mean(losses, axis=0), atol=1e-7)
    np.testing.assert_allclose(found.high - found.importance, half, atol=1e-7)
    assert study.importance.importance.round(10).is_monotonic_decreasing


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_five_informative_columns_among_two_hundred_come_first_and_relevance_gains(seed):
    rng, informative = np.random.default_rng(seed), [3, 50, 77, 120, 199]
    X = rng.normal(size=(400, 200))
    y = X[:, informative].sum(axis=1) + rng.normal(0, 0.3, 400) > 0
    plain, weighted = (nested_cv(X, y, inner=3, importance=True, relevance=one, n_jobs=2) for one in (False, True))
    for study in (plain, weighted):
        assert {study.model.layout.features[at] for at in informative} == set(study.importance.feature[:5])
    assert weighted.score.mean > plain.score.mean + 0.08
    assert weighted.importance.relevance[:5].min() > weighted.importance.relevance[5:].max()


def test_a_column_that_is_only_memorised_has_no_importance():
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 2
    study = nested_cv(X, y, kernel=RBF(scale=0.1), C=1000, inner=2, importance=True)
    assert study.model.score(X, y) == 1
    assert study.importance.importance.abs().max() < 0.08


@pytest.mark.parametrize("positive", [0, 1])
def test_linear_weights_are_scikit_learns_towards_the_positive_class(positive):
    options = {"kernel": Linear(gamma=1), "C": 1, "solver": SMO(tol=1e-8), "positive": positive}
    found = nested_cv(FRAME.iloc[:, :4], TWO, select=2, importance=True, **options).importance.set_index("feature")
    whole = make_pipeline(StandardScaler(), SelectKBest(k=2), SVC(kernel="linear", tol=1e-8))
    whole.fit(FRAME.iloc[:, :4], positive == TWO)
    np.testing.assert_allclose(found.weight[list("abcd")], whole[1].inverse_transform(whole[2].coef_)[0], atol=1e-5)
    assert (found.selected_share["a"], found.selected_share.sum()) == (1, pytest.approx(2))


def test_a_category_has_the_norm_of_its_weights():
    study = nested_cv(FRAME, NUMBERS, learner="ridge", importance=True)
    kind = study.importance.set_index("feature").loc["kind"]
    assert np.isnan(kind.weight)
    assert kind.weight_norm == pytest.approx(np.linalg.norm(study.model.coef_[4:]))


def test_the_stability_index_is_kunchevas_for_equal_sizes():
    chosen = np.array([RNG.permutation(20) < 6 for _ in range(4)])
    shared = [(chosen[a] & chosen[b]).sum() for a in range(4) for b in range(a)]
    assert stability(chosen) == pytest.approx((np.mean(shared) - 36 / 20) / (6 - 36 / 20))
    assert (stability(chosen[[0, 0]]), stability(np.ones((3, 5), bool))) == (1, None)


@pytest.mark.slow
def test_names_stay_text_and_come_back_as_they_were(tmp_path):
    names = {"a": "=SUM(A1)", "b": "<b>$x$", "c": "NA", "d": "007"}
    study = nested_cv(FRAME.rename(columns=names), TWO, C=1, outer=2, inner=2, importance=True)
    run = study.save(tmp_path)
    pd.testing.assert_frame_equal(load_study(run).importance, study.importance)
    assert "'=SUM(A1)" in (run / "importance.csv").read_text()
    assert "<b>$x$" not in (run.parent / "report.html").read_text()
    assert nested_cv(FRAME, TWO, C=1).importance is None


@pytest.mark.parametrize(
    ("design", "unit"),
    [
        ({"groups": np.arange(90) % 5, "outer": LeaveOneGroupOut()}, "group"),
        ({"groups": np.arange(90) % 5, "outer": 5}, "group"),
        ({"outer": 90}, "row"),
    ],
)
def test_it_is_refused_where_a_test_fold_has_nothing_to_exchange(design, unit):
    with pytest.raises(UserError, match=f"importance=True .* one {unit} is left out"):
        nested_cv(FRAME, NUMBERS, importance=True, **design)


@pytest.mark.slow
@pytest.mark.parametrize("design", [{"outer": 3}, {"outer": 150}, {"outer": 50, "groups": np.arange(300) // 3}])
def test_importance_does_not_shrink_with_the_test_folds(design):
    """With y = x, another row's x is off by 2/√π on average."""
    x = np.random.default_rng(0).normal(size=300)
    x = x[::3].repeat(3) if "groups" in design else x
    options = {"learner": "ridge", "params": {"alpha": 1e-6}, "metric": "mae", "inner": 2}
    study = nested_cv((x / x.std())[:, None], x / x.std(), importance=True, **options, **design)
    assert study.importance.importance[0] == pytest.approx(2 / np.sqrt(np.pi), rel=0.15)
