"""What a table's values and labels mean: each doubt is settled safely, or asked with settings that settle it."""

import csv

import numpy as np
import pandas as pd
import pytest

from pipeline import read_data
from pipeline.data.questions import Unanswered
from pipeline.support.messages import Setting
from tests.quick import nested_cv

ROWS = 200
rng = np.random.default_rng(0)
NOISE = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(3), columns=["a", "b", "c"])
SICK = rng.random(ROWS) < 0.4
LABEL = np.where(SICK, "ill", "well")
AMOUNT = (50 + 8 * NOISE.a + rng.normal(0, 4, ROWS)).round(2).to_numpy()
UNIFORM, NORMAL = rng.random(ROWS), rng.normal(size=ROWS)
pytestmark = pytest.mark.filterwarnings("ignore:.*alone predicts")


@pytest.fixture
def read(tmp_path):
    def read(frame, **keys):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return read_data(tmp_path / "data.csv", **keys)

    return read


@pytest.fixture
def answers(read):
    """The data under each setting that the question offers."""

    def answers(frame, match, **keys):
        with pytest.raises(Unanswered, match=match) as caught:
            read(frame, **keys)
        settings = [part for part in caught.value.message.parts if isinstance(part, Setting)]
        return [read(frame, **keys | {one.key.removeprefix("dataset."): one.value}) for one in settings]

    return answers


def coded(values, code, count=12):
    return np.where(np.arange(ROWS) % (ROWS // count + 1) == 3, code, values)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (NORMAL, -999),
        (NORMAL, 9999),
        (NORMAL, 999.9),
        ((1000 + 100 * NORMAL).round(), -200),
        ((20 + 70 * UNIFORM).round(), 999),
        ((1 + 4 * UNIFORM).round(), 9),
        (np.exp(10 + NORMAL).round(), -99),
        (UNIFORM.round(3), -1),
    ],
)
def test_a_code_for_no_value_is_asked_about(answers, values, code):
    column = coded(values, code)
    missing, measured = answers(NOISE.assign(x=column, y=LABEL), f"'x' has {code} in {(column == code).sum()} rows")
    assert (missing.X.x.isna() == (column == code)).all()
    np.testing.assert_allclose(measured.X.x, column)


@pytest.mark.parametrize(
    "values",
    [
        np.where(UNIFORM < 0.6, 0, 100 + 5 * NORMAL),
        np.minimum(np.exp(5 + NORMAL), 1000),
        np.minimum(np.exp(10 + NORMAL).round(), 99999),
        np.minimum(90 + 8 * NORMAL, 99).round(),
        np.sign(NORMAL.round()),
        10.0 ** (4 * UNIFORM).round(),
        np.where(UNIFORM < 0.5, 0, 999),
        np.maximum(NORMAL, -1),
        9 + (2 * UNIFORM).round(),
        95 + (2 * UNIFORM).round(),
    ],
)
def test_zeros_caps_and_doses_are_measurements(read, values):
    np.testing.assert_allclose(read(NOISE.assign(x=values, y=LABEL)).X.x, values)


def test_several_codes_come_in_one_question(answers):
    scale = np.resize([1, 2, 3, 4, 5, 1, 2, 3, -9, 98, 99], ROWS)
    missing, _ = answers(NOISE.assign(x=scale, y=LABEL), "-9, 98 and 99 mean")
    assert set(missing.X.x.dropna()) == {1, 2, 3, 4, 5}


def test_wide_counts_have_no_codes(read):
    counts = np.random.default_rng(1).negative_binomial(0.1, 0.2, (60, 3000))
    assert read(pd.DataFrame(counts).add_prefix("gene").assign(y=LABEL[:60])).X.shape == (60, 3000)


@pytest.mark.parametrize("target", [AMOUNT, SICK.astype(int), np.clip(5 + 2 * NOISE.a + NORMAL, 0, 10).round()])
def test_a_code_in_the_target_leaves_its_rows_out(read, target):
    frame = NOISE.assign(y=coded(target, -999))
    with pytest.raises(Unanswered, match=r"'y' has -999.*\n.*missing=\[-999\]"):
        read(frame)
    data = read(frame, missing=-999)
    assert data.y.astype(float).tolist() == frame.y[frame.y != -999].tolist()
    assert data.dataset.sample.task == ("regression" if len(set(target)) > 2 else "classification")
    assert -999 in read(frame, not_missing=-999, task=data.dataset.sample.task).y.astype(float)


