"""Columns whose values repeat because they name something: a subject, whose rows share a fold, or a category.

Rows with one subject's id are alike, while rows with neighbouring ids are not. A measurement has no such step.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.data import names, stems
from pipeline.data.cells import Cells
from pipeline.data.columns import DATES, IDENTIFIERS
from pipeline.data.inspection.evidence import GROUPS, INDEPENDENT, Evidence, Finding
from pipeline.data.inspection.likeness import SOME_PAIRS, Contrast, Likeness, Pairs, in_sequence
from pipeline.data.questions import ask
from pipeline.data.tags import FOLD
from pipeline.messages import Message, Setting, counted, series
from solvers.compilation import Floats, Indices

LEAST_SUBJECTS, MANY_SUBJECTS = 8, 20  # Fewer values are categories, unless the column's name says otherwise.
SELDOM, FEW_ROWS, MOST_ROWS = 1.5, 8, 20  # Per subject, on average.
MOST_UNEVEN = 3  # The size of a row's group, over the mean size. Ids are used about equally often.
MOST_BLANK = 0.02
ALIKE, VERY_ALIKE = 0.5, 0.8  # In the features.
RELATED, CLOSE, SAME = 0.4, 0.7, 0.98  # In the target.
SURE = 4.5  # Standard errors.
TRIMS = [(front, back) for front in range(3) for back in range(6) if front or back]
STEM_ROWS = 400
MOST_ASIDE = 400  # Of more columns that are no features, only those that are named as ids are looked at.


@dataclass(frozen=True, eq=False)
class Repeats:
    """One column's values, or their stems, as codes that keep their order. A blank is NaN."""

    column: str
    codes: Floats
    likeness: Likeness
    texts: Cells | None = None  # The distinct values, unless they are numbers.
    stem: tuple[int, int] | None = None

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
        if self.texts is None and self.likeness.of_target(beside, self.likeness.at_random).exceeds(CLOSE, SURE):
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

    def are_within(self, groups: np.ndarray) -> bool:
        """Whether no value occurs in two of these groups."""
        pairs = in_sequence(self.codes)
        same = pairs.where(self.codes[pairs.first] == self.codes[pairs.second])
        return bool((groups[same.first] == groups[same.second]).all())

    def described(self) -> str:
        parts = "" if not self.stem else ", apart from their numbering,"
        return f"Column {self.column!r} has{parts} {len(self.sizes):,} different values in {self.sizes.sum():,} rows"


def find_subjects(evidence: Evidence) -> Iterator[Finding]:
    settled = evidence.settled
    candidates, features = list(_candidates(evidence)), evidence.sample.layout.features
    subjects = [one for one in candidates if _names_subjects(evidence, one, is_settled=one.column in settled)]
    chosen = _most_telling(subjects)
    ids = {one.column for one in subjects if names.is_id(one.column)}
    if chosen and not evidence.config.cv.independent and not _is_panel(chosen, evidence.sample.times):
        yield from _kept_together(evidence, chosen)
        if evidence.sample.groups is None:
            ids.discard(chosen.column)  # The groups' column is no feature.
        elif not names.is_measurement(chosen.column) and not names.is_category(chosen.column):
            ids.add(chosen.column)
    if left_out := [name for name in features if name in ids - settled]:
        yield evidence.dropping(left_out, "identifiers")
    codes = []
    for one in candidates:
        if one.column not in features or one.column in settled or one.stem or one in subjects:
            continue
        if one.texts is None and names.is_category(one.column) and one.sizes.mean() >= 3 and len(one.sizes) > 2:
            codes.append(one.column)
        elif _is_doubtful(one) and not (chosen and chosen.are_within(one.codes)):
            _ask_what_it_names(evidence, one)
    if codes:
        yield Finding(
            f"The numbers in {series(list(map(repr, codes)))} were taken as codes of categories.",
            [evidence.adding("categorical", *map(evidence.reference, codes))],
        )


