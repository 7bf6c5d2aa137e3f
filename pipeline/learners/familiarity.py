"""How far a row is from the training rows, in the model's own terms, and whether that is unusual."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pipeline.data.cells import Mask
from pipeline.data.layout import UNSEEN, Layout
from pipeline.data.molecules import elements_of
from pipeline.data.object_columns import MOLECULES
from pipeline.data.sample import Sample
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.learners.conformal import upper_quantile
from pipeline.learners.predictor import Predictor
from pipeline.objects import VECTORS, GramRows, rows_of
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored
from pipeline.steps.preprocessing import Unchanged
from pipeline.steps.preprocessor import Preprocessor
from pipeline.support.arrays import Floats, Indices

FLAGGED = 0.01
LEAST_MEMBERS = 5  # Of a cluster, so that its centre is no training row.
ROWS_PER_CENTRE, MOST_CENTRES, MOST_VALUES = 10, 100, 1 << 22
SUMMARISED_ROWS = 4000
MOST_REFERENCES, NEAREST = 256, 3
OWNER = "familiarity"


def _squared_norms(X: Any) -> Floats:
    return np.asarray(X.multiply(X).sum(axis=1)).ravel() if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def _gaps_to(X: Any, centres: Floats, noises: Floats | float = 0.0) -> Floats:
    """[row, centre]: the squared distance, less the row's own squared norm."""
    gaps = np.asarray(X @ (-2 * centres.T))
    gaps += _squared_norms(centres) - noises
    return gaps


def means_of(X: Any, members: Indices) -> Floats:
    marks = sparse.csr_matrix((1 / np.bincount(members)[members], (members, np.arange(len(members)))))
    return dense(marks @ X)


def clusters(X: Any, count: int) -> Indices:
    """Each row's, among at most so many. Two steps of k-means are enough for a summary."""
    centres = dense(X[np.random.default_rng(0).permutation(X.shape[0])[: max(count, 1)]])
    for least in (1, LEAST_MEMBERS):
        gaps = _gaps_to(X, centres)
        sizes = np.bincount(gaps.argmin(axis=1), minlength=len(centres))
        # The rows of a cluster that is too small join others, so those only grow.
        members = gaps[:, sizes >= min(least, sizes.max())].argmin(axis=1)
        members = members if np.bincount(members).min() >= least else np.zeros_like(members)
        centres = means_of(X, members)
    return np.asarray(members)


class BlockColumns(NamedTuple):
    columns: Indices | slice
    is_fingerprint: bool = False

    def of(self, features: Any) -> Any:
        """Without their length, a small molecule would be close to all other small ones."""
        X = features if isinstance(self.columns, slice) else features[:, self.columns]
        if not self.is_fingerprint:
            return X
        X = sparse.csr_matrix(X).sign()
        return sparse.diags(1 / np.sqrt(np.maximum(_squared_norms(X), 1))) @ X


@dataclass(frozen=True, eq=False)
class Terms:
    """A table's rows as the model sees them, block by block."""

    steps: Chain
    encoding: Preprocessor | None  # Where the user's own pipeline does all the preprocessing, and hides its result.

    @classmethod
    def fit(cls, steps: Chain, sample: Sample) -> Self:
        if not isinstance(steps.transforms[-1], Unchanged):
            return cls(steps, None)
        X, categorical = rows_of(sample.X).coordinates, steps.layout.categorical
        return cls(steps, Preprocessor.fit(X, None, "standard", categorical, must_vary=False))

    def features(self, encoded: Any, after_steps: Any = None) -> Any:
        if self.encoding:
            return self.encoding.transform(rows_of(encoded).coordinates)
        features = self.steps.transform(encoded) if after_steps is None else after_steps
        return features if sparse.issparse(features) or np.isfinite(features).all() else np.nan_to_num(features)

    @cached_property
    def blocks(self) -> list[BlockColumns]:
        layout = self.steps.layout
        if self.encoding or len(layout.kernel_blocks) < 2:
            return [BlockColumns(slice(None))]
        columns = self.steps.columns
        return [
            BlockColumns(own, name in layout.molecules and not columns.is_mixed)
            for name, own in columns.by_block().items()
        ]


