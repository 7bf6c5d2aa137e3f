"""From a config to the objects that do the work. Jobs, `nested_cv` and the estimators all come this way."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from pipeline.config import Config, check_ranges
from pipeline.data.checks import with_groups_for
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import explained_by
from pipeline.learners.learner import learners
from pipeline.learners.training import Recipe
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.forecast import Forecast, planned
from pipeline.selection.own_input import with_own_input
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.steps.grid import StepGrid
from pipeline.support.resources import default_memory_gb
from pipeline.sweeps.datasets import data_kind
from pipeline.tasks import task_of

LARGE_CLUSTER = 1000  # Threads. A cluster may still grow, so only what even these could not finish is refused.


def build_search(config: Config, kind: str | None = None) -> Search:
    """`kind` is that of rows which no file holds."""
    check_ranges(config)
    memory_gb = default_memory_gb() if config.memory_gb is None else config.memory_gb
    recipe = Recipe(StepGrid.from_config(config.preprocess), config.model.class_weight, config.seed, memory_gb)
    learner = learners()[config.learner.name].from_config(config, kind or data_kind(config.dataset))
    return Search.from_config(config, learner, recipe)


def build_design(
    config: Config,
    dataset: Dataset,
    search: Search,
    *,
    X: Any = None,
    deals_quickly: bool = True,
    forecast: Forecast | None = None,
) -> tuple[Dataset, Design, Forecast | None]:
    """Lay out the folds. Whatever is wrong with the data shows here, before any fit.

    `X` is any DataFrame or array that `dataset` was read from, and `forecast` is given if it has been timed already.
    """
    sample = with_groups_for(dataset.sample, config.cv)
    task = task_of(sample, dataset.positive or config.dataset.positive)
    dataset, sample, search = with_own_input(dataset, sample, search, X)
    parts = sample, search, replace(Resampling.from_config(config), deals_quickly=deals_quickly), task
    if forecast:
        return dataset, Design.nested(*parts), forecast

    def most_threads(design: Design) -> int:
        return design.threads(config.n_jobs or 1) if config.cluster.scheduler is None else LARGE_CLUSTER

    with explained_by(dataset):
        return dataset, *planned(*parts, config.report.permutations, most_threads, config.max_days)


def build_executor(
    config: Config, design: Design, owner: str, warn: Callable[[str], None]
) -> AbstractContextManager[Executor]:
    """On a cluster, a study replaces whatever an earlier one of the same `owner` left there."""
    if config.cluster.scheduler is None:
        return nullcontext(Executor(design, design.threads(config.n_jobs or 1)))
    from pipeline.selection.cluster import on_cluster

    name = f"kernelsweep-{hashlib.sha256(owner.encode(errors='replace')).hexdigest()[:16]}"
    return on_cluster(config.cluster.scheduler, design, name, warn)
