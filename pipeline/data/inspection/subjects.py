"""Columns whose values repeat because they name something: a subject, whose rows share a fold, or a category.

Rows with one subject's id are alike, while rows with neighbouring ids are not. A measurement has no such step.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.data import names
from pipeline.data.inspection.evidence import GROUPS, INDEPENDENT, Evidence, Finding
from pipeline.data.inspection.likeness import SURE, Likeness
from pipeline.data.inspection.repeats import (
    ALIKE,
    CLOSE,
    FEW_ROWS,
    LEAST_SUBJECTS,
    MANY_SUBJECTS,
    MOST_ROWS,
    RELATED,
    SAME,
    SELDOM,
    VERY_ALIKE,
    Repeats,
    of_texts,
    repeats_in,
)
from pipeline.data.questions import ask
from pipeline.data.stems import WHOLE
from pipeline.data.tags import FOLD
from pipeline.support.arrays import Floats
from pipeline.support.messages import Message, Setting, counted, series

MOST_BLANK = 0.02
MOST_PARTNERS = 10


def find_subjects(evidence: Evidence) -> Iterator[Finding]:
    sample, settled, likeness = evidence.sample, evidence.settled, Likeness(evidence.sample)
    candidates, features = list(repeats_in(evidence, likeness)), sample.layout.features
    subjects = [one for one in candidates if _names_subjects(evidence, one, is_settled=one.column in settled)]
    ids, chosen = {one.column for one in subjects if names.is_id(one.column)}, None
    if not evidence.config.cv.independent:
        if not any(map(_is_plain, subjects)) and sample.groups is None:
            _ask_about_gaps(evidence, likeness)
            subjects = [*_numbered_within(candidates), *_measured_once(evidence, likeness)][:1] or subjects
        chosen = _most_telling(evidence, subjects) if subjects else None
    if chosen and not _is_panel(chosen, sample.times):
        yield from _kept_together(evidence, chosen)
        if sample.groups is None:
            ids.discard(chosen.column)  # The groups' column is no feature.
        elif not _is_measured(chosen) and not names.is_category(chosen.column):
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
    if not one.are_even or (is_settled and not names.is_id(name)):
        return False
    if is_feature and not is_many and not one.stem and not names.is_id(name):
        return False  # It is asked about, since a few kinds of aircraft look just like a few subjects.
    if rows < SELDOM:
        return one.features.exceeds(VERY_ALIKE, SURE) and one.target.exceeds(CLOSE, SURE - 1)
    if names.is_category(name) or names.is_measurement(name):
        return is_many and rows >= 2 and one.features.exceeds(VERY_ALIKE, SURE) and not one.has_order
    if is_feature and not one.are_codes:  # Words, such as the makes of cars, or people's names.
        is_pure = rows <= FEW_ROWS and one.target.exceeds(SAME, SURE)
        return not one.stem and is_many and (is_pure or one.features.exceeds(VERY_ALIKE, SURE))
    is_enough = rows <= MOST_ROWS or (one.texts is not None and one.target.exceeds(CLOSE, SURE))
    if one.features.exceeds(ALIKE if is_enough else VERY_ALIKE, SURE):
        return not one.has_order
    if (is_feature or one.texts is None) and not one.stem:
        return is_many and not is_settled and one.target.exceeds(SAME, SURE)
    return one.target.exceeds(RELATED, SURE - 1) and is_enough and (is_many or one.are_codes)


def _numbered_within(candidates: list[Repeats]) -> Iterator[Repeats]:
    """Ids that start again in each centre or arm. To keep the rows of one number together keeps each subject's so."""
    few = [one for one in candidates if not one.stem and not one.blanks and len(one.sizes) <= MANY_SUBJECTS * 2]
    for one in (one for one in few if names.is_numbering(one.column) and len(one.sizes) > 2 and one.are_even):
        for other in [other for other in few if other is not one][:MOST_PARTNERS]:
            codes, pairs = pd.MultiIndex.from_arrays([one.codes, other.codes]).factorize()
            both = Repeats(one.column, codes.astype(float), one.likeness, np.asarray(pairs))
            is_related = both.sizes.mean() >= 2 and both.target.exceeds(max(RELATED, other.target.size + 0.2), SURE)
            if is_related and both.features.exceeds(max(VERY_ALIKE, other.features.size + 0.3), SURE):
                yield one
                return


def _measured_once(evidence: Evidence, likeness: Likeness) -> Iterator[Repeats]:
    """A join repeats a subject's measurements and label on a row for each drug or test. The finest then names it."""
    X, layout = evidence.columns, evidence.sample.layout
    if X is None or len(likeness.columns) < 5:
        return
    levels = pd.DataFrame(likeness.values(likeness.at_random.first)).nunique()
    at = likeness.columns[levels.argmax()]
    one = Repeats(layout.features[at], X[:, at], likeness)
    is_fine = len(one.sizes) >= MANY_SUBJECTS and one.sizes.mean() >= SELDOM and (X[:, at] % 1 > 0).any()
    if is_fine and one.share_equal >= ALIKE and one.target.exceeds(CLOSE, SURE):
        yield one


