"""Taking what the confounds explain out of each feature. The target is never read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.config import PreprocessConfig
from pipeline.data.cells import Mask
from pipeline.data.layout import Layout
from pipeline.data.names import is_site
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.steps.chain import MISMATCH, Chain, Stored, Subset
from pipeline.steps.preprocessor import RARE_BELOW, Preprocessor
from pipeline.steps.step import Input, Step
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting
from pipeline.support.trust import Trusted

CONFOUNDS = Setting("dataset.confounds")
COMBAT = "combat"
CLAUSES = {
    "linear": "what the confounds explained of each feature was removed by least squares",
    COMBAT: "the features were harmonised across sites by ComBat (parametric, with the other confounds as covariates, "
    "whose linear effects were removed too)",
}
ROUNDING = 1e-9  # Of a feature's spread. What is left below that is an image of the confounds, which trees would find.
MOST_ROUNDS, SETTLED = 1000, 1e-10


class Deconfounding(Step):
    key, place, off = Setting("preprocess.deconfound"), 15, "none"
    always_named = False
    explanation = (
        f"The removal did not use the target. A level of a confound with fewer than {RARE_BELOW} training examples was "
        "treated as the average level."
    )

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        """It has one value, since the inner folds would prefer whichever removes least."""
        return cls([config.deconfound])

    def fit(self, given: Input, value: str) -> "Removed":
        X, columns, weights = given.sample.X, given.columns, given.sample.row_weights
        counts, levels = weights / min(weights.min(), 1), dict(_levels(given))
        features, confounds = X[:, columns.features], X[:, columns.confounds]
        centre, coef = _effects(confounds, features, counts, levels)
        removed = features - (confounds - centre) @ coef
        spread = _spread(removed, counts)
        varies = spread > _rounding(features, counts)
        sites, scales = np.empty(0, np.int64), np.empty((0, len(spread)))
        means = counts @ removed / counts.sum()
        if value == COMBAT:
            sites = levels[given.sample.layout.features.index(site_of(given.sample.layout))].known
            marks, scales = confounds[:, sites] > 0, np.ones((len(sites), len(spread)))
            for block in columns[columns.features].by_block().values():
                own = block[varies[block]]
                offsets = coef[np.ix_(sites, own)] / spread[own]
                standardised = (removed[:, own] - means[own]) / spread[own] + marks @ offsets
                shifts, variances = empirical_bayes(standardised, marks, counts)
                coef[np.ix_(sites, own)], scales[:, own] = shifts * spread[own], np.sqrt(variances)
        return Removed(columns.features, len(columns), centre @ coef - means, coef, varies, means, sites, scales)

    @classmethod
    def clause(cls, values: list[str]) -> str:
        return CLAUSES[values[0]]

    def prepared(self, sample: Sample, width: int) -> Sample:
        layout, setting = sample.layout, Setting(self.key.key, self.values[0])
        if not layout.confounds:
            raise UserError(setting, " needs to know what to remove. Name the columns with ", CONFOUNDS, ".")
        if layout.objects:
            key = Setting(f"dataset.{next(iter(layout.objects.values()))}")
            raise UserError(setting, " takes a table of numbers and categories, so it cannot go with ", key, ".")
        if COMBAT in self.values and not set(layout.confounds) & set(layout.categories):
            raise UserError(
                setting,
                " needs a confound whose values name sites or batches, and these are all numbers. If some are codes, "
                "name them in ",
                Setting("dataset.categorical"),
                " too.",
            )
        return sample


def site_of(layout: Layout) -> str:
    """For ComBat: the categorical confound that is named like one, or else has most levels."""
    categorical = (name for name in layout.confounds if name in layout.categories)
    return max(categorical, key=lambda name: (is_site(name), len(layout.categories[name])))


class Levels(NamedTuple):
    """A categorical confound's places among the confounds' columns."""

    known: Indices
    rest: Indices  # The one that marks rare and unseen levels, if there is one.


def _levels(given: Input) -> Iterator[tuple[int, Levels]]:
    """By the confound's place in the layout."""
    encoding, sources = given.before.transforms[0], given.columns.sources[given.columns.confounds]
    assert isinstance(encoding, Preprocessor)
    for one in encoding.one_hots:
        if len(places := np.flatnonzero(sources == one.column)):
            yield one.column, Levels(*np.split(places, [len(one.codes)]))


