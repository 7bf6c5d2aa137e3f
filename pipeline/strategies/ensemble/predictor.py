"""A fitted ensemble. It holds the training rows once, and each member has the places of those that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pipeline.learners.kernel import one_vs_one
from pipeline.learners.kernel.expansion import KernelExpansion, stored_vectors, vector_arrays
from pipeline.learners.predictor import Frame, LogProbabilities, NumericOutput, Predictor
from pipeline.objects import rows_of
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.strategies.ensemble.views import FittedView
from pipeline.strategies.ensemble.weights import Sigmoid, blended
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import counted
from pipeline.support.trust import Trusted


@dataclass(frozen=True, eq=False)
class Member:
    view: str
    loss: str
    params: dict[str, Any]
    weight: float
    sigmoid: Sigmoid
    machine: KernelExpansion
    places: Indices  # Of its vectors, among the ensemble's rows.

    def described(self) -> dict[str, Any]:
        return {"weight": self.weight, "view": self.view, "loss": self.loss, "params": self.params}


def values_of(machine: KernelExpansion, viewed: Any) -> Floats:
    """As a `Sigmoid` takes them."""
    outputs, n_classes = machine.outputs(viewed), machine.machines.n_classes
    return one_vs_one.leads(machine.pair_decisions(outputs), n_classes) if n_classes > 2 else outputs


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    rows: Any  # After the steps, and sorted by class.
    positions: Indices  # Of these, among the training rows.
    views: Mapping[str, FittedView]
    members: Sequence[Member]  # The heaviest first.

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", self.members[0].machine.kernel)

    @property
    def support_rows(self) -> Indices:
        return self.positions

    def outputs(self, features: Any) -> Floats:
        viewed = {title: view.transform(features) for title, view in self.views.items()}
        parts = ((one.weight, one.sigmoid, values_of(one.machine, viewed[one.view])) for one in self.members)
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            return blended(parts, self.members[0].machine.machines.n_classes)

    def block_length(self, X: Any, n_features: int) -> int:
        return min(one.machine.block_length(X, n_features) for one in self.members)

    def facts(self) -> dict[str, Any]:
        members = [one.described() | {"kernel": one.machine.kernel.family} for one in self.members]
        return {"n_members": len(members), "n_support": len(self.positions), "members": members}

    def caption(self, learner_title: str, rows: int) -> tuple[str, list[str]]:
        title = f"{learner_title} of {counted(len(self.members), 'member')}"
        return title, [f"{len(self.positions):,} of {rows:,} rows are support vectors."]

    def known_rows(self) -> Any:
        return self.rows

    def detached(self) -> Self:
        members = [replace(one, machine=one.machine.detached()) for one in self.members]
        return replace(self, rows=rows_of(self.rows).detached().bare, members=members)

    def stored(self) -> Stored:
        members, arrays = [], vector_arrays(self.rows) | {"support": self.positions}
        for number, view in enumerate(self.views.values()):
            arrays |= {f"view{number}/{name}": array for name, array in view.stored().arrays.items()}
        for number, one in enumerate(self.members):
            description, own, _ = one.machine.stored()
            members.append(one.described() | {"sigmoid": one.sigmoid, "kind": one.machine.name, "machine": description})
            own = {name: array for name, array in own.items() if not name.startswith("vectors")}
            arrays |= {f"member{number}/{name}": array for name, array in (own | {"places": one.places}).items()}
        return Stored({"views": list(self.views), "members": members}, arrays)

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        rows, members = stored_vectors(stored, frame), []
        views = {
            title: FittedView.of_width(Stored({}, stored.under(f"view{number}")), frame.n_features)
            for number, title in enumerate(stored.description["views"])
        }
        for number, one in enumerate(stored.description["members"]):
            own = stored.under(f"member{number}")
            vectors = vector_arrays(views[one["view"]].transform(rows[own["places"]]))
            machine = _kind(one).from_stored(Stored(one["machine"], own | vectors), frame, trusted)
            weight, (slope, intercepts) = float(one["weight"]), one["sigmoid"]
            if len(intercepts) != len(frame.classes):
                raise ValueError(MISMATCH)
            sigmoid = Sigmoid(float(slope), tuple(map(float, intercepts)))
            members.append(Member(one["view"], one["loss"], one["params"], weight, sigmoid, machine, own["places"]))
        if not np.isclose(sum(one.weight for one in members), 1):
            raise ValueError(MISMATCH)
        return cls(rows, stored.array("support", rows.shape[0], kind="i"), views, members)

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        machines = (one["machine"] for one in description["members"])
        return list(dict.fromkeys(name for one in machines for name in KernelExpansion.needs_trust(one)))


def _kind(member: Mapping[str, Any]) -> type[KernelExpansion]:
    if not issubclass(kind := Predictor.by_name[member["kind"]], KernelExpansion):
        raise ValueError(MISMATCH)
    return kind


class BlendOfClasses(LogProbabilities, Blend):
    name = "ensemble_classes"
    has_one_scale = True


class BlendOfNumbers(NumericOutput, Blend):
    name = "ensemble"
