import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import precision_recall_fscore_support

from pipeline.reporting.report import exports
from pipeline.sweeps import job
from tests.quick import EXACT_WORDS

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2")
AWKWARD = ["<b>bold</b> | $x_1$", "=50%_猫*\\"]


def report_of(sweep):
    return (sweep / "report.md").read_text(), pd.read_csv(sweep / "summary.csv").sort_values("run").reset_index()


@pytest.mark.plots
@pytest.mark.slow
def test_the_numbers_follow_from_the_run_folders_and_can_be_rebuilt(command, monkeypatch):
    done = command(
        "-m", "dataset=moons", "kernel=linear,rbf,polynomial", *QUICK, "cv.repeats=3", "report.permutations=2"
    )
    (sweep,), (text, summary) = done.sweeps, report_of(done.sweeps[0])
    outer, inner = (
        np.array([[fold[key] for fold in run["folds"]] for run in done.results]) for key in ("score", "inner_score")
    )
    best = np.argmax([run["final"]["inner_score"] for run in done.results])
    honest, lead = outer[inner.round(12).argmax(axis=0), range(9)].mean(), outer[0] - outer[best]
    linear, winner = (pd.read_csv(done.folders[job] / "predictions.csv").prediction for job in (0, best))
    t = lead.mean() / max(np.sqrt(lead.var(ddof=1) * (1 / 9 + 1 / 2)), np.sqrt((linear != winner).mean() / 300))
    assert (summary.verdict[best], summary.verdict[0], summary.honest_score[0]) == (
        "recommended",
        "worse",
        pytest.approx(honest),
    )
    tables = (pd.read_csv(done.folders[job] / "predictions.csv") for job in (0, best))
    by_row = np.subtract(*((table.label == table.prediction).groupby(table.row).mean() for table in tables))
    parts = by_row.var(ddof=0) / 300, lead.reshape(3, 3).mean(axis=1).var(ddof=1)
    tests = (abs(t), 8), (abs(lead.mean()) / np.sqrt(sum(parts)), 4 * (sum(parts) / parts[1]) ** 2)
    widest = max(tests, key=lambda test: stats.t.ppf(0.975, test[1]) / test[0])
    assert summary.p[0] == pytest.approx(2 * stats.t.sf(*widest), rel=1e-4)
    assert 2 * summary.p[0] * 0.999 <= summary.p_adjusted[0] < 0.05
    assert f"Score to publish: {honest:.3f}" in text
    assert f"Recommended: #{best}" in done.stdout
    assert all(
        phrase in text for phrase in ("repeated 3 times", "2 permutations of the labels, p = 0.33", "kernel=linear,rbf")
    )
    lines = pd.read_csv(done.folders[best] / "predictions.csv")
    precision, recall, f1, _ = (values[0] for values in precision_recall_fscore_support(lines.label, lines.prediction))
    assert re.search(rf"\| lower \| 150 \|.* {recall:.3f} \| {precision:.3f} \| {f1:.3f} \|", text)
    artifacts = {item.path for item in done.client.list_artifacts(done.runs[0].info.run_id)}
    assert artifacts == {"report.html", "report.md", "report.docx", "summary.csv", "results.tex", "figures"}

    monkeypatch.setattr(job, "run_study", None)
    before = {
        path: path.read_bytes()
        for path in [*sweep.glob("report.[hm]*"), sweep / "results.tex", *sweep.glob("figures/*")]
    }
    shutil.rmtree(sweep / "figures"), (sweep / "report.html").unlink()
    assert command("report", sweep).status == 0
    assert {path: path.read_bytes() for path in before} == before
    command("report", sweep, "report.margin=0.5")
    assert set(report_of(sweep)[1].verdict) == {"recommended", "equivalent"}


@pytest.mark.slow
def test_only_runs_on_the_same_data_folds_and_metric_are_paired(command):
    for extra in ("solver=smo", "solver=osqp", "seed=1", "search.metric=mcc", "dataset=circles"):
        done = command("dataset=moons", "kernel.scale=1", *QUICK, extra)
    assert command("report", *done.sweeps[:4], done.folders[4], "-o", "all").status == 0
    text, summary = report_of(Path("all"))
    assert summary.verdict.tolist() == ["recommended", "equivalent", *["recommended"] * 3]
    assert summary.group.nunique() == 4
    assert "Its predictions are the same" in text
    assert "| A0 | 4 of 4 | 300 of 300 |" in text


