"""The report as a reviewer reads it: whose each number is, that it can be recomputed, and the Word file."""

import io
import re
import shutil
import zipfile
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import optimize, special, stats
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from pipeline import KernelSearchCV, compare, load_study, save_model
from pipeline.cli.main import run
from pipeline.errors import UserError
from pipeline.reporting.report import risks
from pipeline.results.importance import ImportanceFacts
from pipeline.results.wording import describe_importance
from pipeline.selection.importance import Importance
from pipeline.selection.intervals import Estimate
from tests.quick import leave_plots_blank, nested_cv

STUDY = (
    *("dataset=file", "dataset.path=sites.csv", "dataset.target=y", "dataset.test_where=site=West", "report.by=site"),
    *(
        "dataset.positive=ill",
        "search.metric=roc_auc",
        "model.sensitivity=0.9",
        "cv.repeats=3",
        "cv.outer=3",
        "search.C=[1,8]",
    ),
)


def write_sites(path, effect=2):
    """`effect` multiplies that of the marker in the west."""
    rng, site = np.random.default_rng(0), np.repeat(["North", "South", "West"], 120)
    table = pd.DataFrame({"site": site, "marker": rng.normal(size=360), "age": rng.normal(60, 9, 360)})
    risk = 2 * table.marker * np.where(site == "West", effect, 1) - 1
    table["smoker"] = np.where(rng.random(360) < np.where(site == "West", 0.9, 0.3), "yes", "no")
    table.loc[rng.random(360) < np.where(site == "West", 0.25, 0.1), "smoker"] = None
    table.assign(y=np.where(risk + rng.logistic(size=360) > 0, "ill", "well")).to_csv(path, index=False)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("paper")
    shutil.copy(empty_store, folder)
    write_sites(folder / "sites.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder), leave_plots_blank(patch)
        assert run(["-m", *STUDY, "kernel=linear,rbf", "kernel.scale=[1,4]", "output_dir=."]) == 0
    return next(folder.glob("sweeps/*"))


def text_of(sweep):
    return (sweep / "report.md").read_text().replace("\\", "").replace("−", "-")


def tables_of(sweep):
    """From the Word file."""
    found = [
        [[cell.text for cell in row.cells] for row in one.rows] for one in docx.Document(sweep / "report.docx").tables
    ]
    return [pd.DataFrame(rows[1:], columns=rows[0]).set_index(rows[0][0]) for rows in found if len(rows) > 1]


def numbers_in(cell):
    return [float(one) for one in re.findall(r"-?[\d.]+", cell.replace("−", "-"))]


def predictions_of(sweep):
    """Those of the recommended run, of the whole sweep, and of the external test set."""
    studies = [load_study(folder) for folder in sorted(sweep.glob("[0-9]-*"))]
    lines = [study.to_frame("predictions") for study in studies]
    winners = np.array([study.to_frame("folds").inner_score for study in studies]).round(12).argmax(axis=0)
    assert set(winners) == {0, 1}
    whole = pd.concat(one[winners[3 * one["repeat"] + one["fold"]] == at] for at, one in enumerate(lines))
    best = pd.read_csv(sweep / "summary.csv").query("verdict == 'recommended'").iloc[0]
    return lines[best.run], whole, pd.read_csv(sweep / best.folder / "test_predictions.csv")


def measures_of(lines):
    """As the methods describe them."""
    ill, called, risk = lines.label == "ill", lines.prediction == "ill", lines.probability_ill
    folds = [lines] if "fold" not in lines else [fold for _, fold in lines.groupby(["repeat", "fold"])]
    log_odds = special.logit(risk)
    return {
        "ROC AUC": np.mean([roc_auc_score(fold.label == "ill", fold.decision) for fold in folds]),
        "Accuracy": np.mean([(fold.label == fold.prediction).mean() for fold in folds]),
        "Sensitivity": called[ill].mean(),
        "Specificity": 1 - called[~ill].mean(),
        "PPV": ill[called].mean(),
        "NPV": 1 - ill[~called].mean(),
        "Calibration slope (ideal: 1)": LogisticRegression(C=1e12, tol=1e-9).fit(log_odds.to_frame(), ill).coef_[0, 0],
        "Calibration intercept (ideal: 0)": optimize.brentq(lambda a: (special.expit(log_odds + a) - ill).sum(), -9, 9),
        "Log loss": log_loss(ill, risk),
        "Brier score": brier_score_loss(ill, risk),
    }


def test_each_column_of_the_scores_follows_from_the_predictions_that_it_names(sweep):
    (own, whole, external), table = predictions_of(sweep), tables_of(sweep)[0]
    assert [re.sub(r"#\d .*", "RUN", title) for title in table] == [
        "External, site=West: RUN",
        "Held-out rows: the whole sweep",
        "Held-out rows: RUN",
    ]
    for title, lines in zip(table, (external, whole, own), strict=True):
        expected = measures_of(lines)
        assert {name: numbers_in(table[title][name])[0] for name in expected} == pytest.approx(expected, abs=5.1e-4)


def test_the_first_screen_gives_the_rates_of_the_predictions_behind_its_score(sweep):
    (own, whole, external), verdict = map(measures_of, predictions_of(sweep)), text_of(sweep).split("\n## ")[1]
    assert f"{own['Specificity']:.3f}" != f"{whole['Specificity']:.3f}"
    assert f"Score to publish: {whole['ROC AUC']:.3f}** (ROC AUC of the whole sweep on held-out rows" in verdict
    assert re.search(rf"Held-out rows, the whole sweep\..*specificity {whole['Specificity']:.3f}", verdict)
    assert re.search(rf"External test set \(site=West\).*sensitivity {external['Sensitivity']:.3f}", verdict)
    assert f"Report both: {whole['ROC AUC']:.3f} from the cross-validation, and {external['ROC AUC']:.3f}" in verdict


def wilson(share, rows, z=1.959964):
    centre, half = share + z**2 / (2 * rows), z * np.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2))
    return np.array([centre - half, centre + half]) / (1 + z**2 / rows)


