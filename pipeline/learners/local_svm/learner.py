"""The settings of local SVMs, and what they cannot be combined with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pipeline.config import CELL_SIZE, Config
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.learner import Candidate, Fitted, Judging, Learner
from pipeline.learners.local_svm.partition import LARGEST
from pipeline.learners.svm.tuning import SVM
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.ranges import check
from pipeline.steps.grid import COMPONENTS
from pipeline.support.messages import Setting
from pipeline.support.resources import GIGABYTE
from pipeline.support.workspace import Workspace

SIZE = Setting("learner.cell_size")
DATA_COPIES = 4  # Of all rows, while they are scaled and divided.


@dataclass(frozen=True, eq=False)
class LocalSVM(Learner):
    svm: SVM
    cell_size: int = CELL_SIZE

    name = "local_svm"
    title = "local SVMs"
    keys = (*SVM.keys, SIZE.key)
    convergence_remedy = SVM.convergence_remedy
    tunes_itself = True

    def __post_init__(self) -> None:
        check(SIZE, self.cell_size)

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        size = config.learner.cell_size
        return cls(SVM.from_config(config, kind), CELL_SIZE if size is None else size)

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        return [[Candidate(0, {"cell_size": self.cell_size})]]

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        raise TypeError("Local SVMs need the study's inner folds, so `selection.cells` fits them.")

    def judged_by(self, judging: Judging) -> Self:
        return replace(self, svm=self.svm.judged_by(judging))

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        super().prepared(sample, recipe, needs)
        if searched := recipe.steps.searched:
            raise UserError(
                Setting("learner", self.name),
                " prepares the features once, before it divides the rows, so it cannot search a list in ",
                searched[0],
                ". Give one value, and no preset that sets several.",
            )
        if supervised := [key for key in recipe.steps.beyond_scaling if key != COMPONENTS]:
            raise UserError(
                Setting("learner", self.name),
                " prepares the features once, before it divides the rows. So ",
                supervised[0],
                " would see the labels of the rows that the cells are tuned on. Leave it out, or use ",
                Setting("learner", "svm"),
                ".",
            )
        if (bytes_ := 16 * sample.X.shape[1] * len(sample) / self.cell_size) > recipe.memory_gb * GIGABYTE:
            raise UserError(
                f"The cells' centres would take {bytes_ / GIGABYTE:.1f} GB. Keep fewer features, or raise ",
                SIZE,
                ".",
            )
        svm, sample = self.svm.prepared(sample, recipe, needs)
        return replace(self, svm=replace(svm, budget=None)), sample  # Each cell has a budget of its own.

    def largest_cell(self, sample: Sample) -> Sample:
        """Rows that stand for it."""
        return sample.take(np.arange(min(len(sample), int(LARGEST * self.cell_size))))

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        cell = self.largest_cell(sample)
        return self.svm.thread_bytes(cell, recipe, [(len(cell) * 4 // 5, len(cell) // 5)])

    def shared_bytes(self, sample: Sample) -> float:
        return float(8 * DATA_COPIES * sample.X.size)

    @property
    def own_code(self) -> dict[str, Any]:
        return self.svm.own_code

    def description(self) -> dict[str, Any]:
        return self.svm.description()