def _effects(confounds: Floats, features: Floats, counts: Floats, levels: dict[int, Levels]) -> tuple[Floats, Floats]:
    """The confounds' centre, and [confound, feature]. The effects of a confound's levels average to 0 over the rows."""
    shares, coding = counts / counts.sum(), np.eye(confounds.shape[1])
    centre = shares @ confounds
    for known, rest in levels.values():
        coding[np.ix_(known, known)] -= centre[known] / centre[known].sum()
        coding[rest], centre[known] = 0, 0
    design = (confounds - centre) @ coding
    spread = _spread(design, counts)
    scale = np.where(spread > _rounding(confounds, counts), spread, np.inf)
    roots = np.sqrt(shares)[:, None]
    coef = np.linalg.lstsq(roots * design / scale, roots * (features - shares @ features), rcond=ROUNDING)[0]
    return centre, coding @ (coef / scale[:, None])


def _spread(X: Floats, counts: Floats) -> Floats:
    return np.asarray(np.sqrt(counts @ (X - counts @ X / counts.sum()) ** 2 / counts.sum()))


def _rounding(X: Floats, counts: Floats) -> Floats:
    return np.asarray(ROUNDING * _spread(X, counts) + 1000 * np.spacing(np.abs(X).max(axis=0)))


def empirical_bayes(standardised: Floats, marks: Mask, counts: Floats) -> tuple[Floats, Floats]:
    """Johnson, Li and Rabinovic's shifts and variances, as [site, feature]. Each site's features share a prior."""
    members = marks.T * counts
    sizes = members.sum(axis=1, keepdims=True)
    means = members @ standardised / sizes
    squares = members @ (standardised - marks @ means) ** 2
    shifts, variances = means, squares / (sizes - 1)
    if standardised.shape[1] > 1:
        centre, doubt = means.mean(axis=1, keepdims=True), means.var(axis=1, ddof=1, keepdims=True)
        usual, scatter = variances.mean(axis=1, keepdims=True), variances.var(axis=1, ddof=1, keepdims=True)
        # The inverse gamma prior with these two moments, as so many further rows with the usual variance.
        rows = 2 + 2 * usual**2 / np.maximum(scatter, ROUNDING**2)
        for _ in range(MOST_ROUNDS):
            trust = sizes * doubt / np.maximum(sizes * doubt + variances, ROUNDING**2)
            before, shifts = variances, centre + trust * (means - centre)
            variances = (squares + sizes * (means - shifts) ** 2 + rows * usual) / (sizes + rows)
            if np.allclose(variances, before, SETTLED, 0):
                break
    return shifts, np.where(variances > ROUNDING, variances, 1.0)


@dataclass(frozen=True, eq=False)
class Removed(Subset):
    """Each feature becomes its mean plus (x + offset − confounds · coef) / its site's scale."""

    offsets: Floats
    coef: Floats  # [confound, feature]
    varies: Mask  # False where the confounds explain all of it.
    means: Floats
    sites: Indices  # Among the confounds' columns, those that mark ComBat's sites.
    scales: Floats  # [site, feature]

    name = "deconfounding"
    reads_confounds = True

    def transform(self, X: Any) -> Any:
        confounds = np.delete(X, self.kept, axis=1)
        residuals = (super().transform(X) + self.offsets - confounds @ self.coef) * self.varies
        return self.means + residuals / (1 + confounds[:, self.sites] @ (self.scales - 1))

    def stored(self) -> Stored:
        names = ("offsets", "coef", "varies", "means", *(("sites", "scales") if len(self.sites) else ()))
        return Stored({}, {f"removal_{name}": getattr(self, name) for name in names})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        columns = before.columns
        width, count = len(columns.features), len(columns.confounds)
        sites, scales = np.empty(0, np.int64), np.empty((0, width))
        if "removal_sites" in stored.arrays:
            sites = stored.array("removal_sites", None, kind="i")
            scales = stored.array("removal_scales", len(sites), width)
            if not 0 <= sites.min() <= sites.max() < count or (scales <= 0).any():
                raise ValueError(MISMATCH)
        offsets, means = (stored.array(f"removal_{name}", width) for name in ("offsets", "means"))
        coef, varies = stored.array("removal_coef", count, width), stored.array("removal_varies", width, kind="b")
        return cls(columns.features, len(columns), offsets, coef, varies, means, sites, scales)
