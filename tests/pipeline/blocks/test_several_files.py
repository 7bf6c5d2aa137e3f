"""Files that are joined on their ids, or by order where they have none."""

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, read_data
from pipeline.kernels import RBF
from tests.quick import nested_cv

QUICK = {"kernel": RBF(scale=1), "C": [1], "outer": 3, "progress": False}


def tables(rows=40, seed=0, first=0):
    rng, ids = np.random.default_rng(seed), [f"P{n:03}" for n in range(first, first + rows)]
    y = rng.permutation(rows) % 2
    mrna = pd.DataFrame({"sample": ids, "TP53": rng.normal(size=rows) + 2 * y, "MYC": rng.normal(size=rows)})
    protein = pd.DataFrame({"sample": ids, "TP53": rng.normal(size=rows) - 2 * y, "AKT": rng.normal(size=rows)})
    return mrna.round(3), protein.round(3), pd.DataFrame({"sample": ids, "kind": np.array(["a", "b"])[y]})


def written(folder, suffix="", **frames):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}{suffix}.csv", index=False)
    return [folder / f"{name}{suffix}.csv" for name in frames]


def test_rows_are_joined_on_their_ids_in_any_order_and_spelling(tmp_path):
    mrna, protein, pheno = tables()
    other = protein.sample(frac=1, random_state=0).rename(columns={"sample": "Patient ID"})
    other["Patient ID"] = other["Patient ID"].str.lower()
    *files, labels = written(tmp_path, "_train", mrna=mrna, protein=other, pheno=pheno[::-1])
    for data in (read_data(files, labels=labels, target="kind"), read_data([*files, labels], target="kind")):
        assert data.dataset.sample.layout.blocks == {"mrna": ["mrna.TP53", "MYC"], "protein": ["protein.TP53", "AKT"]}
        np.testing.assert_array_equal(data.X, np.hstack([mrna.iloc[:, 1:], protein.iloc[:, 1:]]))
        assert list(data.y) == list(pheno["kind"]) and "joined by column 'sample'" in repr(data)


def test_rows_that_a_file_lacks_are_named_and_left_out(tmp_path):
    mrna, protein, pheno = tables()
    data = read_data(written(tmp_path, mrna=mrna[1:], protein=protein.drop([3, 7]), pheno=pheno), target="kind")
    kept = np.setdiff1d(np.arange(1, 40), [3, 7])
    assert list(data.rows) == list(kept - 1) and list(data.X["AKT"]) == list(protein["AKT"][kept])
    assert "protein.csv lacks (P003, P007)" in data.dataset.exclusions[0] and "(P000)" in repr(data)


def test_files_without_ids_are_matched_by_order_aloud_and_share_their_label(tmp_path):
    mrna, protein, pheno = tables()
    a, b = (frame.iloc[:, 1:].assign(kind=pheno["kind"]) for frame in (mrna, protein))
    data = read_data(written(tmp_path, a=a, b=b))
    assert list(data.X) == ["a.TP53", "MYC", "b.TP53", "AKT"] and "matched by their rows' order" in repr(data)
    for target in (None, "kind"):
        with pytest.raises(UserError, match="with other values"):
            read_data(written(tmp_path, a=a, b=b[::-1]), target=target)
    with pytest.raises(UserError, match=r"has 40 rows and .* has 39"):
        read_data(written(tmp_path, a=a, b=b[1:]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: frame.assign(sample=[f"Q{n}" for n in range(40)]), "Give the rows the same ids"),
        (lambda frame: pd.concat([frame, frame[:1]]), "'P000' is there twice"),
    ],
)
def test_ids_that_cannot_be_matched_are_refused(tmp_path, change, words):
    mrna, protein, pheno = tables()
    with pytest.raises(UserError, match=words):
        read_data(written(tmp_path, mrna=mrna, protein=change(protein), pheno=pheno), target="kind")


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "rownames"])
def test_ids_that_count_the_rows_are_not_matched_by_order_if_their_order_differs(tmp_path, name):
    mrna, protein, pheno = (one.rename(columns={"sample": name}).assign(**{name: range(1, 41)}) for one in tables())
    data = read_data(written(tmp_path, mrna=mrna, protein=protein[::-1], pheno=pheno), target="kind")
    assert list(data.X["AKT"]) == list(protein["AKT"])


def test_test_files_and_evaluate_take_the_same_files_in_any_order(tmp_path):
    names = ("mrna", "protein", "pheno")
    train = written(tmp_path, "_train", **dict(zip(names, tables(), strict=True)))
    new = dict(zip(names, tables(30, 1, 100), strict=True))
    test = written(tmp_path, "_test", **new | {"protein": new["protein"][::-1]})
    study = nested_cv(read_data(train, target="kind", test_path=test[::-1]), **QUICK)
    X = pd.concat([new[name].rename(columns={"TP53": f"{name}.TP53"}) for name in names[:2]], axis=1)
    expected = np.mean(study.model.predict(X.drop(columns="sample")) == new["pheno"]["kind"])
    assert study.test.score == study.evaluate(test).score.mean == expected > 0.8
    with pytest.raises(UserError, match="its block's name"):
        study.evaluate(written(tmp_path, a=new["mrna"], b=new["protein"], c=new["pheno"]))


@pytest.mark.parametrize("place", [25, 30])
def test_ids_are_found_far_into_a_wide_file(tmp_path, place):
    frame, ids = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30))).add_prefix("g"),
        [f"S{row}" for row in range(40)],
    )
    frame.insert(place, "sample_id" if place < 30 else "who", ids)
    frame.to_csv(wide := tmp_path / "wide.csv", index=False)
    pd.DataFrame({"name": ids, "y": frame["g0"] + frame["g1"]})[::-1].to_csv(
        other := tmp_path / "other.csv", index=False
    )
    for data in (read_data([wide, other], target="y"), read_data(wide, labels=other)):
        np.testing.assert_allclose(data.y, frame["g0"] + frame["g1"])


@pytest.mark.parametrize("place", [0, 2])
def test_the_column_with_which_two_files_end_is_the_target_though_a_third_lacks_it(tmp_path, place):
    rng, y = np.random.default_rng(0), np.random.default_rng(1).choice(["ill", "well"], 40)
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for at, path in enumerate(paths):
        frame = pd.DataFrame(rng.normal(size=(40, 3))).add_prefix(path.stem)
        (frame if at == place else frame.assign(status=y)).to_csv(path, index=False)
    data = read_data(paths)
    assert data.y.tolist() == y.tolist() and data.X.shape == (40, 9)
