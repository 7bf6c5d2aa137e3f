"""Warnings about a finished study, each with its remedy."""

from collections.abc import Callable, Iterator, Sequence

from pipeline.selection.search import Search
from pipeline.selection.study import Study
from pipeline.selection.table import Candidate

Step = Callable[[float], float]

CONVERGENCE_REMEDY = "Scale the features, try smaller values of search.C, or raise solver.max_iter."


def advise(study: Study, search: Search) -> list[str]:
    return [*_convergence(study), *grid_edges(study.search.best, search)]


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


def grid_edges(best: Candidate, search: Search) -> Iterator[str]:
    yield from _edge("search.C", best.C, search.Cs, lambda C: C / 4, lambda C: C * 4)
    family = next(kernel for kernel in search.kernels if best.kernel in kernel.candidates())
    for name, values in family.grid().items():
        if name == "degree":
            yield from _edge("kernel.degree", best.params[name], values, lambda d: d - 1, lambda d: d + 1)
        elif name != "offset":  # Its grid is a choice between two kernels, not a range.
            yield from _edge(f"kernel.{name}", best.params[name], values, lambda v: v / 2, lambda v: v * 2)


def _edge(key: str, chosen: float, grid: Sequence[float], below: Step, above: Step) -> Iterator[str]:
    if len(grid) < 2 or grid[0] < chosen < grid[-1]:
        return
    side, beyond = ("smallest", below(chosen)) if chosen == grid[0] else ("largest", above(chosen))
    if beyond > 0:
        wider = ",".join(f"{value:g}" for value in sorted([*grid, beyond]))
        yield (
            f"The winner is on the edge of the grid: {chosen:g} is the {side} {key} tried, so a better value may lie "
            f"beyond. Try '{key}=[{wider}]'."
        )
