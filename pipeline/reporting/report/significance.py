"""The tables that say how far a result could be chance: permutations, seeds, paired tests and optimism."""

from collections.abc import Iterator

import numpy as np

from pipeline.comparison.runs import Comparison, Entry
from pipeline.comparison.statistics import ALPHA
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Details, Heading, Paragraph, Table
from pipeline.tasks import find_task


def section(comparison: Comparison) -> Iterator[Block]:
    for part in comparison.parts or [comparison]:
        yield from _permutations(part, of_one_seed=bool(comparison.parts))
    if len(comparison.entries) > 1:
        yield Details(
            f"Each run against {comparison.recommended.run.tag}",
            list(_paired_tests(comparison)),
            ("tests", comparison),
            True,
        )
        yield Details("The optimism of picking the best run", [_optimism(comparison)])
    if comparison.parts:
        note = "Each seed divides the same rows into different folds, so the seeds' scores differ only by chance."
        yield Details("Each seed", [_seeds(comparison), Paragraph(note, "note")])


def _seeds(comparison: Comparison) -> Table:
    return Table(
        [
            {
                "Seed": "pooled" if part.parts else str(part.seed),
                f"Held-out {part.metric.title}": numbers.estimate(part.honest, part.metric, part.unreliable),
                "Winner" if len(part.entries) > 1 else "Run": part.recommended.name,
            }
            for part in [comparison, *comparison.parts]
        ],
        0,
    )


def _optimism(comparison: Comparison) -> Table:
    best, top, honest = comparison.recommended, comparison.top, comparison.honest
    advice = "It holds only for rows like the study's." if best.record.failure else "Publish this one."
    advice = "It is not valid, since the control failed." if best.record.leak else advice
    rows = [
        (
            "In each outer fold, the run with the best inner score",
            numbers.honest(comparison),
            None,
            advice,
        ),
        (
            f"Top row by nested score: {top.name}",
            numbers.score(top.score.mean, comparison.metric),
            top.score.mean,
            "Usually too good: the held-out rows chose it.",
        ),
        (
            "Flat cross-validation: the best inner score",
            numbers.score(best.inner_score, comparison.metric),
            best.inner_score,
            "Usually too good: this score chose the winner.",
        ),
    ]
    return Table(
        [
            {
                "Estimate": name,
                "Score": text,
                "Optimism": ""
                if value is None
                else numbers.signed(comparison.metric.sign * (value - honest.mean), comparison.metric),
                "Use": use,
            }
            for name, text, value, use in rows
        ],
        0,
    )


def _paired_tests(comparison: Comparison) -> Iterator[Block]:
    best = comparison.recommended
    caption = f"Each run against {best.name}, by the {comparison.metric.title} on the held-out rows."
    yield Table([_paired_row(entry, comparison) for entry in comparison.ranked[1:]], caption=caption)
    test = (
        "t-test on resampled groups"
        if best.run.held_out.resamples_groups
        else "corrected t-test on the folds' differences"
    )
    if not best.run.held_out.degrees:
        test = "test on the paired differences of the held-out rows"
    yield Paragraph(
        f"A two-sided {test}, with Holm's adjustment over all pairs of runs. Each interval is adjusted "
        "as its p is, so that the two agree; an equivalent run has the 90% interval that is usual for equivalence. "
        "The standard error is at least what the two runs' differences, row by row, would give on one test set. "
        f"Equivalent means within ±{comparison.margin:g} with a probability of at least {1 - ALPHA:.0%}. Otherwise, "
        f"better or worse means an adjusted p below {ALPHA}.",
        "note",
    )


def _paired_row(entry: Entry, comparison: Comparison) -> dict[str, str]:
    found = entry.difference
    assert found is not None
    interval = f" ({numbers.difference_interval(found, comparison)})" if found.error else ""
    return {
        "Run": entry.name,
        "Difference": numbers.signed(found.mean, comparison.metric) + interval,
        "Confidence": numbers.level(found, comparison.margin) if found.error else "–",
        "p": numbers.p_value(found.p),
        "Adjusted p": numbers.p_value(found.adjusted_p),
        f"Chance within ±{comparison.margin:g}": numbers.chance(found.chance_within(comparison.margin))
        if found.error
        else "–",
        "Verdict": entry.verdict + (" (no row differs)" if not found.error else ""),
    }


def _permutations(comparison: Comparison, *, of_one_seed: bool) -> Iterator[Block]:
    tested = {entry: entry.record.permutation for entry in comparison.ranked if entry.record.permutation}
    if not tested:
        return
    tests = [
        (entry.name, entry.score.mean, [draw.score for draw in test.draws], test.p_value)
        for entry, test in tested.items()
    ]
    if len(comparison.entries) > 1 and (whole := comparison.permutation_p) is not None:
        tests.insert(0, (numbers.WHOLE_SWEEP, comparison.honest.mean, comparison.permuted_scores, whole))
    shuffled = f"{find_task(comparison.recommended.record.task).target.noun.capitalize()}s"
    yield Heading(2, "Permutation test" + (f" with seed {comparison.seed}" if of_one_seed else ""))
    yield Table(
        [
            {
                "Run": name,
                "Score": numbers.score(score, comparison.metric),
                "Permutations": f"{len(draws):,}",
                "Their mean": numbers.score(float(np.mean(draws)), comparison.metric),
                "Their best": numbers.score(draws[comparison.metric.best_of(draws)], comparison.metric),
                "p": numbers.p_value(p),
            }
            for name, score, draws, p in tests
        ],
        0 if len(tests) > len(tested) else None,
        caption=f"The {comparison.metric.title} on the held-out rows, against that with shuffled {shuffled.lower()}.",
    )
    yield Paragraph(
        f"{shuffled} were shuffled {next(iter(tested.values())).scheme}, and the whole nested selection was "
        "repeated each time. A single run's p does not allow for choosing that run.",
        "note",
    )
