"""One random table, written in every format and notation, is the same data set and the same new rows."""

import bz2
import gzip
import lzma
import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import scipy.io

from pipeline.data.dataset import fingerprint
from pipeline.data.kinds import vector_files
from pipeline.data.kinds.batch import Remarks
from pipeline.data.readers import ReadOptions

TOWNS, KINDS = ["Oslo", "São Paulo", "a, b"], ["elm", "oak", "tilleul à"]


def random_table(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(25, 70)
    frame = pd.DataFrame(
        {
            "density": rng.integers(1001, 9999, rows) / 1000,
            "income": rng.integers(400, 3_000_000, rows) // 10 ** rng.integers(0, 3, rows) + 100,
            "dose": rng.normal(0, 10.0 ** rng.integers(0, 5), rows).round(2),
            "visits": rng.poisson(3, rows),
            "town": rng.permutation(np.resize(TOWNS, rows)),
        }
    )
    frame.loc[rng.integers(rows, size=3), "dose"] = np.nan
    return frame[rng.permutation(frame.columns)].assign(kind=rng.permutation(np.resize(KINDS, rows)))


def as_text(frame, mark, *, grouped=False, unit=""):
    forms = {"density": ".3f", "income": ",d" if grouped else "d", "dose": ",.2f" if grouped else ".2f"}
    marks = str.maketrans(".,", ",." if mark == "," else ".,")
    texts = {
        name: frame[name].map(f"{{:{form}}}".format, "ignore").str.translate(marks) for name, form in forms.items()
    }
    return frame.assign(**texts | {"dose": texts["dose"] + unit})


def write_arff(frame, path):
    kinds = {name: "{" + ",".join(map(repr, values)) + "}" for name, values in (("town", TOWNS), ("kind", KINDS))}
    header = "".join(f"@attribute {name} {kinds.get(name, 'numeric')}\n" for name in frame)
    rows = "".join(
        ",".join("?" if cell != cell else repr(cell) for cell in row) + "\n" for row in frame.itertuples(index=False)
    )
    path.write_text(f"@relation r\n{header}@data\n{rows}", "utf-8")


def write_coded(write):
    def run(frame, path):
        named = {"town": TOWNS, "kind": KINDS}
        codes = frame.assign(**{name: frame[name].map(values.index) for name, values in named.items()})
        write(codes, path, variable_value_labels={name: dict(enumerate(values)) for name, values in named.items()})

    return run


def write_sheet(frame, path, engine="openpyxl"):
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine=engine)


def columns_of(frame):
    return {name: np.array(column.tolist()) for name, column in frame.items()}


def write_npz(frame, path):
    with path.open("wb") as file:
        np.savez(file, **columns_of(frame))


def write_zip(frame, path):
    frame.to_csv(path.with_name("table.csv"), index=False)
    shutil.move(shutil.make_archive(path.with_name("packed"), "zip", path.parent, "table.csv"), path)


def write_csv(sep, mark, encoding="utf-8", **notation):
    return lambda frame, path: as_text(frame, mark, **notation).to_csv(path, sep=sep, index=False, encoding=encoding)


def write_packed(module):
    return lambda frame, path: path.write_bytes(module.compress(frame.to_csv(index=False).encode()))


WRITERS = {
    **{
        f"{sep!r} {mark!r} {notation}": write_csv(sep, mark, **notation)
        for sep in ",;\t|"
        for mark in ".,"
        for notation in ({}, {"grouped": True}, {"unit": " mg"})
    },
    **{
        encoding: write_csv(";", ",", encoding) for encoding in ("cp1252", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")
    },
    **{module.__name__: write_packed(module) for module in (gzip, bz2, lzma)},
    "zip": write_zip,
    "xlsx": write_sheet,
    "xlsx as text": lambda frame, path: write_sheet(as_text(frame, ",", grouped=True), path),
    "xlsx with a column of text": lambda frame, path: write_sheet(frame.assign(dose=as_text(frame, ",").dose), path),
    "ods": lambda frame, path: write_sheet(frame, path, "odf"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "parquet with categories": lambda frame, path: frame.convert_dtypes().astype({"town": "category"}).to_parquet(path),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "json lines": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "arff": write_arff,
    "spss": write_coded(pyreadstat.write_sav),
    "stata": write_coded(pyreadstat.write_dta),
    "npz": write_npz,
    "matlab": lambda frame, path: scipy.io.savemat(path, columns_of(frame), appendmat=False),
    "transposed": lambda frame, path: frame.T.to_csv(path, header=False),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_every_format_and_notation_gives_the_same_for_training_and_for_new_rows(load, seed, tmp_path):
    frame, path, prints = random_table(seed), tmp_path / "table", set()
    expected = frame.assign(town=frame.town.map(TOWNS.index)).iloc[:, :-1].to_numpy(dtype=float)
    for name, write in WRITERS.items():
        write(frame, path)
        sample = load(path, transpose=name == "transposed").sample
        np.testing.assert_array_equal(sample.X, expected, name)
        assert sample.classes[sample.y].tolist() == frame.kind.tolist(), name
        prints.add(fingerprint(sample))
    assert len(prints) == 1
    # Models from a plain file and from one with decimal commas and thousands, each with a unit.
    for trained in (write_csv(",", ".", unit=" mg"), write_csv(";", ",", grouped=True, unit=" mg")):
        trained(frame, path)
        layout = load(path).sample.layout
        for name, write in WRITERS.items():
            write(frame, path)
            options = ReadOptions(expected=layout.header, transpose=name == "transposed")
            (batch,) = vector_files.read_new(layout, path, options, Remarks.on(layout, None))
            np.testing.assert_array_equal(batch.X, expected, name)
