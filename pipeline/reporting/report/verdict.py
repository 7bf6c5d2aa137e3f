"""The report's opening: which run to use, how good it is, and how sure that is."""

from collections.abc import Iterator, Sequence

from pipeline.comparison.runs import GROWTH_FACTORS, Comparison, Entry, failed_as
from pipeline.comparison.statistics import ALPHA, BETTER, EQUIVALENT, INCONCLUSIVE, WORSE
from pipeline.learners.learner import Account
from pipeline.reporting.report import diagnostics, numbers
from pipeline.reporting.report.blocks import Block, Bullets, Heading, Link, Paragraph, Table, Tile, Tiles
from pipeline.results.breakdown import Rates, SeparateTest
from pipeline.results.record import Record
from pipeline.results.run import Unfinished
from pipeline.results.wording import describe_confounds, describe_model, describe_rates, external_name
from pipeline.selection.resampling import Resampling
from pipeline.support.messages import counted, listing, series
from pipeline.tasks import find_metric
from pipeline.tasks.classification import HIDDEN_IMBALANCE
from pipeline.tasks.task import Metric

MAX_SPELLED_OUT = 8
MORE_REPEATS = 10
MAX_WARNINGS = 3  # Beside the verdict, unless the run to use has more.
SCORE, RUN = "Score to publish", "Run to use"
_KINDS = (BETTER, EQUIVALENT, INCONCLUSIVE, WORSE)


def title(comparisons: Sequence[Comparison]) -> str:
    names = list(dict.fromkeys(comparison.recommended.record.dataset.name for comparison in comparisons))
    subject = series(names) if len(names) < 5 else f"{len(names)} data sets"
    records = [record for comparison in comparisons for record in comparison.records]
    is_alone = len({record.learner for record in records}) == 1
    heading = min(record.account.heading for record in records) if is_alone else Account.heading
    return heading + (f" on {subject}" if names else "")


def headlines(comparisons: Sequence[Comparison]) -> list[str]:
    """Those with an alarm come first, and have no other."""
    lines = []
    for comparison in sorted(comparisons, key=lambda one: not one.recommended.record.alarm):
        named, record = len(comparisons) > 1 or comparison.parts, comparison.recommended.record
        where = f"{comparison.title}: " if named else ""
        if (
            not record.alarm
            and len(comparisons) <= MAX_SPELLED_OUT
            and (len(comparison.entries) > 1 or comparison.parts)
        ):
            lines.append(where + _headline(comparison))
        if trouble := record.alarm or record.doubt:
            lines.append(where + (f"{comparison.recommended.name}: " if len(comparison.entries) > 1 else "") + trouble)
    return lines


def _headline(comparison: Comparison) -> str:
    score = f"{numbers.honest(comparison)} ({numbers.interval(comparison.honest, comparison.metric)})"
    if len(comparison.entries) == 1:
        return f"The score to publish is {score}."
    every = "both" if len(comparison.entries) == 2 else f"all {len(comparison.entries)}"
    return (
        f"Recommended: {comparison.recommended.name}. Of the others: {_tally(comparison)}. "
        f"The score to publish, for running {every} and taking the winner, is {score}."
    )


def section(comparisons: Sequence[Comparison], unfinished: Sequence[Unfinished]) -> Iterator[Block]:
    yield Heading(2, "Verdict")
    if not comparisons:
        yield Paragraph("No job finished, so there is nothing to recommend.", "lead")
    elif unfinished:
        jobs = Link(f"{counted(len(unfinished), 'job')} that did not finish", diagnostics.UNFINISHED)
        yield Paragraph(["This leaves out ", jobs, f": {listing([job.tag for job in unfinished])}."], "caution")
    if len(comparisons) == 1:
        yield from _spelled_out(comparisons[0])
    elif comparisons:
        alarms = {comparison.title: _alarm(comparison.recommended.record) for comparison in comparisons}
        for alarm in filter(None, dict.fromkeys(alarms.values())):
            yield Paragraph(f"{alarm} {listing([title for title, own in alarms.items() if own == alarm])}.", "alarm")
        yield Table([_overview(comparison) for comparison in comparisons], stressed=SCORE)
        yield Paragraph(
            "Each score is what to expect on new rows. Runs are compared only with those that have the same data, "
            "folds and metric.",
            "note",
        )
        for comparison in comparisons:
            if blocks := list((_spelled_out if len(comparisons) <= MAX_SPELLED_OUT else _in_brief)(comparison)):
                yield Heading(3, comparison.title, ("verdict", comparison))
                yield from blocks


