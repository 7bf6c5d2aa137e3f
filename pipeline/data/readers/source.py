"""A file as bytes or as text, whether or not it is compressed."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

import charset_normalizer

from pipeline.errors import UserError
from pipeline.support.messages import Either, Message, Setting, listing

Item = TypeVar("Item")
HEAD_LINES = 200
CHUNK_CELLS = 250_000
DETECTED_BYTES = 1 << 27
WINDOWS = "cp1252"
WINDOWS_NOTE = Message(
    "Not UTF-8, so read as Windows-1252. If letters look wrong, set ", Setting("dataset.encoding"), "."
)
ZIP = b"PK\x03\x04"
COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}
_NO_TABLE = re.compile(r"(?i)\..*|(readme|licen[cs]e)\b.*|.*\.(names|md|pdf)")
_NO_CELL = ' \t\n,;|"\x1a'
_TEXT = re.compile(r"[^\0]*[\t\r\n,;]")  # Other binary data can pass for UTF-16.
# With a sample of one byte there are no statistics, which misread the odd accent among numbers: what decodes, wins.
_NARROW: dict[str, Any] = {"cp_isolation": ["utf_8", WINDOWS], "steps": 1, "chunk_size": 1}
_WIDE: dict[str, Any] = {"cp_isolation": ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]}


@dataclass(frozen=True)
class ReadOptions:
    """What the user has settled. Whatever is None is worked out from the file."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: int | str | None = None
    expected: tuple[str, ...] = ()  # Column names that are known to exist, which give a header away.
    target: int | str | None = None
    transpose: bool = False
    regression: bool = False  # Whether a numeric target is wanted, where a format keeps it apart from classes.
    labels: str | None = None  # A separate file of the rows' labels.
    beside: tuple[Path, ...] = ()  # Further files with other columns of the same rows.
    for_model: bool = False  # Whether `expected` is a whole table's header, as training named it.
    shared: tuple[str, ...] = ()  # Further columns that are wanted. For sets, they must have one value per set.
    spaces_split: bool = True  # Whether spaces could be the separator.
    keep_empty: bool = False  # Whether "" on a line of its own is a row.
    dropped: tuple[str, ...] = ()  # Columns that the user has left out.
    turned: bool = False  # Whether the table is about to be transposed, so that its rows are variables.
    whole: bool = False  # Whether all rows are wanted at once, with their labels.
    check_size: Callable[[int, int], None] | None = None  # Refuses too many rows and columns.
    progress: Callable[[Path, float], None] | None = None  # Is told the share of a file that has been read.


def encoding_of(content: bytes) -> str | None:
    """Only UTF-16 and UTF-32 have zero bytes."""
    choices = _WIDE if b"\0" in content[:4096] else _NARROW
    match = charset_normalizer.from_bytes(content, threshold=math.inf, preemptive_behaviour=False, **choices).best()
    return None if match is None else match.encoding


