"""99 may mean "no answer" in one column and be a measurement in the next."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, read_data
from pipeline.data.questions import Unanswered
from pipeline.support.messages import Setting
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS, CODED = 120, 12
rng = np.random.default_rng(0)
EDUCATION = np.where(np.arange(ROWS) % 10 == 0, 99, rng.integers(1, 6, ROWS))
PLAIN = pd.DataFrame({"education": EDUCATION, "a": rng.normal(size=ROWS).round(3), "y": rng.integers(2, size=ROWS)})
SPO2, IQ = rng.integers(95, 101, ROWS), (100 + 4 * PLAIN.a + rng.normal(0, 3, ROWS)).round()
FRAME = PLAIN.assign(spo2=SPO2, y=IQ)


@pytest.fixture
def read(tmp_path):
    def read(frame, **keys):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return read_data(tmp_path / "rows.csv", target="y", **keys)

    return read


@pytest.mark.parametrize(
    ("columns", "entries"),
    [
        ({}, [99]),
        ({"spo2": SPO2}, ["education=99"]),
        ({"y": IQ}, ["education=99"]),
        ({"patient": 70 + rng.permutation(ROWS) // 3}, ["education=99"]),
        ({"spo2": SPO2, "income": np.r_[99, rng.integers(1, 5, ROWS - 1)]}, ["education=99", "income=99"]),
    ],
)
def test_the_answer_spares_real_values(read, columns, entries):
    with pytest.raises(Unanswered, match="'education' has 99") as caught:
        read(PLAIN.assign(**columns))
    assert Setting("dataset.missing", entries) in caught.value.message.parts
    data = read(PLAIN.assign(**columns), missing=entries)
    assert len(data.y) == ROWS
    assert data.X.isna().sum().sum() == CODED + ("income" in columns)


@pytest.mark.parametrize("missing", [{"education": 99}, {"Education": [98, 99]}, "education = 99", {0: 99}])
def test_ways_to_name_the_column(read, missing):
    assert read(FRAME, missing=missing).X.isna().sum().tolist() == [CODED, 0, 0]


def test_units_categories_and_targets_have_their_own_markers(read):
    years = read(FRAME.assign(education=[f"{value} kg" for value in EDUCATION]), missing={"education": 99})
    assert years.X.isna().sum().tolist() == [CODED, 0, 0]
    coded = read(FRAME, missing={"education": 99}, categorical=["education", "spo2"]).dataset.sample.layout.categories
    assert "99" in coded["spo2"] and "99" not in coded["education"]
    both = read(FRAME, missing={"education": 99, "y": 99})
    assert len(both.y) == (IQ != 99).sum() < ROWS and both.X.spo2.notna().all()
    classes = read(PLAIN.assign(education=SPO2, y=np.where(EDUCATION == 99, -1, PLAIN.y)), missing={"y": -1})
    assert len(classes.y) == ROWS - CODED


def test_a_misspelt_column_is_refused_but_a_marker_may_have_an_equals_sign(read):
    with pytest.raises(UserError, match="no column 'educaton'"):
        read(FRAME, missing={"educaton": 99})
    frame = FRAME.assign(education=np.where(EDUCATION == 99, "n=0", EDUCATION))
    assert read(frame, missing=["n=0", "<=5"]).X.education.isna().sum() == CODED


@pytest.mark.slow
def test_a_dataframes_model_keeps_the_marker_to_its_column():
    X = FRAME.drop(columns="y")
    model = nested_cv(X, IQ, missing={"education": 99}, C=1, inner=2, outer=2, progress=False).model
    blank = X.assign(education=X.education.where(EDUCATION != 99))
    np.testing.assert_array_equal(model.predict(X.rename(columns=str.upper)), model.predict(blank))
    assert (model.predict(X) != model.predict(X.replace(99, np.nan)))[SPO2 == 99].any()


@pytest.mark.slow
def test_the_printed_answer_holds_for_the_test_set_predict_and_evaluate(command):
    FRAME[:70].to_csv("train.csv", index=False)
    FRAME[70:].to_csv("new.csv", index=False)
    FRAME[70:].replace({"education": {99: np.nan}}).to_csv("blank.csv", index=False)
    FRAME[70:].replace({"education": {99: 77}}).to_csv("other.csv", index=False)
    study = "dataset=file", "dataset.path=train.csv", "dataset.target=y", "dataset.test_path=new.csv", "learner=ridge"
    (answer,) = shlex.split(re.search(r"add ('dataset.missing=.*')", command(*study).stderr)[1])
    done = command(*study, answer)
    assert "Test set: 50 rows." in " ".join((done.stdout + done.stderr).split())
    (sweep,), results = done.sweeps, []
    for name, *more in [("new",), ("blank",), ("other", 'dataset.missing=["Education=77"]')]:
        command("evaluate", sweep, f"{name}.csv", "-o", name, *more)
        result = json.loads(Path(name, "evaluation.json").read_text())
        results.append((result["rows"], result["score"]["mean"]))
    assert results == [(50, results[0][1])] * 3
    for name in ("new", "blank"):
        command("predict", sweep, f"{name}.csv", "-o", f"{name}_out.csv")
    assert Path("new_out.csv").read_text() == Path("blank_out.csv").read_text()
