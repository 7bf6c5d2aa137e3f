"""An option is one line of pipeline/config.py. Here a process gets that file with one line more, and nothing else."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
AFTER = "class SearchConfig(Section):\n"
DECLARATION = '    patience: int = option(3, "[rounds](method.md) to wait, up to `cv.inner`", check=whole(1))\n'
WITH_THE_OPTION = f"""
import importlib.util, sys
spec = importlib.util.find_spec("pipeline.config")
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
source = spec.loader.get_source(spec.name)
assert source.count({AFTER!r}) == 1
exec(compile(source.replace({AFTER!r}, {AFTER + DECLARATION!r}), spec.origin, "exec"), vars(module))
"""
COMMAND = "from pipeline.cli.main import main; main()"
IN_PYTHON = """
import inspect, json
from sklearn.datasets import load_iris
from pipeline import UserError, nested_cv

rows, quick = load_iris(return_X_y=True), {"learner": "logistic", "outer": 2, "inner": 2, "progress": False}
try:
    nested_cv(*rows, patience=0, **quick)
except UserError as error:
    refusal = str(error)
nested_cv(*rows, patience=7, **quick).save()
print(json.dumps([inspect.signature(nested_cv).parameters["patience"].kind.name, nested_cv.__doc__, refusal]))
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PYTHONUTF8", "1")

    def run(code, *words, status=0):
        done = subprocess.run(
            [sys.executable, "-c", WITH_THE_OPTION + code, *words], capture_output=True, encoding="utf-8", cwd=tmp_path
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def stored(folder):
    (path,) = folder.glob("outputs/sweeps/*/0*/config.yaml")
    return yaml.safe_load(path.read_text(encoding="utf-8"))["search"]["patience"]


def test_no_file_knows_of_it():
    files = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("conf/**/*.yaml"), ROOT / "docs/configuration.md"]
    assert len(files) > 100
    assert [path for path in files if "patience" in path.read_text(encoding="utf-8")] == []


def test_it_is_composed(python):
    assert yaml.safe_load(python(COMMAND, "--cfg", "job").stdout)["search"]["patience"] == 3
    assert yaml.safe_load(python(COMMAND, "search.patience=7", "--cfg", "job").stdout)["search"]["patience"] == 7


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("search.patience=0", "search.patience must be a whole number of at least 1, not 0."),
        ("search.patience=long", "search.patience: "),
        ("search.patiense=2", "Did you mean search.patience?"),
    ],
)
def test_a_slip_is_refused(word, message, python):
    assert message in python(COMMAND, word, status=2).stderr


def test_it_is_in_the_help_and_the_manual(python):
    assert "search.patience=3 rounds to wait, up to cv.inner" in " ".join(python(COMMAND, "--help").stdout.split())
    page = python("from pipeline.cli.reference import PAGE, with_table; print(with_table(PAGE.read_text()))").stdout
    assert "| `search.patience` | `3` | [rounds](method.md) to wait, up to `cv.inner` |" in page.splitlines()


@pytest.mark.slow
def test_a_commands_run_stores_it(python, tmp_path):
    python(COMMAND, "dataset=iris", "learner=logistic", "cv.outer=2", "cv.inner=2", "search.patience=7")
    assert stored(tmp_path) == 7


@pytest.mark.slow
def test_it_is_a_documented_keyword_and_a_saved_study_stores_it(python, tmp_path):
    kind, docstring, refusal = json.loads(python(IN_PYTHON).stdout.splitlines()[-1])
    assert kind == "KEYWORD_ONLY"
    assert "patience Rounds to wait, up to `inner`." in " ".join(docstring.split())
    assert refusal == "patience= must be a whole number of at least 1, not 0."
    assert stored(tmp_path) == 7
