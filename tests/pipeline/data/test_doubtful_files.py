"""Files that could be read in two ways: the safe reading is taken, or the user is asked and the answer settles it."""

import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pipeline import UserError, read_data
from pipeline.data.kinds.batch import Remarks
from pipeline.data.kinds.vector_files import read_new
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions

ROWS = 40
rng = np.random.default_rng(0)
X = rng.normal(70, 9, (ROWS, 4)).round(1)
Y = np.resize(["case", "control"], ROWS)
BASE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_new_rows(layout, content, folder):
    (folder / "new").write_bytes(content.encode() if isinstance(content, str) else content)
    (batch,) = read_new(layout, folder / "new", ReadOptions(expected=layout.header), Remarks.on(layout, None))
    return batch.X.tolist()


def as_xlsx(rows, merged=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False, header=False)


@pytest.mark.parametrize(("decimal", "other", "name"), [(",", ".", "comma"), (".", ",", "point")])
def test_a_height_beside_the_other_decimal_mark_is_not_taken_for_thousands(load, decimal, other, name):
    heights = rng.integers(1500, 2000, ROWS)
    frame = BASE.assign(b=[f"1{other}{height - 1000}" for height in heights])
    content = frame.to_csv(index=False, sep=";", decimal=decimal)
    with pytest.raises(UserError, match=rf"(?s)line 2, column 'b'.*If it marks thousands, add dataset\.decimal={name}"):
        load(content)
    assert load(content, decimal=name).sample.X[:, 1].tolist() == heights.tolist()


def test_all_words_among_numbers_are_asked_about_at_once_and_each_word_once(load):
    words = {"a": "refused", "b": "lost", "c": "lost"}
    frame = pd.DataFrame({name: [*X[1:, at], word] for at, (name, word) in enumerate(words.items())})
    content = frame.assign(y=Y).to_csv(index=False)
    with pytest.raises(UserError, match=r"(?s)2 questions.*missing=\[refused\].*missing=\[lost\]"):
        load(content)
    assert load(content, missing=["refused", "lost"]).sample.layout.features == list(words)


# Categories


def test_categories_that_differ_in_case_or_spaces_are_one_under_the_commonest_spelling(tmp_path):
    spellings = rng.permutation(["Male"] * 10 + ["male ", "MALE"] * 3 + ["Not known"] * 20 + ["not  known"] * 4)
    content = BASE.assign(b=spellings).to_csv(index=False)
    (tmp_path / "table").write_text(content)
    data = read_data("table")
    sample = data.dataset.sample
    assert (sample.layout.categories, data.dataset.warnings) == ({"b": ["Male", "Not known"]}, [])
    assert sample.X[:, 1].tolist() == [float("known" in text) for text in spellings]
    assert as_new_rows(sample.layout, content, tmp_path) == sample.X.tolist()
    assert "case or spacing count as one in b" in repr(data)
    assert read_data("table", ignore_case=[]).X.b.nunique() == 5


def test_genotypes_keep_their_case():
    BASE.assign(b=np.resize(["AA", "Aa", "aa"], ROWS)).to_csv("table", index=False)
    assert read_data("table").X.b.nunique() == 3


@pytest.mark.parametrize("form", ["198.51.100.{}", "192.168.100.1{:02}"])
def test_ip_addresses_are_left_out_and_say_nothing_of_the_decimal_mark(load, form):
    content = BASE.assign(ip=[form.format(row) for row in range(ROWS)]).to_csv(index=False)
    dataset = load(content, target="y")
    assert (dataset.left_out, dataset.sample.X.tolist()) == ({"ip": "identifiers"}, X[:, :2].tolist())


def test_version_numbers_are_categories_and_millions_are_numbers(load):
    frame = BASE.assign(
        a=[f"2.{row % 13}.1" for row in range(ROWS)], b=[f"{row * 7 + 1}.250.500" for row in range(ROWS)]
    )
    sample = load(frame.to_csv(index=False, sep=";")).sample
    assert (len(sample.layout.categories["a"]), sample.X[0, 1]) == (13, 1_250_500)


def test_a_column_that_is_filled_only_in_rows_without_a_target_is_not_called_empty(load):
    baseline = np.arange(ROWS) % 4 == 0
    frame = pd.DataFrame({"age": np.where(baseline, X[:, 0], np.nan), "none": np.nan, "sleep": X[:, 1]})
    dataset = load(frame.assign(score=np.where(baseline, np.nan, X[:, 2])).to_csv(index=False), target="score")
    assert dataset.left_out == {"age": "filled only in rows without a target", "none": "empty"}


