"""What a saved model holds of its steps, and what happens if that is damaged."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from pipeline import KernelSearchCV, UserError, load_model, save_model
from pipeline.steps.chain import Stored
from pipeline.steps.relevance import Weighted

Y = np.arange(40) % 2
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)) + Y[:, None], columns=list("abcde"))
X["kind"] = ["u", "u", "v", "w"] * 10
STEPS = {
    "ours": {"select": 5, "pca": 3, "relevance": True},
    "quantile": {"preprocess": "quantile"},
    "own": {"preprocess": StandardScaler()},
}
ARRAYS = [
    *(("ours", name) for name in ("fill", "shift", "spread", "selected", "centre", "components", "relevance")),
    ("quantile", "quantiles"),
    ("own", "transformer_probe"),
    ("own", "transformer_outputs"),
]
DAMAGES = {
    "text": lambda array: array.astype(str),
    "complex": lambda array: array.astype(complex),
    "flags": lambda array: array.astype(bool),
    "nested": lambda array: array[..., None],
    "empty": lambda array: array[:0],
    "undefined": lambda array: array * np.nan,
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    searches = {name: KernelSearchCV("linear", C=1, cv=2, **steps).fit(X, Y) for name, steps in STEPS.items()}
    return {name: save_model(search, tmp_path_factory.mktemp(name) / "model") for name, search in searches.items()}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(("model", "name"), ARRAYS)
def test_a_damaged_array_is_refused_on_loading(saved, model, name, damage, tmp_path):
    folder = shutil.copytree(saved[model], tmp_path / "model")
    arrays = dict(np.load(folder / "arrays.npz"))
    np.savez(folder / "arrays.npz", **arrays | {name: DAMAGES[damage](arrays[name])})
    with pytest.raises(UserError, match="damaged"):
        load_model(folder)


@pytest.mark.parametrize("change", [{"column": 0}, {"column": "kind"}, {"codes": ["u", "v", "w"]}, {"pools_rest": 7}])
def test_a_damaged_encoding_is_refused_on_loading(saved, change, tmp_path):
    path = shutil.copytree(saved["quantile"], tmp_path / "model") / "model.json"
    content = json.loads(path.read_text())
    content["one_hots"][0] |= change
    path.write_text(json.dumps(content))
    with pytest.raises(UserError, match="damaged"):
        load_model(path.parent)


def test_blocks_and_confounds_are_not_stored_where_there_are_none(saved):
    content = json.loads((saved["ours"] / "model.json").read_text())
    assert content["steps"] == ["preprocessing", "selection", "pca", "relevance"]
    assert not {"blocks", "confounds"} & content["layout"].keys()


def test_no_part_overwrites_the_array_of_another(saved, monkeypatch, tmp_path):
    monkeypatch.setattr(Weighted, "stored", lambda self: Stored({}, {"spread": self.weights}))
    with pytest.raises(UserError, match="two of its parts would store 'spread'"):
        save_model(load_model(saved["ours"]), tmp_path / "model")
