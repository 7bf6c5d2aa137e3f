"""The promises to the users of each release. `make gate` has the releases make their studies first.

What they stored opens whole and predicts the same, what they left unfinished finishes, and their manuals' programs run.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest

from pipeline import load_study
from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.cli.main import COMMANDS, run
from pipeline.comparison.differences import beyond_tolerance
from pipeline.results.run import read_sources
from pipeline.tracking.store import open_store
from tests.quick import leave_plots_blank

MADE = Path(os.environ.get("KERNELSWEEP_GATE", "nowhere")).resolve()
INDEX = {path.parts[-3]: json.loads(path.read_text()) for path in sorted(MADE.glob("*/studies/index.json"))}
TRUSTED = [
    "own_kernel.laplace",
    "own_code.first_columns",
    "sklearn.preprocessing.Normalizer",
]
TRUST = [word for name in TRUSTED for word in ("--trust", name)]
INTERVALS = ["score_low", "score_high", "difference_error", "p", "p_adjusted", "p_equivalent"]
# The tests of launchers, clusters and servers run such commands with what they need.
NEEDS_MORE = ("hydra/launcher=", "cluster.scheduler=", "tracking.uri=")
# Commands that now stop, with the step that CHANGELOG.md gives for them.
UPGRADES = {
    # The file that stands for another site holds the very rows of the study.
    "evaluate outputs/sweeps/SWEEP/RUN other_site.csv -o validation": "dataset.test_overlap=keep",
    # The tutorial's first try, with a column that gives the label away.
    "dataset=file dataset.path=clinic.csv dataset.target=outcome": "dataset.keep=days_in_ward",
}

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif("KERNELSWEEP_GATE" not in os.environ, reason="needs the studies that `make gate` runs"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def each(kind):
    return pytest.mark.parametrize(("release", "name"), [(one, name) for one in INDEX for name in INDEX[one][kind]])


@pytest.fixture
def blank_plots(monkeypatch):
    """Drawing takes most of a small study's time."""
    leave_plots_blank(monkeypatch)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """One serves all tests of a release's studies, since each has a sweep to itself."""
    return tmp_path_factory.mktemp("moved")


@pytest.fixture
def in_a_copy(release, copies, monkeypatch):
    if not (copies / release).exists():
        shutil.copytree(MADE / release / "studies", copies / release)
    monkeypatch.chdir(copies / release)
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    monkeypatch.setenv("KERNELSWEEP_TRUST", ",".join(TRUSTED))


def folders(sweep):
    return [path.parent for path in sorted(Path(sweep).glob("*/result.json"))]


def records(sweep):
    return [json.loads((folder / "result.json").read_text()) for folder in folders(sweep)]


def searched(sweep):
    """By run: how many candidates it tried, and its grids."""
    frames = (load_study(folder, TRUSTED).to_frame("candidates") for folder in folders(sweep))
    return [len(frame) for frame in frames], [
        [grid["python"] for grid in record["kernel_grid"]] + [record.get("grid") or {}] for record in records(sweep)
    ]


def store():
    return open_store(Path("outputs").resolve(), None).client()


def assert_tracked(sweep):
    client = store()
    for record in records(sweep):
        tracked = client.get_run(record["mlflow_run_id"])
        assert (tracked.info.status, tracked.data.metrics["score"]) == ("FINISHED", record["score"]["mean"])
        assert "model" in [item.path for item in client.list_artifacts(tracked.info.run_id)]


def assert_predicts_the_same(folder, record, rows, expected):
    # Version 0.1 did not record which columns had thousands, so such a file needs its upgrade step.
    steps = ["--decimal=comma"] if Path(rows).name == "thousands.csv" and "task" not in record else []
    for model in (folder, record["mlflow_run_id"]):
        assert run(["predict", str(model), rows, "-o", "now.csv", "--overwrite", *steps, *TRUST]) == 0
        pd.testing.assert_frame_equal(pd.read_csv("now.csv")[expected.columns], expected, rtol=1e-9)
    if Path(rows).name in ("table.csv", "numbers.csv", "points.csv", "visits.csv", "columns.csv"):
        served = mlflow.pyfunc.load_model(str(folder / "model")).predict(pd.read_csv(rows))
        as_read = served.prediction.astype(expected.prediction.dtype)  # Labels such as 0 and 1 are served as text.
        pd.testing.assert_series_equal(as_read, expected.prediction, rtol=1e-9)


