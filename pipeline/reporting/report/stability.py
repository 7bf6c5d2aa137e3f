"""Whether the outer folds chose what the final model uses."""

from collections import Counter
from collections.abc import Iterator

from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.contests import Contest, Entry
from pipeline.reporting.wording import describe_choice

MAX_LISTED_FOLDS = 15


def section(contest: Contest) -> Iterator[Block]:
    yield Heading(3, "How stable the selection was")
    if len(contest.entries) > 1:
        yield Table([_stability_row(entry, contest) for entry in contest.ranked])
    entry, folds = contest.recommended, contest.recommended.record["folds"]
    row = _stability_row(entry, contest)
    yield Paragraph(
        f"In {entry.name}, {row['Folds that agree with it']} outer folds chose what the final model uses."
        + (
            " Where many settings score alike, the choice can vary without harm to the score."
            if row["Distinct choices"] != "1"
            else ""
        )
    )
    rows = [
        {
            "Repeat": str(fold["repeat"]) * (folds[-1]["repeat"] > 0),
            "Fold": str(fold["fold"]),
            "Choice": describe_choice(entry.record, fold, "candidate"),
            "Inner score": numbers.score(fold["inner_score"]),
            "Outer score": numbers.score(fold["score"]) + (" !" if not fold["converged"] else ""),
            "Support vectors": f"{fold['n_support']:,}",
        }
        for fold in folds[:MAX_LISTED_FOLDS]
    ]
    yield Table(rows)
    if len(rows) < len(folds):
        yield Paragraph(f"The first {len(rows)} of {len(folds)} folds. result.json has all.", "note")


def _stability_row(entry: Entry, contest: Contest) -> dict[str, str]:
    record, total = entry.record, len(entry.record["folds"])
    choices = Counter(describe_choice(record, fold, "candidate") for fold in record["folds"])
    final, wins = describe_choice(record, record["final"], "candidate"), record["family_wins"]
    return {
        "Run": entry.name,
        "Best inner score in": f"{contest.folds_won(entry)} of {total}",
        "Final choice": final,
        "Folds that agree with it": f"{choices[final]} of {total}",
        "Distinct choices": str(len(choices)),
        "Families chosen": ", ".join(f"{name} {won}" for name, won in wins.items() if won) * (len(wins) > 1),
    }