def test_an_interval_and_the_sites_scores_follow_from_the_words_of_the_methods(sweep):
    lines, methods, tables = predictions_of(sweep)[0], text_of(sweep).split("## Methods")[1], tables_of(sweep)
    for words in ("plus 2 × that among the repeats", "at least 4", "extended by 50%", "slope held at 1"):
        assert words in methods
    assert re.search(r"chosen configuration .* It was \w+ SVM, with C = \d.* and \d+ support vectors", methods)
    right = (lines.label == lines.prediction).groupby([lines.row, lines["repeat"]]).mean().unstack()
    score, parts = right.mean(axis=None), (right.mean(axis=1).var(ddof=0) / 240, 2 * right.mean().var())
    half = stats.t.ppf(0.975, 4 * (sum(parts) / parts[1]) ** 2) * np.sqrt(sum(parts))
    low, high = wilson(score, min(score * (1 - score) * (1.959964 / half) ** 2, 240))
    high += max((right.mean(axis=1) > 0.5).mean() - score, 0) / 2
    assert numbers_in(tables[0].iloc[:, 2]["Accuracy"]) == pytest.approx([score, low, high], abs=6e-4)

    assert "scored for each value of 'site', after ranking the decision values within each outer fold" in methods
    ranks = lines.groupby(["repeat", "fold"]).decision.transform(lambda one: (one.rank() - 0.5) / len(one))
    by_site = next(one for one in tables if one.index.name == "site")
    for site, rows in lines.groupby("subgroup"):
        expected = roc_auc_score(rows.label == "ill", ranks[rows.index])
        assert numbers_in(by_site["ROC AUC"][site])[0] == pytest.approx(expected, abs=5.1e-4)


def test_a_categorys_share_is_the_same_in_the_shifts_and_in_the_table_of_the_data(sweep):
    table, tables = pd.read_csv(sweep.parents[1] / "sites.csv"), tables_of(sweep)
    shift = next(one for one in tables if "What differs most" in one).loc["smoker"]
    level = shift["What differs most"].split("'")[1]
    shares = table.dropna().groupby(table.site == "West").smoker.apply(lambda one: f"{(one == level).mean():.0%}")
    assert [shift["Training rows"], shift["External test set"]] == shares.tolist()
    line = next(one for one in tables if "All training rows" in one).loc[f"smoker: {level}"]
    assert [line[title].split("(")[1][:-1] for title in ("All training rows", "External test set")] == shares.tolist()


