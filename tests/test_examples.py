"""The programs in examples/, and what they print."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.metrics import roc_auc_score

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name):
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return run


def after(words, printed):
    return float(re.search(rf"{re.escape(words)}\s+(\d+\.\d+)", printed)[1])


def test_the_biomarker_study_finds_the_five_genes_and_shows_the_leak(example):
    printed = example("biomarker_study.py")
    assert sorted(re.findall(r"^gene_(\d+) ", printed, re.MULTILINE)) == list("01234")
    assert after("ROC AUC", printed) > 0.85
    assert after("inside the folds:", printed) == pytest.approx(0.5, abs=0.15)
    assert after("chosen beforehand:", printed) > 0.85
    importance = Path("biomarker.html").read_text().rpartition("What matters to")[2].partition("</table>")[0]
    assert set(re.findall(r">gene_(\d+)<", importance)[:5]) == set("01234")


def test_the_clinical_validation_comes_close_to_the_true_risk(example):
    printed = example("clinical_validation.py")
    west = pd.read_csv("hospitals.csv").query("hospital == 'West'")
    best = roc_auc_score(west.diagnosis == "disease", west.age / 10 + west.troponin / 2)
    assert after("on the test set", printed) == pytest.approx(best, abs=0.02)
    assert after("Sensitivity at West:", printed) == pytest.approx(0.9, abs=0.07)
    assert "600 rows" in printed
    assert "The validation did not fail." in printed
    assert "External validation" in Path("validation.html").read_text()


def test_the_regression_finds_svr_and_ridge_equivalent(example):
    printed = example("regression.py")
    X, y = load_diabetes(return_X_y=True)
    residuals = y - y.mean() - X @ np.linalg.lstsq(X, y - y.mean())[0]
    assert residuals.std() < after("The RMSE to publish is", printed) < 1.05 * residuals.std()
    assert after("predicting the mean:", printed) == pytest.approx(y.std(), rel=0.01)
    assert "equivalent" in printed
    assert "ridge regression" in Path("regression.html").read_text()


def test_the_large_tables_estimate_holds_on_new_rows(example):
    printed = example("large_table.py")
    assert 0.92 < after("100,000 new rows:", printed) < 0.95
    assert after("accuracy", printed) == pytest.approx(after("100,000 new rows:", printed), abs=0.007)


def test_blocks_save_the_clinical_values_from_the_genes(example):
    printed = example("blocks.py")
    assert after("with one kernel:", printed) < 0.7
    assert after("for each block:", printed) > 0.85
    assert after("clinical", printed) > 0.9  # Its weight.
    assert re.findall(r"(clinical|genes) .* adds$", printed, re.MULTILINE) == ["clinical"]


def test_new_scaffolds_are_harder_and_a_salt_is_unusual(example):
    printed = example("molecules.py")
    assert after("training molecules:", printed) < 0.3
    assert after("new scaffolds:", printed) > 0.8
    one, other, salt = (line.split()[1:] for line in printed.splitlines()[-3:])
    assert one == other
    assert (one[-1], salt[-1]) == ("False", "True")


def test_only_a_real_signal_adds_to_the_site(example):
    scanner, signal = example("confounds.py").splitlines()
    assert after("AUC", scanner) > 0.75
    assert after("AUC", scanner) == pytest.approx(after("by itself", scanner), abs=0.03)
    assert scanner.endswith("Verdict: not shown to add.")
    assert signal.endswith("Verdict: adds.")


def test_the_explanation_recovers_the_effects_that_made_the_data(example):
    assert re.search(r"prediction +low +high +unusual", example("explanations.py"))
    table = pd.read_csv("contributions.csv")
    np.testing.assert_allclose(table[["age", "weight", "height"]], [[0.8 * 15, 0, 0], [0, 0.5 * -20, 0]], atol=1.5)
    np.testing.assert_allclose(table.drop(columns="output").sum(axis=1), table.output)
