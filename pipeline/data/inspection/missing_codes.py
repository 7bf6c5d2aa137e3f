"""Numbers such as -999, which stand for no value."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np
from scipy import sparse

from pipeline.config import Config, DatasetConfig
from pipeline.data.cells import POINT, text_of
from pipeline.data.dataset import Dataset
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.questions import ask
from pipeline.data.sample import Numbers, Sample
from pipeline.errors import UserError, listed
from pipeline.objects import Sets
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting, counted, listing, series

# Hardly ever measured: 999, -99, 9998, -888, 999.9, and the ends of a 16-bit or 32-bit number.
CLASSIC = re.compile(r"-?(99+[6-9]|888+|777+|99+\.9+|32767)|-(9[6-9]|88|77|32768)|-?214748364[78]|65535")
NINES = re.compile(r"9|9[7-9]|88|77|-[7-9]|-?9\.9+")  # What questionnaires use beside short scales.
ROUND = re.compile(r"-[1-9]0*|[1-9]00+|-?[1-9]e\+\d+")
MOST_CODES = 4  # At one end of a column, as in -9, -8 and -7.
WIDE, SHARE_OF_WIDE = 50, 0.05  # Among many columns of counts, one has a stray 9 by chance.
MOST_COLUMNS = 2000  # Of more, only so many are searched for codes other than the classic ones.
Facts = tuple[int, float, float]  # A code's count, and the range of the other values.


def missing_codes(evidence: Evidence) -> Iterator[Finding]:
    settings = evidence.config.dataset
    settled = {POINT.number(str(one)) for key in (settings.missing, settings.not_missing) for one in listed(key)}
    found: dict[float, dict[str, Facts]] = defaultdict(dict)
    for name, values in _ends_in_codes(evidence):
        for code, facts in _codes(values, settled):
            found[code][name] = facts
    width = min(len(evidence.sample.layout.features), MOST_COLUMNS)
    for code, places in list(found.items()):
        by_chance = width > WIDE and len(places) < SHARE_OF_WIDE * width and evidence.target not in places
        if by_chance and not CLASSIC.fullmatch(_written(code)):
            del found[code]
    if not found:
        return
    codes, entries, sentences = [_as_setting(code) for code in sorted(found)], list[int | float | str](), []
    for code, places in sorted(found.items()):
        name, (count, low, high) = next(iter(places.items()))
        elsewhere = {one: is_real for one, is_real in _holders(evidence, code, found) if one not in places}
        real, others = [one for one in elsewhere if elsewhere[one]], list(places)[1:]
        sentences.append(
            f"Column {name!r} has {_written(code)} in {counted(count, 'row')}, far from its other values "
            f"({low:g} to {high:g})." + (f" It is also in {listing(others, 5)}." if others else "")
        )
        if real:
            sentences.append(f"In {listing(real, 5)} it looks like a real value.")
            entries += [f"{one}={_as_setting(code)}" for one in [*places, *elsewhere] if one not in real]
        else:
            entries.append(_as_setting(code))
    subject = series([_written(code) for code in sorted(found)])
    means, is_real = ("means", "it is a real value") if len(found) == 1 else ("mean", "they are real values")
    missing = evidence.adding("missing", *entries)
    ask(
        " ".join(sentences),
        (f'{subject} {means} "no value"', missing),
        (is_real, evidence.adding("not_missing", *codes)),
    )
    yield Finding(f"{subject} {means} no value.", [missing])


def markers_in_sparse_rows(evidence: Evidence) -> None:
    """Sparse rows have no place for a missing value, so a marker among them would be taken for a number."""
    X, given = evidence.sample.X, evidence.config.dataset.missing
    if given is None or not (sparse.issparse(X) or evidence.sample.layout.first_index is not None):
        return
    values = sparse.csr_array(X).data
    for marker in listed(given):
        if (number := POINT.number(str(marker))) and (count := int((values == number).sum())):
            raise UserError(
                Setting("dataset.missing"),
                f" does not apply to sparse or numbered features, and these hold {marker} in {counted(count, 'cell')}. "
                "Give the data as a table with a column for each feature. If it marks only missing labels, write ",
                Setting("dataset.missing", [f"{evidence.target}={marker}"]),
                ".",
            )


def ask_about_test_rows(test: Sample) -> None:
    """For rows that a finished model is scored on. Their layout has the markers that the user has named."""
    notation = test.layout.notation
    settings = DatasetConfig(missing=list(notation.missing), not_missing=list(notation.not_missing))
    list(missing_codes(Evidence(Dataset("", test, np.arange(len(test))), Config(settings))))


def _ends_in_codes(evidence: Evidence) -> Iterator[tuple[str, Floats]]:
    """The target, and the numeric features whose least or greatest value could be a code. Test rows count too."""
    sample = evidence.sample
    parts = [sample] if evidence.dataset.test is None else [sample, evidence.dataset.test]
    if isinstance(sample.target, Numbers):
        yield evidence.target, np.concatenate([part.y for part in parts])
    elif evidence.dataset.table is not None:
        labels, are_words = POINT.numbers(evidence.table.keys(evidence.target, sample.layout.notation))
        if not are_words.any():
            yield evidence.target, labels
    if evidence.columns is None and not isinstance(sample.X, Sets):
        return
    blocks = [part.X.points if isinstance(part.X, Sets) else part.X for part in parts]
    ends = np.array([end.reduce(block, axis=0) for block in blocks for end in (np.fmin, np.fmax)])
    codes = [value for value in np.unique(ends).tolist() if _could_be_code(value)]
    searched = np.isin(ends, [code for code in codes if CLASSIC.fullmatch(_written(code))]).sum(axis=0) > 0
    searched[np.linspace(0, len(searched) - 1, MOST_COLUMNS).astype(int)] = True
    for at in np.flatnonzero(searched & np.isin(ends, codes).any(axis=0)).tolist():
        if (name := sample.layout.features[at]) not in sample.layout.categories:
            yield name, np.concatenate([block[:, at] for block in blocks])


def _holders(evidence: Evidence, code: float, codes: Collection[float]) -> Iterator[tuple[str, bool]]:
    """Each column that has this number, ids and labels too, and whether it lies near that column's other values."""
    for name, values in _columns_with(evidence, code):
        rest = values[~np.isnan(values) & ~np.isin(values, list(codes))]
        low, high = (rest.min(), rest.max()) if len(rest) else (code, code)
        is_far = 0 < high - low <= max(low - code, code - high) or (code < 0 <= low and high > low)
        yield name, not is_far


