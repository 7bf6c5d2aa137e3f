"""Texts and molecules among a table's numbers. A cell holds a hash, and a catalogue has what that stands for."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.support.arrays import Floats, Indices


def hashes_of(texts: Iterable[str]) -> Floats:
    """Between 0 and 1, and the same in every file. So copies are found as they are among numbers."""
    digests = b"".join(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.asarray((np.frombuffer(digests, "<u8") >> 11) / 2.0**53)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A column's distinct objects, in the order of their hashes. No entry depends on another, so nothing is learned."""

    hashes: Floats
    texts: Sequence[str]
    counts: Any  # CSR: [object, word or substructure].
    words: NDArray[np.str_]  # Sorted. Molecules have none.
    descriptors: Floats  # [object, descriptor]. Texts have none.

    def places(self, cells: Floats) -> Indices:
        return np.searchsorted(self.hashes, np.asarray(cells))


class RowsWithObjects(np.ndarray):
    """A matrix whose last columns hold hashes. Whatever is taken from it keeps the catalogues, by column."""

    catalogues: Mapping[int, Catalogue]

    @classmethod
    def of(cls, X: Floats, catalogues: Mapping[int, Catalogue]) -> Self:
        rows = X.view(cls)
        rows.catalogues = catalogues
        return rows

    def texts(self, column: int) -> list[str]:
        catalogue = self.catalogues[column]
        return [catalogue.texts[place] for place in catalogue.places(self[:, column])]

    def __array_finalize__(self, source: Any) -> None:
        self.catalogues = getattr(source, "catalogues", {})

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """The result of a calculation holds no hashes."""
        return np.asarray(result)[()] if return_scalar else np.asarray(result)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.of, (np.asarray(self), self.catalogues)
