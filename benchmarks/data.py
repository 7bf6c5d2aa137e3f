"""What the benchmarks run on."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification

from pipeline.config import REGRESSION, DatasetConfig
from pipeline.data.builtin import BUILTIN
from pipeline.data.kinds import vector_files
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import Instructions
from pipeline.steps.preprocessor import Preprocessor
from pipeline.sweeps.datasets import load_dataset

Data = tuple[Any, Any]


def named_sets(paths: list[Path]) -> dict[str, Data]:
    """Dense, which is the faster form for every contender at these widths."""
    if not paths:
        samples = {name: BUILTIN[name]().sample for name in ("breast_cancer", "digits")}
        return {name: (sample.X, sample.y) for name, sample in samples.items()} | {"generated": generated(2000)}
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    sets = {file.stem: large_set(file) for file in files}
    return {name: (X.toarray() if sparse.issparse(X) else X, y) for name, (X, y) in sets.items()}


def regression_sets(paths: list[Path], rows: int | None) -> dict[str, Data]:
    """With their categories as 0/1 columns, for the peer's sake. `rows` takes a random sample of a longer file."""
    sets = {}
    for config in [DatasetConfig("file", str(path), task=REGRESSION) for path in paths] or [DatasetConfig("diabetes")]:
        dataset = load_dataset(config)
        sample = dataset.sample
        X = Preprocessor.fit(sample.X, sample.weights, "none", sample.layout.categorical).transform(sample.X)
        kept = np.sort(np.random.default_rng(0).permutation(len(sample))[:rows])
        sets[dataset.name] = X[kept], sample.y[kept]
    return sets


def large_set(path: Path | None) -> Data:
    if path is None:
        return generated(20_000)
    sample = vector_files.load(path.stem, path, ReadOptions(), Instructions()).sample
    return sample.X, sample.y


def generated(rows: int) -> Data:
    X, y = make_classification(rows, 20, n_informative=10, n_clusters_per_class=4, flip_y=0.05, random_state=0)
    return X, y
