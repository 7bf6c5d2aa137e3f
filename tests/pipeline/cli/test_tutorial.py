"""The tutorial's commands print what it shows."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = [
    step.partition("\n")[::2]
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL)
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
]


def comparable(text):
    """Without times, rules and line breaks, and without the forest's row, which depends on scikit-learn's version."""
    text = re.sub(r"^2 +forest .*|─+|[\d.]+ s$", "", text, flags=re.MULTILINE)
    return " ".join(text.split())


@pytest.mark.slow
def test_each_command_prints_what_the_tutorial_shows(command, capsys):
    sweep = None
    for line, shown in STEPS:
        words = shlex.split(line.replace("SWEEP", str(sweep)))
        if words[:3] == ["python", "-m", "pipeline"]:
            done = command(*words[3:], as_typed=True)
            assert done.status == (2 if shown.startswith("Error") else 0), done.stderr
            sweep = done.sweeps[-1].name
            printed = (done.stderr + done.stdout).replace(sweep, "SWEEP")
        elif words[0] == "python":
            runpy.run_path(str(ROOT / words[1]))
            printed = capsys.readouterr().out
        else:  # head or cat
            printed = Path(words[-1]).read_text()
        for part in shown.split("…"):
            assert comparable(part) in comparable(printed), line
    assert len(STEPS) == 8

    report = Path("outputs/sweeps", sweep, "report.md").read_text()
    assert re.search(r"logistic regression: worse.*−0\.195.*p &lt; 0\.001", report)
    assert "median heuristic" in report
    assert "by patient" not in report
    ungrouped = command("dataset=file", "dataset.path=clinic.csv", "cv.independent=true", as_typed=True).results[-1]
    assert f"the accuracy would be {ungrouped['score']['mean']:.2f}" in PAGE
