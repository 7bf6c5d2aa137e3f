"""Writing files safely: whole or not at all, and with users' text kept as text."""

import codecs
import csv
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pipeline.errors import UserError
from pipeline.support.credentials import without_credentials
from pipeline.support.messages import quote

_HARMLESS = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(plain(content), indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def damaged(path: Path, cause: object, remedy: str) -> UserError:
    return UserError(f"{path} is damaged or incomplete ({str(cause).strip()}). {remedy}")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        for row in itertools.chain([header], rows):
            writer.writerow([escaped(cell) if isinstance(cell, str) else plain(cell) for cell in row])


def escaped(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers and bare signs stay as they are."""
    core = cell.lstrip("'").lstrip()
    return f"'{cell}" if core.startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(core) else cell


def as_written(cell: str) -> str:
    """The inverse of `escaped`."""
    return cell[1:] if cell.startswith("'") and escaped(cell[1:]) == cell else cell


def plain(value: Any) -> Any:
    """As strict JSON can hold it. A number that is not finite becomes None, and an object its repr.

    The encoder of pydantic would make two kernels the same dict, and fail on a file name that is not UTF-8.
    """
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else " ".join(repr(value).split())


def near(path: Path) -> str:
    """As the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def quoted(path: Path) -> str:
    """For a command to copy."""
    return quote(near(path))


def command_line(words: Iterable[str]) -> str:
    """To show or to store, and so without credentials."""
    return " ".join(["python -m pipeline", *(quote(without_credentials(word)) for word in words)])
