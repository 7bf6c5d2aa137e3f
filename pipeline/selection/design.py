"""Every split of a study, laid out and checked before anything is fitted."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.data.blocks import with_blocks
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.selection import blocks, importance
from pipeline.selection.class_shares import evening_factors
from pipeline.selection.resampling import Resampling, Split, check_shareable, shared_splits
from pipeline.selection.search import Search
from pipeline.steps.deconfounding import Deconfounding
from pipeline.support.arrays import Indices
from pipeline.support.messages import Either, Message, Setting
from pipeline.support.resources import GIGABYTE
from pipeline.tasks import task_of
from pipeline.tasks.task import Metric, Task

Selection = int | None  # An outer fold's number, or None for the final selection on all rows.
SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)  # Of each training set, for a learning curve.
TINY_INNER_FOLD = 5  # Inner folds only rank the candidates, which a bias that all share does not disturb.


class InnerFold(NamedTuple):
    selection: Selection
    number: int


@dataclass(frozen=True, eq=False)
class Design:
    sample: Sample
    task: Task
    search: Search
    resampling: Resampling
    final: list[Split]  # The inner folds of all rows.
    outer: list[Split]
    inner: list[list[Split]]  # The inner folds of each outer training set.
    smaller: Sequence["Design"] = ()  # For a learning curve: the same test folds, with parts of their training rows.
    shares_fits: bool = False  # Whether two outer folds' selections have a set of training rows in common.

    @classmethod
    def flat(cls, sample: Sample, search: Search, resampling: Resampling, task: Task | None = None) -> Self:
        """One selection on all rows, with no estimate of how good it is."""
        design = cls._without_folds(sample, search, resampling, task)._prepared()._with_final_folds()
        if "inner" not in resampling.splitters:
            return design
        # With a splitter, it scores as GridSearchCV does.
        return replace(design, final=[split._replace(class_factors=None) for split in design.final])

    @classmethod
    def _without_folds(cls, sample: Sample, search: Search, resampling: Resampling, task: Task | None) -> Self:
        task = task or task_of(sample)
        task.check_learnable(sample)
        task.check_metric(search.metric)
        if resampling.scheme == "time" and sample.times is None:  # An estimator's own folds follow the order too.
            sample = replace(sample, times=np.arange(len(sample), dtype=np.float64))
        return cls(sample, task, search, resampling, [], [], [])

    def _prepared(self) -> Self:
        search, sample = self.search.prepared(self.sample)
        return replace(self, search=search, sample=sample)

    def _with_final_folds(self) -> Self:
        return replace(self, final=self._inner_folds(np.arange(len(self.sample))))

    @classmethod
    def nested(cls, sample: Sample, search: Search, resampling: Resampling, task: Task | None = None) -> Self:
        if search.importance:
            importance.check_possible(sample, resampling)
        if search.scores_blocks:
            blocks.check_possible(sample, search)
        return cls._without_folds(sample, search, resampling, task)._prepared()._with_nested_folds()

    @classmethod
    def tried(cls, sample: Sample, search: Search, resampling: Resampling) -> Self:
        """The folds that `nested` would lay out, whether or not the learner takes these rows. It cannot be run."""
        return cls._without_folds(sample, search, resampling, None)._with_nested_folds()

    def _with_nested_folds(self) -> Self:
        if self.resampling.share_folds:
            design = self._with_outer_folds()
            design = replace(design, final=design._as_inner([split for split in design.outer if not split.repeat]))
        else:
            design = self._with_final_folds()._with_outer_folds()
        if not self.search.learning_curve:
            return design
        if not (smaller := list(design._smaller_designs())):
            raise UserError(
                Setting("report.learning_curve", True),
                " repeats the study on parts of the training rows, but they are too few to be divided further.",
            )
        return replace(design, smaller=smaller)

    def relabelled(self, y: NDArray[Any]) -> Self:
        """The outer folds that these labels would have got."""
        return replace(self._for_scores_alone(), sample=replace(self.sample, y=y))._with_outer_folds()

    @property
    def block_subsets(self) -> list[blocks.Subset]:
        return blocks.subsets(self.sample) if self.search.scores_blocks else []

    def on_blocks(self, names: blocks.Subset) -> Self:
        return replace(self._for_scores_alone(), sample=with_blocks(self.sample, names))

    @property
    def is_whole(self) -> bool:
        """Not a single search, nor a study that is run again for its scores alone."""
        return bool(self.final and self.outer)

    @property
    def compares_confounds(self) -> bool:
        return self.is_whole and bool(self.sample.layout.confounds)

    @property
    def refits_inner_folds(self) -> bool:
        return self.search.probability or self.compares_confounds or (self.is_whole and bool(self.search.coverage))

    @property
    def has_control(self) -> bool:
        return self.search.recipe.steps.find(Deconfounding) is not None

    def with_shuffled_features(self) -> Self:
        """The confounds stay with the target."""
        X, rows, columns = self.sample.X.copy(), np.flatnonzero(self.sample.row_weights), self.sample.layout.columns
        donors = np.random.default_rng(self.search.recipe.seed).permutation(rows)
        X[np.ix_(rows, columns.features)] = X[np.ix_(donors, columns.features)]
        return replace(self._for_scores_alone(), sample=replace(self.sample, X=X))

    @property
    def further_studies(self) -> int:
        """On the same folds."""
        return len(self.block_subsets) + self.has_control

    def _for_scores_alone(self) -> Self:
        search = replace(self.search, importance=False) if self.search.importance else self.search
        return replace(self, search=search, final=[], smaller=())

    def _smaller_designs(self) -> Iterator[Self]:
        """Those that are large enough for their inner folds."""
        seed, in_time, sizes = self.search.recipe.seed, self.resampling.scheme == "time", set()
        for share in SHARES:
            strata = self.task.strata(self.sample)
            outer = [
                split._replace(train=part_of(self.sample, split.train, share, strata, in_time, [seed, number]))
                for number, split in enumerate(self.outer)
            ]
            size = sum(len(split.train) for split in outer)
            with suppress(UserError):
                if size not in sizes and size < sum(len(split.train) for split in self.outer):
                    self._check(outer, None)
                    inner = self._within(outer)
                    sizes.add(size)
                    yield replace(self._for_scores_alone(), outer=outer, inner=inner, shares_fits=False)

    def _with_outer_folds(self) -> Self:
        sample, resampling = self.sample, self.resampling
        outer = resampling.outer_splits(sample, self.task.strata(sample), self.search.recipe.seed)
        if resampling.pools:  # A group whose rows all have weight 0 has nothing to score.
            outer = [split for split in outer if sample.row_weights[split.test].any()]
        if resampling.scheme == "time" and not (resampling.prescribed or "outer" in resampling.splitters):
            outer = self._with_enough_past(outer)
        self._check(outer, None)
        if not resampling.pools or self.search.metric.ranks:
            outer = self._marked(outer, may_pool=not resampling.pools)
        if self.search.importance:
            importance.check_folds(sample, outer)
        if resampling.share_folds:
            check_shareable(outer)
        return replace(self, outer=outer, inner=self._within(outer), shares_fits=resampling.share_folds)

    def _within(self, outer: list[Split]) -> list[list[Split]]:
        if self.resampling.share_folds:
            return [self._as_inner(shared_splits(outer, number)) for number in range(len(outer))]
        return [self._inner_folds(split.train) for split in outer]

    def _inner_folds(self, rows: Indices) -> list[Split]:
        strata, seed = self.task.strata(self.sample), self.search.recipe.seed
        return self._as_inner(self.resampling.inner_splits(self.sample, strata, rows, seed))

    def _with_enough_past(self, outer: list[Split]) -> list[Split]:
        """Until the past has every class, and can be divided for tuning, rows serve only for training."""
        usable: list[Split] = []
        for split in outer:
            with suppress(UserError):
                self._check([split], None)
                self._inner_folds(split.train)
                usable.append(split._replace(fold=len(usable)))
        return usable or outer

    def _marked(self, splits: list[Split], *, may_pool: bool = True) -> list[Split]:
        """With whether each one's test rows define the metric. If none does, they must do so together."""
        metric, labels = self.search.metric, self.sample.labels_only()
        truths = [labels.take(split.test) for split in splits]
        pooled = may_pool and self.task.pools(metric, truths)
        marked = [
            split._replace(scored=self.task.allows(metric, truth), pooled=pooled)
            for split, truth in zip(splits, truths, strict=True)
        ]
        tested = labels.take(np.concatenate([split.test for split in splits]))
        if not (self.task.allows(metric, tested) if pooled else any(split.scored for split in marked)):
            self._refuse_unscored(splits)
        return marked

    def _as_inner(self, splits: list[Split]) -> list[Split]:
        """A selection's folds, each with how it is scored. Those whose training rows lack a class are passed over."""
        metric, labels = self.search.metric, self.sample.labels_only()
        usable = {at: split for at, split in enumerate(splits) if not labels.lacking(split.train)}
        truths = [labels.take(split.test) for split in usable.values()]
        tested = np.concatenate([[], *(truth.y[truth.row_weights > 0] for truth in truths)])
        varies = bool((tested != tested[:1]).any())
        if len(usable) < len(splits) and not varies:
            self._check(splits, None)
        self._check(usable.values(), None)
        if self.task.pools(metric, truths, TINY_INNER_FOLD) and varies:
            marked = [split._replace(scored=True, pooled=True) for split in usable.values()]
        else:
            marked = self._marked(list(usable.values()), may_pool=False)
        if metric.name not in ("roc_auc", "balanced_accuracy"):  # They ignore the shares.
            marked = [one._replace(class_factors=own) for one, own in zip(marked, evening_factors(truths), strict=True)]
        found = dict(zip(usable, marked, strict=True))
        return [found.get(at) or split._replace(scored=False, trains=False) for at, split in enumerate(splits)]

    def _refuse_unscored(self, splits: list[Split]) -> None:
        metric = self.search.metric
        if not (metric.needs_every_class and self.resampling.pools):
            self._check(splits, metric)
        pooled = "balanced_accuracy" if metric.ranks else "accuracy"
        raise UserError(
            f"{metric.name} is taken within each group that is left out, but none of those has every class. Use ",
            Setting("search.metric", pooled),
            ", or ",
            Either(Message(Setting("cv.scheme", "stratified")), "a number of outer folds"),
            ", which tests several whole groups at a time.",
        )

    def _check(self, splits: Iterable[Split], metric: Metric | None) -> None:
        for split in splits:
            self.task.check_fold(self.sample, split.train, split.test, metric, self.resampling.scheme == "time")
            self.search.recipe.steps.check_rows(int(np.count_nonzero(self.sample.row_weights[split.train])))

    def held_out_splits(self, selection: Selection) -> list[Split]:
        """All of a selection's inner folds."""
        return self.final if selection is None else self.inner[selection]

    def scored_folds(self, selection: Selection) -> list[InnerFold]:
        """Those on which candidates are scored."""
        return [InnerFold(selection, at) for at, split in enumerate(self.held_out_splits(selection)) if split.scored]

    def split_of(self, fold: InnerFold) -> Split:
        return self.held_out_splits(fold.selection)[fold.number]

    def truth_of(self, split: Split) -> Sample:
        """An inner fold's test rows, with the weights by which they are scored."""
        truth = self.sample.labels_only().take(split.test)
        if split.class_factors is None:
            return truth
        return replace(truth, weights=truth.row_weights * split.class_factors[truth.y])

    def pools(self, selection: Selection) -> bool:
        """Whether a selection's inner folds are scored together."""
        return any(split.pooled for split in self.held_out_splits(selection))

    def training_rows(self, selection: Selection) -> Indices:
        return np.arange(len(self.sample)) if selection is None else self.outer[selection].train

    def training_sample(self, selection: Selection) -> Sample:
        return self.sample if selection is None else self.sample.take(self.outer[selection].train)

    def threads(self, n_jobs: int) -> int:
        """As many of `n_jobs` as the memory budget has room for."""
        room = self.search.recipe.memory_gb * GIGABYTE - self.search.learner.shared_bytes(self.sample)
        return max(1, min(n_jobs, int(room // max(self.thread_bytes, 1))))

    @property
    def thread_bytes(self) -> float:
        sizes = [(len(split.train), len(split.test)) for split in itertools.chain(self.final, *self.inner)]
        if self.shares_fits:
            sizes += [(len(one.train), len(self.sample) - len(one.train)) for one in itertools.chain(*self.inner)]
        return self.search.learner.thread_bytes(self.sample, self.search.recipe, sizes)

    def ticks(self, selections: Iterable[Selection]) -> int:
        """How often these report progress: once per inner fold and batch of candidates."""
        return sum(len(self.scored_folds(selection)) for selection in selections) * len(self.search.batches)

    @property
    def in_time(self) -> bool:
        return self.resampling.in_time or self.sample.times is not None

    @property
    def test_to_train(self) -> float:
        return sum(len(split.test) for split in self.outer) / sum(len(split.train) for split in self.outer)

    @property
    def outer_ticks(self) -> int:
        return self.ticks(range(len(self.outer)))

    def total_ticks(self, permutations: int = 0) -> int:
        curve = sum(design.outer_ticks for design in self.smaller)
        return self.ticks([None]) + (1 + permutations + self.further_studies) * self.outer_ticks + curve

    @property
    def fingerprints(self) -> dict[str, str]:
        """Hashes of which rows train and which test."""
        return {"outer": _hash(self.outer), "inner": _hash(itertools.chain(self.final, *self.inner))}


def part_of(
    sample: Sample, rows: Indices, share: float, strata: Indices | None, in_time: bool, seed: Sequence[int]
) -> Indices:
    """Whole groups, the latest rows, or that share of each class. With one seed, a larger part holds a smaller one."""
    if in_time:
        order = rows if sample.times is None else rows[np.argsort(sample.times[rows], kind="stable")]
        return np.sort(order[-math.ceil(share * len(rows)) :])
    units = rows if sample.groups is None else sample.groups[rows]
    _, firsts, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    kinds = np.zeros(len(firsts), np.int64) if strata is None else strata[rows[firsts]]
    if strata is not None and (strata[rows] != kinds[unit_of_row]).any():  # Groups with several classes.
        kinds[:] = 0
    order = np.random.default_rng(seed).permutation(len(firsts))
    by_kind = (order[kinds[order] == kind] for kind in np.unique(kinds))
    kept = np.concatenate([own[: math.ceil(share * len(own))] for own in by_kind])
    return np.asarray(rows[np.isin(unit_of_row, kept)])


def _hash(splits: Iterable[Split]) -> str:
    digest = hashlib.sha256()
    for rows in (rows for split in splits for rows in (split.train, split.test)):
        digest.update(np.append(np.sort(rows), -1).astype("<i8").data)
    return digest.hexdigest()[:16]
