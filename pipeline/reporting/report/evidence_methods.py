"""The methods paragraph's sentences on the folds, the intervals, the threshold and the test set."""

from collections.abc import Iterator

from pipeline.config import Config
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.results.breakdown import SeparateTest
from pipeline.results.record import Record
from pipeline.results.wording import divider_name, untested_periods
from pipeline.selection.breakdown import OF_CALIBRATION, divided_by
from pipeline.selection.held_out import ACROSS_FOLDS, AMONG_REPEATS, LEAST_DEGREES, SHARE_OF_CONSENSUS, HeldOut
from pipeline.support.messages import counted, listing, series
from pipeline.tasks import find_task
from pipeline.tasks.operating_point import YOUDEN, OperatingPoint
from pipeline.tasks.task import MARGIN

MAX_NAMED = 10


def folds(record: Record, config: Config, seeds: list[int]) -> str:
    cv, groups, seeded = config.cv, record.design.groups, f"{'seeds' if len(seeds) > 1 else 'seed'} "
    seeded += series([str(seed) for seed in seeds])
    if record.design.never_tested is not None:
        text = _prescribed(record) + (
            "" if cv.scheme == "time" else f". The inner folds were drawn at random ({seeded})"
        )
    elif record.pooled:
        text = f"The outer loop left out each of {len(record.folds)} groups in turn{_named(record)}"
        text += f", and {_across_groups(record)} ({seeded})"
    elif splitter := record.design.splitters.get("outer"):
        text = f"The outer loop had {counted(len(record.folds), 'split')}, from {splitter}"
    elif cv.scheme == "time":
        text = f"The outer loop had {counted(len(record.folds), 'fold')} in time order, each trained on the past and "
        text += f"tested on the next period ({seeded})"
        if untested := untested_periods(record, config):
            text += f". Another {counted(untested, 'period')} had too little of a past to be tested"
    else:
        text = f"The outer loop had {cv.outer} {find_task(record.task).words.folds} folds"
        text += (f", repeated {cv.repeats} times" if cv.repeats > 1 else "") + f" ({seeded})"
    text += "."
    if splitter := record.design.splitters.get("inner"):
        text += f" The inner folds came from {splitter}."
    if record.design.evened:
        text += " Inner folds with unlike shares of the classes were scored as if each had the shares of all."
    if groups:
        kind = " of identical or linked examples" if cv.group_duplicates else ""
        kind = " of molecules with one scaffold" if cv.scheme == "scaffold" else kind
        text += f" None of the {groups:,} groups{kind} was divided between training and testing, in either loop."
    return text


def _named(record: Record) -> str:
    names = [fold.name for fold in record.folds if fold.name]
    return f" ({listing(names)})" if 0 < len(names) <= MAX_NAMED else ""


def _across_groups(record: Record) -> str:
    if record.metric not in ("roc_auc", "average_precision"):
        return "its predictions were pooled"
    scored = sum(fold.score is not None for fold in record.folds)
    return f"the score is the mean over {'them' if scored == len(record.folds) else f'the {scored} with every class'}"


def _prescribed(record: Record) -> str:
    column, first = record.dataset.roles["folds"], record.folds[0]
    training = series([repr(name) for name in record.design.never_tested or []])
    if len(record.folds) == 1:
        return (
            f"The outer loop was a single split, prescribed by column {column!r}: the {first.n_train:,} examples "
            f"marked {training} served for tuning and training, and the {first.n_test:,} marked {first.name!r} "
            "for testing"
        )
    text = f"The outer loop had {len(record.folds)} folds{_named(record)}, prescribed by column {column!r}"
    if unscored := sum(fold.score is None for fold in record.folds):
        text += f", of which {unscored} did not define the score"
    return text + (f"; examples marked {training} were never tested" if training else "")


def intervals(held_out: HeldOut) -> str:
    truth, floor = held_out.prediction.truth, held_out.task.words.narrowest
    units = "examples" if truth.groups is None else "groups"
    if not held_out.degrees:
        return (
            f"Intervals (95%) come from the variance among the held-out {units}. Score and interval describe the model "
            "that was fitted to the training examples, and not the final one, which had the held-out examples too."
        )
    variance = "a bootstrap over groups" if held_out.resamples_groups else "the corrected variance of Nadeau and Bengio"
    text = f"Intervals (95%) are approximate: they use {variance}, and are no narrower than {floor}."
    if held_out.whole_repeats > 1:
        text = _with_repeats(held_out)
    elif truth.groups is not None:
        text += f" They also contain the interval from {ACROSS_FOLDS:g} × the cluster-robust variance."
    if held_out.pools_folds:
        text = (
            f"The folds were too small to be scored one by one, so the {held_out.metric.title} was taken over all "
            f"held-out predictions together, and each fold's pseudo-value stood for its score. {text}"
        )
    return text


