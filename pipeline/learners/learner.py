"""What the nested loop asks of anything that it tunes.

The seam is per fold, not per candidate, so that a learner can share work among its candidates.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.config import Config
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.learners.edges import Winner
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.objects import VECTORS, kind_in_words, rows_of
from pipeline.support.arrays import Floats
from pipeline.support.messages import Message, Setting
from pipeline.support.modules import import_every_module
from pipeline.support.workspace import Workspace

DATA_COPIES = 6  # Of a fold's rows, as they are taken, scaled and rearranged.
_LEARNERS: dict[str, type["Learner"]] = {}


@dataclass(frozen=True, eq=False)
class Candidate(Mapping[str, Any]):
    """One point of a learner's grid: a hashable mapping from its parameters to their values."""

    number: int  # Its place in the order of preference among equal scores.
    params: Mapping[str, Any]
    kernel: Any = None

    def __getitem__(self, name: str) -> Any:
        return self.params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.params)

    def __len__(self) -> int:
        return len(self.params)

    def __hash__(self) -> int:
        return self.number  # A value need not be hashable.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and (self.number, self.kernel, list(self)) == (
            other.number,
            other.kernel,
            list(other),
        )

    @property
    def family(self) -> str | None:
        return None if self.kernel is None else str(self.kernel.family)


@dataclass(frozen=True)
class Diagnostics:
    """How a model's fits went. A view shows a fact if it is there."""

    fits: int = 1
    unconverged_fits: int = 0
    facts: Mapping[str, Any] = field(default_factory=dict)
    remarks: Sequence[str] = ()  # What the user's own estimator warned of.

    @property
    def converged(self) -> bool:
        return self.unconverged_fits == 0

    @classmethod
    def of_all(cls, parts: Sequence["Diagnostics"], certificate: Iterable[str]) -> Self:
        """With the worst of each of these facts."""
        worst = {name: max(one.facts.get(name, 0.0) for one in parts) for name in certificate}
        return cls(sum(one.fits for one in parts), sum(one.unconverged_fits for one in parts), worst)

    def counting(self, other: "Diagnostics") -> Self:
        """With further fits that the model depends on, such as those for its calibration."""
        return replace(
            self, fits=self.fits + other.fits, unconverged_fits=self.unconverged_fits + other.unconverged_fits
        )


class Answer(NamedTuple):
    """One candidate's, for a fold's held-out rows."""

    predicted: NDArray[Any] | None  # None if its numbers overflowed.
    decisions: Floats | None
    diagnostics: Diagnostics
    leads: Floats | None = None  # [class, row] over its closest opponent, where `decisions` are too coarse to show it.

    @classmethod
    def of(cls, predictor: Predictor, outputs: Floats, diagnostics: Diagnostics) -> Self:
        if not np.isfinite(outputs).all():
            return cls(None, None, diagnostics)
        return cls(predictor.predictions(outputs), predictor.class_decisions(outputs), diagnostics)


class Fitted(NamedTuple):
    predictor: Predictor
    params: dict[str, Any]  # The candidate's, and any that the fit took from the data.
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Solving:
    """How a learner's fits are found and checked."""

    problems: str
    solver: str
    tolerance: float | None
    certificate: dict[str, str]  # As the learner has it.
    note: str  # On what the certificate means.


@dataclass(frozen=True)
class Account:
    """What a report says of a learner. A run stores it, so no report needs to know the learner."""

    method: str = ""  # As the methods paragraph names it, if not by its title.
    plural: bool = False
    noun: str = ""  # After "the", for its fits beside those of other learners. A learner with a kernel needs one.
    heading: str = "Model selection"  # Of a report on it alone.
    sentences: tuple[str, ...] = ()  # For the methods paragraph.
    classes: str = ""  # A clause on how it tells more than two apart.
    solving: Solving | None = None
    caveat: str = ""  # It stands beside the score.
    # If the model consists of parts that choose for themselves: what one is called, and what each has. A fit then has
    # their number as a fact, under the plural.
    part: str = ""
    part_has: str = ""
    users_own: bool = False  # Whether it is the user's estimator.


class OnFold(Protocol):
    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterable[Sequence[Answer]]:
        """[candidate][set of held-out rows], for one of the learner's batches or, in a race, for a part of it.

        An answer must not depend on which others are asked for: with shared folds, the test rows decide that.
        """


