"""The tables and figures behind each verdict."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.reporting.report import numbers, significance, stability
from pipeline.reporting.report.blocks import Block, Figures, Heading, Paragraph, Table
from pipeline.reporting.report.contests import Contest, Entry
from pipeline.reporting.report.curves import plot_curves
from pipeline.reporting.report.figures import Gallery
from pipeline.reporting.report.forest import plot_forest
from pipeline.reporting.wording import describe_model
from pipeline.selection.intervals import Estimate
from pipeline.selection.metrics import METRICS

MAX_DETAILED = 8  # Contests. Beyond these, only the tables follow.
MAX_SIDE_BY_SIDE = 8


def sections(contests: Sequence[Contest], gallery: Gallery) -> Iterator[Block]:
    for number, contest in enumerate(contests):
        yield Heading(2, f"Results on {contest.title}")
        yield Paragraph(_about(contest), "note")
        yield Table(
            [_leaderboard_row(entry, contest) for entry in contest.ranked], 0 if len(contest.entries) > 1 else None
        )
        if number < MAX_DETAILED:
            suffix = f"-{number + 1}" if len(contests) > 1 else ""
            yield Figures([gallery.draw(f"forest{suffix}", "The scores with their intervals", plot_forest, contest)])
        if len(contest.entries) > 1:
            yield from significance.comparison(contest)
        yield from significance.permutations(contest)
        if number < MAX_DETAILED:
            yield from _run_plots(contest, gallery)
            yield from _curves(contest, gallery, f"curves{suffix}")
            yield from _classes(contest.recommended, gallery)
            yield from stability.section(contest)


def _about(contest: Contest) -> str:
    data, folds = contest.recommended.record["dataset"], contest.recommended.record["folds"]
    text = f"{data['rows']:,} rows in {len(data['classes'])} classes; {len(folds)} outer folds. "
    return text + (
        "Runs are in the order of their inner score, which makes the choice. " if len(contest.entries) > 1 else ""
    )


def _leaderboard_row(entry: Entry, contest: Contest) -> dict[str, str]:
    record, final = entry.record, entry.record["final"]
    return {
        "Run": entry.name,
        "Inner score": numbers.score(entry.inner_score),
        f"Nested {contest.metric}": numbers.flagged_score(record),
        "95% interval": numbers.interval(entry.score),
        "Test": numbers.score(record["test"]["score"]) if "test" in record else "",
        "Log loss": numbers.score(record["probability"]["log_loss"]) if "probability" in record else "",
        "Final model": describe_model(record),
        "Support vectors": f"{final['n_support']:,}",
        "Time": f"{record['seconds']['study']:.1f} s",
    }


def _run_plots(contest: Contest, gallery: Gallery) -> Iterator[Block]:
    shown, several = contest.ranked[:MAX_SIDE_BY_SIDE], len(contest.entries) > 1
    if not several:
        yield Heading(3, "The final model and its search")
        yield Figures([picture for name in ("boundary", "search") for picture in gallery.of_runs(shown, name)])
        return
    for name, heading in (("boundary", "Boundaries of the final models"), ("search", "The inner searches")):
        yield Heading(3, heading)
        if len(shown) < len(contest.entries):
            yield Paragraph(f"The first {len(shown)} runs. The others' plots are in their folders.", "note")
        yield Figures(gallery.of_runs(shown, name), captioned=True)


def _curves(contest: Contest, gallery: Gallery, name: str) -> Iterator[Block]:
    yield Heading(3, "ROC and precision-recall curves")
    if all(fold.truth.class_counts().all() for fold in contest.recommended.run.held_out.by_fold):
        yield Figures([gallery.draw(name, "ROC and precision-recall curves", plot_curves, contest)])
    else:
        yield Paragraph(
            "There are none: some test folds lack a class, and decision values cannot be pooled over folds."
        )


def _classes(entry: Entry, gallery: Gallery) -> Iterator[Block]:
    table, data = entry.run.held_out.outcome.confusion, entry.record["dataset"]
    rows = []
    for code, (name, size) in enumerate(zip(data["classes"], data["class_counts"], strict=True)):
        right, true, claimed = table[code, code], table[code].sum(), table[:, code].sum()
        mistakes = np.where(np.arange(len(table)) == code, 0, table[code])
        rows.append(
            {
                "Class": name,
                "Rows": f"{size:,}",
                "Recall": numbers.score(right / true if true else None),
                "Precision": numbers.score(right / claimed if claimed else None),
                "F1": numbers.score(2 * right / (true + claimed) if true else None),
                "Support vectors": f"{entry.record['final']['n_support_per_class'][code]:,}",
                "Most often taken for": data["classes"][mistakes.argmax()] if mistakes.any() and len(table) > 2 else "",
            }
        )
    yield Heading(3, f"Other metrics and each class under {entry.name}")
    estimates = {METRICS[name].title: Estimate(**values) for name, values in entry.record["scores"].items()}
    yield Table(
        [
            {"Metric": name, "Nested score": numbers.score(one.mean), "95% interval": numbers.interval(one)}
            for name, one in estimates.items()
        ]
    )
    yield Table(rows)
    yield Figures([*gallery.of_runs([entry], "confusion"), *gallery.of_runs([entry], "reliability")])
