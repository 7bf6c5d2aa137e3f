"""What each block of columns gives a run's models, and how blocks, molecules and texts were treated."""

from collections.abc import Iterator

from pipeline.comparison.runs import Comparison
from pipeline.config import Config
from pipeline.data import molecules
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.results.blocks import BlockFacts
from pipeline.results.record import Record
from pipeline.results.wording import describe_blocks
from pipeline.selection.intervals import Estimate
from pipeline.steps.objects import LEAST_ROWS, MOST_WORDS
from pipeline.support.messages import listing
from pipeline.tasks.task import Metric

MAX_RUNS = 3
ON_WORTH = (
    "“Alone” is the nested score of that block by itself. “Adds” is what the score loses when the whole study is "
    "repeated without it, on the same folds. The intervals in that column are widened so that all hold together. "
    "Blocks that carry the same information can each add nothing, although one of them is needed."
)
ON_IMPORTANCE = (
    "Importance is the loss when all columns of a block are shuffled together, so that none can stand in for another."
)
ON_WEIGHT = "A weight is the block's share of the final model's kernel. It is no measure of what the block adds."
QUESTIONS = {
    True: "Molecules with one Bemis–Murcko scaffold shared a fold, and each without a ring was a scaffold of its own. "
    "So the score is that on new scaffolds. Random folds would give that on further molecules of known series.",
    False: "Folds could hold molecules of the same series, so the score is that on further molecules like these. That "
    "on new scaffolds is usually worse, and needs folds by scaffold.",
}


def section(comparison: Comparison) -> Iterator[Block]:
    entries = [comparison.members(entry)[0] for entry in comparison.ranked]
    for entry in [entry for entry in entries if entry.record.blocks][:MAX_RUNS]:
        blocks, margin = entry.record.blocks, comparison.margin
        yield Heading(2, f"The blocks of {entry.name}")
        if finding := describe_blocks(entry.record, margin):
            yield Paragraph(finding)
        yield Table(
            [_line(block, comparison.metric, margin) for block in blocks],
            caption=f"{entry.name} on the held-out rows: each block, with 95% intervals.",
        )
        notes = {ON_WORTH: blocks[0].added, ON_IMPORTANCE: blocks[0].importance, ON_WEIGHT: blocks[0].weight}
        text = " ".join(note for note, fact in notes.items() if fact is not None)
        yield Paragraph(text if finding else f"{text} report.blocks=true measures what each adds.".strip(), "note")


def _line(block: BlockFacts, metric: Metric, margin: float) -> dict[str, str]:
    def shown(one: Estimate | None) -> str:
        return "" if one is None else one.shown(metric)

    return {
        "Block": block.name,
        "Columns": f"{block.columns:,}",
        "Weight": "" if block.weight is None else f"{block.weight:.2f}",
        f"Alone: {metric.title}": shown(block.alone),
        "Adds": shown(block.added),
        "Verdict": block.verdict(margin),
        "Importance": shown(block.importance),
    }


def sentences(record: Record, config: Config) -> Iterator[str]:
    """For the methods paragraph."""
    roles = record.dataset.roles if record.dataset.kind == "vectors" else {}
    by_block = any("weights" in grid.params for grid in record.kernel_grid)
    if column := roles.get("molecules"):
        yield (
            f"The molecules in column {column!r} were described by RDKit {record.versions.get('rdkit', '')}: by Morgan "
            f"fingerprints with counts (radius {molecules.RADIUS}, {molecules.PLACES:,} places), and by the "
            f"descriptors {', '.join(molecules.DESCRIPTORS)}. Stereochemistry was ignored."
        )
        if config.cv.scheme in ("stratified", "scaffold") and config.dataset.folds is None:
            yield QUESTIONS[config.cv.scheme == "scaffold"]
    if column := roles.get("text"):
        yield (
            f"The text in column {column!r} was described by TF-IDF (logarithmic counts, unit length), over up to "
            f"{MOST_WORDS:,} words and signs that were in at least {LEAST_ROWS} of a fold's training examples."
        )
    if record.blocks:
        sizes = [f"{block.name} ({block.columns:,})" for block in record.blocks]
        yield f"The columns formed {len(sizes)} blocks: {listing(sizes, 12)}."
    if by_block:
        fingerprints = " Fingerprints had the Tanimoto kernel, and descriptors were a block of their own."
        yield (
            "Each block had its own kernel, with any width from its own median distance, scaled to a mean diagonal of "
            "1. The inner folds chose between the mean of these kernels and weights in proportion to their centred "
            f"alignment with the target on the training examples.{fingerprints if 'molecules' in roles else ''}"
        )
    if record.blocks and record.blocks[0].added:
        yield (
            "The whole procedure was repeated on the same folds with each block alone and without it, and the paired "
            "intervals of the losses had Bonferroni's correction."
        )
