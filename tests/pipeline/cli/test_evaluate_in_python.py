import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

from pipeline import UserError, load_study, read_data
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"kernel": "linear", "C": 1, "outer": 3, "inner": 2, "progress": False}
FEATURES = ["a", "b", "colour"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, blank_plots):
    monkeypatch.chdir(tmp_path)


def patients(seed, first=0, rows=90, visits=1, numeric=False):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(4), columns=["a", "b"])
    frame["colour"] = rng.choice(["red", "green"], rows)
    frame.insert(0, "patient_id", [f"P{first + row // visits:04}" for row in range(rows)])
    score = frame.a + (frame.colour == "red") + rng.normal(0, 0.5, rows)
    return frame.assign(outcome=score.round(4) if numeric else np.where(score > 0.5, "yes", "no"))


@pytest.mark.slow
@pytest.mark.parametrize("numeric", [False, True])
def test_it_gives_the_commands_numbers_and_scikit_learns(numeric, command):
    old, new = patients(0, visits=2, numeric=numeric), patients(1, 40, visits=2, numeric=numeric)
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    study = nested_cv(read_data("old.csv", groups="patient_id"), **QUICK)
    fresh = study.evaluate("new.csv")
    folder = study.save()
    assert command("evaluate", folder, "new.csv", "-o", "typed").status == 0
    typed = json.loads(Path("typed/evaluation.json").read_text())
    ways = [("new.csv",), (read_data("new.csv"),), (new,), (new.iloc[:, -2::-1], new.outcome.tolist())]
    others = [one.evaluate(*rows) for one in (study, load_study(folder)) for rows in ways]
    for number, found in enumerate([fresh, *others]):
        ours = (
            json.loads(found.report(f"ours{number}").with_name("evaluation.json").read_text()) if number < 2 else None
        )
        for key in typed.keys() - {"model", "command", "finished", "mlflow_run_id"} if ours else ():
            assert ours[key] == typed[key], key
        assert (found.scores, found.rates, found.rows, found.nested) == (fresh.scores, fresh.rates, 80, study.score)
        assert found.to_frame("predictions").equals(fresh.to_frame("predictions"))
    assert Path("ours0/predictions.csv").read_text() == Path("typed/predictions.csv").read_text()

    unseen = new[10:]  # The first five patients are in both.
    y, predicted = unseen.outcome, study.model.predict(unseen)
    if numeric:
        expected = {"rmse": metrics.root_mean_squared_error(y, predicted), "r2": metrics.r2_score(y, predicted)}
    else:
        expected = {"accuracy": metrics.accuracy_score(y, predicted), "mcc": metrics.matthews_corrcoef(y, predicted)}
        expected["roc_auc"] = metrics.roc_auc_score(y, study.model.decision_function(unseen))
    assert {name: fresh.scores[name].mean for name in expected} == pytest.approx(expected)
    assert fresh.score.low < fresh.score.mean < fresh.score.high
    assert fresh.to_frame().set_index("metric").score[fresh.metric] == fresh.score.mean
    assert "On 80 rows" in repr(fresh) and "Left out 10 rows that the model has seen" in repr(fresh)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("labels", [[0, 1], [False, True], [-1.0, 1.0], ["b", "a"]])
def test_rows_without_names_and_labels_of_any_type(form, labels):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(120, 3)), rng.uniform(1, 3, 60)
    y = np.array(labels)[(X[:, 0] + rng.normal(size=120) > 0).astype(int)]
    study = nested_cv(form(X[:60]), y[:60], **QUICK)
    found = study.evaluate(form(X[60:]), y[60:], sample_weight=weights, metric="balanced_accuracy")
    expected = metrics.balanced_accuracy_score(y[60:], study.model.predict(form(X[60:])), sample_weight=weights)
    assert found.score.mean == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_markers_and_unlabelled_rows(form):
    old, new = patients(0, numeric=True), patients(1, numeric=True)
    study, y = nested_cv(form(old[["a", "b"]]), old.outcome, **QUICK), new.outcome.mask(new.index >= 80)
    marked, blank = (form(new[["a", "b"]].mask(new.b > 1, value, axis=0)) for value in (-77, np.nan))
    found = study.evaluate(marked, y, missing=-77)
    assert found.score.mean == pytest.approx(metrics.root_mean_squared_error(y[:80], study.model.predict(blank[:80])))


def test_strings():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("acgt"), 20)) for _ in range(100)]
    y = np.array(["aa" in text for text in texts])
    study = nested_cv(texts[:60], y[:60], **QUICK | {"kernel": "spectrum"})
    assert study.evaluate(texts[50:], y[50:]).score.mean == pytest.approx(study.model.score(texts[60:], y[60:]))


