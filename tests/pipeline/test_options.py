"""The declarations, and what is made from them."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from pipeline import UserError
from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_first_job
from pipeline.cli.reference import PAGE, with_table
from pipeline.config import OPTIONS, Config, check_ranges
from pipeline.kernels.families import FAMILIES


def test_the_manuals_table_is_fresh():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_table(page), "Run: python -m pipeline.cli.reference"


def test_a_stale_table_is_rewritten():
    page = PAGE.read_text(encoding="utf-8")
    stale = page.replace("| `cv.outer` | `5` |", "| `cv.outer` | `7` |")
    assert stale != page
    assert with_table(stale) == with_table(page)


def test_the_defaults_are_in_range():
    check_ranges(Config())
    with pytest.raises(UserError, match=r"search\.race must be True or False"):
        check_ranges(Config().changed({"search.race": "no"}))


def test_hydra_adds_only_what_the_default_choices_set():
    composed = compose_first_job(parse_arguments([]))[0].flat()
    assert {key for key, value in Config().flat().items() if composed[key] != value} <= {
        "dataset.positive",
        "kernel.scale",
    }


def test_the_texts_name_only_keys_that_exist():
    sections = "|".join({key.partition(".")[0] for key in OPTIONS if "." in key})
    texts = " ".join(f"{one.help} {one.more} {one.python} {one.usually}" for one in OPTIONS.values())
    named = set(re.findall(rf"`((?:{sections})\.\w+)`", texts))
    assert "dataset.time" in named
    assert named <= OPTIONS.keys()


def test_a_keyword_means_one_key_or_the_users_own_code_in_its_place():
    keywords = Counter(one.keyword for one in OPTIONS.values() if one.keyword and one.name != "function")
    assert [keyword for keyword, uses in keywords.items() if uses > 1] == []


@pytest.mark.parametrize(
    ("family", "name"),
    [
        *(("rbf", "scale"), ("polynomial", "degree"), ("polynomial", "offset")),
        *(("spectrum", "k"), ("subsequence", "k"), ("weisfeiler_lehman", "h")),
    ],
)
def test_the_manual_gives_a_familys_true_default(family, name):
    grid = ",".join(map(str, FAMILIES[family].default_grid[name]))
    assert f"`[{grid}]`" in OPTIONS[f"kernel.{name}"].usually


def test_a_docstring_has_keywords_and_no_links():
    text = OPTIONS["cv.share_folds"].docstring({"cv.inner": "inner"})
    assert text == "The inner folds are the other outer folds, in place of `inner`. Default: true where it applies."


def test_a_registrys_new_name_passes_and_a_misspelling_does_not():
    metric = OPTIONS["search.metric"]
    for name in ("worst_recall", "f1_micro"):
        metric.validate(name)
    with pytest.raises(UserError, match="Did you mean accuracy"):
        metric.validate("acuracy")
    with pytest.raises(UserError, match="must be one of"):
        replace(metric, registered=False).validate("worst_recall")


def test_a_changed_config_shares_the_users_objects_and_leaves_the_original():
    own = object()
    config = Config().changed({"preprocess.function": own})
    other = config.changed({"preprocess.pca": 2, "seed": 1})
    assert (config["preprocess.pca"], config["seed"]) == (None, 0)
    assert other.flat()["preprocess.function"] is own
