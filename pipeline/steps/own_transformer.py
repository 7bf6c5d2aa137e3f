"""The user's own scikit-learn transformer as a step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

from pipeline.config import PreprocessConfig
from pipeline.data.layout import Columns
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored, Transform
from pipeline.steps.own_objects import as_input, check_own_folds, naming_input, probe_of, with_own_folds
from pipeline.steps.preprocessing import Unchanged
from pipeline.steps.step import Input, Step
from pipeline.support.guard import guarded, seeded
from pipeline.support.messages import Setting
from pipeline.support.packing import pack, unpack, warn_if_unchecked
from pipeline.support.trust import Trusted, import_function
from solvers.cancellation import checkpoint

EXAMPLE = "my_steps.best_features"
FILE = "transformer.skops"


@dataclass(frozen=True, eq=False)
class OwnTransformer(Step):
    """Its one value is the transformer."""

    reference: str | None = None  # The function that made it.
    function: Any = None

    key, place = Setting("preprocess.function"), 40
    supervised = any_width = True
    always_named = keeps_columns = False
    centres = False  # Only the user knows.

    def __post_init__(self) -> None:
        if isinstance(self.given, type):
            raise UserError(f"Give a transformer, not its class. Write {self.given.__name__}().")
        if not all(hasattr(self.given, name) for name in ("fit_transform", "transform", "__sklearn_tags__")):
            raise UserError(f"{type(self.given).__name__} is not a scikit-learn transformer.")

    @classmethod
    def given_in(cls, config: PreprocessConfig) -> list[Any]:
        """A Pipeline is one value, though it can be iterated."""
        return [config.function]

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        if not isinstance(reference := config.function, str):
            return cls([config.function])
        function = import_function(reference, "transformer", EXAMPLE)
        with guarded(f"Calling {reference}()"):
            return cls([function()], reference, function)

    @classmethod
    def clause(cls, values: list[Any]) -> str:
        return f"the features were passed through {values[0]}"

    @property
    def given(self) -> Any:
        return self.values[0]

    @property
    def own_code(self) -> dict[str, Any]:
        return {self.reference: self.function} if self.reference else {}

    @property
    def title(self) -> str:
        return " ".join(repr(self.given).split())

    @property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.given, "sample_weight"))

    def prepared(self, sample: Sample, width: int) -> Sample:
        check_own_folds(self.given, sample)
        return super().prepared(sample, width)

    def remarks(self, sample: Sample) -> Iterator[str]:
        if sample.weights is not None and not self.takes_weights:
            yield f"{type(self.given).__name__} takes no sample_weight, so it counted all rows alike."

    def fit(self, given: Input, value: Any) -> Transform:
        return self.fit_transform(given, value)[0]

    def fit_transform(self, given: Input, value: Any) -> tuple[Transform, Any]:
        """As in a Pipeline, since some transformers treat their training rows apart from later ones."""
        checkpoint()
        sample = given.sample
        options = {"sample_weight": sample.weights.copy()} if sample.weights is not None and self.takes_weights else {}
        with naming_input(sample), guarded(f"Fitting {type(self.given).__name__}") as caught:
            fitted = with_own_folds(seeded(clone(self.given), given.seed), sample)
            X = _checked(fitted.fit_transform(as_input(sample.X, fitted), sample.for_estimators, **options), sample.X)
        remarks = [f"in {type(fitted).__name__}, {remark}" for remark in sorted(caught.remarks)]
        return FittedTransformer(fitted, X.shape[1], probe_of(sample), remarks), X


def _checked(features: Any, X: Any) -> Any:
    features = check_array(features, accept_sparse="csr", dtype=np.float64, order="C", input_name="its output")
    if features.shape[0] != X.shape[0]:
        raise ValueError(f"it turned {X.shape[0]} rows into {features.shape[0]}")
    return features


@dataclass(frozen=True, eq=False)
class FittedTransformer(Transform):
    transformer: Any
    width: int  # Of its output.
    probe: Any  # Rows on which a stored one must answer as it did.
    remarks: Sequence[str] = ()

    name = "transformer"

    def transform(self, X: Any) -> Any:
        with guarded(f"Transforming with {type(self.transformer).__name__}"):
            return _checked(self.transformer.transform(as_input(X, self.transformer)), X)

    @property
    def caught(self) -> Sequence[str]:
        return self.remarks

    def columns(self, given: Columns) -> Columns:
        return Columns.unknown(self.width)

    def stored(self) -> Stored:
        arrays = {}
        if self.probe is not None:
            arrays = {"transformer_probe": dense(self.probe), "transformer_outputs": dense(self.transform(self.probe))}
        content, about = pack(self.transformer, lambda again: replace(self, transformer=again)._check_probe(arrays))
        return Stored({"transformer": about | {"width": self.width}}, arrays, {FILE: content})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        about, probe = stored.description["transformer"], None
        if type(about["width"]) is not int or about["width"] < 1:
            raise ValueError(MISMATCH)
        if "transformer_probe" in stored.arrays:
            width = len(before.layout.features) if before.layout.given else before.n_features
            rows = stored.array("transformer_probe", None, width, gaps=True)
            stored.array("transformer_outputs", len(rows), about["width"])
            probe = Unchanged(before.layout).transform(rows)

        def restore(transformer: Any) -> Any:
            restored = cls(transformer, about["width"], probe)
            restored._check_probe(stored.arrays)
            return restored

        if probe is None:
            warn_if_unchecked(about)
        fitted: Self = unpack(stored.files[FILE], about, trusted, restore)
        return fitted

    @classmethod
    def needs_trust(cls, description: Mapping[str, Any]) -> list[str]:
        return [str(name) for name in description["transformer"]["needs_trust"]]

    def _check_probe(self, arrays: Mapping[str, Any]) -> None:
        if self.probe is not None and not np.allclose(dense(self.transform(self.probe)), arrays["transformer_outputs"]):
            raise ValueError("its output differs from when it was saved")
