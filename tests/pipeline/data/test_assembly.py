import gzip
import hashlib
import io
import json
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import _openml

from pipeline import UserError
from pipeline.config import DatasetConfig
from pipeline.data.cells import Notation
from pipeline.data.dates import read_times
from pipeline.data.typed import table_of
from pipeline.sweeps.datasets import Datasets

rng = np.random.default_rng(0)
ROWS = 80
BASE = pd.DataFrame({"x": rng.normal(size=ROWS), "y": rng.choice(["no", "yes"], ROWS)})


def with_columns(**columns):
    return pd.concat([pd.DataFrame(columns), BASE], axis=1).to_csv(index=False)


def test_what_is_left_out_is_printed_and_can_be_kept(load, capsys):
    content = with_columns(
        n=np.arange(1, ROWS + 1),
        patientID=rng.integers(10**6, size=ROWS),
        code=[f"K{i * 7}" for i in range(ROWS)],
        remark=[f"seen on visit {i} again" for i in range(ROWS)],
        visit=pd.date_range("2024-01-01", periods=ROWS),
        nothing=np.nan,
        lipid=rng.integers(1000, size=ROWS),
        children=rng.choice(["0", "1", "2", "3+"], ROWS),
    )
    dataset = load(content)
    assert dataset.left_out == {
        "n": "row numbers",
        "patientID": "identifiers",
        "code": "identifiers",
        "remark": "free text",
        "visit": "dates",
        "nothing": "empty",
    }
    printed = capsys.readouterr().err
    for fact in (
        "80 rows",
        f"yes ({(BASE.y == 'yes').sum()})",
        "lipid, x",
        "children (4)",
        "dataset.keep",
        "visit: dates",
    ):
        assert fact in printed
    assert load(content, keep=["N", "code"], drop="lipid").sample.layout.features == ["n", "code", "children", "x"]


def test_rows_without_a_wanted_label_are_counted_and_left_out(load):
    frame = BASE.copy()
    frame.loc[[1, 4], "y"], frame.loc[2, "y"] = ["", "?"], "maybe"
    dataset = load(frame.to_csv(index=False), drop_classes=["maybe"])
    assert dataset.rows[:3].tolist() == [0, 3, 5]
    assert dataset.notes == ["Left out 2 rows with no label ('', '?').", "Left out 1 row of maybe."]


def test_spellings_of_one_number_are_one_class_and_numbers_sort_as_such(load):
    sample = load(BASE.assign(y=np.resize(["10", "+2", "2.0", "2"], ROWS)).to_csv(index=False)).sample
    assert (sample.names, sample.class_counts().tolist()) == (["+2", "10"], [60, 20])


@pytest.mark.parametrize("values", [rng.normal(size=ROWS), rng.integers(18, 90, ROWS)])
def test_a_continuous_target_is_regression(load, values):
    sample = load(BASE.assign(y=values).to_csv(index=False)).sample
    assert (sample.task, sample.y.tolist()) == ("regression", values.tolist())


def test_a_column_that_gives_the_label_away_is_named(load):
    sick = BASE.y == "yes"
    content = with_columns(
        dose=np.where(sick, rng.random(ROWS) + 2, 0),
        ward=np.where(sick, rng.choice(["b", "d"], ROWS), rng.choice(["a", "c"], ROWS)),
        useful=sick + rng.normal(0, 0.5, ROWS),
    )
    assert [warning.split("'")[1] for warning in load(content).warnings] == ["dose", "ward"]
    assert load(BASE.sort_values("y").assign(x=1, z=BASE.x).to_csv(index=False), target="y").warnings == []


def test_codes_that_are_one_number_are_named(load):
    codes = rng.choice(["1.1", "1.10", "2"], ROWS)
    (merged,) = load(with_columns(code=codes), categorical="code").notes
    assert "'1.1' and '1.10' are one category" in merged
    (merged,) = load(with_columns(code=codes), target="code").warnings
    assert "'1.1' and '1.10', which count as one" in merged


def test_the_index_of_stacked_tables_is_left_out(load):
    stacked = pd.concat([part.reset_index(drop=True) for _, part in BASE.groupby("y")])
    assert load(stacked.to_csv()).left_out == {"0": "row numbers"}


