"""Small studies drawn from large real tables, each with the final model's true scores on the other rows."""

import functools
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import spatial

from pipeline import Study, nested_cv
from pipeline.config import CLASSIFICATION, DatasetConfig
from pipeline.data.sample import Sample
from pipeline.objects.collection import dense
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.steps.preprocessor import Preprocessor
from pipeline.support.arrays import Floats, Indices
from pipeline.sweeps.datasets import load_dataset

TRUTH_ROWS, GROUP_ROWS, SUBGROUP_SHARE = 10_000, 5, 0.25
SUBGROUP = "subgroup"


class Table(NamedTuple):
    file: str
    task: str = CLASSIFICATION
    target: str | None = None  # Where that is not the last column.
    drop: tuple[str, ...] = ()


class Studied(NamedTuple):
    held_out: HeldOut
    in_subgroup: Floats  # By row.
    truths: dict[str, float]  # By measure.


class Draw(NamedTuple):
    sample: Sample
    rest: Sample
    seed: int

    def study(self, **arguments: Any) -> Study:
        sample = self.sample
        settings = {"groups": sample.groups, "task": sample.task, "random_state": self.seed, "n_jobs": 1} | arguments
        settings = ({"positive": sample.rarer_class()} if len(sample.classes) == 2 else {}) | settings
        with warnings.catch_warnings(action="ignore"):
            return nested_cv(sample.X, sample.y, independent=True, progress=False, **settings)  # type: ignore[arg-type]

    def on_rest(self, study: Study) -> HeldOut:
        task = study.held_out.task
        prediction = task.prediction(self.rest, *study.model.decide(self.rest.X))
        return HeldOut.of_test_set(prediction, np.arange(len(self.rest)), task, study.held_out.metric)

    def studied(self, **arguments: Any) -> Studied:
        """The subgroup has the rows that lie furthest along a random direction."""
        study = self.study(**arguments)
        on_rest, direction = self.on_rest(study), np.random.default_rng(self.seed).normal(size=self.rest.X.shape[1])
        limit = np.quantile(self.rest.X @ direction, 1 - SUBGROUP_SHARE)
        task, part = on_rest.task, on_rest.prediction.take(np.flatnonzero(self.rest.X @ direction > limit))
        truths = task.scores(on_rest.prediction)
        truths |= {name: found.mean for name, found in breakdown.rates(on_rest).items() if found}
        truths |= {f"{SUBGROUP} {name}": score for name, score in task.scores(part).items()}
        if study.model.calibration is not None:
            truths |= {name: found.mean for name, found in breakdown.calibration(on_rest).items()}
        return Studied(study.held_out, self.sample.X @ direction > limit, truths)


@functools.cache
def rows_of(folder: Path, table: Table) -> Sample:
    """In an order in which neighbours are alike in their features and their target, as a group's rows are."""
    config = DatasetConfig(
        "file", str(folder / table.file), target=table.target, task=table.task, drop=list(table.drop)
    )
    sample = load_dataset(config).sample
    X = dense(Preprocessor.fit(sample.X, sample.weights, "standard", sample.layout.categorical).transform(sample.X))
    places = np.column_stack([np.clip(X, -3, 3), (sample.y - sample.y.mean()) / sample.y.std()])
    shuffled = np.random.default_rng(0).permutation(len(X))
    order: Indices = shuffled[spatial.KDTree(places[shuffled], leafsize=GROUP_ROWS).indices]
    return replace(sample, X=X).take(order)


def draw(whole: Sample, rows: int, groups: int, block: int, seed: int) -> Draw:
    """Each group comes from a block of so many neighbours, and the truth from the other blocks."""
    rng = np.random.default_rng([seed, rows])
    blocks, size = rng.choice(len(whole) // block, groups, replace=False), rows // groups
    drawn = np.concatenate([first * block + rng.choice(block, size, replace=False) for first in blocks])
    rest = rng.permutation(np.flatnonzero(~np.isin(np.arange(len(whole)) // block, blocks)))[:TRUTH_ROWS]
    sample = replace(whole.take(drawn), groups=None if size == 1 else np.repeat(np.arange(groups), size))
    return Draw(sample, whole.take(rest), seed)
