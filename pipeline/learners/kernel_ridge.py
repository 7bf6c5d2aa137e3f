"""Kernel ridge, or the least-squares SVM. It solves (K + W⁻¹/C)β + b·1 = y with Σβ = 0, where W holds the weights.

With s = √w, one reduction sKs = QTQᵀ to a tridiagonal T serves every C and every class. A single fit takes
Cholesky's factor, which is several times quicker.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from pipeline.config import DEFAULT_CS, Config
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.kernels.families import title_of
from pipeline.learners.kernel.expansion import KernelExpansion, Machines
from pipeline.learners.kernel.fold import COSTS, Loss
from pipeline.learners.kernel.learner import KernelLearner
from pipeline.learners.kernel.memory import LEAST_CACHED_ROWS, SCRATCH_BYTES, Budget
from pipeline.learners.learner import Account, Candidate, Diagnostics, Solving
from pipeline.learners.training import Recipe, TargetScale
from pipeline.objects import VECTORS
from pipeline.support.arrays import Floats, Indices
from pipeline.support.lapack import call, cholesky, solved
from pipeline.support.messages import Message, Setting
from pipeline.support.resources import GIGABYTE
from solvers.cancellation import checkpoint
from solvers.class_pairs import class_pairs

TOLERANCE = 1e-4  # Of the residual, for targets of about unit size.
PANEL = 32  # Columns that are reduced together.
ON_CONVERGENCE = (
    "Kernel ridge is solved directly. Its residual is the largest error in any of its equations, found anew from the "
    "kernel's values, for a standardised target or class indicators. Only rounding makes it grow, as for a huge C, or "
    "a kernel that is not positive semidefinite."
)


class Indicators(Machines):
    """Each output fits a class's indicator. Two classes have one, which fits the difference of theirs."""

    @property
    def n_classes(self) -> int:
        return max(2, len(self.bias))

    def predictions(self, outputs: Floats) -> NDArray[Any]:
        return np.asarray(self.class_decisions(outputs).argmax(axis=0))

    def class_decisions(self, outputs: Floats) -> Floats:
        return np.concatenate([-outputs, outputs]) if len(outputs) == 1 else outputs

    def pair_decisions(self, outputs: Floats) -> Floats:
        earlier, later = class_pairs(self.n_classes)
        return outputs if len(outputs) == 1 else np.asarray(outputs[later] - outputs[earlier])


class RidgeValues(KernelExpansion):
    name = "kernel_ridge"

    def caption(self, learner_title: str, rows: int) -> tuple[str, list[str]]:
        remark = f"All {len(self.machines.coef):,} fitted rows are in the model."
        return f"{title_of(self.kernel.family)} {learner_title}", [remark]


class RidgeClasses(RidgeValues):
    name = "kernel_ridge_classes"
    machines_type = Indicators


