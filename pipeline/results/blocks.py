"""What a run records of each block of columns."""

from dataclasses import dataclass
from typing import Any

from pipeline.data.layout import descriptors_of
from pipeline.kernels.blocks import BlockMean
from pipeline.selection.intervals import Estimate
from pipeline.selection.result import NestedResult


@dataclass(frozen=True)
class BlockFacts:
    name: str
    columns: int
    weight: float | None  # Its share of the final model's kernel.
    alone: Estimate | None  # This and the next need `report.blocks`.
    added: Estimate | None
    importance: Estimate | None

    @property
    def estimates(self) -> dict[str, Estimate]:
        found = {"alone": self.alone, "added": self.added, "importance": self.importance}
        return {name: one for name, one in found.items() if one}

    def as_line(self, margin: float) -> dict[str, Any]:
        line = {"block": self.name, "columns": self.columns, "weight": self.weight}
        for name, one in self.estimates.items():
            line |= {name: one.mean, f"{name}_low": one.low, f"{name}_high": one.high}
        return line | ({"verdict": self.verdict(margin)} if self.added else {})

    def verdict(self, margin: float) -> str:
        if self.added is None:
            return ""
        if -margin <= self.added.low and self.added.high <= margin:
            return "adds nothing that matters"
        return "adds" if self.added.low > 0 else "does harm" if self.added.high < 0 else "inconclusive"


def block_facts(study: NestedResult) -> list[BlockFacts]:
    """None for a single block."""
    blocks, kernel, found = study.sample.layout.blocks, study.model.predictor.kernel, []
    for name, columns in blocks.items() if len(blocks) > 1 else ():
        weight, worth = None, study.worths.get(name)
        if isinstance(kernel, BlockMean):
            weight = sum(kernel.weights.get(part, 0.0) for part in (name, descriptors_of(name)))
        alone, added = (worth.alone, worth.added) if worth else (None, None)
        importance = study.importance.blocks.get(name) if study.importance else None
        found.append(BlockFacts(name, len(columns), weight, alone, added, importance))
    return found
