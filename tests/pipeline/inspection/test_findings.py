"""What each finding and question does, what overrules it, and the innocent tables that it must leave alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, TimeSeriesSplit

from pipeline import UserError, read_data
from pipeline.config import Config, DatasetConfig
from pipeline.data.builtin import BUILTIN
from pipeline.data.questions import Unanswered
from pipeline.sweeps.datasets import Datasets
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"C": 8, "inner": 2, "progress": False}
SUBJECT = np.arange(200) // 4


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def noise(rng):
    return pd.DataFrame(rng.normal(size=(200, 4)).round(3), columns=list("abcd")), pd.Series(rng.integers(2, size=200))


@pytest.fixture
def visits(rng):
    """Fifty patients with four visits each, in no order."""
    X = pd.DataFrame(rng.normal(size=(50, 5))[SUBJECT] + rng.normal(0, 0.2, (200, 5)), columns=list("abcde"))
    table = X.assign(MRN=rng.permutation(np.arange(7000, 7050))[SUBJECT], y=rng.integers(2, size=50)[SUBJECT])
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    return table.drop(columns="y"), table.y


@pytest.fixture
def walk(rng):
    X = pd.DataFrame(rng.normal(size=(200, 4)).cumsum(axis=0), columns=list("abcy"))
    return X.drop(columns="y").assign(date=pd.date_range("2020-01-01", periods=200)), X.y


@pytest.fixture
def read(tmp_path):
    def from_file(X, y, **keys):
        X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
        return read_data(tmp_path / "rows.csv", **keys)

    return from_file


def divides(study, ids):
    ids = np.asarray(ids)
    return any(set(ids[fold.test_rows]) & set(np.delete(ids, fold.test_rows)) for fold in study.folds)


def found(study):
    return study._run.record.dataset.findings


@pytest.mark.parametrize("keys", [{}, {"drop": "MRN"}, {"row_id": "MRN"}, {"keep": "MRN"}, {"categorical": "MRN"}])
def test_subjects_share_a_fold_whatever_else_their_column_is(visits, read, keys):
    for study in (nested_cv(*visits, **keys, **QUICK), nested_cv(read(*visits, **keys), **QUICK)):
        assert not divides(study, visits[0].MRN)
        assert ("MRN" in study.model.layout.features) == ("keep" in keys)
        assert "'MRN' had 50 different ids in 200 rows" in str(study)


def test_subjects_and_dates_are_found_in_a_dataframes_index(visits, walk):
    X, y = visits
    study = nested_cv(X.set_index("MRN"), y, **QUICK)
    assert not divides(study, X.MRN)
    assert study.model.predict(X.drop(columns="MRN").to_numpy()).shape == (200,)
    assert "dataset.time" in found(nested_cv(walk[0].set_index("date"), walk[1], **QUICK))


def test_an_arrays_ids_are_left_out_and_its_model_takes_rows_as_they_were(visits):
    X, y = visits[0].to_numpy(), visits[1].to_numpy()
    study = nested_cv(X, y, **QUICK)
    assert not divides(study, X[:, 5])
    np.testing.assert_array_equal(study.model.decision_function(X), study.model.decision_function(X[:, :5]))


@pytest.mark.slow
def test_independent_turns_off_the_three_findings_and_still_leaves_ids_out(visits, walk, noise, read):
    copies = pd.concat([noise[0]] * 2, ignore_index=True), pd.concat([noise[1]] * 2, ignore_index=True)
    for X, y in (visits, walk, copies):
        assert found(nested_cv(X, y, **QUICK)).keys() & {"dataset.groups", "dataset.time", "cv.group_duplicates"}
        for study in (
            nested_cv(X, y, independent=True, **QUICK),
            nested_cv(read(X, y), independent=True, **QUICK),
            nested_cv(read(X, y, independent=True), **QUICK),
        ):
            assert found(study).keys() <= {"dataset.drop"}
            assert study.score.mean > 0.8 if y is not walk[1] else study.scores["r2"].mean > 0.5
            assert "MRN" not in study.model.layout.features


def test_groups_are_found_without_the_labels(visits, rng):
    """So the finding cannot pick the folds that suit them."""
    X, y = visits
    X = X.rename(columns={"MRN": "k"})
    for labels in (y, rng.permutation(y), rng.normal(size=200)):
        assert not divides(nested_cv(X, labels, **QUICK), X.k)


def test_the_id_is_told_from_a_measurement_that_is_constant_within_subjects(visits, rng):
    X, y = visits
    X = X.rename(columns={"MRN": "k"})
    X.insert(0, "age", rng.integers(20, 80, 50)[X.k - 7000])
    study = nested_cv(X, y, **QUICK)
    assert study.model.layout.features == ["age", *"abcde"]
    assert len(set(study.held_out.prediction.truth.groups)) == 50


def test_families_hold_their_members(visits):
    X, y = visits
    assert not divides(nested_cv(X.assign(family_id=X.MRN // 2), y, **QUICK), X.MRN // 2)


def test_spellings_of_an_id_are_one_subject(visits):
    X, y = visits
    spelled = [f"{['p', 'P', 'P00', 'P-'][row % 4]}{number}" for row, number in enumerate(X.MRN)]
    assert not divides(nested_cv(X.assign(MRN=spelled), y, **QUICK), X.MRN)


def test_a_few_rows_with_no_id_are_subjects_of_their_own_and_many_are_asked_about(visits):
    X, y = visits
    study = nested_cv(X.assign(MRN=X.MRN.mask(X.index < 2)), y, **QUICK)
    assert len(set(study.held_out.prediction.truth.groups)) == 52
    X = X.assign(MRN=X.MRN.mask(X.index < 30))
    with pytest.raises(Unanswered, match=r"(?s)empty in 30 rows.*groups='MRN' and stem=\[0, None\]"):
        nested_cv(X, y, **QUICK)
    assert not found(nested_cv(X, y, groups="MRN", stem=[0, None], **QUICK))


def test_three_subjects_give_three_folds(noise):
    study = nested_cv(noise[0].assign(mouse=np.arange(200) % 3), noise[1], **QUICK)
    assert len(study.folds) == 3 and not divides(study, np.arange(200) % 3)


def test_named_groups_that_divide_subjects_are_asked_about_and_those_that_hold_them_are_not(visits):
    X, y = visits
    with pytest.raises(Unanswered, match=r"(?s)the groups divide.*groups='MRN'"):
        nested_cv(X, y, groups=np.arange(200) % 10, **QUICK)
    study = nested_cv(X, y, groups=X.MRN // 5, **QUICK)
    assert not divides(study, X.MRN // 5) and "MRN" not in study.model.layout.features


def test_named_groups_that_number_replicates_are_cut_to_their_stems(visits):
    X, y = visits
    ids = X.MRN.astype(str) + "_" + X.groupby("MRN").cumcount().astype(str)
    assert not divides(nested_cv(X.assign(MRN=ids), y, groups="MRN", **QUICK), X.MRN)


def test_folds_of_ones_own_must_respect_what_was_found(visits, walk):
    with pytest.raises(UserError, match=r"(?s)both sides.*'MRN' had 50.*independent=True"):
        nested_cv(*visits, outer=KFold(3), **QUICK)
    with pytest.raises(UserError, match=r"(?s)both in fold.*'MRN' had 50"):
        nested_cv(visits[0].assign(part=np.arange(200) % 3), visits[1], folds="part", **QUICK)
    with pytest.raises(Unanswered, match="time='date'"):
        nested_cv(*walk, outer=KFold(3, shuffle=True, random_state=0), **QUICK)
    with pytest.raises(UserError, match="later than"):
        nested_cv(*walk, time="date", outer=KFold(3, shuffle=True, random_state=0), **QUICK)
    assert len(nested_cv(*walk, outer=TimeSeriesSplit(3), **QUICK).folds) == 3


@pytest.mark.parametrize("options", [{"repeats": 3}, {"preset": "fast", "inner": 5}])
def test_what_suits_only_random_folds_gives_way_to_a_time_that_was_found(walk, options):
    study = nested_cv(*walk, **QUICK | options)
    assert [fold.n_train for fold in study.folds] == [fold.test_rows.min() for fold in study.folds]


def test_dates_along_which_nothing_or_only_one_side_drifts_leave_the_folds_random(walk, noise):
    dates = walk[0].date
    for X, y in ((noise[0], noise[1]), (walk[0], noise[1]), (noise[0], walk[1])):
        assert not found(nested_cv(X.assign(date=dates), y, **QUICK))
    by_class = np.arange(200) // 100  # The cases were collected first.
    assert not found(nested_cv(noise[0].add(3 * by_class, axis=0).assign(date=dates), by_class, **QUICK))


def test_subjects_that_drift_together_are_asked_about(rng):
    day, subject = np.arange(300) // 10, np.arange(300) % 10
    X = pd.DataFrame(rng.normal(size=(30, 4)).cumsum(axis=0)[day] + rng.normal(0, 0.1, (300, 4)), columns=list("abcy"))
    y, X = X.pop("y"), X.assign(patient=subject, date=pd.date_range("2020-01-01", periods=30)[day])
    with pytest.raises(Unanswered, match=r"(?s)time='date'.*groups='patient'"):
        nested_cv(X, y, **QUICK)
    assert not divides(nested_cv(X, y, groups="patient", **QUICK), subject)
    study = nested_cv(X, y, time="date", **QUICK)
    assert [fold.n_train for fold in study.folds] == [fold.test_rows.min() for fold in study.folds]


def test_duplicates_by_chance_are_not_copies(rng):
    coarse = rng.integers(3, size=(400, 4))
    coarse[:, 1] = np.where(rng.random(400) < 0.8, coarse[:, 0], coarse[:, 1])
    y = (coarse[:, 0] + rng.normal(size=400) > 1).astype(int)
    assert not found(nested_cv(coarse, y, **QUICK))
    assert not found(nested_cv(sparse.csr_matrix(coarse), y, **QUICK))


@pytest.mark.parametrize("kind", ["sparse", "strings", "a rare class"])
def test_copies_of_any_kind_share_a_fold(kind, rng):
    rows, y = np.tile(np.arange(60), 2), np.arange(1000) % 2
    X = sparse.random(60, 30, 0.2, "csr", rng=rng)[rows]
    if kind == "strings":
        X = np.array(["".join(rng.choice(list("acgt"), 30)) for _ in range(60)])[rows].tolist()
    if kind == "a rare class":
        rows, y = np.r_[np.arange(1000), np.arange(8)], np.arange(1000) < 12
        X = rng.normal(size=(1000, 3))[rows]
    assert not divides(nested_cv(X, y[rows], **QUICK), rows)


def test_copies_in_different_sites_are_asked_about(noise):
    X, y = (pd.concat([part, part[:20]], ignore_index=True) for part in noise)
    with pytest.raises(Unanswered, match="group_duplicates=False"):
        nested_cv(X, y, groups=np.arange(220) // 40, **QUICK)
    assert nested_cv(X, y, groups=np.arange(220) // 40, group_duplicates=False, **QUICK).score.mean < 0.7


@pytest.mark.parametrize("name", ["fold", "Split", "cv_fold", "is_test"])
def test_a_column_of_folds_is_asked_about_and_each_answer_settles_it(noise, name):
    X, y = noise[0].assign(**{name: np.arange(200) % 2}, fold_change=noise[0].a / 2), noise[1]
    with pytest.raises(Unanswered, match=rf"(?s)folds='{name}'.*drop=\['{name}'\].*keep=\['{name}'\]"):
        nested_cv(X, y, **QUICK)
    assert len(nested_cv(X, y, folds=name, **QUICK).folds) == 2
    assert name not in nested_cv(X, y, drop=name, **QUICK).model.layout.features
    assert name in nested_cv(X, y, keep=name, **QUICK).model.layout.features


def test_a_column_of_train_and_test_gives_the_split(noise):
    study = nested_cv(noise[0].assign(usage=np.where(np.arange(200) < 150, "Training", "Test")), noise[1], **QUICK)
    (fold,) = study.folds
    assert fold.test_rows.tolist() == list(range(150, 200))


def test_numbered_sites_are_categories_and_other_codes_in_no_order_are_asked_about(rng):
    codes = rng.integers(30, size=300)
    X, y = pd.DataFrame(rng.normal(size=(300, 3))), (rng.integers(2, size=30)[codes] + (rng.random(300) < 0.08)) % 2
    assert nested_cv(X.assign(site=codes), y, **QUICK).score.mean > 0.85
    with pytest.raises(Unanswered, match=r"(?s)categorical=\['k'\].*groups='k'.*keep=\['k'\]"):
        nested_cv(X.assign(k=codes), y, **QUICK)
    assert nested_cv(X.assign(k=codes), y, categorical="k", **QUICK).score.mean > 0.85
    assert nested_cv(X.assign(k=codes), y, groups="k", **QUICK).score.mean < 0.7


@pytest.mark.parametrize("seed", range(10))
def test_measurements_are_left_alone_however_the_table_is_sorted(seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=300)
    X = pd.DataFrame({f"v{at}": (size + rng.normal(0, 0.5, 300)) * 10**at + 8 * 10**at for at in range(7)}).round()
    X = X.assign(counts=rng.poisson(20, 300), town=rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 300))
    X["y"] = size + rng.normal(0, 0.3, 300) if seed % 2 else size > 0
    X = X.sort_values([*X.columns[::-1]][seed // 2 * 2 : seed // 2 * 2 + 1] or "y")
    study = nested_cv(X.drop(columns="y"), X.y, **QUICK)
    assert not found(study) and len(study.model.layout.features) == 9


@pytest.mark.parametrize("name", BUILTIN)
def test_nothing_is_found_in_a_built_in_set(name):
    assert Datasets().inspect(Config(DatasetConfig(name)))[1] == {}


def test_a_dataframe_has_the_limits_of_a_file():
    with pytest.raises(UserError, match="more than 200 classes"):
        nested_cv(np.random.default_rng(0).normal(size=(1005, 2)), [f"c{row % 201}" for row in range(1005)])
    with pytest.raises(UserError, match="more than 100,000 features"):
        nested_cv(np.zeros((4, 100_002)), [0, 1, 0, 1])


@pytest.mark.parametrize("learner", ["svm", "logistic", "forest"])
def test_half_grades_can_be_classes(noise, learner):
    y = np.digitize(noise[0].a, [-0.5, 0.5]) / 2 + 1
    options = (
        QUICK
        if learner == "svm"
        else {"inner": 2, "outer": 2, "params": {"n_estimators": 5} if learner == "forest" else None}
    )
    study = nested_cv(noise[0], y, task="classification", learner=learner, **options)
    assert study.model.classes.tolist() == [1, 1.5, 2]
    assert (study.model.predict(noise[0]) == y).mean() > 0.8


def test_rows_with_no_label_are_left_out_as_in_a_file(noise):
    X, y = noise[0], noise[1].mask(np.arange(200) < 10)
    study = nested_cv(X, y, sample_weight=np.ones(200), **QUICK)
    assert sorted(np.concatenate([fold.test_rows for fold in study.folds])) == list(range(10, 200))
    assert "10 rows with no label" in str(study)
    with pytest.raises(UserError, match="listed folds count all rows"):
        nested_cv(X, y, outer=list(KFold(3).split(X)), **QUICK)


def test_a_measurement_that_is_dropped_because_it_leaks_gives_no_groups(noise):
    X, y = noise[0], noise[0].a + noise[0].b
    assert not found(nested_cv(X.assign(k=(5 * y.rank(pct=True) * 6).round()), y, drop="k", **QUICK))


def test_more_subjects_than_there_can_be_categories(read, rng):
    X = pd.DataFrame({"USUBJID": [f"S-{row // 3}" for row in range(3300)], "a": rng.normal(size=3300)})
    assert len(set(read(X, np.arange(3300) % 2).groups)) == 1100


@pytest.mark.parametrize("shared", ["subjects", "single visits", "copies", "copies of an oversampled table"])
def test_test_rows_that_training_has_seen_are_left_out(visits, noise, read, shared):
    X, y = visits if "copies" not in shared else noise
    if shared == "single visits":  # Twenty patients have a row on each side.
        rows = X.groupby("MRN").cumcount() == 0
        X, y = (pd.concat([one[rows][:40], one[rows][20:]], ignore_index=True) for one in (X, y))
        X, is_test, new = X.assign(a=X.a + np.arange(70) / 1e4), np.arange(70) >= 40, np.arange(60, 70)
    elif shared == "subjects":
        is_test = (X.MRN >= 7040) | (X.index < 20)
        new = np.flatnonzero(is_test & ~X.MRN.isin(X.MRN[~is_test]))
    else:
        rows = np.r_[np.arange(150), np.arange(100 * (shared != "copies")), np.arange(130, 200)]
        X, y = X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True)
        is_test, new = np.arange(len(X)) >= len(X) - 70, np.arange(len(X) - 50, len(X))
    X = X.assign(wave=np.where(is_test, 2, 1))
    data = read(X, y, test_where="wave=2")
    assert data.dataset.test_rows.tolist() == new.tolist()
    assert f"lost {is_test.sum() - len(new)} rows" in str(data)
    assert len(read(X, y, test_where="wave=2", test_overlap="keep").dataset.test) == is_test.sum()


def test_a_test_set_of_nothing_but_known_subjects_is_asked_about(visits, read):
    X = visits[0].assign(wave=visits[0].groupby("MRN").cumcount())
    with pytest.raises(Unanswered, match=r"(?s)All 50 test rows.*test_overlap='keep'"):
        read(X, visits[1], test_where="wave=3")
    assert len(set(read(X, visits[1], test_where="wave=3", test_overlap="keep").groups)) == 50


def test_a_few_copies_among_many_rows_leave_the_folds_stratified(rng):
    rows = np.r_[np.arange(1500), np.arange(100)]
    y = (np.arange(1500) % 4 == 0)[rows]
    study = nested_cv(rng.normal(size=(1500, 3))[rows], y, learner="logistic", params={"C": 1}, inner=2)
    assert not divides(study, rows)
    assert all(abs(len(one.test_rows) - 320) <= 4 and abs(y[one.test_rows].sum() - 80) <= 2 for one in study.folds)


@pytest.mark.parametrize(("subject", "other"), [("MRN", "provider_id"), ("k", "device_id"), ("subject", "stimulus_id")])
def test_an_id_that_crosses_the_subjects_does_not_displace_them(visits, rng, subject, other):
    X = visits[0].rename(columns={"MRN": subject}).assign(**{other: rng.integers(20, size=200)})
    assert not divides(nested_cv(X, visits[1], **QUICK), X[subject])
    assert not divides(nested_cv(X, visits[1], groups=subject, **QUICK), X[subject])


def test_two_kinds_of_subject_that_cross_are_asked_about(rng):
    rater, item = np.divmod(np.arange(400), 20)
    X = pd.DataFrame(np.hstack([rng.normal(size=(20, 3))[one] for one in (rater, item)]) + rng.normal(0, 0.1, (400, 6)))
    X, y = X.assign(rater_id=rater, item_id=item), rng.integers(2, size=400)
    with pytest.raises(Unanswered, match="No folds keep both whole"):
        nested_cv(X, y, **QUICK)
    assert not divides(nested_cv(X, y, groups="item_id", **QUICK), item)


@pytest.mark.parametrize("name", ["id", "bio_rep"])
def test_subjects_that_are_numbered_within_each_centre(visits, name):
    X, y = visits
    centre, number = np.divmod(X.MRN - 7000, 5)
    assert not divides(nested_cv(X.drop(columns="MRN").assign(arm=centre, **{name: number}), y, **QUICK), X.MRN)


def test_an_id_that_stands_on_a_subjects_first_row_alone_is_asked_about(visits):
    X = visits[0].sort_values("MRN")
    with pytest.raises(Unanswered, match="fill in the id on every row"):
        nested_cv(X.assign(MRN=X.MRN.mask(X.MRN.duplicated())), visits[1][X.index], **QUICK)


def test_rows_that_a_join_has_repeated_share_a_fold(noise, rng):
    rows = rng.permutation(np.repeat(np.arange(70), rng.integers(1, 6, 70)))
    X = noise[0].iloc[rows].assign(dose=rng.choice([5, 10, 20, 40], len(rows))).reset_index(drop=True)
    study = nested_cv(X, noise[1][rows], **QUICK)
    assert not divides(study, rows) and study.model.layout.features == list(X)


def test_a_number_that_hides_copies_is_left_out(noise, rng):
    rows = rng.permutation(np.r_[np.arange(200), np.arange(100)])
    X = noise[0].iloc[rows].assign(Lab=rng.choice(900_000, 300, replace=False)).reset_index(drop=True)
    assert not divides(nested_cv(X, noise[1][rows], **QUICK), rows)


def test_a_few_numbered_kinds_are_asked_about_and_can_be_declared(rng):
    kind = rng.integers(10, size=300)
    X = pd.DataFrame(rng.normal(size=(10, 4))[kind] + rng.normal(0, 0.2, (300, 4)))
    X, y = X.assign(aircraft=[f"A3{one}0" for one in kind]), rng.normal(size=10)[kind] + rng.normal(0, 0.1, 300)
    with pytest.raises(Unanswered, match=r"(?s)categorical=\['aircraft'\].*groups='aircraft'"):
        nested_cv(X, y, **QUICK)
    assert not found(nested_cv(X, y, categorical="aircraft", **QUICK))


def test_a_split_that_divides_subjects_offers_to_draw_new_folds(visits):
    X = visits[0].assign(split=np.where(np.arange(200) < 150, "train", "test"))
    with pytest.raises(UserError, match=r"add drop=\['split'\]"):
        nested_cv(X, visits[1], **QUICK)
    assert not divides(nested_cv(X, visits[1], drop="split", **QUICK), X.MRN)


def test_a_test_file_may_spell_a_known_subject_otherwise(visits, read, tmp_path):
    X, y = visits
    X.assign(MRN="p0" + X.MRN.astype(str), a=X.a + 0.01, y=y).to_csv(tmp_path / "later.csv", index=False)
    with pytest.raises(Unanswered, match="All 200 test rows"):
        read(X.assign(MRN="P" + X.MRN.astype(str)), y, test_path=tmp_path / "later.csv")
