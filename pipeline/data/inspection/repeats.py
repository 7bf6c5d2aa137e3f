"""The columns whose values repeat, and how alike the rows are that share one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.data import names, stems
from pipeline.data.cells import Cells
from pipeline.data.columns import DATES, EMPTY, IDENTIFIERS
from pipeline.data.dates import is_date
from pipeline.data.inspection.evidence import Evidence
from pipeline.data.inspection.likeness import SOME_PAIRS, SURE, Contrast, Likeness, Pairs, in_sequence
from pipeline.data.stems import WHOLE, Stem
from pipeline.support.arrays import Floats, Indices

LEAST_SUBJECTS, MANY_SUBJECTS = 8, 20  # Fewer values are categories, unless the column's name says otherwise.
SELDOM, FEW_ROWS, MOST_ROWS = 1.5, 8, 20  # Per subject, on average.
MOST_UNEVEN = 3  # The size of a row's group, over the mean size. Ids are used about equally often.
ALIKE, VERY_ALIKE = 0.5, 0.8  # In the features.
RELATED, CLOSE, SAME = 0.4, 0.7, 0.98  # In the target.
STEMS = [(start, stop) for start in range(3) for stop in (*range(start + 1, 7), *range(-1, -6, -1), None)]
STEM_ROWS, MOST_OPTIONAL = 400, 4  # Ids to sample, and parts that only some of them have.
MOST_ASIDE = 400  # Of more columns that are no features, only those that are named as ids are looked at.


@dataclass(frozen=True, eq=False)
class Repeats:
    """One column's values, or their stems, as codes that keep their order. A blank is NaN."""

    column: str
    codes: Floats
    likeness: Likeness
    texts: Cells | None = None  # The distinct values, unless they are numbers.
    stem: Stem | None = None
    example: str = ""  # An id that has this stem, and the stem.

    @cached_property
    def sizes(self) -> Indices:
        return np.unique(self.codes[~np.isnan(self.codes)], return_counts=True)[1]

    @property
    def blanks(self) -> int:
        return len(self.codes) - int(self.sizes.sum())

    @property
    def are_even(self) -> bool:
        return bool(self.sizes @ self.sizes / self.sizes.sum() <= MOST_UNEVEN * self.sizes.mean())

    @cached_property
    def _pairs(self) -> tuple[Pairs, Pairs]:
        """Rows with one value, and rows with neighbouring values. Copies of a row would make any column an id."""
        pairs = in_sequence(self.codes)
        same = self.codes[pairs.first] == self.codes[pairs.second]
        within = pairs.where(same).some(SOME_PAIRS)
        if self.texts is None and self.column in self.likeness.sample.layout.features:
            within = within.where(self.likeness.distances(within, [self.column]) > 0)
        rng, rows = np.random.default_rng(0), np.append(pairs.first, pairs.second[-1:])
        starts, value = np.cumsum(self.sizes) - self.sizes, np.repeat(np.arange(len(self.sizes)), self.sizes)
        other = np.where(value + 1 < len(self.sizes), value + 1, value - 1)
        return within, Pairs(rows, rows[starts[other] + rng.integers(self.sizes[other])]).some()

    @cached_property
    def features(self) -> Contrast:
        within, beside = self._pairs
        # What is the same throughout a large group describes a category, as its altitude does a site.
        without = {self.column, *(self.likeness.equal_in(within) if self.sizes.mean() > MOST_ROWS else ())}
        return self.likeness.of_features(within, beside if self.texts is None else self.likeness.at_random, without)

    @cached_property
    def target(self) -> Contrast:
        within, beside = self._pairs
        if self.texts is None and self.likeness.of_target(beside, self.likeness.at_random).exceeds(RELATED, SURE):
            return Contrast()  # The target follows their order.
        return self.likeness.of_target(within, beside if self.texts is None else self.likeness.at_random)

    @property
    def has_order(self) -> bool:
        """Whether rows with neighbouring values are alike too, as with a measurement."""
        if self.texts is not None:
            return False
        return self.likeness.of_features(self._pairs[1], self.likeness.at_random, [self.column]).exceeds(
            ALIKE / 2, SURE
        )

    @property
    def are_codes(self) -> bool:
        """Whether the values are numbers, or numbered as P017 is."""
        return self.texts is None or bool(np.mean([bool(re.search(r"\d", text)) for text in self.texts[:200]]) > 0.9)

    @property
    def share_equal(self) -> float:
        """By how much more of their features the rows with one value have in common than other rows."""
        within = self._pairs[0]
        return self.likeness.share_equal(within) - self.likeness.share_equal(self.likeness.at_random)

    def are_within(self, groups: np.ndarray) -> bool:
        """Whether no value occurs in two of these groups."""
        pairs = in_sequence(self.codes)
        same = pairs.where(self.codes[pairs.first] == self.codes[pairs.second])
        return bool((groups[same.first] == groups[same.second]).all())

    def described(self) -> str:
        what = f"stems (as in {self.example})" if self.stem else "values"
        return f"Column {self.column!r} has {len(self.sizes):,} different {what} in {self.sizes.sum():,} rows"


