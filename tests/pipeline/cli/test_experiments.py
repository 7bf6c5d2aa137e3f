"""Each ready-made experiment shows what it says."""

import numpy as np
import pytest

from pipeline import load_model
from pipeline.data.builtin import BUILTIN

MOONS = BUILTIN["moons"]().sample


def training_errors(folder):
    return int((load_model(folder).predict(MOONS.X) != MOONS.classes[MOONS.y]).sum())


@pytest.mark.slow
def test_circles_lift(command):
    results = command("experiment=circles_lift", "search.C=8", "cv.inner=2").results
    solved = {(result["dataset"]["name"], result["kernel"]): result["score"]["mean"] > 0.97 for result in results}
    assert len(solved) == 6
    assert [job for job in solved if not solved[job]] == [("circles", "linear")]


@pytest.mark.slow
def test_degree_ladder_with_a_typed_sweep_in_place_of_its_own(command):
    done = command("experiment=degree_ladder", "kernel.degree=1,3,9", "cv.inner=2")
    assert [result["final"]["params"]["degree"] for result in done.results] == [1, 3, 9]
    line, cubic, ninth = map(training_errors, done.folders)
    assert line > 2 * cubic >= 2 * ninth


@pytest.mark.slow
def test_sigma_range(command):
    done = command("experiment=sigma_range", "cv.inner=2")
    tiny, *_, huge = done.folders
    assert (done.results[0]["final"]["n_support"], training_errors(tiny)) == (300, 0)
    assert np.ptp(load_model(huge).decision_function(MOONS.X)) < 0.05
    assert np.argmax([result["score"]["mean"] for result in done.results]) == 2


@pytest.mark.slow
def test_hard_margin(command):
    done = command("experiment=hard_margin", "cv.inner=2")
    soft, hard = done.results
    assert training_errors(done.folders[0]) > training_errors(done.folders[1]) == 0
    assert soft["score"]["mean"] > hard["score"]["mean"] + 0.01
