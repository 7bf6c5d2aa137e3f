"""The defaults that depend on the data. They are settled once, before a new study, and stored with its config."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pipeline.config import OPTIONS, YOUDEN, Config
from pipeline.data.checks import with_copies_grouped
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.learner import learners
from pipeline.selection.design import Design
from pipeline.selection.resampling import Resampling
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.settings import uses
from pipeline.tasks import task_of
from pipeline.tasks.class_defaults import default_positive, is_imbalanced
from pipeline.tasks.operating_point import OperatingPoint

Changes = dict[str, Any]  # By config key.
METRIC, THRESHOLD, WEIGHTS = FOR_A_RARE_CLASS = "search.metric", "model.threshold", "model.class_weight"
TRIED_REPEATS = 10


def settled(studies: Iterable[tuple[Config, Sample]], typed: Collection[str]) -> list[Config]:
    """Each study's config with the settings that its target calls for. `typed` holds the keys that the user has set.

    Studies of the same labels get one metric, the first that suits them all, so that they can be compared.
    """
    configs, offers, alike = list[Config](), list[dict[str, Changes]](), defaultdict(list)
    for place, (config, sample) in enumerate(studies):
        configs.append(config := _for_task(config, sample, typed))
        offers.append(_possible(config, sample, typed))
        if offers[place]:
            alike[sample.y.tobytes(), config.search.metric].append(place)
    for places in alike.values():
        metric = next(name for name in offers[places[0]] if all(name in offers[place] for place in places))
        for place in places:
            configs[place] = configs[place].changed(offers[place][metric])
    return configs


def _for_task(config: Config, sample: Sample, typed: Collection[str]) -> Config:
    """A preset's or an experiment's file may have set a key that was not typed."""
    grids = learners()[config.learner.name].target_grids(config, sample.target.kind, len(sample))
    changes = {
        key: value
        for key, value in (task_of(sample).defaults(sample, config) | grids).items()
        if value  # A constant target gives a margin of 0. It is the design that refuses that target, and says why.
        if (config[key] is None or (key not in typed and config[key] == OPTIONS[key].default)) and uses(key, config)
    }
    if config.dataset.positive is None:
        changes["dataset.positive"] = default_positive(sample, OperatingPoint.of(config.model))
    return config.changed(changes)


def _possible(config: Config, sample: Sample, typed: Collection[str]) -> dict[str, Changes]:
    """By metric, from the first that the learner and the folds allow. Empty if there is nothing to choose."""
    if not is_imbalanced(sample.class_totals()):
        return {}
    options = list(_for_a_rare_class(config, sample, typed))
    if not any(changes for _, changes in options):
        return {}
    sample, resampling = with_copies_grouped(sample, config.cv.group_duplicates), Resampling.from_config(config)
    resampling = replace(resampling, repeats=min(resampling.repeats, TRIED_REPEATS))
    for place, (_, changes) in enumerate(options):
        with suppress(UserError):
            Design.nested(sample, build_search(config.changed(changes), sample.layout.kind), resampling)
            possible: dict[str, Changes] = {}
            for metric, later in options[place:]:
                possible.setdefault(metric, later)
            return possible
    return {}  # The study itself says what is wrong with it.


def _for_a_rare_class(config: Config, sample: Sample, typed: Collection[str]) -> Iterator[tuple[str, Changes]]:
    """The best first. Each asks less of the learner and the folds than the one before."""
    own, weights = config.search.metric, config.model.class_weight
    metrics = [own]
    if own == "accuracy" and METRIC not in typed:
        metrics = [*(["roc_auc"] if len(sample.classes) == 2 else []), "balanced_accuracy", own]
    has_cutoff = OperatingPoint.of(config.model) or weights not in (None, "balanced")
    for metric in metrics:
        changes: Changes = {} if metric == own else {METRIC: metric}
        if changes and metric == "roc_auc" and not has_cutoff and THRESHOLD not in typed:
            changes |= {THRESHOLD: YOUDEN, "model.probability": True}  # A threshold is a probability.
        if weights is None and WEIGHTS not in typed and metric in learners()[config.learner.name].gains_by_weights:
            yield metric, changes | {WEIGHTS: "balanced"}
        yield metric, changes
