"""A long table whose numbers are kept as numbers gives what its text gives."""

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, read_data
from pipeline.data.readers import ReadOptions, long_tables, read_whole, source

ROWS = 1200


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_CELLS", 3000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: [f"{value:.5f}" for value in rng.normal(size=ROWS)] for name in "abc"})
    table["three"] = [f"{value:.3f}" for value in rng.uniform(1, 9, ROWS)]
    table["count"], table["code"] = rng.integers(50, size=ROWS).astype(str), np.resize(["007", "7", "08"], ROWS)
    table["key"], table["label"] = [f"{row}.50" for row in range(ROWS)], np.resize(["0", "1"], ROWS)
    table.loc[[5, 900], "b"], table.loc[1000, "c"], table.loc[7, "count"] = ["", "NA"], "n/a", ""
    table.to_csv(tmp_path / "long.csv", index=False)
    return tmp_path / "long.csv"


def test_it_gives_the_same_rows_in_less_memory(path, monkeypatch):
    as_text = read_data(path, row_id="key").dataset
    monkeypatch.setattr(long_tables, "LONG", 500)
    as_numbers = read_data(path, row_id="key").dataset
    np.testing.assert_array_equal(as_numbers.sample.X, as_text.sample.X)
    assert (as_numbers.sample.layout, as_numbers.warnings) == (as_text.sample.layout, as_text.warnings)
    assert (as_numbers.sample.names, as_numbers.sample.tags["key"][3]) == (["0", "1"], "3.50")
    table = read_whole(path, ReadOptions())
    assert [name for name in table.names if table[name].dtype != object] == ["b", "count", "key", "label"]


@pytest.mark.parametrize(("column", "cell"), [("b", "oops"), ("b", "1,5"), ("count", "12 kg")])
def test_a_late_slip_gets_the_same_message(path, monkeypatch, column, cell):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table.loc[1100, column] = cell
    table.to_csv(path, index=False)
    for rows in (10**6, 500):
        monkeypatch.setattr(long_tables, "LONG", rows)
        with pytest.raises(UserError, match=f"line 1102, column '{column}': '{cell}'"):
            read_data(path)