def test_no_section_is_empty_and_every_figure_and_table_says_whose_it_is(sweep):
    body, appendix = text_of(sweep).split("## Appendix")
    assert not re.search(r"^(#+) .*\n\n\1 |test folds|fold's test", body, re.MULTILINE)
    captions = re.findall(r"\*\*(?:Figure|Table) \d+\.\*\* (.*)", body)
    named = [
        one for one in captions if not re.match("Each measure|The ROC AUC of each run|Boundaries of the final", one)
    ]
    assert len(named) > 10 and all(re.search("site=West|held-out rows", one) for one in named)
    for title in ("Convergence of the solvers", "How stable the tuning was", "as LaTeX", "resolved config"):
        assert (title in body, title in appendix) == (False, True)


def test_the_findings_on_the_probabilities_follow_the_numbers(command):
    write_sites("sites.csv", effect=-1)
    done = command(*STUDY, "kernel=linear")
    text, lines = text_of(done.sweeps[0]), pd.read_csv(done.folders[0] / "test_predictions.csv")
    external, held_out = (
        re.search(rf"On {rows}, the probabilities .*", text)[0] for rows in ("site=West", "the held-out rows")
    )
    assert "point the wrong way" in external and "the model is worse than treating all" in external
    assert "not clearly too extreme or too cautious" in held_out and "the model is better than treating" in held_out
    threshold, ill, called = (
        done.results[0]["operating_point"]["threshold"],
        lines.label == "ill",
        lines.prediction == "ill",
    )
    assert (
        f"net benefit is {(called & ill).mean() - (called & ~ill).mean() * threshold / (1 - threshold):.3f},"
        in external
    )
    assert "forest" not in text and "Further warnings" not in text


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((-0.9, -0.1), "point the wrong way"),
        ((-0.1, 0.4), "not shown to rise"),
        ((-0.1, 1.4), "not shown to rise"),
        ((0.2, 0.9), "are too extreme"),
        ((0.8, 1.2), "not clearly too extreme"),
        ((1.1, 2.0), "are too cautious"),
    ],
)
def test_a_slope_is_read_by_its_interval(ends, words):
    assert words in risks._spread(Estimate(np.mean(ends), *ends))


def test_a_column_matters_only_by_a_visible_amount_and_if_the_final_model_uses_it():
    lines = {"feature": ["a", "dropped", "b"], "importance": [0.2, 0.1, 0.004], "low": [0.1, 0.05, 0.0003], "high": 0.3}
    found = ImportanceFacts.of(
        Importance(pd.DataFrame(lines | {"in_final_model": [True, False, True]}), None, {}), 0.01
    )
    assert ([one.feature for one in found.top], found.unused) == (["a", "b"], 1)
    assert describe_importance(found) == "1 of 3 columns clearly matters: a."

    X, y = make_classification(80, 30, n_informative=2, random_state=0)
    study = nested_cv(pd.DataFrame(X).add_prefix("x"), y, kernel="linear", C=1, select=5, importance=True)
    table, required = study.importance, set(study.model.layout.required)
    assert (
        set(table.feature[table.in_final_model])
        == required
        == {one.feature for one in study._run.record.importance.top}
    )
    assert (table.selected_share[~table.in_final_model] > 0).any()


@pytest.mark.slow
def test_the_word_file_has_real_tables_and_figures_of_300_dpi_without_titles(tmp_path):
    X, y = load_wine(return_X_y=True)
    study = nested_cv(X, [f"<w:b/>&\x07{code}" for code in y], kernel="linear", C=1, name="grapes")
    document = docx.Document(path := study.report(tmp_path / "paper.docx"))
    assert sorted(one.name for one in tmp_path.glob("[!.]*")) == ["paper.docx"]
    assert document.tables[0].cell(1, 1).text.startswith(f"{study.score.mean:.3f} (")
    assert document.tables[1].cell(1, 0).text == "<w:b/>&�0"
    captions = [one.text for one in document.paragraphs if one.text.startswith("Figure")]
    assert len(captions) == len(document.inline_shapes) == 3 and all("#0 linear" in one for one in captions)
    for shape in document.inline_shapes:
        image = Image.open(io.BytesIO(document.part.related_parts[shape._inline.xpath(".//a:blip/@r:embed")[0]].blob))
        assert image.width / shape.width.inches == pytest.approx(300, abs=1) == image.info["dpi"][0]
    assert not any(
        b"External" in zipfile.ZipFile(path).read(name) for name in zipfile.ZipFile(path).namelist() if "rels" in name
    )

    folder = study.save(tmp_path / "outputs")
    assert "#0 linear SVM on grapes: confusion matrix" in (folder / "plots/confusion.svg").read_text()
    assert "confusion matrix" not in (folder.parent / "figures/confusion.svg").read_text()