# Labels in a file of their own

GENES = pd.DataFrame(X.T, list("abcd"), [f"S-{row}_L001.bam" for row in range(ROWS)]).to_csv(index_label="gene")
SHEET = pd.DataFrame({"sample": [f"S-{row}" for row in range(ROWS)], "status": Y})


@pytest.mark.parametrize(
    "sheet", [SHEET.sort_values("status"), SHEET.assign(sample=np.arange(ROWS) + 501).rename(columns={"sample": "id"})]
)
def test_rows_whose_names_differ_are_joined_by_order_only_when_told(load, sheet):
    sheet.to_csv("sheet.csv", index=False)
    column = sheet.columns[0]
    with pytest.raises(UserError, match=rf"(?s)names its rows S-0_L001\.bam.*dataset\.drop=\[{column}\]"):
        load(GENES, transpose=True, labels="sheet.csv")
    sample = load(GENES, transpose=True, labels="sheet.csv", drop=[column]).sample
    assert sample.labels.tolist() == sheet.status.tolist()


@pytest.mark.parametrize("sheet", [SHEET, SHEET.assign(sample=range(1, ROWS + 1))])
def test_names_that_agree_row_by_row_or_merely_count_need_no_question(load, sheet):
    sheet.to_csv("sheet.csv", index=False)
    dataset = load(GENES, transpose=True, labels="sheet.csv")
    assert (dataset.sample.labels.tolist(), dataset.warnings) == (Y.tolist(), [])


# Headers


def test_a_row_of_labels_below_the_examples_names(load):
    names, batches = [f"S{row}" for row in range(ROWS)], np.resize(list("pqr"), ROWS)
    content = as_csv([["Sample", *names], ["Label", *Y], ["Batch", *batches], *([f"m{n}", *X[:, n]] for n in range(4))])
    dataset = load(content, transpose=True, target="Label")
    assert (dataset.sample.X.tolist(), dataset.sample.labels.tolist()) == (X.tolist(), Y.tolist())
    assert dataset.left_out["Batch"] == "words above the numbers"
    with pytest.raises(UserError, match=r"(?s)dataset\.target=Label.*dataset\.target=m3"):
        load(content, transpose=True)


@pytest.mark.parametrize(
    "types",
    [
        "c\tclay light\\ sand\t0 1\td\n\t\t\tclass",
        "c\tclay light\\ sand\t0 1\td\n\t\t\t",
        "c\tclay peat\t0 1\td\n\n\t\t\tclass",
        "\tclay light\\ sand\t0 1\tcase control\nunit=m\t\t\tclass",
    ],
)
def test_oranges_header_may_list_a_columns_values(load, types):
    soil, shade = rng.choice(["clay", "light sand"], ROWS), rng.integers(0, 2, ROWS)
    body = pd.DataFrame([X[:, 0], soil, shade, Y]).T.to_csv(sep="\t", index=False, header=False)
    sample = load(f"height\tsoil\tshade\ty\n{types}\n{body}").sample
    assert (len(sample), sample.names) == (ROWS, ["case", "control"])
    assert sample.layout.categories == {"soil": ["clay", "light sand"], "shade": ["0", "1"]}


VISITS = [[arm, *row] for arm, row in zip(Y, X.tolist(), strict=True)]
LOWER = ["arm", "BP", "pulse", "BP", "pulse"]


@pytest.mark.parametrize(
    "content",
    [
        as_xlsx([["Follow-up"], [], [None, "Week 0", None, "Week 8"], LOWER, *VISITS], ["B3:C3", "D3:E3"]),
        as_xlsx([["arm", "Week 0", None, "Week 8"], [None, *LOWER[1:]], *VISITS], ["A1:A2", "B1:C1", "D1:E1"]),
        as_csv([["arm", "Week 0", "", "Week 8", ""], ["", *LOWER[1:]], *VISITS]),
        as_csv([["", "Week 0", "Week 0", "Week 8", "Week 8"], LOWER, *VISITS]),
    ],
    ids="abcd",
)
def test_a_header_of_two_levels_names_the_columns_by_both(load, content, tmp_path):
    with pytest.raises(UserError, match=r'(?s)2 columns called .pulse.*target="Week 0 pulse".*target="Week 8 pulse"'):
        load(content, target="pulse")
    sample = load(content, target="Week 8 pulse").sample
    assert sample.layout.features == ["arm", "Week 0 BP", "Week 0 pulse", "Week 8 BP"]
    assert (sample.X[:, 1:].tolist(), sample.y.tolist()) == (X[:, :3].tolist(), X[:, 3].tolist())
    stored = Layout(["BP", "pulse", "BP (2)"], source=["arm", "BP", "pulse", "BP (2)", "pulse (2)"])
    assert as_new_rows(stored, content, tmp_path) == X[:, :3].tolist()


