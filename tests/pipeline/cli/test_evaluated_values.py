"""A file for `evaluate` may have what the training file lacked: a code for no value, and a row of totals."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.slow
def test_evaluate_asks_about_a_code_and_leaves_out_totals(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(10, 1, (120, 2)), columns=["a", "b"])
    frame = frame.assign(y=frame.a + rng.normal(0, 0.5, 120)).round(3)
    frame[:60].to_csv("train.csv", index=False)
    new = frame[60:].copy()
    new.loc[:63, "y"] = -999
    new.loc[120] = new.sum()
    new.to_csv("new.csv", index=False)
    (sweep,) = command("dataset=file", "dataset.path=train.csv", "learner=ridge", "cv.repeats=1").sweeps
    asked = command("evaluate", sweep, "new.csv", "-o", "val")
    assert asked.status == 2 and "'y' has -999 in 4 rows" in asked.stderr and not Path("val").exists()
    done = command("evaluate", sweep, "new.csv", "-o", "val", "dataset.missing=[-999]")
    result = json.loads(Path("val/evaluation.json").read_text())
    assert (result["rows"], result["score"]["mean"] < 0.7) == (56, True)
    assert "1 row of totals" in done.stdout + done.stderr
    assert command("evaluate", sweep, "new.csv", "-o", "all", "dataset.not_missing=[-999]").status != 2
    assert json.loads(Path("all/evaluation.json").read_text())["rows"] == 60
