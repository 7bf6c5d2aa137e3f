"""A pipeline that does its own preprocessing gets what `cross_val_score` would give it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from pipeline import KernelSearchCV, UserError, load_model, read_data, save_model
from pipeline.results.saved_model import needs_trust
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore")
OUTER = StratifiedKFold(3, shuffle=True, random_state=1)
FOLDS = {"outer": OUTER, "inner": 2}


def passengers(size=150, seed=0):
    rng = np.random.default_rng(seed)
    sex, age = rng.choice(["Male", "Female"], size), rng.uniform(1, 80, size).round(1)
    title = rng.choice(["Sir", "Mister"], size)
    frame = pd.DataFrame(
        {
            "number": np.arange(size) + 1,
            "sex": sex,
            "deck": rng.integers(1, 4, size),
            "age": np.where(rng.random(size) < 0.2, np.nan, age),
            "name": [f"{one} {''.join(rng.choice(list('abcdefg'), 6))} of Oslo" for one in title],
            "port": rng.choice(["S", "C", None], size),
            "fare": rng.lognormal(3, size=size).round(2),
        }
    )
    return frame, (2 * (sex == "Female") + 2 * (title == "Sir") - age / 40 + rng.normal(size=size) > 1).astype(int)


FRAME, Y = passengers()
NEW = passengers(30, 1)[0]


def encoding(categories=("sex", "deck", "port"), numbers=("age", "fare"), text="name"):
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), list(categories)),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), list(numbers)),
        *([(CountVectorizer(min_df=5), text)] if text else []),
        sparse_threshold=0,
    )


def by_name(**options):
    return make_pipeline(encoding(**options), LogisticRegression())


def by_position():
    return by_name(categories=(1, 2, 5), numbers=(3, 6), text=4)


def by_dtype():
    steps = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")),
        (SimpleImputer(), make_column_selector(dtype_include="float32")),
    )
    return make_pipeline(steps, LogisticRegression())


def assert_as_in_scikit_learn(study, model, X, y, new):
    np.testing.assert_allclose([fold.score for fold in study.folds], cross_val_score(model, X, y, cv=OUTER))
    expected = cross_val_predict(model, X, y, cv=OUTER, method="decision_function")
    np.testing.assert_allclose(study.held_out.prediction.decisions[1], expected[study.held_out.rows], atol=1e-9)
    np.testing.assert_allclose(study.model.decision_function(new), clone(model).fit(X, y).decision_function(new))


def retyped(frame):
    return frame.astype({"sex": "category", "deck": "category", "age": "float32"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "form"),
    [
        (by_name(), pd.DataFrame),
        (by_position(), pd.DataFrame),
        (by_position(), pd.DataFrame.to_numpy),
        (by_position(), lambda frame: frame.set_axis(range(7), axis=1)),
        (by_dtype(), retyped),
        pytest.param(
            GridSearchCV(by_name(), {"logisticregression__C": [0.01, 1]}, cv=2), pd.DataFrame, marks=pytest.mark.slow
        ),
        (by_name(), lambda frame: frame.assign(sex=" " + frame.sex, deck=frame.deck == 1).set_axis(frame.index[::-1])),
        (by_name(), lambda frame: frame.assign(ticket=["n.k." if at == 7 else str(at / 8) for at in frame.index])),
        (HistGradientBoostingClassifier(max_iter=3, categorical_features=[1]), lambda one: one[["age", "deck"]]),
        (make_pipeline(PCA(1), LogisticRegression()), lambda frame: frame[["deck", "fare"]]),
        (make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression()), lambda one: one[["age", "fare"]]),
    ],
)
def test_scores_and_predictions_are_those_of_scikit_learn(model, form):
    study = nested_cv(form(FRAME), Y, learner=model, metric="accuracy", **FOLDS)
    assert_as_in_scikit_learn(study, model, form(FRAME), Y, form(NEW))
    assert "did its own preprocessing" in repr(study)


@pytest.mark.slow
def test_a_table_of_nothing_but_texts(tmp_path):
    model = make_pipeline(make_column_transformer((CountVectorizer(), 1)), LogisticRegression())
    X, new = FRAME[["number", "name"]], NEW[["number", "name"]]
    study = nested_cv(X, Y, learner=model, metric="accuracy", importance=True, **FOLDS)
    assert_as_in_scikit_learn(study, model, X, Y, new)
    assert study.importance.feature.tolist() == ["name"] and "free text" not in repr(study)
    run = study.save(tmp_path)
    assert load_model(run, needs_trust(run / "model")).predict(new).tolist() == study.model.predict(new).tolist()
    assert (run / "plots/boundary.png").exists()


@pytest.mark.slow
def test_titanic_by_position(public_data):
    table = pd.read_csv(public_data / "titanic_kaggle/train.csv")
    X, y = table[["Sex", "Pclass", "Fare"]], table.Survived
    steps = make_column_transformer((OneHotEncoder(), [0, 1]), (StandardScaler(), [2]))
    model = make_pipeline(steps, LogisticRegression())
    study = nested_cv(X, y, learner=model, independent=True, **FOLDS)
    assert_as_in_scikit_learn(study, model, X, y, X[:20])


class Spy(TransformerMixin, BaseEstimator):
    fitted = []

    def fit(self, X, y=None):
        self.fitted.append(X)
        return self

    def transform(self, X):
        return X[["fare"]]


def test_the_cells_arrive_untouched_and_no_fit_sees_its_test_rows(monkeypatch):
    monkeypatch.setattr(Spy, "fitted", [])
    X = retyped(FRAME).drop(columns="number").assign(day=pd.Timestamp("2020-01-01"), n=pd.array([1, None, 3] * 50))
    nested_cv(X, Y, learner=make_pipeline(Spy(), LogisticRegression()), **FOLDS)
    for seen in Spy.fitted:
        pd.testing.assert_frame_equal(seen, X.loc[seen.index])
    trained = [set(seen.index) for seen in Spy.fitted if len(seen) == 100]
    assert all(set(train) in trained for train, _ in OUTER.split(X, Y))


def test_a_running_number_keeps_its_place_and_says_nothing():
    X, y = FRAME[["number", "fare"]], np.arange(150) // 75
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1])), DecisionTreeClassifier(max_depth=1))
    assert cross_val_score(model, X, y, cv=OUTER).mean() > 0.95
    study = nested_cv(X, y, learner=model, independent=True, **FOLDS)
    assert study.score.mean < 0.65 and "no features (number)" in repr(study)
    assert study.model.predict(X[["fare"]]).tolist() == study.model.predict(X).tolist()
    assert nested_cv(X, y, learner=model, keep="number", independent=True, **FOLDS).score.mean > 0.95


def test_an_estimator_that_needs_our_preprocessing_gets_it_and_that_is_said():
    X = FRAME[["sex", "age", "fare"]]
    bare = nested_cv(X, Y, learner=LogisticRegression(), **FOLDS)
    scaling = nested_cv(
        X, Y, learner=make_pipeline(FunctionTransformer(), LogisticRegression()), as_given=False, **FOLDS
    )
    generic = nested_cv(X, Y, learner=make_pipeline(PCA(), LogisticRegression()), **FOLDS)
    assert bare.score.mean == scaling.score.mean == generic.score.mean
    assert all("after kernelsweep's preprocessing" in repr(study) for study in (bare, scaling, generic))
    with pytest.raises(UserError, match=r"(?s)could not convert string.*as it was given.*add as_given=False"):
        nested_cv(X, Y, learner=LogisticRegression(), as_given=True, **FOLDS)


@pytest.mark.parametrize("options", [{"select": 2}, {"pca": 2}, {"preprocess": "quantile"}, {"preprocess": PCA()}])
def test_no_step_of_ours_may_come_before_it(options):
    with pytest.raises(UserError, match="cannot come before it"):
        nested_cv(FRAME, Y, learner=by_position(), **options)


@pytest.mark.slow
def test_a_transformer_that_picks_columns_is_the_whole_preprocessing():
    study = nested_cv(FRAME, Y, learner=LogisticRegression(), preprocess=encoding(), metric="accuracy", **FOLDS)
    assert_as_in_scikit_learn(study, by_name(), FRAME, Y, NEW)
    search = KernelSearchCV("linear", C=1, cv=2, preprocess=encoding()).fit(FRAME, Y)
    expected = make_pipeline(encoding(), KernelSearchCV("linear", C=1, cv=2, preprocess="none")).fit(FRAME, Y)
    np.testing.assert_allclose(search.decision_function(NEW), expected.decision_function(NEW), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["name", None])
@pytest.mark.parametrize("role", ["learner", "preprocess"])
def test_a_saved_model_takes_new_rows_in_any_form(role, text, tmp_path):
    X = retyped(FRAME).assign(port=" " + FRAME.port).drop(columns=[] if text else "name")
    new = retyped(NEW).assign(port=" " + NEW.port)
    own = by_name(text=text) if role == "learner" else encoding(text=text)
    study = nested_cv(X, Y, **{"learner": LogisticRegression(), role: own}, **FOLDS)
    folder = save_model(study.model, tmp_path / "model")
    model = load_model(folder, needs_trust(folder))
    expected = by_name(text=text).fit(X, Y).decision_function(new[X.columns])
    as_text = NEW.astype(str).assign(sex=NEW.sex.str.upper(), port=NEW.port).drop(columns="number")
    for rows in (new, new[new.columns[::-1]], as_text):
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-5)
    assert (("probe" if role == "learner" else "transformer_probe") in np.load(folder / "arrays.npz")) == (not text)
    assert "Oslo" not in (folder / "model.json").read_text()


@pytest.mark.slow
def test_importance_is_that_of_the_tables_columns():
    study = nested_cv(FRAME, Y, learner=by_name(numbers=["age"]), importance=True, **FOLDS)
    found = study.importance.set_index("feature").importance
    assert set(found.index[:2]) == {"sex", "name"} and found["fare"] == 0 and "number" not in found


@pytest.mark.parametrize("columns", [["age", "fare"], list(FRAME)])
@pytest.mark.parametrize("role", ["learner", "preprocess"])
@pytest.mark.slow
def test_its_plots_are_drawn(role, columns):
    steps = encoding() if "name" in columns else encoding(categories=(), text=None)
    for y, last, plot, outer in (
        (Y, LogisticRegression(), "boundary", OUTER),
        (Y + FRAME.fare / 9, Ridge(), "fit", KFold(3)),
    ):
        own = {"learner": make_pipeline(steps, last)} if role == "learner" else {"learner": last, "preprocess": steps}
        axes = nested_cv(FRAME[columns], y, **own, outer=outer, inner=2).plot(plot).axes[0]
        assert (axes.get_xlabel() == "age") == (len(columns) == 2)


@pytest.mark.slow
def test_a_file_is_given_as_pandas_reads_it_without_the_target(tmp_path):
    for name, (frame, y) in {"train": (FRAME, Y), "test": passengers(30, 1)}.items():
        frame.assign(y=y)[["number", "y", *frame.columns[1:]]].to_csv(tmp_path / f"{name}.csv", index=False)
    data = read_data(tmp_path / "train.csv", target="y", test_path=tmp_path / "test.csv")
    study = nested_cv(data, learner=by_position(), metric="accuracy", **FOLDS)
    X, test = pd.read_csv(tmp_path / "train.csv").drop(columns="y"), pd.read_csv(tmp_path / "test.csv")
    assert_as_in_scikit_learn(study, by_position(), X, Y, test[X.columns])
    expected = by_position().fit(X, Y).decision_function(test[X.columns])
    np.testing.assert_allclose(study._run.test.prediction.decisions[1], expected)
