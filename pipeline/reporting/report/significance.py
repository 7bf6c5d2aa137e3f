"""The tables that say how far a result could be chance: optimism, paired tests, permutations and stability."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pipeline.comparison.runs import Comparison, Entry
from pipeline.comparison.statistics import ALPHA
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.results.wording import describe_choice
from pipeline.tasks import find_task

MAX_LISTED_FOLDS = 15


def paired_tests(comparison: Comparison) -> Iterator[Block]:
    best, top, honest = comparison.recommended, comparison.top, comparison.honest
    advice = "It holds only for rows like the study's." if best.record.failure else "Publish this one."
    advice = "It is not valid, since the control failed." if best.record.leak else advice
    yield Heading(3, "The optimism of picking the best run")
    rows = [
        (
            "In each outer fold, the run with the best inner score",
            numbers.honest(comparison),
            None,
            advice,
        ),
        (
            f"Top row by nested score: {top.name}",
            numbers.flagged_score(top.record),
            top.score.mean,
            "Usually too good: the test folds chose it.",
        ),
        (
            "Flat cross-validation: the best inner score",
            numbers.score(best.inner_score, comparison.metric),
            best.inner_score,
            "Usually too good: this score chose the winner.",
        ),
    ]
    yield Table(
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
    yield Heading(3, f"Each run against {best.run.tag}", ("tests", comparison))
    yield Table([_paired_row(entry, comparison) for entry in comparison.ranked[1:]])
    test = (
        "t-test on resampled groups"
        if best.run.held_out.resamples_groups
        else "corrected t-test on the folds' differences"
    )
    if not best.run.held_out.degrees:
        test = "test on the paired differences of the test rows"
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
    return {
        "Run": entry.name,
        "Difference": numbers.signed(found.mean, comparison.metric),
        "Interval": numbers.difference_interval(found, comparison) if found.error else "–",
        "Confidence": numbers.level(found, comparison.margin) if found.error else "–",
        "p": numbers.p_value(found.p),
        "Adjusted p": numbers.p_value(found.adjusted_p),
        f"Chance within ±{comparison.margin:g}": numbers.chance(found.chance_within(comparison.margin))
        if found.error
        else "–",
        "Verdict": entry.verdict + (" (no row differs)" if not found.error else ""),
    }


def permutations(comparison: Comparison, *, of_one_seed: bool) -> Iterator[Block]:
    tested = {entry: entry.record.permutation for entry in comparison.ranked if entry.record.permutation}
    if not tested:
        return
    tests = [
        (entry.name, entry.score.mean, [draw.score for draw in test.draws], test.p_value)
        for entry, test in tested.items()
    ]
    if len(comparison.entries) > 1 and (whole := comparison.permutation_p) is not None:
        tests.insert(0, ("The choice among all runs", comparison.honest.mean, comparison.permuted_scores, whole))
    shuffled = f"{find_task(comparison.recommended.record.task).target.noun.capitalize()}s"
    yield Heading(3, "Permutation test" + (f" with seed {comparison.seed}" if of_one_seed else ""))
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
    )
    yield Paragraph(
        f"{shuffled} were shuffled {next(iter(tested.values())).scheme}, and the whole nested selection was "
        "repeated each time. A single run's p does not allow for choosing that run.",
        "note",
    )


def stability(comparison: Comparison) -> Iterator[Block]:
    """Whether the outer folds chose what the final model uses."""
    yield Heading(3, "How stable the tuning was")
    if len(comparison.entries) > 1:
        yield Table([_stability_row(entry, comparison) for entry in comparison.ranked])
    entry, folds = comparison.recommended, comparison.recommended.record.folds
    row = _stability_row(entry, comparison)
    agreement = f"In {entry.name}, {row['Folds that agree with it']} outer folds chose what the final model uses."
    if row["Distinct choices"] != "1":
        agreement += " Where many settings score alike, the choice can vary without harm to the score."
    if part := entry.record.account.part:
        agreement = f"In {entry.name}, each fold has other {part}s, which choose for themselves."
    elif entry.record.final.members:
        agreement = f"In {entry.name}, each outer fold chose its own members and weights."
    yield Paragraph(agreement)
    rows = [
        {
            "Repeat": str(fold.repeat) if folds[-1].repeat else "",
            "Fold": fold.name or str(fold.fold),
            "Choice": describe_choice(entry.record, fold, as_searched=True),
            "Inner score": numbers.score(fold.inner_score, comparison.metric),
            "Outer score": numbers.score(fold.score, comparison.metric) + (" !" if not fold.converged else ""),
            "Threshold": f"{fold.facts['threshold']:.3g}" if "threshold" in fold.facts else "",
            "Support vectors": f"{fold.facts['n_support']:,}" if "n_support" in fold.facts else "",
        }
        for fold in folds[:MAX_LISTED_FOLDS]
    ]
    yield Table(rows)
    if len(rows) < len(folds):
        yield Paragraph(f"The first {len(rows)} of {len(folds)} folds. result.json has all.", "note")


def _stability_row(entry: Entry, comparison: Comparison) -> dict[str, str]:
    record, total = entry.record, len(entry.record.folds)
    choices = Counter(describe_choice(record, fold, as_searched=True) for fold in record.folds)
    final, wins = describe_choice(record, record.final, as_searched=True), record.family_wins
    is_composite = record.account.part or record.final.members
    return {
        "Run": entry.name,
        "Best inner score in": f"{comparison.folds_won(entry)} of {total}",
        "Final choice": final,
        "Folds that agree with it": "–" if is_composite else f"{choices[final]} of {total}",
        "Distinct choices": "–" if is_composite else str(len(choices)),
        "Families chosen": ", ".join(f"{name} {won}" for name, won in wins.items() if won) if len(wins) > 1 else "",
    }
