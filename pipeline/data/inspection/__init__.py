"""One look at new data, before any fit, for whatever would make its score untrue.

An inspector yields findings and asks questions. A finding is settings, which are stored with the run as if the user
had typed them. So stored configs are never inspected, and mean what they meant.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pipeline.config import Config
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import censoring, giveaways, labelled_codes, labels, missing_codes, references, task
from pipeline.data.inspection.bookkeeping import find_folds, find_running_numbers
from pipeline.data.inspection.copies import find_copies
from pipeline.data.inspection.evidence import INDEPENDENT, Evidence, Finding
from pipeline.data.inspection.order import find_time, order_of_classes, order_of_numbers
from pipeline.data.inspection.overlap import find_overlap, find_shared_subjects
from pipeline.data.inspection.subjects import find_subjects
from pipeline.data.kinds.vector_files import OnlyMolecules
from pipeline.data.questions import asking_together
from pipeline.data.sample import Classes, Numbers
from pipeline.errors import UserError
from pipeline.support.messages import Message, Setting

Inspector = Callable[[Evidence], Iterable[Finding] | None]
Check = Inspector | dict[str, Inspector]  # For any target, or by its kind.
Reader = Callable[[Config], Dataset]
DEPENDENT = {one.key for one in (Setting("dataset.groups"), Setting("dataset.time"), Setting("cv.group_duplicates"))}
KEEP = Message(" To use a column anyway, name it in ", Setting("dataset.keep"), ".")
WAYS_OUT = {
    Setting("dataset.drop").key: KEEP,
    Setting("dataset.categorical").key: Message(
        " To use them as numbers, name the column in ", Setting("dataset.keep"), "."
    ),
    Setting("dataset.test_overlap").key: Message(
        " To score them too, add ", Setting("dataset.test_overlap", "keep"), "."
    ),
    Setting("dataset.task").key: Message(" ", Setting("dataset.task"), " overrules that."),
}
UNLESS_INDEPENDENT = Message("If the rows are independent after all, add ", INDEPENDENT, ".")
# Each sees the table as the findings of those before it have left it.
OF_COLUMNS: list[Check] = [
    labelled_codes.labelled_codes,
    missing_codes.missing_codes,
    missing_codes.markers_in_sparse_rows,
    references.transposed,
    references.positions,
    find_folds,
    find_subjects,
    find_running_numbers,
    labels.spellings,
    {Classes.kind: labels.doubtful_blanks},
    task.task,
    {Classes.kind: labels.marked_classes},
    {Classes.kind: labelled_codes.marked_classes},
    {Classes.kind: labels.lone_classes},
    {Classes.kind: censoring.censored_events, Numbers.kind: censoring.censored_times},
    {Classes.kind: giveaways.of_classes, Numbers.kind: giveaways.of_numbers},
    find_time,
    find_shared_subjects,
    find_overlap,
]
# These need no table.
OF_ROWS: list[Check] = [{Classes.kind: order_of_classes, Numbers.kind: order_of_numbers}, find_copies]


@asking_together()
def inspected(config: Config, read: Reader, *, rows: bool = True) -> tuple[Config, Dataset]:
    """The config with the findings' settings, and the data as it then reads."""
    try:
        config, dataset = _without_totals(config, read)
    except OnlyMolecules as only:
        config, dataset = _without_totals(config.changed({only.setting.key: only.setting.value}), read)
    if dataset.table is not None:
        config, dataset = _inspected_by(OF_COLUMNS, config, dataset, read)
    dataset = replace(dataset, table=None)
    return with_rows_inspected(config, dataset) if rows else (config, dataset)


@asking_together()
def with_rows_inspected(config: Config, dataset: Dataset) -> tuple[Config, Dataset]:
    """For data whose columns have been inspected."""
    return _inspected_by(OF_ROWS, config, dataset, lambda _: dataset)


def _without_totals(config: Config, read: Reader) -> tuple[Config, Dataset]:
    """No inspector can do this, since a row of totals may keep a table from being read at all."""
    if config.dataset.drop_totals is not None:
        return config, read(config)
    dataset = read(dropping := config.changed({Setting("dataset.drop_totals").key: True}))
    return dropping if dataset.has_totals else config, dataset


def _inspected_by(checks: Sequence[Check], config: Config, dataset: Dataset, read: Reader) -> tuple[Config, Dataset]:
    for check in checks:
        if not (inspector := check.get(dataset.sample.target.kind) if isinstance(check, dict) else check):
            continue
        before, findings = config, dict(dataset.findings)
        for finding in inspector(Evidence(dataset, config)) or ():
            config, key = config.changed({one.key: one.value for one in finding.settings}), finding.settings[0].key
            findings[key] = f"{findings.get(key, '')} {finding.sentence}".lstrip()
        dataset = replace(dataset if config.dataset == before.dataset else read(config), findings=findings)
    return config, dataset


def with_ways_out(findings: Mapping[str, str]) -> list[str]:
    """The sentences, for the one who can overrule them."""
    lines: list[str] = [Message(text, WAYS_OUT.get(key, "")) for key, text in findings.items()]
    return [*lines, UNLESS_INDEPENDENT] if findings.keys() & DEPENDENT else lines


@contextmanager
def explained_by(dataset: Dataset) -> Iterator[None]:
    """An error about the folds says what shaped them, since the user did not."""
    try:
        yield
    except UserError as error:
        if not (causes := [text for key, text in dataset.findings.items() if key in DEPENDENT]):
            raise
        remedy = UNLESS_INDEPENDENT
        if "folds" in dataset.roles:
            column = Setting("dataset.drop", [dataset.roles["folds"]])
            remedy = Message("For new folds that allow for this, add ", column, " in place of those folds. ", remedy)
        raise UserError(error.message, f"\nThe folds follow the data: {' '.join(causes)} ", remedy) from None