def _candidates(evidence: Evidence) -> Iterator[Repeats]:
    dataset, table, layout = evidence.dataset, evidence.table, evidence.sample.layout
    likeness, X = Likeness(evidence.sample), evidence.sample.X
    taken = {evidence.target, *(name for role, name in dataset.roles.items() if role not in ("row_id", "by", "groups"))}
    places = {name: at for at, name in enumerate(layout.features)} if isinstance(X, np.ndarray) else {}
    with_stems = evidence.config.dataset.stem is None
    for name in table.names:
        at: int | None = places.get(name)
        numbers: Floats | None
        if name in taken or dataset.left_out.get(name) in (DATES, "empty"):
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
            yield from _of_texts(name, table.keys(name, layout.notation), likeness, with_stems)


def _repeating(repeats: Repeats) -> Iterator[Repeats]:
    if 1 < len(repeats.sizes) < repeats.sizes.sum():
        yield repeats


def _of_texts(name: str, keys: Cells, likeness: Likeness, with_stems: bool) -> Iterator[Repeats]:
    codes, distinct = pd.factorize(keys)
    # Sorted, a stem's values are side by side, so that some of them show whether it repeats.
    some = np.sort(distinct)[:STEM_ROWS]
    seen = {len(set(stems.of(some, (0, 0))))}
    for trim in [(0, 0), *(TRIMS if with_stems and len(distinct) >= 2 * LEAST_SUBJECTS else ())]:
        if any(trim):
            found = stems.of(some, trim)
            count = len(set(found))
            if (
                "" in found[1:]
                or count in seen
                or (count > 0.85 * len(some) and not trim[0])
                or some[-1].count(" ") > 2
            ):
                continue
            seen.add(count)
        stemmed = stems.of(distinct, trim)
        merged, texts = pd.factorize(pd.Series(stemmed, dtype=object).mask(stemmed == "").to_numpy())
        values = np.where(merged < 0, np.nan, merged)[codes]
        yield from _repeating(Repeats(name, values, likeness, texts, trim if any(trim) else None))


def _names_subjects(evidence: Evidence, one: Repeats, *, is_settled: bool) -> bool:
    """The less its name and its form say, the more its values must show."""
    name, count, rows = one.column, len(one.sizes), one.sizes.mean()
    if one.blanks > len(one.codes) / 2 or names.is_time(name):
        return False
    if names.is_subject(name) and not one.stem and count > 2:
        return count >= LEAST_SUBJECTS or (one.are_even and (one.are_codes or one.features.exceeds(ALIKE, SURE)))
    is_feature, is_many = name in evidence.sample.layout.features, count >= MANY_SUBJECTS and rows <= MOST_ROWS
    if count < LEAST_SUBJECTS:
        return False
    if names.is_id(name) and not (one.stem or is_settled or names.is_category(name)):
        return is_many or one.features.exceeds(ALIKE, SURE) or one.target.exceeds(SAME, SURE)
    if not one.are_even:
        return False
    if rows < SELDOM:
        return one.features.exceeds(VERY_ALIKE, SURE) and one.target.exceeds(CLOSE, SURE - 1)
    if names.is_category(name) or names.is_measurement(name):
        return is_many and rows >= 2 and one.features.exceeds(VERY_ALIKE, SURE) and not one.has_order
    if is_feature and not one.are_codes:  # Words, such as the makes of cars, or people's names.
        is_pure = rows <= FEW_ROWS and not is_settled and one.target.exceeds(SAME, SURE)
        return not one.stem and is_many and (is_pure or one.features.exceeds(VERY_ALIKE, SURE))
    is_enough = rows <= MOST_ROWS or (one.texts is not None and one.target.exceeds(CLOSE, SURE))
    if one.features.exceeds(ALIKE if is_enough else VERY_ALIKE, SURE):
        return not one.has_order
    if (is_feature or one.texts is None) and not one.stem:
        return is_many and not is_settled and one.target.exceeds(SAME, SURE)
    return one.target.exceeds(RELATED, SURE - 1) and is_enough and (is_many or one.are_codes)


def _most_telling(subjects: list[Repeats]) -> Repeats | None:
    """The widest of those that are named as ids. Among the others, an age may be the same for several subjects."""

    def rank(one: Repeats) -> tuple[bool, bool, bool, int]:
        is_id = names.is_id(one.column) or one.stem is not None
        return is_id, not names.is_measurement(one.column), one.blanks == 0, len(one.sizes) * (-1 if is_id else 1)

    return max(subjects, key=rank, default=None)


