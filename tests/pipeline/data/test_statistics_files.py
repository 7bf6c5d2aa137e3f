"""The files of SPSS, Stata, SAS, R and MATLAB, and Feather."""

import datetime
import io
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import scipy.io
from rdata.conversion import convert_python_to_r_data
from rdata.conversion.to_r import ConverterFromPythonToR
from rdata.unparser import unparse_data
from scipy import sparse

from pipeline import UserError, read_data
from pipeline.data.dataset import fingerprint

ROWS = 60
rng = np.random.default_rng(0)
PATIENTS = pd.DataFrame(
    {"age": rng.integers(30, 80, ROWS) + 0.0, "chol": rng.normal(5, 1, ROWS).round(1), "sick": ["no", "yes"] * 30}
)
X, Y = PATIENTS[["age", "chol"]].to_numpy(), np.arange(ROWS) % 2
DAYS = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.permutation(3000)[:ROWS], "D")
FILE = Path("table")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_sas7bdat(frame, path, variable_format=None):
    """No library writes it. A header, a page that describes the columns, and a page of rows of 8-byte cells."""
    size, width, text = 4096, frame.shape[1], bytearray(8)

    def stored(word):
        text.extend(word.encode().ljust(12))
        return struct.pack("<3H", 0, len(text) - 12, len(word))

    def part(signature, length, *fields):
        content = bytearray(struct.pack("<I", signature).ljust(length, b"\0"))
        for offset, value in fields:
            content[offset : offset + len(value)] = value
        return bytes(content)

    def listed(signature, body):
        return part(signature, 20 + len(body), (4, struct.pack("<H", 8 + len(body))), (12, body))

    names = b"".join(stored(name) + b"\0\0" for name in frame)
    formats = [part(0xFFFFFBFE, 52, (34, stored((variable_format or {}).get(name, "")))) for name in frame]
    kinds = [1 if dtype.kind == "f" else 2 for dtype in frame.dtypes]
    parts = [
        part(0xF7F7F7F7, 480, (20, struct.pack("<2I", 8 * width, len(frame)))),
        part(0xF6F6F6F6, 12, (4, struct.pack("<I", width))),
        listed(0xFFFFFFFD, bytes(text[8:])),
        listed(0xFFFFFFFF, names),
        listed(0xFFFFFFFC, b"".join(struct.pack("<2IHBx", 8 * at, 8, 0, kind) for at, kind in enumerate(kinds))),
        *formats,
    ]
    starts = 24 + 12 * len(parts) + np.cumsum([0, *map(len, parts[:-1])])
    pointers = b"".join(struct.pack("<2I4x", start, len(one)) for start, one in zip(starts, parts, strict=True))
    cells = [struct.pack("<d", c) if isinstance(c, float) else c.encode().ljust(8) for c in frame.to_numpy().flat]
    magic = bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
    header = [(12, magic), (32, b"\x22\0\0\x22\0\x01"), (70, b"\x14"), (196, struct.pack("<3I", size, size, 2))]
    pages = [
        part(0, size, *header, (216, b"9.0401M6")),
        part(0, size, (20, struct.pack("<H", len(parts))), (24, pointers + b"".join(parts))),
        part(0, size, (16, struct.pack("<2H", 0x100, len(frame))), (24, b"".join(cells))),
    ]
    path.write_bytes(b"".join(pages))


class ToR(ConverterFromPythonToR):
    def convert_to_r_object(self, data):
        return data if isinstance(data, rdata.parser.RObject) else super().convert_to_r_object(data)


def r_object(values, **attributes):
    found = ToR().convert_to_r_object(values)
    found.attributes = ToR().convert_to_r_attributes(attributes)
    found.info.attributes, found.info.object = True, "class" in attributes
    return found


def as_rds(r_value):
    return unparse_data(replace(convert_python_to_r_data(0), object=r_value))


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: rdata.write_rds(path, frame),
        lambda frame, path: rdata.write_rds(path, frame, file_format="ascii", compression=None, format_version=2),
        lambda frame, path: rdata.write_rda(path, {"patients": frame, "seed": np.arange(3)}, compression="xz"),
        lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
        lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=8),
        write_sas7bdat,
        lambda frame, path: frame.to_feather(path),
    ],
    ids=["rds", "rds as text", "RData", "xpt 5", "xpt 8", "sas7bdat", "feather"],
)
def test_a_table_reads_as_its_csv_does_and_damage_is_named(load, write):
    frame = PATIENTS.assign(chol=[np.nan, *PATIENTS.chol[1:]]).astype({"sick": object})
    write(frame, FILE)
    sample = load(FILE, target="sick").sample
    assert (len(sample), sample.layout.features) == (ROWS, ["age", "chol"])
    assert fingerprint(sample) == fingerprint(load(frame.to_csv(index=False)).sample)
    with pytest.raises(UserError, match=r"damaged|Cannot read"):
        load(FILE.read_bytes()[:200])


