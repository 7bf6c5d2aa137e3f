"""The defaults that depend on the task and the classes. Those are known only once the data is read."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, Config, ReportConfig, SearchConfig, default_Cs
from pipeline.data.checks import with_copies_grouped
from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.selection.defaults import THRESHOLD, Plan, class_defaults
from pipeline.sweeps.datasets import Datasets, load_dataset
from pipeline.sweeps.job import Job
from pipeline.sweeps.settings import build_resampling, uses
from pipeline.tasks import find_metric, task_of

EPSILON = "search.epsilon"


def settled(jobs: Sequence[Job], typed: Collection[str], datasets: Datasets) -> list[Job]:
    """A job whose data cannot be read stays as it is, and fails in its turn."""
    jobs, targets = _with_class_defaults(jobs, typed, datasets)
    any_regression = any(sample.is_regression for sample in targets.values())
    kept: list[Job] = []
    for job in jobs:
        sample = targets.get(job.number)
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


def _with_class_defaults(
    jobs: Sequence[Job], typed: Collection[str], datasets: Datasets
) -> tuple[list[Job], dict[int, Sample]]:
    """With the targets of the jobs whose data could be read, by their numbers."""
    targets: dict[int, Sample] = {}

    def plans() -> Iterator[Plan]:
        for job, dataset in _with_data(jobs, datasets):
            sample, config = dataset.sample, job.config
            targets[job.number] = sample.labels_only()
            sample = with_copies_grouped(sample, config.cv.group_duplicates)
            yield Plan(sample, job.search, build_resampling(config), config.dataset.positive)

    defaults = class_defaults(plans(), typed)
    changes = dict(zip(targets, defaults, strict=True))
    for own in defaults:
        own.update({"model.probability": True} if THRESHOLD in own else {})  # A threshold is a probability.
    return [replace(job, config=job.config.changed(changes.get(job.number, {}))) for job in jobs], targets


def _with_data(jobs: Sequence[Job], datasets: Datasets) -> Iterator[tuple[Job, Dataset]]:
    """Only the first data set is kept and announced. The others are read again when their jobs start."""
    sharing = defaultdict(list)
    for job in jobs:
        sharing[repr(job.config.dataset)].append(job)
    for place, together in enumerate(sharing.values()):
        first = together[0]
        try:
            dataset = load_dataset(first.config.dataset) if place else first.dataset(datasets)
        except UserError:
            continue
        yield from ((job, dataset) for job in together)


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
