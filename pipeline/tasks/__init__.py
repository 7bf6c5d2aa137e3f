"""What is predicted: the target, its metrics, its strata and its baseline."""

from typing import Any

from pipeline.data.sample import Sample
from pipeline.errors import check_choice
from pipeline.support.messages import Setting
from pipeline.tasks.classification import Classification
from pipeline.tasks.regression import Regression
from pipeline.tasks.task import Metric, Task

TASKS: dict[str, type[Task]] = {Classification.name: Classification, Regression.name: Regression}


def task_of(sample: Sample, positive: Any = None) -> Task:
    return TASKS[sample.task].of(sample, positive)


def find_metric(name: str) -> Metric:
    every = {key: metric for task in TASKS.values() for key, metric in task.metrics.items()}
    check_choice(Setting("search.metric"), name, every)
    return every[name]