def test_two_data_sets_in_a_transport_file_are_not_read_as_one(load):
    pyreadstat.write_xport(PATIENTS, FILE)
    with pytest.raises(UserError, match="holds several data sets"):
        load(FILE.read_bytes() + FILE.read_bytes()[240:])


def test_rs_classes_of_columns(load):
    days = (DAYS - pd.Timestamp(0)).days.to_numpy(float)
    codes = np.ma.array(np.arange(ROWS) % 3 + 1, mask=np.arange(ROWS) == 0, dtype=np.int32, fill_value=-(2**31))
    arms = r_object(np.array([1.0, 2.0]), names=np.array(["placebo", "drug"]))
    columns = {
        "day": r_object(days, **{"class": "Date"}),
        "seen": r_object(days * 86400, **{"class": np.array(["POSIXct", "POSIXt"])}),
        "stay": r_object(Y + 1.0, **{"class": "difftime", "units": "hours"}),
        "visits": codes,
        "big": r_object((Y + 2**34).view(float), **{"class": "integer64"}),
        "spectrum": r_object(X.ravel("F"), dim=np.array(X.shape, np.int32), **{"class": "AsIs"}),
        "zip": r_object(codes, levels=np.array(["10115", "20095", "80331"]), **{"class": "factor"}),
        "arm": r_object(Y + 1.0, labels=arms, **{"class": np.array(["haven_labelled", "vctrs_vctr", "double"])}),
        "sick": np.arange(ROWS) % 4 < 2,
    }
    tibble = {"names": np.array(list(columns)), "class": np.array(["tbl_df", "tbl", "data.frame"])}
    dataset = load(as_rds(r_object(list(columns.values()), **tibble)), time="day")
    sample = dataset.sample
    assert (dataset.left_out, sample.times.tolist()) == ({"seen": "dates"}, (days * 86400).tolist())
    assert sample.layout.categories == {"zip": ["", "10115", "20095", "80331"], "arm": ["drug", "placebo"]}
    np.testing.assert_array_equal(sample.X[:2, :5], [[3600, np.nan, 2**34, *X[0]], [7200, 2, 2**34 + 1, *X[1]]])


def test_an_r_workspace_with_several_tables_or_with_a_matrix_and_labels(load):
    frame = PATIENTS.astype({"sick": object})
    rdata.write_rda(FILE, {"first": frame, "doses": frame[["age", "chol"]], "second": frame[:40]})
    with pytest.raises(UserError, match=r"several tables: first, second\. Choose with dataset\.sheet"):
        load(FILE, target="sick")
    assert len(load(FILE, sheet="second").sample) == 40
    rdata.write_rda(FILE, {"colon": {"x": X, "y": pd.Categorical(frame.sick)}})
    sample = load(FILE).sample
    assert (sample.X.tolist(), sample.labels.tolist()) == (X.tolist(), frame.sick.tolist())


def test_an_r_matrix_of_genes_is_joined_to_its_labels_by_its_names(load):
    names = [f"S{row}" for row in range(ROWS)]
    axes = [np.array(["TP53", "MYC"]), np.array(names)]
    matrix = r_object(X.ravel(), dim=np.array([2, ROWS], np.int32), dimnames=axes)
    PATIENTS.assign(sample=names)[["sample", "sick"]][::-1].to_csv("sheet.csv", index=False)
    sample = load(as_rds(matrix), transpose=True, labels="sheet.csv").sample
    assert (sample.layout.features, sample.X.tolist(), sample.y.tolist()) == (["TP53", "MYC"], X.tolist(), Y.tolist())


def test_objects_beside_the_table_need_not_be_readable(load):
    broken = r_object([0], **{"class": "factor"})
    data = convert_python_to_r_data({"broken": 0, "patients": PATIENTS.astype({"sick": object})}, file_type="rda")
    data.object.value = broken, data.object.value[1]
    assert load(unparse_data(data, file_type="rda")).sample.X.tolist() == X.tolist()


def test_an_r_column_is_not_lost_to_its_namesake(load):
    frame = r_object([*X.T, Y + 0.0], names=np.array(["a", "a", "y"]), **{"class": "data.frame"})
    with pytest.raises(UserError, match="several columns called 'a'"):
        load(as_rds(frame))


def test_an_r_file_without_a_table(load):
    rdata.write_rds(FILE, {"call": "lm", "coefficients": np.ones(3)})
    with pytest.raises(UserError, match="holds no data frame or matrix"):
        load(FILE)


# Value labels