def _kept_together(evidence: Evidence, chosen: Repeats) -> Iterator[Finding]:
    sample, name = evidence.sample, chosen.column
    settings = [Setting(GROUPS.key, evidence.reference(name))]
    if chosen.stem or chosen.blanks or _is_spelled_twice(evidence, chosen):
        settings.append(Setting("dataset.stem", list(chosen.stem or (0, 0))))
    confirm = Message("add ", settings[0], *(part for one in settings[1:] for part in (" and ", one)))
    if sample.groups is not None and evidence.dataset.roles.get("groups") != name:
        if _is_plain(chosen) and not chosen.are_within(sample.groups) and not _hold_their_groups(chosen, sample.groups):
            ask(
                f"{chosen.described()}, as the ids of subjects have, but the groups divide the rows that share one.",
                ("they are subjects", confirm + " in place of those groups"),
                ("they are not", INDEPENDENT),
            )
        return
    if sample.groups is not None and (chosen.are_within(sample.groups) or evidence.config.dataset.stem is not None):
        return
    if chosen.blanks > max(MOST_BLANK * len(sample), 3) and chosen.features.exceeds(ALIKE, SURE):
        ask(
            f"{chosen.described()}, as the ids of subjects have, but it is empty in {counted(chosen.blanks, 'row')}.",
            ("those rows may be of these subjects", "fill in their ids"),
            ("each is of a subject of its own", confirm),
        )
        return
    if names.is_measurement(name) and name in sample.layout.features:
        settings.append(evidence.adding("keep", evidence.reference(name)))
    if FOLD not in sample.tags:
        settings += evidence.at_most_folds(len(chosen.sizes) + chosen.blanks)
    what = "ids" if not chosen.stem else "stems of ids"
    yield Finding(
        f"Column {name!r} had {len(chosen.sizes):,} different {what} in {len(sample):,} rows, so the rows that share "
        "one were taken as one subject's and kept in one fold.",
        settings,
    )


def _is_panel(one: Repeats, times: Floats | None) -> bool:
    """With a time that the user has named, subjects that last throughout and change are the ones to forecast."""
    if times is None or one.target.exceeds(RELATED, SURE):
        return False
    spans = pd.Series(times).rank(pct=True).groupby(one.codes).agg(np.ptp)
    return bool(spans.median() > 0.5)


def _is_plain(one: Repeats) -> bool:
    return names.is_subject(one.column) or one.features.exceeds(ALIKE, SURE) or one.target.exceeds(SAME, SURE)


def _hold_their_groups(one: Repeats, groups: Indices) -> bool:
    """Whether each value holds whole groups, as a family or a site holds patients, and is not named as a subject."""
    return not names.is_subject(one.column) and Repeats("", groups.astype(float), one.likeness).are_within(one.codes)


def _is_spelled_twice(evidence: Evidence, one: Repeats) -> bool:
    return one.texts is not None and len(set(evidence.table.keys(one.column, evidence.sample.layout.notation))) > len(
        one.sizes
    )


def _is_doubtful(one: Repeats) -> bool:
    """Its values say much about the target, in no order. That is of use for known categories, and not for new ones."""
    name, rows = one.column, one.sizes.mean()
    if len(one.sizes) < LEAST_SUBJECTS or rows < 2 or not one.are_even or not one.are_codes:
        return False
    if names.is_category(name) or names.is_measurement(name) or names.is_time(name):
        return False
    # Text is taken as categories in any case, so it must show more.
    least = ALIKE if one.texts is None or rows <= FEW_ROWS else CLOSE
    return one.target.exceeds(least, SURE - (one.texts is not None)) and not one.has_order


def _ask_what_it_names(evidence: Evidence, one: Repeats) -> None:
    column = evidence.reference(one.column)
    readings = [
        ("they are categories that new rows will have too, such as sites", evidence.adding("categorical", column)),
        ("they name subjects, and new rows will be of others", Setting(GROUPS.key, column)),
        ("it is a measurement", evidence.adding("keep", column)),
    ]
    ask(
        f"{one.described()}. Rows that share one have much the same target, but their order says little.",
        *readings[: 3 if one.texts is None else 2],
    )
