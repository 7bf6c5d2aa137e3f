"""Sites, subgroups, prescribed folds, other columns on the same rows, and the learning curve."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import KFold, LeaveOneGroupOut, PredefinedSplit

from pipeline import UserError, compare, load_study, read_data
from pipeline.data.sample import Sample
from pipeline.selection.design import SHARES, part_of
from pipeline.selection.resampling import never_tested
from tests.quick import nested_cv

QUICK = {"kernel": "linear", "C": [0.1, 1], "inner": 3}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    site = np.repeat(["Oslo", "=Bern", "Lyon", "Graz"], 50)
    y = np.where(site == "Graz", 0, rng.integers(2, size=200))
    columns = {"patient": [f"P{n:03}" for n in range(200)], "site": site, "sex": rng.choice(["f", "m"], 200)}
    return pd.DataFrame(columns | {"a": rng.normal(size=200) + 0.6 * y, "marker": rng.normal(size=200) + 3 * y, "y": y})


@pytest.fixture
def read(tmp_path):
    def from_file(frame, **keys):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return read_data(tmp_path / "rows.csv", target="y", **keys)

    return from_file


@pytest.mark.slow
def test_leaving_a_site_out_gives_each_sites_auc_and_names_the_one_without(table, read, tmp_path):
    data = read(table, groups="site", row_id="patient", drop="marker")
    study = nested_cv(data, outer=LeaveOneGroupOut(), metric="roc_auc", permutations=2, **QUICK)
    rows, by = study.to_frame("predictions"), study.to_frame("by").set_index("name")
    areas = {
        name: metrics.roc_auc_score(own.label == "1", own.decision)
        for name, own in rows.groupby("group_name")
        if name != "Graz"
    }
    assert by.score.dropna().to_dict() == pytest.approx(areas) and by.lacks["Graz"] == ["1"]
    assert study.score.mean == pytest.approx(np.mean(list(areas.values())))
    assert any("not defined in 1 group: Graz (no row of class '1')" in warning for warning in study.warnings)
    assert rows.patient.tolist() == table.patient.tolist() and rows.group.tolist() == np.repeat(range(4), 50).tolist()
    stored = load_study(study.save(tmp_path / "outputs"))
    assert stored.score == study.score and stored.to_frame("predictions").group_name.tolist() == table.site.tolist()
    text = (stored._run.folder.path.parent / "report.md").read_text()
    assert "the score is the mean over the 3 with every class" in text and "A class is absent from Graz" in text
    assert ",'=Bern," in (stored._run.folder.path / "predictions.csv").read_text()


def test_subjects_of_one_class_each_get_advice_that_works(table):
    X, y, subjects = table[["a"]], table.y, 2 * (table.index // 20) + table.y
    with pytest.raises(UserError, match=r"none of those has every class. Use metric='balanced_accuracy', or scheme="):
        nested_cv(X, y, groups=subjects, outer=LeaveOneGroupOut(), metric="roc_auc", **QUICK)
    for remedy in ({"outer": LeaveOneGroupOut(), "metric": "balanced_accuracy"}, {"outer": 3, "metric": "roc_auc"}):
        assert 0 < nested_cv(X, y, groups=subjects, **remedy, **QUICK).score.mean < 1


@pytest.mark.parametrize(("repeats", "widest"), [(1, 3), (3, 1.3)])  # A few folds alone say little of their spread.
def test_subgroups_are_scored_on_their_own_rows_and_change_nothing(table, read, repeats, widest):
    data = read(table, drop=["site", "marker"])
    plain, study = nested_cv(data, repeats=repeats, **QUICK), nested_cv(data, by="site", repeats=repeats, **QUICK)
    assert plain.score == study.score
    rows = study.to_frame("predictions")
    for one in study.to_frame("by").itertuples():
        hits = (rows.label == rows.prediction)[rows.subgroup == one.name]
        assert (one.rows, one.score) == (50, pytest.approx(hits.mean()))
        plain_low, plain_high = stats.binomtest(round(50 * one.score), 50).proportion_ci(method="wilson")
        assert 0.98 < (one.high - one.low) / (plain_high - plain_low) < widest


def test_subgroups_in_python_and_for_regression(table):
    study = nested_cv(table[["a", "sex"]], table.marker, by="sex", epsilon=0.1, **QUICK)
    rows, by = study.to_frame("predictions"), study.to_frame("by").set_index("name")
    women = rows[rows.subgroup == "f"]
    assert by.score["f"] == pytest.approx(metrics.root_mean_squared_error(women.label, women.prediction))
    assert study.plot("by").axes[0].get_xlabel() == "RMSE"
    with pytest.raises(UserError, match="by= scores each value separately, but by has 200"):
        nested_cv(table[["a"]], table.y, by=table.marker)


def test_prescribed_folds_are_scikit_learns_and_keep_their_names(table, read, tmp_path):
    numbers = np.arange(200) % 4 - 1
    study = nested_cv(read(table.assign(fold=numbers * 10 + 9 * (numbers < 0)), folds="fold"), **QUICK)
    same = nested_cv(read(table), outer=PredefinedSplit(numbers), **QUICK)
    assert study.score == same.score and study.to_frame().name.tolist() == ["0", "10", "20"]
    text = (study.report(tmp_path / "report").with_suffix(".md")).read_text()
    assert "3 folds (0, 10, 20), prescribed by column 'fold'; examples marked '-1' were never tested" in text
    assert "stratified folds" not in text


@pytest.mark.slow
def test_a_train_and_test_column_is_one_split_with_a_test_sets_interval(table, read, tmp_path):
    table["split"] = np.array(["train", "Validation", "train", "TEST"])[np.arange(200) % 4]
    study, weaker = (nested_cv(read(table, folds="split", drop=drop), **QUICK) for drop in (None, "marker"))
    rows = study.to_frame("predictions")
    assert rows.row.tolist() == list(range(3, 200, 4)) and set(rows.fold_name) == {"TEST"}
    expected = stats.binomtest(int((rows.label == rows.prediction).sum()), 50).proportion_ci(method="wilson")
    assert (study.score.low, study.score.high) == pytest.approx(tuple(expected))
    verdicts = compare(study, weaker)
    differs = (rows.prediction != weaker.to_frame("predictions").prediction).sum()
    assert verdicts.to_frame().difference_error[1] == pytest.approx(np.sqrt(differs) / 50)
    text = verdicts.report(tmp_path / "report").with_suffix(".md").read_text()
    assert "a single split, prescribed by column 'split': the 150 examples marked 'Validation' and 'train'" in text


@pytest.mark.parametrize(
    ("names", "untested"),
    [
        (["train", "val"], ["train"]),
        (["Training set", "dev", "test"], ["Training set", "dev"]),
        (["development", "validation"], ["development"]),
        (["0", "1"], []),
    ],
)
def test_which_names_only_train(names, untested):
    assert never_tested(names) == untested


@pytest.mark.parametrize(
    ("folds", "keys", "settings", "message"),
    [
        ("train", {}, {}, "has only train"),
        (["a", ""] * 100, {}, {}, "needs a fold for every row"),
        (["a", "b"] * 100, {"groups": "site"}, {}, "Group 'Oslo' is both in fold 'a'"),
        (["a", "b"] * 100, {"time": "a"}, {}, "trained on rows that are later"),
        (["a", "b"] * 100, {}, {"repeats": 2}, "cannot go with repeats=2"),
        (["train", "test"] * 100, {}, {"importance": True}, "only one"),
    ],
)
def test_prescribed_folds_that_cannot_work_are_refused(table, read, folds, keys, settings, message):
    with pytest.raises(UserError, match=message):
        nested_cv(read(table.assign(part=folds), folds="part", **keys), **settings, **QUICK)


def test_a_new_marker_gets_a_verdict(table):
    without, with_marker = (nested_cv(table[columns], table.y, **QUICK) for columns in (["a"], ["a", "marker"]))
    frame = compare(without, with_marker).to_frame()
    assert frame.verdict.to_dict() == {1: "recommended", 0: "worse"}
    assert frame.name.to_dict() == {1: "linear, 2 features", 0: "linear, 1 feature"}


def test_each_point_of_the_learning_curve_is_a_study_that_never_saw_its_test_rows(table):
    X, y, outer = (
        table[["a", "marker"]].to_numpy(),
        table.y.to_numpy(),
        list(KFold(4, shuffle=True, random_state=0).split(table)),
    )
    study = nested_cv(X, y, outer=outer, learning_curve=True, **QUICK)
    curve, sample = study.to_frame("learning_curve"), Sample(X, y, np.arange(2))
    assert curve.iloc[-1].tolist() == [150, study.score.mean, study.score.low, study.score.high]
    for share, point in zip(SHARES, curve.itertuples(), strict=False):
        parts = [(part_of(sample, train, share, y, False, [0, n]), test) for n, (train, test) in enumerate(outer)]
        assert all(set(part) <= set(train) for (part, _), (train, _) in zip(parts, outer, strict=True))
        assert point.rows == pytest.approx(150 * share, abs=2)
        assert point.score == pytest.approx(nested_cv(X, y, outer=parts, **QUICK).score.mean)
    assert (curve.low < curve.score).all() and (curve.score < curve.high).all()


def test_a_learning_curve_takes_whole_groups_or_the_latest_rows():
    y, rows = np.arange(80) % 2, np.arange(80)
    sample = Sample(np.empty((80, 0)), y, np.arange(2), groups=rows // 4, times=-1.0 * rows)
    smaller, larger = (part_of(sample, rows, share, y, False, [0]) for share in (0.25, 0.5))
    assert set(np.bincount(smaller // 4)) == {0, 4} and len(smaller) == 20 and set(smaller) < set(larger)
    assert part_of(sample, rows, 0.25, y, True, [0]).tolist() == list(range(20))


def test_tr_marks_training_rows_only_beside_test_rows():
    assert (never_tested(["DE", "FR", "TR"]), never_tested(["tr", "te"])) == ([], ["tr"])
