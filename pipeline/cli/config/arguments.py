"""Puts a sweep's command line into the form that Hydra's parser needs."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from pipeline.cli.config.values import for_hydra
from pipeline.errors import UserError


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
    flags = ["--cfg", known.cfg, *(["--resolve"] if known.resolve else [])] if known.cfg else flags
    overrides = [for_hydra(word, multirun=known.multirun) for word in words]
    return Arguments(overrides, known.multirun, known.config_dir, known.help, known.version, flags)
