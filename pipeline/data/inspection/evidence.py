"""What an inspector looks at, and what it answers with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.config import Config
from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample
from pipeline.data.table import Table
from pipeline.errors import listed
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting, series

GROUPS, INDEPENDENT = Setting("dataset.groups"), Setting("cv.independent", True)


@dataclass(frozen=True)
class Finding:
    """A reading that is safe whichever is true: the settings that take it, and a sentence for the methods paragraph."""

    sentence: str
    settings: Sequence[Setting]  # The first is the one that it is about.


@dataclass(frozen=True, eq=False)
class Evidence:
    dataset: Dataset
    config: Config

    @property
    def sample(self) -> Sample:
        return self.dataset.sample

    @property
    def table(self) -> Table:
        """All columns of the sample's rows, as they were read."""
        assert self.dataset.table is not None
        return self.dataset.table

    @property
    def target(self) -> str:
        table = self.dataset.table
        return self.sample.layout.target or ("label" if table is None else table.target or table.names[-1])

    @property
    def columns(self) -> Floats | None:
        """The features as [row, column], if they are columns of the table that a key can name."""
        X, layout = self.sample.X, self.sample.layout
        return X if isinstance(X, np.ndarray) and layout.first_index is None else None

    @property
    def settled(self) -> set[str]:
        """The columns of which the user has said what they are."""
        return {*self.kept, *self.named("categorical")}

    @property
    def kept(self) -> list[str]:
        """The columns that no finding may leave out."""
        return [*self.named("keep"), *self.sample.layout.confounds]

    @property
    def has_found_groups(self) -> bool:
        return GROUPS.key in self.dataset.findings

    def named(self, key: str) -> list[str]:
        """The columns that a `dataset` key names, such as "keep"."""
        value = getattr(self.config.dataset, key)
        return [] if value is None else [name for one in listed(value) for name in self.table.find_all(one, key)]

    def reference(self, column: str) -> int | str:
        """How a config names it."""
        return self.table.reference(column)

    def adding(self, key: str, *values: Any) -> Setting:
        """A `dataset` key's list, with these too."""
        given = getattr(self.config.dataset, key)
        return Setting(f"dataset.{key}", list(dict.fromkeys([*([] if given is None else listed(given)), *values])))

    def dropping(self, columns: Sequence[str], reason: str) -> Finding:
        subject = f"Column{'s' * (len(columns) > 1)} {series(list(map(repr, columns)))}"
        setting = self.adding("drop", *map(self.reference, columns))
        return Finding(f"{subject} held {reason}, and so {'were' if len(columns) > 1 else 'was'} left out.", [setting])

    def at_most_folds(self, groups: int) -> list[Setting]:
        outer = self.config.cv.outer
        return [Setting("cv.outer", groups)] if isinstance(outer, int) and 3 <= groups < outer else []
