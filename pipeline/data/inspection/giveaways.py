"""Columns that were made from the target, or filled in once it was known."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import hypergeom, rankdata

from pipeline.data.cells import Mask
from pipeline.data.inspection.evidence import GROUPS, Evidence
from pipeline.data.questions import Reading, ask
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Message, listing

MOST_ROWS, BLOCK_CELLS = 5000, 2_000_000
SLIPS = 0.02  # The share of rows in which a copy may differ, as after corrections to one of the two.
CHANCE = 1e-3  # That any column of the table fits so well by luck.
FEW_CLASSES, NOTABLE_SHARE = 3, 0.2  # Among more classes, a small one often has a sign of its own.
FEWEST_ROWS, FEWEST_VALUES, MOST_BANDS = 20, 8, 10
MOST_SHOWN, MOST_SUSPECTS = 3, 30


def of_classes(evidence: Evidence) -> None:
    found = _found(evidence, _giving_classes_away)
    if subjects := next((name for name in found if _may_name_subjects(evidence, name)), None):
        _ask(evidence, {subjects: found.pop(subjects)}, _as_groups(evidence, subjects))
    if found:
        _ask(evidence, found)


def of_numbers(evidence: Evidence) -> None:
    if found := _found(evidence, _giving_numbers_away):
        _ask(evidence, found)


def _found(evidence: Evidence, find: Callable[[Evidence], Iterator[tuple[int, str]]]) -> dict[str, str]:
    """By column: how it gives the target away."""
    if evidence.columns is None:
        return {}
    features, kept = evidence.sample.layout.features, evidence.kept
    return {features[at]: how for at, how in sorted(find(evidence)) if features[at] not in kept}


def _values(evidence: Evidence, name: str) -> Floats:
    return np.asarray(evidence.sample.X[:, evidence.sample.layout.features.index(name)])


def _may_name_subjects(evidence: Evidence, name: str) -> bool:
    """With several values for each class, as three treated mice and three controls are."""
    sample, categories = evidence.sample, evidence.sample.layout.categories.get(name, [""])
    if "" in categories or len(categories) < 2 * len(sample.classes):
        return False
    commonest = pd.crosstab(_values(evidence, name), sample.y).to_numpy().argmax(axis=1)
    return bool(np.bincount(commonest, minlength=len(sample.classes)).min() > 1)


def _as_groups(evidence: Evidence, name: str) -> Reading:
    count = len(evidence.sample.layout.categories[name])
    answer = Message("add ", replace(GROUPS, value=evidence.reference(name)))
    for folds in evidence.at_most_folds(count):
        answer += Message(" and ", folds)
    return f"its {count} values name subjects, such as animals, and new rows will be of others", answer


def _ask(evidence: Evidence, found: dict[str, str], *first: Reading) -> None:
    facts = [f"Column {name!r} {how}." for name, how in list(found.items())[:MOST_SHOWN]]
    if rest := list(found)[MOST_SHOWN:]:
        facts.append(f"The like holds for {listing(rest, 5)}.")
    noun = evidence.sample.target.noun
    columns, it_is = list(map(evidence.reference, found)), "it is" if len(found) == 1 else "they are"
    ask(
        " ".join(facts),
        *first,
        (f"{it_is} derived from the {noun}, or known only afterwards", evidence.adding("drop", *columns)),
        (f"{it_is} known when you predict", evidence.adding("keep", *columns)),
    )


def _blocks(evidence: Evidence, rows: Indices) -> Iterator[tuple[range, Floats, Mask]]:
    """Some columns at a time, with NaN for a missing category too, and which of them are categories."""
    X, layout, step = evidence.sample.X, evidence.sample.layout, max(1, BLOCK_CELLS // len(rows))
    for start in range(0, X.shape[1], step):
        places = range(start, min(start + step, X.shape[1]))
        block, is_category = X[rows, start : places.stop], np.isin(places, layout.categorical)
        for at in np.flatnonzero(is_category):
            if "" in (categories := layout.categories[layout.features[start + at]]):
                block[block[:, at] == categories.index(""), at] = np.nan
        yield places, block, is_category


def _giving_classes_away(evidence: Evidence) -> Iterator[tuple[int, str]]:
    sample = evidence.sample
    if len(sample.classes) < 2:
        return
    # The same number from each class, so that a rare one is not lost.
    shuffled = pd.Series(sample.y).sample(frac=1, random_state=0)
    rows = np.sort(shuffled.groupby(shuffled).head(MOST_ROWS // len(sample.classes)).index.to_numpy())
    y, chance = sample.y[rows], CHANCE / sample.X.shape[1]
    members = np.eye(len(sample.classes), dtype=np.float32)[y].T
    sizes = np.bincount(y)[:, None]
    signs: dict[int, tuple[int, str]] = {}  # The columns that single out a class.
    for places, block, is_category in _blocks(evidence, rows):
        blank = np.isnan(block)
        empty = blank | ((block == 0) & ~is_category)
        # An empty cell records that something was not done, so it is telling even if part of the class has it too.
        for mask, words, least in (
            (~blank, "filled", 0.5),
            (blank, "blank", 1 - SLIPS),
            (empty, "0", 1 - SLIPS),
            (~empty, "other than 0", 1 - SLIPS),
        ):
            inside = members @ mask
            outside = inside.sum(axis=0) - inside
            fits = (inside >= least * sizes) & (outside <= SLIPS * np.minimum(inside, len(y) - sizes))
            for code, at in np.argwhere(fits).tolist():
                luck = hypergeom.sf(inside[code, at] - 1, len(y), sizes[code, 0], mask[:, at].sum())
                if luck * len(sizes) < chance:
                    signs.setdefault(places[at], (code, f"is {words} for class {sample.names[code]!r} alone"))
        for at in np.flatnonzero(is_category | (_explained(block, members) > 0.5)).tolist():
            values = block[:, at]
            levels = len(np.unique(values[~blank[:, at]]))
            if (is_category[at] or levels <= len(sizes)) and _recodes(values, y, chance):
                signs.pop(places[at], None)
                yield places[at], "is the label under other names: each of its values belongs to one class"
            elif 1 < levels < len(sizes) and places[at] not in signs and _merges(values, y, chance):
                yield places[at], "is the label with some classes merged: each class has one value of it"
    singled_out = np.isin(sample.y, [code for code, _ in signs.values()])
    if len(sizes) <= FEW_CLASSES or singled_out.mean() >= NOTABLE_SHARE:
        yield from ((at, how) for at, (_, how) in signs.items())


def _explained(block: Floats, members: Floats) -> Floats:
    """The share of each column's variance that lies between the classes."""
    centred, counts = _centred(block), np.maximum(members @ ~np.isnan(block), 1)
    return np.asarray(((members @ centred) ** 2 / counts).sum(axis=0))


