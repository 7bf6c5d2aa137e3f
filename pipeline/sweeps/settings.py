"""From a sweep's configs to checked ones, and from those to the objects that do the work."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any

from pipeline.config import GROUPS, Config, given
from pipeline.errors import UserError, check_choice
from pipeline.learners.learner import learners
from pipeline.learners.svm.kernel_keys import kernel_keys
from pipeline.learners.svm.tuning import SOLVERS, SVM
from pipeline.ranges import check_ranges
from pipeline.support.resources import available_cores, default_memory_gb
from pipeline.support.trust import allow_imports_for, allow_imports_from, importing_only
from pipeline.sweeps.builder import build_resampling as build_resampling
from pipeline.sweeps.builder import build_search as build_search
from pipeline.sweeps.datasets import DATASET_KEYS, check_dataset, with_absolute_paths
from pipeline.tasks.operating_point import OperatingPoint


def options(group: str) -> dict[str, set[str]]:
    """A group's choices, each with the keys of that group which it uses."""
    if group == "solver":
        return {name: {field.name for field in fields(solver)} for name, solver in SOLVERS.items()}
    if group == "learner":
        return {name: {key.removeprefix("learner.") for key in kind.keys} for name, kind in learners().items()}
    return DATASET_KEYS if group == "dataset" else kernel_keys()


def resolve(configs: Sequence[Config], typed: Collection[str] = ()) -> list[Config]:
    """Check a sweep's configs. Returns them with the machine's defaults filled in and unused keys cleared.

    `typed` holds the keys that the user has set, since a default that a learner does not use is no mistake.
    """
    for config in configs:
        check_choice("learner.name", config.learner.name, learners())
    _refuse_keys_of_other_learners(configs, typed)
    if "cv.outer" in typed and all(config.dataset.folds is not None for config in configs):
        raise UserError("dataset.folds gives the outer folds, so cv.outer has no effect. Leave one of them out.")
    for group in GROUPS:
        _refuse_unused_keys(group, [getattr(config, group) for config in configs if _learner_uses(group, config)])
    if len({(config.output_dir, repr(config.tracking)) for config in configs}) > 1:
        raise UserError("output_dir and the tracking keys must be the same for all jobs of a sweep.")
    cores, memory_gb = available_cores(), default_memory_gb()
    return [_resolved(config, cores, memory_gb) for config in configs]


def _resolved(config: Config, cores: int, memory_gb: float) -> Config:
    config = without_unused(config)
    config.n_jobs = cores if config.n_jobs in (None, -1) else config.n_jobs
    config.memory_gb = memory_gb if config.memory_gb is None else config.memory_gb
    config.cv.scheme = config.cv.scheme or ("stratified" if config.dataset.time is None else "time")
    config.model.probability = config.model.probability or OperatingPoint.of(config.model) is not None
    if isinstance(weights := config.model.class_weight, dict):  # As they come back from sweep.json.
        config.model.class_weight = {str(label): weight for label, weight in weights.items()}
    config.dataset = with_absolute_paths(config.dataset)
    check_ranges(config)
    build_resampling(config)
    check_dataset(config.dataset)
    learner = build_search(config).learner
    if isinstance(learner, SVM) and not any("scale" in kernel.params() for kernel in learner.kernels):
        config.kernel.scale = None  # A width has replaced it.
    return config


def without_unused(config: Config) -> Config:
    return config.changed({key: None for key in config.flat() if not uses(key, config)})


def stored_config(
    config: Config, code_dirs: Sequence[str], trusted: Sequence[str] | None, changes: Mapping[str, Any]
) -> Config:
    """Ready to run again. `trusted` names the user's functions that may be imported. None allows all."""
    config = config.changed(changes)
    if trusted is None:
        allow_imports_from([Path(), *code_dirs])
    else:
        allow_imports_for(trusted, [Path(), *code_dirs])
    with importing_only(trusted):
        return resolve([config])[0]


def uses(key: str, config: Config) -> bool:
    """Whether this key has any bearing on a job with this config."""
    if not _learner_uses(key, config):
        return False
    group, name, *_ = [*key.split("."), "name"]
    return group not in GROUPS or name == "name" or name in _used_keys(group, getattr(config, group).name)


def _learners_using(key: str) -> list[str]:
    """Empty for a key that all use."""
    return [name for name, kind in learners().items() if any(f"{key}.".startswith(f"{own}.") for own in kind.keys)]


def _learner_uses(key: str, config: Config) -> bool:
    users = _learners_using(key)
    return not users or config.learner.name in users


def _used_keys(group: str, option: str) -> set[str]:
    check_choice(f"{group}.name", option, choices := options(group))
    return choices[option]


def _refuse_keys_of_other_learners(configs: Sequence[Config], typed: Collection[str]) -> None:
    for key in typed:
        if not any(_learner_uses(key, config) for config in configs):
            chosen = ",".join(dict.fromkeys(config.learner.name for config in configs))
            owners = " or ".join(f"learner={name}" for name in sorted(_learners_using(key), key=len))
            grid = (
                " Another learner's grid is learner.params, as in 'learner.params={C:[1,10]}'."
                if key == "search.C"
                else ""
            )
            raise UserError(f"{key} is not used by learner={chosen}. It belongs to {owners}.{grid}")


def _refuse_unused_keys(group: str, sections: list[Any]) -> None:
    """A key that some job of the sweep uses may be ignored by the others."""
    chosen = list(dict.fromkeys(section.name for section in sections))
    used = set().union(*(_used_keys(group, option) for option in chosen))
    for section in sections:
        for key, value in given(section).items():
            if key in used:
                continue
            users = [option for option, keys in options(group).items() if key in keys]
            owners = " or ".join(f"{group}={option}" for option in users[:4])
            remedy = _sigma_for(value) if (key, section.name) == ("gamma", "rbf") else f"It belongs to {owners}."
            raise UserError(f"{group}.{key} is not used by {group}={','.join(chosen)}. {remedy}")


def _sigma_for(gamma: Any) -> str:
    values = gamma if isinstance(gamma, list) else [gamma]
    rule = "Its width is σ = 1/√(2γ)"
    if not values or not all(isinstance(value, Real) and float(value) > 0 for value in values):
        return f"{rule}: use kernel.sigma."
    sigmas = ",".join(f"{(2 * value) ** -0.5:.6g}" for value in values)
    return f"{rule}: use " + (f"'kernel.sigma=[{sigmas}]'." if len(values) > 1 else f"kernel.sigma={sigmas}.")
