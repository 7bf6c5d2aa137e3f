"""What is predicted: the target, its metrics, its strata and its baseline."""

from typing import Any

from pipeline.data.sample import Sample
from pipeline.errors import check_choice
from pipeline.support.messages import Setting
from pipeline.support.modules import import_every_module
from pipeline.tasks.task import TASKS, Metric, Task


def tasks() -> dict[str, type[Task]]:
    import_every_module(__name__)
    return TASKS


def find_task(name: str) -> type[Task]:
    check_choice(Setting("dataset.task"), name, tasks())
    return TASKS[name]


def task_of(sample: Sample, positive: Any = None) -> Task:
    return find_task(sample.task).of(sample, positive)


def find_metric(name: str) -> Metric:
    every = {key: metric for task in tasks().values() for key, metric in task.metrics.items()}
    check_choice(Setting("search.metric"), name, every)
    return every[name]
