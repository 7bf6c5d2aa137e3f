"""The defaults that depend on the classes. They are settled once, before a new study, and stored with its config."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.svm.tuning import SVM
from pipeline.ranges import YOUDEN
from pipeline.selection.design import Design
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.support.messages import Setting
from pipeline.tasks import find_metric
from pipeline.tasks.operating_point import OperatingPoint
from pipeline.tasks.positive import default_positive

Changes = dict[str, Any]  # By config key.
POSITIVE, METRIC = Setting("dataset.positive").key, Setting("search.metric").key
THRESHOLD, WEIGHTS = Setting("model.threshold").key, Setting("model.class_weight").key
IMBALANCED = 0.8  # From this share of the largest class, accuracy favours a model that predicts nothing else.
TRIED_REPEATS = 10


class Plan(NamedTuple):
    """A study as the user has set it up."""

    sample: Sample
    search: Search
    resampling: Resampling
    positive: Any = None


def class_defaults(plans: Iterable[Plan], typed: Collection[str]) -> list[Changes]:
    """For each study, the settings that its classes call for. `typed` holds the keys that the user has set.

    Studies of the same labels get one metric, the first that suits them all, so that they can be compared.
    """
    found, alike = list[tuple[Changes, dict[str, Changes]]](), defaultdict(list)
    for place, plan in enumerate(plans):
        sample, point = plan.sample, plan.search.operating_point
        positive = default_positive(sample, point) if plan.positive is None else None
        found.append(({} if positive is None else {POSITIVE: positive}, _possible(plan, typed)))
        alike[sample.y.tobytes(), plan.search.metric.name].append(place)
    for places in alike.values():
        offers = [found[place][1] for place in places if found[place][1]]
        if offers:
            metric = next(name for name in offers[0] if all(name in offer for offer in offers))
            for place in places:
                found[place][0].update(found[place][1].get(metric, {}))
    return [changes for changes, _ in found]


def with_defaults(search: Search, changes: Changes) -> Search:
    return replace(
        search,
        metric=find_metric(changes.get(METRIC, search.metric.name)),
        operating_point=OperatingPoint(changes[THRESHOLD]) if THRESHOLD in changes else search.operating_point,
        recipe=replace(search.recipe, class_weight=changes.get(WEIGHTS, search.recipe.class_weight)),
    )


def is_imbalanced(totals: Sequence[float] | np.ndarray) -> bool:
    return len(totals) > 1 and round(max(totals) / (sum(totals) or 1), 12) >= IMBALANCED


def _possible(plan: Plan, typed: Collection[str]) -> dict[str, Changes]:
    """By metric, from the first that the learner and the folds allow. Empty if there is nothing to choose."""
    if plan.sample.is_regression or not is_imbalanced(plan.sample.class_totals()):
        return {}
    options = list(_options(plan, typed))
    resampling = replace(plan.resampling, repeats=min(plan.resampling.repeats, TRIED_REPEATS))
    for place, (_, changes) in enumerate(options if any(changes for _, changes in options) else []):
        with suppress(UserError):
            Design.nested(plan.sample, with_defaults(plan.search, changes), resampling)
            possible: dict[str, Changes] = {}
            for metric, later in options[place:]:
                possible.setdefault(metric, later)
            return possible
    return {}  # The study itself says what is wrong with it.


def _options(plan: Plan, typed: Collection[str]) -> Iterator[tuple[str, Changes]]:
    """The best first. Each asks less of the learner and the folds than the one before."""
    search, own = plan.search, plan.search.metric.name
    metrics = [own]
    if own == "accuracy" and METRIC not in typed:
        metrics = [*(["roc_auc"] if len(plan.sample.classes) == 2 else []), "balanced_accuracy", own]
    for metric in metrics:
        changes: Changes = {} if metric == own else {METRIC: metric}
        has_cutoff = search.operating_point or search.recipe.class_weight not in (None, "balanced")
        if changes and metric == "roc_auc" and not has_cutoff and THRESHOLD not in typed:
            changes[THRESHOLD] = YOUDEN
        if search.recipe.class_weight is None and WEIGHTS not in typed and _gains_by_weights(search, metric):
            yield metric, changes | {WEIGHTS: "balanced"}
        yield metric, changes


def _gains_by_weights(search: Search, metric: str) -> bool:
    """Where a class is outnumbered everywhere, the hinge loss is least for a constant, which ranks nothing."""
    if metric == "balanced_accuracy":
        return not isinstance(search.learner, CustomEstimator)  # A user's own estimator is fitted as it was given.
    return metric == "roc_auc" and isinstance(search.learner, SVM)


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