class Learner(ABC):
    """Immutable settings: a kind of model and its grid."""

    name: ClassVar[str]  # As in `learner=`.
    keys: ClassVar[tuple[str, ...]] = ()  # The config keys and sections that it uses and not every learner does.
    takes: ClassVar[tuple[str, ...]] = (VECTORS,)  # The kinds of data.
    targets: ClassVar[tuple[str, ...]] = (Classes.kind, Numbers.kind)
    # The metrics for which a rare class gets balanced weights by default.
    gains_by_weights: ClassVar[tuple[str, ...]] = ("balanced_accuracy",)
    # Whether a candidate that did not converge is barred from winning, rather than only flagged.
    needs_convergence: ClassVar[bool] = False
    convergence_remedy: ClassVar[str] = "Scale the features."
    on_failed_fits: ClassVar[str] = ""  # What to say of them, if a candidate consists of many and outlives those.
    # The facts of a fit that show how well it is solved, with their titles. The first decides whether it converged.
    certificate: ClassVar[Mapping[str, str]] = {}
    listed_facts: ClassVar[tuple[str, ...]] = ()  # Those that deserve a column in a list of runs.

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _LEARNERS[cls.name] = cls

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        """`kind` is the data's."""
        return cls()

    @classmethod
    def target_grids(cls, config: Config, target: str, rows: int) -> dict[str, Any]:
        """By config key, its default grids for so many rows with that kind of target."""
        return {}

    @property
    @abstractmethod
    def title(self) -> str:
        """As it reads in the middle of a sentence."""

    @property
    @abstractmethod
    def batches(self) -> Sequence[Sequence[Candidate]]:
        """Every candidate once. Those of one batch share work, so they are never given to different threads."""

    @abstractmethod
    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted: ...

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> OnFold:
        """`tests` holds sets of held-out rows after the training set's steps. Their labels stay with the caller."""
        return _OneByOne(self, train, tests, workspace)

    def for_race(self) -> Self:
        """For a search in which candidates drop out, if its fits depend on that."""
        return self

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        """Refuse what it cannot do with these rows, before any fit. Nothing may be learned from them here.

        `needs` holds the settings that read decision values.
        """
        if sample.target.kind not in self.targets:
            others = [name for name, kind in learners().items() if sample.target.kind in kind.targets]
            raise sample.target.unsuited(Setting("learner", self.name), f"Choose from {', '.join(others)}.")
        if sample.layout.kind not in self.takes:
            data = kind_in_words(sample.layout.kind)
            raise UserError(Setting("learner", self.name), f" cannot take {data}. ", Setting("learner", "svm"), " can.")
        return self, sample

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        """The memory that one thread needs. Each fold is given as its numbers of training and test rows."""
        X = rows_of(sample.X).coordinates
        values = 0 if X is None else X.size + len(sample) * sum(map(len, sample.layout.categories.values()))
        return 8 * DATA_COPIES * values + self.model_bytes(sample)

    def shared_bytes(self, sample: Sample) -> float:
        """What is needed once, beside that."""
        return 0.0

    def model_bytes(self, sample: Sample) -> float:
        """Roughly, if a model is large beside the data."""
        return 0.0

    def default_grids(self) -> dict[str, Any]:
        """The defaults that it took, as `default_grids` stores them for later versions."""
        return {}

    def description(self) -> dict[str, Any]:
        """Its entries of result.json."""
        return {}

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        """For a kind of target, from the facts of each outer fold's model and then the final one's.

        It takes only what is stored, so that it can also describe a run of an earlier version.
        """
        return Account()

    @property
    def candidates(self) -> list[Candidate]:
        return sorted((one for batch in self.batches for one in batch), key=lambda one: one.number)

    @property
    def prior_quantile(self) -> float | None:
        """Of the distances, if its kernels' widths are multiples of one."""
        return None

    @property
    def own_code(self) -> dict[str, Any]:
        """The user's functions that it calls, by the names under which they are trusted."""
        return {}

    def advise(self, winner: Winner) -> Iterator[str]:
        """Warnings about the final choice."""
        return iter(())

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        """For one candidate on so many of these rows, on the high side. It decides whether to time a trial."""
        return 0.01 + 5e-6 * rows * min(sample.X.shape[1], 1000)

    def growth(self, sample: Sample, rows: int) -> float:
        """In proportion to the time on so many rows."""
        return float(rows**1.15)

    def remedies(self) -> Iterator[Message]:
        """How its own settings could shorten a long study."""
        return iter(())

    def cost_notes(self, sample: Sample) -> Iterator[str]:
        """What to say before a search that will be slow, beside the estimate of its time."""
        return iter(())


@dataclass(frozen=True, eq=False)
class _OneByOne:
    """For a learner whose candidates share nothing."""

    learner: Learner
    train: TrainingSet
    tests: Sequence[Any]
    workspace: Workspace

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterator[list[Answer]]:
        for candidate in candidates:
            predictor, _, diagnostics = self.learner.fit(self.train, candidate, self.workspace)
            yield [Answer.of(predictor, predictor.outputs(test), diagnostics) for test in self.tests]


def learners() -> dict[str, type[Learner]]:
    import_every_module("pipeline.learners")
    import_every_module("pipeline.strategies")
    return dict(sorted(_LEARNERS.items()))
