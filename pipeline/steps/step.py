"""A step is one of the `preprocess` keys with its values. Each kind is a module of this package."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from scipy import sparse

from pipeline.config import PreprocessConfig, check
from pipeline.data.layout import Columns
from pipeline.data.sample import Sample
from pipeline.errors import UserError, listed
from pipeline.objects import VECTORS, kind_in_words
from pipeline.steps.chain import Chain, Transform, WithoutConfounds
from pipeline.support.messages import Setting
from pipeline.support.modules import import_every_module
from pipeline.support.workspace import Memo

# Scaling shifts the columns, which fills in every zero. Larger sparse data is only divided, and stays sparse.
MAX_DENSE_VALUES = 1 << 24
NEEDS_DENSE = f" needs dense rows, and these sparse ones would fill more than {MAX_DENSE_VALUES:,} cells."
FEATURES_ALONE = 20  # The steps before this place get the confounds too. Later ones do not, nor does the learner.
_KINDS: dict[str, type["Step"]] = {}


@dataclass(frozen=True, eq=False)
class Input:
    """The training rows as they reach a step. Its values, which get the same rows, share what they `remember`."""

    sample: Sample
    before: Chain  # What made them.
    seed: int = 0
    remember: Memo = field(default_factory=Memo)

    @property
    def columns(self) -> Columns:
        return self.before.columns

    def after(self, transform: Transform, X: Any) -> "Input":
        return Input(replace(self.sample, X=X), self.before.then(transform), self.seed)


@dataclass(frozen=True, eq=False)
class Step(ABC):
    values: Sequence[Any]  # In the order of preference among equal scores.

    key: ClassVar[Setting]
    place: ClassVar[int]  # Steps run in this order.
    off: ClassVar[Any] = None  # The value that leaves it out.
    explanation: ClassVar[str] = ""  # A sentence for the methods, if its clause needs one.
    always_named: ClassVar[bool] = True  # Whether a candidate names its value when there is no other.
    # What other code must know of it:
    supervised: ClassVar[bool] = False  # It reads the target.
    selects: ClassVar[bool] = False  # It chooses among the columns.
    keeps_columns: ClassVar[bool] = True  # It neither drops nor mixes any.
    any_width: ClassVar[bool] = False  # Only a fit tells how many features it gives.
    needs_dense: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "key" in vars(cls):
            _KINDS[cls.key.key] = cls

    @classmethod
    def given_in(cls, config: PreprocessConfig) -> list[Any]:
        return listed(getattr(config, cls.key.key.partition(".")[2]))

    @classmethod
    def is_asked(cls, config: PreprocessConfig) -> bool:
        return cls.given_in(config) != [cls.off] * max(1, len(cls.given_in(config)))

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        check(cls.key, cls.given_in(config))
        return cls(cls.in_order(cls.given_in(config)))

    @classmethod
    def in_order(cls, values: list[Any]) -> list[Any]:
        """Each once, the preferred first."""
        return list(dict.fromkeys(values))

    @abstractmethod
    def fit(self, given: Input, value: Any) -> Transform: ...

    def fit_transform(self, given: Input, value: Any) -> tuple[Transform, Any]:
        fitted = self.fit(given, value)
        return fitted, fitted.transform(given.sample.X)

    @classmethod
    @abstractmethod
    def clause(cls, values: list[Any]) -> str:
        """What it did, for the methods paragraph. It has only the stored values, so that it can describe any run."""

    @classmethod
    def word(cls, value: Any) -> str:
        """One value, as a table or a plot names a candidate."""
        return f"{cls.key.key.partition('.')[2]} = {value}"

    @property
    def neutral(self) -> Any:
        """The value with which it leaves the numbers as they are."""
        return self.off

    @property
    def centres(self) -> bool:
        """Whether it can turn counts or shares into negative numbers."""
        return True

    @property
    def own_code(self) -> dict[str, Any]:
        """The user's functions that it calls, by the names under which they are trusted."""
        return {}

    def most_features(self, sample: Sample, width: int) -> int:
        """That it leaves of so many."""
        return width

    def prepared(self, sample: Sample, width: int) -> Sample:
        """Refuse what it cannot do with these rows, of which `width` features reach it. Nothing may be learned here."""
        if sample.layout.kind != VECTORS:
            data = kind_in_words(sample.layout.kind)
            raise UserError(self.key, f" needs a table of features, not {data}. So does a preset that sets it.")
        if self.needs_dense and stays_sparse(sample, width):
            raise UserError(self.key, NEEDS_DENSE, " Keep fewer features with ", Setting("preprocess.select"), ".")
        return sample

    def check_rows(self, rows: int) -> None:  # noqa: B027 (most steps can do with any number)
        """Of the smallest training set."""

    def remarks(self, sample: Sample) -> Iterator[str]:
        return iter(())


class Reduction(Step):
    """A step whose values are how many features it leaves of each block. More are preferred."""

    noun: ClassVar[str]
    keeps_columns = False

    @classmethod
    def in_order(cls, values: list[Any]) -> list[Any]:
        return [*([None] if None in values else []), *sorted({int(count) for count in values if count}, reverse=True)]

    @classmethod
    def alternatives(cls, values: list[Any], without: str) -> str:
        counts = [f"{count:,}" if count else without for count in reversed(cls.in_order(values))]
        return " or ".join(counts)

    @property
    def largest(self) -> int:
        return int(max(filter(None, self.values)))

    def limit(self, width: int, rows: int) -> int:
        """The largest count that such rows allow."""
        return width

    def most_features(self, sample: Sample, width: int) -> int:
        return width if None in self.values else min(width, self.largest * (len(sample.layout.kernel_blocks) + 1))


def stays_sparse(sample: Sample, width: int | None = None) -> bool:
    """Whether the rows, with so many features, are too large to be made dense."""
    is_sparse = sparse.issparse(sample.X) or bool(sample.layout.objects)
    return is_sparse and len(sample) * (width or sample.X.shape[1]) > MAX_DENSE_VALUES


def step_kinds() -> dict[str, type[Step]]:
    """By config key, in the order in which they run."""
    import_every_module("pipeline.steps")
    return dict(sorted(_KINDS.items(), key=lambda item: item[1].place))


class Stage(NamedTuple):
    """A step with one of its values."""

    step: Step
    value: Any


class ChainFitter:
    """Fits one list of stages after another on the same rows. Those with which the last list began are not refitted."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._inputs = [Input(sample, Chain(sample.layout), seed)]
        self._stages: list[Stage] = []

    def fit(self, stages: Sequence[Stage]) -> tuple[Chain, Sample]:
        """Also returns the features as they leave the last step."""
        shared = 0
        while shared < min(len(stages), len(self._stages)) and stages[shared] == self._stages[shared]:
            shared += 1
        del self._stages[shared:], self._inputs[shared + 1 :]
        for stage in stages[shared:]:
            given = self._inputs[-1] if stage.step.place < FEATURES_ALONE else self._features()
            self._inputs.append(given.after(*stage.step.fit_transform(given, stage.value)))
            self._stages.append(stage)
        features = self._features()
        return features.before, features.sample

    def _features(self) -> Input:
        given = self._inputs[-1]
        if not (given.sample.layout.confounds and given.columns.is_confound.any()):
            return given
        without = WithoutConfounds.of(given.columns)
        return given.remember(WithoutConfounds, lambda: given.after(without, without.transform(given.sample.X)))
