"""The arguments of the named commands: flags, and a few key=value settings."""

import argparse
from collections.abc import Collection
from typing import Any

from pipeline.cli.config.values import value_of
from pipeline.errors import UserError, suggestion

NUMBERS = {"n_jobs": int, "memory_gb": float, "report.margin": float}


def command_parser(name: str, description: str) -> argparse.ArgumentParser:
    """Without abbreviations, which any new flag could break."""
    return argparse.ArgumentParser(f"python -m pipeline {name}", description=description, allow_abbrev=False)


def parse_with_changes(
    parser: argparse.ArgumentParser, argv: list[str], keys: Collection[str]
) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser.epilog = f"It also takes these settings, as key=value: {', '.join(keys)}."
    changes, rest = {}, []
    for word in argv:
        key, equals, text = word.partition("=")
        if not equals or word.startswith("-") or "/" in key or "\\" in key:
            rest.append(word)
        elif key not in keys and f"{key.rpartition('.')[0]}.*" not in keys:
            raise UserError(f"{parser.prog} cannot change {key}.{suggestion(key, keys)} It takes {', '.join(keys)}.")
        else:
            try:
                changes[key] = NUMBERS[key](text) if key in NUMBERS else value_of(key, text)
            except UserError:
                raise
            except ValueError:
                raise UserError(f"{key} must be a number, not {text!r}.") from None
    return parser.parse_args(rest), changes


def add_trust(parser: argparse.ArgumentParser) -> None:
    about = "a custom kernel to import; for resume also `launcher`, to use its stored settings whatever they run"
    parser.add_argument("--trust", metavar="NAME", action="append", default=[], help=about)
