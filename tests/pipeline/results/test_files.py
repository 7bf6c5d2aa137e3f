import json

import numpy as np
import pytest

from pipeline.kernels import RBF, Laplace
from pipeline.results import files


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =A1", "\t=A1", "'=A1"])
def test_a_formula_stays_text(text):
    assert files.escaped(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1", "+1", "+", "-", "--", "-1.5e-3", "a=b", "'tis", ""])
def test_other_text_is_unchanged(text):
    assert files.escaped(text) == text


def test_json_is_strict(tmp_path):
    files.write_json(tmp_path / "a.json", {"a": [float("nan"), 1.5], "b": float("inf")})
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": [None, 1.5], "b": None}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    files.write_text(tmp_path / "a", "old")
    with pytest.raises(ZeroDivisionError):
        files.write_csv(tmp_path / "a", ["x"], ([1 / n] for n in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_json_keeps_kernels_apart_and_takes_any_file_name(tmp_path):
    files.write_json(tmp_path / "a.json", {"caf\udce9.csv": [RBF(), Laplace(), np.float32("nan"), np.arange(2)]})
    assert json.loads((tmp_path / "a.json").read_text()) == {
        "caf\udce9.csv": [repr(RBF()), repr(Laplace()), None, [0, 1]]
    }
