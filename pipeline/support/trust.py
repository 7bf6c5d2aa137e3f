"""Users' own code, by name. A name from a stored file is imported only if the user has said that they trust it."""

import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.support.messages import quote

Trusted = str | Iterable[str | Callable[..., Any]]

_trusted: ContextVar[Collection[str] | None] = ContextVar("trusted", default=None)


class Untrusted(UserError):
    pass


def by_name(trusted: Trusted) -> dict[str, Any]:
    entries = [trusted] if isinstance(trusted, str) else trusted
    return {entry if isinstance(entry, str) else reference_to(entry): entry for entry in entries}


def reference_to(function: Any) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"


def trust_flags(names: Iterable[str]) -> str:
    """The end of a command to copy."""
    return "".join(f" --trust {quote(name)}" for name in names)


def how_to_trust(names: list[str]) -> str:
    return f"If you trust it, say so:{trust_flags(names)} on the command line, or trusted={names!r} in Python."


@contextmanager
def importing_only(trusted: Collection[str] | None) -> Iterator[None]:
    """For names that come from a stored file, not from the user. None allows all."""
    token = _trusted.set(trusted)
    try:
        yield
    finally:
        _trusted.reset(token)


def import_function(reference: str, purpose: str, example: str) -> Callable[..., Any]:
    if (trusted := _trusted.get()) is not None and reference not in trusted:
        raise Untrusted(
            f"The custom {purpose} {reference!r} is needed, and importing it would run its code. "
            + how_to_trust([reference])
        )
    module, _, name = reference.rpartition(".")
    if not module or not all(part.isidentifier() for part in reference.split(".")):
        raise UserError(f"A custom {purpose} is named as module.function, such as {example}, not {reference!r}.")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), name)
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and module.startswith(str(error.name))
        hint = f" Put {module}.py in the working directory, or its folder on PYTHONPATH." if absent else ""
        raise UserError(f"Cannot import {reference} ({type(error).__name__}: {error}).{hint}") from error
    return function


def allow_imports_from(folders: Iterable[Path | str]) -> list[str]:
    """They come last, so that no file there can replace a library. Returns them as absolute paths."""
    resolved = list(dict.fromkeys(str(Path(folder).resolve()) for folder in folders))
    sys.path += [folder for folder in resolved if folder not in sys.path]
    return resolved


def allow_imports_for(trusted: Iterable[str], folders: Iterable[Path | str]) -> None:
    """To trust a library's class is not to trust the folders that a stored file names."""
    packages = {name.partition(".")[0] for name in trusted if "." in name}
    if not all(map(_is_installed, packages)):
        allow_imports_from(folders)


def _is_installed(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    places = [sysconfig.get_path(name) for name in ("purelib", "platlib")] + [site.getusersitepackages()]
    spec = importlib.util.find_spec(package) if package.isidentifier() and package != "__main__" else None
    return spec is not None and any(Path(spec.origin or "").is_relative_to(place) for place in places)
