"""What text means as a number: decimal marks, units, and words among numbers."""

import shlex

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError
from pipeline.cli.arguments import value_of
from pipeline.data.cells import COMMA, POINT, Notation
from pipeline.data.decimals import Decimals
from pipeline.data.typed import table_of

ROWS = 60
rng = np.random.default_rng(0)
Y = np.resize(["no", "yes"], ROWS)
DENSITY = rng.integers(1001, 1999, ROWS) / 1000
DOSE = rng.integers(10, 99, ROWS) / 10
INCOME = rng.integers(1000, 99_000, ROWS)


def csv(sep=",", **columns):
    return pd.DataFrame({**columns, "y": Y}).to_csv(index=False, sep=sep)


def written(values, form, mark="."):
    return [format(value, form).translate(str.maketrans(".,", ",." if mark == "," else ".,")) for value in values]


def but(cells, changes):
    return [changes.get(row, cell) for row, cell in enumerate(cells)]


def remedies(error):
    """The settings that a message offers, as they would arrive from a shell."""
    words = [word.rstrip(".;,") for word in shlex.split(str(error)[str(error).rindex(" add ") :])]
    pairs = [word.split("=", 1) for word in words if word.startswith("dataset.")]
    return [{key.removeprefix("dataset."): value_of(key, value)} for key, value in pairs]


@pytest.mark.parametrize("sep", ",;\t")
def test_one_cell_never_changes_how_another_column_is_read(load, sep):
    with pytest.raises(UserError, match=r"line 2, column 'density': '1\.\d+'.*'2,5' in line 5, column 'dose'"):
        load(csv(sep, density=written(DENSITY, ".3f"), dose=but(np.arange(ROWS) % 7, {3: "2,5"})))
    with pytest.raises(UserError, match=r"column 'density': '1,\d+'.*'2\.5' in line 5, column 'dose'"):
        load(csv(sep, density=written(DENSITY, ".3f", ","), dose=but(np.arange(ROWS) % 7, {3: "2.5"})))


@pytest.mark.parametrize("slip", ["1,7", "1,731"])
@pytest.mark.parametrize("form", [".3f", ".2f"])
def test_one_cell_with_the_other_mark_in_its_own_column_is_named(load, form, slip):
    with pytest.raises(UserError, match=f"'{slip}'") as caught:
        load(csv(density=but(written(DENSITY, form), {7: slip}), dose=DOSE))
    assert "line 9" in str(caught.value)


def test_two_columns_that_disagree_are_both_named(load):
    with pytest.raises(UserError, match=r"column '(a|b)': .* another decimal mark than .* line 2, column '(a|b)'"):
        load(csv(";", a=written(DOSE, ".1f"), b=written(DOSE, ".1f", ",")))


@pytest.mark.parametrize(("sep", "mark"), [(",", "."), ("\t", "."), (";", "."), (";", ","), ("\t", ",")])
def test_a_file_that_shows_its_mark_throughout_has_thousands_and_three_decimals(load, sep, mark):
    incomes = but(INCOME, {1: 850, 2: 990})  # Without these, nothing would show that the others are thousands.
    columns = {"income": (incomes, ",d"), "density": (DENSITY, ".3f"), "dose": (DOSE, ".1f")}
    dataset = load(csv(sep, **{name: written(values, form, mark) for name, (values, form) in columns.items()}))
    np.testing.assert_array_equal(dataset.sample.X, np.column_stack([incomes, DENSITY, DOSE]))
    assert "Thousands marks in income." in dataset.notes


def test_commas_between_cells_speak_against_points_as_thousands(load):
    with pytest.raises(UserError, match="could be a decimal or thousands"):
        load(csv(density=written(DENSITY, ".3f"), dose=written(DOSE, ".1f", ",")))


def test_hundreds_beside_a_point_and_three_digits_are_a_question(load):
    content = csv("\t", count=written(rng.integers(500, 3000, ROWS), ",d", ","))
    with pytest.raises(UserError, match="could be a decimal or thousands"):
        load(content)
    assert load(content, decimal="comma").sample.X.min() >= 500


@pytest.mark.parametrize(("sep", "counts"), [(";", INCOME), (",", np.resize([850, 1200, 640, 2310], ROWS))])
def test_one_point_in_another_column_does_not_turn_thousands_into_decimals(load, sep, counts):
    content = csv(sep, count=written(counts, ",d", ","), dose=but(np.arange(ROWS) % 7, {3: "2.5"}))
    with pytest.raises(UserError, match=r"column 'count'.*decimal or thousands, beside '2\.5' in line 5"):
        load(content)
    assert load(content.replace("2.5" + sep, "2" + sep), decimal="comma").sample.X[:, 0].tolist() == counts.tolist()


def test_a_point_in_its_own_column_or_two_in_another_make_three_digits_decimals(load):
    density, dose = written(DENSITY, ".3f"), np.arange(ROWS) % 7
    for content in (csv(";", x=but(density, {3: "1.5"})), csv(";", x=density, dose=but(dose, {3: "2.5", 9: "0.5"}))):
        assert load(content).sample.X[0, 0] == DENSITY[0]


