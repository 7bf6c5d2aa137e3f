"""Text for the user. The settings that it names stay data, so that each interface can spell them in its own way."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

DAY = 86_400  # Seconds.
WINDOWS = os.name == "nt"


@dataclass(frozen=True)
class Setting:
    """A config key, and any value that is given or suggested for it."""

    key: str
    value: Any = ...

    def as_typed(self) -> str:
        """`key`, `key=value` or `key=[a,b]`, as one word to paste into a shell."""
        if self.value is ...:
            return self.key
        if isinstance(self.value, list | tuple):
            return quote(f"{self.key}=[{','.join(dict.fromkeys(map(_typed, self.value)))}]")
        return quote(f"{self.key}={_typed(self.value)}")


@dataclass(frozen=True)
class Either:
    """Words that name settings, and those to use where an interface lacks one of them."""

    with_settings: "Message"
    without: str


Part = str | Setting | Either
Spelling = Callable[[Setting], str | None]  # None for a setting that the interface lacks.


class Message(str):
    """As a string, it is the command line's wording. Join with `+` or `Message(…)`: an f-string drops the data."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        flat = tuple(piece for part in parts for piece in (part.parts if isinstance(part, Message) else [part]))
        message = super().__new__(cls, _joined(flat, Setting.as_typed))
        message.parts = flat
        return message

    def __add__(self, other: Part) -> "Message":
        return Message(self, other)

    def __radd__(self, other: Part) -> "Message":
        return Message(other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, self.parts


def worded(text: str, spelling: Spelling) -> str:
    return _joined(text.parts, spelling) if isinstance(text, Message) else text


def as_keywords(keywords: Mapping[str, str]) -> Spelling:
    """For a Python function that takes each of these config keys under another name."""

    def spell(setting: Setting) -> str | None:
        if setting.key not in keywords:
            return None
        return keywords[setting.key] + ("=" if setting.value is ... else f"={setting.value!r}")

    return spell


def _joined(parts: Iterable[Part], spelling: Spelling) -> str:
    words = []
    for part in parts:
        if isinstance(part, Either):
            offered = all(spelling(one) for one in part.with_settings.parts if isinstance(one, Setting))
            words.append(worded(part.with_settings if offered else part.without, spelling))
        elif isinstance(part, Setting):
            words.append(spelling(part) or part.as_typed())
        else:
            words.append(part)
    return "".join(words)


def _typed(value: object) -> str:
    """A bare whole number is a position, so a name that looks like one is quoted."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return f"{value:g}"
    if not isinstance(value, str) or (re.fullmatch(r"[^\W\d][\w./-]*", value) and value != "null"):
        return str(value)
    return _in_double_quotes(value).replace("${", "\\${")


def _in_double_quotes(text: str) -> str:
    """Hydra and Windows have the same rule: backslashes are doubled only before a quotation mark."""
    return '"' + re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + (found[2] and '\\"'), text) + '"'


def quote(word: str) -> str:
    """For a command to copy. Windows' cmd.exe would keep single quotation marks."""
    if not WINDOWS:
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w+=:./\\-]+", word) else _in_double_quotes(word)


def unquoted(word: str) -> str:
    """On Windows, a word that was typed as the manual shows it arrives in its single quotation marks."""
    return word[1:-1] if WINDOWS and re.fullmatch(r"'.+'", word) else word


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def series(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def significant(value: float, digits: int = 3) -> str:
    """With trailing zeros, and with no exponent for everyday sizes."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -5 < exponent < 7 else scientific


def duration(seconds: float) -> str:
    """To two digits at most."""
    for unit, name in ((365 * DAY, "years"), (DAY, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit:
            return f"{float(f'{round(seconds / unit):.2g}'):,.0f} {name}"
    return counted(round(round(seconds), -1 if seconds > 10 else 0), "second")
