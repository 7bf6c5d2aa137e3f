"""The ensemble from the command line, and the preset that means it."""

import re

import numpy as np
import pandas as pd
import pytest

from pipeline import KernelSearchCV, load_model, read_data
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILE = ("dataset=file", "dataset.path=rows.csv", "cv.outer=3")


@pytest.fixture
def rows(command):
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    table = pd.DataFrame(rng.normal(size=(90, 4)).round(3), columns=list("abcd"))
    table["a"] += 2 * y
    table["ward"] = rng.choice(["north", "south", "west"], 90)
    table.loc[::11, "b"] = np.nan
    table.assign(outcome=np.where(y, "ill", "well")).to_csv("rows.csv", index=False)
    return table


@pytest.mark.slow
def test_the_preset_means_the_ensemble_everywhere_and_gives_way_to_what_is_typed(command, rows):
    done = command("-m", *FILE, "preset=none,accurate")
    assert [result["learner"] for result in done.results] == ["svm", "ensemble"]
    assert re.search(r"#1 [^|]*(preset=accurate|ensemble)", (done.sweeps[0] / "report.md").read_text())
    study = nested_cv(read_data("rows.csv"), preset="accurate", outer=3)
    pd.testing.assert_frame_equal(study.model.members, load_model(done.folders[1]).members, check_like=True)
    assert command("reproduce", study.save("outputs")).status == 0

    typed = load_model(command(*FILE, "preset=accurate", "kernel=linear").folders[-1])
    search = KernelSearchCV("linear", preset="accurate").fit(rows, np.arange(90) % 2)
    assert set(typed.members["kernel"]) == set(search.model_.members["kernel"]) == {"linear"}
