"""What a model's training columns were like, so that it can tell when new rows are unlike them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from pipeline.data.cells import Mask
from pipeline.data.encoding import Surprises, all_missing, never_seen
from pipeline.data.layout import UNSEEN, Layout
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.objects import VECTORS, Sets, rows_of
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import counted, listing, significant

MAX_SPARSE_COLUMNS = 1000
BLOCK_CELLS = 1 << 22
PREFIX = "training_"  # Of its arrays in a saved model.
# A value is far out if it lies beyond an extreme by so many times that extreme's distance from the median. Among many
# columns, a few have long tails that the training rows did not show.
REACH, WIDE_REACH, WIDE = 1.5, 6.0, 100
SHRUNK = 3  # By this factor, a column that stays well above 0 may fall below its least value.
MISSING_JUMP = 0.2
LEAST_MOVED = 5  # Rows, to warn of values that are outside the range but not far out.
RARE = 1e-3  # How seldom chance may cause a warning about the shares of missing or outlying values.
LEAST_MISFITS = 3  # Rows. Fewer may be unusual cases, and say nothing of their column.
MARGIN = 0.1  # Of the range. A column that stays this close to it, as next year does, is not refused.
MOST_UNUSUAL = 0.05  # Of rows like the training rows. With few of those, a model's limit can be that far off.
MAX_NAMED = 3
NOTABLE_SHIFT = 0.2  # Cohen's "small".


class Shift(NamedTuple):
    column: str
    size: float  # The standardised difference.
    what: str
    training: str
    new: str


@dataclass(frozen=True, eq=False)
class Profile:
    """An entry per column, which is NaN if it has no value. Weights play no part."""

    rows: Floats
    missing: Floats  # A share.
    low: Floats
    median: Floats
    high: Floats
    mean: Floats
    sd: Floats
    shares: Floats  # Of each category, column after column.

    @classmethod
    def of(cls, sample: Sample) -> Self | None:
        """None for data without columns, and for wide sparse data, most of whose columns are nearly always 0."""
        X, layout = rows_of(sample.X).coordinates, sample.layout
        too_wide = sparse.issparse(X) and X.shape[1] > MAX_SPARSE_COLUMNS
        if layout.kind not in (VECTORS, Sets.kind) or too_wide or not layout.first_object:
            return None
        step = max(1, BLOCK_CELLS // X.shape[0])
        parts = [_summary(dense(X[:, start : start + step])) for start in range(0, X.shape[1], step)]
        shares = [_category_shares(X, layout, column)[1:] for column in layout.categorical]
        arrays = [np.array(float(X.shape[0])), *np.hstack(parts), np.concatenate([np.empty(0), *shares])]
        return cls(*arrays)

    def arrays(self) -> dict[str, Floats]:
        return {PREFIX + one.name: getattr(self, one.name) for one in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], layout: Layout) -> Self | None:
        if f"{PREFIX}rows" not in arrays:
            return None
        profile = cls(*(arrays[PREFIX + one.name] for one in fields(cls)))
        if len(profile.low) != len(layout.features) or len(profile.shares) != sum(map(len, layout.categories.values())):
            raise ValueError("the summary of the training rows has other columns")
        return profile

    def categories(self, layout: Layout, column: int) -> Floats:
        sizes = [len(layout.categories[layout.features[at]]) for at in layout.categorical if at <= column]
        return self.shares[sum(sizes[:-1]) : sum(sizes)]

    def shifts(self, new: Sample) -> list[Shift]:
        """The columns that differ notably, and by more than chance. The most different comes first."""
        layout, other = new.layout, Profile.of(new)
        if other is None:
            return []
        X, found = rows_of(new.X).coordinates, []
        by_chance = -special.ndtri(0.025 / len(layout.required))
        for column in np.flatnonzero(layout.is_required_value).tolist():
            clear = [
                shift
                for shift, old, new in self._ways_to_differ(other, X, layout, column)
                if shift.size > max(by_chance * np.sqrt(1 / old + 1 / new), NOTABLE_SHIFT)
            ]
            found += [max(clear, key=lambda shift: shift.size)] if clear else []
        return sorted(found, key=lambda one: -one.size)

    def _ways_to_differ(
        self, other: "Profile", X: Any, layout: Layout, column: int
    ) -> Iterator[tuple[Shift, Any, Any]]:
        """Each with the numbers of rows behind it. A category's share is among the rows that have a value."""
        name, gaps = layout.features[column], (self.missing[column], other.missing[column])
        if name in layout.categories:
            keys = [None, *layout.categories[name]]
            shares = np.array([np.append(0, self.categories(layout, column)), _category_shares(X, layout, column)])
            gaps = tuple(shares[:, keys.index("")]) if "" in keys else (0.0, 0.0)
        yield _of_shares(name, "share missing", *gaps), self.rows, other.rows
        if max(gaps) == 1:
            return
        known = self.rows * (1 - gaps[0]), other.rows * (1 - gaps[1])
        if name in layout.categories:
            for key, (old, new) in zip(keys, shares.T / (1 - np.array(gaps)), strict=True):
                if key != "":
                    title = f"share of {key!r}" if key else "share of unseen values"
                    yield _of_shares(name, title, min(old, 1), min(new, 1)), *known
        elif np.isfinite(means := [self.mean[column], other.mean[column]]).all():
            size = _standardised(means[1] - means[0], self.sd[column] ** 2, other.sd[column] ** 2)
            yield Shift(name, size, "mean", *map(significant, means)), *known