@pytest.mark.slow
def test_data_sets_are_ranked_once_each_however_many_seeds(command, monkeypatch, tmp_path):
    done = command("-m", "dataset=moons,circles,iris", "kernel=linear,rbf", "seed=0,1", "kernel.scale=0.5", *QUICK)
    scores = pd.DataFrame([(run["dataset"]["name"], run["kernel"], run["score"]["mean"]) for run in done.results])
    ranks = scores.pivot_table(2, 0, 1).round(12).rank(axis=1, ascending=False).mean()
    text = report_of(done.sweeps[0])[0]
    assert "over 3 data sets" in text
    assert f"| RBF | {ranks.rbf:.2f} |" in text
    monkeypatch.undo()
    assert command("report", *done.folders[::2], "-o", tmp_path / "drawn").status == 0
    assert f"RBF ({ranks.rbf:.2f})" in (tmp_path / "drawn/figures/ranks.svg").read_text()


@pytest.mark.slow
def test_as_many_rows_right_is_a_tie_however_they_fall_into_folds(command):
    done = command("-m", "dataset=moons,wine", "kernel=linear,rbf", *EXACT_WORDS)
    right = [(lines.label == lines.prediction).sum() for lines in map(predictions_of, done.folders[2:])]
    assert right == [175, 175]
    assert done.results[2]["score"]["mean"] != pytest.approx(done.results[3]["score"]["mean"])
    text = report_of(done.sweeps[0])[0]
    assert ("| RBF | 1.25 |" in text, "| linear | 1.75 |" in text) == (True, True)


def predictions_of(folder):
    return pd.read_csv(folder / "predictions.csv")


def test_seeds_are_pooled_as_repeats_are(command):
    done = command("-m", "dataset=moons", "kernel=linear", "seed=0,1,2", *QUICK)
    scores = [fold["score"] for run in done.results for fold in run["folds"]]
    half = stats.t.ppf(0.975, 8) * np.sqrt(np.var(scores, ddof=1) * (1 / 9 + 1 / 2))
    mean, low, high = map(float, re.search(r"score to publish is (\S+) \((\S+) to (\S+)\)", done.stdout).groups())
    assert mean == pytest.approx(np.mean(scores), abs=5e-4)
    assert low - 5e-4 <= np.mean(scores) - half < np.mean(scores) + half <= high + 5e-4
    text, summary = report_of(done.sweeps[0])
    assert ("3 seeds pooled" in text, "0+1+2" in text, len(summary)) == (True, True, 3)


@pytest.mark.slow
def test_a_warning_about_the_run_to_use_stands_beside_the_verdict(command):
    done = command("-m", "dataset=moons", "kernel=linear,rbf", "kernel.scale=0.5", "search.C=[0.001,8]")
    verdict = report_of(done.sweeps[0])[0].split("## Verdict")[1].split("\n## ")[0]
    assert verdict.index("Run to use") < verdict.index("8 is the largest") < verdict.index("to expect on new rows")


@pytest.mark.slow
def test_pooled_groups_with_weights_and_a_sweep_in_which_all_fail(command):
    X, y = make_moons(72, noise=0.3, random_state=0)
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "site": np.arange(72) % 3 * 2 + y, "w": 1 + np.arange(72) % 4, "y": y}
    )
    frame.to_csv("sites.csv", index=False)
    design = ("dataset.groups=site", "dataset.weights=w", "cv.scheme=leave_one_group_out", "search.metric=f1_macro")
    done = command(
        "-m", "dataset=file", "dataset.path=sites.csv", "kernel=linear,rbf", "search.C=1", "cv.inner=2", *design
    )
    text, summary = report_of(done.sweeps[0])
    assert all(phrase in text for phrase in ("resampled groups", "each of 6 groups"))
    assert "roc.png" not in text  # Most folds lack a class.
    assert abs(summary.difference.sum()) == pytest.approx(abs(summary.score[0] - summary.score[1]))
    failed = command("dataset=moons", "solver.max_iter=1")
    assert (failed.status, "No job finished" in report_of(failed.sweeps[1])[0]) == (1, True)


