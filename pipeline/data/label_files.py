"""A separate file of labels, joined to the data's rows by name, or else by order."""

import itertools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.data.cells import as_text, is_number
from pipeline.data.columns import ROW_NUMBER_NAME
from pipeline.data.names import IDENTIFIER_NAME
from pipeline.data.questions import ask
from pipeline.data.readers import ReadOptions, only_tables, read_whole
from pipeline.data.readers.grid import NO_HEADER
from pipeline.data.table import NameIndex, Table, distinct_names
from pipeline.errors import UserError
from pipeline.support.messages import Setting, counted, listing

LABEL = "label"  # The name of a lone column without a header.
IN_LABELS_FILE = "from the labels file"
NAME_COLUMNS = 20  # Names of rows are looked for in the first so many columns.


class WrongCount(UserError):
    pass


def read_labels(
    options: ReadOptions, origin: str, size: int, names: Mapping[str, Sequence[str]], data: Table | None = None
) -> Table:
    """One row for each of `origin`'s. `names` has those of its columns that could name its rows."""
    path = Path(str(options.labels))
    settings = ReadOptions(expected=options.expected, target=options.target, spaces_split=False)
    if data is not None:  # A matrix has no letters, so its encoding says nothing about the labels'.
        settings = replace(settings, encoding=options.encoding)
    table = _read(path, settings, size, names)
    # A column that both files have under one name is a key too, even if its values repeat.
    shared = _shared(data, table)
    names = {**names, **shared}
    if len(table.names) > 1 and (matched := _by_name(table, origin, names)) is not None:
        return matched
    if len(table) != size:
        raise WrongCount(f"{path} has {len(table):,} labels, but {origin} has {size:,} rows. Give one for each.")
    if len(table.names) > 1:
        target = table.names[_target_position(table, options.target)]
        dropped = None if data is None else options.dropped
        _ask_about_order(replace(table, target=target), origin, names, shared, dropped)
    return replace(table, notes=[*table.notes, f"Labels are matched to the rows of {origin} by their order."])


def _ask_about_order(
    labels: Table,
    origin: str,
    names: Mapping[str, Sequence[str]],
    shared: Collection[str],
    dropped: Sequence[str] | None,
) -> None:
    """Where both files name their rows, only names that agree row by row show that the order is the same."""
    theirs = {title: list(known) for title, known in names.items() if title in shared or are_names(title, known)}
    own = {title: list(as_text(labels[title])) for title in labels.names[:NAME_COLUMNS] if title != labels.target}
    own = {title: given for title, given in own.items() if title in shared or are_names(title, given)}
    pairs = list(itertools.product(own, theirs))
    if not pairs or any(all(map(_agree, own[column], theirs[title])) for column, title in pairs):
        return
    column, title = next((pair for pair in pairs if pair[0] == pair[1]), pairs[0])
    if any(NameIndex([column]).get(name) is not None for name in dropped or ()):
        return
    can_drop = dropped is not None and labels.has_header and column not in labels.unnamed
    confirmed = Setting("dataset.drop", [*(dropped or ()), column]) if can_drop else "remove that column"
    ask(
        f"{origin} names its rows {listing(theirs[title], 3)}, but column {column!r} of {labels.origin} has "
        f"{listing(own[column], 3)}.",
        ("the labels belong to those names", "give the rows the same names in both files"),
        ("the labels are in the order of the rows", confirmed),
    )


def _agree(name: str, other: str) -> bool:
    """Whether one is a part of the other, as S1 is of S1_L001.bam, but not of S10."""
    short, long = sorted((f".{plain_name(one).strip('.')}." for one in (name, other)), key=len)
    return short in long


def with_labels(table: Table, options: ReadOptions) -> Table:
    """With the columns of the labels file, which are no features. Its last one is the target."""
    candidates = [name for name in where_ids_stand(table) if could_name_rows(table, name)]
    labels = read_labels(
        options, table.origin, len(table), {name: list(as_text(table[name])) for name in candidates}, table
    )
    header = ["" if name in labels.unnamed else name for name in labels.names]
    target = _target_position(labels, options.target)
    if not labels.has_header or len(header) == 1:
        header[target] = options.target if isinstance(options.target, str) else header[target] or LABEL
    if header[target] in table.positions:
        raise UserError(f"{table.origin} and {labels.origin} both have a column {header[target]!r}. Rename one.")
    others = [at for at, name in enumerate(header) if name and at != target and name not in table.positions]
    added = distinct_names([*table.names, *(header[at] or LABEL for at in [*others, target])])[0][len(table.names) :]
    declared = {name for name, at in zip(added, [*others, target], strict=True) if labels.names[at] in labels.nominal}
    return replace(
        table,
        names=[*table.names, *added],
        columns=[*table.columns, *(labels.columns[at] for at in [*others, target])],
        marks=table.marks + labels.marks,
        nominal=table.nominal | declared,
        asides=table.asides | dict.fromkeys(added[:-1], IN_LABELS_FILE),
        target=added[-1],
        notes=[*table.notes, *labels.notes],
    )