def test_a_code_in_the_test_set_alone_is_found(read, tmp_path):
    NOISE.assign(y=coded(AMOUNT, -999)).to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(Unanswered, match="'y' has -999"):
        read(NOISE.assign(y=AMOUNT), test_path=tmp_path / "test.csv")


def test_zero_as_a_marker_deletes_no_class_unasked(read, answers):
    assert set(read(NOISE.assign(y=SICK.astype(int)), missing=0).y) == {"0", "1"}
    kept, dropped = answers(NOISE.assign(y=(3 * UNIFORM).astype(int)), "label 0 of", missing=0)
    assert (set(kept.y), set(dropped.y)) == ({"0", "1", "2"}, {"1", "2"})


def test_a_marked_label_is_not_merged_into_the_rest(read):
    grades = coded((3 * UNIFORM).astype(int), -999)
    assert len(read(NOISE.assign(y=grades), missing=-999, positive=[1, 2]).y) == (grades != -999).sum()


@pytest.mark.parametrize(
    ("labels", "word"), [(["EU", "AS", "NA"], "NA"), (["wild", "mutant", "null"], "null"), (["0", "1", "."], ".")]
)
def test_a_label_that_may_mean_no_label_is_asked_about(answers, labels, word):
    y = np.array(labels)[(3 * UNIFORM).astype(int)]
    kept, dropped = answers(NOISE.assign(y=y), f"{(y == word).sum()} rows is '{word}'")
    assert (kept.y.tolist(), dropped.y.tolist()) == (y.tolist(), y[y != word].tolist())


@pytest.mark.parametrize(
    "frame",
    [
        NOISE.assign(y=np.where(UNIFORM < 0.3, "NA", np.where(SICK, "yes", "no"))),
        NOISE.assign(y=np.where(UNIFORM < 0.03, "NA", LABEL)),
        NOISE.assign(x=coded(NORMAL.astype(str), "NA"), y=np.where(UNIFORM < 0.3, "NA", LABEL)),
    ],
)
def test_na_as_r_writes_it_means_no_label(read, frame):
    assert read(frame).y.tolist() == frame.y[frame.y != "NA"].tolist()


def test_spellings_of_a_label_a_group_and_a_category_are_one(read, tmp_path):
    y = np.where(SICK, np.where(UNIFORM < 0.7, "Yes", "yes"), "No")
    subject = [f"{'Ss'[row % 2]}{row // 4}" for row in range(ROWS)]
    frame = NOISE.assign(subject=subject, sex=np.resize(["Male", "Female", "male", "Male", "Female"], ROWS), y=y)
    frame.assign(y=np.char.upper(y)).to_csv(tmp_path / "test.csv", index=False)
    data = read(frame, groups="subject", test_path=tmp_path / "test.csv", test_overlap="keep")
    assert data.y.tolist() == data.dataset.test.labels.tolist() == np.where(SICK, "Yes", "No").tolist()
    assert (len(set(data.groups)), set(data.X.sex)) == (ROWS // 4, {"Male", "Female"})
    assert (data.dataset.test.X == data.dataset.sample.X).all()
    assert "'Yes' and 'yes'" in repr(data)


def test_genotypes_are_not_merged_unasked(answers):
    genotypes = np.array(["AA", "Aa", "aa", "Bb"])[(4 * UNIFORM).astype(int)]
    merged, apart = answers(NOISE.assign(y=genotypes), "differ only in case")
    assert (len(set(merged.y)), len(set(apart.y))) == (2, 4)


def test_a_class_of_one_row_is_asked_about(answers):
    (data,) = answers(NOISE.assign(y=["wlel", *LABEL[1:]]), r"'wlel' has only one row \(line 2\)")
    assert data.y.tolist() == LABEL[1:].tolist()


GRADE = (4 * UNIFORM).astype(int)


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (SICK.astype(int), LABEL),
        (np.where(SICK, 7, 3), LABEL),
        (np.where(SICK ^ (np.arange(ROWS) == 5), "P", "N"), LABEL),
        (np.where(SICK, np.where(UNIFORM < 0.5, "icu", "ward"), "home"), LABEL),
        (np.where(SICK, NORMAL, np.nan), LABEL),
        (np.where(SICK & (UNIFORM < 0.7), NORMAL, np.nan), LABEL),
        (np.where(SICK, NORMAL, 0), LABEL),
        (np.where(GRADE == 0, np.nan, NORMAL), GRADE),
        (np.where(GRADE > 1, "high", "low"), GRADE),
        (AMOUNT * 2.2046, AMOUNT),
        ((AMOUNT * 1.8 + 32).round(), AMOUNT),
        (np.log(AMOUNT).round(3), AMOUNT),
        (coded(1 / AMOUNT, np.nan), AMOUNT),
        (np.where(AMOUNT > 52, "high", "low"), AMOUNT),
        (np.log(np.sort(AMOUNT)), np.sort(AMOUNT)),
    ],
)
def test_a_column_that_was_made_from_the_target_is_asked_about(answers, leak, y):
    dropped, kept = answers(NOISE.assign(leak=leak, y=y), "^Column 'leak' is")
    assert (list(dropped.X), list(kept.X)) == (["a", "b", "c"], ["a", "b", "c", "leak"])


