"""For the appendix: the searches, and whether the outer folds chose what the final model uses."""

from collections import Counter
from collections.abc import Iterator

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Details, Paragraph, Table
from pipeline.reporting.report.gallery import Gallery
from pipeline.results.wording import describe_choice

MAX_LISTED_FOLDS = 50


def section(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    if searches := list(gallery.of_searches(comparison)):
        yield Details("The inner search on all rows", searches, for_paper=True)
    yield Details("How stable the tuning was", list(_stability(comparison)))


def _stability(comparison: Comparison) -> Iterator[Block]:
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
            "Held-out score": numbers.score(fold.score, comparison.metric) + (" !" if not fold.converged else ""),
            "Threshold": f"{fold.facts['threshold']:.3g}" if "threshold" in fold.facts else "",
            "Support vectors": f"{fold.facts['n_support']:,}" if "n_support" in fold.facts else "",
            "The whole sweep took": winner.run.tag if len(comparison.entries) > 1 else "",
        }
        for fold, winner in zip(folds[:MAX_LISTED_FOLDS], comparison.winners, strict=False)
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
        "Best inner score in": f"{comparison.winners.count(entry)} of {total}" if len(comparison.entries) > 1 else "",
        "Final choice": final,
        "Folds that agree with it": "–" if is_composite else f"{choices[final]} of {total}",
        "Distinct choices": "–" if is_composite else str(len(choices)),
        "Families chosen": ", ".join(f"{name} {won}" for name, won in wins.items() if won) if len(wins) > 1 else "",
        "Time": f"{record.seconds['study']:.1f} s",
    }