def test_new_rows_without_the_target_keep_the_headings_of_their_columns(tmp_path):
    content = as_csv([["Week 0", "", "Week 8"], LOWER[1:4], *X[:, :3].tolist()])
    assert as_new_rows(Layout(["Week 0 BP", "Week 0 pulse", "Week 8 BP"]), content, tmp_path) == X[:, :3].tolist()


def test_a_time_of_day_does_not_make_spaces_the_separator(load):
    frame = BASE.assign(seen=pd.date_range("2024-03-01 10:00", periods=ROWS, freq="25h"))[["seen", "a", "b", "y"]]
    dataset = load(frame.to_csv(index=False, sep="\t"))
    assert (dataset.left_out, dataset.sample.X.tolist()) == ({"seen": "dates"}, X[:, :2].tolist())


def test_one_of_two_columns_with_one_name_must_be_chosen(load):
    content = as_csv([LOWER, *VISITS])
    with pytest.raises(UserError, match=r'(?s)dataset\.target=2.*dataset\.target="pulse \(2\)"'):
        load(content, target="pulse")
    assert [load(content, target=one).sample.y[0] for one in (2, "pulse (2)")] == [X[0, 1], X[0, 3]]


def test_a_finding_about_one_of_two_columns_with_one_name_raises_no_question(tmp_path):
    patients = [f"P{row // 4}" for row in range(ROWS)]
    rows = zip(patients, X[:, 0], patients, Y, strict=True)
    (tmp_path / "table").write_text(as_csv([["patient_id", "a", "patient_id", "y"], *rows]))
    assert len(set(read_data("table").groups)) == ROWS / 4


def test_a_blank_corner_does_not_take_the_name_of_column_0(load, tmp_path):
    spectra = pd.DataFrame(X[:, :3])
    content = spectra.assign(sugar=X[:, 3])[["sugar", 0, 1, 2]].to_csv()
    layout = load(content, target="sugar").sample.layout
    assert layout.features == ["0", "1", "2"]
    assert as_new_rows(layout, spectra[:5].to_csv(index=False), tmp_path) == X[:5, :3].tolist()
    stored = Layout(["0 (2)", "1", "2"], source=["0", "sugar", "0 (2)", "1", "2"])
    assert as_new_rows(stored, content, tmp_path) == X[:, :3].tolist()


# Formulas

CELLS = [
    ["a", "b", "y"],
    *([a, f"=A{row}*2" if row % 4 == 2 else b, y] for row, (a, b, y) in enumerate(BASE.values, 2)),
]


def with_stored(content, replacement, kind=b""):
    """As if a program had stored this for each formula."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>" + replacement + b"</v>", old.read(name))
            new.writestr(name, xml.replace(b"><f>", kind + b"><f>"))
    return packed.getvalue()


def test_formulas_without_values_are_not_taken_for_gaps_or_zeros(load, tmp_path):
    for content in (as_xlsx(CELLS), with_stored(as_xlsx(CELLS), b"0")):
        with pytest.raises(UserError, match="10 formulas without a stored value, the first in cell B2"):
            load(content)
        layout = load(content, drop="b").sample.layout
        assert layout.features == ["a"]
    with pytest.raises(UserError, match="without a stored value"):
        as_new_rows(Layout(["a", "b"]), content, tmp_path)
    assert as_new_rows(Layout(["a"]), content, tmp_path) == X[:, :1].tolist()
    with pytest.raises(UserError, match="without a stored value"):
        load(as_xlsx([CELLS[0], *(["=1", "=2", "=3"] for _ in range(ROWS))]))


def test_formulas_with_values_or_outside_the_table_are_no_obstacle(load):
    assert load(with_stored(as_xlsx(CELLS), b"1.5")).sample.X[0, 1] == 1.5
    assert load(with_stored(as_xlsx(CELLS), b"", b' t="str"')).missing_values == 10  # As =IF(…, "") gives.
    rows = [["a", "b", "y", None, "=TODAY()"], *BASE.values, ["=SUM(A2:A41)", "=SUM(B2:B41)"]]
    assert load(as_xlsx(rows)).sample.X.tolist() == X[:, :2].tolist()
