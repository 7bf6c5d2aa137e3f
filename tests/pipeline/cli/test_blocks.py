"""Several files with text and molecules, from the command to the model's use."""

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from pipeline import load_model
from tests.pipeline.blocks.test_molecules import LOG_P, SMILES

STUDY = ("dataset=file", "dataset.target=logP", "dataset.molecules=smiles", "dataset.text=remark")
QUICK = ("kernel.scale=1", "search.C=8", "search.epsilon=0.1", "cv.outer=3")


def write(part, rows):
    rng, ids = np.random.default_rng(len(rows)), [f"M{row}" for row in rows]
    remarks = [f"{'oily' if LOG_P[row] > 1.3 else 'wet'} sample, lot {rng.integers(9)}" for row in rows]
    first = pd.DataFrame({"id": ids, "smiles": np.array(SMILES)[rows], "remark": remarks, "logP": LOG_P[rows]})
    second = pd.DataFrame(rng.normal(size=(len(rows), 3)).round(3)).add_prefix("µ ").assign(id=ids)
    first.to_csv(f"compounds {part}.csv", index=False)
    second[::-1].to_csv(f"spectra {part}.csv", index=False)
    return first.merge(second), [f"compounds {part}.csv", f"spectra {part}.csv"]


@pytest.mark.slow
def test_from_the_study_to_predict_evaluate_the_server_and_reproduce(command):
    order = np.random.default_rng(0).permutation(70)
    (_, train), (new, test) = write("train", order[:50]), write("test", order[50:])
    files = f"dataset.path=[{','.join(train)}]", f"dataset.test_path=[{','.join(test)}]"
    done = command(*STUDY, *QUICK, *files, "dataset.blocks={peak:[µ 0]}", "report.blocks=true")
    assert done.status == 0, done.stderr
    (folder,), (result,) = done.folders, done.results
    assert [block["name"] for block in result["blocks"]] == ["peak", "spectra", "smiles", "remark"]
    assert sum(block["weight"] for block in result["blocks"]) == pytest.approx(1)
    assert result["blocks"][2]["added"]["mean"] == done.runs[-1].data.metrics["block_added/smiles"] > 0
    assert (
        "NEW_compounds.csv NEW_spectra.csv" in done.stdout
        and "rdkit==" in (folder / "model/requirements.txt").read_text()
    )

    expected = load_model(folder).predict(new)
    assert result["test"]["score"] == pytest.approx(np.sqrt(np.mean((expected - new["logP"]) ** 2)))
    assert command("predict", folder, *test, "-o", "out.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("out.csv")["prediction"], expected)
    np.testing.assert_allclose(mlflow.pyfunc.load_model(str(folder / "model")).predict(new)["prediction"], expected)
    assert f"{result['test']['score']:.3g}" in command("evaluate", folder, *test, "-o", "validation").stdout
    assert "would not be an external validation" in command("evaluate", folder, *train, "-o", "again").stderr
    assert command("reproduce", folder).status == 0

    pd.read_csv(test[1])[1:].to_csv("spectra short.csv", index=False)
    refused = command("predict", folder, test[0], "spectra short.csv", "-o", "short.csv")
    assert refused.status and new["id"].iloc[-1] in refused.stderr
