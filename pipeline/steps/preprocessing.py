"""The step with which every study begins: from rows as they are encoded to scaled features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pipeline.config import PreprocessConfig
from pipeline.data.encoding import as_given
from pipeline.data.layout import Columns, Layout
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.objects import VECTORS, Sets, TableRows
from pipeline.objects.collection import dense
from pipeline.steps import objects
from pipeline.steps.chain import Chain, Stored, Transform
from pipeline.steps.preprocessor import Preprocessor
from pipeline.steps.step import NEEDS_DENSE, Input, Step, stays_sparse
from pipeline.support.messages import Setting
from pipeline.support.trust import Trusted

SCALINGS = {
    "standard": "standardised",
    "minmax": "scaled to [−1, 1]",
    "quantile": "mapped to normal scores by their quantiles (within ±3)",
    "none": "not scaled",
}


@dataclass(frozen=True, eq=False)
class Preprocessing(Step):
    """Every study begins with it."""

    as_given: bool | None = None  # Whether the user's own object is to get the table. None leaves that to its parts.
    unchanged: bool = False  # Whether, given that and the data, nothing is imputed, encoded or scaled here.

    key, place = Setting("preprocess.scale"), 10
    always_named, neutral = False, "none"

    @classmethod
    def is_asked(cls, config: PreprocessConfig) -> bool:
        return True

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        return cls([str(scaling) for scaling in super().from_config(config).values], config.as_given)

    def fit(self, given: Input, value: str) -> Transform:
        sample = given.sample
        if self.unchanged:
            return Unchanged(sample.layout)
        if sample.layout.objects:
            return objects.WithObjects.fit(sample, value)
        return Preprocessor.fit(sample.X, sample.weights, value, sample.layout.categorical)

    @classmethod
    def clause(cls, values: list[str]) -> str:
        return f"numeric features were {' or '.join(SCALINGS[scaling] for scaling in values)}"

    @classmethod
    def word(cls, value: str) -> str:
        return "unscaled" if value == "none" else f"{value} scaling"

    @property
    def centres(self) -> bool:
        return self.values != [self.neutral]

    def most_features(self, sample: Sample, width: int) -> int:
        """Missing may be a category of its own."""
        categorical = sample.layout.categorical if sample.layout.kind == VECTORS else ()
        width += objects.most_features(sample) if sample.layout.objects else 0
        return width + sum(len(np.unique(sample.X[:, column])) - 1 for column in categorical)

    def prepared(self, sample: Sample, width: int) -> Sample:
        if sample.layout.kind != VECTORS:
            has_no_effect = sample.layout.kind != Sets.kind and len(self.values) > 1
            return super().prepared(sample, width) if has_no_effect else sample
        if self.unchanged and sample.layout.confounds:
            raise UserError(
                "A pipeline that does its own preprocessing would get the confounds among its features, so it cannot "
                "go with ",
                Setting("dataset.confounds"),
                ". Give the estimator alone.",
            )
        if sparse.issparse(sample.X) and stays_sparse(sample):
            if "quantile" in self.values:
                quantile, standard = (replace(self.key, value=scaling) for scaling in ("quantile", "standard"))
                raise UserError(quantile, NEEDS_DENSE, " Use ", standard, ".")
        elif sparse.issparse(sample.X) and self.centres and not self.unchanged:
            return replace(sample, X=sample.X.toarray())
        return sample


@dataclass(frozen=True, eq=False)
class Unchanged(Transform):
    """Where the user's own preprocessing does it all."""

    layout: Layout

    name = "unchanged"

    def transform(self, X: Any) -> Any:
        """Rows that exist only as an encoding, such as the points of a plot, become a table too."""
        return as_given(self.layout, dense(X)) if self.layout.given and not isinstance(X, TableRows) else X

    def columns(self, given: Columns) -> Columns:
        return Columns.unknown(len(self.layout.inputs)) if self.layout.given else given

    def stored(self) -> Stored:
        return Stored({}, {})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        return cls(before.layout)