@pytest.fixture
def awkward(command):
    X, y = make_blobs(60, 2, centers=2, cluster_std=3, random_state=0)
    pd.DataFrame({"<i>a</i>": X[:, 0], "b_$%": X[:, 1], "y": np.array(AWKWARD)[y]}).to_csv(
        "<u>d|$_%猫.csv", index=False
    )
    kernels = "kernel=linear,rbf,polynomial", "kernel.degree=100", "kernel.gamma=1e6"  # The last one overflows.
    done = command("-m", "dataset=file", "dataset.path=<u>d|$_%猫.csv", *kernels, *QUICK)
    assert len(done.results) == 2
    return done.sweeps[0]


@pytest.mark.plots
def test_users_text_stays_text_in_every_format(awkward):
    tokens = MarkdownIt().enable("table").parse((awkward / "report.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {child.type.partition("_")[0] for children in inline for child in children}
    assert kinds == {"text", "strong", "link", "image"}
    assert {child.attrs["href"][0] for children in inline for child in children if child.type == "link_open"} == {"#"}
    assert {*AWKWARD} <= {"".join(child.content for child in children) for children in inline}
    assert r"\textless{}u\textgreater{}d\textbar{}\$\_\%猫: accuracy" in (awkward / "results.tex").read_text()
    assert (
        exports.escape_latex("\\input{x} & ~^#")
        == r"\textbackslash{}input\{x\} \& \textasciitilde{}\textasciicircum{}\#"
    )
    assert pd.read_csv(awkward / "summary.csv").dataset[0] == "<u>d|$_%猫"
    drawn = set(ElementTree.parse(awkward / "figures/boundaries.svg").getroot().itertext())
    assert {*AWKWARD, "<i>a</i>", "b_$%"} <= drawn


@pytest.mark.plots
@pytest.mark.slow
def test_a_browser_shows_it_whole_from_one_file(awkward, tmp_path):
    if (browser_path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    alone, requests, errors = Path(shutil.copy(awkward / "report.html", tmp_path)), [], []
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(alone.as_uri())
        assert ([url for url in requests if not url.startswith("data:")], errors) == ([alone.as_uri()], [])
        assert page.locator("h2").first.inner_text() == "Verdict"
        assert page.locator("b, i, u, body script, a:not([href^='#'])").count() == 0
        assert all(text in page.inner_text("body") for text in [*AWKWARD, "<u>d|$_%猫", "raise solver.max_iter"])
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 4 < min(widths)
        for medium, width in (("screen", 1100), ("screen", 420), ("print", 680)):
            page.emulate_media(media=medium), page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("result.json", lambda text: text[:200], "result.json is damaged or incomplete"),
        ("result.json", lambda text: json.dumps(json.loads(text) | {"format": 4}), "format 4.*Upgrade"),
        (
            "predictions.csv",
            lambda text: text[: text.rindex("\n", 0, -1) + 1],
            "predictions.csv is damaged.*rows are missing",
        ),
        ("config.yaml", lambda text: text[:90], "config.yaml is damaged"),
        ("../sweep.json", lambda text: text[:90], "sweep.json is damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_named(name, spoil, message, command, small_sweep):
    sweep = Path(shutil.copytree(small_sweep, "sweep"))
    path = next(sweep.glob("0-*")) / name
    path.write_text(spoil(path.read_text()))
    done = command("report", sweep)
    assert (done.status, bool(re.search(message, done.stderr))) == (2, True)


def test_it_names_what_was_left_out_gamma_and_a_class_that_accuracy_hides(command):
    rng, y = np.random.default_rng(0), np.repeat(["common", "rare", "stray"], [90, 12, 2])
    pd.DataFrame({"id": range(104), "x": np.append(np.nan, rng.normal(size=103)), "y": y}).to_csv("d.csv", index=False)
    data = "dataset=file", "dataset.path=d.csv", "dataset.drop_classes=stray"
    done = command(*data, "kernel=linear", "search.metric=accuracy", *QUICK)
    text = report_of(done.sweeps[0])[0]
    for phrase in (
        "left out 2 rows of stray",
        "not used: id (",
        "Missing numbers (1)",
        "γ = 1 / (",
        "balanced accuracy is 0.500",
    ):
        assert phrase in text
    assert f"predict outputs/sweeps/{done.sweeps[0].name}/{done.folders[0].name} NEW.csv" in done.stdout
