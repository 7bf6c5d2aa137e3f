"""The defaults that depend on the data. They are settled once, before a new study, and stored with its config."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pipeline.config import OPTIONS, YOUDEN, Config
from pipeline.data.checks import with_groups_for
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.kernels.tanimoto import Tanimoto
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.learner import learners
from pipeline.selection.design import Design
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.settings import uses
from pipeline.tasks import smooth_loss, task_of
from pipeline.tasks.class_defaults import default_positive, is_imbalanced
from pipeline.tasks.operating_point import OperatingPoint

Changes = dict[str, Any]  # By config key.
METRIC, THRESHOLD, WEIGHTS = FOR_A_RARE_CLASS = "search.metric", "model.threshold", "model.class_weight"
REPEATS, SHARE, CRITERION, RACE = "cv.repeats", "cv.share_folds", "search.criterion", "search.race"
# The plainest study. It stands in for one whose folds cannot be laid out, and which says so in its turn.
PLAIN: Changes = {REPEATS: 1, SHARE: False, CRITERION: "metric", RACE: False}
SCALE, COVERAGE, USUAL_COVERAGE = "preprocess.scale", "model.coverage", 0.9
TRIED_REPEATS = 10


def settled(studies: Iterable[tuple[Config, Sample]], typed: Collection[str]) -> list[Config]:
    """Each study's config with the settings that its data calls for. `typed` holds the keys that the user has set.

    Studies of the same labels get one metric, the first that suits them all, so that they can be compared. With the
    same kind of folds they also get one design, so that their folds are the same and their inner scores alike.
    """
    configs, offers, designs, footings = list[Config](), list[dict[str, Changes]](), list[Changes](), list[Hashable]()
    alike, paired = defaultdict(list), defaultdict(list)
    for place, (config, sample) in enumerate(studies):
        configs.append(config := _for_task(config, sample, typed))
        with suppress(UserError):  # The study says so in its turn.
            sample = with_groups_for(sample, config.cv)
        offers.append(_possible(config, sample, typed))
        # The first metric asks most of the folds.
        designs.append(_best_design(config.changed(next(iter(offers[place].values()), {})), sample))
        footings.append(_footing(config, sample))
        if offers[place]:
            alike[sample.y.tobytes(), config.search.metric].append(place)
    for places in alike.values():
        metric = next(name for name in offers[places[0]] if all(name in offers[place] for place in places))
        for place in places:
            configs[place] = configs[place].changed(offers[place][metric])
    for place, config in enumerate(configs):
        paired[footings[place], config.search.metric].append(place)
    for (_, metric), places in paired.items():
        design = _common([designs[place] for place in places if designs[place]] or [PLAIN], metric)
        for place in places:
            configs[place] = configs[place].changed({key: design[key] for key in design if configs[place][key] is None})
    return configs


def _footing(config: Config, sample: Sample) -> Hashable:
    """Equal for studies that can have the same outer folds, or that differ in their seed alone."""
    groups = None if sample.groups is None else sample.groups.tobytes()
    return hash((sample.y.tobytes(), groups)), repr([config.cv.outer, config.cv.scheme, config.dataset.folds])


def _common(designs: list[Changes], metric: str) -> Changes:
    """What suits them all. A race does no harm where it has nothing to drop."""
    smooth = metric in smooth_loss.SUITS and all(one[CRITERION] == "smooth" for one in designs)
    return {
        REPEATS: min(one[REPEATS] for one in designs),
        SHARE: all(one[SHARE] for one in designs),
        CRITERION: "smooth" if smooth else "metric",
        RACE: any(one[RACE] for one in designs),
    }


def _best_design(config: Config, sample: Sample) -> Changes:
    """The most that this study allows, within what is set. Empty if its folds cannot be laid out."""
    given = {key: config[key] for key in PLAIN if config[key] is not None}
    if len(given) == len(PLAIN):
        return given
    search, plain = build_search(config, sample.layout.kind), Resampling.from_config(config)
    counts = [min(plain.repeats, TRIED_REPEATS)] if REPEATS in given else plain.usual_repeats(len(sample))
    # Folds that the user has shaped can be very unlike in size or kind, and so make poor inner folds.
    ways = [True, False] if plain.is_random and SHARE not in given else [plain.share_folds]
    for repeats, shares in itertools.product(counts, ways):
        with suppress(UserError):
            design = Design.tried(sample, search, replace(plain, repeats=repeats, share_folds=shares))
            if shares == ways[-1] or all(split.trains for split in itertools.chain(*design.inner)):
                criterion = "smooth" if _suits_smooth(search, sample) else "metric"
                return {REPEATS: repeats, SHARE: shares, CRITERION: criterion, RACE: _can_race(design)} | given
    return {}


def _suits_smooth(search: Search, sample: Sample) -> bool:
    """A user's estimator need not predict by its decision values, as when it has a threshold of its own to tune."""
    if isinstance(search.learner, CustomEstimator):
        return False
    # A study that is refused either way must not hold back the others.
    return not _is_refused(replace(search, criterion="smooth"), sample) or _is_refused(search, sample)


def _is_refused(search: Search, sample: Sample) -> bool:
    try:
        search.prepared(sample)
    except UserError:
        return True
    return False


def _can_race(design: Design) -> bool:
    selections = [None, *range(len(design.outer))]
    has_rounds = any(len(design.scored_folds(one)) > 1 and not design.pools(one) for one in selections)
    return has_rounds and len(design.search.candidates) > 1


def _for_task(config: Config, sample: Sample, typed: Collection[str]) -> Config:
    """A preset's or an experiment's file may have set a key that was not typed."""
    grids = learners()[config.learner.name].target_grids(config, sample.target.kind, len(sample))
    changes = {
        key: value
        for key, value in (task_of(sample).defaults(sample, config) | grids).items()
        if value  # A constant target gives a margin of 0. It is the design that refuses that target, and says why.
        if (config[key] is None or (key not in typed and config[key] == OPTIONS[key].default)) and uses(key, config)
    }
    if config.model.coverage is None and not len(sample.classes) and COVERAGE not in typed:
        changes[COVERAGE] = USUAL_COVERAGE
    if config.model.coverage and len(sample.classes):  # A set is made of probabilities.
        changes["model.probability"] = True
    is_tanimoto = config.kernel.name in (Tanimoto.name, Tanimoto()) and not sample.layout.molecules
    if is_tanimoto and SCALE not in typed:  # The columns are the user's own fingerprints.
        changes[SCALE] = "none"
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
    resampling = Resampling.from_config(config)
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
