"""Configs as a sweep or a run has stored them, made ready to run again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from pipeline.cli.config.code import allow_imports_from
from pipeline.cli.config.launcher import TRUST_NAME
from pipeline.cli.config.schema import DATA_FILES, Config
from pipeline.cli.config.settings import resolve
from pipeline.errors import UserError
from pipeline.kernels.custom import importing_only


def relocated(plain: dict[str, Any], find: Callable[[str], str]) -> dict[str, str]:
    """The changes that point a stored config at where its files are now."""
    return {f"dataset.{key}": find(path) for key in DATA_FILES if (path := plain["dataset"].get(key))}


def stored_config(
    plain: dict[str, Any],
    code_dirs: Sequence[str],
    trusted: Sequence[str] | None,
    changes: Mapping[str, Any],
) -> Config:
    """`trusted` names the custom kernels that may be imported. None allows all."""
    config = Config()
    try:
        for key, value in plain.items():
            section = vars(config)[key]
            setattr(config, key, replace(section, **value) if is_dataclass(section) else value)  # type: ignore[type-var]
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(f"The stored config has a setting that this version lacks ({error}). Upgrade.") from None
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        setattr(getattr(config, section) if section else config, name, value)
    if trusted is None or set(trusted) - {TRUST_NAME}:
        allow_imports_from([Path(), *code_dirs])
    with nullcontext() if trusted is None else importing_only(trusted):
        return resolve([config])[0]
