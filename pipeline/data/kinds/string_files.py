"""`dataset=strings`: one column of a table, or the sequences of a FASTA file."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.data.cells import POINT, as_text
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import positions_in, with_names
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, fasta, only_tables, read_chunks, read_whole
from pipeline.data.roles import Instructions, Roles, label_table
from pipeline.data.sample import Numbers
from pipeline.data.table import Table
from pipeline.data.targets import holds_measurements
from pipeline.errors import UserError
from pipeline.objects import Strings
from pipeline.support.messages import Message, Setting, listing

WHOLE_LINES = Message(
    "The training file had no header, so every whole line is read as one text, the first too. If that is wrong, give ",
    Setting("dataset.header"),
    " or ",
    Setting("dataset.separator"),
    ".",
)


def load(name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset:
    table = only_tables(read_whole(path, replace(options, spaces_split=False)))
    is_fasta = table.separator == fasta.MARK
    table.check_split()
    asked = _completed(asked, table)
    roles = Roles.of(table, asked, has_features=False)
    dataset = label_table(name, table, asked, roles)
    layout = Layout(
        [roles.special["text"]],
        notation=roles.notation,
        source=table.names,
        target=roles.target,
        has_header=table.has_header,
        kind=Strings.kind,
        separator=None if is_fasta else table.separator,
        upper_case=is_fasta,
        merged=dataset.merged,
    )
    sample = replace(dataset.sample, X=encode(layout, table.take(dataset.rows)), layout=layout)
    notes = [*dataset.notes, *(["FASTA: letters are read as capitals."] if is_fasta else [])]
    return replace(dataset, sample=sample, notes=notes, left_out=dict.fromkeys(roles.others, "not the text"))


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    if assumed := not layout.has_header and options.header is None:  # Free text gives no reliable sign of either.
        options = replace(options, separator=options.separator or layout.separator, header=bool(options.header))
    options = replace(options, spaces_split=False, keep_empty=True)
    for chunk in map(only_tables, [read_whole(path, options)] if options.whole else read_chunks(path, options)):
        if chunk.separator == fasta.MARK:
            yield Batch(encode_texts(layout, chunk[fasta.SEQUENCE]), chunk, layout.notation)
        else:
            remarks.note_header(layout, chunk)
            if assumed and len(chunk.names) < len(layout.source):
                remarks.notes[WHOLE_LINES] = None
            yield Batch(encode(layout, chunk), with_names(layout, chunk), layout.notation)


def encode(layout: Layout, table: Table) -> Strings:
    table = with_names(layout, table)
    (position,) = positions_in(layout, table).values()
    return encode_texts(layout, as_text(table.columns[position]))


def encode_texts(layout: Layout, texts: Iterable[str]) -> Strings:
    strings = Strings.of(texts).items()
    if layout.source:  # In a file, padding and the way in which accents are stored are accidents.
        strings = [unicodedata.normalize("NFC", text.strip()) for text in strings]
    return Strings.holding([text.upper() for text in strings] if layout.upper_case else strings)


def _completed(asked: Instructions, table: Table) -> Instructions:
    """Unless named, the text is the longest column, and the target the last other one whose values repeat."""
    named = {column for columns in asked.found_in(table).values() for column in columns}
    free = [column for column in table.names if column not in named]
    if asked.text is None:
        if not free:
            raise UserError(
                f"No column of {table.origin} is left for the strings. Name it with ", Setting("dataset.text"), "."
            )
        longest = max(free, key=lambda column: np.mean([len(text) for text in as_text(table[column])]))
        text = fasta.SEQUENCE if table.separator == fasta.MARK else longest
        asked, free = replace(asked, text=text), [column for column in free if column != text]
    repeating = [column for column in free if 1 < len(set(table[column])) <= len(table) / 2]
    if asked.target is None and fasta.DATABASE in table.names and table.separator == fasta.MARK:
        raise UserError(
            f"UniProt's headers have no class. Choose one of {listing(free)}, as in ",
            Setting("dataset.target", "OS"),
            ".",
        )
    if asked.target is None and table.target is not None:
        return asked
    measured = [column for column in free if column != fasta.ID and holds_measurements(table.keys(column, POINT))]
    if (
        asked.target is None
        and measured
        and (isinstance(asked.task, Numbers) or (not repeating and table.separator == fasta.MARK))
    ):
        return replace(asked, target=fasta.LABEL if fasta.LABEL in measured else measured[-1])
    if asked.target is None and not repeating and table.separator == fasta.MARK:
        raise UserError(f"The headers in {table.origin} hold no class. Write them as >id class, or >id label=class.")
    if asked.target is None and repeating:
        return replace(asked, target=fasta.LABEL if fasta.LABEL in repeating else repeating[-1])
    return asked
