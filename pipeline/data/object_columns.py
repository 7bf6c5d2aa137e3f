"""A table's columns of free text and of molecules, each of which is one feature until the steps spread it out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from pipeline.data import molecules
from pipeline.data.cells import Cells, as_text
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.objects.catalogue import Catalogue, RowsWithObjects, hashes_of
from pipeline.support.arrays import Floats

TEXT, MOLECULES = "text", "molecules"  # As their keys are called.
LONGEST_WORD = 40
# A run of letters and digits, or any other single character. Chinese and Japanese have no spaces between words.
_WORD = re.compile(r"[^\W\u3040-\u30ff\u4e00-\u9fff]+|\S")


def words_of(text: str) -> list[str]:
    """Saved models rely on this, so it must not change."""
    return [word[:LONGEST_WORD] for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold())]


def _of_texts(hashes: Floats, texts: Sequence[str]) -> Catalogue:
    bags = [Counter(words_of(text)) for text in texts]
    words, places = np.unique(np.array([word for bag in bags for word in bag], dtype=str), return_inverse=True)
    parts = [count for bag in bags for count in bag.values()], places, np.cumsum([0, *map(len, bags)])
    counts = sparse.csr_matrix(parts, (len(texts), len(words)), dtype=np.float64)
    return Catalogue(hashes, texts, counts, words, np.empty((len(texts), 0)))


def _of_molecules(hashes: Floats, texts: Sequence[str]) -> Catalogue:
    counts, descriptors = molecules.features_of(texts)
    return Catalogue(hashes, texts, counts, np.empty(0, str), descriptors)


# For each kind: the one spelling of a cell, or None if it is no such object; and the catalogue of such spellings.
SPELLINGS: dict[str, Callable[[str], str | None]] = {
    TEXT: lambda text: " ".join(text.split()),
    MOLECULES: molecules.canonical,
}
CATALOGUES = {TEXT: _of_texts, MOLECULES: _of_molecules}


def _spelled(cells: Cells, kind: str) -> list[str | None]:
    return [SPELLINGS[kind](text.strip()) for text in as_text(cells)]


def with_objects(X: Floats, table: Table, kinds: Mapping[str, str]) -> Floats:
    """`X` with a further column for each of these."""
    columns = []
    for name, kind in kinds.items():
        if None in (spelled := _spelled(table[name], kind)):
            text = as_text(table[name])[row := spelled.index(None)]
            raise UserError(f"{table.place(row, name)}: RDKit cannot read {text[:80]!r} as SMILES. Correct that row.")
        columns.append((kind, list(map(str, spelled))))
    return with_spelled(X, columns)


def with_spelled(X: Floats, columns: Sequence[tuple[str, Sequence[str]]]) -> Floats:
    """Each column is given as its kind, and its objects in their one spelling."""
    cells, catalogues = [hashes_of(spelled) for _, spelled in columns], dict[int, Catalogue]()
    for place, (kind, spelled) in enumerate(columns):
        hashes, firsts = np.unique(cells[place], return_index=True)
        catalogues[X.shape[1] + place] = CATALOGUES[kind](hashes, [spelled[at] for at in firsts])
    return RowsWithObjects.of(np.column_stack([X, *cells]), catalogues) if columns else X


def with_unreadable_marked(table: Table, name: str | None) -> Table:
    """`name` is any column of molecules. One in which most cells are none was named by mistake."""
    if name is None:
        return table
    unreadable = np.array([one is None for one in _spelled(table[name], MOLECULES)])
    if 2 * unreadable.sum() > len(table):
        text = as_text(table[name])[row := int(unreadable.argmax())]
        raise UserError(f"{table.place(row, name)}: RDKit cannot read {text[:80]!r} as SMILES, nor most other cells.")
    lines = np.where(unreadable, [f"{table.line_word} {line}" for line in table.lines], "")
    return replace(table, flaws=table.flaws | {"with no SMILES that RDKit can read": lines.astype(object)})
