"""When a plain SVM's summary offers the ensemble. `python -m benchmarks accuracy` measures how well that turns out."""

from pipeline.config import Config
from pipeline.objects import VECTORS
from pipeline.results.record import Record
from pipeline.tasks import find_metric

OFFER = "On a table like this, learner=ensemble usually scores better. It takes several times as long."
ROWS, COLUMNS = range(200, 5001), range(3, 101)  # About those of the tables that were measured.
# Of the baseline's error, what the SVM has left. With more it is mostly noise, and with less there is little to gain.
LEAST_LEFT, MOST_LEFT = 0.02, 0.75


def is_promising(error: float, baseline_error: float) -> bool:
    return LEAST_LEFT * baseline_error < error <= MOST_LEFT * baseline_error


def offers_ensemble(record: Record, config: Config) -> bool:
    """Another kernel is a choice that the user has made for a reason."""
    data, metric = record.dataset, find_metric(record.metric)
    is_plain = (record.learner, config.kernel.name, data.kind) == ("svm", "rbf", VECTORS)
    if not is_plain or data.rows not in ROWS or data.features not in COLUMNS or record.alarm or record.unreliable:
        return False
    is_real = record.score.beats(record.baseline, metric)
    return is_real and is_promising(abs(metric.perfect - record.score.mean), abs(metric.perfect - record.baseline))
