"""The tables of the accuracy benchmark, and their fixed splits."""

import csv
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from pipeline.config import DatasetConfig
from pipeline.data.checks import row_identities
from pipeline.data.sample import Sample
from pipeline.sweeps.datasets import load_dataset

MOST_TEST_ROWS = 3000
LEAST_CLASS_ROWS = 5


@dataclass(frozen=True)
class Table:
    name: str
    config: DatasetConfig
    aside: bool  # It had no part in the ensemble's design.

    @cached_property
    def sample(self) -> Sample:
        """Without copies, which would reward memory, and without classes too small to both train and test."""
        sample = load_dataset(self.config).sample
        sample = sample.take(np.sort(np.unique(row_identities(sample.X), return_index=True)[1]))
        if not len(sample.classes):
            return sample
        kept = sample.class_counts() >= LEAST_CLASS_ROWS
        sample = sample.take(np.flatnonzero(kept[sample.y]))
        return replace(sample, y=np.cumsum(kept)[sample.y] - 1, classes=sample.classes[kept])

    def training_rows(self, most: int) -> int:
        return min(most, 2 * len(self.sample) // 3)

    def split(self, most: int, seed: int) -> tuple[Sample, Sample]:
        """At most so many training rows, and the test rows."""
        sample = self.sample
        train, test = train_test_split(
            np.arange(len(sample)),
            train_size=self.training_rows(most),
            random_state=seed,
            stratify=sample.target.strata(sample.y),
        )
        return sample.take(train), sample.take(test[:MOST_TEST_ROWS])


def listed(folder: Path) -> list[Table]:
    """`tables/index.tsv` gives each file with its task, its target and the columns to drop. Every third is aside."""
    with (folder / "tables" / "index.tsv").open(encoding="utf-8") as index:
        lines = list(csv.DictReader(index, delimiter="\t"))
    tables = []
    for number, line in enumerate(lines, 1):
        path, target = folder / line["file"], int(line["target"]) if line["target"].isdigit() else line["target"]
        drop = line["drop"].split(",") if line["drop"] else None
        config = DatasetConfig("file", str(path), target=target, task=line["task"], drop=drop)
        tables.append(Table(path.stem, config, aside=number % 3 == 0))
    return tables
