"""`predict` refuses a column that is not what it was in training, and goes on with rows that are merely unusual."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import KernelSearchCV, KernelSVC, UserError, read_data
from pipeline.data.readers import ReadOptions, source
from pipeline.results.new_rows import predict_file
from tests.quick import nested_cv


def patients(size, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "glucose": rng.uniform(4, 11, size).round(2),
            "weight": rng.uniform(45, 120, size).round(1),
            "sex": rng.choice(["Male", "Female"], size),
            "town": rng.choice(["New York", "Oslo", None], size),
            "scan": np.where(rng.random(size) < 0.7, np.nan, rng.random(size)),
        }
    )
    return frame.assign(y=np.where(frame.glucose + 3 * (frame.sex == "Male") > 9, "ill", "well"))


TRAIN, NEW = patients(200, 0), patients(60, 1).drop(columns="y")


@pytest.fixture(scope="module")
def model():
    return KernelSearchCV("linear", C=8, cv=2).fit(TRAIN.drop(columns="y"), TRAIN.y).model_


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, rows, **options):
        Path("out.csv").unlink(missing_ok=True)
        rows.to_csv("new.csv", index=False)
        reading = ReadOptions(expected=model.layout.header)
        remarks = predict_file(model, Path("new.csv"), Path("out.csv"), [], reading, None, **options)[2]
        return pd.read_csv("out.csv").prediction.tolist(), remarks

    return run


@pytest.mark.parametrize(
    ("rows", "evidence"),
    [
        (NEW.assign(glucose=18 * NEW.glucose), "In 60 of the 60 rows of new.csv, 'glucose' lies far outside"),
        (NEW[:1].assign(glucose=95), "'glucose' lies far outside"),
        (NEW.assign(weight=2.2 * NEW.weight), "'weight' lies outside"),
        (NEW.assign(sex=NEW.sex.str[0]), "value of 'sex' that training never saw, such as '[MF]', '[MF]'"),
        (NEW[:3].assign(sex=1), "3 of the 3 rows of new.csv have a value of 'sex'"),
        (NEW.assign(glucose=np.nan), "60 of the 60 rows of new.csv have no value of 'glucose'"),
        (NEW.assign(sex=None), "have no value of 'sex'"),
        (NEW.assign(town=None), "have no value of 'town'"),
        (NEW.assign(scan=np.nan), "have no value of 'scan'"),
        (NEW.assign(glucose=18 * NEW.glucose, sex="?x"), "(?s)'glucose'.*'sex'"),
    ],
)
def test_a_column_that_is_mostly_out_of_range_unseen_or_empty_stops_it(model, predict, rows, evidence):
    with pytest.raises(UserError, match=evidence) as stop:
        predict(model, rows)
    assert "--anyway" in str(stop.value) and not Path("out.csv").exists()
    predicted, remarks = predict(model, rows, anyway=True)
    with pytest.warns(UserWarning):
        assert predicted == model.predict(rows).tolist()
    assert remarks


@pytest.mark.parametrize(
    "rows",
    [
        NEW,
        NEW[:1].assign(glucose=np.nan),
        NEW[:2].assign(town="Bern"),
        NEW[:1].assign(glucose=19),
        NEW[:6].assign(scan=np.nan),
        NEW[:10].assign(weight=122),  # Ten visits of one heavy patient.
        NEW.assign(glucose=NEW.glucose.where(NEW.index % 3 > 0), sex=NEW.sex.where(NEW.index % 4 > 0, "other")),
    ],
)
def test_unusual_rows_are_predicted(model, predict, rows):
    assert len(predict(model, rows)[0]) == len(rows)


def test_a_file_is_judged_whole_and_not_by_its_chunks(model, predict, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    rows = patients(700, 2)
    assert len(predict(model, rows.assign(glucose=rows.glucose.where(rows.index >= 250)))[0]) == 700
    with pytest.raises(UserError, match="450 of the 700 rows"):
        predict(model, rows.assign(glucose=rows.glucose.where(rows.index < 250)))


def test_new_values_are_no_surprise_where_training_had_many_once(predict):
    rng = np.random.default_rng(0)
    train, new = (pd.DataFrame({"x": rng.random(80), "street": rng.integers(0, 150, 80)}) for _ in range(2))
    model = KernelSearchCV("linear", C=1, cv=2).fit(train.astype({"street": "category"}), train.x > 0.5).model_
    assert (~new.street.isin(train.street)).mean() > 0.5 and len(predict(model, new)[0]) == 80


def test_one_wide_row_stops_only_if_most_of_it_is_far_out(predict):
    counts = pd.DataFrame(np.random.default_rng(0).lognormal(0, 2, (21, 2000))).add_prefix("g")
    model = KernelSVC("linear").fit(counts[:20], np.arange(20) % 2).model_
    assert "far outside" in predict(model, counts[20:])[1][0]
    with pytest.raises(UserError, match="unlike"):
        predict(model, counts[20:] + 1e4)


def test_case_and_spaces_do_not_make_another_category(model, predict):
    respelled = NEW.assign(sex=NEW.sex.str.lower() + " ", town=NEW.town.str.upper().str.replace(" ", "  "))
    assert predict(model, respelled) == (model.predict(NEW).tolist(), [])
    with warnings.catch_warnings(action="error"):
        assert model.predict(respelled).tolist() == model.predict(NEW).tolist()


def test_a_model_that_tells_categories_apart_by_case_goes_on_doing_so():
    genes = pd.DataFrame({"type": ["AA", "Aa", "Bb"] * 10})
    model = KernelSearchCV("linear", C=8, cv=2).fit(genes, ["one", "two", "three"] * 10).model_
    assert model.predict(genes[:3]).tolist() == ["one", "two", "three"]
    with pytest.warns(UserWarning, match="2 rows of X have a value of 'type' that training never saw"):
        model.predict(pd.DataFrame({"type": ["aa", "bb"]}))


def test_a_shifted_test_set_is_a_result(tmp_path):
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    patients(60, 1).eval("glucose = 18 * glucose").to_csv(tmp_path / "test.csv", index=False)
    data = read_data(tmp_path / "train.csv", test_path=tmp_path / "test.csv")
    with warnings.catch_warnings(record=True, action="always") as caught:
        nested_cv(data, kernel="linear", C=8, outer=2, inner=2)
    assert any("'glucose' lies far outside" in str(one.message) for one in caught)
