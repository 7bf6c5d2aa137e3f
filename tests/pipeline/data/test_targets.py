import numpy as np
import pandas as pd
import pytest

from pipeline import UserError
from pipeline.sweeps.data_description import describe

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.normal(size=60).round(2), "b": rng.normal(size=60).round(2)})
Y = (20 + 3 * TABLE.a + rng.normal(size=60)).round(2).to_numpy()


def csv(y=Y, **options):
    return TABLE.assign(y=y).to_csv(index=False, **options)


def with_cell(text):
    return csv([*Y[:3], text, *Y[4:]])


@pytest.mark.parametrize(
    "content",
    [
        csv(),
        csv(sep=";", decimal=","),
        csv([f"{value} kg" for value in Y]),
        csv([f" {value:e} " for value in Y]),
        csv().replace("\n", "\r\n").encode("utf-16"),
        "".join(f"{y} 1:{a} 2:{b}\n" for y, (a, b) in zip(Y, TABLE.to_numpy(), strict=True)),
    ],
)
def test_a_target_is_the_same_numbers_however_it_is_saved(load, content):
    dataset = load(content)
    assert dataset.sample.y.tolist() == Y.tolist()
    assert f"regression: {Y.min():.1f} to {Y.max():.1f}" in "\n".join(describe(dataset))


@pytest.mark.parametrize(("text", "keys"), [("", {}), ("NA", {}), ("-", {}), ("-999", {"missing": -999})])
def test_a_row_without_a_target_is_counted_and_left_out(load, text, keys):
    dataset = load(with_cell(text), **keys)
    assert dataset.sample.y.tolist() == np.delete(Y, 3).tolist() and 3 not in dataset.rows
    assert dataset.exclusions == ["1 row with no target" + (f" ({text!r})" if text else "")]


@pytest.mark.parametrize("text", ["<0.5", "n.d.", "inf", "12,5", "12,500"])
def test_a_spoilt_cell_is_named(load, text):
    with pytest.raises(UserError, match=f"line 5, column 'y': '{text}'"):
        load(with_cell(text))


def test_mixed_units_are_refused(load):
    with pytest.raises(UserError, match="'900 g' is not a finite number in kg"):
        load(csv(["900 g", *(f"{value} kg" for value in Y[1:])]))


@pytest.mark.parametrize(
    ("y", "hinted"), [(np.arange(60) % 15, True), (np.arange(60) % 3, False), (np.arange(60) % 5 + 0.5, True)]
)
def test_what_can_be_classes_stays_classes(load, y, hinted):
    dataset = load(csv(y))
    assert dataset.sample.task == "classification"
    assert any("dataset.task=regression" in note for note in dataset.notes) == hinted
    assert load(csv(y), task="regression").sample.y.tolist() == y.tolist()


def test_measurements_can_be_declared_classes(load):
    for keys in ({"task": "classification"}, {"categorical": "y"}):
        assert len(load(csv(np.arange(60) % 12 + 0.5), **keys).sample.classes) == 12


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        (csv(), {"drop_classes": 3}, "dataset.drop_classes is for classes"),
        (csv(), {"task": "regression", "categorical": "y"}, r"dataset.categorical=\[y\]' is for classes"),
        (csv(["yes", "no"] * 30), {"task": "regression"}, "'yes' is not a finite number"),
        (csv(np.arange(60)), {}, "looks like row numbers"),
        (TABLE.assign(patient_id=rng.integers(9999, size=60)).to_csv(index=False), {}, "looks like identifiers"),
        (csv(), {"task": "numbers"}, "dataset.task must be one of"),
    ],
)
def test_what_cannot_be_regressed_on_is_refused(load, content, keys, cause):
    with pytest.raises(UserError, match=cause):
        load(content, **keys)


@pytest.mark.parametrize("leak", [Y / 2.2, np.exp(Y), -Y + rng.normal(0, 0.05, 60)])
def test_a_column_that_gives_the_target_away_is_named(load, leak):
    (warning,) = load(TABLE.assign(leak=leak, y=Y).to_csv(index=False)).warnings
    assert warning.startswith("Column 'leak' alone predicts the target almost perfectly")


def test_a_test_file_has_its_own_notation_but_the_same_unit(load, tmp_path):
    test = tmp_path / "test.csv"
    test.write_text(csv([np.nan, *Y[1:] + 100], sep=";", decimal=","))
    dataset = load(csv(), test_path=str(test))
    np.testing.assert_allclose(dataset.test.y, Y[1:] + 100)
    test.write_text(csv([f"{value} lb" for value in Y]))
    with pytest.raises(UserError, match="is not a finite number in kg"):
        load(csv([f"{value} kg" for value in Y]), test_path=str(test))
    with pytest.raises(UserError, match="gives the target in lb"):
        load(csv(), test_path=str(test))


def test_every_kind_of_file_can_hold_a_numeric_target(load, tmp_path):
    fasta = "".join(f">s{n} {value}\nACGT{'A' * n}\n" for n, value in enumerate(Y))
    texts = pd.DataFrame({"text": [f"some words {n}" for n in range(60)], "score": Y}).to_csv(index=False)
    bags = pd.DataFrame({"bag": [f"b{n // 2}" for n in range(120)], "x": rng.normal(size=120), "y": Y.repeat(2)})
    np.savetxt(tmp_path / "y.txt", Y)
    np.save(tmp_path / "K.npy", np.eye(60))
    graphs = tmp_path / "graphs"
    graphs.mkdir()
    (graphs / "G_A.txt").write_text("".join(f"{2 * n + 1}, {2 * n + 2}\n" for n in range(60)))
    np.savetxt(graphs / "G_graph_indicator.txt", np.arange(120) // 2 + 1, "%d")
    np.savetxt(graphs / "G_graph_attributes.txt", Y)
    for content, name, keys in [
        (fasta, "strings", {}),
        (texts, "strings", {}),
        (bags.to_csv(index=False), "sets", {}),
        (tmp_path / "K.npy", "gram", {"labels": str(tmp_path / "y.txt")}),
        (graphs, "graphs", {}),
    ]:
        assert load(content, name, **keys).sample.y.tolist() == Y.tolist()
    np.savetxt(graphs / "G_graph_labels.txt", np.arange(60) % 2, "%d")
    assert load(graphs, "graphs").sample.names == ["0", "1"]
    both = load(graphs, "graphs", task="regression", test_path=str(graphs))
    assert both.sample.y.tolist() == both.test.y.tolist() == Y.tolist()


def test_abalones_rings_get_the_hint_and_californias_prices_are_regression(load, public_data):
    rings = load(public_data / "regression/abalone.arff")
    assert rings.sample.task == "classification" and "dataset.task=regression" in rings.notes[-1]
    prices = load(public_data / "regression/california.csv", target="median_house_value")
    assert (prices.sample.task, prices.sample.y.max(), prices.warnings) == ("regression", 500_001, [])


def test_a_percent_target_is_not_scored_against_a_spreadsheets_shares(load, tmp_path):
    (tmp_path / "test.csv").write_text(csv(Y / 100))
    with pytest.raises(UserError, match="The training file had this column in percent"):
        load(csv([f"{value}%" for value in Y]), test_path=str(tmp_path / "test.csv"))
