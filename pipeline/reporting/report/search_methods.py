"""What the report says about shared folds, racing and local SVMs."""

from collections.abc import Callable, Iterator, Sequence

from pipeline.comparison.runs import Entry
from pipeline.results.record import Record
from pipeline.support.messages import counted, listing

SHARED = "the inner folds were the other outer folds, and those of the final selection were the outer folds themselves"
RACED = (
    "after each inner fold, a candidate was dropped if its paired difference from the leader on the inner test "
    "examples left it a chance of under 16% to win (racing)"
)


def inner_folds(entry: Entry) -> int:
    cv = entry.run.config.cv
    return sum(not fold.repeat for fold in entry.record.folds) - 1 if cv.share_folds else cv.inner


def sentences(entries: Sequence[Entry]) -> Iterator[str]:
    yield from _of_those(entries, lambda entry: entry.run.config.cv.share_folds, SHARED)
    yield from _of_those(entries, lambda entry: entry.run.config.search.race, RACED)
    yield from dict.fromkeys(_cells(entry) for entry in entries if entry.record.is_local)


def _of_those(entries: Sequence[Entry], applies: Callable[[Entry], bool], text: str) -> Iterator[str]:
    names = [entry.method for entry in entries if applies(entry)]
    if len(names) == len(entries):
        yield f"{text[0].upper()}{text[1:]}."
    elif names:
        yield f"In {counted(len(names), 'configuration')} ({listing(names, 4)}), {text}."


def _cells(entry: Entry) -> str:
    record, config = entry.record, entry.run.config
    if record.is_regression:
        loss = "absolute error" if record.metric == "mae" else "squared error"
    else:
        smooth = record.metric != "accuracy" or config.search.criterion == "smooth"
        loss = "the Brier score of calibrated decision values" if smooth else "accuracy"
    calibrated = "" if record.is_regression else ", and calibrated on its inner held-out decision values"
    own = any(fit.facts["cells_with_own_folds"] for fit in record.selections)
    exception = " A cell that the inner folds could not tune had random folds, which ignored any groups or time order."
    return (
        f"The local model is not one SVM: k-means divided each training set into cells of about "
        f"{config.learner.cell_size:,} examples, each with an SVM of its own that was tuned by {loss}{calibrated}. "
        "A new example was predicted by the SVM of its cell."
    ) + exception * own


def describe_cells(record: Record) -> str:
    facts = record.final.facts
    (smallest, _, largest), constant = facts["cell_rows"], facts["constant_cells"]
    if facts["cells"] == 1:
        return f"The {smallest:,} rows make only one cell, so local SVMs gain nothing here over learner=svm."
    return (
        f"This model is not one SVM. The rows are divided into {facts['cells']:,} cells of {smallest:,} to {largest:,}"
        " rows, and each cell has its own search and its own exact fit"
        + (f", except for {constant:,} with too little variation to fit, which predict a constant" if constant else "")
        + ". Predictions can jump at the border between two cells, and one SVM on all rows may score higher."
    )
