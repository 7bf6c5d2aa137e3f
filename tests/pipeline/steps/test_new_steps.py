"""A step is one module and one line in the config. Two are added to a copy of the source, and a study uses them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[3]

KEYS = """
    residuals: Any = option("none", "remove the confounds", choices=["none", "linear"], takes=Takes.GRID)
    balance: Any = option(False, "give each block the same variance", check=each(switch), takes=Takes.GRID)
"""
IMPORTS = """
from dataclasses import dataclass
import numpy as np
from pipeline.data.layout import Columns
from pipeline.steps.chain import Stored, Transform
from pipeline.steps.step import FEATURES_ALONE, Step
from pipeline.support.messages import Setting
"""
MODULES = {
    "residuals": """
class Residuals(Step):
    key, place, off = Setting("preprocess.residuals"), FEATURES_ALONE - 1, "none"
    explanation = "The residuals were those of least squares."

    def fit(self, given, value):
        X, columns = given.sample.X, given.columns
        known = np.column_stack([X[:, columns.confounds], np.ones(len(X))])
        return Subtracted(columns, np.linalg.lstsq(known, X[:, columns.features])[0])

    @classmethod
    def clause(cls, values):
        return f"the confounds were removed ({' or '.join(values)})"

    @classmethod
    def word(cls, value):
        return f"{value} removal"

@dataclass(frozen=True, eq=False)
class Subtracted(Transform):
    given: Columns
    slopes: np.ndarray
    name, reads_confounds = "residuals", True

    def transform(self, X):
        return X[:, self.given.features] - X[:, self.given.confounds] @ self.slopes[:-1] - self.slopes[-1]

    def columns(self, given):
        return given[given.features]

    def stored(self):
        return Stored({}, {"residuals": self.slopes})

    @classmethod
    def from_stored(cls, stored, before, trusted):
        given = before.columns
        return cls(given, stored.array("residuals", len(given.confounds) + 1, len(given.features)))
""",
    "balance": """
class Balance(Step):
    key, place, off = Setting("preprocess.balance"), 70, False

    def fit(self, given, value):
        spreads = np.empty(len(given.columns))
        for block in given.columns.by_block().values():
            spreads[block] = np.sqrt(given.sample.X[:, block].var(axis=0).sum())
        return Divided(spreads)

    @classmethod
    def clause(cls, values):
        return "each block was given a variance of 1"

@dataclass(frozen=True, eq=False)
class Divided(Transform):
    spreads: np.ndarray
    name = "balance"

    def transform(self, X):
        return X / self.spreads

    def columns(self, given):
        return given

    def stored(self):
        return Stored({}, {"balance": self.spreads})

    @classmethod
    def from_stored(cls, stored, before, trusted):
        return cls(stored.array("balance", before.n_features))
""",
}
GENES, CLINICAL = [f"g{number}" for number in range(8)], ["dose", "arm"]
COMMANDS = """
from pathlib import Path
from pipeline.cli.main import run

study = "dataset=file dataset.path=rows.csv learner=ridge learner.params.alpha=20 cv.outer=3 cv.inner=3 cv.repeats=1"
steps = "preprocess.residuals=[none,linear],none preprocess.balance=[false,true] report.importance=true"
roles = "dataset.confounds=[age,site] dataset.blocks={genes:[g*],clinical:[dose,arm]}"
assert run(["-m", *study.split(), *steps.split(), *roles.split()]) == 0
for number in "01":
    (folder,) = Path().glob(f"outputs/sweeps/*/{number}-*")
    assert run(["predict", str(folder), "new.csv", "-o", f"{number}.csv"]) == 0