def _alarm(record: Record) -> str | None:
    if record.failure:
        return "There is no score to publish for" if record.leak else "The external validation failed on"
    return record.confounding and "The features are not shown to add to the confounds on"


def _overview(comparison: Comparison) -> dict[str, str]:
    warned, record = any(_in_brief(comparison)), comparison.recommended.record
    return {
        "Data": Link(comparison.title, ("results", comparison)),
        "Metric": comparison.metric.title,
        SCORE: failed_as(record) or numbers.honest(comparison),
        "95% interval": "–" if record.failure else numbers.interval(comparison.honest, comparison.metric),
        "External test set": numbers.on_test_set(record).partition(" (")[0],
        RUN: "–" if record.failure else comparison.recommended.name,
        "The others": _tally(comparison),
        "Warnings": Link("read them first", ("verdict", comparison)) if warned else "",
    }


def _in_brief(comparison: Comparison) -> Iterator[Block]:
    yield from [Paragraph(comparison.failure, "alarm")] if comparison.failure else []
    yield from cautions(comparison)


def _spelled_out(comparison: Comparison) -> Iterator[Block]:
    best, others = comparison.recommended, comparison.ranked[1:]
    record, external = best.record, external_name(best.run.config)
    on_test = [test_tile(record.test, comparison.metric, external, best.name)] if record.test else []
    if alarm := record.alarm:
        yield Paragraph(f"{best.name}: {alarm}" if others else alarm, "alarm")
    nested, run = _nested_tile(comparison), Tile("Run" if record.failure else RUN, best.name, _model(comparison))
    yield Tiles([*on_test, nested, run] if record.failure else [nested, *on_test, run])
    yield from (caution for caution in cautions(comparison) if not (alarm and str(caution.text).endswith(alarm)))
    if record.leak:  # All that follows would explain a score that is not valid.
        return
    yield Paragraph(meaning(comparison))
    if findings := describe_confounds(record):
        yield Paragraph([" ".join(findings) + " ", Link("The details", ("confounds", comparison)), " are below."])
    for entry in [entry for entry in comparison.ranked if entry.record.account.caveat][:1]:
        yield Paragraph((f"{entry.name}: " if others else "") + entry.record.account.caveat)
    if rates := list(_rates(comparison)):
        yield Bullets(rates[::-1] if record.failure else rates)
    if not others:
        return
    yield Paragraph([f"{choice(comparison)} ", Link("The paired tests", ("tests", comparison)), " found:"])
    if len(others) <= MAX_SPELLED_OUT:
        yield Bullets([_judgement(entry, comparison) for entry in others])
    else:
        tags = {kind: [entry.run.tag for entry in others if entry.verdict == kind] for kind in _KINDS}
        yield Bullets([(f"{len(found)} {kind}:", f"{', '.join(found)}.") for kind, found in tags.items() if found])
    if comparison.open_cases:
        yield Paragraph(_what_would_help(comparison))


def _is_of_the_sweep(comparison: Comparison) -> bool:
    """Whether the first screen's held-out numbers are. A failure is one run's, and is shown with that run's own."""
    return len(comparison.entries) > 1 and not comparison.failure


def _nested_tile(comparison: Comparison) -> Tile:
    best, metric, whole = comparison.recommended, comparison.metric, _is_of_the_sweep(comparison)
    score, unreliable = (comparison.honest, comparison.unreliable) if whole else (best.score, best.record.unreliable)
    whose = "the whole sweep" if whole else best.name
    detail = f"{metric.title} of {whose} on held-out rows, approximate 95% interval {numbers.interval(score, metric)}"
    return Tile(numbers.score_title(comparison), numbers.score(score.mean, metric) + " !" * unreliable, detail)


