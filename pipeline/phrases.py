"""Lists, counts and settings in running text."""

import re
import shlex
from collections.abc import Iterable, Sequence


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def series(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def setting(key: str, value: str | Iterable[object]) -> str:
    """`key=value` or `key=[a,b]` as one word to paste into a shell."""
    typed = _item(value) if isinstance(value, str) else f"[{','.join(map(_item, dict.fromkeys(value)))}]"
    return shlex.quote(f"{key}={typed}")


def _item(value: object) -> str:
    """A bare whole number is a position, so a name that looks like one is quoted."""
    if not isinstance(value, str) or (re.fullmatch(r"[^\W\d][\w./-]*", value) and value != "null"):
        return str(value)
    escaped = re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + (found[2] and '\\"'), value)
    return '"' + escaped.replace("${", "\\${") + '"'
