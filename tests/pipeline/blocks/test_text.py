"""A column of free text, against scikit-learn's TF-IDF."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from pipeline import UserError, load_model, read_data, save_model
from pipeline.data.encoding import encode_table
from pipeline.data.object_columns import words_of
from pipeline.data.typed import table_of
from pipeline.kernels import RBF
from tests.quick import nested_cv

QUICK = {"kernel": RBF(scale=1), "C": [8], "outer": 3, "progress": False}


def notes(rows=90, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    filler, signs = [f"word{n}" for n in range(150)], ["no pain", "Fever, schwere Übelkeit!"]
    texts = [" ".join([*rng.choice(filler, 6), signs[label]]) for label in y]
    return pd.DataFrame({"note": texts, "age": rng.normal(size=rows), "sex": rng.choice(["f", "m"], rows)}), y


def test_the_features_are_scikit_learns_tf_idf_of_the_training_rows(tmp_path):
    (X, y), (new, _) = notes(), notes(20, 1)
    new.loc[0, "note"], new.loc[1, "note"] = "", "only unseen"
    study = nested_cv(X[["note"]], y, text="note", **QUICK)
    expected = TfidfVectorizer(analyzer=words_of, min_df=2, sublinear_tf=True).fit(X["note"]).transform(new["note"])
    for model in (study.model, load_model(save_model(study.model, tmp_path / "model"))):
        encoded = encode_table(model.layout, table_of(new, "X"))
        features = model.steps.transform(pickle.loads(pickle.dumps(encoded)))
        np.testing.assert_allclose(features.toarray(), expected.toarray(), atol=1e-12)
        assert list(model.predict(["FEVER übelkeit", "no pain"])) == [1, 0]


def test_words_ignore_case_and_keep_signs():
    assert words_of("WIN £1,000! Straße 猫だ") == ["win", "£", "1", ",", "000", "!", "strasse", "猫", "だ"]


@pytest.mark.parametrize("learner", ["svm", "kernel_ridge", "logistic", "forest", "boosting", "ensemble", "local_svm"])
def test_every_learner_takes_text_beside_numbers(learner, tmp_path):
    X, y = notes()
    own = (
        {"params": {"n_estimators": 20}}
        if learner == "forest"
        else {}
        if learner in ("logistic", "boosting")
        else QUICK
    )
    study = nested_cv(X, y, text="note", learner=learner, **{"outer": 3} | own)
    assert study.score.mean > 0.9 and list(study.blocks["block"]) == ["other columns", "note"]
    new, truth = notes(30, 1)
    assert np.mean(load_model(save_model(study.model, tmp_path / "model")).predict(new) == truth) > 0.9


def test_the_vocabulary_does_not_see_test_rows():
    X, y = notes()
    first = nested_cv(X, y, text="note", **QUICK).folds[0]
    _, *changed = first.test_rows
    X.loc[changed, "note"] = [f"fever word1 word2 novel {n}" for n in changed]
    again = nested_cv(X, y, text="note", **QUICK).folds[0]
    assert again.params == first.params and again.decisions[:, 0] == pytest.approx(first.decisions[:, 0])


@pytest.mark.slow
def test_a_text_is_one_column_for_importance_and_one_block(tmp_path):
    study = nested_cv(*notes(), text="note", importance=True, score_blocks=True, select=20, **QUICK)
    assert study.importance["feature"][0] == "note" and len(study.importance) == 3
    assert study.blocks["verdict"][1] == "adds"
    study.report(tmp_path)
    assert "TF-IDF" in (tmp_path / "report.md").read_text()


def test_copies_of_a_text_share_a_fold_and_noise_scores_chance():
    rng = np.random.default_rng(0)
    texts, y = [" ".join(f"w{n}" for n in rng.integers(200, size=8)) for _ in range(100)], rng.integers(2, size=100)
    study = nested_cv(pd.DataFrame({"note": texts * 3}), np.tile(y, 3), text="note", **QUICK)
    assert study.score.mean < 0.65


def test_the_summary_offers_the_key(tmp_path):
    X, y = notes()
    X.assign(ill=y).to_csv(tmp_path / "notes.csv", index=False)
    assert "note: free text; text='note' learns from it" in repr(read_data(tmp_path / "notes.csv"))
    assert list(read_data(tmp_path / "notes.csv", text="note").X["note"]) == list(X["note"])
    with pytest.raises(UserError, match="add text='note'"):
        read_data(tmp_path / "notes.csv", drop=["age", "sex"])
