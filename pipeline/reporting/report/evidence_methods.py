"""The methods paragraph's sentences on the folds, the intervals, the threshold and the test set."""

from collections.abc import Iterator

from pipeline.config import Config
from pipeline.results.record import Record
from pipeline.results.wording import untested_periods
from pipeline.selection.held_out import HeldOut
from pipeline.support.messages import counted, listing, series
from pipeline.tasks import find_task
from pipeline.tasks.operating_point import YOUDEN, OperatingPoint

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
    truth = held_out.prediction.truth
    units = "examples" if truth.groups is None else "groups"
    if not held_out.degrees:
        return (
            f"Intervals (95%) come from the variance among the test {units}. Score and interval describe the model "
            "that was fitted to the training examples, and not the final one, which had the test examples too."
        )
    variance = "a bootstrap over groups" if held_out.resamples_groups else "the corrected variance of Nadeau and Bengio"
    if held_out.whole_repeats > 1:
        variance = f"the variance among the {units} and among the repeats, allow for the final model's further rows"
    floor = held_out.task.words.narrowest
    text = f"Intervals (95%) are approximate: they use {variance}, and are no narrower than {floor}."
    if held_out.pools_folds:
        text = (
            f"The folds were too small to be scored one by one, so the {held_out.metric.title} was taken over all "
            f"held-out predictions together, and each fold's pseudo-value stood for its score. {text}"
        )
    if truth.groups is not None and held_out.whole_repeats == 1:
        text += " Where a cluster-robust interval was wider, they were widened to contain it."
    return text


def sentences(record: Record, config: Config) -> Iterator[str]:
    if (point := OperatingPoint.of(config.model)) and record.threshold is not None:
        where = " on each training set's inner held-out predictions" if point.threshold in (None, YOUDEN) else ""
        yield (
            f"The probability threshold for class {record.dataset.positive!r} was {point.describe()}{where}; the final "
            f"model's is {record.threshold:.3g}."
        )
    elif record.threshold is not None:
        yield f"The class weights set the probability threshold; the final model's is {record.threshold:.3g}."
    if len(record.dataset.classes) == 2:
        yield (
            f"The positive class was {record.dataset.positive!r}. Sensitivity, specificity and the predictive values "
            "were taken over all held-out predictions, with intervals by the same method."
        )
    if record.calibration:
        yield "Calibration slope and intercept come from a logistic regression on the held-out log-odds."
    if record.learning_curve:
        yield "For the learning curve, the whole selection was repeated on parts of each outer training set."
    if record.test:
        source = "A separate test set"
        if config.dataset.test_where is not None:
            conditions = config.dataset.test_where
            source += f" ({' or '.join(map(str, conditions)) if isinstance(conditions, list) else conditions})"
        yield f"{source} of {record.test.rows:,} examples was scored once by each final model."
    if record.test and record.test.estimates:
        units = f"its {record.test.groups:,} groups" if (record.test.groups or 0) > 1 else "its examples"
        yield f"Its intervals come from the variance among {units}."
    if record.test and record.test.failed:
        yield "On it, the chosen model did clearly worse than the nested estimate."
