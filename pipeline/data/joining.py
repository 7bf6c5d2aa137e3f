"""Several files with the same rows, as one table in which each file's columns are a block."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.data.cells import Cells, as_text
from pipeline.data.columns import ROW_NUMBER_NAME
from pipeline.data.label_files import are_names, could_name_rows, plain_name, where_ids_stand
from pipeline.data.names import is_id
from pipeline.data.readers import ReadOptions, only_tables, read_whole
from pipeline.data.table import NameIndex, Table
from pipeline.errors import UserError
from pipeline.support.arrays import Indices
from pipeline.support.messages import Setting, counted, listing, series

MOST_FILES = 100
MOST_LABELS = 100


def block_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, without the words with which all begin or end: mrna_train.csv gives mrna."""
    for titles in ([path.name.partition(".")[0] for path in paths], [path.stem for path in paths], paths):
        words = [re.split(r"[\s_./\\-]+", str(title)) for title in titles]
        start, end = (len(os.path.commonprefix([one[::step] for one in words])) for step in (1, -1))  # noqa: RUF071
        names = ["_".join(one[start : len(one) - end] or one) for one in words]
        if len(set(names)) == len(names):
            return names
    raise UserError(f"{Counter(paths).most_common(1)[0][0]} is named twice. Give each file once.")


def read_joined(paths: Sequence[Path], options: ReadOptions) -> Table:
    """It has the first file's rows. Those that another lacks are marked as flawed."""
    if len(paths) > MOST_FILES:
        raise UserError(f"There are {len(paths):,} files, and the limit is {MOST_FILES}.")
    blocks = _as_trained(paths, options.expected) if options.for_model else block_names(paths)
    tables = [_read(path, block, options) for path, block in zip(paths, blocks, strict=True)]
    first, flaws, notes = tables[0], {}, list[str]()
    keys = [_key(first, table) for table in tables[1:]]
    for at, key in enumerate(keys, 1):
        rows = _rows_by_name(first, tables[at], *key) if key else _rows_by_order(first, tables[at])
        if (rows < 0).any() and key:
            ids = as_text(first[key[0]])
            flaws[f"that {tables[at].origin} lacks"] = np.where(rows < 0, np.where(ids == "", "no id", ids), "")
        if len(extra := np.setdiff1d(np.arange(len(tables[at])), rows)) and key:
            names = listing(list(as_text(tables[at][key[1]])[extra]), 12)
            notes.append(f"{first.origin} lacks {counted(len(extra), 'row')} of {tables[at].origin} ({names}).")
        tables[at] = _without(tables[at].take(np.maximum(rows, 0)), key and key[1])
    if used := {key[0] for key in keys if key}:
        notes.append(f"The files are joined by column {series(sorted(map(repr, used)))}.")
    if by_order := [table.origin for table, key in zip(tables[1:], keys, strict=True) if not key]:
        notes.append(f"With no ids in common, {listing(by_order)} and {first.origin} are matched by their rows' order.")
    complete = replace(first, flaws=flaws).sound(np.arange(len(first)))[0]
    if not len(complete):
        raise UserError(f"No row is in all of {listing([table.origin for table in tables])}.")
    joined = _side_by_side(dict(zip(blocks, tables, strict=True)), complete, options)
    asides = joined.asides | dict.fromkeys(used, "identifiers")
    return replace(joined, flaws=flaws, asides=asides, notes=[*dict.fromkeys(joined.notes), *notes])


def _read(path: Path, block: str, options: ReadOptions) -> Table:
    expected = tuple(name.removeprefix(f"{block}.") for name in options.expected)
    table = only_tables(read_whole(path, replace(options, expected=expected)))
    numbers = [str(at) for at in range(len(table.names) - 1)]
    # As pandas names the columns of an array. Perhaps a last one was added.
    if options.header is None and len(numbers) > 2 and [as_text(one[:1])[0] for one in table.columns[:-1]] == numbers:
        return only_tables(read_whole(path, replace(options, header=True)))
    return table


