"""Each reader follows its format, and what a format declares wins over what could be guessed."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io
import xlwt
from scipy import sparse

from pipeline import UserError

ROWS = 30
rng = np.random.default_rng(0)
TREES = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(2), columns=list("abc")).assign(
    kind=np.resize(["elm", "oak"], ROWS)
)
X, CSV = TREES[list("abc")].to_numpy(), TREES.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_trees(dataset, features="abc"):
    sample = dataset.sample
    np.testing.assert_array_equal(sample.X, X)
    assert (sample.layout.features, sample.classes[sample.y].tolist()) == (list(features), TREES.kind.tolist())


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


def workbook(frame=TREES):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.itertuples(index=False)]:
        book.active.append(list(row))
    return book


def zipped(files):
    def write(content):
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)

    return saved(write)


def arff(attributes, rows):
    return "@relation r\n" + "".join(f"@attribute {line}\n" for line in attributes) + "@data\n" + "\n".join(rows)


# Text


@pytest.mark.parametrize("word", ["Åre", "ÀÉÎ", "µg/L", "€5", "Ã", "Größe"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_an_accent_is_read_rightly_whether_it_is_everywhere_or_only_in_the_last_line(load, word, encoding):
    for labels in (["x"] * 2999 + [word], ["x", word] * 1500):
        content = "a,y\n" + "".join(f"{row % 97}.5,{label}\n" for row, label in enumerate(labels))
        assert sorted(load(content.encode(encoding)).sample.names) == sorted(["x", word])


def test_another_code_page_is_announced_and_can_be_named(load):
    content = CSV.replace("elm", "вяз").encode("cp1251")
    assert "set dataset.encoding" in load(content).notes[0]
    assert load(content, encoding="cp1251").sample.names == ["oak", "вяз"]
    with pytest.raises(UserError, match="is unknown"):
        load(content, encoding="rot13")


@pytest.mark.parametrize("content", [CSV.encode(), saved(workbook().save), TREES.to_parquet()], ids=lambda _content: "")
@pytest.mark.parametrize(
    "pack",
    [bz2.compress, lzma.compress, lambda data: zipped({"x/trees": data, "README.txt": "Hi", "__MACOSX/._trees": "\0"})],
)
def test_compressed_files(load, pack, content):
    assert_trees(load(pack(content)))
    with pytest.raises(UserError, match=r"damaged or incomplete|Cannot read"):
        load(pack(content)[:-30])


def test_a_zip_of_two_tables_names_them(load):
    with pytest.raises(UserError, match=r"holds train\.csv, test\.csv"):
        load(zipped({"train.csv": CSV, "test.csv": CSV}))


def test_a_very_long_cell(load):
    frame = TREES.assign(text=[f"{'acgt' * 40_000}{row}" for row in range(ROWS)])
    assert_trees(load(frame.to_csv(index=False), target="kind"))


def test_a_header_that_lacks_the_labels_name(load):
    assert_trees(load("a,b,c\n" + TREES[["kind", *"abc"]].to_csv(index=False, header=False), target=0))
    with pytest.raises(UserError, match="line 2 has 3 cells"):  # Decimal commas without quotation marks.
        load("kind,a\n" + "elm,1,5\noak,2,25\n" * 10, target=0)


def test_oranges_header_declares_types_and_roles(load):
    rows = TREES.assign(plot=np.arange(ROWS) % 3, depth=X[:, 0]).to_csv(index=False, header=False, sep="\t")
    dataset = load("a\tb\tc\tkind\tplot\tdepth\nc\tc\tc\td\td\tc\n\t\t\tclass\t\tmeta\n" + rows)
    layout = dataset.sample.layout
    assert (layout.target, layout.features, layout.categories) == ("kind", [*"abc", "plot"], {"plot": ["0", "1", "2"]})
    assert len(dataset.sample) == ROWS


@pytest.mark.parametrize(
    ("lines", "skipped"), [(["Size,Shape,Age,Tree\n", LINES[0]], 1), ([LINES[0], "m,cm,years,name\n"], 0)]
)
def test_two_header_rows_are_settled_by_the_target_or_by_the_key_that_is_offered(load, lines, skipped):
    content = "".join(lines + LINES[1:])
    with pytest.raises(UserError, match=rf"\(a b c kind\), add dataset\.skip_rows={skipped}"):
        load(content)
    assert_trees(load(content, skip_rows=skipped))
    assert_trees(load(content, target="kind"))


def test_a_row_of_units_that_cannot_be_names_is_skipped_aloud(load):
    dataset = load("".join([LINES[0], "(m),(m),(years),\n", *LINES[1:]]))
    assert_trees(dataset)
    assert "line 2 ((m) (m) (years))" in dataset.notes[0]


def test_a_repeated_header_is_skipped_with_its_title_unless_the_columns_change_places(load):
    dataset = load("".join(["North,,,\n", *LINES[:16], ",,,\nSouth,,,\n", LINES[0], *LINES[16:]]))
    assert_trees(dataset)
    assert (dataset.rows.tolist(), "line 20 repeats the header" in dataset.notes[1]) == (list(range(ROWS)), True)
    with pytest.raises(UserError, match="line 17 repeats the header in another order"):
        load("".join([*LINES[:16], "b,a,c,kind\n", *LINES[16:]]))


# Workbooks


def test_numbers_in_a_workbook_are_not_read_again_beside_text_with_decimal_commas(load):
    density = rng.integers(1001, 1999, ROWS) / 1000
    frame = pd.DataFrame({"density": density, "dose": [f"{row % 7},{row % 3}" for row in range(ROWS)], "y": TREES.kind})
    values = load(saved(workbook(frame).save)).sample.X
    assert (values[:, 0].tolist(), values[1, 1]) == (density.tolist(), 1.1)


def as_ods(cell):
    """The trees, with other XML for the first column's cells."""
    spaces = {"office": "urn:oasis:names:tc:opendocument:xmlns:office:1.0", "calcext": "urn:calcext"}
    spaces |= {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("table", "text")}

    def plain(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, float) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    lines = [list(map(plain, TREES.columns))]
    lines += [[cell(n) or plain(row[0]), *map(plain, row[1:])] for n, row in enumerate(TREES.itertuples(index=False))]
    body = "".join(f"<table:table-row>{''.join(line)}</table:table-row>" for line in lines)
    declared = " ".join(f'xmlns:{name}="{space}"' for name, space in spaces.items())
    sheet = f'<office:spreadsheet><table:table table:name="s">{body}</table:table></office:spreadsheet>'
    content = f"<office:document-content {declared}><office:body>{sheet}</office:body></office:document-content>"
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def as_xls(change):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s", cell_overwrite_ok=True)
    for row, cells in enumerate([TREES.columns, *TREES.itertuples(index=False)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    change(sheet)
    return saved(book.save)


def test_error_values_are_refused_as_in_csv(load):
    book = workbook()
    book.active["A4"] = "#DIV/0!"
    error = '<table:table-cell office:value-type="string" office:string-value="" calcext:value-type="error">'
    for content in (
        saved(book.save),
        as_xls(lambda sheet: sheet.row(3).set_cell_error(0, "#DIV/0!")),
        as_ods(lambda row: row == 2 and f"{error}<text:p>#DIV/0!</text:p></table:table-cell>"),
    ):
        with pytest.raises(UserError, match="row 4, column 'a': '#DIV/0!' stands in a column of numbers"):
            load(content)
        assert load(content, missing="#DIV/0!").missing_values == 1


def test_each_row_of_a_merged_cell_has_its_value(load):
    book = workbook()
    book.active.merge_cells("A2:A4")
    spanning = f'<table:table-cell table:number-rows-spanned="3" office:value-type="float" office:value="{X[0, 0]}"/>'
    for content in (
        saved(book.save),
        as_xls(lambda sheet: sheet.write_merge(1, 3, 0, 0, X[0, 0])),
        as_ods(lambda row: spanning if row == 0 else row < 3 and "<table:covered-table-cell/>"),
    ):
        assert load(content).sample.X[:4, 0].tolist() == [X[0, 0]] * 3 + [X[3, 0]]


def test_a_legend_or_sums_beside_the_table_are_neither_features_nor_the_target(load):
    book = workbook()
    for cell, value in {
        "F1": "Legend",
        "F2": "a is the height",
        "F3": "b is the girth",
        "H5": "Mean",
        "I5": 0.4,
    }.items():
        book.active[cell] = value
    dataset = load(saved(book.save))
    assert_trees(dataset)
    assert set(dataset.left_out.values()) == {"notes beside the table"}


def test_the_one_visible_sheet_with_the_target_is_read(load):
    book = workbook()
    notes, hidden = book.create_sheet("Notes", 0), book.create_sheet("Old", 0)
    for row in [["column", "meaning"], ["a", "height"], ["kind", "species"]]:
        notes.append(row)
    for row in [list(TREES.columns), [1, 2, 3, "elm"], [4, 5, 6, "oak"]]:
        hidden.append(row)
    hidden.sheet_state = "veryHidden"
    assert_trees(load(saved(book.save), target="kind"))
    with pytest.raises(UserError, match="several sheets with a table: Notes, Sheet"):
        load(saved(book.save))


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD900"])
def test_a_far_cell_is_named(load, cell):
    book = workbook()
    book.active[cell] = "x"
    with pytest.raises(UserError, match=f"cell {cell} lies far from all others"):
        load(saved(book.save))


def test_dates_in_a_workbook_need_no_guess_at_their_order(load):
    days = [datetime.date(2024, 1 + row % 12, 1 + row // 12) for row in range(ROWS)]
    times = load(saved(workbook(TREES.assign(day=days)).save), target="kind", time="day").sample.times
    assert times.argsort().tolist() == np.argsort(days).tolist()


# ARFF


def test_arff_comments_tabs_and_weights(load):
    attributes = ["x numeric % in cm", "share {'5%','a, b',O'Neil}", "class {a,b} % {c}"]
    rows = ["1.5,'5%',a % checked, twice", "2.5\t'a, b'\tb", "3.5,O'Neil,a,{5} % it's heavy", "{0 4.5, 2 b}, {0.5}"]
    sample = load(arff(attributes, rows * 5)).sample
    assert (sample.names, sample.layout.categories) == (["a", "b"], {"share": ["5%", "O'Neil", "a, b"]})
    assert sample.X[:4].tolist() == [[1.5, 0], [2.5, 2], [3.5, 1], [4.5, 0]]
    assert sample.weights[:4].tolist() == [1, 1, 5, 0.5]


def test_arff_keeps_each_declared_value_and_refuses_others(load):
    attributes = ["code {01,1,1.10,1.1}", "class {EU,NA,'?'}"]
    dataset = load(arff(attributes, ["01,EU", "1,NA", "1.10,'?'", "1.1,NA", "?,EU", "1,?"] * 5))
    assert (dataset.sample.names, len(dataset.sample)) == (["?", "EU", "NA"], 25)
    assert dataset.sample.layout.categories == {"code": ["", "01", "1", "1.1", "1.10"]}
    with pytest.raises(UserError, match="line 6, column 'class': 'AS' is none of its declared values"):
        load(arff(attributes, ["01,EU", "1,AS"]))


@pytest.mark.parametrize(
    ("declared", "form"),
    [
        ('"ddMMyyyy"', "%d%m%Y"),
        ("MM/dd/yy", "%m/%d/%y"),
        ("", "%Y-%m-%dT%H:%M:%S"),
        ("\"d MMM yyyy 'at' h a\"", "'%d %b %Y at %I %p'"),
    ],
)
def test_arff_dates_have_their_declared_format(load, declared, form):
    days = pd.DatetimeIndex([f"202{row % 3}-{1 + row % 12}-{1 + row % 11}" for row in range(ROWS)])
    content = arff(
        [f"day date {declared}", "x real", "y {a,b}"],
        [f"{day:{form}},{n % 7},{'ab'[n % 2]}" for n, day in enumerate(days)],
    )
    assert load(content).left_out == {"day": "dates"}
    assert load(content, time="day").sample.times.tolist() == [day.timestamp() for day in days]


# LIBSVM and FASTA


def test_libsvm_queries_are_groups_and_several_labels_are_refused(load):
    content = "".join(f"{row % 2} qid:{row // 5} 1:{row % 7} 2:{row % 3}\n" for row in range(ROWS))
    assert load(content, groups="qid").sample.groups.tolist() == [row // 5 for row in range(ROWS)]
    for start in ("1 1:1\n2 1:2\n", ""):
        with pytest.raises(UserError, match="has several labels, 1,2"):
            load(start + "1,2 1:3\n2,3 1:4\n")


def test_the_last_feature_within_the_limit(load, monkeypatch):
    monkeypatch.setattr("pipeline.data.readers.libsvm.MAX_SPARSE_COLUMNS", 500)
    assert load("0 1:1 500:1\n1 2:1 500:2\n").sample.X.shape == (2, 500)
    with pytest.raises(UserError, match="more than 500 features"):
        load("0 1:1 501:1\n1 2:1 500:2\n")


@pytest.mark.parametrize("serials", [range(ROWS), [7, 2, 29, 11, 4, 20]])
def test_libsvms_precomputed_kernel(load, serials, tmp_path):
    def lines(rows, known):
        cells = [" ".join(f"{j + 1}:{value!r}" for j, value in enumerate(row.tolist())) for row in X @ X.T]
        return "".join(f"{row % 2} 0:{row + 1 if known else '?'} {cells[row]}\n" for row in rows)

    with pytest.raises(UserError, match="dataset=gram"):
        load(lines(serials, True))
    (tmp_path / "test").write_text(lines([0, 1, 3], False))
    dataset = load(lines(serials, True), name="gram", test_path="test")
    np.testing.assert_allclose(dataset.sample.X.values, X[serials] @ X[serials].T, atol=1e-9)
    np.testing.assert_allclose(dataset.test.X.values, X[[0, 1, 3]] @ X[serials].T, atol=1e-9)
    assert (dataset.sample.y.tolist(), dataset.test.y.tolist()) == ([row % 2 for row in serials], [0, 1, 1])


@pytest.mark.parametrize(
    ("header", "target"),
    [(">sp|P{n}|X{n}_MOUSE A protein OS={species} OX=1 GN=G{n} PE=1 SV=2", "OS"), (">s{n} Tax={species} n=1", "Tax"),
     (">s{n} n=1 species={species}", "species")],
)  # fmt: skip
def test_a_value_in_a_fasta_header_runs_to_the_next_key(load, header, target):
    species = ["Mus musculus", "Mus spretus", "Rattus rattus"]
    content = "".join(header.format(n=n, species=species[n % 3]) + "\nMKV\n" for n in range(12))
    assert load(content, name="strings", target=target).sample.names == species


# Typed tables


def test_parquet_by_arrows_types_and_pandas_metadata(load):
    content = TREES.assign(zip=pd.Categorical(np.resize([10115, 20095, 80331], ROWS))).to_parquet()
    assert load(content, target="kind").sample.layout.categories == {"zip": ["10115", "20095", "80331"]}
    columns = {
        "patient": [None, *(2**60 + row % 10 for row in range(1, ROWS))],
        "embedding": X.tolist(),
        "place": [{"north": row[0]} for row in X],
        "price": [Decimal("1.731")] * ROWS,
        "stay": [datetime.timedelta(hours=row % 4) for row in range(ROWS)],
        "visits": [[1] * (row % 3) for row in range(ROWS)],
        "label": [None, *(kind.encode() for kind in TREES.kind[1:])],
    }
    dataset = load(saved(lambda content: pq.write_table(pa.table(columns), content)), groups="patient")
    sample = dataset.sample
    assert sample.layout.features == ["embedding[0]", "embedding[1]", "embedding[2]", "place.north", "price", "stay"]
    assert sample.X[0].tolist() == [*X[1], X[1, 0], 1.731, 3600]
    assert (sample.names, len(set(sample.groups)), list(dataset.left_out)) == (["elm", "oak"], 10, ["visits"])


@pytest.mark.parametrize(
    "content",
    [
        *(TREES.to_json(orient=form) for form in ("records", "columns", "split", "table")),
        TREES.to_json(orient="records", lines=True),
        json.dumps({"source": "survey", "rows": TREES.to_dict("records")}, indent=2),
        json.dumps(TREES.to_dict("list")),
    ],
    ids=lambda _content: "",
)
def test_json_tables(load, content):
    assert_trees(load(content))


def test_json_lines_with_absent_keys_and_a_broken_line(load):
    lines = ['{"x": 1.5, "y": "a"}', '{"y": "b", "z": {"deep": 2}, "x": null}'] * 5
    sample = load("\n".join(lines), target="y").sample
    np.testing.assert_array_equal(sample.X[:2], [[1.5, np.nan], [np.nan, 2]])
    assert load("\n".join(['{"x": 0.5, "y": "a", "remark": "first"}', *lines])).sample.layout.target == "y"
    with pytest.raises(UserError, match="line 1 is not JSON"):
        load("\n".join(["// exported", *lines]))
    with pytest.raises(UserError, match="line 11 is not JSON"):
        load("\n".join([*lines, '{"x": 1,']))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_spss_and_stata_with_value_labels(load, write, tmp_path):
    frame = TREES.assign(soil=np.arange(ROWS) % 3, pain=np.arange(ROWS) % 7 + 1, kind=np.arange(ROWS) % 2 + 1)
    labels = {"kind": {1: "elm", 2: "oak"}, "soil": {0: "clay", 1: "NA", 2: "sand"}, "pain": {1: "none", 7: "worst"}}
    write(frame, tmp_path / "trees", variable_value_labels=labels)
    assert_trees(load(gzip.compress((tmp_path / "trees").read_bytes()), target="kind", drop=["soil", "pain"]))
    dataset = load(tmp_path / "trees", target="kind")
    assert dataset.sample.layout.categories == {"soil": ["NA", "clay", "sand"]}
    assert dataset.sample.X[:, 4].tolist() == frame.pain.tolist()


def test_spss_missing_codes_and_nominal_measures(load, tmp_path):
    frame = TREES.assign(a=[99, *X[1:, 0]], b=np.arange(ROWS) % 3)
    pyreadstat.write_sav(frame, tmp_path / "t", missing_ranges={"a": [99]}, variable_measure={"b": "nominal"})
    dataset = load(tmp_path / "t")
    assert (dataset.missing_values, dataset.sample.layout.categories) == (1, {"b": ["0", "1", "2"]})


@pytest.mark.parametrize("write", [lambda file, arrays: np.savez(file, **arrays), scipy.io.savemat])
def test_arrays_with_labels_and_groups(load, write):
    def content(**arrays):
        return saved(lambda file: write(file, arrays))

    kinds, subjects = TREES.kind.to_numpy(str), np.arange(ROWS) // 3
    assert_trees(load(content(y=kinds, X=X, subject=subjects)), "012")
    assert_trees(load(content(data=X, target=kinds, feature_names=np.array(list("abc")))))
    assert load(content(X=X, y=kinds, subject=subjects), groups="subject").sample.groups.tolist() == subjects.tolist()
    assert_trees(load(content(X=X.T, y=kinds), transpose=True), "012")
    with pytest.raises(UserError, match=r"y has 30 values, but the matrix has 3 rows.*dataset\.transpose"):
        load(content(X=X.T, y=kinds))
    with pytest.raises(UserError, match=r"holds train \(30 × 3\), test \(30 × 3\)"):
        load(content(train=X, test=X))


def test_matlabs_cell_arrays_and_sparse_matrices(load):
    arrays = {"X": sparse.csc_matrix(X), "y": TREES.kind.to_numpy(object)}
    assert_trees(load(saved(lambda file: scipy.io.savemat(file, arrays))), "012")


def test_pickled_arrays_are_refused(load):
    with pytest.raises(UserError, match="Save plain numbers or strings"):
        load(saved(lambda file: np.savez(file, X=X, y=TREES.kind.to_numpy(object))))


# Genes in rows, and labels in a file of their own

SAMPLES = [f"S-{row}" for row in range(ROWS)]
GENES = pd.DataFrame(X.T, list("abc"), SAMPLES)
SHEET = pd.DataFrame({"sample": SAMPLES, "batch": np.arange(ROWS) // 10, "kind": TREES.kind})


def test_a_table_with_examples_in_columns_is_noticed_and_can_be_turned(load):
    counts = pd.DataFrame(rng.poisson(2, (40, 12)), [f"G{row}" for row in range(39)] + ["class"]).add_prefix("S")
    counts.loc["class"] = np.arange(12) % 2
    with pytest.raises(UserError, match=r"dataset\.transpose=true"):
        load(counts.to_csv(), target="class")
    sample = load(counts.to_csv(), transpose=True).sample
    assert (sample.X.tolist(), sample.y.tolist()) == (counts[:-1].T.to_numpy().tolist(), [0, 1] * 6)
    assert_trees(load(TREES.T.to_csv(header=False), transpose=True))
    assert_trees(load(GENES.set_axis(TREES.kind, axis=1).to_csv(index_label="kind"), transpose=True, target="kind"))


@pytest.mark.parametrize(
    "content",
    [
        GENES.to_csv(),
        GENES.to_csv(sep="\t", index_label=False),
        GENES.rename(columns=lambda name: name.replace("-", ".")).to_csv(index_label="gene_id"),
        GENES.assign(about=["x y", "y z", "z"])[["about", *SAMPLES]].to_csv(index_label="Gene"),
        GENES.to_parquet(),
        saved(GENES.to_excel),
    ],
    ids=lambda _content: "",
)
def test_labels_are_joined_by_name_in_any_order(load, content):
    more = pd.DataFrame({"sample": ["S-99"], "batch": [7], "kind": ["ash"]})
    pd.concat([SHEET, more]).sample(frac=1, random_state=0).to_csv("sheet.csv", index=False)
    assert_trees(load(content, transpose=True, labels="sheet.csv"))
    grouped = load(content, transpose=True, labels="sheet.csv", groups="batch", target="kind")
    assert grouped.sample.groups.tolist() == SHEET.batch.tolist()


def test_labels_by_order_and_their_mistakes(load):
    TREES.kind.to_csv("kinds.txt", index=False, header=False)
    np.savetxt("x.txt", X)
    dataset = load(saved(lambda file: np.save(file, X)), labels="kinds.txt", test_path="x.txt", test_labels="kinds.txt")
    assert_trees(dataset, "012")
    assert (dataset.test.X.tolist(), dataset.test.y.tolist()) == (X.tolist(), dataset.sample.y.tolist())
    with pytest.raises(UserError, match=r"30 labels, but .* has 3 rows.*dataset\.transpose"):
        load(GENES.to_csv(), labels="kinds.txt")
    for sheet, message in ((SHEET[1:], "but not S-0"), (pd.concat([SHEET, SHEET[3:4]]), "'S-3' twice")):
        sheet.to_csv("sheet.csv", index=False)
        with pytest.raises(UserError, match=message):
            load(GENES.to_csv(), transpose=True, labels="sheet.csv")


@pytest.mark.parametrize(
    ("in_data", "in_labels"),
    [(np.arange(ROWS) * 7 + 101,) * 2, ([f"0{n + 101}" for n in range(ROWS)], np.arange(ROWS) + 101),
     ([f"S{n % 10}" for n in range(ROWS)],) * 2],
)  # fmt: skip
def test_a_column_that_both_files_have_joins_them(load, in_data, in_labels):
    sheet = pd.DataFrame({"patient": in_labels, "kind": TREES.kind})
    sheet.drop_duplicates().sample(frac=1, random_state=0).to_csv("sheet.csv", index=False)
    content = TREES[list("abc")].assign(patient=in_data).to_csv(index=False)
    assert_trees(load(content, labels="sheet.csv", drop="patient"))


def test_labels_in_several_columns_of_an_array_are_refused(load):
    with pytest.raises(UserError, match="y has several columns"):
        load(saved(lambda file: np.savez(file, X=X > 0, y=np.eye(3)[np.arange(ROWS) % 3])))


def test_spss_codes_that_share_a_label_stay_apart_and_a_code_can_be_missing(load, tmp_path):
    labels = {"a": {0: "Disagree", 1: ".", 2: ".", 3: "", 4: "Refused"}}
    pyreadstat.write_sav(TREES.assign(a=np.arange(ROWS) % 5), tmp_path / "t", variable_value_labels=labels)
    assert load(tmp_path / "t", missing=[4]).sample.layout.categories == {"a": ["", "1 .", "2 .", "3", "Disagree"]}


@pytest.mark.parametrize(
    "content", ['{"columns": ["a", "b"], "data": [1, 2, 3]}', f'[{{"a": {10**400}, "y": 1}}]'], ids="ab"
)
def test_odd_json_is_refused(load, content):
    with pytest.raises(UserError, match=r"no table|not a finite number"):
        load(content)
