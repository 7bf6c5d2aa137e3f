"""The tables and figures behind each verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting.report import (
    confounds,
    data_blocks,
    data_table,
    evidence,
    importance,
    members,
    numbers,
    scores,
    significance,
    tuning,
)
from pipeline.reporting.report.blocks import Block, Details, Heading, Paragraph, Picture, Table
from pipeline.reporting.report.evidence import Evidence
from pipeline.reporting.report.forest import plot_forest
from pipeline.reporting.report.gallery import Gallery, roc_of
from pipeline.reporting.report.numbers import WHOLE_SWEEP
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.results.record import shared_fact
from pipeline.results.wording import describe_folds, describe_model, external_name
from pipeline.tasks.operating_point import YOUDEN, OperatingPoint

MAX_DETAILED = 8  # Comparisons. Beyond these, only the table of the runs follows.
HELD_OUT = "Held-out rows"

INNER = (
    "An inner score is that of the candidate that won the tuning on all rows. It orders the runs, and is optimistic."
)
STACKED = " An ensemble's is not: each inner fold is scored with members and weights that were chosen without it."
TUBE = "An SVR ignores errors within ε. Its C and ε are for the target in standard deviations (SD)."


def sections(comparisons: Sequence[Comparison], folder: Path) -> Iterator[Block]:
    if len(comparisons) == 1:
        yield from _detailed(comparisons[0], Gallery(folder))
        return
    for number, comparison in enumerate(comparisons):
        yield Heading(2, f"Results on {comparison.title}", ("results", comparison))
        blocks = (
            _detailed(comparison, Gallery(folder, f"-{number + 1}")) if number < MAX_DETAILED else _brief(comparison)
        )
        yield from (_within(comparison.title, block) for block in blocks)


def _within(title: str, block: Block) -> Block:
    """In a report on several comparisons."""
    if isinstance(block, Heading):
        return replace(block, level=block.level + 1)
    return block.on(title) if isinstance(block, Details | Table | Picture) else block


def _brief(comparison: Comparison) -> Iterator[Block]:
    yield from _leaderboard(comparison)
    yield from confounds.section(comparison)
    yield from significance.section(comparison)


def _detailed(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entry, several = comparison.recommended, len(comparison.entries) > 1
    run, record = entry.run, entry.record
    own = ScoredRows.of(run, run.held_out, entry.name)
    external = ScoredRows.of(run, run.test, entry.name) if run.test else None
    yield from scores.section(list(_columns(comparison, own, external)), *_about_threshold(entry))
    yield from confounds.section(comparison)
    if external and record.test:
        name = external_name(run.config)
        yield Heading(2, f"External validation on {name}")
        yield from Evidence(external, name, gallery).blocks(record.test)
        yield from evidence.shifts(record.test, name)
    if several:
        yield Heading(2, "Comparison of the runs")
        yield from _leaderboard(comparison)
        yield gallery.picture("forest", plot_forest(comparison), "")
    yield from significance.section(comparison)
    yield Heading(2, f"Held-out rows: {entry.name}")
    yield Paragraph(f"Each row was predicted by models that had not seen it, in {describe_folds(record)}.")
    support, roc = record.final.facts.get("n_support_per_class") or (), roc_of(comparison) if several else None
    yield from Evidence(own, "the held-out rows", gallery).blocks(record, support, roc)
    for measured in [one for one in comparison.ranked if one.record.learning_curve][:1]:
        yield from gallery.of_run(measured, "learning_curve", "learning_curve")
        yield Paragraph("If the curve is still improving at its right end, more rows would help.", "note")
    yield from importance.section(comparison, gallery)
    yield from data_blocks.section(comparison)
    yield Heading(2, "The final models" if several else "The final model")
    yield from members.section(comparison)
    yield from gallery.of_models(comparison)
    if "tube" in record.final.params:
        yield Paragraph(TUBE, "note")
    yield from data_table.section(run)
    yield from tuning.section(comparison, gallery)


def _columns(comparison: Comparison, own: ScoredRows, external: ScoredRows | None) -> Iterator[scores.Column]:
    entry, winners = comparison.recommended, set(comparison.winners)
    if external and entry.record.test:
        yield scores.Column(external, f"External, {external_name(entry.run.config)}", entry.record.test.estimates)
    if len(comparison.entries) > 1:
        calibrated, chosen = all(one.record.probability for one in winners), comparison.chosen
        whole = replace(own, rows=chosen, whose=WHOLE_SWEEP.lower(), calibrated=calibrated)
        yield scores.Column(whole, HELD_OUT, chosen.estimates())
    if len(comparison.entries) == 1 or winners != {entry}:
        yield scores.Column(own, HELD_OUT, entry.record.scores)


def _about_threshold(entry: Entry) -> Iterator[str]:
    record, point = entry.record, OperatingPoint.of(entry.run.config.model)
    if record.threshold is None:
        if len(record.dataset.classes) == 2:
            yield "To move the model's own cut-off, set model.threshold, model.sensitivity or model.specificity."
        return
    yield f"The final model of {entry.name} predicts it from a probability of {record.threshold:.3g}."
    if point is None:
        yield "The class weights set that threshold."
    elif point.threshold not in (None, YOUDEN):
        yield "That threshold was fixed beforehand."
    else:
        low, high = (extreme(fold.facts["threshold"] for fold in record.folds) for extreme in (min, max))
        yield (
            f"That threshold was {point.describe()} in the inner folds. Each outer fold chose its own in that way "
            f"({low:.3g} to {high:.3g}), without its held-out rows."
        )


def _leaderboard(comparison: Comparison) -> Iterator[Block]:
    """Its bold row is the score to publish."""
    rows, metric = [_leaderboard_row(entry, comparison) for entry in comparison.ranked], comparison.metric
    note = INNER + (STACKED if any(one.final.members for one in comparison.records) else "")
    if len(rows) > 1:
        score = numbers.estimate(comparison.honest, metric, comparison.unreliable)
        role = "" if comparison.failure else "the score to publish"
        rows.insert(0, {"Run": WHOLE_SWEEP, HELD_OUT: score, "Verdict": role})
        note = f"{WHOLE_SWEEP} takes, in each outer fold, the run with the best inner score there. {note}"
    yield Table(rows, 0, caption=f"The {metric.title} of each run, with its approximate 95% interval.")
    yield Paragraph(note, "note")


def _leaderboard_row(entry: Entry, comparison: Comparison) -> dict[str, str]:
    record, with_support = entry.record, shared_fact(comparison.records, "n_support")
    digits = numbers.digits_apart((one.inner_score for one in comparison.ranked[:2]), comparison.metric)
    return {
        "Run": entry.name,
        HELD_OUT: numbers.estimate(entry.score, comparison.metric, record.unreliable),
        "Inner score": numbers.score(entry.inner_score, comparison.metric, digits),
        "External test set": numbers.on_test_set(record),
        "Verdict": entry.outcome if len(comparison.entries) > 1 or record.failure else "",
        "Final model": describe_model(record),
        "Support vectors": f"{record.final.facts['n_support']:,}" if with_support else "",
    }