def _rates(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Of the same predictions as the scores above them."""
    best, whole = comparison.recommended, _is_of_the_sweep(comparison)
    record, positive = best.record, best.record.dataset.positive
    if rates := Rates.of(comparison.chosen if whole else best.run.held_out):
        yield f"Held-out rows, {'the whole sweep' if whole else best.name}.", describe_rates(rates, positive, None)
    if record.test and record.test.rates:
        opening = f"External test set ({external_name(best.run.config)}), {best.name}."
        yield opening, describe_rates(record.test.rates, positive, record.threshold)


def test_tile(test: SeparateTest, metric: Metric, rows: str, whose: str = "the model") -> Tile:
    title = "External validation failed" if test.failed else "External test set"
    if test.failed and metric.name not in test.estimates:
        metric = find_metric(test.failed)
    detail = f"{metric.title} of {whose} on the {test.rows:,} rows of {rows}"
    if (estimate := test.estimates.get(metric.name)) is None:
        return Tile(title, numbers.score(test.score, metric), detail)
    return Tile(
        title, numbers.score(estimate.mean, metric), f"{detail}, 95% interval {numbers.interval(estimate, metric)}"
    )


def _model(comparison: Comparison) -> str:
    run = comparison.recommended.run
    place = f"; in the folder {run.place}" if run.place else ""
    return describe_model(run.record) + place


def meaning(comparison: Comparison) -> str:
    """What the score to publish is, and what to hold it against."""
    record, count = comparison.recommended.record, len(comparison.entries)
    part = f"tuning, nor in choosing among the {count} runs" if _is_of_the_sweep(comparison) else "tuning"
    subject, like = f"The {numbers.score_title(comparison).lower()}", " like the study's" if record.test else ""
    text = f"{subject} is the {comparison.metric.title} to expect on new rows{like}{_in_words(comparison)}. "
    if record.pooled and comparison.metric.ranks:
        text += "It is the mean of the scores within each group, in which small groups count as much as large ones. "
    text += f"It was measured on rows that had no part in training or {part}. "
    if comparison.parts:
        text += f"It pools {len(comparison.parts)} seeds; the model is that of seed {comparison.seed}. "
    text += f"{comparison.recommended.run.held_out.task.baseline_rule.capitalize()} scores "
    text += f"{numbers.score(record.baseline, comparison.metric)}."
    if comparison.permutation_p is not None:
        draws = counted(len(comparison.permuted_scores), "permutation")
        shuffled = f"{comparison.recommended.run.held_out.task.target.noun}s"
        text += f" Against {draws} of the {shuffled}, {numbers.p_equals(comparison.permutation_p)}."
    if record.test and record.metric in record.test.estimates and not record.failure and not record.doubt:
        text += (
            f" On the external test set, the final model is not clearly worse. Report both: "
            f"{numbers.honest(comparison)} from the cross-validation, and "
            f"{numbers.score(record.test.score, comparison.metric)} from the external test set."
        )
    return text


def _in_words(comparison: Comparison) -> str:
    metric, values = comparison.metric, comparison.recommended.record.dataset.values
    unit = values.unit if values and values.unit else "the target's units"
    units = f", in {unit}, so smaller is better" if metric.in_target_units else ""
    return f": the {metric.meaning}{units}" if metric.meaning else ""


def choice(comparison: Comparison) -> str:
    best, others = comparison.recommended, comparison.ranked[1:]
    tied = any(abs(entry.inner_score - best.inner_score) <= comparison.metric.tie(best.inner_score) for entry in others)
    reason = "is the first of the runs that tied for the best score" if tied else "had the best score"
    return f"{best.name} {reason} during tuning. {_claim(others)}"


def _claim(others: list[Entry]) -> str:
    verdicts = [entry.verdict for entry in others]
    if BETTER in verdicts:
        return "Yet the held-out rows favour another run, so treat this with care."
    if set(verdicts) == {WORSE}:
        return "Every other run is worse."
    if set(verdicts) == {EQUIVALENT}:
        return "Every other run is equivalent, so the choice hardly matters."
    if WORSE in verdicts:
        return f"It is shown to beat {verdicts.count(WORSE)} of the {len(others)} others, but not the rest."
    return "It is not shown to beat any other run."


def _tally(comparison: Comparison) -> str:
    counts = {kind: sum(entry.verdict == kind for entry in comparison.entries) for kind in _KINDS}
    return ", ".join(f"{number} {kind}" for kind, number in counts.items() if number)


def _judgement(entry: Entry, comparison: Comparison) -> tuple[str, str]:
    found, margin = entry.difference, comparison.margin
    assert found is not None
    opening = f"{entry.name}: {entry.verdict}" + (f"; {failed}." if (failed := failed_as(entry.record)) else ".")
    if not found.error:
        return (
            opening,
            "It ranks the rows alike." if entry.run.held_out.metric.ranks else "Its predictions are the same.",
        )
    difference = f"It differs by {numbers.signed(found.mean, comparison.metric)}"
    difference += "" if comparison.metric.larger_is_better else ", where plus is worse"
    ends = numbers.difference_interval(found, comparison)
    if entry.verdict == EQUIVALENT:
        return opening, f"{difference} (90% interval {ends}), which is within ±{margin:g}."
    return opening, f"{difference} (adjusted interval {ends}; {numbers.p_equals(found.adjusted_p)})."


def _what_would_help(comparison: Comparison) -> str:
    config, record, advice = comparison.recommended.run.config, comparison.recommended.record, []
    cv, units = config.cv, record.design.groups or record.dataset.rows
    is_random = Resampling.from_config(config).is_random and "outer" not in record.design.splitters
    if is_random and cv.repeats < MORE_REPEATS and units > 2 * cv.outer:  # Fewer may not give so many different folds.
        helped = [entry.run.tag for entry in comparison.settled_by(MORE_REPEATS * cv.outer)]
        effect = f"and may give {listing(helped, 6)} a verdict" if helped else "but is unlikely to be enough alone"
        if helped or cv.repeats == 1:
            advice.append(f"Adding cv.repeats={MORE_REPEATS} would narrow every interval, {effect}.")
    unit = "groups" if record.design.groups else "rows"
    if factor := comparison.growth_needed():
        advice.append(f"About {factor} times as many {unit} would show each run to be better, worse or equivalent.")
    else:
        advice.append(f"Even {GROWTH_FACTORS[-1]} times as many {unit} might not be enough for all of them.")
    return (
        f"What would settle the inconclusive comparisons, if the differences stay as they are? {' '.join(advice)} "
        f"Differences up to {comparison.margin:g} are taken not to matter; report.margin sets that."
    )


def cautions(comparison: Comparison) -> Iterator[Paragraph]:
    """All that bears on the verdict."""
    record = comparison.recommended.record
    if tags := [entry.run.tag for entry in comparison.entries if entry.record.unreliable]:
        yield Paragraph(f"A refit did not converge in {listing(tags)}, so scores marked ! are unreliable.", "caution")
    # If the run's own score is no better either, one of its warnings says so.
    if record.score.beats(record.baseline, comparison.metric) and not comparison.honest.beats(
        record.baseline, comparison.metric
    ):
        rule = comparison.recommended.run.held_out.task.baseline_rule
        yield Paragraph(f"This is not clearly better than {rule}.", "caution")
    scores = record.scores
    if comparison.metric.name == "accuracy" and "balanced_accuracy" in scores:
        plain, balanced = (scores[name].mean for name in ("accuracy", "balanced_accuracy"))
        if plain - balanced > HIDDEN_IMBALANCE:
            yield Paragraph(
                f"Accuracy overstates how well {comparison.recommended.run.tag} does. Its balanced accuracy is "
                f"{numbers.score(balanced)}.",
                "caution",
            )
    if record.doubt:
        yield Paragraph(
            (f"{comparison.recommended.name}: " if len(comparison.entries) > 1 else "") + record.doubt, "caution"
        )
    if comparison.permutation_p is not None and comparison.permutation_p > ALPHA:
        yield Paragraph("The permutation test does not rule out that the score is due to chance.", "caution")
    yield from _warnings(comparison)


def _warnings(comparison: Comparison) -> Iterator[Paragraph]:
    """Those of the run to use come first, and are never left for later."""
    warned = list(diagnostics.warnings_of([comparison]).items())
    shown = max(MAX_WARNINGS, sum(comparison.recommended.run.tag in tags for _, tags in warned))
    for text, tags in warned[:shown]:
        whose = "" if len(tags) == len(comparison.entries) else f"{listing(tags)}: "
        yield Paragraph(whose + text, "caution")
    if rest := warned[shown:]:
        more = Link(counted(len(rest), "more warning"), diagnostics.WARNINGS)
        yield Paragraph(["Other runs have ", more, "."], "caution")