def repeats_in(evidence: Evidence, likeness: Likeness) -> Iterator[Repeats]:
    dataset, table, layout = evidence.dataset, evidence.table, evidence.sample.layout
    X = evidence.sample.X
    taken = {evidence.target, *(name for role, name in dataset.roles.items() if role not in ("row_id", "by", "groups"))}
    places = {name: at for at, name in enumerate(layout.features)} if isinstance(X, np.ndarray) else {}
    with_stems = evidence.config.dataset.stem is None
    for name in table.names:
        at: int | None = places.get(name)
        numbers: Floats | None
        if name in taken or dataset.left_out.get(name) in (DATES, EMPTY):
            continue
        if at is None and len(table.names) - len(places) > MOST_ASIDE and not names.is_id(name):
            continue
        if at is not None and name not in layout.categories:
            if not names.may_be_code(name, at, len(places)):
                continue
            numbers = X[:, at]
        else:
            numbers, words = layout.notation.numbers(table[name])
            if at is not None or words.any() or names.is_id(name) or dataset.left_out.get(name) == IDENTIFIERS:
                numbers = None
        if numbers is not None and not (np.nan_to_num(numbers, posinf=0.5, neginf=0.5) % 1).any():
            yield from _repeating(Repeats(name, numbers, likeness))
        elif numbers is None or names.is_id(name):
            yield from of_texts(name, table.keys(name, layout.notation), likeness, with_stems)


def _repeating(repeats: Repeats) -> Iterator[Repeats]:
    if 1 < len(repeats.sizes) < repeats.sizes.sum():
        yield repeats


def of_texts(name: str, keys: Cells, likeness: Likeness, with_stems: bool = False) -> Iterator[Repeats]:
    codes, distinct = pd.factorize(keys)
    parts = stems.parts_of(distinct)
    for stem in [WHOLE, *(_promising_stems(distinct) if with_stems else ())]:
        stemmed = stems.joined(parts, stem)
        if (stemmed == "").sum() > sum(not one for one in parts):
            continue
        merged, texts = pd.factorize(pd.Series(stemmed, dtype=object).mask(stemmed == "").to_numpy())
        values, at = np.where(merged < 0, np.nan, merged)[codes], int(merged.argmax())
        shortened = (stem, f"{stemmed[at]!r} of {distinct[at]!r}") if stem != WHOLE else (None, "")
        yield from _repeating(Repeats(name, values, likeness, texts, *shortened))


def _promising_stems(distinct: Cells) -> Iterator[Stem]:
    """Sorted from the end that they have in common, a stem's ids are side by side. So some show whether it repeats."""
    ids = distinct[distinct != ""].tolist()
    if len(ids) < 2 * LEAST_SUBJECTS or is_date(ids[0]):
        return
    by_start, by_end = (stems.parts_of(sorted(ids, key=key)[:STEM_ROWS]) for key in (str, lambda one: one[::-1]))
    # Ids follow a pattern. Sentences, people's names and formulas do not.
    fewest, most = np.quantile(list(map(len, by_start)), [0.05, 0.95])
    is_prose = np.mean([" " in one and not re.search(r"\d", one) for one in ids[:STEM_ROWS]]) > 0.5
    if most - fewest > MOST_OPTIONAL or is_prose:
        return
    seen: set[bytes] = set()
    for stem in STEMS:
        some = by_end if stem[0] and len(ids) > STEM_ROWS else by_start
        found = stems.joined(some, stem)
        partition = pd.factorize(found)[0]
        if (
            "" not in found
            and 3 < partition.max() < 0.85 * len(set(map(tuple, some)))
            and partition.tobytes() not in seen
        ):
            seen.add(partition.tobytes())
            yield stem