def _ask_about_gaps(evidence: Evidence, likeness: Likeness) -> None:
    """In a spreadsheet, an id is often written on its subject's first row alone."""
    for name in filter(names.is_id, evidence.table.names):
        keys = pd.Series(evidence.table.keys(name, evidence.sample.layout.notation))
        if name != evidence.target and keys[0] and (gaps := int((keys == "").sum())) >= len(keys) / 3:
            filled = of_texts(name, keys.mask(keys == "").ffill().to_numpy(), likeness)
            if any(one.features.exceeds(ALIKE, SURE) for one in filled):
                ask(
                    f"Column {name!r} is empty in {gaps:,} rows, which are much like the rows above them.",
                    ("they are of the same subject", "fill in the id on every row"),
                    ("they are not", INDEPENDENT),
                )


def _most_telling(evidence: Evidence, subjects: list[Repeats]) -> Repeats:
    """The one that shows most, or else the widest that holds it whole, as a family does its members."""

    def is_id(one: Repeats) -> bool:
        return names.is_id(one.column) or one.stem is not None

    def rank(one: Repeats) -> tuple[float, ...]:
        shown = round(one.features.size + one.target.size, 1)
        return names.is_subject(one.column), _is_plain(one), not _is_measured(one), is_id(one), shown, len(one.sizes)

    core = max(subjects, key=rank)
    ids = [one for one in subjects if is_id(one) and _is_plain(one)]
    wider = [one for one in ids if one.blanks <= core.blanks and core.are_within(np.nan_to_num(one.codes, nan=-1))]
    chosen = min([core, *wider], key=lambda one: len(one.sizes))
    crossed = [one for one in ids if one.column != chosen.column and not one.are_within(chosen.codes)]
    rival = next((one for one in crossed if names.is_subject(one.column) == names.is_subject(core.column)), None)
    if rival and rival.features.exceeds(ALIKE, SURE) and evidence.sample.groups is None and not rival.stem:
        ask(
            f"Rows that share a {chosen.column!r} are alike, as are those that share a {rival.column!r}. No folds keep "
            "both whole.",
            *(
                (f"new rows will have a new {one.column!r}", Setting(GROUPS.key, evidence.reference(one.column)))
                for one in (chosen, rival)
            ),
        )
    return chosen


def _is_measured(one: Repeats) -> bool:
    """Then it stays a feature."""
    return names.is_measurement(one.column) or bool((one.codes % 1 > 0).any())


def _kept_together(evidence: Evidence, chosen: Repeats) -> Iterator[Finding]:
    sample, name = evidence.sample, chosen.column
    settings = [Setting(GROUPS.key, evidence.reference(name))]
    if chosen.stem or chosen.blanks or _is_spelled_twice(evidence, chosen):
        settings.append(Setting("dataset.stem", list(chosen.stem or WHOLE)))
    confirm = Message("add ", settings[0], *(part for one in settings[1:] for part in (" and ", one)))
    if sample.groups is not None and evidence.dataset.roles.get("groups") != name:
        if _is_plain(chosen) and not chosen.are_within(sample.groups) and not _is_outranked(evidence, chosen):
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
    if _is_measured(chosen) and name in sample.layout.features:
        settings.append(evidence.adding("keep", evidence.reference(name)))
    if FOLD not in sample.tags:
        settings += evidence.at_most_folds(len(chosen.sizes) + chosen.blanks)
    what = f"stems of ids (as in {chosen.example})" if chosen.stem else "values" if _is_measured(chosen) else "ids"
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


def _is_outranked(evidence: Evidence, one: Repeats) -> bool:
    """By the user's groups: they are subjects too, or its values hold them whole, as a site holds patients."""
    assert evidence.sample.groups is not None
    groups = Repeats(
        evidence.dataset.roles.get("groups", ""), evidence.sample.groups.astype(float), one.likeness, np.empty(0)
    )
    if names.is_subject(one.column):
        return names.is_subject(groups.column) and _is_plain(groups) and not groups.are_within(one.codes)
    return groups.are_within(one.codes) or names.is_subject(groups.column) or groups.features.exceeds(ALIKE, SURE)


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
    is_alike = one.features.exceeds(ALIKE if rows <= MOST_ROWS else VERY_ALIKE, SURE) and one.target.exceeds(
        RELATED / 2, 2
    )
    return (is_alike or one.target.exceeds(least, SURE - (one.texts is not None))) and not one.has_order


def _ask_what_it_names(evidence: Evidence, one: Repeats) -> None:
    column = evidence.reference(one.column)
    readings = [
        ("they are categories that new rows will have too, such as sites", evidence.adding("categorical", column)),
        ("they name subjects, and new rows will be of others", Setting(GROUPS.key, column)),
        ("it is a measurement", evidence.adding("keep", column)),
    ]
    ask(
        f"{one.described()}. Rows that share one have much the same target, whatever the order of the values.",
        *readings[: 3 if one.texts is None else 2],
    )