def test_the_evidence_does_not_grow_with_the_rows():
    decimals = Decimals(trained=".")
    for start in range(100, 1000, 100):
        cells = [f"{n}.5" for n in range(start, start + 100)]
        assert decimals.mark(table_of(pd.DataFrame({"x": [*cells, start]}), "X"), ["x"]) == "."
    assert len(decimals.columns["x"].large) == 2


def test_a_comma_in_a_column_of_words_is_no_evidence(load):
    dataset = load(csv(density=written(DENSITY, ".3f"), ward=but(np.resize(["a", "b", "c"], ROWS), {1: "2,5"})))
    np.testing.assert_array_equal(dataset.sample.X[:, 0], DENSITY)


def test_several_answers_in_a_cell_are_a_question_and_decimals_are_not(load):
    content = csv(answers=np.resize(["1,3", "1", "1,2", "2,3", "3"], ROWS), dose=np.arange(ROWS) % 7)
    with pytest.raises(UserError, match=r"line 2, column 'answers': '1,3' could be a decimal or several answers"):
        load(content)
    assert load(content, categorical="answers").sample.layout.categories == {"answers": ["1", "1,2", "1,3", "2,3", "3"]}
    for cells in (["1,5", "2", "2,5", "3,5", "5"], ["1,65", "1,72", "1,8", "2"], ["1,3", "2,7", "3,3", "1"]):
        expected = [float(cell.replace(",", ".")) for cell in cells]
        assert load(csv(";", x=np.resize(cells, ROWS))).sample.X[: len(cells), 0].tolist() == expected


@pytest.mark.parametrize(
    ("form", "unit"),
    [("{} mmol/L", "mmol/L"), ("{}%", "%"), ("${}", "$"), ("{} €", "€"), ("{}kg", "kg"), ("USD {}", "USD"),
     ("{} °C", "°C"), ("{} ×10^9/L", "×10^9/L")],
)  # fmt: skip
def test_a_column_with_one_unit_is_numbers(load, form, unit):
    dataset = load(csv(x=but([form.format(value) for value in DOSE], {4: "NA"})))
    np.testing.assert_array_equal(dataset.sample.X[:, 0], but(DOSE, {4: np.nan}))
    assert f"Numbers with a unit: x ({unit})." in dataset.notes


def test_units_with_signs_plurals_and_decimal_commas(load):
    for cells, values in {
        ("1 month", "18 months", "0", "6 Months"): [1, 18, 0, 6],
        ("-$5.50", "$1,200.00", "$-3.25", "$310.75"): [-5.5, 1200, -3.25, 310.75],
        ("5,8 mg", "12,25 mg", "7 mg", "0,5 mg"): [5.8, 12.25, 7, 0.5],
    }.items():
        assert load(csv(";", x=np.resize(cells, ROWS))).sample.X[:4, 0].tolist() == values


@pytest.mark.parametrize("odd", ["2 g", "3 weeks", "7"])
def test_mixed_units_are_refused_with_the_line(load, odd):
    with pytest.raises(UserError, match=f"line 7, column 'x': '{odd}' is not in the unit of '.* mg' in line 2"):
        load(csv(x=but([f"{value} mg" for value in DOSE], {5: odd})))


@pytest.mark.parametrize(
    "cells", [("1st", "2nd", "3rd"), ("1 low", "2 mid", "3 high"), ("2A", "3A", "4A"), ("<18", "18-30", "31-65")]
)
def test_names_that_begin_with_a_number_stay_categories(load, cells):
    assert load(csv(x=np.resize(cells, ROWS))).sample.layout.categories == {"x": sorted(cells)}


@pytest.mark.parametrize(
    ("numbers", "word"),
    [(np.arange(ROWS) % 5, "refused"), (np.arange(ROWS) % 9 / 2, "<0.5"), (np.arange(ROWS) % 5, 'don\'t "know", $x')],
)
def test_a_word_among_few_numbers_is_refused_and_each_remedy_works(load, numbers, word):
    content = csv(**{"Größe (cm)": but(numbers, dict.fromkeys(range(2, ROWS, 6), word))}, dose=DOSE, other=DOSE)
    with pytest.raises(UserError, match="line 4, column 'Größe") as caught:
        load(content, missing=[-99], drop=["other"])
    missing, categorical, dropped = (
        load(content, **{"missing": [-99], "drop": ["other"]} | keys) for keys in remedies(caught.value)
    )
    assert (missing.missing_values, missing.sample.layout.notation.missing) == (10, ("-99", word))
    assert word in categorical.sample.layout.categories["Größe (cm)"]
    assert dropped.sample.layout.features == ["dose"]


def test_an_open_ended_count_is_categories_but_not_in_silence(load):
    dataset = load(csv(children=np.resize(["0", "1", "2", "3+", "1"], ROWS)))
    assert dataset.sample.layout.categories == {"children": ["0", "1", "2", "3+"]}
    assert "mostly numbers, but '3+' in line 5" in dataset.notes[0]


