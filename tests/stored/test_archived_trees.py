"""Forests and boosting that version 0.2.0 saved with skops, under each scikit-learn, open under this one untrusted."""

import io
import json
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pipeline import UserError, load_model, save_model
from pipeline.results.saved_model import needs_trust

ARCHIVES = sorted(Path(__file__).parent.glob("trees/*.tar.xz"))


def names_in(path):
    with tarfile.open(path) as archive:
        return sorted(Path(name).parent.name for name in archive.getnames() if name.endswith("estimator.skops"))


MODELS = [f"{path.name.removesuffix('.tar.xz')}/{name}" for path in ARCHIVES for name in names_in(path)]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    for path in ARCHIVES:
        shutil.unpack_archive(path, folder / path.name.removesuffix(".tar.xz"), filter="data")
    return folder


@pytest.fixture
def copy_of(unpacked, tmp_path):
    return lambda name: shutil.copytree(unpacked / "scikit-learn-1.9.1" / name, tmp_path / name)


def assert_predicts_as_expected(model, folder):
    with np.load(folder / "expected.npz") as stored:
        expected = dict(stored)
    rows = expected.pop("rows")
    for method, answers in expected.items():
        for given in (rows, sparse.csr_matrix(rows)):
            if answers.dtype.kind == "f":
                np.testing.assert_allclose(getattr(model, method)(given), answers, rtol=1e-12, atol=1e-12)
            else:
                assert getattr(model, method)(given).tolist() == answers.tolist()


def rewrite(folder, change):
    """`change` alters the archive's members in place."""
    with zipfile.ZipFile(folder / "estimator.skops") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(folder / "estimator.skops", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_there_are_models_of_three_versions():
    assert {f"scikit-learn-{version}/three_boosting" for version in ("1.8.0", "1.9.1", "1.10.0")} <= set(MODELS)


@pytest.mark.filterwarnings("ignore:.*outside its training range")
@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same_without_skops_and_also_once_saved_again(name, unpacked, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    model = load_model(unpacked / name)
    assert_predicts_as_expected(model, unpacked / name)
    assert needs_trust(unpacked / name) == []
    assert_predicts_as_expected(load_model(save_model(model, tmp_path / "again")), unpacked / name)
    assert not list(tmp_path.glob("again/*.skops"))


def test_mlflow_opens_it_untrusted(copy_of):
    folder = copy_of("three_forest")
    with np.load(folder / "expected.npz") as expected:
        served = mlflow.pyfunc.load_model(str(folder)).predict(pd.DataFrame(expected["rows"], columns=list("012")))
        assert served.prediction.tolist() == expected["predict"].tolist()


@pytest.mark.parametrize("name", ["three_forest", "categorical_boosting"])
def test_nothing_that_it_names_is_imported(name, copy_of, tmp_path, monkeypatch):
    folder = copy_of(name)
    (tmp_path / "named_in_an_archive.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)

    def rename(members):
        def renamed(node):
            return node | {"__module__": "named_in_an_archive"} if "__module__" in node else node

        members["schema.json"] = json.dumps(json.loads(members["schema.json"], object_hook=renamed))

    rewrite(folder, rename)
    assert_predicts_as_expected(load_model(folder), folder)
    assert "named_in_an_archive" not in sys.modules


def test_the_same_archive_as_a_users_own_estimator_still_needs_trust(copy_of):
    path = copy_of("three_forest") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"learner": "custom"}))
    assert needs_trust(path.parent) == ["sklearn.tree._tree.Tree"]
    with pytest.raises(UserError, match="skops cannot vouch"):
        load_model(path.parent)


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("sparse_forest", "left_child", 0, "do not form trees"),
        ("sparse_forest", "right_child", 10**6, "outside its tree"),
        ("sparse_forest", "right_child", -2, "outside its tree"),
        ("sparse_forest", "feature", 3, "a feature that is not there"),
        ("sparse_forest", "feature", -1, "a feature that is not there"),
        ("three_forest", "threshold", 99.0, "do not give the estimator's outputs"),
        ("two_boosting", "right", 0, "do not form trees"),
        ("two_boosting", "is_categorical", 1, "IndexError"),
        ("categorical_boosting", "feature_idx", 7, "IndexError"),
        ("regression_boosting", "num_threshold", np.nan, "a threshold nor categories"),
    ],
)
def test_damaged_nodes_are_refused(name, field, value, cause, copy_of):
    def damage(members):
        for member in [member for member in members if member.endswith(".npy")]:
            if field in ((nodes := np.load(io.BytesIO(members[member]))).dtype.names or ()):
                nodes[field][0] = value
                np.save(file := io.BytesIO(), nodes)
                members[member] = file.getvalue()

    rewrite(folder := copy_of(name), damage)
    with pytest.raises(UserError, match=f"is damaged.*{cause}"):
        load_model(folder)


@pytest.mark.parametrize("schema", ["", "[]", "{}", '{"__loader__": "JsonNode", "content": "3"}', "[" * 10**5], ids=len)
def test_a_damaged_schema_is_refused(schema, copy_of):
    rewrite(folder := copy_of("two_forest"), lambda members: members.update({"schema.json": schema}))
    with pytest.raises(UserError, match="is damaged"):
        load_model(folder)
