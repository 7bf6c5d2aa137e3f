"""What a study says of its confounds: their own score, what the features add, and the score within each level."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.confounds import Case
from pipeline import UserError, compare
from pipeline.data.names import is_site
from pipeline.kernels import RBF
from pipeline.results.confounds import ConfoundFacts
from pipeline.selection.result import SearchedFold
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"scale": 1, "C": 1}
BOTH = {"confounds": ["age", "site"]}


def study_of(case, seed=0, **keywords):
    return nested_cv(*case.draw(seed), **BOTH | ({} if "learner" in keywords else SMALL) | keywords)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("numbers", [False, True])
def test_features_that_only_carry_the_confounds_add_nothing_and_that_is_the_headline(numbers, seed):
    study = study_of(Case("", curved=True, numbers=numbers), seed, metric="r2" if numbers else "roc_auc")
    assert study.score.low > study.baseline and study.confounds.added.low <= 0 and study.failure is None
    assert study.warnings[0].startswith("The features add nothing to 'age' and 'site'")
    assert "add nothing" in repr(study).splitlines()[1]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linear", "combat"])
def test_after_removal_they_score_chance_and_a_planted_signal_survives(method):
    empty, real = (
        study_of(Case("", signal=size, spreads=method == "combat"), deconfound=method, metric="roc_auc")
        for size in (0, 2)
    )
    assert empty.score.low < 0.5 < empty.score.high and real.score.low > 0.6
    assert real.confounds.verdict == "adds" and not real.confounds.control.failed and real.failure is None


def test_for_an_error_what_is_added_is_positive_too():
    found = study_of(Case("", signal=2, numbers=True)).confounds
    assert 0 < found.added.low < found.added.mean < found.alone.mean


@pytest.mark.slow
def test_a_removal_that_makes_a_signal_of_binary_noise_gives_no_score_and_cannot_win(tmp_path):
    case, trees = Case("", binary=True), {"n_estimators": 20, "max_features": "sqrt", "min_samples_leaf": 5}
    leaking = study_of(case, deconfound="linear", learner="forest", params=trees, metric="roc_auc")
    assert leaking.score.mean > 0.7 and leaking.confounds.control.low > 0.6
    assert leaking.failure == leaking.warnings[0] and "preprocess.deconfound=none" in leaking.failure
    page = leaking.report(tmp_path / "report.html").read_text()
    assert "The control failed" in page and "Score to publish" not in page
    with pytest.raises(UserError, match="#0 is not valid"):
        compare(leaking, study_of(case, deconfound="linear", metric="roc_auc"))


def test_the_rival_finds_curves_and_interactions_that_the_learner_cannot():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "age": rng.uniform(-2, 2, 400), "sex": rng.integers(2, size=400)})
    signal = np.sin(2 * frame["age"]) + (2 * frame["sex"] - 1) * frame["age"]
    y = signal + rng.normal(0, 0.5, 400)
    found = nested_cv(frame, y, confounds=["age", "sex"], learner="ridge").confounds
    assert found.alone.mean == pytest.approx(np.std(y - signal), rel=0.08)


@pytest.mark.parametrize(("metric", "summary"), [("rmse", "mean"), ("mae", "median")])
def test_a_site_alone_scores_as_its_own_mean_or_median_does(metric, summary):
    rng = np.random.default_rng(0)
    site = pd.Series(rng.integers(5, size=600))
    y = rng.exponential(1 + site) + 2 * site
    study = nested_cv(pd.DataFrame({"x": rng.normal(size=600), "site": site}), y, learner="ridge", metric=metric)
    errors = [
        y[fold.test_rows] - site[fold.test_rows].map(y.drop(fold.test_rows).groupby(site).agg(summary))
        for fold in study.folds
    ]
    expected = np.mean([np.sqrt((one**2).mean()) if metric == "rmse" else one.abs().mean() for one in errors])
    assert study.confounds.alone.mean == pytest.approx(expected, rel=0.01)
    assert study.confounds.added is None and "may owe its score to where a row comes from" in study.warnings[0]


def test_the_rival_moves_its_cut_off_for_a_rare_class():
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=800)
    y = rng.random(800) < np.where(site, 0.3, 0.02)
    frame = pd.DataFrame({"x": rng.normal(size=800), "site": site})
    found = nested_cv(frame, y, confounds="site", metric="balanced_accuracy", **SMALL).confounds
    assert found.alone.mean == pytest.approx((site[y].mean() + 1 - site[~y].mean()) / 2, abs=0.01)


def test_the_rival_learns_nothing_from_the_rows_that_it_is_scored_on(monkeypatch):
    answers, init = [], SearchedFold.__init__
    monkeypatch.setattr(SearchedFold, "__init__", lambda self, **given: answers.append(given) or init(self, **given))
    (frame, y), folds = Case("", signal=1, numbers=True).draw(0), [(np.arange(200), np.arange(200, 300))]
    changed = frame.copy()
    changed.iloc[201:, :-1] += 2
    for rows, target in ((frame, y), (changed, np.where(np.arange(300) < 200, y, -y))):
        nested_cv(rows, target, outer=folds, **BOTH, learner="ridge", independent=True)
    before, after = (one["beside_confounds"][0] for one in answers)
    assert before[0] == pytest.approx(after[0], abs=1e-8) and before[1] != pytest.approx(after[1], abs=1e-8)


def test_each_level_is_scored_against_its_own_baseline():
    frame, y = Case("", numbers=True).draw(0)
    study = nested_cv(frame, y, **BOTH, learner="ridge")
    lines = study.to_frame("predictions").sort_values("row")
    errors = pd.Series(lines["prediction"].to_numpy() - y).groupby(frame["site"].astype(str))
    table, within = study.to_frame("within").set_index("level").sort_index(), study.confounds.within
    np.testing.assert_allclose(table["score"], errors.agg(lambda own: np.sqrt((own**2).mean())))
    np.testing.assert_allclose(table["baseline"], pd.Series(y).groupby(frame["site"]).std(ddof=0))
    np.testing.assert_allclose(table["error"], errors.mean())
    for found, column in ((within.mean, "score"), (within.baseline, "baseline")):
        assert found == pytest.approx(np.average(table[column], weights=table["rows"]))
    assert within.gain.mean == pytest.approx(within.baseline - within.mean)
    assert within.low < within.mean < within.high and within.better == (table["score"] < table["baseline"]).sum()


def test_features_that_only_know_the_site_rank_no_better_than_chance_within_it():
    frame, y = Case("").draw(1)
    frame.iloc[:, :20] = np.random.default_rng(0).normal(size=(300, 20)) + frame[["site"]].to_numpy()
    study = nested_cv(frame.drop(columns="age"), y, confounds="site", metric="roc_auc", **SMALL)
    within = study.confounds.within
    assert within.low < within.baseline == 0.5 < within.high < study.score.mean
    assert study.confounds.alone.mean == pytest.approx(roc_auc_score(y, frame["site"]), abs=0.02)


def test_the_errors_slopes_are_those_of_least_squares():
    frame, y = Case("", signal=1, numbers=True).draw(0)
    study = nested_cv(frame, y, **BOTH, learner="ridge")
    errors = study.to_frame("predictions").sort_values("row")["prediction"].to_numpy() - y
    target, age, site = study.confounds.errors
    line = stats.linregress(y, errors)
    assert target.overall.slope.mean == pytest.approx(line.slope) and target.overall.slope.high < 0
    assert target.overall.share == pytest.approx(1 - (1 - line.rvalue**2) * 299 / 298)
    assert age.overall.slope.mean == pytest.approx(stats.linregress(frame["age"], errors).slope)
    both = LinearRegression().fit(np.column_stack([frame["age"], y]), errors)
    assert age.at_equal_target.slope.mean == pytest.approx(both.coef_[0])
    f = stats.f_oneway(*(errors[frame["site"] == code] for code in range(4))).statistic
    assert site.overall.slope is None and site.overall.share == pytest.approx(max(1 - 299 / (296 + 3 * f), 0))


@pytest.mark.parametrize(
    "keywords",
    [
        {"learner": "ensemble", "deconfound": "combat", "outer": 3},
        {"learner": "local_svm", "cell_size": 100, "deconfound": "linear", **SMALL},
        {"learner": make_pipeline(StandardScaler(), LogisticRegression()), "sample_weight": np.arange(300) % 3},
        {"groups": "site", "scheme": "leave_one_group_out", "deconfound": "combat"},
        {"scheme": "time", "sensitivity": 0.8, "deconfound": "linear"},
        {"blocks": {"first": ["x0", "x1*"]}, "deconfound": "combat", "select": 3, "importance": True},
        {"kernel": "linear", "scale": None, "deconfound": "linear", "pca": 4, "importance": True, "permutations": 2},
    ],
    ids=lambda keywords: ",".join(keywords),
)
def test_it_goes_with_the_other_options(keywords):
    study = study_of(Case("", signal=2), **keywords)
    assert study.confounds.added.mean > 0 and study.model.steps.n_features <= 20
    assert ConfoundFacts.model_validate_json(study.confounds.model_dump_json()) == study.confounds
    assert study.importance is None or not {"age", "site"} & set(study.importance["feature"])


def test_several_classes_with_gaps_in_the_confounds():
    frame, y = Case("", signal=2, numbers=True).draw(0)
    frame.loc[::9, "age"], frame.loc[::14, "site"] = np.nan, np.nan
    found = nested_cv(frame, np.digitize(y, [-1, 1]), **BOTH, **SMALL, deconfound="combat").confounds
    assert found.added.mean > 0 and "(missing)" in [level.name for level in found.within.levels]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"confounds": None, "deconfound": "linear"}, "deconfound='linear' needs to know what to remove"),
        ({"confounds": "age", "deconfound": "combat"}, "needs a confound whose values name sites"),
        ({"deconfound": ["linear", "combat"]}, "deconfound= must be one of"),
        ({"confounds": "agee"}, "Did you mean age"),
        ({"confounds": "y"}, "is the target"),
        ({"confounds": "*"}, "is left to learn from"),
        ({"drop": "age"}, "in both confounds= and drop="),
        ({"kernel": RBF().on(["age", "x1"]), "scale": None}, "'age', which is a confound"),
        ({"kernel": "hellinger", "scale": None, "preprocess": "none", "deconfound": "linear"}, "cannot follow deconf"),
        ({"text": "x0", "deconfound": "linear"}, "cannot go with text="),
        (
            {"learner": make_pipeline(make_column_transformer(("passthrough", ["x0"])), LogisticRegression())},
            "confounds=",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(keywords, words):
    with pytest.raises(UserError, match=words):
        study_of(Case(""), **keywords)


def test_only_plain_names_are_taken_for_sites():
    assert all(map(is_site, ["site", "SITE_ID", "Centre", "studyCenter", "batch no", "scanner model", "MRI_site"]))
    assert not any(map(is_site, ["tumor_site", "website", "site visits", "center_x", "batch size", "hospital days"]))


def test_a_site_is_found_even_if_it_is_no_feature_but_not_if_the_folds_keep_it_whole():
    frame, y = Case("").draw(0)
    assert nested_cv(frame, y, drop="site", **SMALL).confounds.alone.low > 0.6
    assert nested_cv(frame, y, groups="site", outer=4, **SMALL).confounds is None
    harmless = nested_cv(frame.assign(site=np.random.default_rng(0).permutation(frame["site"])), y, **SMALL)
    assert harmless.confounds.alone.low < harmless.baseline and not any("site" in one for one in harmless.warnings)
