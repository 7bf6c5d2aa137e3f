"""A kernel, a solver, a reader and a metric are each one definition and one entry, as the architecture page says."""

import json
import subprocess
import sys

import grimp
import networkx as nx

ADDITIONS = """
from dataclasses import dataclass
import numpy as np
from scipy.spatial.distance import cdist
from pipeline.data import readers
from pipeline.data.table import Table
from pipeline.kernels import Kernel, families
from pipeline.model import recipe
from pipeline.selection.metrics import METRICS, Metric
from solvers import SMO

@dataclass(frozen=True, repr=False)
class Laplacian(Kernel):
    reach: float = 1.0
    name = "laplacian"
    def __post_init__(self):
        self._check("reach")
    def fill(self, pairs, rows, out):
        out[:] = np.exp(-cdist(pairs.left[rows], pairs.right, "cityblock") / self._single("reach"))
    def diagonal(self, pairs):
        return np.ones(len(pairs.left))

class Mine(SMO):
    name = "mine"

class Counting:
    recognises = lambda source: source.first_bytes.startswith(b"count")
    read = lambda source: [Table("made", ["x", "y"], [np.arange(40) / 7, np.arange(40) // 20], np.arange(40))]

families.FAMILIES["laplacian"] = Laplacian()
recipe.SOLVERS["mine"] = Mine
readers.READERS = (Counting, *readers.READERS)
METRICS["worst_recall"] = Metric("worst_recall", "recall", lambda o: min(o.confusion.diagonal() / o.confusion.sum(1)))

from pipeline.cli.main import run
study = "--config-dir . kernel=laplacian solver=mine dataset=file dataset.path=data search.metric=worst_recall"
from pathlib import Path
assert run(study.split()) == run(["predict", str(next(Path().glob("outputs/sweeps/*"))), "data", "-o", "out.csv"]) == 0
"""


def test_each_needs_one_entry_and_at_most_one_config_file(tmp_path):
    files = {
        "kernel/laplacian.yaml": "name: laplacian\nparams: {reach: [2, 3]}",
        "solver/mine.yaml": "name: mine",
        "data": "count",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run([sys.executable, "-c", ADDITIONS], cwd=tmp_path, check=True)
    result = json.loads(next(tmp_path.glob("outputs/sweeps/*/*/result.json")).read_text())
    assert (result["kernel"], result["solver"], result["metric"]) == ("laplacian", "mine", "worst_recall")
    assert (result["final"]["params"]["reach"] in (2, 3), result["score"]["mean"] > 0.8) == (True, True)


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("pipeline", "solvers", cache_dir=None)
    imports = nx.DiGraph(
        (module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)
    )
    assert len(imports) > 100
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
