"""What a summary says about how a study was scored, where that is not the usual way."""

from collections.abc import Iterator

from pipeline.config import Config
from pipeline.errors import listed
from pipeline.objects import VECTORS
from pipeline.results.record import Record
from pipeline.support.messages import counted
from pipeline.tasks import find_metric
from pipeline.tasks.imbalance import describe_imbalance

WIDE = 3  # Columns per row.


def scoring_notes(record: Record, config: Config) -> Iterator[str]:
    data = record.dataset
    yield from filter(None, [describe_imbalance(data.classes, data.class_counts, config)])
    if record.pooled_folds:
        metric = find_metric(record.metric)
        title = metric.title
        yield f"The folds are too small to be scored one by one, so the {title} is that of all held-out rows together."
        if metric.ranks:
            yield "That tends to be too low, since each fold's model has its own scale. Larger folds avoid it."
    if untested := untested_periods(record, config):
        yield f"Not tested: {counted(untested, 'period')} with too little of a past to learn and tune from."
    if data.kind == VECTORS and data.features >= WIDE * data.rows and not any(listed(config.preprocess.select)):
        yield f"The score assumes that the {data.features:,} columns were not chosen beforehand with these same labels."


def untested_periods(record: Record, config: Config) -> int:
    is_ours = config.cv.scheme == "time" and config.dataset.folds is None and "outer" not in record.design.splitters
    return config.cv.outer * config.cv.repeats - len(record.folds) if is_ours else 0
