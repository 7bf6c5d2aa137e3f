"""The declared options as the lines of `--help`, and as the manual's table, which running this module rewrites."""

import re
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from pipeline.config import BUNDLES, CONFIG_DIR, GROUPS, OPTIONS
from pipeline.options import Option, Takes, without_markup

PAGE = CONFIG_DIR.parent / "docs" / "configuration.md"
EXPERIMENT = Option(None, "a [ready-made sweep](kernels.md#experiments)", key="experiment")  # Hydra's alone.
INDENT, NARROWEST, WIDEST = 30, 80, 120


def _entries(folders: Sequence[Path]) -> Iterator[tuple[str, Option]]:
    """Each key as it is typed. A group's choices are its config files."""
    for option in sorted([*OPTIONS.values(), EXPERIMENT], key=lambda one: (not _section(one), one.key not in BUNDLES)):
        key = option.key.removesuffix(".name")
        if key in (*GROUPS, *BUNDLES):
            files = {path.stem for folder in folders for path in folder.glob(f"{key}/*.yaml")}
            yield key, replace(option, choices=sorted(files))
        else:
            yield key, replace(option, help=f"{option.help} (grid)") if option.takes is Takes.GRID else option


def _section(option: Option) -> str:
    return option.key.rpartition(".")[0]


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_typed(one)}" for name, one in value.items()) + "}"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def help_lines(values: Mapping[str, Any], folders: Sequence[Path]) -> str:
    width = min(max(shutil.get_terminal_size((WIDEST, 0)).columns, NARROWEST), WIDEST)

    def line(key: str, option: Option) -> str:
        value = values.get(option.key)
        start = f"  {key}{'' if value is None else f'={_typed(value)}'}  "
        own_line = f"{start.rstrip()}\n" if len(start) > INDENT else ""
        first = ("" if own_line else start).ljust(INDENT)
        text = without_markup(option.meaning())
        return own_line + textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * INDENT)

    sections = groupby(_entries(folders), lambda entry: _section(entry[1]))
    return "\n\n".join("\n".join(line(*entry) for entry in entries) for _, entries in sections)


def with_table(page: str) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, option in _entries([CONFIG_DIR]):
        default = option.usually or ("" if option.default is None else f"`{_typed(option.default)}`")
        rows.append(f"| `{key}` | {default} | {option.meaning(option.more)} |".replace("|  |", "| |"))
    before, rest = re.split(r"(?<=pipeline\.cli\.reference -->\n)", page)
    return "\n".join([before, *rows, "", rest[rest.index("<!--") :]])


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