"""


def table(seed):
    """Age and site disturb the genes. They have no part in the target, so their removal helps."""
    rng = np.random.default_rng(seed)
    age, site, arm = rng.normal(size=90), rng.choice(["p", "q", "r"], 90), rng.choice(["u", "v"], 90)
    genes, dose = rng.normal(size=(90, 8)), rng.normal(size=90)
    rows = pd.DataFrame(genes + (age + (site == "q"))[:, None], columns=GENES)
    y = genes.sum(axis=1) + dose + (arm == "u") + rng.normal(size=90)
    return rows.assign(age=age, arm=arm, site=site, dose=dose, y=y)


ROWS, NEW = table(0), table(1)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(ROWS))


def expected(train, test, params):
    """By scikit-learn, with the training rows alone, and with no confound among the ridge's features."""
    both, known = pd.concat([train, test]), slice(len(train))
    numbers = both[[*GENES, "dose"]].to_numpy()
    X = np.hstack([StandardScaler().fit(numbers[known]).transform(numbers), pd.get_dummies(both.arm)])
    if params.get("preprocess.residuals") == "linear":
        confounds = pd.get_dummies(both[["age", "site"]], drop_first=True).to_numpy(float)
        X = X - LinearRegression().fit(confounds[known], X[known]).predict(confounds)
    if params["preprocess.balance"]:
        X = np.hstack([block / np.sqrt(block[known].var(axis=0).sum()) for block in np.split(X, [8], axis=1)])
    return Ridge(20).fit(X[known], train.y).predict(X[len(train) :])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("steps")
    for folder in ("pipeline", "conf"):
        shutil.copytree(ROOT / folder, home / folder)
    for name, code in MODULES.items():
        (home / f"pipeline/steps/{name}.py").write_text(IMPORTS + code)
    config, section = home / "pipeline/config.py", "class PreprocessConfig(Section):"
    config.write_text(config.read_text().replace(section, section + KEYS))
    ROWS.to_csv(home / "rows.csv", index=False)
    NEW.to_csv(home / "new.csv", index=False)
    subprocess.run([sys.executable, "-c", COMMANDS], cwd=home, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    return home


def run_of(home, number):
    (folder,) = home.glob(f"outputs/sweeps/*/{number}-*")
    return folder, json.loads((folder / "result.json").read_text())


def test_the_inner_folds_choose_among_their_values(home):
    folder, result = run_of(home, 0)
    points = [
        {"preprocess.residuals": removal, "preprocess.balance": balance}
        for removal in ("none", "linear")
        for balance in (False, True)
    ]
    errors = [
        np.mean([root_mean_squared_error(ROWS.y[b], expected(ROWS.iloc[a], ROWS.iloc[b], point)) for a, b in FOLDS])
        for point in points
    ]
    assert pd.read_csv(folder / "search.csv")[list(points[0])].drop_duplicates().to_dict("records") == points
    assert result["final"]["candidate"] == {"alpha": 20, **points[np.argmin(errors)]}
    assert result["final"]["candidate"]["preprocess.residuals"] == "linear"
    assert result["final"]["inner_score"] == pytest.approx(min(errors))


@pytest.mark.parametrize("number", [0, 1], ids=["removed", "left"])
def test_they_learn_from_training_rows_and_the_learner_gets_no_confound(home, number):
    folder, result = run_of(home, number)
    predictions = pd.read_csv(folder / "predictions.csv").sort_values("row").prediction.to_numpy()
    for (train, test), fold in zip(FOLDS, result["folds"], strict=True):
        np.testing.assert_allclose(predictions[test], expected(ROWS.iloc[train], ROWS.iloc[test], fold["params"]))
    assert sorted(pd.read_csv(folder / "importance.csv").feature) == sorted([*GENES, *CLINICAL])


@pytest.mark.parametrize("number", [0, 1], ids=["removed", "left"])
def test_the_saved_model_has_them(home, number):
    params = run_of(home, number)[1]["final"]["params"]
    np.testing.assert_allclose(pd.read_csv(home / f"{number}.csv").prediction, expected(ROWS, NEW, params))


def test_the_report_describes_them_in_their_order(home):
    report = next(home.glob("outputs/sweeps/*/report.md")).read_text()
    assert "standardised, the confounds were removed (none or linear) and each block was given a variance" in report
    assert "The residuals were those of least squares." in report
    assert "linear removal" in report
    assert not [warning for number in (0, 1) for warning in run_of(home, number)[1]["warnings"] if "drawn" in warning]