def test_na_as_a_label_or_a_group_can_be_kept(load):
    frame = pd.DataFrame(
        {"x": DOSE, "site": np.resize(["NA", "b", "c", "d"], ROWS), "y": np.resize(["NA", "EU", "AS"], ROWS)}
    )
    dropped = load(frame.to_csv(index=False))
    assert (len(dropped.sample), dropped.exclusions) == (40, ["20 rows with no label ('NA')"])
    kept = load(frame.to_csv(index=False), groups="site", not_missing=["NA"]).sample
    assert (kept.names, len(set(kept.groups))) == (["AS", "EU", "NA"], 4)


@pytest.mark.parametrize("form", ["%Y%m%d", "%d%m%Y"])
def test_dates_without_separators_are_dates(load, form):
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.permutation(900)[:ROWS], "D")
    content = csv(day=days.strftime(form), x=DOSE)
    assert load(content).left_out == {"day": "dates"}
    assert load(content, time="day").sample.times.argsort().tolist() == days.argsort().tolist()


def test_a_spreadsheets_day_numbers_under_the_name_date_are_dates(load):
    days = rng.integers(44_000, 46_000, ROWS)
    assert load(csv(visit_date=days, income=days)).left_out == {"visit_date": "dates"}


def test_long_codes_are_identifiers_and_large_measurements_are_not(load):
    codes = [10**18 + int(code) for code in rng.integers(1000, size=ROWS)]
    dataset = load(csv(sample=codes, product=rng.integers(4 * 10**12, 5 * 10**12, ROWS), gdp=INCOME * 10**9, n=INCOME))
    assert dataset.left_out == {"sample": "identifiers", "product": "identifiers"}


@pytest.mark.parametrize("notation", [POINT, COMMA, Notation(missing=("-9", "lost"))])
@pytest.mark.parametrize(
    "odd", ["", "NA", "1_2", "1e5", "+.5", "5.", "-9", "lost", "inf", "nan", "0x10", "1,5", "−3", "１２"]
)
def test_many_cells_are_parsed_as_few_are(notation, odd):
    cells = np.array([*map(repr, np.random.default_rng(0).normal(size=400).tolist()), odd], dtype=object)
    singly = [notation.numbers(cells[[row]]) for row in range(len(cells))]
    for together, alone in zip(notation.numbers(cells), zip(*singly, strict=True), strict=True):
        np.testing.assert_array_equal(together, np.concatenate(alone))


@pytest.mark.parametrize("code", ["-999", "150"])
def test_one_large_value_is_no_sign_of_thousands(load, code):
    with pytest.raises(UserError, match="could be a decimal or thousands"):
        load(csv("\t", x=but(written(DENSITY, ".3f", ","), {1: code, 9: code})))
    assert load(csv(x=but(written(DENSITY, ".3f"), {1: code, 9: code}))).sample.X[0, 0] == DENSITY[0]


def test_prices_with_three_decimals_are_a_question(load):
    with pytest.raises(UserError, match="could be a decimal or thousands"):
        load(csv(price=[f"{text} €" for text in written(INCOME, ",d", ",")], dose=DOSE))


@pytest.mark.parametrize(
    "cells",
    [("none", "10 mg", "20 mg", "40 mg"), ("placebo", "10 mg", "20 mg", "40 mg"), ("1 A", "2 A", "3 A", "1 B"),
     ("20s", "30s", "40s"), ("1 Rich St", "2 Rich St", "3 Rich St")],
)  # fmt: skip
def test_levels_that_resemble_measurements_stay_categories(load, cells):
    assert load(csv(x=np.resize(cells, ROWS))).sample.layout.categories == {"x": sorted(cells)}


def test_milli_is_not_mega(load):
    with pytest.raises(UserError, match="'7 MW' is not in the unit"):
        load(csv(x=but([f"{value} mW" for value in DOSE], {5: "7 MW"})))


def test_a_header_of_quantities_is_a_header_and_a_first_row_of_answers_is_not(load):
    assert load(csv(**{"0 min": DOSE, "30 min": DOSE, "25%": DOSE})).sample.layout.features == [
        "0 min",
        "30 min",
        "25%",
    ]
    for first, second in (("refused", "refused"), ("<0.5", "<1")):
        frame = pd.DataFrame({"a": but(DOSE, {0: first}), "b": but(DOSE, {0: second}), "y": but(Y, {0: "rare"})})
        assert len(load(frame.to_csv(index=False), missing=[first, second]).sample) == ROWS


def test_truth_values_match_zero_and_one_in_new_rows():
    assert POINT.codes(np.array([1, 0, 2]), {"false": 0, "true": 1}).tolist() == [1, 0, -1]
    assert POINT.codes(np.array(["TRUE", "x"], dtype=object), {"0": 0, "1": 1}).tolist() == [1, -1]
