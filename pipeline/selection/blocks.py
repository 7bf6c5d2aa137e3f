"""What each block of columns is worth: the whole study again with it alone and without it, on the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.kernels.kernel import OnColumns
from pipeline.selection.intervals import Estimate, Spread
from pipeline.selection.search import Search
from pipeline.support.messages import Setting
from pipeline.tasks.task import UPPER_TAIL

KEY = Setting("report.blocks", True)
Subset = tuple[str, ...]


@dataclass(frozen=True)
class Worth:
    alone: Estimate
    added: Estimate  # Positive if it helps. The intervals of all blocks hold together.


def check_possible(sample: Sample, search: Search) -> None:
    if len(sample.layout.blocks) < 2:
        raise UserError(
            KEY,
            " compares blocks of columns, and this data has only one. Name some with ",
            Setting("dataset.blocks"),
            ", or give several files.",
        )
    parts = (part for one in search.learner.candidates if one.kernel for part in one.kernel.walk())
    if sample.layout.given or any(isinstance(part, OnColumns) for part in parts):
        raise UserError(KEY, " leaves columns out, so it cannot go with a kernel or a pipeline that names its own.")


def subsets(sample: Sample) -> list[Subset]:
    """Of two blocks, one alone is all but the other."""
    blocks = list(sample.layout.blocks)
    return list(dict.fromkeys([*((block,) for block in blocks), *(_others(sample, block) for block in blocks)]))


def _others(sample: Sample, block: str) -> Subset:
    return tuple(other for other in sample.layout.blocks if other != block)


def gain_with(gain: float, spread: Spread, blocks: int) -> Estimate:
    """With Bonferroni's allowance for so many blocks."""
    half = float(special.stdtrit(spread.degrees, 1 - (1 - UPPER_TAIL) / blocks) * spread.error)
    return Estimate(gain, gain - half, gain + half)


def worths(sample: Sample, found: Mapping[Subset, Mapping[str, Mapping[str, float]]]) -> dict[str, Worth]:
    """`found` has each subset's `score`, and the `gain` of all blocks over it."""
    return {
        block: Worth(Estimate(**found[block,]["score"]), Estimate(**found[_others(sample, block)]["gain"]))
        for block in sample.layout.blocks
    }