@np.errstate(invalid="ignore", over="ignore")
def _summary(X: Floats) -> Floats:
    """[statistic, column], as a `Profile` lists them. pandas would take as long as a small fit."""
    columns = np.ascontiguousarray(X.T, np.float64)
    missing, ordered = np.isnan(columns), np.sort(columns, axis=1)  # NaN comes last.
    count, each = len(X) - missing.sum(axis=1), np.arange(len(columns))
    below, above, high = (ordered[each, place] for place in ((count - 1) // 2, count // 2, count - 1))
    median = np.where(count % 2, below, (below + above) / 2)
    mean = np.where(missing, 0, columns).sum(axis=1) / count
    sd = np.sqrt((np.where(missing, 0, columns - mean[:, None]) ** 2).sum(axis=1) / count)
    return np.array([missing.mean(axis=1), ordered[:, 0], median, high, mean, sd])


def _category_shares(X: Any, layout: Layout, column: int) -> Floats:
    """That of the unseen ones comes first."""
    size = len(layout.categories[layout.features[column]])
    return np.asarray(np.bincount(X[:, column].astype(np.int64) - UNSEEN, minlength=size + 1) / X.shape[0])


def _of_shares(column: str, what: str, old: float, new: float) -> Shift:
    size = _standardised(new - old, old * (1 - old), new * (1 - new))
    return Shift(column, size, what, f"{old:.0%}", f"{new:.0%}")


def _standardised(difference: float, *variances: float) -> float:
    """Two constants that differ are ten apart."""
    return float(abs(difference) / (np.sqrt(np.mean(variances)) or abs(difference) / 10)) if difference else 0.0


class Watch:
    """Counts, block by block, what is odd about new rows. With no profile it only reports the `surprises`."""

    def __init__(self, profile: Profile | None, layout: Layout) -> None:
        self._profile, self._layout, self._rows = profile, layout, 0
        self.surprises = Surprises()  # For `encode_table`.
        self.unusual = 0  # Rows.
        self._foreign: list[str] = []  # The surprises that are about whole strings or graphs.
        if profile is None:
            return
        self._used, width = layout.is_required_value, len(layout.features)
        self._numeric = self._used.copy()
        self._numeric[list(layout.categorical)] = False
        self._missing, self._beyond = np.zeros(width, np.int64), np.zeros((4, width), np.int64)
        self._flagged = np.zeros(width, np.int64)  # Those of the far values that are in unusual rows.
        self._extremes = np.full((2, width), np.nan)
        margin, far = MARGIN * (profile.high - profile.low), REACH if len(layout.required) <= WIDE else WIDE_REACH
        self._fences: list[Any] = [
            (profile.low, profile.high),
            (profile.low - margin, profile.high + margin),
            _fences(profile, far),
            _fences(profile, WIDE_REACH),
        ]
        self._outside, self._clear, self._far, self._remote = self._beyond

    def see(self, encoded: Any) -> None:
        if self._profile is None:
            self._rows += encoded.shape[0]
            return
        X, layout = rows_of(encoded).coordinates, self._layout
        step = max(1, BLOCK_CELLS // X.shape[1])
        for block in (dense(X[start : start + step]) for start in range(0, X.shape[0], step)):
            self._rows += len(block)
            self._missing += np.isnan(block).sum(axis=0)
            self._beyond += [((block < low) | (block > high)).sum(axis=0) for low, high in self._fences]
            self._extremes[0] = np.fmin(self._extremes[0], np.fmin.reduce(block))
            self._extremes[1] = np.fmax(self._extremes[1], np.fmax.reduce(block))
            for column in layout.categorical:
                if "" in (keys := layout.categories[layout.features[column]]):
                    self._missing[column] += (block[:, column] == keys.index("")).sum()

    def see_unusual(self, encoded: Any, unusual: Mask) -> None:
        self.unusual += int(unusual.sum())
        if self._profile is not None and self._layout.kind == VECTORS and unusual.any():
            X, (low, high) = dense(rows_of(encoded).coordinates[np.flatnonzero(unusual)]), self._fences[2]
            self._flagged += ((low > X) | (high < X)).sum(axis=0)

    def see_foreign(self, counts: Mapping[str, int]) -> None:
        self.surprises.update(counts)
        self._foreign = list(counts)

    def warnings(self, origin: object) -> list[str]:
        profile = self._profile
        if profile is None or not self._rows:
            return [*self._many_unusual(origin, []), *self.surprises.sentences(origin)]
        moved = self._have_moved(profile, self._outside)
        counts = np.where(moved, self._outside, self._far) * self._numeric
        # A few far values need no warning of their own if each of their rows is marked as unusual.
        marked = (counts > 0) & ~moved & (self._flagged == self._far) & (2 * self._far <= self._rows)
        return [
            *self._out_of_range(profile, counts * ~marked, origin),
            *self._many_unusual(origin, [repr(self._layout.features[at]) for at in np.flatnonzero(marked)]),
            *self._emptier(profile, self._are_emptier(profile), origin),
            # Whether a gap is odd depends on the training rows.
            *self.surprises.sentences(origin, without=set(map(all_missing, self._layout.required))),
        ]

    def _many_unusual(self, origin: object, columns: list[str]) -> Iterator[str]:
        is_many = special.bdtrc(self.unusual - 1, self._rows, MOST_UNUSUAL) < RARE
        if columns or (is_many and self._layout.kind != Sets.kind):
            far = f" Some have values far outside the training range in {listing(columns, MAX_NAMED)}." * bool(columns)
            yield (
                f"{self._some(self.unusual, origin)} {'is' if self.unusual == 1 else 'are'} marked as unusual, against "
                f"about 1% of rows like the training rows.{far} The model has hardly been tested on such rows."
            )

    def check(self, origin: object, anyway: str, reading: Iterable[str] = ()) -> None:
        """Refuses rows that have a column most of which is out of range, empty or unseen.

        `anyway` says how to override that, and `reading` how the rows were read, which may be the cause.
        """
        profile, surprises, found = self._profile, self.surprises, list[str]()
        unseen = [what for what in self._foreign if self._are_most(surprises[what], self._rows)]
        if profile is not None and self._rows:
            counts = np.where(2 * self._far > self._rows - self._missing, self._far, self._outside)
            found += self._out_of_range(profile, counts * self._are_off_scale(profile), origin)
            gaps = self._gaps()
            lacks_most = self._are_most(gaps, self._rows * (1 + self._usual_gaps(profile)))
            found += self._emptier(profile, self._are_emptier(profile) & lacks_most, origin)
            unseen += [never_seen(self._layout.features[at]) for at in self._unknown_columns(profile)]
        found += [f"{self._some(surprises[what], origin)} {surprises.described(what)}." for what in unseen]
        if found:
            raise UserError(
                "These rows are unlike the training rows, so their predictions cannot be trusted.",
                *(part for line in (*found, *reading) for part in ("\n  ", line)),
                f"\nWrite the columns as they were in training. If they are right as they are, {anyway}.",
            )

    def _have_moved(self, profile: Profile, outside: Indices) -> Mask:
        given, known = self._rows - self._missing, np.nan_to_num(profile.rows * (1 - profile.missing))
        # A new row exceeds all of n others in 2 of n + 1 cases. The 10 allows for a range that happened to be narrow.
        rare = self._is_rare(outside, given, np.minimum(10 / (known + 1), 1))
        return np.asarray(rare & (2 * outside > given) & (outside >= LEAST_MOVED))

    def _are_off_scale(self, profile: Profile) -> Mask:
        """The fewer the rows, the further out they must be."""
        given = self._rows - self._missing
        found = self._have_moved(profile, self._clear) | self._are_most(self._far, given)
        remote = (2 * self._remote > given) & self._numeric
        # Among thousands of columns, an ordinary row has a few remote values.
        if self._used.sum() <= WIDE or 2 * remote.sum() > self._numeric.sum():
            found |= remote
        return np.asarray(found & self._numeric)

    def _unknown_columns(self, profile: Profile) -> Iterator[int]:
        layout, gaps = self._layout, self._gaps()
        for at in layout.categorical:
            count, given = self.surprises[never_seen(layout.features[at])], self._rows - gaps[at]
            if self._are_most(count, given):
                # By Good and Turing, new values are as frequent as those that training had once. The 2 is a margin.
                singles = np.isclose(profile.categories(layout, at) * profile.rows, 1).sum()
                known = profile.rows * (1 - self._usual_gaps(profile)[at])
                if self._is_rare(count, given, min(2 * (singles + 0.5) / (known + 1), 1)):
                    yield at

    def _gaps(self) -> Indices:
        """With those of the categories that had none in training, and so have no code for one."""
        gaps = self._missing.copy()
        for at in self._layout.categorical:
            gaps[at] += self.surprises[all_missing(self._layout.features[at])]
        return gaps

    def _usual_gaps(self, profile: Profile) -> Floats:
        layout, usual = self._layout, profile.missing.copy()
        for column in layout.categorical:
            if "" in (keys := layout.categories[layout.features[column]]):
                usual[column] = profile.categories(layout, column)[keys.index("")]
        return usual

    def _are_emptier(self, profile: Profile) -> Mask:
        gaps, usual = self._gaps(), self._usual_gaps(profile)
        rare = self._is_rare(gaps, self._rows, (usual * profile.rows + 0.5) / (profile.rows + 1))
        jumped = gaps / self._rows - usual >= MISSING_JUMP
        return np.asarray(self._used & jumped & (rare | ((gaps == self._rows) & (usual == 0))))

    def _out_of_range(self, profile: Profile, counts: Indices, origin: object) -> Iterator[str]:
        columns = [at for at in np.argsort(-counts, kind="stable").tolist() if counts[at]]
        for at in columns[:MAX_NAMED]:
            low, high, least, most = map(significant, (profile.low[at], profile.high[at], *self._extremes[:, at]))
            found = f"is {least}" if least == most else f"runs from {least} to {most}"
            yield (
                f"In {self._some(counts[at], origin)}, {self._layout.features[at]!r} lies "
                f"{'far ' if self._far[at] == counts[at] else ''}outside its training range of {low} to {high}: it "
                f"{found}. Check its unit, since the model has not been tested on such values."
            )
        if others := columns[MAX_NAMED:]:
            yield f"In {counted(len(others), 'more column')} of {origin}, values lie outside the training range too."

    def _emptier(self, profile: Profile, odd: Mask, origin: object) -> Iterator[str]:
        layout, gaps, usual = self._layout, self._gaps(), self._usual_gaps(profile)
        shares = gaps / self._rows
        columns = [at for at in np.argsort(usual - shares, kind="stable").tolist() if odd[at]]
        if not columns:
            return
        first = columns[0]
        others = [f"{layout.features[at]!r} ({shares[at]:.0%} against {usual[at]:.0%})" for at in columns[1:]]
        also = f" So too for {listing(others, MAX_NAMED)}." if others else ""
        yield (
            f"{self._some(gaps[first], origin)} {all_missing(layout.features[first])}, against "
            f"{usual[first]:.0%} of the training rows.{also} With more values missing, the model may do worse."
        )

    @staticmethod
    def _are_most(count: Any, rows: Any) -> Any:
        return (2 * count > rows) & (count >= LEAST_MISFITS)

    def _is_rare(self, count: Any, rows: Any, chance: Any) -> Any:
        return special.bdtrc(count - 1, rows, chance) < RARE / self._used.sum()

    def _some(self, count: int, origin: object) -> str:
        noun = "point" if self._layout.kind == Sets.kind else "row"
        return f"{count:,} of the {counted(self._rows, noun)} of {origin}"


def _fences(profile: Profile, reach: float) -> Floats:
    """[low or high, column]. A constant column has none: it says nothing about how far is far."""
    low, median, high = profile.low, profile.median, profile.high
    least = np.where(high > low, (high - low) / 4, np.inf)
    below, above = low - reach * np.maximum(median - low, least), high + reach * np.maximum(high - median, least)
    # A larger unit shrinks the values towards 0, which is less than the range away.
    shrinks = (high > low) & (low > 0) & (low >= median / SHRUNK)
    return np.array([np.where(shrinks, np.maximum(below, low / (SHRUNK * reach / REACH)), below), above])
