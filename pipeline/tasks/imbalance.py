"""When a class is so large that it changes a study's defaults, and how that is told."""

from collections.abc import Sequence

import numpy as np

from pipeline.config import YOUDEN, Config
from pipeline.tasks import find_metric

IMBALANCED = 0.8  # From this share of the largest class, accuracy favours a model that predicts nothing else.


def is_imbalanced(totals: Sequence[float] | np.ndarray) -> bool:
    return len(totals) > 1 and round(max(totals) / (sum(totals) or 1), 12) >= IMBALANCED


def describe_imbalance(classes: Sequence[str], counts: Sequence[int], config: Config) -> str:
    """What a study did about a class with most of the rows, by default or not. Empty if it had none, or did nothing."""
    if not is_imbalanced(counts) or config.search.metric not in ("roc_auc", "balanced_accuracy"):
        return ""
    largest, title = classes[int(np.argmax(counts))], find_metric(config.search.metric).title
    besides = [
        *(["balanced class weights"] if config.model.class_weight == "balanced" else []),
        *(["Youden's threshold"] if config.model.threshold == YOUDEN else []),
    ]
    return (
        f"Class {largest!r} has {max(counts) / sum(counts):.0%} of the rows, so the score is the {title} rather than "
        f"accuracy{', with ' if besides else ''}{' and '.join(besides)}."
    )
