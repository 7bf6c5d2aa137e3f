"""Weka's ARFF, dense and sparse. SciPy's reader rejects sparse rows and padded values."""

import re
from collections.abc import Iterator

import numpy as np

from pipeline.data.readers.source import Source, in_chunks
from pipeline.data.table import Table, distinct_names
from pipeline.errors import UserError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_ITEM = re.compile(rf"(?:^|,)((?:{_QUOTED}|[^,])*)")
_ENTRY = re.compile(r"(\d+)\s+(\S.*)")


def recognises(source: Source) -> bool:
    content = (line.lstrip().lower() for line in source.lines() if line.strip() and not line.lstrip().startswith("%"))
    return next(content, "").startswith(("@relation", "@attribute"))


def read(source: Source) -> Iterator[Table]:
    stripped = ((number, line.strip()) for number, line in enumerate(source.lines(), 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    header, kinds = _attributes(lines, source)
    names, _ = distinct_names(header)
    nominal = frozenset(name for name, kind in zip(names, kinds, strict=True) if kind.startswith("{"))
    # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
    zeros = [_unquote(_items(kind[1 : kind.rfind("}")])[0]) if kind.startswith("{") else "0" for kind in kinds]
    for chunk in in_chunks(lines, len(names)):
        cells = np.empty((len(chunk), len(names)), dtype=object)
        cells[:] = [_row(line, zeros, f"{source.path}, line {number}") for number, line in chunk]
        numbers = np.array([number for number, _ in chunk])
        yield Table(str(source.path), names, list(cells.T), numbers, nominal=nominal, notes=source.notes)


def _attributes(lines: Iterator[tuple[int, str]], source: Source) -> tuple[list[str], list[str]]:
    names: list[str] = []
    kinds: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            return names, kinds
        if line.lower().startswith("@attribute"):
            match = _ATTRIBUTE.fullmatch(line)
            if not match or match[2].lower().startswith("relational"):
                raise UserError(
                    f"{source.path}, line {number}: only numeric, nominal, string and date attributes work."
                )
            names.append(_unquote(match[1]))
            kinds.append(match[2])
        elif kinds and not line.startswith("@"):  # A list of nominal values that goes on over several lines.
            kinds[-1] += line
    raise UserError(f"{source.path} has no @data line.")


def _row(line: str, zeros: list[str], place: str) -> list[str]:
    if not line.startswith("{"):
        cells = [_unquote(item) for item in _items(line)]
        if len(cells) < len(zeros) or any(cells[len(zeros) :]):
            raise UserError(f"{place} has {len(cells)} values for {len(zeros)} attributes.")
        return cells[: len(zeros)]
    cells = zeros.copy()
    for item in filter(None, _items(line[1:].removesuffix("}"))):
        entry = _ENTRY.fullmatch(item)
        if not entry or int(entry[1]) >= len(cells) or not line.endswith("}") or "}" in _unquoted_part(item):
            raise UserError(f"{place}: {item!r} is not an attribute's number and a value, in a row within braces.")
        cells[int(entry[1])] = _unquote(entry[2])
    return cells


def _items(text: str) -> list[str]:
    items = _ITEM.findall(text) if "'" in text or '"' in text else text.split(",")
    return [item.strip() for item in items]


def _unquoted_part(item: str) -> str:
    return re.sub(_QUOTED, "", item)


def _unquote(item: str) -> str:
    quoted = len(item) > 1 and item[0] == item[-1] and item[0] in "'\""
    return re.sub(r"\\(.)", r"\1", item[1:-1]).strip() if quoted else item
