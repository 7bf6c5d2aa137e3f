"""Results go to stdout, everything else to stderr. Users' text is never read as markup or as control codes."""

import re

from rich.console import Console
from rich.text import Text

results = Console(highlight=False, markup=False, emoji=False)
messages = Console(stderr=True, highlight=False, markup=False, emoji=False)


def plain(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", text), style)


def note(text: str) -> None:
    messages.print(plain(text, "dim"), soft_wrap=True)


def inform(text: str) -> None:
    messages.print(plain(text), soft_wrap=True)


def warn(text: str) -> None:
    messages.print(Text.assemble(("Warning: ", "bold yellow"), plain(text)), soft_wrap=True)


def error(text: str) -> None:
    messages.print(Text.assemble(("Error: ", "bold red"), plain(text)), soft_wrap=True)