class Squares(Loss):
    fitted_to: ClassVar[str]

    @abstractmethod
    def _targets(self) -> tuple[Floats, TargetScale]:
        """[row, output], and what has standardised them. The machines that come out undo that."""

    @functools.cached_property
    def _room(self) -> Floats:
        return np.empty((len(self.matrices.order),) * 2)

    def _gram_rows(self) -> Iterator[tuple[Indices, Floats]]:
        cache = self.matrices.cache
        for rows in np.split(np.arange(cache.size), range(LEAST_CACHED_ROWS, cache.size, LEAST_CACHED_ROWS)):
            cache.load(rows)
            yield rows, cache.values[cache.slots[rows]]

    def solve(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        """The whole grid of C costs next to nothing more, and then no digit depends on which are wanted."""
        Cs = list(self.matrices.sharing.Cs or [candidates[0]["C"]])
        (targets, scale), weights = self._targets(), self.matrices.weights
        targets = targets[self.matrices.order]
        with np.errstate(all="ignore"):  # The residual shows it.
            coef, bias = self._solutions(targets, np.sqrt(weights), Cs)
            columns = coef.reshape(len(coef), -1)
            values = np.vstack([gram @ columns for _, gram in self._gram_rows()]).reshape(coef.shape)
            errors = values + bias + coef / np.outer(weights, Cs)[:, None] - targets[:, :, None]
            residuals = np.maximum(np.abs(errors).max(axis=(0, 1)), np.abs(coef.sum(axis=0)).max(axis=0))
            norms = scale.spread * np.sqrt(np.maximum((coef * values).sum(axis=0).max(axis=0), 0))
        wanted, residuals = [Cs.index(one["C"]) for one in candidates], np.nan_to_num(residuals, nan=np.inf)
        diagnostics = [
            Diagnostics(1, int(residual > TOLERANCE), {"rkhs_norm": norm, "residual": residual})
            for residual, norm in zip(residuals[wanted].tolist(), norms[wanted].tolist(), strict=True)
        ]
        coef, bias = scale.spread * coef.take(wanted, axis=2), scale.restored(bias.take(wanted, axis=1))
        return self.expansion.machines_type(coef, bias), diagnostics

    def _solutions(self, targets: Floats, roots: Floats, Cs: Sequence[float]) -> tuple[Floats, Floats]:
        """As `Machines` has them. Where the loss has no minimum they are 0, which the residual refuses."""
        for rows, gram in self._gram_rows():
            np.multiply(gram, np.outer(roots[rows], roots), out=self._room[rows[0] : rows[-1] + 1])
        sides, reduced = np.column_stack([roots, roots[:, None] * targets]), None
        if self.matrices.sharing.Cs:
            reduced = _Tridiagonal(self._room)
            sides = reduced.rotated(sides, b"T")
        coef, bias = np.zeros((*targets.shape, len(Cs))), np.zeros((targets.shape[1], len(Cs)))
        for at, C in enumerate(Cs):
            if (found := reduced.solved(1 / C, sides) if reduced else self._by_cholesky(1 / C, sides)) is not None:
                sums = sides[:, 0] @ found
                bias[:, at] = sums[1:] / sums[0]
                coef[:, :, at] = found[:, 1:] - found[:, :1] * bias[:, at]
        columns = coef.reshape(len(coef), -1)
        return (roots[:, None] * (reduced.rotated(columns, b"N") if reduced else columns)).reshape(coef.shape), bias

    def _by_cholesky(self, ridge: float, sides: Floats) -> Floats | None:
        self._room[np.diag_indices(len(sides))] += ridge
        return solved(self._room, sides) if cholesky(self._room) else None


class NumberSquares(Squares):
    expansion = RidgeValues
    fitted_to = "the target, standardised on the training examples"

    @staticmethod
    def grids(rows: int) -> dict[str, list[float]]:
        """A target with little noise needs a large C, and here that takes no time."""
        return {COSTS.key: [*DEFAULT_CS, 2048, 8192, 32768]}

    def _targets(self) -> tuple[Floats, TargetScale]:
        train = self.matrices.train
        return train.sample.target.columns(train.sample), train.target_scale


class IndicatorSquares(Squares):
    expansion = RidgeClasses
    fitted_to = "indicators of the classes"

    def _targets(self) -> tuple[Floats, TargetScale]:
        sample = self.matrices.train.sample
        marks = sample.target.columns(sample)
        return np.diff(marks) if len(sample.classes) == 2 else marks, TargetScale()


class _Tridiagonal:
    """Householder's reduction of a symmetric matrix, in place. Between panels, Ctrl-C can act."""

    def __init__(self, matrix: Floats) -> None:
        size, self._matrix = len(matrix), matrix.T
        self.beside, self._factors = np.zeros(max(size - 1, 1)), np.zeros(size)
        panel = np.empty((size, PANEL), order="F")
        for start in range(0, size, PANEL):
            checkpoint()
            rest, width = self._matrix[start:, start:], min(PANEL, size - start)
            outputs = self.beside[start:], self._factors[start:], panel, size
            call("lapack", "dlatrd", b"L", len(rest), width, rest, size, *outputs)
            update = -1.0, rest[width:], size, panel[width:], size, 1.0, rest[width:, width:], size
            call("blas", "dsyr2k", b"L", b"N", len(rest) - width, width, *update)
        self.diagonal = matrix.diagonal().copy()

    def solved(self, ridge: float, sides: Floats) -> Floats | None:
        """With T plus so much on its diagonal, if that is positive definite."""
        *_, found, failed = lapack.dptsv(self.diagonal + ridge, self.beside, sides)
        return None if failed else found

    def rotated(self, columns: Floats, how: bytes) -> Floats:
        """Q times them with b"N", and Qᵀ times them with b"T"."""
        result, (size, width) = np.array(columns, order="F"), columns.shape
        work = np.empty(PANEL * width + 65 * 64)  # As LAPACK's blocks want it.
        reflectors = self._matrix, size, self._factors
        call("lapack", "dormtr", b"L", b"L", how, size, width, *reflectors, result, size, work, len(work), 0)
        return result


@dataclass(frozen=True, eq=False)
class KernelRidge(KernelLearner):
    name = "kernel_ridge"
    title = "kernel ridge"
    losses: ClassVar[Mapping[str, type[Squares]]] = {Classes.kind: IndicatorSquares, Numbers.kind: NumberSquares}
    certificate: ClassVar[Mapping[str, str]] = {"residual": "residual"}
    convergence_remedy = Message("Scale the features, or try smaller values of ", COSTS, ".")

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        learner, sample = super().prepared(sample, recipe, needs)
        learner.check_memory(self.name, sample, recipe)
        return learner, sample

    def check_memory(self, name: str, sample: Sample, recipe: Recipe, other_bytes: float = 0.0) -> None:
        """For the learner of that name, which needs so much more."""
        assert self.budget is not None
        rows, left = int(np.count_nonzero(sample.row_weights)), self.budget.memory_gb - other_bytes / GIGABYTE
        if (lacking := self._plan(replace(self.budget, memory_gb=left), rows).total_bytes / GIGABYTE - left) > 0:
            needed = math.ceil(10 * (recipe.memory_gb + lacking + SCRATCH_BYTES / GIGABYTE)) / 10
            raise UserError(
                Setting("learner", name),
                f" holds a whole matrix of {rows:,} × {rows:,} values, so it needs about {needed:,g} GB, and ",
                Setting("memory_gb"),
                f" is {recipe.memory_gb:.3g}. Set ",
                Setting("memory_gb", needed),
                " if the machine has that much, or use ",
                Setting("learner", "svm"),
                ", which needs no whole matrix.",
            )

    def working_bytes(self, budget: Budget, rows: int, cached_rows: int) -> int:
        """The matrix that is reduced, blocks of its rows, and the arrays behind every C's residual."""
        return 8 * rows * (rows + 3 * LEAST_CACHED_ROWS + 6 * budget.n_classes * len(self.Cs))

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        method = "Householder tridiagonalisation"
        return Account(
            "kernel ridge regression (the least-squares SVM)",
            noun="kernel ridge models",
            heading="Kernel ridge selection",
            sentences=(
                f"Kernel ridge was fitted to {cls.losses[target].fitted_to}, with a ridge of 1/C and an unpenalised "
                "bias. Its model is not sparse: every training example has a coefficient.",
            ),
            classes="classes were fitted one against the rest, and the largest value decided",
            solving=Solving("linear systems", method, TOLERANCE, dict(cls.certificate), ON_CONVERGENCE),
        )

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        width = min(sample.X.shape[1], 1000) if sample.layout.kind == VECTORS else 0
        return (2e-3 + (2e-8 + 2e-11 * width) * rows**2 + 1.5e-10 * rows**3) / len(self.Cs)

    def growth(self, sample: Sample, rows: int) -> float:
        return float(rows**3)
