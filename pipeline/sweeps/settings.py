"""From configs as they were given to checked ones, without the keys that they do not use."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any

from pipeline.config import GROUPS, IN_PYTHON, Config, given
from pipeline.errors import UserError, check_choice, listed
from pipeline.learners.kernel.keys import build_kernels, kernel_keys
from pipeline.learners.learner import learners
from pipeline.learners.svm import SOLVERS
from pipeline.results.files import plain
from pipeline.selection.resampling import Resampling
from pipeline.support.messages import Message, Setting
from pipeline.support.resources import available_cores, default_memory_gb
from pipeline.support.trust import allow_imports_for, allow_imports_from, importing_only
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.datasets import DATASETS, check_dataset, data_kind, dataset_keys, with_absolute_paths
from pipeline.tasks.operating_point import OperatingPoint

ON_OBJECT = {
    "kernel": "Set it on a kernel object, such as RBF(scale=[1, 2]) or Custom(function, width=[1, 2]).",
    "solver": "Set it on that object.",
}


def options(group: str) -> dict[str, set[str]]:
    """A group's choices, each with the keys of that group which it uses."""
    if group == "solver":
        return {name: {field.name for field in fields(solver)} for name, solver in SOLVERS.items()}
    if group == "learner":
        return {name: {key.removeprefix("learner.") for key in kind.keys} for name, kind in learners().items()}
    return {name: dataset_keys(name) for name in DATASETS} if group == "dataset" else kernel_keys()


def resolve(configs: Sequence[Config], typed: Collection[str] = (), kind: str | None = None) -> list[Config]:
    """Check a sweep's configs. Returns them with the machine's defaults filled in and unused keys cleared.

    `typed` holds the keys that the user has set, since a default that a learner does not use is no mistake. `kind` is
    that of rows which no file holds.
    """
    for config in configs:
        check_choice(Setting("learner.name"), config.learner.name, learners())
    if any(key.startswith("default_grids") for key in typed):
        grids = Message(Setting("kernel.scale"), " or ", Setting("learner.params"))
        raise UserError("A run sets default_grids for itself. To change a grid, use a key such as ", grids, ".")
    _refuse_keys_of_other_learners(configs, typed)
    if "cv.outer" in typed and all(config.dataset.folds is not None for config in configs):
        folds, outer = Setting("dataset.folds"), Setting("cv.outer")
        raise UserError(folds, " gives the outer folds, so ", outer, " has no effect. Leave one of them out.")
    for group in GROUPS:
        _refuse_unused_keys(group, [getattr(config, group) for config in configs if _learner_uses(group, config)])
    if len({(config.output_dir, repr(config.tracking)) for config in configs}) > 1:
        raise UserError("output_dir and the tracking keys must be the same for all jobs of a sweep.")
    if "cv.inner" in typed:  # Shared folds would take its place.
        configs = [config.changed({"cv.share_folds": bool(config.cv.share_folds)}) for config in configs]
    cores, memory_gb = available_cores(), default_memory_gb()
    return [_resolved(config, cores, memory_gb, kind or data_kind(config.dataset)) for config in configs]


def _resolved(config: Config, cores: int, memory_gb: float, kind: str) -> Config:
    config = without_unused(config)
    config.n_jobs = cores if config.n_jobs in (None, -1) else config.n_jobs
    config.memory_gb = memory_gb if config.memory_gb is None else config.memory_gb
    config.model.probability = config.model.probability or OperatingPoint.of(config.model) is not None
    if isinstance(weights := config.model.class_weight, Mapping):  # As they come back from sweep.json.
        config.model.class_weight = {str(label): weight for label, weight in weights.items()}
    config.dataset = with_absolute_paths(config.dataset)
    config.default_grids = plain(build_search(config, kind).learner.default_grids()) or None
    config.cv.scheme = Resampling.from_config(config).scheme
    check_dataset(config.dataset)
    if config.kernel.scale is not None:
        kernels = build_kernels(config.kernel.name, given(config.kernel), kind, config.default_grids)
        if not any("scale" in kernel.params() for kernel in kernels):
            config.kernel.scale = None  # A width has replaced it.
    return config


def without_unused(config: Config) -> Config:
    unused = [key for key, value in config.flat().items() if value is not None and not uses(key, config)]
    return config.changed(dict.fromkeys(unused))


def runnable(
    config: Config, code_dirs: Sequence[str], trusted: Sequence[str] | None, changes: Mapping[str, Any]
) -> Config:
    """A stored config, ready to run again. `trusted` names the functions that may be imported. None allows all."""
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


def _used_keys(group: str, option: Any) -> set[str]:
    if not isinstance(option, str | None):  # An object from Python has settings of its own.
        return set()
    if (group, option) == ("dataset", IN_PYTHON):
        return dataset_keys(IN_PYTHON)
    check_choice(Setting(f"{group}.name"), option, choices := options(group))
    return choices[str(option)]


def _refuse_keys_of_other_learners(configs: Sequence[Config], typed: Collection[str]) -> None:
    for key in typed:
        if not any(_learner_uses(key, config) for config in configs):
            remedy = _belonging("learner", sorted(_learners_using(key), key=len))
            if key == "search.C":
                remedy += Message(" Another learner's grid is ", Setting("learner.params"), ".")
            raise _unused(key, "learner", [config.learner for config in configs], remedy)


def _refuse_unused_keys(group: str, sections: list[Any]) -> None:
    """A key that some job of the sweep uses may be ignored by the others."""
    used = set().union(*(_used_keys(group, section.name) for section in sections))
    for section in sections:
        for key, value in given(section).items():
            if key in used:
                continue
            users = [option for option, keys in options(group).items() if key in keys]
            remedy = _sigma_for(value) if (key, section.name) == ("gamma", "rbf") else _belonging(group, users[:4])
            remedy = remedy if isinstance(section.name, str) else Message(ON_OBJECT[group])
            raise _unused(f"{group}.{key}", group, sections, remedy)


def _unused(key: str, group: str, sections: list[Any], remedy: Message) -> UserError:
    first, *others = {repr(section.name): section.name for section in sections}.values()
    chosen = Message(Setting(group, first), *(f",{name}" for name in others))
    return UserError(Setting(key), " is not used by ", chosen, ". ", remedy)


def _belonging(group: str, owners: Sequence[str]) -> Message:
    choices = [part for option in owners for part in (" or ", Setting(group, option))]
    return Message("It belongs to ", *choices[1:], ".")


def _sigma_for(gamma: Any) -> Message:
    values, sigma = listed(gamma), Setting("kernel.sigma")
    if values and all(isinstance(value, Real) and float(value) > 0 for value in values):
        sigmas = [float(f"{(2 * value) ** -0.5:.6g}") for value in values]
        sigma = Setting(sigma.key, sigmas if len(sigmas) > 1 else sigmas[0])
    return Message("Its width is σ = 1/√(2γ): use ", sigma, ".")
