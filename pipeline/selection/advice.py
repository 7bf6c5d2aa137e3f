"""Warnings about a finished study, each with its remedy."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pipeline.data.checks import row_identities
from pipeline.data.sample import Sample
from pipeline.kernels.custom import Custom
from pipeline.objects import GramRows
from pipeline.selection.design import Design
from pipeline.selection.search import Search
from pipeline.selection.splits import Split
from pipeline.selection.study import Study
from pipeline.selection.table import Candidate

Step = Callable[[float], float]

# The next value below and above. An offset's grid is a choice between two kernels, not a range.
STEPS: dict[str, tuple[Step, Step]] = {
    **dict.fromkeys(("scale", "sigma", "c", "gamma", "weight"), (lambda value: value / 2, lambda value: value * 2)),
    **dict.fromkeys(("degree", "k", "h"), (lambda value: value - 1, lambda value: value + 1)),
    "decay": (lambda value: value / 2, lambda value: (1 + value) / 2),
}
HIDDEN_IMBALANCE = 0.05  # By how much accuracy exceeds balanced accuracy.
NOTABLE_DUPLICATES = 0.02
CONVERGENCE_REMEDY = "Scale the features, try smaller values of search.C, or raise solver.max_iter."


def advise(study: Study, design: Design) -> list[str]:
    edges = _grid_edges(study.search.best, design.search)
    X = design.sample.X
    repairs = [X.repair] if isinstance(X, GramRows) and X.repair else []
    data = [*repairs, *warn_of_duplicates(design.sample, design.outer), *_imbalance(study)]
    return [*_convergence(study), *data, *_weighted_probabilities(design), *edges]


def warn_of_duplicates(
    sample: Sample, splits: Sequence[Split], remedy: str = "with cv.group_duplicates=true"
) -> Iterator[str]:
    identities = row_identities(sample.X)
    share = np.concatenate([np.isin(identities[s.test], identities[s.train]) for s in splits]).mean()
    if share >= NOTABLE_DUPLICATES:
        yield (
            f"Duplicates cross folds: {share:.0%} of the test rows have a copy among their training rows. If copies "
            f"are repeats of one case, the score is too high: keep them together {remedy}."
        )


def _imbalance(study: Study) -> Iterator[str]:
    if study.score.low <= study.baseline:
        yield (
            f"The score is not clearly better than always predicting the largest class ({study.baseline:.3f}). "
            "More rows, other features or another kernel may help."
        )
    table = study.outcome.confusion
    sizes = table.sum(axis=1)
    recalls = table.diagonal()[sizes > 0] / sizes[sizes > 0]
    if study.metric == "accuracy" and (
        table.trace() / table.sum() - recalls.mean() > HIDDEN_IMBALANCE or sizes.max() >= 0.9 * sizes.sum()
    ):
        worst = np.array(study.sample.names)[sizes > 0][recalls.argmin()]
        yield (
            f"The classes are imbalanced, and accuracy hides it: {recalls.min():.0%} of class {str(worst)!r} is "
            "recognised. Try search.metric=balanced_accuracy model.class_weight=balanced."
        )


def _weighted_probabilities(design: Design) -> Iterator[str]:
    if design.search.probability and design.search.recipe.class_weight is not None:
        yield (
            "The probabilities are calibrated with the class weights, so they describe the reweighted classes. "
            "For the classes' real frequencies, leave model.class_weight out."
        )


def _convergence(study: Study) -> Iterator[str]:
    tables = [study.search, *(fold.search for fold in study.folds)]
    if barred := sum(not candidate.eligible for table in tables for candidate in table.candidates):
        total = sum(len(table.candidates) for table in tables)
        yield (
            f"{barred} of {total} inner candidates did not converge or overflowed, and could not win "
            f"(see search.csv). {CONVERGENCE_REMEDY}"
        )
    if failed := sum(not fold.evidence.converged for fold in study.folds):
        yield (
            f"The score is unreliable: the refit did not converge in {failed} of {len(study.folds)} outer folds. "
            + CONVERGENCE_REMEDY
        )
    if not study.model.evidence.converged:
        violation = study.model.evidence.kkt_violation
        yield f"The final model did not converge (KKT violation {violation:.2g}). {CONVERGENCE_REMEDY}"


def _grid_edges(best: Candidate, search: Search) -> Iterator[str]:
    yield from _edge("search.C", best.C, search.Cs, lambda C: C / 4, lambda C: C * 4)
    family = next(kernel for kernel in search.kernels if best.kernel in kernel.candidates())
    for name, values in family.grid().items():
        steps = STEPS.get(name.rpartition(".")[2])
        if steps is not None and not any(isinstance(part, Custom) for part in family.walk()):
            has_key = "." not in name and name != "weight" and search.title != "composite"
            yield from _edge(f"kernel.{name}" if has_key else name, best.params[name], values, *steps, has_key=has_key)


def _edge(
    key: str, chosen: float, grid: Sequence[float], below: Step, above: Step, *, has_key: bool = True
) -> Iterator[str]:
    if len(grid) < 2 or grid[0] < chosen < grid[-1]:
        return
    side, beyond = ("smallest", below(chosen)) if chosen == grid[0] else ("largest", above(chosen))
    if beyond > 0 and beyond != chosen:
        wider = ",".join(f"{value:g}" for value in sorted([*grid, beyond]))
        remedy = f"Try '{key}=[{wider}]'." if has_key else f"Try [{wider}] where the kernel is defined."
        yield (
            f"The winner is on the edge of the grid: {chosen:g} is the {side} {key} tried, so a better value may lie "
            f"beyond. {remedy}"
        )
