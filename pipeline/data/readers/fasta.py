"""FASTA, as a table. A header's first field is `id`, a field key=value is a column, and its last other one `label`."""

import re
from collections.abc import Iterator

import numpy as np

from pipeline.data.cells import is_number
from pipeline.data.readers.source import Source, in_chunks
from pipeline.data.table import Table
from pipeline.errors import UserError

MARK, ID, LABEL, SEQUENCE, DATABASE = ">", "id", "label", "sequence", "database"
_BRACKETED = re.compile(r"\[(\w+)=\s*([^\]]*?)\s*\]")  # NCBI's form, whose values may have spaces.
_UNIPROT = re.compile(r">(sp|tr)\|([^|\s]+)\|(\S+)(.*?)(\s[A-Z]{2}=.*)")
_RESIDUES = re.compile(r"[A-Za-z*.\-\s]*")


def recognises(source: Source) -> bool:
    lines = [line.strip() for line in source.head if not line.startswith(";")]
    return len(lines) > 1 and lines[0].startswith(MARK) and bool(_RESIDUES.fullmatch(lines[1]) or lines[1][0] == MARK)


def read(source: Source) -> Iterator[Table]:
    headers = (line for line in source.lines() if line.lstrip().startswith(MARK))
    names = [*dict.fromkeys([ID, *(key for header in headers for key in _fields(header, source))])]
    names = [name for name in names if name != SEQUENCE] + [SEQUENCE]
    for chunk in in_chunks(_records(source), 100):
        columns = [np.array([fields.get(name, "") for _, fields in chunk], dtype=object) for name in names]
        lines = np.array([line for line, _ in chunk])
        yield Table(str(source.path), names, columns, lines, separator=MARK, notes=source.notes)


def _fields(header: str, source: Source) -> dict[str, str]:
    if found := _UNIPROT.fullmatch(header.strip()):
        keyed = dict(re.findall(r"\s([A-Z]{2})=(.*?)(?=\s+[A-Z]{2}=|$)", found[5]))
        return {ID: found[2], DATABASE: found[1], "entry": found[3], "protein": found[4].strip()} | keyed
    text = _BRACKETED.sub(" ", header.strip()[1:]).strip(" |")
    name, *rest = re.split(r"[\s|]+", text)
    plain, keyed = [field for field in rest if "=" not in field[1:]], {}
    for key, value, following in re.findall(r"[\s|]([^\s|=]+)=([^|]*?)(?=\s*(\||\s[^\s|=]+=|$))", text):
        # A value runs to the next key. But words that end the header are its label, unless that is elsewhere.
        first = value.partition(" ")[0]
        runs_on = "=" in following or key == source.options.target or f"{LABEL}=" in text or key.isupper()
        keyed[key] = value if runs_on and not is_number(first) else first
    return ({LABEL: plain[-1]} if plain else {}) | keyed | dict(_BRACKETED.findall(header)) | {ID: name}


def _records(source: Source) -> Iterator[tuple[int, dict[str, str]]]:
    start, header, parts = 0, "", list[str]()
    for number, line in enumerate((line.strip() for line in source.lines(report=True)), 1):
        if line.startswith(MARK):
            if header:
                yield _record(source, start, header, parts)
            start, header, parts = number, line, []
        elif not line.startswith(";"):
            if not _RESIDUES.fullmatch(line):
                raise UserError(f"{source.path}, line {number}: {line[:30]!r} is neither a header nor a sequence.")
            parts += line.split()
    yield _record(source, start, header, parts)


def _record(source: Source, line: int, header: str, parts: list[str]) -> tuple[int, dict[str, str]]:
    if not parts:
        raise UserError(f"{source.path}, line {line}: {header[:30]!r} has no sequence below it.")
    return line, _fields(header, source) | {SEQUENCE: "".join(parts)}
