"""What could undermine the scores: jobs that did not finish, warnings, and the solvers' certificates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.comparison.differences import same_predictions
from pipeline.comparison.names import settings_of
from pipeline.comparison.runs import Comparison, Entry
from pipeline.learners.learner import Solving
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Bullets, Details, Heading, Paragraph, Table
from pipeline.results.run import Unfinished
from pipeline.support.messages import listing, series
from pipeline.tasks import find_task

UNFINISHED, WARNINGS = "unfinished", "warnings"  # For links.
SAME_NUMBERS = (
    " Predicted numbers are the same if they lie within ten tolerances, in standard deviations of the target."
)


def unfinished_section(jobs: Sequence[Unfinished]) -> Iterator[Block]:
    if jobs:
        yield Heading(2, "Jobs that did not finish", UNFINISHED)
        stopped = "It has not run to its end. The resume command finishes it."
        yield Bullets(
            [(f"{job.tag} {job.name}{' failed' if job.reason else ''}.", job.reason or stopped) for job in jobs]
        )


def warnings_of(comparisons: Sequence[Comparison]) -> dict[str, list[str]]:
    """Each with the tags of the runs that have it. A run's failure is its verdict, so it is not among them."""
    tags = defaultdict(list)
    for entry in (entry for comparison in comparisons for entry in comparison.ranked):
        for warning in entry.record.warnings:
            if warning != entry.record.failure:
                tags[warning].append(entry.run.tag)
    return tags


def warnings_section(comparisons: Sequence[Comparison], opening: Sequence[Block]) -> Iterator[Block]:
    """Those that the `opening` has no room for."""
    said = [block.text for block in opening if isinstance(block, Paragraph) and isinstance(block.text, str)]
    rest = {
        text: tags for text, tags in warnings_of(comparisons).items() if not any(one.endswith(text) for one in said)
    }
    if rest:
        yield Heading(2, "Further warnings", WARNINGS)
        yield Bullets([(f"{listing(tags)}:", text) for text, tags in rest.items()])


def solver_section(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    if blocks := list(_convergence(comparisons)):
        yield Details("Convergence of the solvers", blocks)


def _convergence(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    every = [entry for comparison in comparisons for entry in comparison.entries]
    ways = {entry: way for entry in every if (way := entry.record.account.solving)}
    if not (entries := list(ways)):
        return
    fits, unconverged = (sum(getattr(entry.record, key) for entry in entries) for key in ("fits", "unconverged_fits"))
    nouns = dict.fromkeys(entry.record.account.noun.removesuffix("s") for entry in entries)
    counted = f"{fits:,} fits" if len(entries) == len(every) else f"{fits:,} {series(list(nouns))} fits"
    yield Paragraph(
        (f"{unconverged:,} of {counted} did not converge. " if unconverged else f"All {counted} converged. ")
        + "Each solution was checked independently of its solver. A candidate with an unconverged fit could not win."
    )
    yield Table([_certificates(*pair) for pair in ways.items()])
    notes = dict.fromkeys(way.note for way in ways.values())
    # An ensemble's holds those of its members.
    yield from (Paragraph(note, "note") for note in notes if sum(note in other for other in notes) == 1)
    if rows := [
        _agreement(entry, twins[0]) for comparison in comparisons for twins in _twins(comparison) for entry in twins[1:]
    ]:
        inexact = any(find_task(entry.record.task).tolerance for entry in entries)
        yield Table(rows, caption="How far the solvers agree.")
        yield Paragraph(
            "Objectives and support vectors are those of the final models, where both chose the same parameters. "
            "Where rows repeat, exact solvers can differ in their support vectors." + (SAME_NUMBERS if inexact else ""),
            "note",
        )


def _certificates(entry: Entry, solving: Solving) -> dict[str, str]:
    record, final = entry.record, entry.record.final.facts
    return {
        "Run": entry.name,
        "Solver": record.solver or solving.solver,
        "Fits": f"{record.fits:,}",
        "Unconverged": f"{record.unconverged_fits:,}",
        "Tolerance": numbers.tiny(solving.tolerance),
        **{f"Worst {title}": numbers.tiny(record.worst.get(name)) for name, title in solving.certificate.items()},
        "Final model's gap": numbers.tiny(final["duality_gap"]) if "duality_gap" in final else "",
    }


def _twins(comparison: Comparison) -> list[list[Entry]]:
    """Runs that differ in their solver alone."""
    grouped = defaultdict(list)
    for entry in comparison.entries:
        settings = settings_of(entry.run)
        others = [item for item in settings.items() if not item[0].startswith(("solver.", "dataset."))]
        grouped[entry.record.dataset.fingerprint, repr(others)].append(entry)
    return [twins for twins in grouped.values() if len({repr(entry.run.config.solver) for entry in twins}) > 1]


def _agreement(entry: Entry, other: Entry) -> dict[str, str]:
    ours, theirs = entry.record, other.record
    same = ours.same_selections(theirs)
    alike = same_predictions(entry.run, *(one.run.held_out.prediction.predicted for one in (entry, other)))
    objectives = [record.final.facts.get("objective", 0) for record in (ours, theirs)]  # Local SVMs have none.
    comparable = same[-1] and all(objectives)
    supports = (entry.run.support, other.run.support) if comparable else (np.empty(0), np.empty(0))
    return {
        "Run": entry.name,
        "Against": other.run.tag,
        "Same selections": f"{sum(same)} of {len(same)}" if ours.final.kernel else "–",
        "Same predictions": f"{alike.sum():,} of {len(alike):,}",
        "Objectives differ by": numbers.tiny(abs(objectives[0] / objectives[1] - 1)) if comparable else "–",
        "Shared support vectors": f"{len(np.intersect1d(*supports)):,} of {len(np.union1d(*supports)):,}"
        if comparable
        else "–",
        "Times": f"{ours.seconds['study']:.1f} s, {theirs.seconds['study']:.1f} s",
    }
