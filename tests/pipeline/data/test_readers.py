"""A table gives the same data set however it was saved, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from pipeline import UserError
from pipeline.data import limits
from pipeline.data.dataset import fingerprint
from pipeline.data.readers import source

COLOURS = ["bleu, pâle", "red", 'so "green"']
NAMES = ["length", "count", "colour", "Größe", "kind"]


def make_frame(seed, rows=40):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "length": rng.normal(0, 900, rows).round(2),
            "count": rng.integers(0, 9, rows),
            "colour": np.resize(COLOURS, rows),
            "Größe": rng.random(rows).round(4),
            "kind": rng.permutation(np.resize(["naïve", "-"], rows)),
        }
    )
    frame.loc[rng.integers(rows, size=3), "Größe"] = np.nan
    return frame


def assert_holds(dataset, frame):
    expected = frame.iloc[:, :-1].assign(colour=frame.colour.map(COLOURS.index))
    np.testing.assert_array_equal(dataset.sample.X, expected.to_numpy(dtype=float))
    assert dataset.sample.classes[dataset.sample.y].tolist() == frame.kind.tolist()
    assert list(dataset.sample.layout.categories.values()) == [COLOURS]


@st.composite
def saved_tables(draw):
    frame = make_frame(draw(st.integers(0, 1000)))
    separator, missing = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(["NA", "?", "n/a", "NaN", ""]))
    decimal, has_header = draw(st.sampled_from(".,")), draw(st.booleans())
    visible = separator != " "  # Between spaces, an empty cell cannot be seen.

    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return (missing or "NA" * (not visible)) if np.isnan(value) else str(value).replace(".", decimal)

    rows = [NAMES] * has_header + [[cell(value) for value in row] for row in frame.itertuples(index=False)]
    if visible and draw(st.booleans()):
        rows = [[f" {cell}  " for cell in row] for row in rows]
    if visible and draw(st.booleans()):
        rows = [["", *row[:2], "", *row[2:], ""] for row in rows]
    blank = [""] * len(rows[0]) if visible and draw(st.booleans()) else []
    for position in draw(st.lists(st.integers(0, len(rows)), max_size=3)):
        rows.insert(position, blank)
    if draw(st.booleans()):
        rows = [["Measurements, spring 2024", *blank[1:]], blank, *rows]
    text = io.StringIO()
    quoting, ending = (
        draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])))
    return frame, gzip.compress(content) if draw(st.booleans()) else content, has_header


@pytest.mark.slow
@settings(max_examples=400)
@given(saved_tables())
def test_any_way_of_saving_a_table_reads_the_same(load, saved):
    frame, content, has_header = saved
    dataset = load(content)
    assert_holds(dataset, frame)
    assert dataset.sample.layout.features == (NAMES[:-1] if has_header else list("0123"))
    assert dataset.rows.tolist() == list(range(40))


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.one_of(st.binary(max_size=60), st.text('01a.,;"\n \t:{}@-', max_size=80)),
    st.sampled_from(["", "@relation r\n@attribute a real\n@attribute b {0,1}\n@data\n", "1 1:2\n0 2:1\n"]),
)
def test_nonsense_is_refused_or_read_but_never_crashes(load, content, start):
    try:
        dataset = load(start.encode() + (content if isinstance(content, bytes) else content.encode()))
    except UserError as error:
        assert len(str(error)) > 20
    else:
        assert dataset.sample.X.shape == (len(dataset.rows), len(dataset.sample.layout.features))


def as_arff(frame, sparse_rows):
    quoted = ",".join(f"'{colour}'" for colour in COLOURS)
    lines = ["% made up", "@RELATION r", "@attribute length REAL", "@attribute count integer"]
    lines += [f"@attribute colour {{{quoted}}}", "@attribute 'Größe' numeric", "@attribute kind {-, naïve}", "@data"]
    for length, count, colour, size, kind in frame.itertuples(index=False):
        cells = [length, count, f"'{colour}'", "?" if np.isnan(size) else size, kind]
        zeros = [0, 0, f"'{COLOURS[0]}'", 0, "-"]
        entries = ", ".join(f"{i} {cell}" for i, cell in enumerate(cells) if cell != zeros[i])
        lines.append(f"{{{entries}}}" if sparse_rows else " , ".join(map(str, cells)))
    return "\n".join(lines).encode()


def as_xlsx(frame, **sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for name, table in {"data": frame, **sheets}.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
        writer.book["data"]["A1"] = "A title"
    return content.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "save",
    [
        as_xlsx,
        lambda frame: frame.to_parquet(),
        lambda frame: as_arff(frame, False),
        lambda frame: as_arff(frame, True),
    ],
)
def test_every_format_gives_the_same_data_in_any_number_of_chunks(load, save, pack, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    frame = make_frame(0, rows=450)
    dataset = load(pack(save(frame)), target="KIND")
    assert_holds(dataset, frame)
    assert fingerprint(dataset.sample) == fingerprint(load(frame.to_csv(index=False)).sample)


def test_several_sheets_need_a_choice(load):
    workbook = as_xlsx(make_frame(0), Later=make_frame(1))
    with pytest.raises(UserError, match=r"data, Later.*dataset\.sheet"):
        load(workbook)
    assert_holds(load(workbook, sheet="later"), make_frame(1))


@pytest.mark.parametrize(("density", "zero_based"), [(0.1, False), (0.1, True), (0.9, False)])
def test_libsvm_stays_sparse_where_that_pays(load, density, zero_based):
    X, content = sparse.random(300, 30, density, random_state=0).toarray().round(5), io.BytesIO()
    dump_svmlight_file(X, np.resize([1, -1], 300), content, zero_based=zero_based, comment="made up")
    sample = load(content.getvalue().replace(b"\n1 ", b"\n+1 ").replace(b"\n", b"\r\n")).sample
    assert (sparse.issparse(sample.X), sample.names) == (density < 0.25, ["-1", "+1"])
    np.testing.assert_allclose(sparse.csr_matrix(sample.X).toarray(), X)


def test_an_unclosed_quote_in_a_tab_separated_file_loses_no_row(load):
    notes = ['"oops', "fine", 'inch"', "fine"]
    dataset = load("x\tnote\ty\n" + "".join(f"{i}.5\t{notes[i % 4]}\t{i % 2}\n" for i in range(40)))
    assert len(dataset.sample) == 40


@pytest.mark.parametrize("header", ["0,1,2,3,4", "400,410,420,430,label", '"a","b","c","y"'])
def test_headers_that_look_like_data_or_lack_a_cell(load, header):
    rows = [f"{i + 1},{i % 7}.5,{i % 5}.5,{i % 3}.5,{i % 2}" for i in range(30)]
    dataset = load("\n".join([header, *rows]))
    assert (len(dataset.sample), dataset.sample.names, list(dataset.left_out.values())) == (
        30,
        ["0", "1"],
        ["row numbers"],
    )


def table(first_rows, header="a,b,y\n"):
    return header + first_rows + "".join(f"{i % 13}.25,{i * i % 17},{i % 2}\n" for i in range(60))


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (table("1.5,2,0\n1.5,oops,1\n"), "line 3, column 'b': 'oops'", {"missing": "oops"}),
        (table("1.5,oops,1\n"), "dataset.categorical", {"categorical": "b"}),
        (table("1.5,inf,1\n"), "line 2, column 'b': 'inf' is not a finite number", {"drop": 1}),
        (table("oops,2,1\n", header=""), "dataset.header", {"header": True}),
        (table("1,5,2,0\n"), "line 2 has 4 cells", None),
        (table("", header="a,y\n"), "line 2 has 3 cells where the table has 2", None),
        (table("1.5,0\n"), "line 2 has 2 cells", None),
        (table('1.5,2,0\n1.5,"2\n'), "line 3: a quotation mark", None),
        ("a;y\n" + "".join(f"{i + 1},{i % 7}00;{i % 2}\n" for i in range(20)), "dataset.decimal", {"decimal": "comma"}),
        ("a;b;y\n" + "".join(f"{i},5;{i % 3}.5;{i % 2}\n" for i in range(20)), "decimal mark", None),
        ("a,y\n" + "".join(f"({i}.50),{i % 2}\n" for i in range(30)), r"'\(0.50\)' stands in a column of", None),
        (table("").replace(",", ":"), "dataset.separator", {"separator": ":"}),
        (b"\xff\xfe" + "a,y\n1,0".encode("utf-16-le") + b"\x00\xd8", "dataset.encoding", None),
        (gzip.compress(table("").encode(), mtime=0)[:-20], "incomplete archive", None),
        (make_frame(0).to_parquet()[:-20], "incomplete Parquet", None),
        (as_xlsx(make_frame(0))[:-50], "incomplete archive or workbook", None),
        ("1 1:0.5 2:1\n0 1:1 2:1\n1 3:1 2:1\n", "line 3: after the label", None),
        ("1 1:0.5 2:1\n0 1:1 2:nan\n", "line 2, feature 2: nan", None),
        ("a,b,y\n", "no data rows", None),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "none of the formats", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubtful_file_is_refused_with_its_cause(load, content, message, remedy):
    with pytest.raises(UserError, match=message):
        load(content)
    if remedy:
        assert load(content, **remedy).sample.names == ["0", "1"]


def test_a_file_beyond_the_limit_is_refused_without_reading_on(load, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    monkeypatch.setattr(limits, "MAX_ROWS", 300)
    with pytest.raises(UserError, match="more than 300 rows"):
        load(table("") + "1,2,0\n" * 1000 + "a line that would be an error,,,,x\n")
