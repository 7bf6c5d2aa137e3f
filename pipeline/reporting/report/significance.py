"""The tables that say how far a result could be chance: optimism, paired tests and permutations."""

from collections.abc import Iterator

import numpy as np

from pipeline.comparison.paired import ALPHA
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.contests import Contest, Entry


def comparison(contest: Contest) -> Iterator[Block]:
    best, top, honest = contest.recommended, contest.top, contest.honest
    yield Heading(3, "What choosing costs")
    rows = [
        ("Honest: each fold's best inner score picks its run", contest.honest_text, None, "Report this one."),
        (
            f"Top row by nested score: {top.name}",
            numbers.flagged_score(top.record),
            top.score.mean,
            "Optimistic: picked by the test folds.",
        ),
        (
            "Flat cross-validation: the best inner score",
            numbers.score(best.inner_score),
            best.inner_score,
            "Optimistic: picked by this score.",
        ),
    ]
    yield Table(
        [
            {
                "Estimate": name,
                "Score": text,
                "Optimism": "" if value is None else numbers.signed(value - honest.mean),
                "Use": use,
            }
            for name, text, value, use in rows
        ],
        0,
    )
    yield Heading(3, f"Each run against {best.run.tag}")
    yield Table([_paired_row(entry, contest) for entry in contest.ranked[1:]])
    test = "t-test on resampled groups" if best.record["pooled"] else "corrected t-test on the folds' differences"
    yield Paragraph(
        f"A two-sided {test}, with Holm's adjustment over all pairs of runs; the intervals are not adjusted. "
        "The standard error is at least what the rows on which two runs differ would give on one test set. "
        f"Equivalent means within ±{contest.margin:g} with a probability of at least {1 - ALPHA:.0%}. Otherwise, "
        f"better or worse means an adjusted p below {ALPHA}.",
        "note",
    )


def _paired_row(entry: Entry, contest: Contest) -> dict[str, str]:
    found = entry.difference
    assert found is not None
    return {
        "Run": entry.name,
        "Difference": numbers.signed(found.mean),
        "95% interval": numbers.difference_interval(found) if found.error else "–",
        "p": numbers.p_value(found.p),
        "Adjusted p": numbers.p_value(found.adjusted_p),
        f"Within ±{contest.margin:g}": numbers.chance(found.chance_within(contest.margin)) if found.error else "–",
        "Verdict": entry.verdict + (" (no row differs)" if not found.error else ""),
    }


def permutations(contest: Contest) -> Iterator[Block]:
    tested = [entry for entry in contest.ranked if "permutation" in entry.record]
    if not tested:
        return
    tests = [
        (entry.name, entry.score.mean, [draw["score"] for draw in test["draws"]], test["p_value"])
        for entry in tested
        for test in [entry.record["permutation"]]
    ]
    if whole := len(contest.entries) > 1 and contest.permutation_p is not None:
        tests.insert(
            0, ("The choice among all runs", contest.honest.mean, contest.permuted_scores, contest.permutation_p)
        )
    yield Heading(3, "Permutation test")
    yield Table(
        [
            {
                "Run": name,
                "Score": numbers.score(score),
                "Permutations": f"{len(draws):,}",
                "Their mean": numbers.score(float(np.mean(draws))),
                "Their best": numbers.score(max(draws)),
                "p": numbers.p_value(p),
            }
            for name, score, draws, p in tests
        ],
        0 if whole else None,
    )
    yield Paragraph(
        f"Labels were shuffled {tested[0].record['permutation']['scheme']}, and the whole nested selection was "
        "repeated each time. A single run's p does not allow for choosing that run.",
        "note",
    )