ARMS = {"arm": {1: "placebo", 2: "drug"}}
TRIAL = PATIENTS.assign(arm=np.arange(ROWS) // 2 % 2 + 1)


@pytest.mark.parametrize("strays", [[9], [7, 8, 9]])
def test_an_unlabelled_code_is_unseen_in_its_own_row_alone(load, strays):
    pyreadstat.write_dta(TRIAL, FILE, variable_value_labels=ARMS)
    pyreadstat.write_dta(TRIAL.assign(arm=[*strays, *TRIAL.arm[len(strays) :]]), "new", variable_value_labels=ARMS)
    dataset = load(FILE, target="sick", test_path="new")
    assert dataset.test.X[:, 2].tolist() == [-1] * len(strays) + dataset.sample.X[len(strays) :, 2].tolist()


def test_a_stray_code_does_not_make_categories_numbers_and_codes_match_labels(load):
    pyreadstat.write_dta(TRIAL.assign(arm=[9, *TRIAL.arm[1:]]), FILE, variable_value_labels=ARMS)
    assert load(FILE, target="sick").sample.layout.categories == {"arm": ["9", "drug", "placebo"]}
    dataset = load(TRIAL.to_csv(index=False), target="sick", categorical="arm", test_path=str(FILE))
    assert dataset.test.X[1:, 2].tolist() == dataset.sample.X[1:, 2].tolist()


@pytest.mark.parametrize(("code", "label"), [(9, "keine Angabe"), (-1, "filtro"), (6, "Refused")])
def test_a_labelled_code_among_numbers_is_a_question_and_missing_in_its_own_column_alone(code, label):
    frame = PATIENTS.assign(pain=[code] * 3 + [*np.arange(ROWS - 3) % 5 + 1], change=np.arange(ROWS) % 13 - 2)
    pyreadstat.write_sav(frame, FILE, variable_value_labels={"pain": {1: "none", 5: "worst", code: label}})
    with pytest.raises(UserError, match=rf"(?s)^Among numbers, {code} in 'pain'.*=\['{label}'\].*=\[{code}\]\.$"):
        read_data(FILE, target="sick")
    assert read_data(FILE, target="sick", missing=[label]).X.isna().sum().tolist() == [0, 0, 3, 0]
    assert read_data(FILE, target="sick", not_missing=[code]).X.pain[0] == code
    assert read_data(FILE, target="sick", drop="pain").X.shape == (ROWS, 3)
    for task in ("regression", "classification"):
        with pytest.raises(UserError, match=f"has the label '{label}'"):
            read_data(FILE, target="pain", task=task)
        assert len(read_data(FILE, target="pain", task=task, missing=[label]).y) == ROWS - 3


@pytest.mark.parametrize(
    "labels",
    [
        {1: "never", 7: "always"},
        {-3: "left", 0: "centre", 3: "right"},
        {1: "low", 3: "high"},
        {89: "89 or older", 81: "up to 81"},
    ],
)
def test_a_scale_with_labelled_ends_is_numbers(labels):
    scale = np.resize(range(min(labels), max(labels) + 1), ROWS)
    pyreadstat.write_sav(PATIENTS.assign(scale=scale), FILE, variable_value_labels={"scale": labels})
    assert read_data(FILE, target="sick").X.scale.tolist() == scale.tolist()


def test_what_spss_calls_nominal_by_itself_reads_as_in_csv(load):
    frame = PATIENTS.assign(
        temp=["N/A", *(f"{one:.1f}" for one in rng.integers(36, 44, ROWS - 1) / 2)],
        school=np.arange(ROWS) % 18 + 0.0,
        sick=["", *PATIENTS.sick[1:]],
    )
    pyreadstat.write_sav(frame, FILE, variable_measure=dict.fromkeys(["temp", "school", "sick"], "nominal"))
    dataset = load(FILE, target="sick")
    assert (dataset.sample.layout.categories, "SPSS calls school nominal" in dataset.notes[0]) == ({}, True)
    assert fingerprint(dataset.sample) == fingerprint(load(frame.to_csv(index=False), target="sick").sample)


# Dates

SINCE_1960 = (DAYS - pd.Timestamp("1960-01-01")).days.to_numpy(float)
SPSS_SECONDS = np.array([(day.date() - datetime.date(1582, 10, 14)).total_seconds() for day in DAYS])


@pytest.mark.parametrize(
    ("write", "display", "counts", "period"),
    [
        (pyreadstat.write_dta, "%td", SINCE_1960, "D"),
        (pyreadstat.write_dta, "%tdnn/dd/CCYY", SINCE_1960, "D"),
        (pyreadstat.write_dta, "%dD_m_Y", SINCE_1960, "D"),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM:SS", SINCE_1960 * 86_400_000, "D"),
        (pyreadstat.write_dta, "%tm", (DAYS.year - 1960) * 12.0 + DAYS.month - 1, "M"),
        (pyreadstat.write_dta, "%tq", (DAYS.year - 1960) * 4.0 + DAYS.quarter - 1, "Q"),
        (pyreadstat.write_sav, "MOYR8", SPSS_SECONDS, "D"),
        (pyreadstat.write_sav, "DATETIME23.2", SPSS_SECONDS, "D"),
        (pyreadstat.write_xport, "YYMMDD10.", SINCE_1960, "D"),
        (write_sas7bdat, "E8601DT", SINCE_1960 * 86_400, "D"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_are_known_by_their_display_format(load, write, display, counts, period):
    write(PATIENTS.assign(seen=counts), FILE, variable_format={"seen": display})
    assert load(FILE, target="sick").left_out == {"seen": "dates"}
    expected = [day.timestamp() for day in DAYS.to_period(period).start_time]
    assert load(FILE, target="sick", time="seen").sample.times.tolist() == expected


def test_a_date_beyond_the_calendar_and_a_duration(load):
    pyreadstat.write_dta(PATIENTS.assign(seen=[99_999_999, *SINCE_1960[1:]]), FILE, variable_format={"seen": "%td"})
    assert load(FILE, target="sick").left_out == {"seen": "dates"}
    with pytest.raises(UserError, match=r"row 1, column 'seen': .* not '99999999'"):
        load(FILE, target="sick", time="seen")
    frame = PATIENTS.assign(stay=X[:, 0] * 3600, run=X[:, 0] * 3600, woke=X[:, 0] * 600)
    pyreadstat.write_sav(frame, FILE, variable_format={"stay": "DTIME12", "run": "TIME8", "woke": "TIME8"})
    dataset = load(FILE, target="sick")
    assert (dataset.sample.X[0, 2:].tolist(), dataset.left_out) == ([X[0, 0] * 3600] * 2, {"woke": "dates"})


# Odd files


@pytest.mark.parametrize(
    ("town", "actual", "given"),
    [("Västra", "cp1252", None), ("Västra", "cp1252", "latin-1"), ("Москва", "cp1251", "windows_1251")],
)
def test_a_sav_that_wrongly_claims_utf_8(load, town, actual, given):
    pyreadstat.write_sav(PATIENTS.assign(town=np.resize(["######", "Lund", "Lund"], ROWS)), FILE)
    dataset = load(FILE.read_bytes().replace(b"######", town.encode(actual)), target="sick", encoding=given)
    assert dataset.sample.layout.categories == {"town": ["Lund", town]}
    assert any("Windows-1252" in note for note in dataset.notes) == (given is None)


def test_statas_unused_fourth_byte_may_be_anything(load):
    PATIENTS.to_stata(FILE, write_index=False, version=114)
    content = FILE.read_bytes()
    assert load(content[:3] + b"\x01" + content[4:]).sample.X.tolist() == X.tolist()


def as_mat(arrays, **options):
    scipy.io.savemat(content := io.BytesIO(), arrays, **options)
    return content.getvalue()


def test_labels_of_any_shape_and_matlabs_version_4(load):
    np.savez("arrays.npz", X=X, y=Y.reshape(-1, 1, 1).astype(">i4"))
    files = [as_mat({"X": X, "y": sparse.csc_matrix(Y[:, None] + 0.0)}), as_mat({"X": X, "y": Y + 0.0}, format="4")]
    for content in (Path("arrays.npz"), *files):
        sample = load(content).sample
        assert (sample.X.tolist(), sample.y.tolist()) == (X.tolist(), Y.tolist())


def categorical(name):
    """As MATLAB stores an object: its name, its system and class, and an array that points to its content."""

    def element(kind, content):
        return struct.pack("<2I", kind, len(content)) + content + bytes(-len(content) % 8)

    words = b"".join(element(1, word.encode()) for word in (name, "MCOS", "categorical"))
    return element(14, element(6, struct.pack("<2I", 17, 0)) + words + as_mat({"x": np.ones(6, np.uint32)})[128:])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (as_mat({"X": X}) + categorical("y"), "y is a MATLAB categorical object"),
        (as_mat({"X": X}) + categorical("species"), "species is a MATLAB categorical object"),
        (as_mat({"X": X, "y": {"sick": Y}}), "y is a struct"),
        (as_mat({"X": X, "sick": Y[1:]}), "sick is int64 of shape 1 × 59"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_last_feature_never_stands_in_for_labels_that_cannot_be_read(load, content, reason):
    with pytest.raises(UserError, match=rf"(?s){reason}.*dataset\.target=-1"):
        load(content)
    assert load(content, target=-1).sample.X.tolist() == X[:, :1].tolist()