@pytest.mark.parametrize(("column", "y"), [(10 * SICK + NORMAL, LABEL), (AMOUNT + NORMAL / 3, AMOUNT)])
def test_a_measurement_that_separates_runs_and_is_named(read, column, y):
    with pytest.warns(UserWarning, match="'x' alone predicts"):
        assert "x" in read(NOISE.assign(x=column, y=y)).X


def test_few_rows_and_many_columns_give_nothing_away_by_chance(read):
    flags = pd.DataFrame(np.random.default_rng(2).integers(2, size=(12, 20_000))).add_prefix("v")
    y = np.arange(12) % 2
    assert (flags.eq(y, axis=0).all()).any()
    assert read(flags.assign(y=y)).X.shape == flags.shape


def test_a_giveaway_is_found_in_a_dataframe_and_in_an_array():
    frame = NOISE.assign(leak=SICK.astype(int))
    with pytest.raises(Unanswered, match=r"drop=\['leak'\]"):
        nested_cv(frame, LABEL)
    with pytest.raises(Unanswered, match=r"drop=\[3\]"):
        nested_cv(frame.to_numpy(), LABEL)


_EVENT, _END = rng.exponential(900, ROWS), rng.uniform(200, 2000, ROWS)
FOLLOWED, SEEN = np.minimum(_EVENT, _END).round() + 1, (_EVENT < _END).astype(int)


@pytest.mark.parametrize(
    ("time", "event", "states"),
    [
        ("rfstime", "status", SEEN),
        ("time", "status", SEEN + 1),
        ("OS.time", "OS", SEEN),
        ("OS_MONTHS", "OS_STATUS", np.where(SEEN, "1:DECEASED", "0:LIVING")),
        ("followUpDays", "state", np.where(SEEN, "dead", "alive")),
        ("days_to_readmission", "readmitted", SEEN),
        ("duration", "censored", 1 - SEEN),
        ("months", "died", SEEN),
        ("T", "E", SEEN),
        ("dtime", "death", SEEN),
    ],
)
def test_a_censored_time_stops_whichever_is_the_target(answers, time, event, states):
    frame = NOISE.assign(**{time: FOLLOWED, event: states})
    dropped, kept = answers(frame, f"'{time}' looks like a censored time", target=event)
    assert time in kept.X and time not in dropped.X
    kept, dropped = answers(frame, f"'{time}' looks like a censored time", target=time)
    assert event in kept.X and event not in dropped.X


def test_the_end_of_a_study_shows_censoring_under_any_names(read):
    frame = NOISE.assign(v1=np.minimum(_EVENT, 700).round(), v2=(_EVENT < 700).astype(int))
    with pytest.raises(Unanswered, match="'v1' looks like a censored time"):
        read(frame, target="v1")


@pytest.mark.parametrize(
    ("time", "other", "values"),
    [
        ("duration", "subscribed", SEEN),
        ("time", "correct", SEEN),
        ("time", "status", np.where(SEEN, "good", "bad")),
        ("duration", "status", SICK.astype(int)),
        ("surgery_duration", "died", SEEN),
        ("years", "death", SICK.astype(int)),
        ("sleep_time", "sleep_disorder", SEEN),
        ("time", "os", SEEN),
    ],
)
def test_other_times_are_measurements(read, time, other, values):
    frame = NOISE.assign(**{time: FOLLOWED, other: values})
    assert time in read(frame, target=other).X and other in read(frame, target=time).X


