"""Composes every job's config before the first job starts, and words Hydra's complaints for a user."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from pipeline.cli.arguments import AS_TYPED, LISTS, Arguments, class_weights, takes, value_of
from pipeline.config import BUNDLES, CONFIG_DIR, GROUPS, OPTIONS, Config, is_anothers_grid
from pipeline.errors import UserError, suggestion
from pipeline.options import Takes
from pipeline.support.messages import quote

KEYS = [key for key in OPTIONS if not key.endswith(".name")]
SWEEP_DIR = "<the sweep>"
OTHER_NAMES = {"gaussian": "rbf", "radial": "rbf", "poly": "polynomial", "wl": "weisfeiler_lehman", "csv": "file"}
OTHER_NAMES |= {"rf": "forest", "random_forest": "forest", "logistic_regression": "logistic", "gbm": "boosting"}
OTHER_NAMES |= {"laplacian": "laplace"}


ConfigStore.instance().store(name="schema", node=Config)


class Composed(NamedTuple):
    configs: list[Config]  # In Hydra's order.
    varied: list[dict[str, str]]  # Each one's values of the keys that the sweep varies.
    typed: list[str]  # The keys that were set.
    launcher: dict[str, Any] | None  # Its settings, unless the jobs run in this process.


def compose_sweep(arguments: Arguments) -> Composed:
    with _hydra(arguments) as (search_path, parser):
        typed = parser.parse_overrides(arguments.overrides)
        first = _with_hydra_settings(search_path, typed)
        settings, launcher = first.hydra, _launcher(first.hydra)
        swept = [f"{key}={values}" for key, values in (settings.sweeper.params or {}).items()]
        multirun = arguments.multirun or settings.mode == RunMode.MULTIRUN or bool(swept)
        # As in Hydra, what is typed replaces a file's sweep over the same key, and takes its place in the order.
        overrides = {override.get_key_element(): override for override in [*parser.parse_overrides(swept), *typed]}
        choices = [_choices(override, multirun) for override in overrides.values()]
        jobs = list(itertools.product(*choices))
        with open_dict(first):
            del first["hydra"]
        known = tuple(_first_job(typed))  # Composing is slow, so that job's config is used again.
        configs = [_as_config(first if lines == known else _compose(search_path, lines)) for lines in jobs]
        for at, lines in enumerate(jobs):
            kept = [line for line in lines if not is_anothers_grid(line, configs[at], configs)]
            if len(kept) < len(lines):
                configs[at] = _as_config(_compose(search_path, kept))
        varied = [
            dict(line.split("=", 1) for line, all_ in zip(lines, choices, strict=True) if len(all_) > 1)
            for lines in jobs
        ]
        return Composed(configs, varied, [one.key_or_group for one in overrides.values()], launcher)


def split_changes(argv: list[str], keys: Collection[str]) -> tuple[list[str], dict[str, Any]]:
    """A named command's own words, and its key=value settings, which are read as a sweep's are."""
    words, changes = [], {}
    for word in argv:
        key, equals, text = word.partition("=")
        if not keys or not equals or word.startswith("-") or "/" in key or "\\" in key:
            words.append(word)
        elif key not in keys and f"{key.rpartition('.')[0]}.*" not in keys:
            hint = f"{suggestion(key, keys)} It takes {', '.join(keys)}."
            raise UserError(f"python -m pipeline {argv[0]} cannot change {key}.{hint}")
        else:
            changes[key] = _in_its_type(key, value_of(key, text))
    return words, changes


def _in_its_type(key: str, value: Any) -> Any:
    if key not in KEYS or takes(key) in AS_TYPED:  # Text that OmegaConf could take for a reference.
        return value
    schema = OmegaConf.structured(Config)
    try:
        OmegaConf.update(schema, key, value)
        return OmegaConf.select(schema, key)
    except OmegaConfBaseException as error:
        raise UserError(_explain(error)) from None


def compose_first_job(arguments: Arguments) -> tuple[Config, list[str]]:
    """Its config, and the overrides that give it."""
    with _hydra(arguments) as (search_path, parser):
        overrides = _first_job(parser.parse_overrides(arguments.overrides))
        return _as_config(_compose(search_path, overrides)), list(map(_adding, overrides))


@contextmanager
def _hydra(arguments: Arguments) -> Iterator[tuple[list[str], OverridesParser]]:
    """Yields the override that adds the user's config folder, if any, and a parser for the others."""
    search_path = []
    if arguments.config_dir:
        folder = QuotedString(f"file://{Path(arguments.config_dir).resolve()}", Quote.single)
        search_path.append(f"hydra.searchpath=[{folder.with_quotes()}]")
    try:
        with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            yield search_path, OverridesParser.create(GlobalHydra.instance().config_loader())
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error)) from None


