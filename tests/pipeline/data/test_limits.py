"""A file beyond a limit is refused by its header or by a count of its lines, before its cells are read."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io

from pipeline import UserError
from pipeline.data import limits
from pipeline.data.readers import source


def header_alone(shape):
    """Reading the values would fail with another error."""
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return content.getvalue()


def test_an_array_is_refused_by_its_shape(load, tmp_path):
    (tmp_path / "y").write_text("a\nb\n")
    with pytest.raises(UserError, match="more than 900,000,000 values"):
        load(header_alone((30_001, 30_001)), name="gram", labels=str(tmp_path / "y"))
    with pytest.raises(UserError, match="more than 900,000,000 values"):
        load(header_alone((30_001, 30_001)), name="gram")
    with pytest.raises(UserError, match="more than 100,000,000 cells"):
        load(header_alone((30_001, 30_001)))
    with pytest.raises(UserError, match="more than 100,000 features"):
        load(header_alone((100_002, 3)), transpose=True)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("X.npy", header_alone((5_000_001, 2)))
    with pytest.raises(UserError, match="more than 5,000,000 rows"):
        load(tmp_path / "x.npz")


def test_matlab_and_stata_are_refused_by_their_headers(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 300)
    X, mat, dta = np.ones((301, 2)), io.BytesIO(), io.BytesIO()
    scipy.io.savemat(mat, {"X": X})
    pd.DataFrame(X, columns=["a", "b"]).to_stata(dta, write_index=False)
    monkeypatch.setattr("scipy.io.matlab.loadmat", None)
    monkeypatch.setattr("pipeline.data.readers.stats_files.table_of", None)
    for content in (mat, dta):
        with pytest.raises(UserError, match="more than 300 rows"):
            load(content.getvalue())


@pytest.mark.parametrize(
    ("start", "line", "broken"),
    [
        ("Title\na,b,y\n", '{0}.5,"two\nlines",{1}\n,,\n\n', "1,2,3,4,5\n"),
        ("", "{0}.5,7,{1}\n", "1,2,3,4,5\n"),
        ("@relation r\n@attribute a real\n@attribute y {0,1}\n@data\n", "{0}.5,{1}\n% a comment\n", "1,2,3\n"),
        ("# made up\n", "{1} 1:{0}.5\n", "1 2:1 1:1\n"),
        ("", '{{"a": {0}.5, "y": {1}}}\n', "{\n"),
    ],
    ids=["csv", "no header", "arff", "libsvm", "json lines"],
)
def test_rows_of_text_are_counted_first_and_exactly(load, monkeypatch, start, line, broken):
    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    monkeypatch.setattr(limits, "MAX_ROWS", 500)
    lines = [line.format(row // 2 % 7, row % 2) for row in range(500)]
    assert len(load(start + "".join(lines)).sample) == 500
    with pytest.raises(UserError, match="more than 500 rows"):  # Reading would stop at the broken line.
        load(start + "".join([*lines[:300], broken, *lines[300:]]))