def clusters(labels):
    """Each label has a place of its own, whatever its number."""
    codes = np.unique(labels, return_inverse=True)[1]
    return NOISE + 2 * np.random.default_rng(3).normal(size=(codes.max() + 1, 3))[codes]


TENTH = (10 * UNIFORM).astype(int)


@pytest.mark.parametrize(
    ("frame", "task"),
    [
        (NOISE.assign(y=np.clip(5 + 3 * NOISE.a + NORMAL, 0, 10).round()), "regression"),
        (NOISE.assign(a=TENTH + 3 * NORMAL, y=TENTH), "regression"),
        (NOISE.assign(y=np.random.default_rng(4).poisson(4, ROWS)), "regression"),
        (NOISE.assign(age=20 + TENTH), "regression"),
        (NOISE.assign(y=TENTH / 2), "regression"),
        (clusters(TENTH).assign(y=TENTH), "classification"),
        (NOISE.assign(digit=TENTH), "classification"),
        (NOISE.assign(a=GRADE + NORMAL, y=GRADE), "classification"),
    ],
)
def test_the_task_follows_from_the_values(read, frame, task):
    assert read(frame).dataset.sample.task == task


@pytest.mark.parametrize(
    "y",
    [
        101 + 37 * (np.arange(ROWS) % 25),
        np.array([250.01, 401.9, 414.01, 428, 486, 584.9, 599, 780.2, 786.5, 820.8])[TENTH],
    ],
)
def test_codes_of_diagnoses_are_asked_about(answers, y):
    quantity, classes = answers(clusters(y).assign(y=y), "no more alike than others")
    assert (quantity.y.tolist(), len(set(classes.y))) == (y.tolist(), len(set(y)))


def test_numbers_that_show_nothing_are_asked_about(answers):
    assert len(answers(NOISE.assign(y=TENTH), "10 different numbers from 0 to 9")) == 2


def test_half_grades_can_be_classes(read):
    data = read(NOISE.assign(a=GRADE + NORMAL / 2, y=GRADE + 0.5), task="classification")
    study = nested_cv(data, learner="logistic", params={"C": 1}, repeats=1, progress=False)
    assert set(study.model.predict(data.X)) == {"0.5", "1.5", "2.5", "3.5"}


def test_a_table_that_looks_transposed_is_asked_about(answers):
    rows = pd.DataFrame(np.random.default_rng(5).normal(size=(30, 30))).add_prefix("sample")
    rows.insert(0, "gene", [f"gene{'abc'[row % 3]}{row}" for row in range(30)])
    turned, as_written = answers(rows, "looks like one more example")
    assert (turned.dataset.sample.layout.target, as_written.dataset.sample.layout.target) == ("genec29", "sample29")


def test_a_number_that_is_a_position_and_a_name_is_asked_about(answers):
    frame = pd.DataFrame({"a": NOISE.a, "2": NOISE.b, "c": NOISE.c, "y": LABEL})
    by_position, by_name = answers(frame, "2 is the position of column 'c'", drop=[2])
    assert (list(by_position.X), list(by_name.X)) == (["a", "2"], ["a", "c"])


def test_a_stored_config_is_read_as_it_was_written(load):
    frame = NOISE.assign(y=np.clip(5 + 3 * NOISE.a, 0, 10).round())
    assert load(frame.to_csv(index=False)).sample.task == "classification"
    assert load(NOISE.assign(y=np.resize(["Yes", "yes", "no"], ROWS)).to_csv(index=False)).sample.names == [
        "Yes",
        "no",
        "yes",
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_benchmarks_tables_need_only_a_path_and_a_target(public_data):
    with (public_data / "tables/index.tsv").open() as index:
        for row in csv.DictReader(index, delimiter="\t"):
            target = int(row["target"]) if row["target"].isdigit() else row["target"]
            assert read_data(public_data / row["file"], target=target).dataset.sample.task == row["task"], row["file"]


@pytest.mark.parametrize("target", ["status", "rfstime"])
def test_the_german_breast_cancer_study_is_censored(public_data, target):
    with pytest.raises(Unanswered, match="censored time"):
        read_data(public_data / "survival/gbsg.csv", target=target)
