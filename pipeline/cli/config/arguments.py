"""Puts a sweep's command line into the form that Hydra's parser needs."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from pipeline.cli.config.schema import DATA_FILE_KEYS
from pipeline.errors import UserError

PATH_KEYS = (*DATA_FILE_KEYS, "output_dir")
ADDRESS_KEYS = ("tracking.uri", "cluster.scheduler")
EXPRESSION_KEYS = ("kernel.expression", "kernel.base")


@dataclass(frozen=True)
class Arguments:
    overrides: list[str]
    multirun: bool
    config_dir: str | None
    help: bool
    version: bool
    hydra_flags: list[str]  # Those that have Hydra print something and run nothing.


def parse_arguments(argv: list[str]) -> Arguments:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--info", "-i", nargs="?", const="all")
    try:
        known, words = parser.parse_known_args(argv)
    except argparse.ArgumentError as error:
        raise UserError(f"{error}. See --help.") from None
    for word in words:
        if word.startswith("-") or ("=" not in word and not word.startswith("~")):
            raise UserError(
                f"{word!r} is neither a command nor a key=value setting. Write values without spaces, as in "
                "kernel=rbf or 'search.C=[1,10]'. See --help."
            )
    if known.config_dir and not Path(known.config_dir).is_dir():
        raise UserError(f"--config-dir {known.config_dir} is not a folder.")
    if known.resolve and not known.cfg:
        raise UserError("--resolve changes what --cfg prints. Add --cfg job.")
    flags = ["--info", known.info] if known.info else []
    flags = ["--cfg", known.cfg, *["--resolve"] * known.resolve] if known.cfg else flags
    overrides = [_as_typed(word) for word in words]
    return Arguments(overrides, known.multirun, known.config_dir, known.help, known.version, flags)


def _as_typed(override: str) -> str:
    """Quote a path or a name that Hydra's grammar would reject, or would split at its commas."""
    key, _, value = override.partition("=")
    if not value or value[0] in ("'\"" if key in EXPRESSION_KEYS else "'\"[{"):
        return override
    if key in EXPRESSION_KEYS and value != "null":
        return f"{key}={','.join(map(_quoted, _split_outside_brackets(value)))}"
    is_address = key in ADDRESS_KEYS and "://" in value
    if not is_address and not (key in PATH_KEYS and _exists(value)):
        try:
            OverridesParser.create().parse_override(override)
            return override
        except HydraException:
            pass
    return f"{key}={_quoted(value)}"


def _quoted(value: str) -> str:
    return QuotedString(value, Quote.single).with_quotes().replace("${", r"\${")


def _split_outside_brackets(text: str) -> list[str]:
    """A sweep's expressions."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, RuntimeError):
        return False
