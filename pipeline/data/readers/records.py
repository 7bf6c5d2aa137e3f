"""JSON: a list of records, one record per line, or one list or mapping per column."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import is_filled
from pipeline.data.readers.source import Source
from pipeline.data.table import Table
from pipeline.data.typed import table_of
from pipeline.errors import UserError

_START = re.compile(r'\s*(\[\s*[{\[\]]|\{\s*"(\\.|[^"\\])*"\s*:)')


def recognises(source: Source) -> bool:
    lines = [line[:1000] for line in source.head if not line.startswith(("#", "//", "```"))]  # Then refused by line.
    return bool(_START.match("".join(lines[:3])))


def read(source: Source) -> Iterator[Table]:
    lines: list[int] = []
    if len(source.head) > 1 and source.head[0].strip().endswith("}") and source.head[1].lstrip().startswith("{"):
        source.check_length(1)
        records = []
        for number, line in enumerate(source.lines(report=True), 1):
            if line.strip():
                records.append(_parsed(line, source, number - 1))
                lines.append(number)
    else:
        records = _records(_parsed("".join(source.lines()), source, 0), source)
        source.check_size(len(records))
    kinds = [isinstance(record, dict) for record in records]
    if not all(kinds):
        raise UserError(
            f'{source.path}: item {kinds.index(False) + 1} is not a record, such as {{"age": 79, "sex": "f"}}.'
        )
    if records:
        table = replace(table_of(pd.DataFrame(records, dtype=object), str(source.path), 1), notes=source.notes)
        usual = [name for name in table.names if 2 * is_filled(table[name]).sum() > len(table)]
        if usual and usual[-1] != table.names[-1]:  # A key that few records have is not the label.
            table = replace(table, target=usual[-1])
        yield replace(table, lines=np.array(lines), line_word="line") if lines else table


def _parsed(text: str, source: Source, lines_before: int) -> Any:
    try:
        return json.loads(text.rstrip(), parse_int=lambda digits: int(digits) if len(digits) < 300 else float(digits))
    except json.JSONDecodeError as error:
        raise UserError(f"{source.path}, line {lines_before + error.lineno} is not JSON: {error.msg}.") from None
    except (RecursionError, ValueError) as error:
        raise UserError(f"{source.path} cannot be read as JSON: {error}.") from None


def _records(content: Any, source: Source) -> list[Any]:
    if isinstance(content, list):
        return content
    with suppress(LookupError, TypeError, ValueError):  # pandas' split form.
        if isinstance(content["data"][0], list):
            return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    lists = [value for value in content.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:  # In an envelope.
        return lists[0]
    values = list(content.values())
    if not lists and not any(isinstance(value, list | dict) for value in values):
        return [content]
    if not lists and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(content, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(value, dict) and all(map(str.isdecimal, value)) for value in values):  # pandas' default form.
        return [{name: column.get(row) for name, column in content.items()} for row in values[0]]
    raise UserError(f'{source.path} is JSON, but no table. Save it as records: [{{"age": 79, "sex": "f"}}, …].')
