"""Reading a wide table, up to a data set that is ready to fit, against pandas' `read_csv` alone."""

import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measurement import Work, print_header, print_row, seconds_of
from pipeline.data.kinds import vector_files
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import Instructions

ROWS, ROUNDS = 100, 3


def compare(widths: list[int]) -> None:
    print_header("Table", "Cells", "kernelsweep", "pandas", "Ratio", "Ratio to `low_memory=False`")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.csv")
        for width in widths:
            for cells, (values, notation) in _tables(width).items():
                frame = pd.DataFrame(values).add_prefix("gene").assign(kind=np.resize(["a", "b"], ROWS))
                frame.to_csv(path, index=False, na_rep="NA", **notation)
                contenders: list[Work] = [
                    partial(vector_files.load, "wide", path, ReadOptions(), Instructions()),
                    partial(pd.read_csv, path, **notation),
                    partial(pd.read_csv, path, low_memory=False, **notation),
                ]
                rounds = [[seconds_of(read) for read in contenders] for _ in range(ROUNDS)]
                ours, usual, fastest = map(statistics.median, zip(*rounds, strict=True))
                times = [f"{ours:.2f} s", f"{usual:.2f} s", f"{ours / usual:.2f}", f"{ours / fastest:.2f}"]
                print_row([f"{ROWS} × {width:,}", cells, *times])


def _tables(width: int) -> dict[str, tuple[Any, dict[str, str]]]:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, width)).round(4)
    with_gaps = np.where(rng.random(values.shape) < 0.05, np.nan, values)
    return {
        "decimals": (values, {}),
        "counts": (rng.poisson(20, values.shape), {}),
        "decimal commas, 5% missing": (with_gaps, {"sep": ";", "decimal": ","}),
    }