def _compose(search_path: list[str], lines: Iterable[str], **options: Any) -> DictConfig:
    return compose("config", [*search_path, *map(_adding, lines)], **options)


def _adding(line: str) -> str:
    """The names in a grid of parameters are the user's, so Hydra is not to look for them in the schema."""
    return f"++{line}" if takes(line.partition("=")[0]) is Takes.PARAMS else line


def _first_job(typed: list[Override]) -> list[str]:
    return [_choices(override, multirun=True)[0] for override in typed]


def _with_hydra_settings(search_path: list[str], typed: list[Override]) -> DictConfig:
    """The first job's config, with Hydra's own under `hydra`."""
    if any(override.key_or_group == "experiment" and override.is_sweep_override() for override in typed):
        raise UserError("An experiment is a sweep of its own. Run one at a time.")
    composed = _compose(search_path, _first_job(typed), return_hydra_config=True)
    settings = composed.hydra
    if settings.runtime.choices["hydra/sweeper"] != "basic":
        raise UserError("Only Hydra's basic sweeper is supported: tuning on outer scores would make them optimistic.")
    folders: Any = OmegaConf.to_container(settings)
    for section, key in (("run", "dir"), ("sweep", "dir"), ("sweep", "subdir")):
        if folders[section][key] != ".":
            raise UserError(
                f"hydra.{section}.{key} has no effect, because a sweep makes its own folders beside the MLflow store. "
                "Choose their place with output_dir."
            )
    return composed


def _launcher(settings: DictConfig) -> dict[str, Any] | None:
    """References to other keys mean the first job's. The sweep's folder is not yet known."""
    if settings.launcher._target_.endswith(".BasicLauncher"):
        return None
    settings.job.name, settings.sweep.dir = "kernelsweep", SWEEP_DIR
    launcher: Any = OmegaConf.to_container(settings.launcher, resolve=True)
    if "submitit_folder" in launcher:
        launcher["submitit_folder"] = launcher["submitit_folder"].replace(SWEEP_DIR, "${hydra.sweep.dir}")
    return dict(launcher)


def _as_config(composed: DictConfig) -> Config:
    config: Any = OmegaConf.to_object(composed)
    if unknown := [key for key in composed if key not in vars(Config())]:
        raise UserError(f"There is no setting {unknown[0]!s}.")
    config.model.class_weight = class_weights(config.model.class_weight)
    return config


def _choices(override: Override, multirun: bool) -> list[str]:
    key, line = override.key_or_group, str(override.input_line)
    if key not in (*KEYS, *GROUPS, *BUNDLES) and not key.startswith("hydra") and takes(key) is not Takes.PARAMS:
        endings = {name.rpartition(".")[2]: name for name in reversed(KEYS)}
        known = {name.lower(): name for name in KEYS}.get(key.lower()) or endings.get(key.rpartition(".")[2])
        hint = f" Did you mean {known}?" if known else suggestion(key, [*KEYS, *GROUPS, *BUNDLES])
        raise UserError(f"There is no setting {key}.{hint or ' --help lists them all.'}")
    if override.is_delete():
        raise UserError(f"{line}: settings cannot be deleted. Give {key} another value, or null.")
    if not override.is_sweep_override():
        return [line]
    if not multirun:
        values = line.partition("=")[2]
        remedy, listed = "Add -m to run one study for each", quote(f"{key}=[{values}]")
        if takes(key) in LISTS:
            remedy += f", or write {listed} for all of them at once"
        elif takes(key) in (Takes.GRID, Takes.PARAMS):
            remedy += f", or write {listed} to search them within one study"
        raise UserError(f"{line} gives several values. {remedy}.")
    choices = [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]
    if not choices:
        raise UserError(f"{line} gives no values.")
    return choices


def _explain(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        hint = f"{suggestion(OTHER_NAMES.get(option, option), error.options)} Choose from {', '.join(error.options)}."
        if group == "hydra/launcher":
            hint += " kernelsweep's extras [joblib] and [slurm] install more."
        return f"There is no {group} {option!r}.{hint}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}. Write key=value, and a list as 'key=[1,2]' inside quotes."
    cause = error.__cause__ or error
    first_line = str(cause).strip().partition("\n")[0]
    key = getattr(cause, "full_key", None)
    return f"{key}: {first_line}" if key else first_line