def test_a_marker_for_missing_values_deletes_no_class(load):
    dataset = load(BASE.assign(x=np.arange(ROWS) % 20, y=np.arange(ROWS) % 3).to_csv(index=False), missing=0)
    assert (dataset.sample.names, dataset.missing_values) == (["0", "1", "2"], 4)


def test_a_test_file_is_not_beheaded_by_skip_rows(load, tmp_path):
    BASE.to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(UserError, match="skips its header"):
        load("title\n" + BASE.to_csv(index=False), skip_rows=1, test_path=str(tmp_path / "test.csv"))


def test_too_many_categories_are_refused(load):
    with pytest.raises(UserError, match="more than 1,000 categories"):
        load("town,y\n" + "".join(f"T{i % 1001},{i % 2}\n" for i in range(3003)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": "why"}, "no column 'why'.*w, g, x, y"),
        ({"target": 4}, "beyond the 4 columns"),
        ({"weights": "w"}, "line 3, column 'w': a weight must be 0 or more"),
        ({"groups": "g"}, "line 4, column 'g' is empty"),
        ({"target": "y", "drop": "y"}, "is the target"),
        ({"drop_classes": "yse"}, "the classes are no, yes"),
        ({"drop": ["w", "g", "x"]}, "No column"),
    ],
)
def test_a_wrong_role_is_named(load, keys, message):
    with pytest.raises(UserError, match=message):
        load(with_columns(w=np.resize([1, -1], ROWS), g=np.resize(["a", "b", ""], ROWS)), **keys)


def test_dates_are_read_in_one_format_or_refused():
    def order(*dates):
        return read_times(table_of(pd.DataFrame({"t": dates}), "X"), "t", Notation()).argsort().tolist()

    assert order("01/03/2024", "13/02/2024", "02/01/2024") == [2, 1, 0]
    assert order("01/03/2024", "02/13/2024", "02/01/2024") == [0, 2, 1]
    assert order("2024-03-01 10:00", "2024-03-01 09:00") == [1, 0]
    with pytest.raises(UserError, match="day or the month first"):
        order("01/03/2024", "02/01/2024")
    with pytest.raises(UserError, match=r"row 1.*'soon'"):
        order("2024-03-01", "soon")


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """Stands in for OpenML's server, below scikit-learn's real client. Returns the addresses asked for."""
    rows = "".join(f"{'ab'[i % 2]},{i % 7}.5,{i % 3}\n" for i in range(30))
    arff = f"@relation toy\n@attribute y {{a,b}}\n@attribute x numeric\n@attribute c {{0,1,2}}\n@data\n{rows}".encode()
    details = {"id": "7", "name": "toy", "version": "1", "status": "active", "format": "ARFF", "file_id": "7"}
    details |= {
        "url": "https://openml.invalid/toy.arff",
        "md5_checksum": hashlib.md5(arff).hexdigest(),
        "description": "",
    }
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": str(i), "name": name, "data_type": kind, "is_target": str(name == "y").lower(), **flags}
        for i, (name, kind) in enumerate([("y", "nominal"), ("x", "numeric"), ("c", "nominal")])
    ]
    pages = {
        "data_name/toy/": {"data": {"dataset": [{"did": 7, "name": "toy", "version": 1}]}},
        "data/features/7": {"data_features": {"feature": features}},
        "data/qualities/7": {"data_qualities": {"quality": []}},
        "data/7": {"data_set_description": details},
    }

    class Response(io.BytesIO):
        def info(self):
            return {"Content-Encoding": "gzip"}

    def answer(request, *_, **__):
        if request.full_url.endswith("toy.arff"):
            return Response(gzip.compress(arff))
        for part, page in pages.items():
            if part in request.full_url:
                return Response(gzip.compress(json.dumps(page).encode()))
        raise URLError("no route")

    monkeypatch.setattr(_openml, "urlopen", answer)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))

    def load(identifier, targets="y", **keys):
        for feature in features:
            feature["is_target"] = str(feature["name"] in targets).lower()
        return Datasets().get(DatasetConfig("openml", id=identifier, **keys))

    return load


