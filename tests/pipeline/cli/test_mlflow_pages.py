"""MLflow's UI on our runs, as Chromium shows it. All tests share one store and one server."""

import re
import shutil
import socket
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pipeline.cli.main import run
from pipeline.tracking.store import open_store
from pipeline.tracking.ui import _stop

pytestmark = pytest.mark.slow

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2", "cv.repeats=1", "tracking.experiment=both")
AWKWARD = "<i>*a*_$x$_[b](c) :smile: @me www.x.invalid"
WIDTH = 1280
NAME = "attributes.`Run Name`"


class Served(NamedTuple):
    link: str
    advice: str
    runs: list  # As the view orders them: a sweep that failed its validation, then one with a failed job.

    @property
    def experiment(self):
        return self.link.partition("/runs")[0]


@pytest.fixture(scope="module")
def outputs(browser, tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("browsed")
    shutil.copy(empty_store, folder)
    for seed, (name, effect, shift) in enumerate((("train", 2, 0), ("bad", 0, 9))):
        rng = np.random.default_rng(seed)
        ill = rng.random(120) < 0.5
        values = {"a": rng.normal(size=120) + effect * ill, AWKWARD: rng.normal(size=120) + shift}
        pd.DataFrame(values | {"y": np.where(ill, "ill", "well")}).to_csv(folder / f"{name}.csv", index=False)
    common = ["-m", "dataset=file", *QUICK, f"output_dir={folder}"]
    train, bad, absent = (folder / f"{name}.csv" for name in ("train", "bad", "absent"))
    assert run([*common, f"dataset.path={train},{absent}", "kernel=linear"]) == 1
    assert run([*common, f"dataset.path={train}", f"dataset.test_path={bad}", "kernel=linear,rbf"]) == 0
    return folder


@pytest.fixture(scope="module")
def served(outputs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "pipeline", "ui", "--port", str(port), "--output-dir", outputs]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            _, link, advice = (process.stdout.readline().strip() for _ in range(3))
            runs = open_store(outputs, None).client().search_runs(["1"], order_by=["start_time"])
            yield Served(link, advice, runs[3:] + runs[:3])
        finally:
            _stop(process.pid)


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": WIDTH, "height": 800})
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()


def visit(page, address):
    """For the first time, when MLflow opens its assistant."""
    page.goto(address)
    page.get_by_label("Close", exact=True).click()


def cells(page, column):
    """From the top down. The grid keeps its rows in any order."""
    selector = f".ag-cell[col-id='{column}']"
    page.wait_for_function("selector => document.querySelectorAll(selector).length == 6", arg=selector)
    found = page.eval_on_selector_all(
        selector, "all => all.map(cell => [cell.getBoundingClientRect(), cell.innerText])"
    )
    assert all(box["right"] <= WIDTH for box, _ in found)
    return [text.splitlines()[-1] for _, text in sorted(found, key=lambda one: one[0]["top"])]


def rounded(runs, name):
    return [f"{one.data.metrics[name]:.3f}" if name in one.data.metrics else "-" for one in runs]


def test_the_views_menu_opens_the_scores(served, page):
    visit(page, f"{served.experiment}/runs?workflowType=machine_learning")
    page.get_by_role("button", name="Views").click()
    page.get_by_text("Scores", exact=True).click()
    assert cells(page, "tags.`held_out`") == rounded(served.runs, "score")


def test_the_view_shows_rounded_scores_failures_and_warnings(served, page):
    visit(page, served.link)
    runs, tests = served.runs, rounded(served.runs, "test_score")
    names = cells(page, NAME)
    assert names == [one.info.run_name for one in runs] and len({name[:9] for name in names}) == 6
    assert cells(page, "tags.`held_out`") == rounded(runs, "score")
    assert cells(page, "tags.`external`") == [*rounded(runs[:1], "recommended_test_score"), *tests[1:]]
    assert "-" not in tests[1:3]
    assert cells(page, "tags.`to_publish`") == ["none", "-", "-", *rounded(runs[3:], "honest_score")]
    verdicts = [text.partition(":")[0] for text in cells(page, "tags.`verdict`")]
    assert verdicts == ["failed validation"] * 3 + ["use #0 linear", "recommended", "-"]
    assert cells(page, "tags.`alerts`") == ["warnings"] * 3 + ["unfinished", "-", "job failed"]
    assert cells(page, "tags.`metric`") == ["accuracy"] * 6


def test_the_printed_clicks_keep_the_view_and_the_mode(served, page):
    visit(page, served.link)
    cells(page, NAME)
    for label in re.findall('"(.+?)"', served.advice):
        page.get_by_text(label, exact=True).click()
        page.wait_for_timeout(500)
    later = page.context.new_page()
    later.goto(f"{served.experiment}/runs")
    assert cells(later, "tags.`held_out`") == rounded(served.runs, "score")
    later.get_by_role("link", name="Models", exact=True).click()
    later.wait_for_selector("text=Ready")
    assert later.get_by_text("Ready", exact=True).count() == 3


def description(page, served, place):
    visit(page, f"{served.experiment}/runs/{served.runs[place].info.run_id}")
    found = page.get_by_test_id("note-editor-preview-content")
    found.wait_for()
    return found


def test_a_runs_page_leads_with_its_failure_its_scores_and_its_warnings(served, page):
    note, metrics = description(page, served, 1), served.runs[1].data.metrics
    held_out, test = (
        "accuracy {:.3f} ({:.3f} to {:.3f})".format(*(metrics[name + end] for end in ("", "_low", "_high")))
        for name in ("score", "test_score")
    )
    lines = note.inner_text().splitlines()
    assert lines[:3] == ["The external validation failed.", f"Held-out rows: {held_out}", f"External test set: {test}"]
    assert lines[3].startswith("Warning:")
    fold = page.get_by_text("Show more").bounding_box()["y"]
    assert note.get_by_text("Warning:").first.bounding_box()["y"] + 16 < fold
    page.get_by_text("Show more").click()
    assert all(warning in note.inner_text() for warning in served.runs[1].data.tags["warnings"].splitlines())


def test_a_failed_jobs_page_leads_with_the_reason(served, page):
    lead, reason = description(page, served, 5).inner_text().splitlines()
    assert (lead, reason) == ("This job failed.", f"Reason: {served.runs[5].data.tags['error']}")


@pytest.mark.parametrize("place", [0, 1], ids=["sweep", "job"])
def test_a_columns_name_stays_text(place, served, page):
    note = description(page, served, place)
    assert AWKWARD in note.inner_text()
    assert note.locator("a, i, em, img").all_inner_texts() == ["Open the sweep's report"]


def test_a_runs_page_leads_to_the_report_and_all_its_links_work(served, page):
    with page.context.expect_page() as opened:
        description(page, served, 4).get_by_role("link").click()
    report = opened.value.frame_locator("iframe")
    report.locator("h1").wait_for()
    links = [link for link in report.locator("a[href^='#']").all() if link.is_visible()]
    assert len(links) > 3
    is_in_sight = (
        "h => { const b = h.getBoundingClientRect(); return h.contains(document.elementFromPoint(b.x + 9, b.y + 9)) }"
    )
    for link in reversed(links):
        link.click()
        assert report.locator(f"[id='{link.get_attribute('href')[1:]}']").evaluate(is_in_sight)

    # Into a part that is folded away, and by the keyboard.
    report.locator("details").last.evaluate(
        "part => { part.open = false; part.insertAdjacentHTML('beforeend', '<h3 id=folded>Folded</h3>') }"
    )
    links[0].evaluate("link => link.setAttribute('href', '#folded')")
    links[0].press("Enter")
    assert report.locator("#folded").evaluate(is_in_sight)