def _columns_with(evidence: Evidence, code: float) -> Iterator[tuple[str, Floats]]:
    sample, table, layout = evidence.sample, evidence.dataset.table, evidence.sample.layout
    parts = [sample] if evidence.dataset.test is None else [sample, evidence.dataset.test]
    words = {**layout.categories, evidence.target: sample.names}
    columns = {name: POINT.numbers(np.array(keys, dtype=object))[0] for name, keys in words.items()}
    if isinstance(sample.target, Numbers):
        columns[evidence.target] = np.concatenate([part.y for part in parts])
    if evidence.columns is not None or isinstance(sample.X, Sets):
        blocks = [part.X.points if isinstance(part.X, Sets) else part.X for part in parts]
        for at in np.flatnonzero(np.any([(block == code).any(axis=0) for block in blocks], axis=0)).tolist():
            columns.setdefault(layout.features[at], np.concatenate([block[:, at] for block in blocks]))
    if table is not None:
        known = {*layout.features, *columns}
        aside = [name for name in table.names if name not in known]
        columns |= dict(zip(aside, table.numbers(aside, layout.notation)[0], strict=True))
    return ((name, values) for name, values in columns.items() if code in values)


def _codes(column: Floats, settled: set[float | None]) -> Iterator[tuple[float, Facts]]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    low, high = (len(list(_leading_codes(values[::step]))) for step in (1, -1))
    # The widest reading first, since a code at one end hides how far the one at the other end is.
    for start, stop in ((start, len(values) - cut) for start in range(low, -1, -1) for cut in range(high, -1, -1)):
        rest, outside = slice(start, stop), [*range(start), *range(stop, len(values))]
        if stop - start > 1 and all(_is_far(values[at], counts[at], values[rest], counts[rest]) for at in outside):
            for at in outside:
                if values[at] not in settled:
                    yield float(values[at]), (int(counts[at]), values[start], values[stop - 1])
            return


def _leading_codes(values: Floats) -> Iterator[float]:
    for value in values[:MOST_CODES].tolist():
        if not _could_be_code(value):
            return
        yield value


@lru_cache(maxsize=256)
def _could_be_code(value: float) -> bool:
    return any(pattern.fullmatch(_written(value)) for pattern in (CLASSIC, NINES, ROUND))


def _is_far(code: float, count: int, values: Floats, counts: Indices) -> bool:
    low, high, text = float(values[0]), float(values[-1]), _written(code)
    gap = max(low - code, code - high) / (high - low)  # In ranges of the other values.
    # A long tail has wide gaps of its own, and is often capped at a round value.
    mean = values @ counts / counts.sum()
    in_tail = (mean - low if code > high else high - mean) < 0.2 * (high - low)
    lone_negative = code < 0 <= low
    if CLASSIC.fullmatch(text):
        return bool(lone_negative or gap >= (5 if in_tail or count == 1 else 1))
    if count < 2 or 0 < code < low:
        return False
    if NINES.fullmatch(text):
        if 0 < code < 1.5 * high:  # Years such as 95, 96 and 97.
            return False
        is_common = count >= max(3, counts.sum() / 200)
        return bool((lone_negative and is_common) or gap >= (5 if in_tail else 1) * (1 if is_common else 3))
    if lone_negative:
        return bool(gap >= (0.5 if len(values) >= 10 else 5))
    return bool(len(values) >= 10 and gap >= (20 if in_tail else 5))


def _written(value: float) -> str:
    """Without the digits that single precision adds."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e10 else f"{value:.7g}"


def _as_setting(code: float) -> int | float | str:
    if code % 1 == 0 and abs(code) < 1e10:
        return int(code)
    return code if float(f"{code:g}") == code else text_of(code)
