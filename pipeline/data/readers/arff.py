"""Weka's ARFF, dense and sparse. SciPy's reader rejects sparse rows and padded values."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import MISSING, POINT, Cells
from pipeline.data.readers.source import Source, in_chunks
from pipeline.data.table import Table, distinct_names
from pipeline.errors import UserError
from pipeline.support.messages import listing

# A quotation mark within a word, as in O'Neil, opens nothing.
_QUOTED = r"""(?<![^\s,{])(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_ITEM = re.compile(rf"(?:^|,)((?:{_QUOTED}|[^,])*)")
_WORD = re.compile(rf"{_QUOTED}|[^,\s]+")
_ENTRY = re.compile(r"(\d+)\s+(\S.*)")
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*([^\s{},]+)\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's SimpleDateFormat, by letter or by run of letters.
_DATE_PARTS = {
    "yy": "%y",
    "y": "%Y",
    "MMM": "%b",
    "MMMM": "%B",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
}
_DATE_PARTS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # As declared.

    @cached_property
    def values(self) -> list[str]:
        """For a nominal attribute."""
        if not self.kind.startswith("{"):
            return []
        inner = self.kind[1 : self.kind.rfind("}")]
        items = _items(inner)
        return [item for item in (_WORD.findall(inner) if len(items) == 1 else items) if item]

    def cells(self, items: Cells, place: str, lines: Any) -> Cells:
        """`items` are as written, with any quotation marks."""
        kind = self.kind.lower()
        if kind.startswith(("numeric", "real", "integer")) and "_" not in "".join(items):
            try:
                return np.where(items == "?", "nan", items).astype(np.float64)
            except ValueError:  # What is no number stays text, and is reported as in any other table.
                pass
        codes, distinct = pd.factorize(items)
        cells = np.empty(len(distinct), dtype=object)
        for code, item in enumerate(distinct):
            try:
                cells[code] = "" if item in ("?", "") else self._cell(_unquote(item), kind)
            except ValueError as error:
                line = lines[np.argmax(codes == code)]
                raise UserError(f"{place} {line}, column {self.name!r}: {_unquote(item)!r} {error}.") from None
        return cells[codes]

    def _cell(self, text: str, kind: str) -> Any:
        if self.values:
            if (declared := self._declared.get(text, self._declared.get(POINT.key(text)))) is not None:
                return declared
            if text.casefold() in MISSING:
                return ""
            raise ValueError(f"is none of its declared values, {listing(list(map(_unquote, self.values)))}")
        if kind.startswith("date") and text.casefold() not in MISSING:
            return _date(text, _unquote(self.kind[len("date") :].strip()))
        number = None if kind.startswith("string") else POINT.number(text)
        return text if number is None else number

    @cached_property
    def _declared(self) -> dict[str, str]:
        texts = [_unquote(value) for value in self.values]
        return {key: text for text in texts if (key := POINT.key(text))} | {text: text for text in texts}


def recognises(source: Source) -> bool:
    content = (line.lstrip().lower() for line in source.lines() if line.strip() and not line.lstrip().startswith("%"))
    return next(content, "").startswith(("@relation", "@attribute"))


def read(source: Source) -> Iterator[Table]:
    stripped = ((number, _without_comment(line)) for number, line in enumerate(source.lines(report=True), 1))
    lines = ((number, line) for number, line in stripped if line)
    attributes, place = _attributes(lines, source), f"{source.path}, line"
    header = [attribute.name for attribute in attributes]
    names = distinct_names(header)[0]
    nominal = frozenset(name for name, attribute in zip(names, attributes, strict=True) if attribute.values)
    # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
    zeros = [attribute.values[0] if attribute.values else "0" for attribute in attributes]
    for count, chunk in enumerate(in_chunks(lines, len(names))):
        if not count:
            source.check_length(chunk[0][0], len(names))
        items, numbers = np.empty((len(chunk), len(names)), dtype=object), np.array([number for number, _ in chunk])
        weighed = [_weighed(line, f"{place} {number}") for number, line in chunk]
        items[:] = [_row(line, zeros, place, number) for number, (line, _) in zip(numbers, weighed, strict=True)]
        weights = np.array([weight for _, weight in weighed])
        yield Table(
            str(source.path),
            names,
            [attribute.cells(column, place, numbers) for attribute, column in zip(attributes, items.T, strict=True)],
            numbers,
            header=header,
            nominal=nominal,
            weights=weights if (weights != 1).any() else None,
            notes=source.notes,
        )


def _without_comment(line: str) -> str:
    found = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (found[0] if found else line).strip()


def _attributes(lines: Iterator[tuple[int, str]], source: Source) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.startswith("@") and attributes and attributes[-1].values and "}" not in attributes[-1].kind:
            raise UserError(
                f"{source.path}: the values of {attributes[-1].name!r} have no closing brace before line {number}. "
                "A % starts a comment unless it is within quotation marks."
            )
        if line.lower().startswith("@data"):
            if not attributes:
                raise UserError(f"{source.path} has no @attribute line.")
            return attributes
        if line.lower().startswith("@attribute"):
            match = _ATTRIBUTE.fullmatch(line)
            if not match or match[2].lower().startswith("relational"):
                raise UserError(
                    f"{source.path}, line {number}: only numeric, nominal, string and date attributes work."
                )
            attributes.append(Attribute(_unquote(match[1]), match[2]))
        elif attributes and not line.startswith("@"):  # A list of nominal values that goes on over several lines.
            attributes[-1] = Attribute(attributes[-1].name, attributes[-1].kind + line)
    raise UserError(f"{source.path} has no @data line.")


def _weighed(line: str, place: str) -> tuple[str, float]:
    found = _WEIGHT.search(line) if line.endswith("}") else None
    if found is None:
        return line, 1.0
    weight = POINT.number(found[1])
    if weight is None or not 0 <= weight < np.inf:
        raise UserError(f"{place}: a row's weight must be a number of 0 or more, not {found[1]!r}.")
    return line[: found.start()].rstrip().removesuffix(",").rstrip(), weight


def _row(line: str, zeros: list[str], place: str, number: int) -> list[str]:
    if not line.startswith("{"):
        items = _items(line)
        if len(items) < len(zeros):  # Tabs and spaces separate too.
            items = _WORD.findall(line)
        if len(items) < len(zeros) or any(items[len(zeros) :]):
            raise UserError(f"{place} {number} has {len(items)} values for {len(zeros)} attributes.")
        return items[: len(zeros)]
    items = zeros.copy()
    for item in filter(None, _items(line[1:].removesuffix("}"))):
        entry = _ENTRY.fullmatch(item)
        if not entry or int(entry[1]) >= len(items) or not line.endswith("}") or "}" in re.sub(_QUOTED, "", item):
            raise UserError(
                f"{place} {number}: {item!r} is not an attribute's number and a value, in a row within braces."
            )
        items[int(entry[1])] = entry[2]
    return items


def _items(text: str) -> list[str]:
    items = _ITEM.findall(text) if "'" in text or '"' in text else text.split(",")
    return list(map(str.strip, items))


def _unquote(item: str) -> str:
    if len(item) > 1 and item[0] == item[-1] and item[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), item[1:-1]).strip()
    return item


def _date(text: str, pattern: str) -> datetime.datetime:
    def part(found: re.Match[str]) -> str:
        if found[1] is not None:
            return found[1].replace("%", "%%") or "'"
        if (directive := _DATE_PARTS.get(found[0], _DATE_PARTS.get(found[0][0]))) is None:
            raise ValueError
        return directive

    try:
        if not pattern:
            return datetime.datetime.fromisoformat(text)
        return datetime.datetime.strptime(text, re.sub(r"'([^']*)'|([A-Za-z])\2*", part, pattern))
    except (ValueError, re.error):
        raise ValueError(f"is not a date in the declared format, {pattern or 'ISO 8601'}") from None
