"""Warnings about a finished study. Its score is true as it is stated, and they say what else to know of it."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pipeline.data.checks import row_identities
from pipeline.data.sample import Sample
from pipeline.data.tags import FOLD, GROUP
from pipeline.learners.edges import Winner, warn_of_edge
from pipeline.learners.learner import Diagnostics, Learner
from pipeline.objects import GramRows
from pipeline.selection.breakdown import rates
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut, baseline_of
from pipeline.selection.resampling import Split
from pipeline.selection.result import NestedResult
from pipeline.selection.search import SearchTable
from pipeline.support.messages import Either, Message, Setting, counted, listing
from pipeline.tasks.class_defaults import is_imbalanced

NOTABLE_DUPLICATES = 0.02
MAX_REMARKS = 3
CHECKED_ROWS = 2000
BY_AUC = Setting("search.metric", "roc_auc")


def advise(study: NestedResult, design: Design) -> list[str]:
    X, learner = design.sample.X, design.search.learner
    remarks = sorted({remark for one in study.diagnostics for remark in one.remarks})
    return [
        *_convergence(study, learner),
        *([X.repair] if isinstance(X, GramRows) and X.repair else []),
        *_one_class_for_all(study, design),
        *_no_better_than_baseline(study, design),
        *_unscored_folds(study, design),
        *_about_predictions(study, design),
        *study.search.remarks,
        *_required_rate(study, design),
        *(f"The estimator warned: {remark}" for remark in remarks[:MAX_REMARKS]),
        *design.search.recipe.steps.remarks(design.sample),
        *learner.advise(study.search.winner),
        *_counts_on_edge(design, study.search.winner),
    ]


def _about_predictions(study: NestedResult, design: Design) -> Iterator[str]:
    held_out, point = study.held_out, design.search.operating_point
    if point is None:
        yield from design.task.advise(held_out.prediction, held_out.metric, held_out.mean)
    elif held_out.metric.name == "accuracy" and is_imbalanced(design.sample.class_totals()):
        yield Message(
            "The parameters were chosen for accuracy, before the threshold was set. With a rare class, that favours "
            "models that ignore it. Add ",
            BY_AUC,
            ".",
        )


def _unscored_folds(study: NestedResult, design: Design) -> Iterator[str]:
    unscored, sample, metric = [one for one in design.outer if not one.scored], design.sample, study.held_out.metric
    if not unscored or study.held_out.scores_rows_together:
        return
    header, noun = (GROUP, "group") if design.resampling.pools else (FOLD, "fold")
    names = []
    for split in unscored:
        number = f"number {split.fold}" + (f" of repeat {split.repeat}" if design.outer[-1].repeat else "")
        name = sample.tags[header][split.test[0]] if header in sample.tags else number
        lacking = list(map(repr, sample.lacking(split.test)))
        names.append(f"{name} (no row of class {listing(lacking, 3)})" if lacking else f"{name} (one value)")
    yield (
        f"The {metric.title} is not defined in {counted(len(names), noun)}: {listing(names, 6)}. The score is the mean "
        f"over the other {len(design.outer) - len(names)}."
    )


def _required_rate(study: NestedResult, design: Design) -> Iterator[str]:
    point = design.search.operating_point
    if point is None or point.required is None:
        return
    (name, level), positive = point.required, study.held_out.prediction.positive
    rows = int(design.sample.class_counts()[positive if name == "sensitivity" else 1 - positive])
    if rows / (rows + 1) < level:
        yield (
            f"A {name} of {level:g} cannot be set from {counted(rows, 'row')} of that class. The threshold classifies "
            f"all of them correctly, which on new rows gives about {rows / (rows + 1):.3f}."
        )
    elif (reached := rates(study.held_out)[name]) and reached.high < level:
        yield (
            f"The required {name} of {level:g} was not reached on the outer folds: it is {reached.mean:.3f} "
            f"({reached.low:.3f} to {reached.high:.3f}). A threshold from the inner folds does not carry over here."
        )


def _one_class_for_all(study: NestedResult, design: Design) -> Iterator[str]:
    """Rows with equal values cannot be parted, so a required rate may leave no row on one side of the threshold."""
    if not study.model.cutoff:
        return
    sample, predicted = design.sample, study.held_out.prediction.predicted
    rows = np.random.default_rng(0).permutation(len(sample))[:CHECKED_ROWS]
    final, _ = study.model.decide(sample.X[np.sort(rows)])
    for subject, codes in (
        ("every held-out row is called", predicted),
        ("the final model calls every row", final),
    ):
        if not np.ptp(codes):
            yield (
                f"At the threshold, {subject} {sample.names[codes[0]]!r}, so the classes that it predicts are of no "
                "use. The model cannot tell enough rows apart for that operating point."
            )
            return


def _counts_on_edge(design: Design, winner: Winner) -> Iterator[str]:
    rows = min(len(split.train) for split in itertools.chain(*design.inner))
    for key, counts, most in design.search.recipe.steps.edges(design.sample, rows):
        yield from warn_of_edge(key, winner, counts, (lambda count: count // 2, partial(_doubled, most)), key.key)


def _doubled(most: int, count: float) -> float:
    return max(count, min(2 * count, most))


def warn_of_duplicates(sample: Sample, splits: Sequence[Split]) -> Iterator[str]:
    identities = row_identities(sample.X)
    share = np.concatenate([np.isin(identities[s.test], identities[s.train]) for s in splits]).mean()
    if share >= NOTABLE_DUPLICATES:
        yield Message(
            f"Duplicates cross folds: {share:.0%} of the held-out rows have a copy among their training rows. If "
            "copies are repeats of one case, the score is too high: keep them together ",
            Either(Message("with ", Setting("cv.group_duplicates", True)), "by giving them one group"),
            ".",
        )


def warn_of_unconverged_candidates(tables: Sequence[SearchTable], learner: Learner) -> Iterator[str]:
    lines = [line for table in tables for line in table.lines]
    failed = sum(not line.converged for line in lines)
    if failed and (parts := tables[0].parts):
        problem = f"Some candidates did not converge, and could not win in their {parts.noun}s. "
        yield Message(problem, learner.convergence_remedy)
    elif failed and learner.on_failed_fits:
        yield Message(learner.on_failed_fits, learner.convergence_remedy)
    elif failed:
        outcome = (
            " or overflowed, and could not win" if learner.needs_convergence else ", so their scores may be too low"
        )
        yield Message(
            f"{failed} of {len(lines)} inner candidates did not converge{outcome}. ",
            learner.convergence_remedy,
        )


def warn_of_unconverged_model(subject: str, diagnostics: Diagnostics, learner: Learner) -> Iterator[str]:
    if not diagnostics.converged:
        deciding = list(learner.certificate.items())[:1]
        detail = "".join(f" ({title} {diagnostics.facts[name]:.2g})" for name, title in deciding)
        yield Message(f"{subject} did not converge{detail}. ", learner.convergence_remedy)


def _convergence(study: NestedResult, learner: Learner) -> Iterator[str]:
    yield from warn_of_unconverged_candidates([study.search, *(fold.search for fold in study.folds)], learner)
    if failed := sum(not fold.diagnostics.converged for fold in study.folds):
        yield Message(
            f"The score is unreliable: the refit did not converge in {failed} of {len(study.folds)} outer folds. ",
            learner.convergence_remedy,
        )
    yield from warn_of_unconverged_model("The final model", study.model.diagnostics, learner)


def _beats_row_by_row(own: HeldOut, design: Design) -> bool:
    """Large errors widen the score's interval, but the baseline has them on the same rows."""
    if own.metric.span is not None:
        return False
    baseline = baseline_of(design)
    return own.metric.sign * (own.mean - baseline.mean) > own.spread_against(baseline).half_width


def _no_better_than_baseline(study: NestedResult, design: Design) -> Iterator[str]:
    balanced = study.scores.get("balanced_accuracy")
    if study.model.cutoff and study.metric == "accuracy" and balanced and balanced.low > 0.5:
        return  # A threshold gives up accuracy on purpose.
    if not (study.score.beats(study.baseline, study.held_out.metric) or _beats_row_by_row(study.held_out, design)):
        baseline = study.held_out.metric.shown(study.baseline)
        yield (
            f"The score is not clearly better than {study.held_out.task.baseline_rule} ({baseline}). "
            f"More rows, other features or another {'kernel' if study.family_wins else 'learner'} may help."
        )
