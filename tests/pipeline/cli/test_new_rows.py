"""New rows in another notation than the training file's are read rightly, or refused."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, load_model
from pipeline.cli import terminal
from pipeline.data.readers import source

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"density": rng.integers(1201, 1899, 500) / 1000, "dose": rng.integers(10, 90, 500) / 10})
HEAVY = np.where(FRAME.density > 1.55, "heavy", "light")
NEW = pd.DataFrame({"density": [1.731, 1.261, 1.711, 1.341] * 100, "dose": pd.Series([7, 5, 4, 6] * 100, dtype=object)})
EXPECTED = ["heavy", "light"] * 200


@pytest.fixture
def train(command):
    def run(frame=FRAME, *settings, y=HEAVY):
        frame[:80].assign(y=y[:80]).to_csv("train.csv", index=False)
        quick = ("kernel=linear", "search.C=8", "cv.outer=2", "cv.inner=2")
        return command("dataset=file", "dataset.path=train.csv", *quick, *settings).folders[-1]

    return run


@pytest.fixture
def predict(command):
    def run(folder, name, *flags):
        done = command("predict", folder, name, "-o", "out.csv", *flags)
        return pd.read_csv("out.csv", keep_default_na=False).prediction.tolist() if done.status == 0 else done.stderr

    return run


@pytest.mark.parametrize("row", [3, 399])
def test_one_cell_with_a_comma_turns_no_other_column_into_thousands(row, train, predict, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    folder, new = train(), NEW.copy()
    new.loc[row, "dose"] = "2,5"
    new.to_excel("new.xlsx", index=False)
    assert predict(folder, "new.xlsx") == load_model(folder).predict(new).tolist() == EXPECTED
    for separator in ",;":
        new.to_csv("new.csv", index=False, sep=separator)
        assert f"'2,5' in line {row + 2}, column 'dose'" in predict(folder, "new.csv")
    with pytest.raises(UserError, match=f"'2,5' in row {row}"):
        load_model(folder).predict(new.astype(str))


def test_a_mark_that_changes_far_down_the_file_is_named(train, predict, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    NEW.assign(dose=[*NEW.dose[:250], *["2,5"] * 150]).to_csv("new.csv", index=False, sep=";")
    assert re.search("line 2, column 'density'.*'2,5' in line 252", predict(train(), "new.csv"))


@pytest.mark.slow
def test_the_training_files_thousands_hold(train, predict):
    def grouped(frame):
        return frame.assign(density=[f"{round(value * 10_000):,}" for value in frame.density])

    grouped(NEW).to_csv("new.csv", index=False)
    assert predict(train(grouped(FRAME)), "new.csv") == EXPECTED
    folder = train((FRAME * [10_000, 1]).round(1))
    assert "--decimal=point" in predict(folder, "new.csv")
    assert predict(folder, "new.csv", "--decimal=point") == EXPECTED


def test_thousands_that_training_did_not_have_are_a_question_everywhere(train, command):
    folder, new = train(), NEW.assign(density=NEW.density.map(lambda value: f"{value}".replace(".", ",")), dose="2.5")
    new.to_csv("new.csv", index=False)
    assert "'1,731' could be a decimal or thousands" in command("predict", folder, "new.csv", "-o", "out.csv").stderr
    with pytest.raises(UserError, match="'1,731' could be a decimal or thousands"):
        load_model(folder).predict(new)


def test_a_unit_is_saved_with_the_model(train, predict):
    def in_unit(frame, unit, factor=10):
        return frame.assign(density=[f"{factor * value:.2f}{unit}" for value in frame.density])

    folder = train(in_unit(FRAME, "%"))
    for unit in ("%", " %", ""):
        in_unit(NEW, unit).to_csv("new.csv", index=False)
        assert predict(folder, "new.csv") == load_model(folder).predict(in_unit(NEW, unit)).tolist() == EXPECTED
    in_unit(NEW, "‰", 100).to_csv("new.csv", index=False)
    assert "'173.10‰' is not a finite number in %" in predict(folder, "new.csv")
    (NEW / [10, 1]).to_excel("new.xlsx", index=False)  # As a spreadsheet keeps percentages.
    assert "could be 0.1731% or 17.31%" in predict(folder, "new.xlsx")


def test_a_kept_na_is_a_class_in_the_test_file_and_in_predictions(train, predict):
    NEW.assign(y=["NA", "light"] * 200).to_csv("new.csv", index=False)
    folder = train(
        FRAME, "dataset.not_missing=[NA]", "dataset.test_path=new.csv", y=np.char.replace(HEAVY, "heavy", "NA")
    )
    assert predict(folder, "new.csv") == ["NA", "light"] * 200
    assert len(pd.read_csv(folder / "test_predictions.csv")) == 400


@pytest.mark.slow
def test_a_model_from_arrays_takes_them_with_or_without_the_labels(command, predict):
    np.savez("train.npz", X=FRAME[:80], y=HEAVY[:80], subject=np.arange(80) // 2)
    (folder,) = command(
        "dataset=file", "dataset.path=train.npz", "dataset.groups=subject", "kernel=linear", "search.C=8"
    ).folders
    X = NEW.to_numpy(dtype=float)
    np.save("bare.npy", X), np.savez("full.npz", y=EXPECTED, X=X), np.save("wide.npy", np.hstack([X, X, X]))
    assert predict(folder, "bare.npy") == predict(folder, "full.npz") == EXPECTED
    assert "has 6" in predict(folder, "wide.npy")


def test_a_note_or_a_total_among_new_rows_is_pointed_out(train, command):
    Path("new.csv").write_text("id,density,dose\na,1.7,2.5\nmeasured twice,,\nb,1.3,3.5\nTotal,3.0,6.0\n")
    warnings = command("predict", train(), "new.csv", "-o", "out.csv").stderr
    assert ("line 5 begins with 'Total'" in warnings, "1 rows of new.csv have none of" in warnings) == (True, True)


@pytest.mark.slow
def test_a_long_read_shows_its_progress(train, command, monkeypatch, wait_until):
    folder, shown, report = train(), [], source.Source.lines
    monkeypatch.setattr(terminal, "FIRST_REPORT_SECONDS", 0)
    monkeypatch.setattr(terminal, "REPORT_SECONDS", 0.01)
    monkeypatch.setattr(terminal, "note", shown.append)

    def slowly(self, **options):
        yield from report(self, **options)
        if options:
            wait_until(lambda: any("%" in line for line in shown))

    monkeypatch.setattr(source.Source, "lines", slowly)
    Path("new.csv").write_text("density,dose\n" + "1.5,2.5\n" * 50_000)
    assert command("predict", folder, "new.csv", "-o", "out.csv").status == 0
    assert re.fullmatch(r"Reading new\.csv: [67]\d%", shown[-1])
