"""The manual: its Python code, its links, and the website that `make docs` builds."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPETS = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


def linked_from(page):
    return {(page.parent / link).resolve() for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())}


@pytest.mark.parametrize("code", SNIPPETS)
def test_a_snippet_runs_and_prints(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out.strip()


def test_links_lead_somewhere():
    targets = {target for page in PAGES for target in linked_from(page)}
    assert targets
    assert [target for target in targets if not target.exists()] == []


@pytest.mark.parametrize(
    ("index", "pattern"),
    [("README.md", "docs/*.md"), ("examples/README.md", "examples/*.py"), ("examples/README.md", "examples/*.ipynb")],
)
def test_an_index_lists_everything(index, pattern):
    files = {path.resolve() for path in ROOT.glob(pattern)}
    assert files
    assert files <= linked_from(ROOT / index)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """As `make docs` builds it."""
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    gathered, built = tmp_path_factory.mktemp("manual"), tmp_path_factory.mktemp("site")
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copy(ROOT / name, gathered)
    for name in ("docs", "examples"):
        shutil.copytree(ROOT / name, gathered / name)
    with chdir(ROOT):
        build(load_config("mkdocs.yml", docs_dir=str(gathered), site_dir=str(built)))
    return built


@pytest.fixture
def tab(browser):
    """A test fails if a page asks the network for anything, or if one of its scripts fails."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 800}), []
    context.route(re.compile("^https?://"), lambda route: (faults.append(route.request.url), route.abort()))
    context.on("weberror", lambda fault: faults.append(fault.error.message))
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "word", "heading"),
    [("index.html", "patient", "Several rows per patient: groups"), ("docs/method.html", "SMILES", "Molecules")],
)
def test_the_search_works_from_a_folder(start, word, heading, site, tab):
    tab.goto((site / start).as_uri())
    tab.get_by_placeholder("Search docs").fill(word)
    tab.keyboard.press("Enter")
    tab.locator("#mkdocs-search-results article a").first.click()
    assert tab.locator(":target").inner_text().startswith(heading)


@pytest.mark.slow
def test_every_page_loads_without_a_network_and_wraps_its_commands(site, tab):
    too_wide = "blocks => blocks.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.innerText)"
    longest = 0
    for page in [site / "index.html", *sorted(site.glob("docs/*.html"))]:
        tab.goto(page.as_uri())
        assert tab.locator("pre, pre code").evaluate_all(too_wide) == [], page.name
        lines = "\n".join(tab.locator("pre").all_inner_texts()).split("\n")
        longest = max(longest, *map(len, lines))
    assert longest > 200  # Far wider than the page.