def assert_opens_as_a_study(folder, record):
    study = load_study(folder, TRUSTED)
    assert study.to_frame("folds").n_train.tolist() == [fold["n_train"] for fold in record["folds"]]
    assert len(study.to_frame("predictions")) == sum(fold["n_test"] for fold in record["folds"])
    assert study.to_frame("candidates").selected.sum() == len(record["folds"]) + 1
    for table in filter(record.get, ("by", "learning_curve")):
        assert len(study.to_frame(table)) == len(record[table])
    pictures = list(folder.glob("plots/*.png"))
    assert pictures
    for picture in (one for one in pictures if one.stat().st_size):  # Most of these studies have placeholders.
        assert study.plot(picture.stem).axes


def assert_reported_the_same(sweep, name):
    before, record = pd.read_csv(f"{sweep}/summary.csv"), records(sweep)[0]
    assert run(["report", sweep]) == 0
    now = pd.read_csv(f"{sweep}/summary.csv")[before.columns]
    for table in (now, before):  # 0.1's own kernel is called laplace, which is now a name with a capital.
        table["name"] = table["name"].str.lower()
    corrected = []
    if record["format"] == 1 and (record["design"]["groups"] or record["folds"][-1]["repeat"]):  # They were too narrow.
        assert ((now.score_low <= before.score_low + 1e-12) & (now.score_high >= before.score_high - 1e-12)).all()
        corrected = INTERVALS
    if "tiny" in name:  # The mean over such folds was not the metric that it claimed to be.
        assert "An earlier version gave this run" in Path(sweep, "report.md").read_text()
        corrected = [*INTERVALS, "score", "baseline", "honest_score", "difference"]
    pd.testing.assert_frame_equal(now.drop(columns=corrected), before.drop(columns=corrected))


def test_both_releases_have_made_their_studies():
    assert list(INDEX) == ["04ae492", "48219b1"]


@each("finished")
@pytest.mark.usefixtures("in_a_copy")
def test_a_finished_sweep_opens_whole_and_predicts_the_same(release, name):
    sweep, rows = (INDEX[release]["finished"][name][key] for key in ("sweep", "rows"))
    before = records(sweep)
    assert before
    for number, (folder, record) in enumerate(zip(folders(sweep), before, strict=True)):
        assert_opens_as_a_study(folder, record)
        if rows:
            assert_predicts_the_same(folder, record, rows, pd.read_csv(f"predicted/{name}-{number}.csv"))
    assert_reported_the_same(sweep, name)
    assert run(["resume", sweep, *TRUST]) == (name == "failed_job")
    assert records(sweep) == before
    assert_tracked(sweep)


@each("finished")
@pytest.mark.usefixtures("in_a_copy", "blank_plots")
def test_a_finished_sweep_is_reproduced_within_tolerance(release, name, capsys):
    status = run(["reproduce", INDEX[release]["finished"][name]["sweep"], *TRUST])
    out, err = capsys.readouterr()
    if name == "python_pipeline":
        assert (status, "Run that code again instead" in err) == (2, True)
    else:
        assert (status, "The versions differ" in out) == (0, True), out + err
        again = max(Path().glob("outputs/sweeps/*/reproduction.txt"), key=lambda path: path.stat().st_mtime_ns).parent
        assert searched(again) == searched(INDEX[release]["finished"][name]["sweep"])


@each("unfinished")
@pytest.mark.usefixtures("in_a_copy", "blank_plots")
def test_an_unfinished_sweep_ends_as_the_releases_whole_one_did(release, name):
    sweep, whole = INDEX[release]["unfinished"][name], INDEX[release]["finished"][f"whole_{name}"]["sweep"]
    assert (len(records(sweep)), any(Path(sweep).glob("1-*/checkpoints/fold-*"))) == (1, True)
    assert run(["resume", sweep, *TRUST]) == 0
    ours, theirs = (source.runs for source in read_sources([Path(sweep), Path(whole)]))
    for new, old in zip(ours, theirs, strict=True):
        assert beyond_tolerance(old.record, new.record) == []
        assert (new.record.metric, new.record.dataset.positive) == (old.record.metric, old.record.dataset.positive)
        assert (new.record.dataset.findings, new.record.as_given) == ({}, None)
        assert (new.config.cv, new.config.model, new.config.search) == (
            old.config.cv,
            old.config.model,
            old.config.search,
        )
    summary = pd.read_csv(f"{sweep}/summary.csv")
    assert (summary.group.nunique(), summary.difference.count()) == (1, 1)  # The old run and the new one are paired.
    assert_tracked(sweep)


