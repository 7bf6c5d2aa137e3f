"""The `preprocess` keys: every list of steps that the inner loop chooses among, and what they cannot do."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pipeline.config import PreprocessConfig
from pipeline.data.sample import Sample
from pipeline.errors import UserError, listed
from pipeline.objects import VECTORS, GramRows, Sets
from pipeline.ranges import check
from pipeline.steps.components import PCA
from pipeline.steps.own_folds import check_own_folds
from pipeline.steps.own_transformer import OwnTransformer
from pipeline.steps.preprocessing import MAX_DENSE_VALUES, Preprocessing
from pipeline.steps.relevance import Relevance
from pipeline.steps.selection import Selection
from pipeline.steps.step import Step
from pipeline.steps.unchanged import NoPreprocessing
from pipeline.support.messages import Setting, counted

SCALE, SELECT, COMPONENTS, RELEVANCE, FUNCTION = (
    Setting(f"preprocess.{name}") for name in ("scale", "select", "pca", "relevance", "function")
)


class Preparation(NamedTuple):
    """One point of the grid."""

    params: Mapping[str, Any]  # By config key, for the steps that are asked for, and for a scaling that is searched.
    steps: Sequence[Step]


@dataclass(frozen=True)
class StepGrid:
    """Each setting is one value or a list. In `select` and `pca`, None is no such step."""

    scale: Any = "standard"
    select: Any = None
    pca: Any = None
    relevance: Any = False
    transformer: OwnTransformer | None = None
    as_given: bool | None = None  # Whether the user's own object is to get the table. None leaves that to its parts.
    unchanged: bool = False  # Whether, given that and the data, nothing is imputed, encoded or scaled here.

    def __post_init__(self) -> None:
        scale, select, pca, relevance = map(listed, (self.scale, self.select, self.pca, self.relevance))
        for key, given in ((SCALE, scale), (SELECT, select), (COMPONENTS, pca), (RELEVANCE, relevance)):
            check(key, given)
        grids = {
            "scale": dict.fromkeys(map(str, scale)),
            "select": _largest_first(select),
            "pca": _largest_first(pca),
            "relevance": sorted(set(map(bool, relevance))),
        }
        for name, values in grids.items():
            object.__setattr__(self, name, tuple(values))
        if not self.preparations:
            raise UserError(COMPONENTS, " asks for more components than ", SELECT, " keeps features.")

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        transformer = None if config.function is None else OwnTransformer.named(config.function)
        return cls(config.scale, config.select, config.pca, config.relevance, transformer, config.as_given)

    def as_config(self) -> PreprocessConfig:
        grids = {name: getattr(self, name) for name in ("scale", "select", "pca", "relevance")}
        values: dict[str, Any] = {name: grid[0] if len(grid) == 1 else list(grid) for name, grid in grids.items()}
        return PreprocessConfig(**values, as_given=self.as_given)

    @cached_property
    def preparations(self) -> list[Preparation]:
        """In the order of preference among equal scores. Neighbours begin with the same steps, and so share them."""
        shown = [len(self.scale) > 1, any(self.select), any(self.pca), any(self.relevance)]
        keys = [setting.key for setting in (SCALE, SELECT, COMPONENTS, RELEVANCE)]
        preparations = []
        for point in itertools.product(self.scale, self.select, self.pca, self.relevance):
            scaling, count, components, weighs = point
            if count and components and components > count and self.transformer is None:
                continue
            first = NoPreprocessing() if self.unchanged else Preprocessing(scaling)
            steps = [first, count and Selection(count), self.transformer]
            steps += [components and PCA(components), weighs and Relevance()]
            params = dict(itertools.compress(zip(keys, point, strict=True), shown))
            preparations.append(Preparation(params, [step for step in steps if step]))
        return preparations

    @property
    def searched(self) -> list[Setting]:
        """The keys that have several values."""
        grids = {SCALE: self.scale, SELECT: self.select, COMPONENTS: self.pca, RELEVANCE: self.relevance}
        return [key for key, grid in grids.items() if len(grid) > 1]

    @property
    def beyond_scaling(self) -> list[Setting]:
        """The keys of the further steps that are asked for."""
        asked = [any(self.select), self.transformer, any(self.pca), any(self.relevance)]
        return list(itertools.compress([SELECT, FUNCTION, COMPONENTS, RELEVANCE], asked))

    def prepared(self, sample: Sample) -> Sample:
        """All rows, in the form that every fold is to get. What cannot be done with them is refused here."""
        kind = sample.layout.kind
        if self.transformer:
            check_own_folds(self.transformer.given, sample)
        if kind != VECTORS:
            searches_scaling = kind != Sets.kind and len(self.scale) > 1
            if keys := [*self.beyond_scaling, *([SCALE] if searches_scaling else [])]:
                data = "a Gram matrix" if kind == GramRows.kind else kind
                raise UserError(keys[0], f" needs a table of features, not {data}. So does a preset that sets it.")
            return sample
        if sparse.issparse(sample.X) and np.prod(sample.X.shape) > MAX_DENSE_VALUES:
            self._check_stays_sparse(*sample.X.shape)
        elif sparse.issparse(sample.X) and self.scale != ("none",) and not self.unchanged:
            sample = replace(sample, X=sample.X.toarray())
        self._check_counts(width_of(sample))
        return sample

    def _check_counts(self, width: int) -> None:
        for key, counts in ((SELECT, self.select), (COMPONENTS, self.pca if self.transformer is None else ())):
            if (most := max(filter(None, counts), default=0)) > width:
                raise UserError(
                    key, f" asks for {most:,}, but the data has {counted(width, 'feature')}. Give at most that many."
                )

    def _check_stays_sparse(self, rows: int, width: int) -> None:
        problem = f" needs dense rows, and these sparse ones would fill more than {MAX_DENSE_VALUES:,} cells."
        if "quantile" in self.scale:
            raise UserError(Setting(SCALE.key, "quantile"), problem, " Use ", Setting(SCALE.key, "standard"), ".")
        keys = [key for key in self.beyond_scaling if key in (COMPONENTS, RELEVANCE)]
        if keys and rows * (self.select[0] or width) > MAX_DENSE_VALUES:
            raise UserError(keys[0], problem, " Keep fewer features with ", SELECT, ".")

    def check_rows(self, rows: int) -> None:
        """For the smallest training set."""
        if (most := max(filter(None, self.pca), default=0)) >= rows:
            raise UserError(
                COMPONENTS,
                f" asks for {most:,} components, but the smallest training fold has {counted(rows, 'row')}, which have "
                f"at most {rows - 1:,}.",
            )

    def remarks(self, sample: Sample) -> Iterator[str]:
        if self.transformer and sample.weights is not None and not self.transformer.takes_weights:
            yield f"{type(self.transformer.given).__name__} takes no sample_weight, so it counted all rows alike."


def width_of(sample: Sample) -> int:
    """The most features that encoding can give. Missing may be a category of its own."""
    marks = [len(np.unique(sample.X[:, column])) for column in sample.layout.categorical]
    return int(sample.X.shape[1]) + sum(marks) - len(marks)


def _largest_first(counts: list[Any]) -> list[int | None]:
    return sorted({count and int(count) for count in counts}, key=lambda count: -(count or np.inf))