@pytest.mark.slow
def test_a_study_of_a_frame_knows_its_rows_and_subjects():
    old, new = patients(0), patients(1, 70)
    study = nested_cv(old.drop(columns="outcome"), old.outcome, **QUICK)
    assert study.evaluate(new, target="outcome").rows == 70
    assert study.evaluate(pd.concat([old[:30], new])[FEATURES], [*old.outcome[:30], *new.outcome]).rows == 90
    for one in (study, load_study(study.save())):
        with pytest.raises(UserError, match=r"All 90 rows are .*copies of training rows(?s:.*)test_overlap='keep'"):
            one.evaluate(old[FEATURES], old.outcome)
    kept = study.evaluate(old, target="outcome", test_overlap="keep")
    assert (
        kept.score.mean == pytest.approx(study.model.score(old, old.outcome)) and "test_overlap='keep'" in kept.notes[0]
    )


def test_subjects_as_values_or_in_the_index():
    old, new = patients(0, visits=3), patients(1, 25, visits=3)
    study = nested_cv(old[FEATURES], old.outcome, groups=old.patient_id, **QUICK)
    assert study.evaluate(new[FEATURES], new.outcome, groups=new.patient_id).rows == 75
    with pytest.warns(UserWarning, match="not checked whether their subjects are new.*groups="):
        study.evaluate(new[FEATURES], new.outcome)
    old, new = old.set_index("patient_id"), new.set_index("patient_id")
    assert nested_cv(old[FEATURES], old.outcome, **QUICK).evaluate(new[FEATURES], new.outcome).rows == 75


def test_unlike_rows_and_a_failure_are_told():
    old, new = patients(0, rows=400), patients(1, 500)
    study = nested_cv(old[FEATURES], old.outcome, **QUICK | {"outer": 5})
    with pytest.warns(UserWarning) as caught:
        found = study.evaluate(new[FEATURES].assign(a=new.a - 100, colour="blue"), new.outcome)
    assert [str(one.message) for one in caught] == found.warnings and repr(found).startswith(found.failure)
    assert "shifted most are a " in found.failure and any("never saw" in text for text in found.warnings)


def test_bad_input_is_named():
    old, new = patients(0), patients(1, 500)
    new.to_csv("new.csv", index=False)
    study, data = nested_cv(old[FEATURES], old.outcome, **QUICK), read_data("new.csv")
    assert study.evaluate(data).rows == 90
    for cause, rows, keywords in [
        ("target='NAME'", ("new.csv",), {}),
        ("no column 'result'", (new,), {"target": "result"}),
        ("needs the labels as y", (np.ones((5, 3)),), {}),
        ("each of the 90 rows", (new, new.outcome[:5]), {}),
        ("lacks columns that the model needs: b", (new.drop(columns="b"), new.outcome), {}),
        ("the label 'maybe'", (new, ["maybe"] * 90), {}),
        ("groups=: X has no column 'site'", (new, new.outcome), {"groups": "site"}),
        ("has its own labels", ("new.csv", new.outcome), {}),
        ("metric='rmse'", (data,), {"metric": "rmse"}),
        ("test_overlap=", (data,), {"test_overlap": "kep"}),
        ("test set of its own", (read_data("new.csv", test_where="colour=red"),), {}),
    ]:
        with pytest.raises(UserError, match=cause):
            study.evaluate(*rows, **keywords)
    new[:50].to_csv("new.csv", index=False)
    with pytest.raises(UserError, match="has changed"):
        study.evaluate(data)


@pytest.mark.slow
def test_a_report_replaces_only_its_own():
    old, new = patients(0), patients(1, 500)
    study = nested_cv(old[FEATURES], old.outcome, **QUICK)
    for path in ("page.html", "folder"):
        for _ in range(2):
            assert "External validation" in study.evaluate(new, target="outcome").report(path).read_text()
        with pytest.raises(UserError, match="overwrite=True"):
            study.evaluate(new[:60], target="outcome").report(path)


@pytest.mark.slow
def test_it_loads_no_library_for_plots_or_tracking():
    program = (
        "import sys, sklearn.datasets, pipeline; X, y = sklearn.datasets.load_wine(return_X_y=True); "
        "pipeline.nested_cv(X[::2], y[::2], C=1).evaluate(X[1::2], y[1::2]); "
        "assert not {'matplotlib', 'mlflow', 'hydra'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
