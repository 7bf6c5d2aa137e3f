"""Writing files safely: whole or not at all, and with users' text kept as text."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_HARMLESS = re.compile(r"[+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    write_text(path, json.dumps(_finite(content), indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow([as_text(cell) if isinstance(cell, str) else _finite(cell) for cell in row])
    write_text(path, buffer.getvalue())


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers and bare signs stay as they are."""
    core = cell.lstrip("'").lstrip()
    return f"'{cell}" if core.startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(core) else cell


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
