import numpy as np
import pandas as pd
import pytest

from pipeline import read_data
from pipeline.config import Config
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import run_study
from pipeline.selection.resampling import Resampling
from pipeline.sweeps.builder import build_search
from tests.quick import nested_cv


def nested_score(dataset):
    """The expected figures are SVC's with σ at the median distance and C of 2 or 8."""
    search = build_search(Config().changed({"kernel.scale": 1, "search.C": [2, 8]}))
    return run_study(Executor(Design.nested(dataset.sample, search, Resampling()), 1)).score.mean


@pytest.mark.parametrize(
    ("path", "target", "features", "class_counts"),
    [
        ("heart_scale/heart_scale", None, 13, [150, 120]),
        ("svmguide1/svmguide1", None, 4, [1089, 2000]),
        ("svmguide2/svmguide2", None, 20, [221, 117, 53]),
        ("svmguide3/svmguide3", None, 22, [947, 296]),
        ("a9a/a9a", None, 123, [24720, 7841]),
        ("german_numer/german.numer", None, 24, [700, 300]),
        ("spambase/spambase.arff", None, 57, [2788, 1813]),
        ("pendigits/pendigits.arff", None, 16, [1143, 1143, 1144, 1055, 1144, 1055, 1056, 1142, 1055, 1055]),
        ("segment/segment.arff", None, 19, [330] * 7),
        ("magic04/magic04.data", 10, 10, [12332, 6688]),
        ("keel/banana.dat", "Class", 2, [2924, 2376]),
        ("keel/titanic.dat", "Class", 3, [1490, 711]),
        ("wdbc_kaggle/data.csv", "diagnosis", 30, [357, 212]),
        ("raisin/Raisin_Dataset.xlsx", "Class", 7, [450, 450]),
        ("iris_variants/iris_r_rownames.csv", "Species", 4, [50, 50, 50]),
        ("arff/credit.g.arff", None, 20, [300, 700]),
        ("arff/hypothyroid.arff", None, 28, [194, 3481, 95, 2]),
    ],
)
def test_a_file_loads_with_path_and_target(load, public_data, path, target, features, class_counts):
    sample = load(public_data / path, target=target).sample
    assert (sample.X.shape[1], sample.class_counts().tolist()) == (features, class_counts)


@pytest.mark.parametrize(
    ("path", "target", "accuracy"),
    [
        ("titanic_kaggle/train.csv", "Survived", 0.825),
        ("penguins/penguins.csv", "species", 0.99),
        ("winequality/winequality-red.csv", "quality", 0.62),
        ("crx/crx.data", 15, 0.86),
        ("parkinsons/parkinsons.data", "status", 0.90),
    ],
)
def test_scores_agree_with_svcs(load, public_data, path, target, accuracy):
    assert nested_score(load(public_data / path, target=target)) == pytest.approx(accuracy, abs=0.03)


def test_parkinsons_by_subject(load, public_data):
    frame = pd.read_csv(public_data / "parkinsons/parkinsons.data")
    frame["subject"] = frame.name.str.rpartition("_")[0]
    assert nested_score(load(frame.to_csv(index=False), target="status", groups="subject")) == pytest.approx(
        0.80, abs=0.03
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_selection_on_shuffled_colon_labels_scores_chance(public_data):
    data, scores = read_data(public_data / "genes/alon.csv"), []
    for seed in range(20):
        y = np.random.default_rng(seed).permutation(data.y)
        scores.append(nested_cv(data.X, y, select=[10, 50], inner=3, metric="roc_auc", random_state=seed).score.mean)
    assert abs(np.mean(scores) - 0.5) < 0.06


def test_selection_on_khans_tumours_makes_at_most_two_test_errors(public_data):
    data = read_data(public_data / "genes/khan_train.csv", test_path=public_data / "genes/khan_test.csv")
    assert nested_cv(data, kernel="linear", select=[10, 50]).test.score >= 18 / 20