def _as_trained(paths: Sequence[Path], expected: Sequence[str]) -> list[str]:
    """Which block a new file is matters only where training put a block's name before a column's."""
    parts = [name.split(".", 1) for name in expected if "." in name]
    counts = Counter(column for _, column in parts)
    blocks = {block for block, column in parts if counts[column] > 1}
    found = [max((one for one in sorted(blocks) if _is_called(path, one)), key=len, default="") for path in paths]
    names = [block or name for block, name in zip(found, block_names(paths), strict=True)]
    return names if len(set(names)) == len(names) else block_names(paths)


def _is_called(path: Path, block: str) -> bool:
    return f".{plain_name(block)}." in f".{plain_name(path.name)}."


def _key(first: Table, other: Table) -> tuple[str, str] | None:
    """The columns that name the rows in both. None if they are to be matched by order."""
    own, theirs = _ids(first), _ids(other)
    shared = {(a, b): len(own[a] & theirs[b]) for a in own for b in theirs}
    # Numbers that merely count a file's rows say nothing about another file's, unless that has them otherwise.
    counters = [a for a in own.keys() & theirs.keys() if _counts_rows(first, a) and _counts_rows(other, a)]
    moved = [(a, a) for a in sorted(counters) if list(as_text(first[a])) != list(as_text(other[a]))]
    pairs = [(a, b) for a, b in shared if _names_rows(first, a) and _names_rows(other, b)]
    if not pairs and moved and moved[0][0] in first.unnamed:
        raise UserError(
            f"The first columns of {first.origin} and {other.origin} have no name, and number the rows differently. "
            "If they are ids, call them id. If the rows are in the same order, remove them."
        )
    if best := max(pairs or moved, key=lambda pair: (shared[pair], pair[0] == pair[1]), default=None):
        if shared[best]:
            return best
        a, b = (listing(list(as_text(table[name])), 3) for table, name in zip((first, other), best, strict=True))
        raise UserError(
            f"{first.origin} names its rows {a}, but {other.origin} has {b}. Give the rows the same ids in both "
            "files or, if they are in the same order, remove one file's column of ids."
        )
    return None


def _counts_rows(table: Table, name: str) -> bool:
    return bool(ROW_NUMBER_NAME.fullmatch(name)) or (table.has_header and name in table.unnamed)


def _ids(table: Table) -> dict[str, set[str]]:
    names = [name for name in where_ids_stand(table) if could_name_rows(table, name) or is_id(name)]
    return {name: set(map(plain_name, as_text(table[name]))) - {""} for name in names}


def _names_rows(table: Table, name: str) -> bool:
    return is_id(name) or are_names(
        "" if name in table.unnamed and table.has_header else name, list(as_text(table[name]))
    )


def _rows_by_name(first: Table, other: Table, own: str, theirs: str) -> Indices:
    """For each of the first's rows, the other's of that id, or −1. Ids may repeat only if they agree row by row."""
    wanted, given = list(as_text(first[own])), list(as_text(other[theirs]))
    if wanted == given:
        return np.arange(len(wanted))
    if all(len(set(map(plain_name, ids))) == len(set(ids)) for ids in (wanted, given)):
        wanted, given = list(map(plain_name, wanted)), list(map(plain_name, given))
    rows = {name: row for row, name in enumerate(given) if name}
    if twice := [row for row, name in enumerate(given) if name and rows[name] != row]:
        raise UserError(
            f"{other.place(twice[0], theirs)}: {as_text(other[theirs])[twice[0]]!r} is there twice, so it is unclear "
            f"which row belongs to which of {first.origin}. Give each row an id of its own."
        )
    return np.array([rows.get(name, -1) for name in wanted])


def _rows_by_order(first: Table, other: Table) -> Indices:
    if len(first) != len(other):
        raise UserError(
            f"{first.origin} has {len(first):,} rows and {other.origin} has {len(other):,}, with no column of ids by "
            "which to join them. Give each file one."
        )
    return np.arange(len(first))


def _without(table: Table, column: str | None) -> Table:
    kept = [at for at, name in enumerate(table.names) if name != column]
    return replace(table, names=[table.names[at] for at in kept], columns=[table.columns[at] for at in kept])


