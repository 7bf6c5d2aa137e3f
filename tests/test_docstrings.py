"""Every public name is documented, and its example runs."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import pipeline
import pipeline.kernels
import solvers

PUBLIC = {name: getattr(module, name) for module in (pipeline, pipeline.kernels, solvers) for name in module.__all__}


def section(docstring, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", docstring, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = section(inspect.cleandoc(PUBLIC[name].__doc__), "Examples")
    test = doctest.DocTestParser().get_doctest(examples, dict(PUBLIC), name, None, None)
    assert any(example.want for example in test.examples)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(test).failed == 0


@pytest.mark.parametrize(
    "name", [name for name, thing in PUBLIC.items() if inspect.isfunction(thing) or "Kernel" in name]
)
def test_the_docstring_lists_the_parameters(name):
    lines = section(inspect.getdoc(PUBLIC[name]), "Parameters").splitlines()
    listed = {word for line in lines if not line.startswith(" ") for word in re.findall(r"\w+", line.split(":")[0])}
    assert listed == set(inspect.signature(PUBLIC[name]).parameters)


def test_the_api_reference_has_every_name():
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    entries = set(re.findall(r"^::: (\S+)", page, re.MULTILINE))
    assert {"pipeline.kernels", "solvers"} <= entries
    assert {f"{PUBLIC[name].__module__}.{name}" for name in pipeline.__all__} <= entries
