"""SMILES and the Tanimoto kernel, against RDKit's own similarities and scaffolds."""

import json

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import Crippen, rdFingerprintGenerator
from rdkit.Chem.Scaffolds import MurckoScaffold
from scipy import sparse

from pipeline import UserError, load_model, read_data, save_model
from pipeline.data import molecules
from pipeline.kernels import RBF, Tanimoto
from tests.quick import nested_cv

CORES = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "C1CCOC1", "c1ccc2ccccc2c1", "C1CC1", "C1CCNCC1", "C", "CCCCC"]
SIDES = ["O", "N(C)C", "C(=O)O", "Cl", "CC(C)C", "C(=O)N", "S(=O)(=O)C"]
SMILES = [core + side for core in CORES for side in SIDES]
LOG_P = np.array([Crippen.MolLogP(Chem.MolFromSmiles(one)) for one in SMILES])
QUICK = {"kernel": RBF(scale=1), "C": [8], "epsilon": 0.01, "outer": 3, "progress": False}
MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)


def study_of(smiles=SMILES, y=LOG_P, **settings):
    return nested_cv(pd.DataFrame({"smiles": smiles}), y, **QUICK | settings)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", ["Fingerprint", "CountFingerprint"])
def test_tanimoto_is_rdkits(kind, form):
    parsed = list(map(Chem.MolFromSmiles, SMILES))
    prints = list(map(getattr(MORGAN, f"Get{kind}"), parsed))
    X = np.array(list(map(getattr(MORGAN, f"Get{kind}AsNumPy"), parsed)), dtype=float)
    expected = [DataStructs.BulkTanimotoSimilarity(one, prints) for one in prints]
    np.testing.assert_allclose(Tanimoto()(form(X)), expected, atol=1e-12)


def test_tanimoto_takes_a_users_fingerprints_unscaled():
    X = np.random.default_rng(0).poisson(1, (60, 12)).astype(float)
    y = X.sum(axis=1) > 12
    model = nested_cv(X, y, kernel="tanimoto", outer=3, metric="accuracy").model
    np.testing.assert_array_equal(model.steps.transform(X), X)
    assert Tanimoto()([[0, 0], [1, 0]]).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(UserError, match="takes bits or counts"):
        nested_cv(X - 1, y, kernel="tanimoto", outer=3)
    with pytest.raises(UserError, match="Tanimoto kernel takes counts or shares as they are"):
        nested_cv(X, y, kernel="tanimoto", preprocess="minmax")


@pytest.mark.slow
def test_smiles_alone_need_no_key_and_get_tanimoto_beside_descriptors(tmp_path):
    study = study_of()
    assert study.scores["r2"].mean > 0.9 and study.model.kernel.family == "tanimoto + rbf"
    fingerprints = study.model.kernel.terms[0]
    counts = molecules.features_of([molecules.canonical(one) for one in SMILES[:5]])[0]
    assert fingerprints.block == "smiles" and len(fingerprints.positions) == counts.shape[1] == 2048
    assert study_of(kernel="tanimoto", C=[8]).model.kernel.family == "tanimoto + rbf"
    study.report(tmp_path)
    assert "Morgan fingerprints" in (tmp_path / "report.md").read_text()


def test_two_spellings_are_one_molecule_for_predictions_and_for_folds():
    respelled = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(one), 1, randomSeed=1)[0] for one in SMILES]
    assert sum(a != b for a, b in zip(SMILES, respelled, strict=True)) > 50
    study = study_of([*SMILES, *respelled[:30]], np.append(LOG_P, LOG_P[:30]))
    assert all(
        set(fold.test_rows[fold.test_rows >= 70] - 70) == set(fold.test_rows[fold.test_rows < 30])
        for fold in study.folds
    )
    ethanol = study.model.predict(["CCO", "OCC", " C(O)C ", "[CH3][CH2][OH]", "[CH3:1]CO", "[2H]OCC"])
    assert np.ptp(ethanol) < 1e-12


@pytest.mark.slow
def test_scaffold_folds_keep_each_scaffold_whole(tmp_path):
    scaffolds = np.array([MurckoScaffold.MurckoScaffoldSmiles(one) or one for one in SMILES])
    study = study_of(scheme="scaffold", repeats=2)
    assert len(study.folds) == 6
    for fold in study.folds:
        assert not set(scaffolds[fold.test_rows]) & set(np.delete(scaffolds, fold.test_rows))
    study.report(tmp_path)
    assert "that on new scaffolds" in (tmp_path / "report.md").read_text()
    with pytest.raises(UserError, match="Name their column with molecules="):
        nested_cv(LOG_P[:, None], LOG_P**2, scheme="scaffold")


def test_what_cannot_be_parsed_is_named_with_its_line(tmp_path):
    frame = pd.DataFrame({"smiles": SMILES, "weight": np.sin(np.arange(70)), "y": LOG_P})
    frame.loc[[3, 8, 9], "smiles"] = ["c1cccc", "CC O", ""]
    frame.to_csv(path := tmp_path / "molecules.csv", index=False)
    assert "smiles: SMILES; molecules='smiles' learns from it" in repr(read_data(path))
    data = read_data(path, molecules="smiles")
    assert data.dataset.exclusions == ["3 rows with no SMILES that RDKit can read (line 5, line 10, line 11)"]
    assert list(data.y) == pytest.approx(list(np.delete(LOG_P, [3, 8, 9])))
    with pytest.raises(UserError, match="row 3, column 'smiles': RDKit cannot read 'c1cccc'"):
        nested_cv(data, **QUICK).model.predict(frame)
    with pytest.raises(UserError, match="nor most other cells"):
        read_data(path, molecules="weight")


def test_a_saved_model_notices_other_fingerprints(tmp_path, monkeypatch):
    study = study_of()
    folder = save_model(study.model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(folder).predict(SMILES), study.model.predict(SMILES))
    assert json.loads((tmp_path / "model/model.json").read_text())["rdkit"]["version"] == molecules.version()
    monkeypatch.setattr(molecules, "RADIUS", 1)
    monkeypatch.setattr(molecules, "_features", molecules._features.__wrapped__)
    with pytest.raises(UserError, match="gives other fingerprints"):
        load_model(folder)
