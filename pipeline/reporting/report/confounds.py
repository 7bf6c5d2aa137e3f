"""Whether the recommended model knows anything but its confounds, and how that was measured."""

from collections.abc import Iterator

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Code, Heading, Paragraph, Table
from pipeline.results.confounds import ConfoundFacts
from pipeline.results.record import Record
from pipeline.results.wording import describe_target, new_sites_command
from pipeline.selection.confounds import Dependence, Trend, Within
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import listing, significant
from pipeline.tasks import find_metric, find_task

SHOWN_LEVELS = 30
ON_ADDED = (
    "The confounds' model is a ridge regression on their levels, curves and interactions, on the same folds. “Added” "
    "is what it gains when it also gets the model's outputs, so it is positive if the features help."
)
ON_ERRORS = (
    "An error is predicted − true, as a brain-age gap is. A model that is unsure draws its predictions to the mean, so "
    "its errors fall with the target, and follow whatever goes with the target. Read a confound's effect at an equal "
    "target, and adjust for the target in any analysis of the errors."
)


def section(comparison: Comparison) -> Iterator[Block]:
    entry = comparison.members(comparison.recommended)[0]
    if (found := entry.record.confounds) is None:
        return
    title = f"{entry.name} and its confounds" if found.named else f"What {found.subject} alone can predict"
    yield Heading(2, title, ("confounds", comparison))
    yield Table(list(_scores(entry.record, found)), caption=f"{entry.name} on the held-out rows, with 95% intervals.")
    if found.named:
        yield Paragraph(ON_ADDED, "note")
    if len(comparison.entries) > 1 and found.named:
        yield from _of_each_run(comparison)
    if command := new_sites_command(entry.record):
        yield Paragraph(f"Every score here is for further rows from the same values of {found.site!r}. For new ones:")
        yield Code(command)
    for within in (one for one in found.by if one.levels):
        yield Heading(3, f"{entry.name} within each {within.column}")
        yield from _levels(within, entry)
    if found.errors:
        yield Heading(3, f"What the errors of {entry.name} depend on")
        yield Table(
            [_dependence(one, entry.record) for one in found.errors],
            caption=f"The errors of {entry.name} on the held-out rows.",
        )
        yield Paragraph(ON_ERRORS, "note")


def _scores(record: Record, found: ConfoundFacts) -> Iterator[dict[str, str]]:
    metric = find_metric(record.metric)

    def line(title: str, one: Estimate, against: float | None, verdict: str = "") -> dict[str, str]:
        baseline = "" if against is None else numbers.score(against, metric)
        return {"": title, metric.title: numbers.estimate(one, metric), "Baseline": baseline, "Verdict": verdict}

    yield line("The model", record.score, record.baseline)
    yield line(f"{listing(found.columns, 6)} alone", found.alone, record.baseline)
    if found.added:
        yield line("Added by the features", found.added, None, str(found.verdict))
    for one in found.by:
        verdict = "better" if one.gain.low > 0 else "worse" if one.gain.high < 0 else "not clearly better"
        yield line(f"The model within each {one.column}", one, one.baseline, verdict)
    if control := found.control:
        own = find_metric(control.metric)
        title = "Control with shuffled features" + ("" if own is metric else f" ({own.title})")
        cells = (
            numbers.estimate(control, own),
            numbers.score(control.chance, own),
            "failed" if control.failed else "passed",
        )
        yield dict(zip(("", metric.title, "Baseline", "Verdict"), (title, *cells), strict=True))


def _of_each_run(comparison: Comparison) -> Iterator[Block]:
    judged = [(one.name, found) for one in comparison.ranked if (found := one.record.confounds) and found.added]
    yield Table(
        [
            {
                "Run": name,
                "Added by the features": numbers.estimate(found.added, comparison.metric),
                "Verdict": str(found.verdict),
            }
            for name, found in judged
        ],
        caption="What the features add to the confounds in each run, on the held-out rows.",
    )
    yield Paragraph("These intervals are not adjusted for their number. The verdict is the first run's.", "note")


def _levels(within: Within, entry: Entry) -> Iterator[Block]:
    record = entry.record
    metric, rmse = find_metric(record.metric), find_metric("rmse")
    yield Table(
        [
            {
                f"{within.column} ": level.name,  # The space keeps a column called Rows apart from the next.
                "Rows": f"{level.rows:,}",
                metric.title: numbers.estimate(level.score, metric),
                "Own baseline": numbers.score(level.baseline, metric),
                "Mean error": numbers.estimate(level.error, rmse) if level.error else "",
            }
            for level in within.levels[:SHOWN_LEVELS]
        ],
        caption=f"{entry.name} on the held-out rows of each {within.column}, with 95% intervals.",
    )
    note = f"A level's own baseline always predicts {find_task(record.task).words.baseline} of its rows."
    if any(level.score is None for level in within.levels):
        note += " A dash marks a level whose rows do not define the score."
    yield Paragraph(note + f" These are the largest {SHOWN_LEVELS}." * (len(within.levels) > SHOWN_LEVELS), "note")


def _dependence(one: Dependence, record: Record) -> dict[str, str]:
    def cells(trend: Trend | None) -> tuple[str, str]:
        if trend is None or (slope := trend.slope) is None:
            return "", "" if trend is None else f"{trend.share:.0%}"
        mean, low, high = (significant(end, 2).replace("-", "−") for end in (slope.mean, slope.low, slope.high))
        return f"{mean} ({low} to {high})", f"{trend.share:.0%}"

    titles = "Slope", "Share of their variance", "Slope at an equal target", "Share at an equal target"
    name = one.column or f"{describe_target(record.dataset.target, None)} (the target)"
    return {"Column": name} | dict(zip(titles, (*cells(one.overall), *cells(one.at_equal_target)), strict=True))


def sentences(record: Record) -> Iterator[str]:
    """For the methods paragraph."""
    if (found := record.confounds) is None:
        return
    names = listing(list(map(repr, found.columns)))
    if not found.named:
        yield f"On the same folds, a ridge regression measured what {names} alone predicted."
        return
    yield (
        f"The confounds ({names}) were not features. Their own score was that of a ridge regression on their levels, "
        "piecewise linear curves and Nyström features of a Matérn kernel, tuned on the same inner folds and tested on "
        "the same outer folds. What the features added was the paired gain of that regression when it also had the "
        "model's outputs, which in training were out-of-fold ones."
    )
    if found.by:
        yield (
            "The held-out predictions were also scored within each level of "
            f"{listing([repr(one.column) for one in found.by])}, and the scores averaged by the levels' sizes."
        )
    if found.errors:
        yield "The errors were regressed on the target, and on each confound with and without the target."
    if found.control:
        outcome = "beat chance, so the score is not valid" if found.control.failed else "did not beat chance"
        yield f"As a control, the study was repeated with the features shuffled among the examples; it {outcome}."