@pytest.mark.parametrize("release", INDEX)
@pytest.mark.usefixtures("in_a_copy")
def test_released_sweeps_and_a_new_one_share_a_report(release):
    quick = ["search.C=[1,8]", "cv.outer=3", "cv.inner=2"]
    assert run(["dataset=moons", "kernel=polynomial", *quick, "output_dir=new"]) == 0
    sweeps = [INDEX[release]["finished"]["solvers"]["sweep"], str(next(Path().glob("new/sweeps/*")))]
    assert run(["report", *sweeps, "-o", "both"]) == 0
    assert len(pd.read_csv("both/summary.csv")) == 4


@pytest.mark.parametrize("release", list(INDEX)[1:])
@pytest.mark.usefixtures("in_a_copy")
def test_an_evaluation_stays_in_the_store_and_can_be_made_again(release):
    before = json.loads(Path("evaluation/evaluation.json").read_text())
    folder = folders(INDEX[release]["finished"]["learners"]["sweep"])[0]
    # Its rows were in training, and are now left out unless they are asked for.
    assert run(["evaluate", str(folder), "data/clinic.xlsx", "-o", "again", "dataset.test_overlap=keep"]) == 0
    now = json.loads(Path("again/evaluation.json").read_text())
    assert (now["rows"], now["score"]["mean"]) == (before["rows"], before["score"]["mean"])
    assert store().get_run(before["mlflow_run_id"]).data.metrics["test_score"] == before["score"]["mean"]


def blocks(release, language):
    """The code in a release's manual, by page and number."""
    code = MADE / release / "code"
    return {
        f"{page.stem}-{number}": block
        for page in [code / "README.md", *sorted(code.glob("docs/*.md"))]
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    }


def programs(release):
    found = blocks(release, "python")
    for path in sorted((MADE / release).glob("code/examples/*.py")):
        found[path.name] = path.read_text()
    for path in (MADE / release).glob("code/examples/*.ipynb"):
        cells = json.loads(path.read_text())["cells"]
        found[path.name] = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return found


@pytest.mark.parametrize(("release", "name"), [(release, name) for release in INDEX for name in programs(release)])
def test_a_documented_program_runs(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("program.py").write_text(programs(release)[name])
    runpy.run_path("program.py", run_name="__main__")


@pytest.fixture(scope="module")
def sweeps_to_name(tmp_path_factory):
    """What stands for SWEEP and OTHER in the manuals' commands."""
    folder, files = tmp_path_factory.mktemp("named"), MADE / list(INDEX)[-1] / "manual"
    for data in (["dataset=file", f"dataset.path={files / 'patients.xlsx'}"], ["dataset=moons"]):
        assert run([*data, "kernel=linear", "search.C=1", "cv.outer=2", "cv.inner=2", f"output_dir={folder}"]) == 0
    return sorted(folder.glob("sweeps/*"), key=lambda sweep: any(sweep.glob("0-moons*")))


def upgraded(line):
    return shlex.split(f"{line} {UPGRADES.get(line, '')}")


def commands():
    """A command that both manuals have is run once."""
    found = {shlex.join(words): release for release in INDEX for words in INDEX[release]["commands"]}
    return [(release, line) for line, release in found.items() if line.split()[0] != "ui"]  # That one never ends.


@pytest.mark.parametrize(("release", "line"), commands())
@pytest.mark.usefixtures("blank_plots")
def test_a_documented_command_runs(release, line, sweeps_to_name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(MADE / release / "manual", tmp_path / "manual"))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    words, (sweep, other) = upgraded(line), sweeps_to_name
    if any(word.startswith(NEEDS_MORE) for word in words):
        assert compose_sweep(parse_arguments(words))[0]
    elif words[0] in COMMANDS:
        (folder,) = folders(sweep)
        places = {"SWEEP/RUN": folder, "RUN": folder, "SWEEP": sweep, "OTHER": other}
        assert run([str(places.get(word.removeprefix("outputs/sweeps/"), word)) for word in words]) == 0
    else:
        grid = [] if "learner=forest" in words else ["search.C=1"]
        folds = [] if {"preset=fast", "cv.share_folds=true"} & {*words} else ["cv.outer=2", "cv.inner=2"]
        assert run([*words, *grid, *folds]) == 0


@pytest.mark.parametrize("release", list(INDEX)[1:])
@pytest.mark.usefixtures("blank_plots")
def test_the_tutorial_runs(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = "".join(block for name, block in blocks(release, "console").items() if name.startswith("tutorial"))
    script, *lines = re.findall(r"^\$ python (.*)", typed, re.MULTILINE)
    runpy.run_path(str(MADE / release / "code" / script))
    assert lines
    for line in lines:
        sweep = max(Path().glob("outputs/sweeps/*"), default=Path()).name
        assert run([word.replace("SWEEP", sweep) for word in upgraded(line.removeprefix("-m pipeline "))]) == 0, line