@dataclass(frozen=True)
class Source:
    path: Path
    options: ReadOptions

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as raw, self._unpacked(raw) as file:
            yield file

    def content(self) -> io.BytesIO:
        """For a library that jumps about in it."""
        with self.open() as file:
            return io.BytesIO(file.read())

    @cached_property
    def first_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(4096)

    @cached_property
    def members(self) -> list[str]:
        """The files within it, if its format is itself a zip archive."""
        if not self.first_bytes.startswith(ZIP):
            return []
        with self.open() as file, zipfile.ZipFile(file) as archive:
            return archive.namelist()

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            try:
                codecs.getincrementaldecoder(self.options.encoding), "a".encode(self.options.encoding)
            except LookupError:
                given = Setting("dataset.encoding", self.options.encoding)
                raise UserError(given, " is unknown. Try utf-8 or cp1252.") from None
            return self.options.encoding
        with self.open() as file:
            found = encoding_of(file.read(DETECTED_BYTES) + file.readline(DETECTED_BYTES))
        if found is None or (0 in self.first_bytes and not _TEXT.match(self.first_bytes.decode(found, "ignore"))):
            raise UserError(
                f"{self.path} is none of the formats that can be read: CSV or similar text, a workbook, Parquet, "
                "Feather, JSON, ARFF, LIBSVM, R, SAS, SPSS, Stata, MATLAB or NumPy. If it is text, remove any zero "
                "bytes, or name its encoding with ",
                Setting("dataset.encoding"),
                ".",
            )
        return found

    @property
    def notes(self) -> list[str]:
        return [WINDOWS_NOTE] if self.encoding == WINDOWS and not self.options.encoding else []

    def check_size(self, rows: int, columns: int = 1) -> None:
        """A reader calls it as soon as it can tell, since loading too large a file may take minutes."""
        if self.options.check_size:
            self.options.check_size(rows, columns)

    def check_length(self, first_line: int, columns: int = 1, header: str = "") -> None:
        """For text with a row on each line. Counting them is many times faster than reading them."""
        if not self.options.check_size:
            return
        rows, in_quotes, no_row = 0, False, ("#", "%", header or "#")
        with self.open() as file, io.TextIOWrapper(file, self.encoding) as text:
            lines = itertools.islice(text, first_line - 1, None)
            while block := list(itertools.islice(lines, max(1, CHUNK_CELLS // columns))):
                for line in block:
                    rows += not (in_quotes or line.startswith(no_row) or not line.lstrip(_NO_CELL))
                    in_quotes ^= '"' in line and line.count('"') % 2 == 1
                self.check_size(rows, columns)

    def lines(self, *, report: bool = False) -> Iterator[str]:
        """Each ends in \\n, whatever the file's line ends are. One pass over the file should `report` its progress."""
        encoding, progress = self.encoding, self.options.progress if report else None
        size, read = self.path.stat().st_size, 0
        with self.path.open("rb") as raw, self._unpacked(raw) as file, io.TextIOWrapper(file, encoding) as text:
            for line in text:
                # A byte-order mark, also of a file that was appended; and the end-of-file mark of old DOS programs.
                yield line.removeprefix("\ufeff").replace("\x1a", "")
                if progress and (read := read + len(line)) > 1 << 18:
                    progress(self.path, raw.tell() / size)
                    read = 0

    @cached_property
    def head(self) -> list[str]:
        return list(itertools.islice((line for line in self.lines() if not line.isspace() and line), HEAD_LINES))

    @contextmanager
    def _unpacked(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            for _layer in range(2):
                start = file.read(10)
                file.seek(0)
                if module := next((module for magic, module in COMPRESSIONS.items() if re.match(magic, start)), None):
                    file = stack.enter_context(module.open(file))
                elif start.startswith(ZIP):
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    if (member := self._only_table(archive)) is None:
                        file.seek(0)
                        break
                    file = stack.enter_context(archive.open(member))
            yield file

    def _only_table(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
        """None if the archive is a format of its own."""
        names = archive.namelist()
        if {"[Content_Types].xml", "mimetype"} & set(names) or all(name.endswith(".npy") for name in names):
            return None
        files = [member for member in archive.infolist() if not member.is_dir()]
        tables = [member for member in files if not _NO_TABLE.fullmatch(PurePosixPath(member.filename).name)]
        if len(tables) != 1:
            held = listing([member.filename for member in tables or files])
            graphs = Either(Message("; for graphs, use ", Setting("dataset", "graphs")), "")
            raise UserError(f"{self.path} holds {held}. Unpack it and name one table", graphs, ".")
        if tables[0].flag_bits & 1:
            raise UserError(f"{self.path} has a password. Unpack it first.")
        return tables[0]


def chunk_rows(width: int) -> int:
    return max(HEAD_LINES, CHUNK_CELLS // max(width, 8))


def in_chunks(rows: Iterable[Item], width: int) -> Iterator[list[Item]]:
    iterator = iter(rows)
    while chunk := list(itertools.islice(iterator, chunk_rows(width))):
        yield chunk
