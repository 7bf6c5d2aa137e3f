"""What is typed after key= arrives as typed."""

import shlex
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.kernels.expression import parse_kernel
from pipeline.support.messages import Setting


def composed(word, *flags):
    configs = compose_sweep(parse_arguments([word, *flags])).configs
    return [attrgetter(word.partition("=")[0])(config) for config in configs]


@pytest.mark.parametrize(
    ("word", "values"),
    [
        (
            "dataset.drop=[1_1,1e3,007,1.10,+1,inf,TRUE,null,4,-1]",
            [["1_1", "1e3", "007", "1.10", "+1", "inf", "TRUE", "null", 4, -1]],
        ),
        (
            "dataset.drop=[Größe, weight (kg, net),patient's age,emb[0],a=b]",
            [["Größe", "weight (kg, net)", "patient's age", "emb[0]", "a=b"]],
        ),
        ("dataset.drop=['a,b',\"4\"],[],1_1,null", [["a,b", "4"], [], "1_1", None]),
        ("dataset.missing=[<0.5,#REF!,-999.0,NULL]", [["<0.5", "#REF!", "-999.0", "NULL"]]),
        ("dataset.target=1_1,2,[mg] dose,range(km)", ["1_1", 2, "[mg] dose", "range(km)"]),
        ("dataset.positive=>50K,1.10", [">50K", "1.10"]),
        ("dataset.sheet=2024_01", ["2024_01"]),
        ("dataset.separator=,", [","]),
        ("dataset.path=data (1).csv,b.csv,~/1e3,C:\\new\\t.csv", ["data (1).csv", "b.csv", "~/1e3", "C:\\new\\t.csv"]),
        ("output_dir=2026_12_26", ["2026_12_26"]),
        ("kernel.columns=[1_1,µg]", [["1_1", "µg"]]),
        (
            "kernel.params={mode:1_1,city:[Zürich,a b],width:[1,2e3],exact:true}",
            [{"mode": "1_1", "city": ["Zürich", "a b"], "width": [1, 2000.0], "exact": True}],
        ),
        (
            "model.class_weight={'>50K':3,a:b:0.5},{1_1:2,+1:1},{a:2,1:3},balanced",
            [{">50K": 3, "a:b": 0.5}, {"1_1": 2, "+1": 1}, {"a": 2, 1: 3}, "balanced"],
        ),
        # Hydra's own means still work.
        ("dataset.target=range(0,2)", [0, 1]),
        ("dataset.target=weight\\ \\(kg\\)", ["weight (kg)"]),
        ("output_dir=runs/${dataset.name}", ["runs/breast_cancer"]),
    ],
)
def test_each_item_arrives_as_typed(word, values):
    assert composed(word, "-m") == values


def test_a_name_with_a_comma_and_a_space_is_one_name():
    assert composed("dataset.target=Weight, kg") == ["Weight, kg"]


@settings(max_examples=60)
@given(st.lists(st.text("a1_. ,'\"[](){}:=$\\é<%-", min_size=1, max_size=6), min_size=1, max_size=3, unique=True))
@pytest.mark.slow
def test_a_setting_that_we_print_arrives_as_it_was_meant(names):
    (word,) = shlex.split(Setting("dataset.drop", names).as_typed())
    assert composed(word) == [names]


def test_columns_in_an_expression_stay_as_typed():
    assert list(parse_kernel("rbf(columns=[1_1, µg, 2, -1, 'a b'])").columns) == ["1_1", "µg", 2, -1, "a b"]


@pytest.mark.slow
def test_odd_names_through_a_whole_study(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 13)), columns=["1_1", "2", *"abcdefghijk"])
    frame.assign(y=np.resize([">50K", "<=50K"], 40)).to_csv("data (1).csv", index=False)
    quick = ("kernel=linear", "search.C=1", "cv.outer=2", "cv.inner=2")
    words = ("dataset=file", "dataset.path=data (1).csv", "model.class_weight={'>50K':3}", *quick)
    assert """the name, write 'dataset.drop=["1_1","2"]'""" in command(*words, "dataset.drop=[1_1,2]").stderr
    done = command(*words, 'dataset.drop=["1_1","2"]')
    assert list(done.results[0]["dataset"]["left_out"]) == ["1_1", "2"]
    Path("data (1).csv").rename("1_0")
    assert command("reproduce", done.sweeps[0], "dataset.path=1_0").status == 0
