"""A model's input columns, and what each column of its matrix is. `encoding` makes that matrix from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipeline.data.cells import Mask, Notation
from pipeline.data.decimals import Decimals
from pipeline.data.given_columns import GivenColumn
from pipeline.data.object_columns import MOLECULES
from pipeline.data.table import NameIndex, matching
from pipeline.errors import UserError, suggestion
from pipeline.objects import VECTORS
from pipeline.support.arrays import Indices
from pipeline.support.messages import listing

UNSEEN = -1  # The code of a category that the training file did not have.
MIXED = -1  # The source of a column that is made of several.
NO_BLOCK = ""


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a matrix is: where it comes from, its block, and its role as a feature or a confound."""

    sources: Indices  # Positions in the layout's `features`.
    blocks: NDArray[np.str_]
    is_confound: Mask

    @classmethod
    def unknown(cls, count: int) -> Self:
        """Features that may depend on any column of any block."""
        return cls(np.full(count, MIXED), np.full(count, NO_BLOCK), np.zeros(count, bool))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    def __len__(self) -> int:
        return len(self.sources)

    def in_block(self, name: str) -> Self:
        return replace(self, blocks=np.full(len(self), name))

    def __getitem__(self, positions: Indices) -> Self:
        return type(self)(self.sources[positions], self.blocks[positions], self.is_confound[positions])

    def mixed(self) -> Self:
        return replace(self, sources=np.full(len(self), MIXED))

    @property
    def is_mixed(self) -> bool:
        return bool((self.sources == MIXED).any())

    @property
    def features(self) -> Indices:
        return np.flatnonzero(~self.is_confound)

    @property
    def confounds(self) -> Indices:
        return np.flatnonzero(self.is_confound)

    def by_block(self) -> dict[str, Indices]:
        """The features' positions. Those that are in no block make one together."""
        features, blocks = self.features, self.blocks[self.features]
        return {str(name): features[blocks == name] for name in np.unique(blocks)}

    def places(self, source: int) -> list[int]:
        """The columns that one of the layout's has become."""
        return self._places.get(source, [])

    @cached_property
    def _places(self) -> dict[int, list[int]]:
        places: dict[int, list[int]] = {}
        for place, source in enumerate(self.sources.tolist()):
            places.setdefault(source, []).append(place)
        return places


@dataclass(frozen=True)
class Layout:
    """A numeric column keeps its values, with NaN for a missing one. A category becomes its place in `categories`.

    The codes are mere names. Which categories get a feature of their own is learned later, in each fold.
    """

    features: list[str]
    categories: dict[str, list[str]] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)
    source: list[str] = field(default_factory=list)  # All columns of the training file, for files with no header.
    target: str | None = None
    has_header: bool = True
    first_index: int | None = None  # For LIBSVM data: the number of the first feature.
    kind: str = VECTORS  # For other kinds, the features are the text's column, a point's, or the matrix's.
    set_id: str | None = None  # For sets: the column that says which one a row is in.
    separator: str | None = None  # For strings: the training file's.
    upper_case: bool = False  # For strings: whether letters are read as capitals.
    units: dict[str, str] = field(default_factory=dict)  # Of the numeric columns whose cells were written with one.
    thousands: list[str] = field(default_factory=list)  # The columns that were written with thousands marks.
    needed: list[str] | None = None  # For a model that selects: the features that new rows must have.
    merged: dict[str, str] = field(default_factory=dict)  # Where labels were merged into two classes: each one's class.
    given: list[GivenColumn] = field(default_factory=list)  # The table, if the user's own preprocessing gets it.
    blocks: dict[str, list[str]] = field(default_factory=dict)  # Names for sets of the features.
    confounds: list[str] = field(default_factory=list)  # Those of `features` that steps may read, and no learner.
    objects: dict[str, str] = field(default_factory=dict)  # The last features: which hold text, and which molecules.

    @cached_property
    def columns(self) -> Columns:
        """Of the rows that it encodes."""
        block_of = {name: block for block, names in self.blocks.items() for name in names}
        blocks = np.array([block_of.get(name, NO_BLOCK) for name in self.features], dtype=str)
        is_confound = np.array([name in self.confounds for name in self.features], dtype=bool)
        return Columns(np.arange(len(self.features)), blocks, is_confound)

    @property
    def n_features(self) -> int:
        return len(self.features) - len(self.confounds)

    @property
    def first_object(self) -> int:
        """The features before this place are numbers and categories."""
        return len(self.features) - len(self.objects)

    def object_column(self, kind: str) -> int | None:
        return next((at for at, own in enumerate(self.objects.values(), self.first_object) if own == kind), None)

    @property
    def molecules(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.objects.items() if kind == MOLECULES)

    @property
    def kernel_blocks(self) -> tuple[str, ...]:
        """As the steps leave them: molecules have become fingerprints, and a block of descriptors."""
        return (*self.blocks, *map(descriptors_of, self.molecules))

    @property
    def required(self) -> list[str]:
        if self.needed is not None:
            return self.needed
        return self.features + [name for name in self.unencoded if name in self.source] if self.given else self.features

    @cached_property
    def is_required(self) -> Mask:
        """For each of the features."""
        required = set(self.required)
        return np.array([name in required for name in self.features], dtype=bool)

    @property
    def is_required_value(self) -> Mask:
        """The same, without those that hold texts or molecules."""
        return self.is_required & (np.arange(len(self.features)) < self.first_object)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that the model is shown."""
        return [column.name for column in self.given if not column.withheld] or self.features

    @cached_property
    def unencoded(self) -> list[str]:
        """Those of them that are not among the features, such as texts and dates."""
        features = set(self.features)
        return [name for name in self.inputs if name not in features]

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        return tuple(position for position, name in enumerate(self.features) if name in self.categories)

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(self.source or self.features) if self.has_header else ()

    def find(self, column: int | str) -> int:
        """A feature's position, from its name or from its position in the training file."""
        source = self.source or self.features
        if isinstance(column, int) and not -len(source) <= column < len(source):
            raise UserError(f"The kernel names column {column}, but there are {len(source)}, which count from 0.")
        name = source[column] if isinstance(column, int) else column
        if (position := NameIndex(self.features).get(name)) is None:
            known = f"{suggestion(name, self.features)} The features are {listing(self.features)}."
            raise UserError(f"The kernel names column {name!r}, which is not a feature.{known}")
        if self.features[position] in self.confounds:
            raise UserError(f"The kernel names column {name!r}, which is a confound, and so is not a feature.")
        return position

    def find_all(self, column: int | str) -> list[int]:
        """The same for a name with a `*`."""
        found = set(matching(column, self.features)) - set(self.confounds)
        return [at for at, name in enumerate(self.features) if name in found] if found else [self.find(column)]

    def decimals(self, given: str | None = None) -> Decimals:
        """For one file or DataFrame of new rows. `given` is the mark that the user has named."""
        return Decimals(given, self.notation.decimal, self.thousands)


def descriptors_of(column: str) -> str:
    return f"{column} descriptors"