def _with_repeats(held_out: HeldOut) -> str:
    truth = held_out.prediction.truth
    units = "examples" if truth.groups is None else "examples or, if that gave a wider interval, the groups"
    scale, agreed = "by Wilson's formula with the equivalent number of examples", "majority vote or mean rank"
    if not truth.names:
        scale, agreed = "on the logarithmic scale, with Cornish and Fisher's correction", "mean prediction"
    return (
        f"Intervals (95%) are approximate. Their variance was that among the {units} (from influence values, averaged "
        f"over the repeats) plus {AMONG_REPEATS:g} × that among the repeats' scores, with Satterthwaite's degrees of "
        f"freedom (at least {LEAST_DEGREES} for the repeats). They were formed {scale}, and are no narrower than "
        f"{held_out.task.words.narrowest}. Since the final model has more examples, their better end was extended by "
        f"{SHARE_OF_CONSENSUS:.0%} of any gain from scoring each example's {agreed} over the repeats."
    )


def threshold(record: Record, config: Config) -> Iterator[str]:
    if (point := OperatingPoint.of(config.model)) and record.threshold is not None:
        where = " on each training set's inner held-out predictions" if point.threshold in (None, YOUDEN) else ""
        yield (
            f"The probability threshold for class {record.dataset.positive!r} was {point.describe()}{where}; the final "
            f"model's is {record.threshold:.3g}."
        )
    elif record.threshold is not None:
        yield f"The class weights set the probability threshold; the final model's is {record.threshold:.3g}."


def measures(scored: ScoredRows) -> Iterator[str]:
    """How each number beside the score follows from the predictions."""
    rows, names = scored.rows, scored.rows.prediction.truth.names
    pooled = "" if rows.external else " over all held-out predictions together"
    if len(names) == 2:
        yield (
            f"The positive class was {names[rows.prediction.positive]!r}. Sensitivity, specificity and the predictive "
            f"values were taken{pooled or ' from the predicted labels'}, with intervals by the same method."
        )
    elif names:
        yield (
            "ROC AUC and average precision were means over the classes, each against the rest. Each class's recall and "
            f"precision were taken{pooled or ' from the predicted labels'}."
        )
    if scored.calibrated:
        brier = "of the positive class" if scored.has_risks else "added up over the classes"
        yield f"The log loss and the Brier score ({brier}) were means{pooled or ' over the examples'}."
    if scored.has_risks:
        repeats = f", and their intervals take {OF_CALIBRATION:g} × the variance among the repeats"
        yield (
            "The calibration slope came from a logistic regression of the outcome on the log-odds, and the intercept "
            f"from one with the slope held at 1{repeats if rows.whole_repeats > 1 else ''}. Net benefit at a "
            "threshold t was the share of true positives less t / (1 − t) times that of false positives."
        )
    tags = rows.prediction.truth.tags
    if by := [repr(divider_name(header, scored.roles)) for header in divided_by(rows) if len(set(tags[header])) > 1]:
        ranks = "" if rows.external or not names else ", after ranking the decision values within each outer fold"
        yield f"The same predictions were also scored for each value of {series(by)}{ranks}; no model was fitted anew."


def external(found: SeparateTest, name: str, has_estimate: bool) -> Iterator[str]:
    yield f"The final model predicted an external test set ({name}) of {found.rows:,} examples once."
    if found.estimates:
        units = f"its {found.groups:,} groups" if (found.groups or 0) > 1 else "its examples"
        scale = "(DeLong's for the AUC), by Wilson's formula" if found.class_counts else "on the logarithmic scale"
        yield f"Its intervals were formed from the variance among {units} {scale}."
    if found.estimates and has_estimate:
        scale = "" if found.class_counts else " (for an error, times the standard deviation of its target)"
        yield (
            "The validation counted as failed if its score was worse than the nested estimate by more than the two "
            f"intervals allow (by Newcombe's method) and than {MARGIN:g}{scale}; "
            f"it {'failed' if found.failed else 'did not fail'}."
        )
    if found.shifts:
        yield "A column's shift was its difference in a mean or a share, divided by the root of the mean variance."
