"""What shortens the wait for a study: an early score, pictures that are drawn once, and an upload meanwhile."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest

from pipeline.sweeps import job, publishing
from pipeline.tracking.store import open_store

SMALL = ("search.C=[1,4]", "cv.outer=3", "cv.inner=2")


@pytest.fixture
def before_plots(command, monkeypatch, capsys):
    """Runs a command. Gives its results, and the last line that it had printed when each job's plots began."""

    def execute(*argv):
        lines, write_plots = [], job.write_plots

        def watched(*arguments):
            lines.append(capsys.readouterr().err.splitlines()[-1])
            return write_plots(*arguments)

        monkeypatch.setattr(job, "write_plots", watched)
        return command(*argv).results, lines

    return execute


@pytest.mark.slow
def test_each_score_appears_before_its_plots_are_drawn(before_plots):
    results, lines = before_plots("-m", "dataset=moons", "kernel=linear,rbf", *SMALL)
    assert len(lines) == 2
    for number, (result, line) in enumerate(zip(results, lines, strict=True)):
        score = "{mean:.3f} ({low:.3f} to {high:.3f})".format(**result["score"])
        assert line.startswith(f"#{number} on its own: nested accuracy {score}, baseline 0.500.")
        assert not any(word in line for word in ("publish", "unreliable", "failed"))


def test_an_early_score_says_that_it_is_unreliable(before_plots):
    _, (line,) = before_plots("dataset=moons", "kernel.scale=1", "search.C=1e-5", "cv.inner=2", "solver.max_iter=100")
    assert line.startswith("Nested accuracy") and "unreliable" in line


def test_an_early_score_says_that_its_validation_failed(before_plots):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    for name, effect in (("train", 3), ("test", 0)):
        frame = pd.DataFrame({"a": rng.normal(size=120) + effect * y, "b": rng.normal(size=120), "y": y})
        frame.sample(frac=1, random_state=0).to_csv(f"{name}.csv", index=False)
    _, (line,) = before_plots("dataset=file", "dataset.path=train.csv", "dataset.test_path=test.csv", *SMALL)
    assert line.startswith("Nested accuracy") and "The external validation failed" in line


@pytest.mark.parametrize("moment", ["report", "start of the thread"])
def test_the_last_job_reaches_mlflow_whole_after_an_interrupt(command, monkeypatch, tmp_path, moment):
    start = threading.Thread.start

    def interrupted_start(thread):
        start(thread)
        if thread.name.startswith("upload"):
            signal.raise_signal(signal.SIGINT)

    if moment == "report":
        monkeypatch.setattr(publishing, "write_report", lambda *_: signal.raise_signal(signal.SIGINT))
    else:
        monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        command("dataset=moons", *SMALL)
    client = open_store(tmp_path / "outputs", None).client()
    parent, child = client.search_runs(["1"], order_by=["start_time"])
    assert (parent.info.status, child.info.status) == ("KILLED", "FINISHED")
    assert {"result.json", "model"} <= {item.path for item in client.list_artifacts(child.info.run_id)}
