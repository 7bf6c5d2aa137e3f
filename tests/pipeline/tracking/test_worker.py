"""The worker starts only where MLflow is not loaded yet, so each test is a program of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

from pipeline.support.resources import available_cores
from pipeline.tracking.store import open_store

pytestmark = [pytest.mark.slow, pytest.mark.skipif(available_cores() < 2, reason="needs two cores")]
PRELUDE = """
import os, signal, sys
from pathlib import Path
import psutil, pytest
from pipeline.tracking import set_mlflow_defaults, worker
from probe import value_of
set_mlflow_defaults()
"""
PROBE = """
import os, sys, time
from pipeline.tracking.worker import delegated

@delegated
def value_of(code):
    return eval(code)
"""


def python(program, folder):
    (folder / "probe.py").write_text(PROBE)
    argv = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False, timeout=180)


def test_a_sweep_is_tracked_whole_while_neither_process_loads_the_others_libraries(tmp_path):
    program = """
    from pipeline.cli import main, progress
    progress.print_summary = lambda *_: print(value_of("{'mlflow', 'sklearn', 'numba'} & sys.modules.keys()"))
    assert main.run(["dataset=moons", "search.C=1", "cv.outer=2", "cv.inner=2", "cv.repeats=1"]) == 0
    print({"mlflow", "sqlalchemy"} & sys.modules.keys(), psutil.Process().children())
    """
    assert python(program, tmp_path).stdout == "{'mlflow'}\nset() []\n"
    client = open_store(tmp_path / "outputs", None).client()
    parent, child = client.search_runs(["1"], order_by=["start_time"])
    assert (parent.info.status, child.info.status) == ("FINISHED", "FINISHED")
    assert parent.data.metrics["honest_score"] == child.data.metrics["score"] > 0.5
    assert {"search.png", "result.json", "model"} <= {item.path for item in client.list_artifacts(child.info.run_id)}
    assert [model.status for model in client.search_logged_models(["1"])] == ["READY"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_errors_keep_their_cause_and_the_calls_go_on_when_it_dies(tmp_path):
    program = """
    from pipeline.errors import UserError
    from pipeline.tracking.store import Store
    with worker.started():
        with pytest.raises(UserError, match="cannot be used .file is not a database"):
            Store("sqlite:///probe.py", None).destination("own", False)
        with pytest.raises(RuntimeError, match="^division by zero$"):
            value_of("print('no answer') or 1 / 0")
        (child,) = psutil.Process().children()
        child.terminate()
        assert value_of("os.getpid()") == child.pid
        with pytest.raises(OSError, match="has died"):
            value_of("os._exit(1)")
        assert value_of("os.getpid()") == os.getpid()
    """
    done = python(program, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_after_an_interrupt_no_call_gets_the_answer_to_another(tmp_path):
    program = """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with worker.started():
        with pytest.raises(KeyboardInterrupt):
            value_of(f"os.kill({os.getpid()}, 15) or time.sleep(600)")
        assert value_of("2") == 2 and not psutil.Process().children()
    """
    done = python(program, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_it_ends_within_a_call_when_the_command_is_killed(tmp_path):
    program = """
    with worker.started():
        value_of(f"os.kill({os.getpid()}, 9) or time.sleep(600)")
    """
    # The worker shares stderr, so this would run out of time if it lived on.
    assert python(program, tmp_path).returncode == -signal.SIGKILL


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_an_interrupt_that_another_thread_receives_ends_the_wait_for_an_answer(tmp_path):
    program = """
    from pipeline.support.interrupts import handle_interrupts
    handle_interrupts(exclusive=True)
    with worker.started(), pytest.raises(KeyboardInterrupt):
        value_of(f"os.kill({os.getpid()}, 2) or time.sleep(600)")
    """
    done = python(program, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_it_sees_the_variables_that_were_set_after_its_start(tmp_path):
    program = """
    with worker.started():
        os.environ.update(MLFLOW_EXPERIMENT_NAME="late", MLFLOW_ENABLE_ASYNC_LOGGING="true")
        print(*value_of("os.environ['MLFLOW_EXPERIMENT_NAME'], os.environ['MLFLOW_ENABLE_ASYNC_LOGGING']"))
    """
    assert python(program, tmp_path).stdout == "late false\n"