def _centred(block: Floats) -> Floats:
    """Each column with a sum of 0 and a length of 1, and 0 where it has no value."""
    filled = ~np.isnan(block)
    block = np.nan_to_num(block)
    block = block / np.maximum(np.abs(block).max(axis=0), 1e-300)  # Or squares could overflow.
    centred = (block - block.sum(axis=0) / np.maximum(filled.sum(axis=0), 1)) * filled
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _merges(values: Floats, y: Indices, chance: float) -> bool:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.bincount(codes).max() <= (1 - NOTABLE_SHARE) * len(y) and _recodes(y.astype(float), codes, chance)


def _recodes(values: Floats, y: Indices, chance: float) -> bool:
    filled = ~np.isnan(values)
    if 2 * filled.sum() < len(y):
        return False
    codes, y = pd.factorize(values[filled])[0], y[filled]
    table = np.zeros((codes.max() + 1, y.max() + 1))
    np.add.at(table, (codes, y), 1)
    sizes = table.sum(axis=0)
    wrong = len(y) - table.max(axis=1).sum()
    # With many values for each class, it names subjects or batches.
    if wrong > SLIPS * (len(y) - sizes.max()) or len(table) > 3 * np.count_nonzero(sizes):
        return False
    return bool(len(table) * np.log(len(sizes)) + wrong * np.log(len(y)) - _log_orders(sizes) < np.log(chance))


def _log_orders(counts: Floats) -> float:
    """The logarithm of the number of ways to arrange things of several kinds."""
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())


def _giving_numbers_away(evidence: Evidence) -> Iterator[tuple[int, str]]:
    sample = evidence.sample
    if sample.X.shape[1] < 2 or len(sample) < FEWEST_ROWS:  # A lone feature is meant to give the target.
        return
    rows = np.sort(np.random.default_rng(0).permutation(len(sample))[:MOST_ROWS])
    y = sample.y[rows]
    scales = _centred(np.column_stack([y, rankdata(y)]))
    for places, block, is_category in _blocks(evidence, rows):
        suspects = np.argsort(-np.abs(scales.T @ _centred(block)).max(axis=0))[:MOST_SUSPECTS]
        for at in np.union1d(suspects, np.flatnonzero(is_category)).tolist():
            filled = ~np.isnan(block[:, at])
            if filled.sum() < max(FEWEST_ROWS, len(y) / 4):
                continue
            values, targets = block[filled, at], y[filled]
            if not is_category[at] and _is_transform(values, targets):
                yield places[at], "is the target on another scale, such as another unit or its logarithm"
            elif _are_bands(values, targets, CHANCE / sample.X.shape[1]):
                yield places[at], "is the target cut into bands"


def _is_transform(values: Floats, y: Floats) -> bool:
    """Rounding either of them makes ties, but never changes an order."""
    levels, targets = len(np.unique(values)), len(np.unique(y))
    if min(levels, targets) < FEWEST_VALUES or levels <= MOST_BANDS < targets:  # A few doses may have the same order.
        return False
    correlation = np.corrcoef(rankdata(values), rankdata(y))[0, 1]
    values = values * np.sign(correlation)
    falls = np.count_nonzero(np.diff(values[np.lexsort((values, y))]) < 0)
    if abs(correlation) < 0.95 or falls > SLIPS * min(levels, targets):
        return False
    if (np.diff(y) >= 0).all() or (np.diff(y) <= 0).all():  # Any two things that grow from year to year agree in order.
        return any(abs(np.corrcoef(a, b)[0, 1]) > 0.99999 for a in _scales(np.abs(values)) for b in _scales(y))
    return True


def _scales(values: Floats) -> list[Floats]:
    return [values, np.log(values), np.log1p(values)] if values.min() > 0 else [values, np.log1p(values - values.min())]


def _are_bands(values: Floats, y: Floats, chance: float) -> bool:
    if not 1 < len(np.unique(values)) <= MOST_BANDS:
        return False
    bands = pd.Series(y).groupby(values).agg(["min", "max", "nunique"]).sort_values("min")
    gaps = bands["min"].to_numpy()[1:] - bands["max"].to_numpy()[:-1]
    if (gaps <= 0).any():
        return False
    # A cut leaves no gap. Kinds of things that differ in size, such as species, do.
    is_cut = gaps.max() <= 3 * np.diff(np.unique(y)).mean()
    return bool(is_cut and gammaln(len(bands) + 1) - _log_orders(bands["nunique"].to_numpy()) < np.log(chance))
