"""What can be declared about an option. The declarations are in `pipeline.config`.

Neither module imports anything heavy, so `--help` and a slip are answered at once.
"""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum, auto
from functools import partial
from numbers import Real
from typing import Any

from pipeline.errors import UserError, check_choice, check_whole, checked_grid, checked_number, listed, suggestion
from pipeline.support.messages import Setting, series

Check = Callable[[Setting, Any], Any]


class Takes(Enum):
    """What a value is, which decides how the command line reads it."""

    VALUE = auto()  # In Hydra's grammar.
    GRID = auto()  # One value, or a list to search.
    PARAMS = auto()  # A value or a grid for each of the user's own names.
    WEIGHTS = auto()  # A word, or a number for each label.
    EXPRESSION = auto()
    TEXT = auto()
    FILE = auto()  # Of data.
    FOLDER = auto()
    ADDRESS = auto()
    NAME = auto()  # Text, but for a plain whole number, which may be a position.
    NAMES = auto()
    NAME_OR_NAMES = auto()  # Mostly one, which may have commas of its own.


class Shapes(Enum):
    """What differs between two runs that differ in an option."""

    DATA = auto()  # The rows or their folds.
    METHOD = auto()
    REPORT = auto()  # Only what is said about the result.
    NOTHING = auto()  # Only where it runs, or how fast.


@dataclass(frozen=True)
class Option:
    """Its texts are Markdown with links into the manual, and name other options by their keys in backticks."""

    default: Any
    help: str  # One line.
    more: str = ""  # What the manual adds.
    python: str = ""  # What a docstring adds, if that is not `more`.
    usually: str = ""  # The default in words, where its value does not tell.
    check: Check | None = None
    choices: Sequence[str] = ()
    registered: bool = False  # The choices are only the usual ones: a registry has the last word.
    takes: Takes = Takes.VALUE
    shapes: Shapes = Shapes.METHOD
    keyword: str | None = ""  # In Python. It is the key's last name unless stated, and None if there is none.
    only: Sequence[str] = ()  # The choices of its group that use it, unless all do or they say so themselves.
    reading: bool = False  # An error in reading a file can name it as the remedy.
    reset: bool = False  # A reproduction does not inherit it, so the original's addresses and folder are left alone.
    key: str = ""
    type: Any = Any

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    def validate(self, value: Any) -> None:
        """Refuses a value that is wrong whatever the data."""
        key = Setting(self.key)
        if self.type in (bool, bool | None) and value not in (None, True, False):
            raise UserError(key, f" must be True or False, not {value!r}.")
        if self.choices and self.takes is Takes.GRID:
            each(self._check_choice)(key, value)
        elif self.choices:
            self._check_choice(key, value)
        if self.check:
            self.check(key, value)

    def _check_choice(self, key: Setting, value: Any) -> None:
        """A registry is slow to import, so only a misspelling of its usual names is refused here."""
        if not self.registered or difflib.get_close_matches(str(value), self.choices, cutoff=0.9):
            check_choice(key, value, self.choices)

    def meaning(self, more: str = "", spell: Callable[[str], str] = "`{}`".format) -> str:
        """The line of help, with who uses the option and what it can be."""
        users = f"for {series([f'`{name}`' for name in self.only])}: " if 0 < len(self.only) <= 2 else ""
        choices = f": {', '.join(map(spell, self.choices))}" if self.choices else ""
        return f"{users}{self.help}{choices}{more and '. '}{more}"

    def docstring(self, keywords: Mapping[str, str]) -> str:
        """For a Python function that has these keywords, by key."""
        text = self.meaning(self.python or self.more, '"{}"'.format)
        text = without_links(f"{text}. Default: {self.usually}." if self.usually else f"{text}.")
        text = re.sub("^[a-z]", lambda found: found[0].upper(), text)
        return re.sub("`(.+?)`", lambda found: f"`{keywords.get(found[1], found[1])}`", text)


def option(default: Any, help: str, more: str = "", **facts: Any) -> Any:
    """A config's field. The facts are those of an `Option`."""
    metadata = {"option": Option(default, help, more, **facts)}
    if isinstance(default, list):
        return field(default_factory=partial(deepcopy, default), metadata=metadata)
    return field(default=default, metadata=metadata)


def declared(section: Any, prefix: str = "") -> Iterator[Option]:
    """The options of a dataclass and of its sections."""
    for one in fields(section):
        if is_dataclass(one.type):
            yield from declared(one.type, f"{one.name}.")
        else:
            found = one.metadata["option"]
            keyword = one.name if found.keyword == "" else found.keyword
            yield replace(found, key=prefix + one.name, type=one.type, keyword=keyword)


def without_links(text: str) -> str:
    return re.sub(r"\[([^\[\]]+)\]\([^()]+\)", r"\1", text)


def without_markup(text: str) -> str:
    return without_links(text).replace("`", "")


positive: Check = checked_number
positives: Check = checked_grid
zero_or_positives: Check = partial(checked_grid, allow_zero=True)


def whole(least: int, most: int | None = None) -> Check:
    return partial(check_whole, least=least, most=most)


def each(check: Check) -> Check:
    def check_each(key: Setting, values: Any) -> None:
        if not (grid := listed(values)):
            raise UserError(key, " is an empty list. Give at least one value.")
        for value in grid:
            check(key, value)

    return check_each


def count(key: Setting, value: Any) -> None:
    if value is not None:
        check_whole(key, int(value) if isinstance(value, float) and value.is_integer() else value, 1)


def fold_count(key: Setting, value: Any) -> None:
    """In Python, a splitter can stand for the number."""
    if isinstance(value, str) or not hasattr(value, "split"):
        check_whole(key, value, 2)


def threads(key: Setting, value: Any) -> None:
    if value != -1:
        check_whole(key, value, 1)


def switch(key: Setting, value: Any) -> None:
    if not (isinstance(value, bool) or getattr(value, "dtype", None) == "bool"):
        raise UserError(key, f" must be true, false or a list of both, not {value!r}.")


def grids_by_name(key: Setting, value: Any) -> None:
    if not isinstance(value, Mapping) or not all(isinstance(grid, Mapping) for grid in value.values()):
        raise UserError(key, f" takes a grid for each name, such as {{rbf:{{scale:[1,2]}}}}, not {value!r}.")


def share(key: Setting, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise UserError(key, f" must lie between 0 and 1, not {value!r}.")


def rate(key: Setting, value: Any, words: tuple[str, ...] = ()) -> None:
    if not (value in words if isinstance(value, str) else isinstance(value, Real) and 0 < float(value) < 1):
        other = "".join(f", or {word}" for word in words)
        hint = suggestion(value, words)
        raise UserError(key, f" must be a number between 0 and 1, such as 0.9{other}, not {value!r}.{hint}")