def _read(path: Path, settings: ReadOptions, size: int, names: Mapping[str, Sequence[str]]) -> Table:
    """Read again where the data's names or size show that the separator or the header was misjudged."""
    table = only_tables(read_whole(path, settings))
    words = str(table.columns[0][-1]).split()
    if len(table.names) == 1 and len(words) > 1 and any(words[0] in known for known in names.values()):
        table = only_tables(read_whole(path, replace(settings, separator="space")))
    if len(table) == size + 1 and not table.has_header and table.columns[0][0] == "0":  # What pandas calls a Series.
        table = only_tables(read_whole(path, replace(settings, header=True)))
    return replace(table, notes=[note for note in table.notes if note != NO_HEADER])


def _target_position(labels: Table, wanted: int | str | None) -> int:
    """A name that the file lacks is an error, unless it can be a name for a lone or unnamed column."""
    if wanted is not None:
        has_names = labels.has_header and len(labels.names) > 1
        if isinstance(wanted, int) or has_names or NameIndex(labels.names).get(wanted) is not None:
            return labels.positions[labels.find(wanted, Setting("dataset.target"))]
    return labels.positions[labels.target or labels.names[-1]]


def _shared(data: Table | None, labels: Table) -> dict[str, list[str]]:
    """The data's cells in the columns that both files have."""
    if not data or not data.has_header or not labels.has_header or len(labels.names) == 1:
        return {}
    both = [name for name in labels.names if name in data.positions and name not in labels.unnamed]
    return {name: list(as_text(data[name])) for name in both}


def where_ids_stand(table: Table) -> list[str]:
    """The first columns, the last, and any that is named like one."""
    named = filter(IDENTIFIER_NAME.fullmatch, table.names)
    return list(dict.fromkeys([*table.names[:NAME_COLUMNS], *itertools.islice(named, NAME_COLUMNS), *table.names[-1:]]))


def could_name_rows(table: Table, name: str) -> bool:
    texts = as_text(table[name])
    if len(set(texts)) < len(texts):
        return False
    if not all(map(is_number, texts)):
        return True
    titled = IDENTIFIER_NAME.fullmatch(name) or ROW_NUMBER_NAME.fullmatch(name)
    return all(text.isdecimal() for text in texts) and bool(titled or name == table.names[0])


def are_names(title: str, texts: Sequence[str]) -> bool:
    """Numbers count only under a name such as id, and not if they merely count the rows."""
    if len(set(texts)) < len(texts) or _are_numbered(texts):
        return False
    return not is_number(texts[0]) or not title or bool(IDENTIFIER_NAME.fullmatch(title))


def _are_numbered(texts: Sequence[str]) -> bool:
    return list(texts) in ([str(n + first) for n in range(len(texts))] for first in (0, 1))


def _by_name(labels: Table, origin: str, names: Mapping[str, Sequence[str]]) -> Table | None:
    """None if no column of the labels has most of the names."""
    best, best_rank = None, (False, 0.0)
    columns = labels.names[:NAME_COLUMNS]
    spellings: list[Callable[[str], str]] = [str, plain_name]
    for spelling, (title, known), column in itertools.product(spellings, names.items(), columns):
        wanted, given = list(map(spelling, known)), list(map(spelling, as_text(labels[column])))
        unique_in_data, share = len(set(wanted)) == len(wanted), len({*wanted} & {*given}) / len({*wanted})
        # A column that repeats in both files, such as the study's name, must not beat ids of which one has a typo.
        rank = unique_in_data or len(set(given)) == len(given), share
        if (unique_in_data or title == column) and share > 0.5 and rank > best_rank:
            best, best_rank = (known, column, wanted, given), rank
    if best is None:
        return None
    known, column, wanted, given = best
    subject = f"Column {column!r} of {labels.origin}"
    if _are_numbered(known) and wanted != given and (column not in names or column in labels.unnamed):
        raise UserError(
            f"The rows of {origin} are merely numbered, and column {column!r} of {labels.origin} has those numbers in "
            "another order. If the labels are in the rows' order, remove that column. If not, sort them by it."
        )
    rows, sought = {name: row for row, name in enumerate(given)}, set(wanted)
    if absent := [name for name, spelled in zip(known, wanted, strict=True) if spelled not in rows]:
        raise UserError(f"{subject} names most rows of {origin}, but not {listing(absent)}.")
    if wanted != given and (twice := [name for row, name in enumerate(given) if name in sought and rows[name] != row]):
        raise UserError(f"{subject} has {labels[column][rows[twice[0]]]!r} twice. Give each row one label.")
    note = f"Labels are matched to the rows by column {column!r}."
    if len(given) > len(wanted):
        note += f" {labels.origin} has {counted(len(given) - len(wanted), 'more row')}."
    if wanted != given:
        labels = labels.take(np.array([rows[name] for name in wanted]))
    free = [name for name in labels.names if name != column]
    return replace(labels, target=labels.target or free[-1], notes=[*labels.notes, note])


def plain_name(name: str) -> str:
    """R turns the header 1-A into X1.A, and a spreadsheet 0101 into 101."""
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]+", ".", name.casefold()))