@pytest.mark.parametrize("identifier", [7, "toy"])
def test_openml_by_id_or_name(openml, identifier):
    sample = openml(identifier).sample
    assert (sample.layout.target, sample.names, sample.layout.categories) == ("y", ["a", "b"], {"c": ["0", "1", "2"]})
    assert sample.X[:3].tolist() == [[0.5, 0], [1.5, 1], [2.5, 2]]


@pytest.mark.parametrize(
    ("targets", "message", "features"), [("yc", "the targets y, c", ["x"]), ("", "no target", ["x", "c"])]
)
def test_openml_with_several_targets_or_none(openml, targets, message, features):
    with pytest.raises(UserError, match=rf"{message}.*dataset\.target"):
        openml(7, targets)
    assert openml(7, targets, target="y").sample.layout.features == features


@pytest.mark.slow
def test_openml_without_a_network(openml):
    with pytest.raises(UserError, match=r"Cannot download OpenML data set 8.*dataset=file"):
        openml(8)


def test_rows_that_are_left_out_are_listed_apart_from_the_notes(load):
    content = BASE.assign(y=["?", "", "rare", *BASE.y[3:]]).to_csv(index=False)
    dataset = load(content, drop_classes="rare")
    assert dataset.exclusions == ["2 rows with no label ('', '?')", "1 row of rare"]
    assert dataset.notes == ["Left out 2 rows with no label ('', '?').", "Left out 1 row of rare."]
    assert load(with_columns()).exclusions == []


def test_a_constant_column_in_both_files_does_not_stand_in_for_their_ids(load, tmp_path):
    rows = BASE.assign(id=[f"S-{n}" for n in range(ROWS)], study="A")
    labels, data = rows[["id", "study", "y"]][::-1], rows[["id", "study", "x"]].to_csv(index=False)
    labels.assign(id=labels.id.str.replace("-", ".")).to_csv(tmp_path / "y.csv", index=False)
    assert load(data, labels=str(tmp_path / "y.csv")).sample.labels.tolist() == BASE.y.tolist()
    labels.replace("S-3", "T-3").to_csv(tmp_path / "y.csv", index=False)
    with pytest.raises(UserError, match="but not S-3"):
        load(data, labels=str(tmp_path / "y.csv"))


def test_a_feature_with_the_name_of_the_labels_array_stays_a_feature(load, tmp_path):
    points = rng.normal(size=(ROWS, 3))
    np.savez(tmp_path / "points.npz", X=points, y=BASE.y.to_numpy(str), feature_names=["x", "y", "z"])
    sample = load(tmp_path / "points.npz").sample
    assert (sample.labels.tolist(), sample.X.tolist()) == (BASE.y.tolist(), points.tolist())


@pytest.mark.parametrize("cells", [4, 400])
def test_a_missing_marker_with_a_decimal_comma_is_found_in_a_column_of_any_length(cells):
    values, _ = Notation(",", ("9,999", "-1.5")).numbers(
        np.resize(np.array(["9,999", "9999", "-1,5", "2"], object), cells)
    )
    np.testing.assert_array_equal(values[:4], [np.nan, 9999, np.nan, 2])


def test_zero_as_a_missing_marker_leaves_fold_0_alone_and_is_named_for_a_weight(load):
    numbers = np.arange(ROWS) % 4
    assert list(load(with_columns(part=numbers), folds="part", missing=0).sample.tags["fold_name"][:2]) == ["0", "1"]
    with pytest.raises(UserError, match=r"needs a weight, but dataset\.missing marks '0' as missing"):
        load(with_columns(w=numbers), weights="w", missing=0)


def test_with_a_stem_each_test_row_without_an_id_is_a_subject_of_its_own(load, tmp_path):
    table = "scan,x,y\nP1_a,0.5,ill\nP1_b,1.5,ill\n,2.5,well\n,3.5,well\n,4.5,ill\n"
    (tmp_path / "test.csv").write_text(table.replace("P1", "P2"))
    dataset = load(table, groups="scan", stem=[0, 2], test_path=str(tmp_path / "test.csv"))
    assert dataset.sample.groups.tolist() == dataset.test.groups.tolist() == [0, 0, 1, 2, 3]