@dataclass(frozen=True, eq=False)
class Centres:
    """A summary of a table's training rows: in each block, the means of clusters."""

    terms: Terms
    centres: Sequence[Floats]
    noises: Sequence[Floats]  # What a mean of few rows adds to a squared distance. With many columns, that matters.

    @classmethod
    def fit(cls, terms: Terms, features: Any, rows: int) -> Self:
        """With as many as so many `rows` deserve."""
        count = min(rows // ROWS_PER_CENTRE, MOST_CENTRES, MOST_VALUES // features.shape[1])
        centres, noises = [], []
        for X in (block.of(features) for block in terms.blocks):
            centres.append(means_of(X, members := clusters(X, count)))
            sizes = np.bincount(members)
            variances = np.bincount(members, _squared_norms(X)) / sizes - _squared_norms(centres[-1])
            noises.append(variances / np.maximum(sizes - 1, 1))
        return cls(terms, centres, noises)

    def distances(self, features: Any) -> Floats:
        """[block, row], to the nearest."""
        parts = zip((block.of(features) for block in self.terms.blocks), self.centres, self.noises, strict=True)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = [_squared_norms(X) + _gaps_to(X, *summary).min(axis=1) for X, *summary in parts]
        return np.sqrt(np.maximum(np.nan_to_num(squares, nan=np.inf), 0))


@dataclass(frozen=True, eq=False)
class References:
    """For strings, graphs and sets: some of those that a kernel machine holds anyway."""

    kernel: Kernel
    rows: Any

    @classmethod
    def of(cls, predictor: Predictor) -> Self | None:
        """None for a Gram matrix, whose new rows lack their own lengths."""
        known = predictor.known_rows()
        if predictor.kernel is None or known is None or isinstance(known, GramRows) or known.shape[0] < 2:
            return None
        return cls(predictor.kernel, known[np.arange(0, len(known), -(-len(known) // MOST_REFERENCES))])

    def distances(self, objects: Any, usable: Mask | slice = slice(None)) -> Floats:
        """[1, row]: the mean to the nearest few in the kernel's feature space."""
        own, theirs = (self.kernel.diagonal(Pairwise(rows, rows)) for rows in (objects, self.rows))
        squares = (theirs[:, None] + own - 2 * self.kernel.matrix(self.rows, objects))[usable]
        return np.asarray(np.sqrt(np.maximum(np.sort(squares, axis=0)[:NEAREST], 0)).mean(axis=0, keepdims=True))


def count_gaps(encoded: Any, layout: Layout) -> Floats:
    """Each row's missing numbers and unseen categories. Once they are filled in, they would look most familiar."""
    X = rows_of(encoded).coordinates
    if layout.kind != VECTORS or sparse.issparse(X):
        return np.zeros(encoded.shape[0])
    gaps, categorical = np.isnan(X), list(layout.categorical)
    gaps[:, categorical] = X[:, categorical] == UNSEEN
    return np.asarray(gaps[:, layout.is_required].sum(axis=1), np.float64)


def elements_in(encoded: Any, layout: Layout) -> list[set[str]]:
    """Each row's chemical elements. A fingerprint would take a new one for whatever shares its place."""
    at = layout.object_column(MOLECULES)
    return [] if at is None else list(map(elements_of, encoded.texts(at)))


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Its limits come from rows that the summary had not seen."""

    summary: Centres | References
    usual: Floats  # Each block's median distance,
    far: Floats  # and that which few rows exceed.
    limit: float  # Of the remoteness.
    most_gaps: float
    elements: frozenset[str] = frozenset()  # Of the training molecules.

    @classmethod
    def fit(cls, summary: Centres | References, distances: Floats, gaps: Floats) -> Self:
        usual, far = np.median(distances, axis=1), np.array([upper_quantile(own, FLAGGED) for own in distances])
        # Where few rows differ, most distances are equal.
        far = np.maximum(far, 1.05 * usual + 1e-6 * (distances.max(axis=1) + 1))
        remoteness = cls(summary, usual, far, 0, 0).remoteness(distances)
        return cls(summary, usual, far, upper_quantile(remoteness, FLAGGED), upper_quantile(gaps, FLAGGED / 2))

    def features(self, encoded: Any, after_steps: Any) -> Any:
        return self.summary.terms.features(encoded, after_steps) if isinstance(self.summary, Centres) else after_steps

    def remoteness(self, distances: Floats) -> Floats:
        """In the block where it is largest: 0 for a usual row, and about 1 at the limit."""
        return np.asarray(((distances.T - self.usual) / (self.far - self.usual)).max(axis=1))

    def are_unusual(self, remoteness: Floats, encoded: Any, layout: Layout) -> Mask:
        is_foreign = np.array([not own <= self.elements for own in elements_in(encoded, layout)] or False)
        return np.asarray(
            (remoteness > self.limit + 1e-3) | (count_gaps(encoded, layout) > self.most_gaps) | is_foreign
        )

    def stored(self) -> Stored:
        arrays = {"usual": self.usual, "far": self.far}
        description = {"limit": self.limit, "most_gaps": self.most_gaps, "elements": sorted(self.elements)}
        if isinstance(self.summary, Centres):
            arrays |= {f"centres{at}": centres for at, centres in enumerate(self.summary.centres)}
            arrays |= {f"noises{at}": noises for at, noises in enumerate(self.summary.noises)}
            if encoding := self.summary.terms.encoding:
                arrays, description = arrays | dict(encoding.stored().arrays), {**description, **encoding.stored()[0]}
        return Stored({OWNER: description}, {f"{OWNER}/{name}": array for name, array in arrays.items()})

    @classmethod
    def from_stored(cls, whole: Stored, steps: Chain, predictor: Predictor) -> Self | None:
        if OWNER not in whole.description:
            return None
        stored, layout = Stored(whole.description[OWNER], whole.under(OWNER)), steps.layout
        summary: Centres | References | None
        if layout.kind == VECTORS:
            own = Preprocessor.from_stored(stored, Chain(layout), ()) if "one_hots" in stored.description else None
            terms, places = Terms(steps, own), np.arange(len(own.columns(layout.columns)) if own else steps.n_features)
            widths = [len(places[block.columns]) for block in terms.blocks]
            centres = [stored.array(f"centres{at}", None, width) for at, width in enumerate(widths)]
            summary = Centres(terms, centres, [stored.array(f"noises{at}", len(own)) for at, own in enumerate(centres)])
        else:
            summary, widths = References.of(predictor), [0]
        usual, far = stored.array("usual", len(widths)), stored.array("far", len(widths))
        if summary is None or (far <= usual).any():
            raise ValueError(MISMATCH)
        limit, most_gaps, elements = (stored.description[name] for name in ("limit", "most_gaps", "elements"))
        return cls(summary, usual, far, float(limit), float(most_gaps), frozenset(elements))
