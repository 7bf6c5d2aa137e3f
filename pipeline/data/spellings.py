"""Words that differ only in case or spacing, such as Yes and yes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.cells import POINT
from pipeline.data.table import Table

ANSWERS = {"yes", "no", "y", "n", "true", "false", "t", "f", "m", "male", "female", "ja", "si", "ok", "pos", "neg"}


def folded(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".") or word


def twins(cells: Iterable[Any]) -> list[list[str]]:
    """The spellings of each word that has several, the commonest first."""
    found = defaultdict(list)
    for cell, _ in Counter(cells).most_common():
        if isinstance(cell, str):
            found[folded(cell)].append(cell)
    # TRUE and true are one value anyway, as are na and NA.
    return [words for words in found.values() if len(words) > 1 and len(set(map(POINT.key, words))) > 1]


def are_one_word(words: Sequence[str]) -> bool:
    """Of twins. Case has a meaning in letters, symbols and genotypes: a and A, Co and CO, AaBb and AABB."""
    if folded(words[0]) in ANSWERS or len({"".join(word.split()).rstrip(".") for word in words}) == 1:
        return True
    return sum(map(str.isalpha, words[0])) > 2 and not any(re.search(r"[a-z][A-Z]", word) for word in words)


def respelled(table: Table, names: Sequence[str]) -> Table:
    """In these columns, each word gets its commonest spelling."""
    if not names:
        return table
    columns = list(table.columns)
    for name in names:
        if usual := {word: words[0] for words in twins(table[name]) for word in words}:
            columns[table.positions[name]] = np.array([usual.get(cell, cell) for cell in table[name]], dtype=object)
    return replace(table, columns=columns)
