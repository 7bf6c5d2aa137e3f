"""Whether a target of numbers that repeat is a quantity, or codes of classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import chisquare, rankdata

from pipeline.config import CLASSIFICATION, REGRESSION
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.limits import MAX_CLASSES
from pipeline.data.names import in_words
from pipeline.data.questions import ask
from pipeline.data.sample import AS_CLASSES, AS_REGRESSION, Numbers, Sample
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting

MOST_GRADES = 7  # So few numbers are classes, even if they have an order.
MANY_VALUES = 20
MOST_ROWS, MOST_COLUMNS, MOST_COMPONENTS = 3000, 300, 40  # That are looked at.
CLEAR = 4  # Standard errors.
CODE_WORDS = {
    "code",
    "icd",
    "diagnosis",
    "dx",
    "category",
    "type",
    "id",
    "zip",
    "digit",
    "letter",
    "species",
    "cluster",
}
CLASS_WORDS = CODE_WORDS | {"class", "label", "group"}
QUANTITY_WORDS = {"score", "count", "n", "num", "total", "age", "years", "months", "days", "hours", "price", "rating"}


def task(evidence: Evidence) -> Iterator[Finding]:
    settings, sample, name = evidence.config.dataset, evidence.sample, evidence.target
    needs_classes = settings.positive is not None or settings.drop_classes or name in evidence.named("categorical")
    if settings.task is not None or needs_classes or name in evidence.table.nominal:
        return
    if isinstance(sample.target, Numbers):
        y = sample.y
    else:
        y, is_word = sample.layout.notation.of(name).numbers(evidence.table[name])
        if is_word.any() or np.isinf(y).any():
            return
    rows = np.flatnonzero(~np.isnan(y))
    values, codes, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    if len(values) <= MOST_GRADES:
        return
    numbers = _Numbers(values, counts, set(in_words(name).split()))
    ordered = _is_ordered(sample, rows, codes) if numbers.repeat else None
    found = numbers.task(ordered)
    facts = f"{len(values):,} different numbers from {values[0]:g} to {values[-1]:g}"
    if found is None:
        alike = " Rows with close numbers are no more alike than others." if ordered is False else ""
        ask(
            f"The target, column {name!r}, has {facts}, in {len(rows):,} rows.{alike}",
            ("they are a quantity, such as a count or a score", AS_REGRESSION),
            ("they are codes of classes", AS_CLASSES),
        )
        found = CLASSIFICATION if ordered is False else REGRESSION
    if found != sample.task:
        kind = "a quantity" if found == REGRESSION else "classes"
        yield Finding(f"The target's {facts} were taken as {kind}.", [Setting("dataset.task", found)])


@dataclass(frozen=True)
class _Numbers:
    values: Floats
    counts: Indices
    words: set[str]  # Of the column's name.

    @property
    def repeat(self) -> bool:
        """As classes must."""
        return len(self.values) <= MAX_CLASSES and self.counts[self.counts >= 3].sum() >= 0.85 * self.counts.sum()

    def task(self, ordered: bool | None) -> str | None:
        """None where it is open. `ordered` is what the features say."""
        values, is_whole = self.values, not (self.values % 1).any()
        could_be_codes = values[0] >= -1 if is_whole else values[0] >= 1 and np.allclose(values, values.round(2), 1e-7)
        if not self.repeat or not could_be_codes or (self.words & QUANTITY_WORDS and not self.words & CODE_WORDS):
            return REGRESSION
        are_numbered = is_whole and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        is_designed = are_numbered and chisquare(self.counts).pvalue > 0.99  # More even than chance leaves them.
        is_named = bool(self.words & (CLASS_WORDS if is_whole else CODE_WORDS))
        if ordered:
            return None if (is_named or is_designed) and not self._is_heaped() else REGRESSION
        if self._is_heaped():
            return None if are_numbered and (ordered is False or is_named) else REGRESSION
        if are_numbered and (ordered is False or is_named or is_designed):
            return CLASSIFICATION
        is_a_scale = not is_whole or (len(values) > MANY_VALUES and self._steps()[-1] < 2 * len(values))
        return REGRESSION if ordered is None and is_a_scale and not is_named else None

    def _steps(self) -> Floats:
        """Each value's distance from the least, in the usual distance between neighbours."""
        return (self.values - self.values[0]) / np.median(np.diff(self.values))

    def _is_heaped(self) -> bool:
        """Whether the counts rise and fall smoothly and thin out, as those of a measurement do."""
        heights = np.log(self.counts)
        if heights.max() - min(heights[0], heights[-1]) < np.log(4):
            return False
        return bool(np.mean(np.diff(heights) ** 2) < heights.var())  # Twice the variance, if they are in no order.


def _is_ordered(sample: Sample, rows: Indices, codes: Indices) -> bool | None:
    """Whether the features' means follow a smooth curve through the target's values. None if they show nothing.

    The sum of squares between the values is split into a low polynomial's part and the lack of fit.
    """
    chosen = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]
    components, codes = _components(sample, rows[chosen]), np.unique(codes[chosen], return_inverse=True)[1]
    counts = np.bincount(codes)
    size, levels = len(codes), len(counts)
    if not components.size or levels < 5:
        return None
    degree, root = 2 if levels < 12 else 3, np.sqrt(counts)[:, None]
    means = pd.DataFrame(components).groupby(codes).sum().to_numpy() / root
    curves = np.linalg.qr(np.vander(np.linspace(-1, 1, levels), degree + 1) * root)[0]
    between, smooth = (means**2).sum(axis=0), ((curves.T @ means) ** 2).sum(axis=0)
    noise = np.maximum(1 - between, 1e-9) / (size - levels)

    def excess(squares: Floats, freedom: int) -> tuple[float, float]:
        error = np.sqrt(2 * freedom * (1 + freedom / (size - levels)) * (noise**2).sum())
        return float((squares - freedom * noise).sum()), float(error)

    (curve, curve_error), (rest, rest_error) = excess(smooth, degree), excess(between - smooth, levels - 1 - degree)
    # Among codes, the polynomial gets no more than its share of the degrees of freedom.
    lead = (curve / degree) / max(rest / (levels - 1 - degree), 1e-12)
    if curve > CLEAR * curve_error and lead > 4:
        return True
    return False if rest > 2 * CLEAR * rest_error and lead < 2.5 else None


def _components(sample: Sample, rows: Indices) -> Floats:
    """Orthonormal principal components of the features' ranks."""
    X = sample.X
    if not isinstance(X, np.ndarray) and not sparse.issparse(X):
        return np.empty((len(rows), 0))
    if sparse.issparse(X):
        columns = np.argsort(-X[rows].getnnz(axis=0), kind="stable")[:MOST_COLUMNS]
        X = dense(X[rows][:, columns])
    else:
        columns = np.unique(np.linspace(0, X.shape[1] - 1, MOST_COLUMNS).astype(int))
        X = X[np.ix_(rows, columns)]
    is_category = np.isin(columns, sample.layout.categorical)
    numeric = rankdata(np.nan_to_num(X[:, ~is_category], nan=-np.inf), axis=0)
    indicators = [codes[:, None] == pd.Series(codes).value_counts().index[:5].to_numpy() for codes in X.T[is_category]]
    X = np.column_stack([numeric, *indicators]).astype(float)
    X = X[:, X.std(axis=0) > 0]
    if not X.size:
        return X
    vectors, lengths, _ = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), full_matrices=False)
    return vectors[:, lengths > 1e-6 * lengths[0]][:, : min(MOST_COMPONENTS, len(rows) // 5)]
