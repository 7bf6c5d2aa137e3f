"""Shapley values, against their definition and against a linear model's terms."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import shap

from pipeline import KernelSVC, UserError, load_model, save_model
from pipeline.learners import explanation
from tests.pipeline.blocks.test_molecules import LOG_P, SMILES
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(150, 4)), columns=list("abcd")).assign(arm=RNG.choice(list("PQR"), 150))
FRAME["d"] *= 1e-10  # The library takes values that are this close for equal.
Y = FRAME["a"] * FRAME["b"] + 1e10 * FRAME["d"] + (FRAME["arm"] == "Q") + RNG.normal(0, 0.2, 150)
SVM = {"scale": 1, "C": 4, "outer": 3}
TREES = {"learner": "forest", "params": {"n_estimators": 5, "max_features": 1.0, "min_samples_leaf": 5}, "outer": 3}


def by_definition(predict, row, background):
    columns = list(background)
    subsets = [own for size in range(len(columns) + 1) for own in itertools.combinations(columns, size)]
    worth = {frozenset(own): np.mean(predict(background.assign(**row[list(own)]))) for own in subsets}
    return [
        sum(
            (worth[own | {column}] - worth[own]) / (len(columns) * math.comb(len(columns) - 1, len(own)))
            for own in worth
            if column not in own
        )
        for column in columns
    ]


def assert_adds_up(found, expected):
    np.testing.assert_allclose(found.loc[:, "base":].iloc[:, :-1].sum(axis=1), expected, atol=1e-9)
    np.testing.assert_allclose(found["output"], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [SVM, SVM | {"pca": 3}, SVM | {"confounds": ["c", "arm"], "deconfound": "combat"}, TREES],
    ids=["svr", "pca", "confounds", "forest"],
)
def test_on_five_columns_they_equal_the_sum_over_all_subsets(options):
    model, rows = nested_cv(FRAME, Y, **options).model, FRAME[20:22].assign(b=[np.nan, 1.0])
    found = model.explain(rows, background=FRAME[:7])
    assert list(found) == ["base", *FRAME, "output"] and found.index.equals(rows.index)
    for at in rows.index:
        np.testing.assert_allclose(
            found.loc[at, list(FRAME)], by_definition(model.predict, rows.loc[at], FRAME[:7]), atol=1e-9
        )
    assert_adds_up(found, model.predict(rows))


def test_a_linear_models_are_its_terms_about_the_training_mean_however_many_columns(tmp_path):
    X = RNG.normal(size=(200, 40))
    model = nested_cv(X, X[:, :5].sum(axis=1) + RNG.normal(size=200), learner="ridge", preprocess="none").model
    state, found = np.random.get_state()[1].copy(), load_model(save_model(model, tmp_path / "m")).explain(X[:3])  # noqa: NPY002
    np.testing.assert_allclose(found.iloc[:, 1:-1], (X[:3] - X.mean(axis=0)) * np.ravel(model.coef_), atol=1e-9)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.slow
def test_two_classes_are_explained_for_the_positive_one(tmp_path):
    y = np.where(Y > 1, "case", "control")
    plain, sure = (nested_cv(FRAME, y, probability=flag, **SVM).model for flag in (False, True))
    assert_adds_up(
        load_model(save_model(plain, tmp_path / "m")).explain(FRAME[:4]), -plain.decision_function(FRAME[:4])
    )
    assert_adds_up(sure.explain(FRAME[:4]), sure.predict_proba(FRAME[:4])[:, 0])
    assert_adds_up(sure.explain(FRAME[:4], label="control"), sure.predict_proba(FRAME[:4])[:, 1])


def test_several_classes_are_explained_for_the_predicted_one():
    model = nested_cv(FRAME, np.digitize(Y, [-0.3, 0.9]), probability=True, **SVM).model
    found = model.explain(FRAME[:6])
    assert found["class"].tolist() == model.predict(FRAME[:6]).astype(str).tolist()
    assert_adds_up(found, model.predict_proba(FRAME[:6]).max(axis=1))


def test_a_text_and_a_molecule_are_one_column_each():
    remarks = [f"{'oily' if value > 1.3 else 'wet'} sample" for value in LOG_P]
    frame = pd.DataFrame({"x": RNG.normal(size=len(SMILES)), "smiles": SMILES, "remark": remarks})
    model = nested_cv(frame, LOG_P, molecules="smiles", text="remark", keep="remark", **SVM).model
    found = model.explain(frame[40:41], background=frame[:5])
    np.testing.assert_allclose(found.iloc[0, 1:-1], by_definition(model.predict, frame.iloc[40], frame[:5]), atol=1e-9)
    assert_adds_up(model.explain(frame[:3]), model.predict(frame[:3]))
    alone = nested_cv(frame[["smiles"]], LOG_P, molecules="smiles", **SVM).model
    assert_adds_up(alone.explain(SMILES[:3]), alone.predict(SMILES[:3]))


def test_only_the_columns_that_the_model_uses_are_listed_and_a_namesake_gets_a_number():
    frame = FRAME.rename(columns={"d": "output"})
    model = nested_cv(frame, Y, select=1, **SVM).model
    found = model.explain(frame[["output"]][:3])
    assert found.shape == (3, 3) and found.columns[1].startswith("output")
    assert_adds_up(found, model.predict(frame[:3]))


@pytest.mark.slow
def test_the_library_takes_a_model_as_it_is():
    numbers = FRAME[list("abc")]
    model = nested_cv(numbers, Y > 0.5, probability=True, **SVM).model
    theirs = shap.Explainer(model, numbers[:10])(numbers[10:13])
    np.testing.assert_allclose(theirs.values, model.explain(numbers[10:13], numbers[:10])[list("abc")], atol=1e-9)


def test_a_long_explanation_says_what_it_will_cost(monkeypatch, capsys):
    model = nested_cv(FRAME, Y, **SVM).model
    monkeypatch.setattr(explanation, "LONG_SECONDS", 0)
    model.explain(FRAME[:3])
    assert "for 3 rows of 5 columns" in capsys.readouterr().err


def test_what_cannot_be_explained_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match="label= is for classes"):
        nested_cv(FRAME, Y, **SVM).model.explain(FRAME[:1], label="a")
    texts = ["ACGT" * (1 + row % 5) + "T" * (row % 7) for row in range(30)]
    with pytest.raises(UserError, match="this model takes strings"):
        load_model(save_model(KernelSVC("spectrum").fit(texts, np.arange(30) % 2), tmp_path / "a")).explain(texts)
    X = RNG.normal(size=(20, 2001))
    with pytest.raises(UserError, match="uses 2,001 columns, and at most 2,000"):
        load_model(save_model(KernelSVC().fit(X, np.arange(20) % 2), tmp_path / "b")).explain(X)
