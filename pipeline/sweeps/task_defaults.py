"""The defaults that depend on the task. It is known only once the data is read, so they are settled then."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, Config, ReportConfig, SearchConfig, default_Cs
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.sweeps.datasets import Datasets, load_dataset
from pipeline.sweeps.job import Job
from pipeline.sweeps.settings import uses
from pipeline.tasks import find_metric, task_of

EPSILON = "search.epsilon"


def settled(jobs: Sequence[Job], typed: Collection[str], datasets: Datasets) -> list[Job]:
    """A job whose data cannot be read stays as it is, and fails in its turn."""
    targets = _targets(jobs, datasets)
    any_regression = any(sample.is_regression for sample in targets.values())
    kept: list[Job] = []
    for job in jobs:
        sample = targets.get(repr(job.config.dataset))
        if sample is not None and sample.is_regression:
            kept.append(replace(job, config=_for_regression(job.config, sample, typed)))
        elif sample is not None and any_regression and job.config.search.epsilon is not None:
            # The tubes are for the other jobs, so those that differ only in them run once.
            facets = {key: value for key, value in job.facets.items() if key != EPSILON}
            without = replace(job, config=job.config.changed({EPSILON: None}), facets=facets)
            if not any((one.config, one.facets) == (without.config, facets) for one in kept):
                kept.append(without)
        else:
            kept.append(job)
    return [replace(job, number=number) for number, job in enumerate(kept)]


def _targets(jobs: Sequence[Job], datasets: Datasets) -> dict[str, Sample]:
    """Only the first data set is kept and announced. The others are read again when their jobs start."""
    distinct, targets = {repr(job.config.dataset): job for job in jobs}, {}
    for place, (name, job) in enumerate(distinct.items()):
        with suppress(UserError):
            dataset = load_dataset(job.config.dataset) if place else job.dataset(datasets)
            targets[name] = dataset.sample.labels_only()
    return targets


def _for_regression(config: Config, sample: Sample, typed: Collection[str]) -> Config:
    config, task = config.changed({}), task_of(sample)
    if "search.metric" not in typed and config.search.metric == SearchConfig.metric:
        config.search.metric = task.default_metric
    if "search.C" not in typed and list(DEFAULT_CS) == config.search.C:
        config.search.C = list(default_Cs(sample.task, min(len(sample), config.learner.cell_size or len(sample))))
    if config.search.epsilon is None and uses(EPSILON, config):
        config.search.epsilon = list(DEFAULT_EPSILONS)
    if "report.margin" not in typed and config.report.margin == ReportConfig.margin and sample.row_weights.any():
        config.report.margin = task.default_margin(sample, find_metric(config.search.metric))
    return config