def test_an_edited_word_file_outlasts_a_new_report(sweep, command):
    folder = Path(shutil.copytree(sweep, "sweep"))
    assert command("report", folder).status == 0 and len(list(folder.glob("*.docx"))) == 1
    document = docx.Document(folder / "report.docx")
    document.add_paragraph("Our discussion."), document.save(folder / "report.docx")
    done = command("report", folder)
    assert "kept as report-edited-1.docx" in done.stdout
    assert docx.Document(folder / "report-edited-1.docx").paragraphs[-1].text == "Our discussion."
    assert docx.Document(folder / "report.docx").paragraphs[-1].text != "Our discussion."


@pytest.mark.slow
def test_python_draws_every_figure_of_a_report(sweep, command):
    studies = [load_study(folder) for folder in sorted(sweep.glob("[0-9]-*"))]
    X, y = load_diabetes(return_X_y=True)
    regression = nested_cv(
        X, y, C=1, importance=True, learning_curve=True, by=np.arange(442) % 9, groups=np.arange(442) % 11
    )
    for number, study in enumerate([studies[1], regression]):
        names = {path.stem for path in (study.report(f"own{number}").parent / "figures").iterdir()}
        assert (
            names
            >= [{"roc", "test_roc", "test_decision_curve", "boundary"}, {"by", "by_2", "fit", "importance"}][number]
        )
        assert all(study.plot(name).axes for name in names)
    verdicts = compare(*studies)
    shared = {path.stem for path in (verdicts.report("both").parent / "figures").iterdir()}
    assert shared >= {"forest", "boundaries", "searches", "roc"}
    assert all(
        (verdicts if name in ("forest", "boundaries", "searches", "roc") else verdicts.recommended).plot(name).axes
        for name in shared
    )
    assert regression.to_frame("scores").set_index("metric").score["rmse"] == regression.score.mean
    with pytest.raises(UserError, match="roc"):
        regression.plot("roc")


@pytest.mark.slow
def test_an_evaluation_describes_its_model_and_each_class(command):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X[1::2].assign(y=y).to_csv("new.csv", index=False)
    save_model(KernelSearchCV(kernel="linear", C=[2]).fit(X[::2], y[::2]), "plain")
    folder = nested_cv(X[::2], y[::2], kernel="linear", C=2, name="wine").save()
    for model, words in (
        ("plain", "SVM with the linear kernel. Its parameters are C = 2"),
        (folder, "89 rows of wine"),
    ):
        assert command("evaluate", model, "new.csv", "dataset.target=y", "-o", "out", "--overwrite").status == 0
        assert words in (text := text_of(Path("out"))) and "classes 0, 1, 2 from 13 columns" in text
        lines, table = pd.read_csv("out/predictions.csv"), tables_of(Path("out"))[1]
        assert table.Recall.tolist() == [
            f"{one:.3f}" for one in (lines.label == lines.prediction).groupby(lines.label).mean()
        ]


@pytest.mark.slow
def test_two_data_sets_get_no_friedman_test(command):
    text = text_of(command("-m", "dataset=moons,circles", "kernel=linear,rbf", "search.C=1", "cv.outer=3").sweeps[0])
    assert "best mean rank over 2 data sets" in text
    assert "Friedman" not in text and "ranks.png" not in text


def test_a_stored_picture_that_is_none_costs_the_report_only_that_figure(sweep, command):
    folder = Path(shutil.copytree(sweep, "sweep"))
    plots = next(folder.glob("0-*/plots"))
    (plots / "boundary.json").unlink(), (plots / "boundary.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="boundary.png could not be drawn"):
        assert command("report", folder).status == 0
    assert "#1 RBF: boundary of the final model" in text_of(folder) and "#0 linear: boundary" not in text_of(folder)
