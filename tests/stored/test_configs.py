"""A stored config does not follow later changes of the defaults."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from pipeline.cli.main import run
from pipeline.config import Config
from pipeline.kernels import RBF
from pipeline.kernels.families import automatic
from pipeline.learners.logistic import Logistic
from pipeline.results.run_folder import RunFolder
from pipeline.results.stored_config import EARLIER_GRIDS, WHEN_ABSENT
from pipeline.results.sweep_folder import SweepFolder

HERE = Path(__file__).parent
QUICK = ["dataset=moons", "cv.outer=2", "cv.inner=2"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sweep_of(number):
    (path,) = (HERE / str(number)).glob("outputs/sweeps/*")
    return SweepFolder(path)


def test_every_key_that_the_first_release_lacked_is_null_or_has_its_earlier_meaning_written_down():
    content = yaml.safe_load((sweep_of(1).run(0).path / "config.yaml").read_text())
    known = {*content, *(f"{key}.{name}" for key, part in content.items() if isinstance(part, dict) for name in part)}
    later = {key for key, default in Config().flat().items() if key not in known and default is not None}
    assert later - WHEN_ABSENT.keys() == set()
    assert WHEN_ABSENT.keys() <= Config().flat().keys() - known


@pytest.mark.parametrize("number", [1, 2])
def test_a_sweep_and_its_runs_get_the_released_grids(number):
    sweep = sweep_of(number)
    for config in (sweep.manifest.jobs[0].config, sweep.run(0).config()):
        assert (config.default_grids, config.preprocess.as_given) == (EARLIER_GRIDS, False)


def test_those_are_the_grids_that_were_released():
    scales, kinds = "scale=[0.125, 0.25, 0.5, 1.0, 2.0, 4.0]", ("vectors", "strings", "graphs", "sets")
    assert [repr(kernel) for kind in kinds for kernel in automatic(kind, grids=EARLIER_GRIDS)] == [
        "Linear()",
        "Polynomial(degree=[2, 3, 4], offset=[0.0, 1.0])",
        f"RBF({scales})",
        f"RationalQuadratic({scales})",
        "Spectrum(k=[2, 3, 4, 5]).normalised()",
        "Subsequence(k=[2, 3, 4], decay=0.5).normalised()",
        "WeisfeilerLehman(h=[1, 2, 3, 4, 5]).normalised()",
        "ShortestPath().normalised()",
        f"MeanEmbedding(RBF({scales})).normalised()",
        "EmbeddingRBF(RBF(scale=[0.5, 1.0, 2.0]), scale=[0.5, 1.0, 2.0])",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [["kernel=auto", "search.C=1"], ["kernel=composite", "search.C=1"], ["learner=logistic"]]
)
def test_a_run_is_resumed_and_reproduced_with_its_own_grids_after_the_defaults_change(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run([*QUICK, *words]) == 0
    (sweep,) = Path("outputs/sweeps").iterdir()
    (folder,) = sweep.glob("0-*")
    before = (folder / "search.csv").read_text()

    monkeypatch.setattr(RBF, "default_grid", {"scale": (3, 5)})
    monkeypatch.setattr(RBF, "automatic", False)
    monkeypatch.setattr(Logistic, "default_grid", {"C": [7.0]})
    assert run(["reproduce", str(sweep)]) == 0
    shutil.rmtree(folder)
    assert run(["resume", str(sweep)]) == 0
    assert (folder / "search.csv").read_text() == before

    assert run([*QUICK, *words, "output_dir=new"]) == 0
    (new,) = Path().glob("new/sweeps/*/0-*")
    assert RunFolder(new).config().default_grids != RunFolder(folder).config().default_grids
    assert json.loads((new / "result.json").read_text())["fits"] < RunFolder(folder).record().fits
