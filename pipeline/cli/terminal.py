"""Results go to stdout, everything else to stderr. Users' text is never read as markup or as control codes."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from pipeline.support.credentials import scrubbed

FIRST_REPORT_SECONDS, REPORT_SECONDS = 2.0, 10.0

results = Console(highlight=False, markup=False, emoji=False)
messages = Console(stderr=True, highlight=False, markup=False, emoji=False)


def plain(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", scrubbed(text)), style)


def say(text: str) -> None:
    results.print(plain(text), soft_wrap=True)


def alarm(text: str) -> None:
    """A result that outranks all others."""
    results.print(plain(text, "bold red"), soft_wrap=True)


def waiting(text: str) -> AbstractContextManager[Any]:
    return messages.status(plain(text, "dim")) if messages.is_terminal else nullcontext()


@contextmanager
def reading() -> Iterator[Callable[[Path, float], None]]:
    """Shows a long read: in place on a terminal, and otherwise as a line now and then. Yields where to report to."""
    done, text = threading.Event(), ["Reading the data"]

    def report(path: Path, share: float) -> None:
        text[0] = f"Reading {path}: {min(share, 0.99):.0%}"

    def show() -> None:
        if done.wait(FIRST_REPORT_SECONDS):
            return
        with waiting(text[0]) as status:
            while not done.is_set():
                if status is None:
                    note(text[0])
                else:
                    status.update(plain(text[0], "dim"))
                done.wait(REPORT_SECONDS if status is None else 0.2)

    thread = threading.Thread(target=show, name="reading", daemon=True)
    thread.start()
    try:
        yield report
    finally:
        done.set()
        thread.join()


def note(text: str) -> None:
    messages.print(plain(text, "dim"), soft_wrap=True)


def inform(text: str) -> None:
    messages.print(plain(text), soft_wrap=True)


def warn(text: str) -> None:
    messages.print(Text.assemble(("Warning: ", "bold yellow"), plain(text)), soft_wrap=True)


def error(text: str) -> None:
    messages.print(Text.assemble(("Error: ", "bold red"), plain(text)), soft_wrap=True)
