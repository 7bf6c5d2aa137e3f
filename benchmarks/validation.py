"""Published figures, beside ours with the default grids."""

from pathlib import Path

import numpy as np

from benchmarks.measurement import print_header, print_row
from pipeline import KernelSearchCV, nested_cv
from pipeline.data.readers import tu
from pipeline.selection.intervals import corrected_standard_error

# Tipping, JMLR 1 (2001), p. 227: the RBF SVM's test error in %, as the mean over the first ten splits.
TEST_ERRORS = {"banana": 10.9, "breast-cancer": 26.9, "german": 22.6, "titanic": 22.1}
# Shervashidze et al., JMLR 12 (2011), Table 1: accuracy in %.
ACCURACIES = {
    "MUTAG": {"weisfeiler_lehman": 82.05, "shortest_path": 87.28},
    "NCI1": {"weisfeiler_lehman": 82.19, "shortest_path": 73.47},
}
SPLITS = FOLDS = 10
REPEATS = {"MUTAG": 10, "NCI1": 1}


def compare(folder: Path) -> None:
    for needed in [*(f"raetsch/{name}" for name in TEST_ERRORS), *(f"tu/{name}" for name in ACCURACIES)]:
        if not (folder / needed).is_dir():
            raise SystemExit(f"{folder / needed} is missing. docs/performance.md describes the folder.")
    print_header("Data", "Published test error", "Ours", "Standard error")
    for name, published in TEST_ERRORS.items():
        errors = split_errors(folder / "raetsch" / name)
        print_row([name, published, f"{errors.mean():.2f}", f"{errors.std(ddof=1) / SPLITS**0.5:.2f}"])
    print()
    print_header("Data", "Kernel", "Published accuracy", "Ours", "Standard error")
    for name, figures in ACCURACIES.items():
        graphs, table = tu.read(folder / "tu" / name)
        for kernel, published in figures.items():
            study = nested_cv(
                graphs.items(),
                table[tu.LABEL],
                kernel=kernel,
                outer=FOLDS,
                repeats=REPEATS[name],
                n_jobs=-1,
                independent=True,
            )
            error = corrected_standard_error([fold.scores["accuracy"] for fold in study.folds], 1 / (FOLDS - 1))
            print_row([name, kernel, published, f"{100 * study.score.mean:.2f}", f"{100 * error:.2f}"])


def split_errors(folder: Path) -> np.ndarray:
    """In %. Each search sees its split's training rows alone."""
    errors = []
    for split in range(1, SPLITS + 1):
        parts = ("train_data", "train_labels", "test_data", "test_labels")
        X, y, test_X, test_y = (np.loadtxt(folder / f"{folder.name}_{part}_{split}.asc") for part in parts)
        errors.append(100 * (1 - KernelSearchCV(n_jobs=-1).fit(X, y).score(test_X, test_y)))
    return np.array(errors)
