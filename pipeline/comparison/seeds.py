"""A sweep over seeds repeats one cross-validation. Its seeds are pooled, so that nobody publishes the luckiest."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.comparison.names import is_about_data, settings_of
from pipeline.comparison.runs import Comparison, compared
from pipeline.results.breakdown import breakdown_of, failed_metric
from pipeline.results.record import Record
from pipeline.results.run import Run
from pipeline.selection.held_out import HeldOut
from pipeline.tasks.calibration import probability_losses


def pool_seeds(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Those that differ in their seed alone become one, which has them as its `parts`."""
    grouped = defaultdict(list)
    for comparison in comparisons:
        grouped[_but_for_the_seed(comparison)].append(comparison)
    return [parts[0] if len(parts) == 1 else _pooled(parts) for parts in grouped.values()]


def _but_for_the_seed(comparison: Comparison) -> Any:
    run, methods = comparison.entries[0].run, sorted(entry.method for entry in comparison.entries)
    fixed = run.record.pooled or run.record.design.splitters or run.config.dataset.folds is not None
    if fixed or len(set(methods)) < len(methods):
        return comparison
    folding = {key: value for key, value in settings_of(run).items() if is_about_data(key) and key != "seed"}
    tested = np.unique(run.held_out.rows).tobytes()
    # Another version may have had other default grids under the same name.
    grids = sorted(
        repr([*(one.python for one in entry.record.kernel_grid), entry.record.grid]) for entry in comparison.entries
    )
    scoring = run.record.metric, bool(run.record.leak)
    return run.record.dataset.fingerprint, scoring, repr(folding), tuple(methods), tuple(grids), tested


def _pooled(parts: list[Comparison]) -> Comparison:
    first = parts[0]
    members = [
        (_as_one_run([part.entry_of(entry.method).run for part in parts]), entry.method, entry.procedure)
        for entry in first.entries
    ]
    before, found, after = first.title.rpartition(f", seed={first.seed}")
    title = f"{before + after if found else first.title}, {len(parts)} seeds pooled"
    return replace(compared(title, members, first.margin), parts=parts)


def _as_one_run(runs: list[Run]) -> Run:
    """With the folds of all, and the folder and final model of the first."""
    first, records = runs[0], [run.record for run in runs]
    held_out, repeats = HeldOut.as_repeats([run.held_out for run in runs]), first.config.cv.repeats
    scores, inner_score = held_out.estimates(), float(np.mean([record.final.inner_score for record in records]))
    wins: Counter[str] = Counter()
    for record in records:
        wins.update(record.family_wins)
    level = first.record.coverage.level if first.record.coverage else None
    changes = {
        "score": scores[first.record.metric],
        "scores": scores,
        "baseline": float(np.mean([record.baseline for record in records])),
        "folds": [
            fold.model_copy(update={"repeat": place * repeats + fold.repeat})
            for place, record in enumerate(records)
            for fold in record.folds
        ],
        "final": first.record.final.model_copy(update={"inner_score": inner_score}),
        "family_wins": dict(wins),
        "fits": sum(record.fits for record in records),
        "unconverged_fits": sum(record.unconverged_fits for record in records),
        **breakdown_of(held_out, bool(first.record.probability), first.record.threshold, level),
        "permutation": None,  # Each seed shuffles the labels in its own way.
        "probability": first.record.probability and probability_losses(held_out.prediction),
        "warnings": list(dict.fromkeys(w for one in records for w in one.warnings if w not in _about_its_scores(one))),
        "seconds": {name: sum(record.seconds[name] for record in records) for name in first.record.seconds},
    }
    record = first.record.model_copy(update=changes)
    if record.test and first.test:  # The first seed's model, against the estimate of all.
        failed = failed_metric(first.test, record.test.estimates, scores)
        record = record.model_copy(update={"test": record.test.model_copy(update={"failed": failed})})
    tags = [run.tag.lstrip("#") for run in runs[1:]]
    return replace(
        first.having(held_out=held_out),
        tag="+".join([first.tag, *(tags if len(tags) < 4 else ["…", tags[-1]])]),
        config=replace(first.config, cv=replace(first.config.cv, repeats=repeats * len(runs))),
        record=record.with_warning(record.confounding).with_warning(record.failure),
    )


def _about_its_scores(record: Record) -> tuple[str | None, ...]:
    return record.failure, record.confounding