def _side_by_side(tables: dict[str, Table], complete: Indices, options: ReadOptions) -> Table:
    """A column that several files have alike is there once. Namesakes that differ get their block's name in front."""
    first = next(iter(tables.values()))
    labelled = _ending_alike({block: table for block, table in tables.items() if table.names}, complete)
    owners: dict[str, list[tuple[str, Cells]]] = {}
    for block, table in tables.items():
        for name in table.names[: -1 if block in labelled else None]:
            owners.setdefault(name, []).append((block, table[name]))
    sources, expected, dotted = dict[str, tuple[str, str]](), set(options.expected), defaultdict(list)
    for name in options.expected:
        dotted[name.partition(".")[2]].append(name)
    for name, own in owners.items():
        is_one = all(_are_equal(own[0][1], cells, complete) for _, cells in own[1:])
        if not is_one and isinstance(options.target, str) and NameIndex([name]).get(options.target) is not None:
            raise _disagreement(name, first)
        for block, _ in own:
            prefixed = f"{block}.{name}"
            is_prefixed = prefixed in expected if options.for_model else not is_one
            if options.for_model and not is_prefixed and len(namesakes := dotted[name]) > 1 and not is_one:
                raise UserError(
                    f"Several training files had a column {name!r}, so each new file must have its block's name in its "
                    f"own. The model's columns are {listing(namesakes)}."
                )
            if not (is_prefixed or is_one) and name in expected:
                raise _disagreement(name, first)
            sources.setdefault(prefixed if is_prefixed else name, (block, name))
    order = {(block, name): (at, place) for at, block in enumerate(tables) for name, place in _places(tables[block])}
    sources = dict(sorted(sources.items(), key=lambda item: order[item[1]]))
    blocks = {block: [name for name, (owner, _) in sources.items() if owner == block] for block in tables}
    for block in labelled[:1]:
        label = tables[block].names[-1]
        sources[label if tables[block].has_header and label not in sources else "label"] = block, label
    return replace(
        first,
        origin=" + ".join(table.origin for table in tables.values()),
        line_word=f"the first file's {first.line_word}",
        names=list(sources),
        columns=[tables[block][name] for block, name in sources.values()],
        has_header=True,
        header=None,
        marks=".,",
        unnamed=frozenset(new for new, (block, name) in sources.items() if new == name in tables[block].unnamed),
        nominal=frozenset(new for new, (block, name) in sources.items() if name in tables[block].nominal),
        asides={new: why for new, (block, name) in sources.items() if (why := tables[block].asides.get(name))},
        value_labels={new: one for new, (b, name) in sources.items() if (one := tables[b].value_labels.get(name))},
        target=None if labelled or not first.target else first.target if first.target in sources else None,
        notes=[note for table in tables.values() for note in table.notes],
        blocks=blocks,
    )


def _places(table: Table) -> list[tuple[str, int]]:
    return [(name, place) for place, name in enumerate(table.names)]


def _ending_alike(tables: dict[str, Table], rows: Indices) -> list[str]:
    """The blocks that end with one column, by one name or by a number, if several do. It is likely to be the target."""
    for block, table in tables.items():
        last, name = table.columns[-1], table.names[-1]
        namesakes = (other for other, one in tables.items() if one.names[-1] == name or one.names[-1][0].isdigit())
        others = {other: tables[other] for other in namesakes if other != block}
        if alike := [other for other, one in others.items() if _are_equal(last, one.columns[-1], rows)]:
            return [block, *alike]
        counts = Counter(as_text(last[rows]))
        are_labels = 1 < len(counts) <= min(MOST_LABELS, len(rows) / 2)
        # The same labels in another order show that the rows are not matched.
        if are_labels and any(Counter(as_text(one.columns[-1][rows])) == counts for one in others.values()):
            raise _disagreement(name, table)
    return []


def _are_equal(cells: Cells, others: Cells, rows: Indices) -> bool:
    return all(np.array_equal(as_text(cells[some]), as_text(others[some])) for some in (rows[:5], rows))


def _disagreement(column: str, first: Table) -> UserError:
    return UserError(
        f"Column {column!r} of {first.origin} is in another file too, but with other values. If the rows are in "
        "another order, give each file a column of ids. Otherwise keep it in one file, or in that of ",
        Setting("dataset.labels"),
        ".",
    )
