"""Repeats, shared folds, racing and the smooth criterion: on by default, and out of the way where they do not apply."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold, RepeatedStratifiedKFold, ShuffleSplit

from pipeline import KernelSearchCV, UserError, load_study, nested_cv
from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.learners.logistic import Logistic
from pipeline.sweeps.defaults import settled

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(60, 4, n_redundant=0, class_sep=1.5, random_state=0)
ROW = np.arange(len(Y))
FRAME = pd.DataFrame(X, columns=list("abcd"))
SMALL = {"kernel": RBF(scale=1), "C": [1, 8], "progress": False}
WORDS = ("kernel.scale=1", "search.C=[1,8]")
THRESHOLDS = FixedThresholdClassifier(LogisticRegression())


def design_of(config):
    return config.cv.repeats, config.cv.share_folds, config.search.race, config.search.criterion


def designs(done):
    return [design_of(load_study(folder)._run.config) for folder in done.folders]


def rows(count):
    return Sample(np.arange(count, dtype=float)[:, None], np.arange(count) % 2, np.arange(2))


@pytest.mark.parametrize(("count", "repeats"), [(500, 10), (501, 5), (2000, 5), (2001, 3), (5000, 3), (5001, 1)])
def test_repeats_follow_the_number_of_rows(count, repeats):
    (config,) = settled([(Config(), rows(count))], [])
    assert design_of(config) == (repeats, True, True, "smooth")


def test_the_default_folds_are_scikit_learns_and_the_fast_ones_are_their_first_repeat():
    study, fast = (nested_cv(X, Y, preset=preset, **SMALL) for preset in (None, "fast"))
    expected = [list(test) for _, test in RepeatedStratifiedKFold(random_state=0).split(X, Y)]
    assert [list(fold.test_rows) for fold in study.folds] == expected
    assert [(list(fold.test_rows), fold.score) for fold in fast.folds] == [
        (list(fold.test_rows), fold.score) for fold in study.folds[:5]
    ]
    np.testing.assert_array_equal(fast.model.decision_function(X), study.model.decision_function(X))


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ((FRAME.assign(day=ROW), Y), {"time": "day"}, (1, False, True, "smooth")),
        ((FRAME.assign(day=ROW), Y), {"time": "day", "preset": "fast"}, (1, False, True, "smooth")),
        ((FRAME.assign(part=ROW % 4), Y), {"folds": "part"}, (1, False, True, "smooth")),
        ((FRAME.assign(part=np.where(ROW % 3, "train", "test")), Y), {}, (1, False, True, "smooth")),
        ((X, Y), {"groups": ROW % 4, "scheme": "leave_one_group_out"}, (1, False, True, "smooth")),
        ((X, Y), {"outer": ShuffleSplit(3, random_state=0)}, (1, False, True, "smooth")),
        ((X[:16], Y[:16]), {"outer": 16}, (1, False, True, "smooth")),
        ((X, Y), {"outer": 2}, (10, False, True, "smooth")),
        ((X, Y), {"outer": 12, "repeats": 1}, (1, False, True, "smooth")),
        ((X, Y), {"inner": 5, "repeats": 1}, (1, False, True, "smooth")),
        ((X, Y), {"inner": KFold(2), "repeats": 1}, (1, False, True, "smooth")),
        ((X, Y), {"groups": ROW % 5}, (1, True, True, "smooth")),
        ((X, np.where(ROW < 2, 2, Y)), {"repeats": 1}, (1, False, True, "smooth")),
        ((np.random.default_rng(0).normal(size=(60, 40)), Y), {"pca": 37, "repeats": 1}, (1, False, True, "smooth")),
        ((X, Y), {"C": 1, "repeats": 1}, (1, True, False, "smooth")),
        ((X[:20], Y[:20]), {"metric": "mcc", "repeats": 1}, (1, True, False, "smooth")),
        ((X, Y), {"metric": "roc_auc", "repeats": 1}, (1, True, True, "metric")),
        ((X, ROW % 6 == 0), {"repeats": 1}, (1, True, True, "metric")),
        ((X, X[:, 0] + X[:, 1] ** 2), {"repeats": 1}, (1, True, True, "metric")),
        ((X, Y), {"learner": "local_svm", "repeats": 1}, (1, True, True, "smooth")),
    ],
)
def test_a_default_steps_aside_without_a_word(data, options, expected):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        study = nested_cv(*data, **SMALL | options)
    assert design_of(study._run.config) == expected
    said = " ".join(str(one.message) for one in caught)
    assert not [name for name in ("repeats", "share_folds", "race", "criterion") if name in said]


def test_an_estimator_with_a_threshold_to_tune_is_ranked_by_what_it_predicts():
    study = nested_cv(X, Y, learner=THRESHOLDS, params={"threshold": [0.999, 0.5]}, repeats=1)
    assert {fold.params["threshold"] for fold in study.folds} == {0.5}


def test_a_learner_without_decision_values_has_its_whole_sweep_ranked_by_the_metric(monkeypatch):
    def prepared(self, sample, _recipe, needs):
        if needs:
            raise UserError(needs[0], " needs decision values.")
        return self, sample

    configs = [Config(), Config().changed({"learner.name": "logistic"})]
    for criterion in ("smooth", "metric"):
        assert [one.search.criterion for one in settled([(one, rows(40)) for one in configs], [])] == [criterion] * 2
        monkeypatch.setattr(Logistic, "prepared", prepared)


def test_repeats_step_down_until_no_two_have_the_same_folds():
    study = nested_cv(X, Y, groups=ROW % 5, outer=3, **SMALL)
    partitions = {frozenset(tuple(fold.test_rows) for fold in study.folds if fold.repeat == at) for at in range(10)}
    assert 1 < len(partitions - {frozenset()}) == study._run.config.cv.repeats < 10
    with pytest.raises(UserError, match="repeats=10 gives the same folds twice"):
        nested_cv(X, Y, groups=ROW % 5, outer=3, repeats=10, **SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "time", "share_folds": True}, "share_folds=True would train on later rows"),
        ({"scheme": "time", "repeats": 2}, "has no randomness.*repeats=1"),
        ({"inner": 3, "share_folds": True}, "share_folds=True .* cannot go with inner"),
        ({"outer": 2, "share_folds": True}, "share_folds=True saves fits with 3 to 11 outer folds"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(options, message):
    with pytest.raises(UserError, match=message):
        nested_cv(X, Y, **SMALL, **options)


def test_the_search_estimator_stays_exact_unless_it_is_asked_to_be_fast():
    exact, fast = (KernelSearchCV(preset=preset).fit(X, Y) for preset in (None, "fast"))
    assert exact.best_score_ == exact.cv_results_["mean_test_score"].max()
    assert fast.cv_results_["dropped"].any()


@pytest.mark.slow
def test_threads_change_nothing():
    options = SMALL | {"kernel": RBF(scale=[0.125, 1]), "probability": True}
    one, three = (nested_cv(X, Y, n_jobs=count, **options) for count in (1, 3))
    assert design_of(one._run.config) == (10, True, True, "smooth")
    assert (one.score, one.to_frame("candidates").dropped_after.notna().any()) == (three.score, True)
    assert all(one.to_frame(name).equals(three.to_frame(name)) for name in ("candidates", "predictions"))


@pytest.mark.slow
def test_noise_scores_chance():
    noise = (np.random.default_rng(seed).normal(size=(60, 5)) for seed in range(20))
    scores = [nested_cv(one, ROW % 2, progress=False).score for one in noise]
    means = [score.mean for score in scores]
    assert abs(np.mean(means) - 0.5) < 3 * stats.sem(means)
    assert sum(score.low > 0.5 for score in scores) <= 2


@pytest.mark.slow
def test_the_command_stores_and_reports_what_ran(command):
    done = command("dataset=iris", *WORDS, as_typed=True)
    assert designs(done) == [(10, True, True, "smooth")]
    (planned,) = json.loads((done.sweeps[0] / "sweep.json").read_text())["jobs"]
    assert (planned["config"]["cv"]["repeats"], planned["config"]["search"]["race"]) == (10, True)
    report = (done.sweeps[0] / "report.md").read_text()
    said = ("10 repeats of 5 outer folds", "4 inner folds", "Brier score", "of the same repeat", "(racing)")
    assert [words for words in said if words not in report] == []

    plain = command("dataset=iris", "kernel.scale=1", "search.C=1", "cv.inner=5", "search.metric=roc_auc")
    report = (plain.sweeps[-1] / "report.md").read_text()
    assert ("5 inner folds" in report, [words for words in said if words in report]) == (True, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("varied", "expected"),
    [
        (["preset=none,fast"], (1, True, True, "smooth")),
        (["preprocess.pca=2,37", "cv.repeats=1"], (1, False, True, "smooth")),
    ],
)
def test_the_runs_of_a_sweep_get_the_design_that_suits_them_all(command, varied, expected):
    pd.DataFrame(np.random.default_rng(0).normal(size=(60, 40))).add_prefix("x").assign(y=Y).to_csv(
        "a.csv", index=False
    )
    done = command("-m", "dataset=file", "dataset.path=a.csv", *WORDS, *varied, as_typed=True)
    assert designs(done) == [expected] * 2
    assert done.results[0]["design"]["fingerprints"] == done.results[1]["design"]["fingerprints"]


@pytest.mark.slow
def test_a_method_keeps_its_name_on_data_that_gets_another_design(command):
    FRAME.assign(y=Y).to_csv("even.csv", index=False)
    FRAME.assign(y=np.where(ROW < 2, 2, Y)).to_csv("rare.csv", index=False)
    done = command("-m", "dataset=file", "dataset.path=even.csv,rare.csv", *WORDS)
    assert [shares for _, shares, *_ in designs(done)] == [True, False]
    assert "cv.share" not in (done.sweeps[0] / "summary.csv").read_text()


@pytest.mark.slow
def test_a_file_that_arrives_for_resume_gets_its_defaults_then(command):
    FRAME.assign(y=Y).to_csv("early.csv", index=False)
    first = command("-m", "dataset=file", "dataset.path=early.csv,late.csv", "cv.outer=3", *WORDS, as_typed=True)
    FRAME.assign(y=1 - Y).to_csv("late.csv", index=False)
    assert (first.status, command("resume", first.sweeps[0]).status) == (1, 0)
    assert designs(first) == [(10, True, True, "smooth")] * 2
