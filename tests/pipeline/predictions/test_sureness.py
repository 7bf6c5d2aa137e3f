"""Each prediction's interval, set and flag: on fresh rows, in the outer folds and in a saved model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from benchmarks.predictions import STRANGERS, growing_noise
from pipeline import UserError, load_model, read_data, save_model
from pipeline.data.molecules import canonical, elements_of
from pipeline.learners.conformal import upper_quantile
from tests.pipeline.blocks.test_molecules import LOG_P, SMILES
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SVM, RIDGE = {"scale": 1, "C": 4}, {"learner": "ridge", "params": {"alpha": 1}}
SVR = SVM | {"epsilon": 0.1}
X, Y = growing_noise(4400, 0)
FRAME = pd.DataFrame(X).add_prefix("x")


def covered(found, y):
    return ((found["low"] <= y) & (y <= found["high"])).to_numpy()


def test_the_quantile_is_exceeded_as_often_as_it_says():
    values = np.random.default_rng(0).uniform(size=(4000, 19))
    assert np.mean([1 - upper_quantile(own, 0.1) for own in values]) == pytest.approx(0.1, abs=0.005)
    assert upper_quantile(np.arange(1.0, 20), 0.1) == pytest.approx(18)
    assert upper_quantile(np.arange(100.0), 0.5, np.where(np.arange(100) < 50, 3.0, 1.0)) == pytest.approx(33, abs=1)


def test_intervals_cover_fresh_rows_and_follow_the_noise():
    found = nested_cv(X[:800], Y[:800], **SVR).model.predict_frame(X[800:])
    assert list(found) == ["prediction", "low", "high", "unusual"]
    hits, widths, noisy = covered(found, Y[800:]), found["high"] - found["low"], X[800:, 0] > 0.8
    assert 0.86 < hits.mean() < 0.94 and hits[noisy].mean() > 0.85
    assert widths[noisy].mean() > 2 * widths[X[800:, 0] < 0.2].mean()
    assert widths.mean() < 2 * np.quantile(np.abs(found["prediction"] - Y[800:]), hits.mean())


@pytest.mark.parametrize(
    "options",
    [
        RIDGE | {"coverage": 0.8},
        {"learner": "ensemble", "outer": 3},
        {"learner": "local_svm", "cell_size": 150, **SVR},
        {"learner": "forest", "params": {"n_estimators": 10, "max_features": 1.0, "min_samples_leaf": 5}},
        {"learner": make_pipeline(make_column_transformer(("passthrough", ["x1", "x2"])), Ridge())},
        SVR | {"scheme": "time"},
        SVR | {"blocks": {"first": ["x0", "x1"]}, "pca": 2, "sample_weight": np.arange(400) % 3},
    ],
    ids=["ridge", "ensemble", "local", "forest", "pipeline", "time", "blocks"],
)
def test_every_learner_has_them_and_so_has_its_saved_model(options, tmp_path):
    model = nested_cv(FRAME[:400], Y[:400], **options).model
    found = model.predict_frame(FRAME[400:])
    assert covered(found, Y[400:]).mean() == pytest.approx(options.get("coverage", 0.9), abs=0.06)
    assert found["unusual"].mean() < 0.04 and found.index.equals(FRAME.index[400:])
    pd.testing.assert_frame_equal(load_model(save_model(model, tmp_path / "model")).predict_frame(FRAME[400:]), found)
    far = model.predict_frame(FRAME[:1] + 3)
    assert far["unusual"][0] and (far["high"] - far["low"])[0] > 2 * (found["high"] - found["low"]).median()


def test_with_groups_the_intervals_are_those_of_new_groups():
    rng, groups = np.random.default_rng(0), np.arange(4000) // 4
    rows = rng.normal(size=(1000, 6))[groups] + 0.01 * rng.normal(size=(4000, 6))
    y = rng.normal(size=1000)[groups] + 0.1 * rng.normal(size=4000)
    found = nested_cv(rows[:600], y[:600], groups=groups[:600], **SVR | {"scale": 0.25}).model.predict_frame(rows[600:])
    assert 0.85 < covered(found, y[600:]).mean() < 0.96 and found["unusual"].mean() < 0.04


def test_the_outer_folds_measure_the_coverage_of_their_own_intervals():
    study = nested_cv(FRAME[:400], Y[:400], by=np.where(X[:400, 0] > 0.5, "noisy", "quiet"), **SVR)
    lines, found = study.to_frame("predictions"), study.coverage
    hits, widths = covered(lines, lines["label"]), lines["high"] - lines["low"]
    assert (found.mean, found.width, found.level) == pytest.approx((hits.mean(), widths.mean(), 0.9))
    parts, noisy = {part.name: part for part in found.parts}, lines["subgroup"] == "noisy"
    assert (parts["noisy"].mean, parts["noisy"].width) == pytest.approx((hits[noisy].mean(), widths[noisy].mean()))
    assert parts["the least familiar fifth"].rows == 80 and found.low < found.mean < found.high


def test_a_shortfall_on_other_rows_is_measured_and_said():
    study = nested_cv(FRAME[:400], Y[:400], **RIDGE)
    noisier = Y[400:800] + np.random.default_rng(0).normal(0, 2, 400)
    found = study.evaluate(FRAME[400:800], noisier)
    assert found.coverage.mean == covered(study.model.predict_frame(FRAME[400:800]), noisier).mean() < 0.7
    assert any("intervals hold the truth in only" in text for text in found.warnings)
    assert not any("intervals" in text for text in study.evaluate(FRAME[400:800], Y[400:800]).warnings)


@pytest.mark.parametrize("classes", [False, True])
def test_no_interval_set_or_flag_is_learned_from_a_test_row(classes):
    folds, rows, y = [(np.arange(200), np.arange(200, 300))], X[:300].copy(), Y[:300].copy()
    options = (SVM if classes else SVR) | {"outer": folds, "coverage": 0.8, "independent": True}

    def first_rows():
        marks = nested_cv(rows, y > 3 if classes else y, **options).held_out.prediction.marks
        return {name: values[:20].tolist() for name, values in marks.items()}

    before = first_rows()
    rows[220:], y[200:] = 5 * rows[220:], 6 - y[200:]
    assert first_rows() == before and len(before) == (3 if classes else 4)


@pytest.mark.slow
def test_sets_hold_a_rare_class_as_often_as_a_common_one(tmp_path):
    rng = np.random.default_rng(0)
    y = np.array(["common", "other", "rare"])[rng.choice(3, 12_000, p=[0.6, 0.34, 0.06])]
    rows = rng.normal(size=(12_000, 2)) + np.column_stack([2 * (y == "other"), y == "rare"])
    study = nested_cv(rows[:1500], y[:1500], learner="logistic", params={"C": 1}, coverage=0.9)
    found = load_model(save_model(study.model, tmp_path / "model")).predict_frame(rows[1500:])
    sets = found["set"].str.split("|")
    hits = pd.Series([label in own for label, own in zip(y[1500:], sets, strict=True)]).groupby(y[1500:]).mean()
    assert hits.between(0.84, 0.96).all() and (found["prediction"] == "rare").mean() < 0.01
    assert (
        all(label in own for label, own in zip(found["prediction"], sets, strict=True)) and sets.map(len).mean() < 2.3
    )
    assert [part.name for part in study.coverage.parts if part.kind == "class"] == ["common", "other", "rare"]


def test_a_class_with_too_few_rows_for_the_level_is_in_every_set():
    y = np.where(np.arange(200) < 8, "rare", np.where(Y[:200] > 3, "high", "low"))
    assert nested_cv(X[:200], y, coverage=0.9, **SVM).model.predict_frame(X[200:400])["set"].str.contains("rare").all()


def test_classes_get_sets_only_if_asked_and_with_labels_that_a_bar_can_join():
    assert list(nested_cv(X[:100], Y[:100] > 3, **SVM).model.predict_frame(X[:2])) == ["prediction", "unusual"]
    with pytest.raises(UserError, match=r"coverage= joins labels by \|, so 'a\|b' must be renamed"):
        nested_cv(X[:100], np.where(Y[:100] > 3, "a|b", "c"), coverage=0.9, **SVM)
    with pytest.raises(UserError, match=r"coverage= must be a number between 0 and 1, such as 0\.9, not 90"):
        nested_cv(X[:100], Y[:100], coverage=90)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "options"), [(2, {}), (30, {}), (2000, {}), (30, {"pca": 5}), (300, {"select": 9})]
)
def test_about_one_in_a_hundred_rows_like_the_training_rows_is_unusual(columns, options):
    shares = []
    for seed in range(3):
        rows = np.random.default_rng(seed).normal(size=(1200, columns))
        model = nested_cv(rows[:200], rows[:200, 0] > 0, outer=4, **SVM, **options).model
        shares.append(model.predict_frame(rows[200:])["unusual"].mean())
    assert 0.0005 < np.mean(shares) < 0.025


def test_a_row_can_be_unusual_although_each_of_its_values_is_not():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, 400)
    frame = pd.DataFrame({"height": height, "span": height + rng.normal(0, 1, 400), "arm": rng.choice(list("AB"), 400)})
    model = nested_cv(frame, height + rng.normal(0, 9, 400), **RIDGE).model
    new = pd.DataFrame({"height": [175, 185, np.nan, 175], "span": [175, 155, 170, 175], "arm": list("AAAZ")})
    assert model.predict_frame(new)["unusual"].tolist() == [False, True, True, True]


def test_far_values_in_marked_rows_get_one_warning_in_place_of_one_for_each_column():
    model, new = nested_cv(FRAME[:400], Y[:400], **RIDGE).model, FRAME[400:500].copy()
    new.iloc[3, :3] = 50
    for method, count in ((model.predict, 3), (model.predict_frame, 1)):
        with pytest.warns(UserWarning) as caught:
            method(new)
        assert [one.filename for one in caught] == [__file__] * count
    assert "marked as unusual" in str(caught[0].message) and "'x0', 'x1', 'x2'" in str(caught[0].message)


def test_a_model_without_rows_gains_none(tmp_path):
    model = nested_cv(X[:300], Y[:300], preprocess="none", **RIDGE).model
    with np.load(save_model(model, tmp_path / "model") / "arrays.npz") as arrays:
        tables = [one for one in arrays.values() if one.ndim == 2 and one.shape[1] == 5 and len(one) > 1]
    assert len(tables) == 2 and not any(np.isin(table, X[:300]).any() for table in tables)


def test_strings_are_judged_by_the_models_own_kernel(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("ACGT"), 60)) for _ in range(500)]
    y = np.array([text.count("CG") for text in texts]) + rng.normal(0, 0.3, 500)
    model = nested_cv(texts[:200], y[:200], kernel="spectrum", k=2, C=4, epsilon=0.1).model
    found = load_model(save_model(model, tmp_path / "model")).predict_frame([*texts[200:], "AT" * 30])
    assert found["unusual"].iloc[-1] and found["unusual"].mean() < 0.05
    assert covered(found[:-1], y[200:]).mean() == pytest.approx(0.9, abs=0.07)


def test_the_elements_of_a_molecule_are_those_that_rdkit_finds():
    from rdkit import Chem

    for smiles in map(canonical, [*SMILES, *STRANGERS.values(), "c1cc[se]c1", "C[Sn](C)(C)Sc1cc[nH]c1", "OB(O)CBr"]):
        assert elements_of(smiles) == {atom.GetSymbol() for atom in Chem.MolFromSmiles(smiles).GetAtoms()}


@pytest.mark.slow
def test_a_molecule_with_a_new_element_is_unusual(tmp_path):
    model = nested_cv(pd.DataFrame({"smiles": SMILES}), LOG_P, molecules="smiles", **SVR).model
    found = load_model(save_model(model, tmp_path / "model")).predict_frame([SMILES[5], f"{SMILES[5]}.[Li+]"])
    assert found["unusual"].tolist() == [False, True]


@pytest.mark.slow
def test_an_esol_model_flags_salt_and_cisplatin_and_covers_its_least_familiar_molecules(public_data):
    target = "measured log solubility in mols per litre"
    study = nested_cv(
        read_data(public_data / "molecules/ESOL.csv", target=target, molecules="smiles", drop="*"),
        scheme="scaffold",
        **SVR,
    )
    assert study.model.predict_frame([*STRANGERS.values(), "CCCO"])["unusual"].tolist() == [True, True, False]
    assert next(part.mean for part in study.coverage.parts if "least" in part.name) >= 0.85
