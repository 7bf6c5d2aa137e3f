"""How often each prediction's interval or set held the truth, and how many rows were unusual."""

from collections.abc import Iterator

from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.results.breakdown import Breakdown
from pipeline.results.record import Record
from pipeline.results.wording import describe_coverage
from pipeline.selection.coverage import CLASS, Coverage, Covered
from pipeline.support.messages import listing, significant


def section(found: Breakdown, whose: str, rows: str) -> Iterator[Block]:
    """`rows` names those that were scored, as in "held-out rows"."""
    unusual = "" if found.unusual is None else f"{found.unusual:.1%} of the {rows} are marked as unusual."
    if (coverage := found.coverage) is None:
        yield from (
            [Paragraph(f"{unusual} The limit is set so that about 1% of rows like the training rows are.", "note")]
            if unusual
            else []
        )
        return
    yield Heading(3, f"Each prediction's {coverage.level * 100:g}% {coverage.noun[:-1]}")
    yield Paragraph(f"{describe_coverage(found, rows)} {unusual}".strip())
    parts = {f"class {one.name}" if one.kind == CLASS else one.name: one for one in coverage.parts}
    if short := [name for name, one in parts.items() if coverage.falls_short(one)]:
        yield Paragraph(f"They fall short of {coverage.level * 100:g}% for {listing(short, 6)}.", "caution")
    lines = [_line("All", coverage, coverage), *(_line(name, one, coverage) for name, one in parts.items())]
    yield Table(lines, 0, caption=f"{whose} on the {rows}: how often the {coverage.noun} held the truth.")
    yield Paragraph(
        "The level holds on average, for rows like the training rows. It is no promise for one row. The parts overlap, "
        "and with repeats each line is their mean.",
        "note",
    )


def _line(name: str, part: Covered, whole: Coverage) -> dict[str, str]:
    return {
        "Rows ": name,
        "Number": f"{part.rows:,}",
        "Covered": f"{part.mean:.1%}",
        "95% interval": f"{part.low:.1%} to {part.high:.1%}",
        "Mean labels" if whole.noun == "sets" else "Mean width": significant(part.width),
        "Finding": "falls short" if whole.falls_short(part) else "",
    }


def sentences(record: Record) -> Iterator[str]:
    """For the methods paragraph."""
    if (found := record.coverage) is None:
        return
    how = "with a threshold on each class's own out-of-fold probabilities, and always with the predicted class"
    if found.noun != "sets":
        how = (
            "from the inner folds' absolute errors, each divided by the error that a ridge regression expected from "
            "the example's distance to the training examples, its prediction and (up to 60) its features"
        )
    yield f"Prediction {found.noun} ({found.level * 100:g}%) were cross-conformal, {how}. The outer folds tested them."
