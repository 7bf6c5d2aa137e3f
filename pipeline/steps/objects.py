"""The first step for a table with texts or molecules: their TF-IDF or fingerprints, beside the usual features."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from pipeline.data import molecules
from pipeline.data.layout import Columns, Layout, descriptors_of
from pipeline.data.object_columns import MOLECULES, TEXT
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.objects.catalogue import Catalogue, RowsWithObjects
from pipeline.steps.chain import MISMATCH, Chain, Stored, Transform
from pipeline.steps.preprocessor import Preprocessor
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted

LEAST_ROWS, MOST_WORDS = 2, 20_000


class Vocabulary(NamedTuple):
    """TF-IDF as scikit-learn has it with `sublinear_tf`."""

    words: NDArray[np.str_]  # Sorted.
    idf: Floats

    @classmethod
    def fit(cls, catalogue: Catalogue, places: Indices, weights: Floats) -> Self:
        has = catalogue.counts[places].sign()
        rows, frequencies = has.getnnz(axis=0), has.T @ weights
        commonest = np.argsort(-rows, kind="stable")[:MOST_WORDS]
        kept = np.sort(commonest[rows[commonest] >= LEAST_ROWS])
        return cls(catalogue.words[kept], 1 + np.log((1 + weights.sum()) / (1 + frequencies[kept])))

    def transform(self, catalogue: Catalogue, places: Indices) -> Any:
        _, theirs, own = np.intersect1d(catalogue.words, self.words, assume_unique=True, return_indices=True)
        weighting = sparse.csr_matrix((self.idf[own], (theirs, own)), (len(catalogue.words), len(self.words)))
        counts = catalogue.counts[places]
        counts.data = 1 + np.log(counts.data)
        return normalize(counts @ weighting) if len(self.words) else counts @ weighting


def _column(X: RowsWithObjects, layout: Layout, kind: str) -> tuple[Catalogue, Indices]:
    at = layout.object_column(kind)
    assert at is not None
    return X.catalogues[at], X.catalogues[at].places(X[:, at])


def _has(layout: Layout, kind: str) -> bool:
    return kind in layout.objects.values()


def _numbers(X: RowsWithObjects, layout: Layout) -> Floats:
    """The ordinary columns, and then any molecules' descriptors."""
    described = [one.descriptors[one.places(X[:, at])] for at, one in X.catalogues.items()]
    return np.hstack([np.asarray(X)[:, : -len(layout.objects)], *described])


def most_features(sample: Sample) -> int:
    """That the objects become, in any fold."""
    layout, count = sample.layout, 0
    if _has(layout, TEXT):
        count += len(Vocabulary.fit(*_column(sample.X, layout, TEXT), sample.row_weights).words)
    return count + _has(layout, MOLECULES) * (molecules.PLACES + len(molecules.DESCRIPTORS))


@dataclass(frozen=True, eq=False)
class WithObjects(Transform):
    """Sparse rows: the scaled numbers and descriptors, the categories, any fingerprint, and any words."""

    layout: Layout
    numbers: Preprocessor
    vocabulary: Vocabulary | None

    name = "objects"

    @classmethod
    def fit(cls, sample: Sample, scaling: str) -> Self:
        X, layout, vocabulary = sample.X, sample.layout, None
        numbers = Preprocessor.fit(_numbers(X, layout), sample.weights, scaling, layout.categorical, must_vary=False)
        if _has(layout, TEXT):
            vocabulary = Vocabulary.fit(*_column(X, layout, TEXT), sample.row_weights)
            if not (len(vocabulary.words) or numbers.width):
                raise UserError(f"No word is in {LEAST_ROWS} of the {len(X):,} training texts, so none can be used.")
        return cls(layout, numbers, vocabulary)

    def transform(self, X: RowsWithObjects) -> Any:
        parts = [sparse.csr_matrix(self.numbers.transform(_numbers(X, self.layout)))]
        if _has(self.layout, MOLECULES):
            catalogue, places = _column(X, self.layout, MOLECULES)
            parts.append(catalogue.counts[places])
        if self.vocabulary:
            parts.append(self.vocabulary.transform(*_column(X, self.layout, TEXT)))
        return sparse.hstack(parts, format="csr").sorted_indices()

    def columns(self, given: Columns) -> Columns:
        numbers, spread = [given[np.arange(len(given) - len(self.layout.objects))]], []
        if (at := self.layout.object_column(MOLECULES)) is not None:
            described = given[np.full(len(molecules.DESCRIPTORS), at)]
            numbers.append(described.in_block(descriptors_of(self.layout.features[at])))
            spread.append(given[np.full(molecules.PLACES, at)])
        if self.vocabulary:
            spread.append(given[np.full(len(self.vocabulary.words), self.layout.object_column(TEXT))])
        return Columns.joined([self.numbers.columns(Columns.joined(numbers)), *spread])

    def stored(self) -> Stored:
        description, arrays, _ = self.numbers.stored()
        if _has(self.layout, MOLECULES):
            description = {**description, "rdkit": {"version": molecules.version(), "digest": molecules.probe_digest()}}
        return Stored(description, {**arrays, **(self.vocabulary._asdict() if self.vocabulary else {})})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        layout, vocabulary = before.layout, None
        features = layout.features[: -len(layout.objects)]
        if layout.features[len(features) :] != list(layout.objects) or not layout.objects:
            raise ValueError(MISMATCH)
        if _has(layout, MOLECULES):
            features = [*features, *[""] * len(molecules.DESCRIPTORS)]
            _check_rdkit(**stored.description["rdkit"])
        if _has(layout, TEXT):
            vocabulary = Vocabulary(stored.arrays["words"], stored.arrays["idf"])
            if vocabulary.words.dtype.kind != "U" or vocabulary.words.shape != vocabulary.idf.shape:
                raise ValueError(MISMATCH)
        numbers = Preprocessor.from_stored(stored, Chain(Layout(features, layout.categories)), trusted)
        return cls(layout, numbers, vocabulary)


def _check_rdkit(version: str, digest: str) -> None:
    if digest != molecules.probe_digest():
        raise UserError(
            f"This model was made with RDKit {version}, and RDKit {molecules.version()} gives other fingerprints or "
            f"descriptors, so its predictions would be wrong. Install rdkit=={version}, or run the study again."
        )
