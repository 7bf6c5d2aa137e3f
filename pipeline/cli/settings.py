"""From checked config values to the objects that do the work."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

from pipeline.cli.schema import GROUPS, Config, DatasetConfig
from pipeline.data.builtin import BUILTIN
from pipeline.data.dataset import Dataset
from pipeline.data.files import load_file
from pipeline.errors import UserError, check_choice, check_whole
from pipeline.kernels.families import FAMILIES
from pipeline.kernels.prior import PriorSettings
from pipeline.model.recipe import SOLVERS, Recipe
from pipeline.model.resources import available_cores, default_memory_gb
from pipeline.selection.search import Search

OPTIONS = {"dataset": [*BUILTIN, "file"], "kernel": list(FAMILIES), "solver": list(SOLVERS)}


def resolve(configs: list[Config]) -> list[Config]:
    """Check a sweep's configs. Returns them with the machine's defaults filled in and unused keys cleared."""
    for group in GROUPS:
        _refuse_unused_keys(group, [getattr(config, group) for config in configs])
    if len({(config.output_dir, config.tracking.uri, config.tracking.experiment) for config in configs}) > 1:
        raise UserError("output_dir and the tracking keys must be the same for all jobs of a sweep.")
    cores, memory_gb = available_cores(), default_memory_gb()
    resolved = []
    for config in configs:
        config = replace(
            config,
            n_jobs=cores if config.n_jobs in (None, -1) else config.n_jobs,
            memory_gb=memory_gb if config.memory_gb is None else config.memory_gb,
            **{group: _without_unused(group, getattr(config, group)) for group in GROUPS},
        )
        check_whole("n_jobs", config.n_jobs, 1)
        for key, least in (("outer", 2), ("inner", 2), ("repeats", 1)):
            check_whole(f"cv.{key}", getattr(config.cv, key), least)
        if config.dataset.name not in BUILTIN and not config.dataset.path:
            raise UserError(f"dataset={config.dataset.name} needs the file to read: add dataset.path=FILE.")
        if build_search(config).kernels[0].params().get("scale") is None:  # An absolute width has replaced it.
            config.kernel.scale = None
        resolved.append(config)
    return resolved


def build_search(config: Config) -> Search:
    try:
        solver = SOLVERS[config.solver.name](**_given(config.solver))
    except ValueError as error:
        raise UserError(str(error).replace("The solver's ", "solver.")) from None
    weights = config.model.class_weight
    assert config.memory_gb is not None
    recipe = Recipe(
        solver=solver,
        scaling=config.preprocess.scale,
        class_weight={str(key): value for key, value in weights.items()} if isinstance(weights, Mapping) else weights,
        prior=PriorSettings(config.prior.quantile, config.prior.sample_size),
        seed=config.seed,
        memory_gb=config.memory_gb,
    )
    kernel = replace(FAMILIES[config.kernel.name], **_given(config.kernel))
    return Search((kernel,), config.search.C, config.search.metric, recipe)


def dataset_name(config: DatasetConfig) -> str:
    return Path(config.path).stem if config.path else config.name


def load_dataset(config: DatasetConfig) -> Dataset:
    if config.path is None:
        return BUILTIN[config.name]()
    test_path = Path(config.test_path).expanduser() if config.test_path else None
    return load_file(Path(config.path).expanduser(), test_path, config.target)


def _given(section: Any) -> dict[str, Any]:
    return {key: value for key, value in asdict(section).items() if key != "name" and value is not None}


def _used_keys(group: str, option: str) -> set[str]:
    check_choice(f"{group}.name", option, OPTIONS[group])
    if group == "dataset":
        return set() if option in BUILTIN else {field.name for field in fields(DatasetConfig)}
    return {field.name for field in fields(FAMILIES[option] if group == "kernel" else SOLVERS[option])}


def _without_unused(group: str, section: Any) -> Any:
    return replace(section, **dict.fromkeys(_given(section).keys() - _used_keys(group, section.name)))


def _refuse_unused_keys(group: str, sections: list[Any]) -> None:
    """A key that some job of the sweep uses may be ignored by the others."""
    chosen = list(dict.fromkeys(section.name for section in sections))
    used = set().union(*(_used_keys(group, option) for option in chosen))
    for section in sections:
        for key, value in _given(section).items():
            if key in used:
                continue
            owners = " or ".join(f"{group}={option}" for option in OPTIONS[group] if key in _used_keys(group, option))
            remedy = _sigma_for(value) if (key, section.name) == ("gamma", "rbf") else f"It belongs to {owners}."
            raise UserError(f"{group}.{key} is not used by {group}={','.join(chosen)}. {remedy}")


def _sigma_for(gamma: Any) -> str:
    values = gamma if isinstance(gamma, list) else [gamma]
    rule = "Its width is σ = 1/√(2γ)"
    if not values or not all(isinstance(value, Real) and float(value) > 0 for value in values):
        return f"{rule}: use kernel.sigma."
    sigmas = ",".join(f"{(2 * value) ** -0.5:.6g}" for value in values)
    return f"{rule}: use " + (f"'kernel.sigma=[{sigmas}]'." if len(values) > 1 else f"kernel.sigma={sigmas}.")
