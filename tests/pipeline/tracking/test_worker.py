"""The worker starts only where MLflow is not loaded yet, so each test is a program of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.slow
PRELUDE = """
import os, signal, sys
from pathlib import Path
import psutil, pytest
from pipeline.tracking import set_mlflow_defaults, worker
set_mlflow_defaults()
"""


def python(program, folder):
    argv = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False, timeout=180)


def test_the_store_works_through_it_and_goes_on_when_it_dies(tmp_path):
    program = """
    with worker.started():
        worker.import_mlflow()
        from mlflow.exceptions import MlflowException
        from pipeline.tracking.store import cause, open_store
        store = open_store(Path.cwd(), None)
        client = store.client()
        run = client.create_run(store.experiment_id("own"), tags={"a": "σ"}).info.run_id
        with pytest.raises(MlflowException) as caught:
            client.create_experiment("own")
        assert caught.value.error_code == "RESOURCE_ALREADY_EXISTS"
        assert cause(caught.value).startswith("UNIQUE constraint failed")
        assert not {"sqlalchemy", "mlflow.genai"} & sys.modules.keys()

        (child,) = psutil.Process().children()
        child.terminate()
        assert worker.call(os.getpid) == child.pid
        with pytest.raises(OSError, match="has died"):
            worker.call(os._exit, 1)
        assert worker.call(os.getpid) == os.getpid()
        assert client.get_run(run).data.tags["a"] == "σ"
    """
    done = python(program, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_after_an_interrupt_no_call_gets_the_answer_to_another(tmp_path):
    program = """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with worker.started():
        with pytest.raises(KeyboardInterrupt):
            worker.call(os.kill, os.getpid(), signal.SIGTERM)
        assert worker.call(abs, -2) == 2 and not psutil.Process().children()
    """
    done = python(program, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_it_ends_within_a_call_when_the_command_is_killed(tmp_path):
    program = """
    with worker.started():
        worker.call(exec, f"import os, time; os.kill({os.getpid()}, 9); time.sleep(600)")
    """
    # The worker shares stderr, so this would run out of time if it lived on.
    assert python(program, tmp_path).returncode == -signal.SIGKILL
