"""The files that a sweep reads: whether they have changed, and where they are after a move."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.data.readers import tu
from pipeline.errors import UserError


def describe_files(paths: Iterable[str], sweep: Path) -> dict[str, Any]:
    return {path: {"sha256": digest(Path(path)), "from_sweep": _relative(path, sweep)} for path in set(paths)}


def places_of(path: str, files: dict[str, Any], sweep: Path) -> list[str]:
    """Where it may be now. Data that was moved or copied together with the outputs is beside them, and comes first."""
    beside = os.path.normpath(sweep / (files.get(path, {}).get("from_sweep") or path))
    return [place for place in dict.fromkeys([beside, path]) if Path(place).exists()] or [path]


def unchanged_file(path: str, files: dict[str, Any], sweep: Path) -> str:
    places, known = places_of(path, files, sweep), files[path]["sha256"]
    for place in places:
        if known in (None, digest(Path(place))):
            return place
    raise _changed(places[0])


def check_unchanged(place: str, known: str | None) -> None:
    if known is not None and digest(Path(place)) != known:
        raise _changed(place)


def _changed(place: str) -> UserError:
    return UserError(
        f"The data in {place} {'has changed' if Path(place).exists() else 'is gone'} since this sweep began, "
        "so its finished parts would not match the rest. Restore it, or start a new sweep."
    )


def digest(path: Path) -> str | None:
    """None if it cannot be read. A folder is one of graphs, of which the text files count."""
    members = tu.files_in(path) if path.is_dir() else [path]
    if not all(member.is_file() for member in members):
        return None
    total = hashlib.sha256()
    try:
        for member in members:
            with member.open("rb") as file:
                hashlib.file_digest(file, lambda: total)
    except OSError:
        return None
    return total.hexdigest()


def _relative(path: str, sweep: Path) -> str | None:
    try:
        return Path(os.path.relpath(path, sweep)).as_posix()
    except ValueError:  # On another drive.
        return None
