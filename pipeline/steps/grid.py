"""The steps that a study asks for, and every list of their values that the inner loop chooses among."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

from pipeline.config import PreprocessConfig
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.steps.step import Reduction, Stage, Step, step_kinds
from pipeline.support.messages import Setting, counted

Kind = TypeVar("Kind", bound=Step)


class Preparation(NamedTuple):
    """One point of the grid."""

    params: Mapping[str, Any]  # By config key.
    steps: Sequence[Stage]


@dataclass(frozen=True)
class StepGrid:
    steps: Sequence[Step]  # In the order in which they run.

    def __post_init__(self) -> None:
        if not self.preparations:
            earlier, *_, later = self._reductions
            raise UserError(later.key, f" asks for more {later.noun}s than ", earlier.key, f" keeps {earlier.noun}s.")

    @classmethod
    def from_config(cls, config: PreprocessConfig) -> Self:
        return cls([kind.from_config(config) for kind in step_kinds().values() if kind.is_asked(config)])

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((step for step in self if isinstance(step, kind)), None)

    @cached_property
    def preparations(self) -> list[Preparation]:
        """In the order of preference among equal scores. Neighbours begin with the same steps, and so share them."""
        preparations = []
        for point in itertools.product(*([Stage(step, value) for value in step.values] for step in self)):
            stages = [stage for stage in point if stage.value != stage.step.off]
            counts = [value for step, value in stages if step in self._reductions]
            if counts == sorted(counts, reverse=True):
                params = {step.key.key: value for step, value in point if step.always_named or len(step.values) > 1}
                preparations.append(Preparation(params, stages))
        return preparations

    @cached_property
    def _reductions(self) -> list[Reduction]:
        """Those of which it is known beforehand how many features reach them."""
        return [one for one in itertools.takewhile(lambda step: not step.any_width, self) if isinstance(one, Reduction)]

    @property
    def searched(self) -> list[Setting]:
        """The keys that have several values."""
        return [step.key for step in self if len(step.values) > 1]

    @property
    def own_code(self) -> dict[str, Any]:
        return {name: function for step in self for name, function in step.own_code.items()}

    def _widths(self, sample: Sample) -> list[int]:
        """The most features that reach each step, and then the learner."""
        widths = [len(sample.layout.features)]
        for step in self:
            widths.append(step.most_features(sample, widths[-1]))
        return widths

    def most_features(self, sample: Sample) -> int:
        return self._widths(sample)[-1]

    def prepared(self, sample: Sample) -> Sample:
        """All rows, in the form that every fold is to get. What cannot be done with them is refused here."""
        widths = self._widths(sample)
        for step, width in zip(self, widths, strict=False):
            sample = step.prepared(sample, width)
            if isinstance(step, Reduction) and step in self._reductions and step.largest > max(widths):
                problem = f" asks for {step.largest:,}, but the data has {counted(max(widths), 'feature')}."
                raise UserError(step.key, problem, " Give at most that many.")
        return sample

    def check_rows(self, rows: int) -> None:
        """For the smallest training set."""
        for step in self:
            step.check_rows(rows)

    def edges(self, sample: Sample, rows: int) -> Iterator[tuple[Setting, list[int], int]]:
        """Each grid of counts that could be extended, with the largest that training sets of so many rows allow."""
        for step in self:
            if isinstance(step, Reduction) and len(step.values) > 1 and None not in step.values:
                yield step.key, sorted(step.values), step.limit(max(self._widths(sample)), rows)

    def remarks(self, sample: Sample) -> Iterator[str]:
        return (remark for step in self for remark in step.remarks(sample))


def clauses(config: PreprocessConfig) -> list[str]:
    """What a run's steps did. None is built for this, so none of the user's code is imported."""
    return [kind.clause(kind.given_in(config)) for kind in step_kinds().values() if kind.is_asked(config)]


def explanations(configs: Sequence[PreprocessConfig]) -> Iterator[str]:
    """The sentences that follow the clauses of these runs."""
    kinds = step_kinds().values()
    if any(len(kind.given_in(config)) > 1 for kind in kinds for config in configs):
        yield "Where a step had alternatives, the inner folds chose among them together with the other parameters."
    yield from (kind.explanation for kind in kinds if kind.explanation and any(map(kind.is_asked, configs)))
