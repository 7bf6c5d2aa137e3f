"""The positive class, the metric and the class weights that a study takes from its classes."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.multiclass import OutputCodeClassifier

from pipeline import KernelSearchCV, UserError, load_model, save_model
from pipeline.kernels import RBF
from pipeline.tasks.class_defaults import affirmative
from tests.quick import nested_cv

SMALL = ("kernel.scale=2", "search.C=0.5")
QUICK = {"kernel": RBF(scale=2), "C": 0.5, "progress": False}


def shifted(*sizes, seed=0, apart=1.2):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(y), 2)) + apart * y[:, None], y


def table(path, X, y):
    rows = np.random.default_rng(0).permutation(len(y))
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).iloc[rows].to_csv(path, index=False)
    return "dataset=file", f"dataset.path={path}"


def configs(finished):
    return [yaml.safe_load((folder / "config.yaml").read_text()) for folder in finished.folders]


@pytest.mark.parametrize(
    "labels",
    ["1 0", "+1 -1", "1.0 0.0", "1,0 0,0", "True False", "YES no", "y n", "Ja Nein", "ER+ ER-", "test_pos test_neg"],
)
def test_the_label_that_says_yes_is_found_in_either_order(labels):
    yes, no = labels.split()
    assert affirmative([yes, no]) == affirmative([no, yes]) == yes


@pytest.mark.parametrize("labels", ["1 2", "ill well", "M F", "T N0", "yes maybe", "A+ B-", "0 2"])
def test_other_labels_do_not_say(labels):
    assert affirmative(labels.split()) is None


@pytest.mark.slow
def test_a_required_sensitivity_goes_to_a_common_disease(command):
    X, y = shifted(54, 96)
    finished = command(*table("common.csv", X, y), "model.sensitivity=0.9", *SMALL)
    predictions = pd.read_csv(finished.folders[0] / "predictions.csv")
    assert predictions.prediction[predictions.label == 1].mean() > 0.85
    assert str(configs(finished)[0]["dataset"]["positive"]) == "1"
    assert "With 1 as the positive class" in finished.stdout
    assert "The positive class was '1'" in (finished.sweeps[0] / "report.md").read_text()
    assert nested_cv(X, y, sensitivity=0.9, **QUICK).held_out.prediction.positive == 1
    assert KernelSearchCV(RBF(scale=2), C=0.5, sensitivity=0.9).fit(X, y).predict(X)[y == 1].mean() > 0.85


@pytest.mark.slow
def test_with_other_labels_a_required_rate_needs_the_positive_class(command):
    X, y = shifted(30, 50)
    labels = np.array(["well", "ill"])[y]
    words = (*table("named.csv", X, labels), "model.specificity=0.9", *SMALL)
    stopped = command(*words)
    assert stopped.status != 0
    assert not stopped.sweeps
    assert "dataset.positive=well" in stopped.stderr
    assert "dataset.positive=ill" in stopped.stderr
    assert command(*words, "dataset.positive=ill").results[0]["dataset"]["positive"] == "ill"
    with pytest.raises(UserError, match="positive='ill'"):
        nested_cv(X, labels, sensitivity=0.9, **QUICK)
    rarer = nested_cv(X, labels, threshold="youden", **QUICK).held_out.prediction
    assert rarer.truth.names[rarer.positive] == "well"


@pytest.mark.slow
def test_a_stored_config_without_these_defaults_keeps_its_meaning(command):
    X, y = shifted(15, 85)
    earlier = "dataset.positive=0", "search.metric=accuracy"
    run = command(*table("stored.csv", X, y), *earlier, *SMALL).folders[0]
    config = yaml.safe_load((run / "config.yaml").read_text())
    config["dataset"]["positive"] = None
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    again = command("reproduce", run)
    assert again.status == 0
    assert (again.results[-1]["dataset"]["positive"], again.results[-1]["metric"]) == ("0", "accuracy")


@pytest.mark.slow
def test_a_rare_class_is_found_by_default(command):
    finished = command(*table("rare.csv", *shifted(285, 15)), *SMALL)
    (result,), (config,) = finished.results, configs(finished)
    assert (result["metric"], config["model"]["threshold"]) == ("roc_auc", "youden")
    assert min(result["rates"][name]["mean"] for name in ("sensitivity", "specificity")) > 0.6
    for text in (finished.stdout, (finished.sweeps[0] / "report.md").read_text()):
        assert "95% of the rows, so the score is the ROC AUC" in text
    assert command("reproduce", finished.sweeps[0]).status == 0


@pytest.mark.parametrize(
    ("sizes", "metric"), [((79, 21), "accuracy"), ((80, 20), "roc_auc"), ((80, 10, 10), "balanced_accuracy")]
)
def test_the_metric_changes_from_a_share_of_80_percent(sizes, metric):
    X, y = shifted(*sizes)
    assert nested_cv(X, y, **QUICK).metric == metric
    assert nested_cv(X, y, metric="accuracy", **QUICK).metric == "accuracy"
    search = KernelSearchCV(RBF(scale=2), C=0.5).fit(X, y)
    assert (search.metric, search.threshold_) == ("accuracy", None)


def test_a_rare_class_gets_a_good_ranking_and_true_risks():
    (X, y), (new, truth) = shifted(570, 30, apart=1), shifted(3800, 200, seed=1, apart=1)
    grid = {"kernel": RBF(scale=[2, 4]), "C": [0.125, 0.5], "metric": "roc_auc", "progress": False}
    risks, unweighted = (
        nested_cv(X, y, threshold="youden", **grid, **extra).model.predict_proba(new)[:, 1]
        for extra in ({}, {"class_weight": None})
    )
    assert roc_auc_score(truth, risks) > roc_auc_score(truth, new.sum(axis=1)) - 0.02 > roc_auc_score(truth, unweighted)
    assert risks.mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("sizes", [(380, 20), (340, 30, 30)])
def test_class_weights_shape_the_cutoff_and_not_the_risks(sizes, tmp_path):
    X, y = shifted(*sizes)
    save_model(nested_cv(X, y, metric="mcc", class_weight="balanced", probability=True, **QUICK).model, tmp_path / "m")
    model, shares = load_model(tmp_path / "m"), np.bincount(y) / len(y)
    risks = model.predict_proba(X)
    assert risks.mean(axis=0) == pytest.approx(shares, abs=0.02)
    np.testing.assert_array_equal(model.predict(X), (risks / shares).argmax(axis=1))


def test_a_typed_cutoff_is_kept():
    X, y = shifted(90, 10)
    assert nested_cv(X, y, threshold=0.3, **QUICK).model.threshold == 0.3
    assert nested_cv(X, y, class_weight={1: 3}, probability=True, **QUICK).model.threshold == 0.25


def test_a_users_estimator_gets_no_weights():
    X, y = shifted(180, 20)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    expected = cross_val_score(LogisticRegression(), X, y, cv=folds, scoring="roc_auc")
    study = nested_cv(X, y, learner=LogisticRegression(), preprocess="none", progress=False)
    assert study.score.mean == pytest.approx(expected.mean())


def labels_alone():
    return OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0)


@pytest.mark.slow
def test_the_default_steps_aside_where_it_cannot_apply():
    X, y = shifted(90, 18)
    assert nested_cv(X, y, learner=labels_alone(), progress=False).metric == "balanced_accuracy"
    patients = np.arange(len(y)) // 6  # Each has one class, so none has an AUC.
    assert nested_cv(X, y, groups=patients, outer=LeaveOneGroupOut(), **QUICK).metric == "balanced_accuracy"


@pytest.mark.slow
def test_the_learners_of_a_sweep_share_their_metric(command, tmp_path):
    (tmp_path / "coded.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nfrom sklearn.multiclass import OutputCodeClassifier\n"
        "def make():\n    return OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0)\n"
    )
    data = table("rare.csv", *shifted(90, 15))
    finished = command(*data, "learner=svm,custom", "learner.function=coded.make", *SMALL, "-m")
    assert [result["metric"] for result in finished.results] == ["balanced_accuracy"] * 2
    assert "Recommended" in finished.stdout


@pytest.mark.slow
def test_data_sets_with_their_own_metrics_are_ranked_together(command):
    table("rare.csv", *shifted(90, 15)), table("even.csv", *shifted(50, 50))
    finished = command("dataset=file", "dataset.path=rare.csv,even.csv", "kernel=linear,rbf", "search.C=1", "-m")
    assert [result["metric"] for result in finished.results] == ["roc_auc"] * 2 + ["accuracy"] * 2
    report = (finished.sweeps[0] / "report.md").read_text()
    assert "Across the data sets, by ROC AUC or accuracy" in report
    assert "for lack of some score" not in report
