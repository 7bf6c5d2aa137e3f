"""A column's source, block and role travel through the steps."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import StandardScaler

from pipeline import UserError
from pipeline.config import PreprocessConfig
from pipeline.data.layout import MIXED, Layout
from pipeline.data.sample import Classes, Sample
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.steps.grid import StepGrid

Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 8)) + np.outer(Y, [3, 2, 2, 0, 0.5, 0, 0, 9])
BLOCKS = {"even": ["a", "c", "e"], "odd": ["b", "d", "f", "g"]}
PLACES = [[0, 2, 4], [1, 3, 5, 6]]
SAMPLE = Sample(X, Y, np.arange(2), layout=Layout(list("abcdefgh"), blocks=BLOCKS, confounds=["h"]), target=Classes())
SCALED = StandardScaler().fit_transform(X)


def after(sample=SAMPLE, **keys):
    return TrainingSet.of(sample, Recipe(StepGrid.from_config(PreprocessConfig(**keys))))


def test_the_marks_of_a_category_keep_its_block_and_role():
    codes = np.arange(60) % 3
    layout = replace(SAMPLE.layout, categories={name: ["x", "y", "z"] for name in "ah"})
    train = after(replace(SAMPLE, X=np.column_stack([codes, X[:, 1:7], codes]), layout=layout))
    np.testing.assert_allclose(train.sample.X, np.hstack([SCALED[:, 1:7], np.eye(3)[codes]]))
    blocks = {name: places.tolist() for name, places in train.steps.columns.by_block().items()}
    assert (blocks, train.steps.columns.places(0)) == ({"even": [1, 3, 6, 7, 8], "odd": [0, 2, 4, 5]}, [6, 7, 8])


def test_selection_works_within_each_block_and_never_takes_a_confound():
    train = after(select=2)
    kept = sorted(own[at] for own in PLACES for at in SelectKBest(k=2).fit(X[:, own], Y).get_support(indices=True))
    np.testing.assert_allclose(train.sample.X, SCALED[:, kept])
    assert train.steps.columns.sources.tolist() == kept
    assert train.steps.narrowed_layout.required == list(np.array(SAMPLE.layout.features)[kept])


def test_components_are_found_within_each_block():
    train = after(pca=2)
    np.testing.assert_allclose(train.sample.X, np.hstack([PCA(2).fit_transform(SCALED[:, own]) for own in PLACES]))
    assert train.steps.columns.blocks.tolist() == ["even", "even", "odd", "odd"]
    assert train.steps.columns.sources.tolist() == [MIXED] * 4


def test_your_own_transformer_gets_no_confound():
    np.testing.assert_allclose(after(function=StandardScaler()).sample.X, SCALED[:, :7])


def test_a_pipeline_that_takes_the_table_cannot_have_confounds():
    (step,) = StepGrid.from_config(PreprocessConfig())
    with pytest.raises(UserError, match="would get the confounds"):
        StepGrid([replace(step, unchanged=True)]).prepared(SAMPLE)
