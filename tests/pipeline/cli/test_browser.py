"""The report, as Chromium shows and prints it."""

import re
import shutil
import subprocess
from contextlib import chdir
from xml.etree import ElementTree

import pytest

from pipeline.cli.main import run
from tests.pipeline.cli.test_paper import STUDY, write_sites

pytestmark = pytest.mark.slow

QUICK = ("search.C=[0.125,1,8]", "cv.outer=3", "cv.inner=2", "cv.repeats=1")
SWEEPS = {
    "kernels": ("kernel=linear,polynomial,rbf,rational_quadratic",),
    "sets": ("dataset=moons,wine", "kernel=linear,rbf", "search.metric=mcc"),
    "sites": (*STUDY[:-3], "learner=svm,logistic", "report.importance=true"),
    "regression": ("dataset=diabetes",),
}
MOST_PAGES = {"kernels": 5, "sets": 8, "sites": 6, "regression": 4}
A4_TEXT_WIDTH = round((210 - 2 * 16) / 25.4 * 96)  # Pixels.


@pytest.fixture(scope="module")
def outputs(browser, tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("browsed")
    shutil.copy(empty_store, folder)
    write_sites(folder / "sites.csv")
    with chdir(folder):
        for words in SWEEPS.values():
            assert run(["-m", *words, *QUICK, "output_dir=."]) == 0
    return folder


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    yield context.new_page()
    context.close()


@pytest.fixture(params=range(len(SWEEPS)), ids=list(SWEEPS))
def report(request, outputs, page):
    page.goto((sorted(outputs.glob("sweeps/*"))[request.param] / "report.html").as_uri())
    page.sweep = list(SWEEPS)[request.param]
    return page


def test_the_first_screen_has_the_score_its_interval_and_the_run(report):
    tiles = [report.locator(".tile", has_text=label).first for label in ("Score to publish", "Run to use")]
    assert re.match(r"Score to publish\s+[\d.]+\s.*interval [\d.]+ to [\d.]+", tiles[0].inner_text())
    assert re.match(r"Run to use\s+#\d", tiles[1].inner_text())
    assert all(box["y"] + box["height"] < 800 for box in (tile.bounding_box() for tile in tiles))
    score = tiles[0].locator(".value").inner_text()
    assert report.locator("tr.highlighted").first.inner_text().count(f"\t{score} (") >= 1


@pytest.mark.parametrize("width", [1280, 760])
def test_every_link_leads_to_a_heading_that_nothing_covers(report, width):
    report.set_viewport_size({"width": width, "height": 800})
    targets = report.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    headings = report.eval_on_selector_all("h2, h3", "all => all.map(heading => '#' + heading.id)")
    assert set(headings) <= set(targets) and len(set(headings)) == len(headings) > 6
    assert all(report.locator(f"[id='{target[1:]}']").count() == 1 for target in targets)
    for link in report.locator("nav a.level-2").all():
        link.click()
        on_top = "h => { const b = h.getBoundingClientRect(); return document.elementFromPoint(b.x + 9, b.y + 9) == h }"
        assert report.locator(f"[id='{link.get_attribute('href')[1:]}']").evaluate(on_top)


def smallest_text(report):
    """In pixels, of all figures at the width at which they are shown."""
    figures = report.evaluate(
        """() => [...document.images].filter(image => image.checkVisibility()).map(image => [
            new TextDecoder().decode(Uint8Array.from(atob(image.src.split(',')[1]), c => c.charCodeAt(0))),
            image.getBoundingClientRect().width])"""
    )
    sizes = []
    for source, shown in figures:
        svg = ElementTree.fromstring(source)
        texts = [re.search(r"([\d.]+)px", text.get("style"))[1] for text in svg.iterfind(".//{*}text")]
        sizes.append(min(map(float, texts)) * shown / float(svg.get("viewBox").split()[2]))
    return min(sizes)


def test_figures_are_legible_in_a_narrow_window_and_on_paper_and_can_be_enlarged(report):
    report.set_viewport_size({"width": 760, "height": 800})
    image = report.locator("img:visible").last
    before = image.bounding_box()["width"]
    assert smallest_text(report) >= 10
    for close in (lambda: report.keyboard.press("Escape"), image.click):
        image.click()
        assert image.bounding_box()["width"] > 1.5 * before
        close()
        assert image.bounding_box()["width"] == before
    report.emulate_media(media="print"), report.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 800})
    assert smallest_text(report) * 72 / 96 >= 7
    texts = report.eval_on_selector_all("img", "images => images.map(image => image.alt)")
    assert len(set(texts)) == len(texts) > 3


def test_every_table_fits_a_narrow_window(report):
    report.set_viewport_size({"width": 760, "height": 800})
    report.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    overflows = report.eval_on_selector_all(".table", "all => all.map(one => one.scrollWidth - one.clientWidth)")
    assert len(overflows) > 6 and not any(overflows)
    assert report.evaluate("document.documentElement.scrollWidth") <= 760


def test_it_prints_on_few_pages_with_the_final_models_and_without_the_appendix(report):
    report.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    assert "Convergence of the solvers" in report.inner_text("body")
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", report.pdf(format="A4"))) <= MOST_PAGES[report.sweep]
    report.emulate_media(media="print")
    printed = report.inner_text("body")
    assert re.search("(fit|Boundaries) of the final model", printed)
    assert not re.search("Appendix|Convergence of|How stable|booktabs|resolved config", printed)


def test_the_latex_tables_compile(outputs, tmp_path):
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not on PATH")
    tables = "".join(path.read_text() for path in outputs.glob("sweeps/*/results.tex"))
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{opening}\n{tables}\n\\end{{document}}\n")
    words = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout, tables.count(r"\begin{table}")) == (0, False, len(SWEEPS)), (
        done.stdout
    )
