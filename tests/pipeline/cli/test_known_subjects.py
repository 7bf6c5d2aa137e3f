import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("spelling", ["P{:03d}", "p{}", "P-{:04d}"])
def test_evaluate_leaves_out_the_studys_subjects_however_their_ids_are_written(spelling, command):
    rng = np.random.default_rng(0)

    def write(name, numbers, form):
        x = rng.normal(size=len(numbers)).round(9)
        ids = [form.format(number) for number in rng.permutation(numbers)]
        pd.DataFrame({"patient": ids, "x": x, "y": np.where(x > rng.normal(size=len(x)), "ill", "well")}).to_csv(
            name, index=False
        )

    write("study.csv", np.arange(1, 61), "P{:03d}")
    write("later.csv", np.arange(41, 91), spelling)
    study = command("dataset=file", "dataset.path=study.csv", "dataset.target=y", "kernel=linear", "search.C=1")
    assert study.status == 0, study.stderr
    done = command("evaluate", study.folders[0], "later.csv", "-o", "out")
    assert (done.status, json.loads(Path("out/evaluation.json").read_text())["rows"]) == (0, 30)
