"""What may leave the machine of a result: its scores, with nothing that names a subject or quotes a cell.

Any sentence about the data can quote it, so all of them stay behind, and only their number is told.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.config import Config
from pipeline.data.cells import Cells
from pipeline.data.tags import FOLD, GROUP, SUBGROUP
from pipeline.results.breakdown import SeparateTest
from pipeline.results.provenance import Origin
from pipeline.results.record import Record
from pipeline.results.run import TABLES, Run, Source
from pipeline.results.run_folder import RunFolder
from pipeline.results.sweep_folder import Manifest, PlannedJob
from pipeline.selection.held_out import HeldOut
from pipeline.support.messages import counted

HIDDEN = "…"
FAILED = "The reason can quote the data, so it stays in the job's error.txt."
TEST_WHERE = "test_where"  # The one setting that picks rows by their values.
# Their lines are candidates, columns and cells. In the summary of the data, the mean of a small part is a row.
SENT_TABLES = ("search", "importance", "cells")


def run(whole: Run) -> Run:
    record, held_out, test = whole.record, scored_rows(whole.held_out), whole.test and scored_rows(whole.test)
    withheld = {name: None for name in TABLES if name not in SENT_TABLES}
    place = None if TEST_WHERE in (whole.place or "") else whole.place
    return replace(whole.having(held_out=held_out, test=test, **withheld), place=place).noting(
        dataset=record.dataset.model_copy(update={"notes": [], "exclusions": [], "findings": {}}),
        folds=[fold.model_copy(update={"name": fold.name and str(fold.fold)}) for fold in record.folds],
        by=record.by if has_subgroups(held_out) else None,
        test=record.test and findings_on(record.test, test),
        confounds=record.confounds and record.confounds.without_levels(),
        warnings=warnings(record.warnings, record.alarm),
        origin=_origin(record.origin),
        **record.without_names(),
    )


def files(folder: RunFolder, record: Record) -> list[Path]:
    """`record` comes from `run`. Plots go as pixels alone: an SVG, like a view, lists the coordinates of each row."""
    named = {"by": record.by, "test_by": record.test and record.test.by}
    pictures = [path for path in sorted(folder.plots.glob("*.png")) if named.get(path.stem, True)]
    return [*pictures, *filter(Path.exists, map(folder.table, SENT_TABLES))]


def source(whole: Source) -> Source:
    unfinished = [replace(job, name=typed(job.name), reason=job.reason and FAILED) for job in whole.unfinished]
    configs = _configs([one.config for one in whole.runs])
    runs = [run(replace(one, config=config)) for one, config in zip(whole.runs, configs, strict=True)]
    return replace(whole, origin=_origin(whole.origin), runs=runs, unfinished=unfinished)


def manifest(whole: Manifest) -> Manifest:
    jobs = []
    for number, (job, config) in enumerate(zip(whole.jobs, _configs([job.config for job in whole.jobs]), strict=True)):
        facets = job.facets | {key: config.dataset.test_where for key in job.facets if key.endswith(TEST_WHERE)}
        jobs.append(PlannedJob.of(number, facets, config, {}))
    return whole.model_copy(update={"origin": _origin(whole.origin), "jobs": jobs})


def scored_rows(rows: HeldOut) -> HeldOut:
    """Without the names by which they would be scored, but for subgroups that give away no group or id."""
    truth = rows.prediction.truth
    tags = {header: names for header, names in truth.tags.items() if header not in (GROUP, FOLD)}
    others = [names for header, names in truth.tags.items() if header not in (SUBGROUP, FOLD)]
    if SUBGROUP in tags and any(_tells(tags[SUBGROUP], names) for names in others):
        del tags[SUBGROUP]
    return replace(rows, prediction=replace(rows.prediction, truth=replace(truth, tags=tags)))


def _tells(subgroups: Cells, names: Cells) -> bool:
    """Whether each subgroup has only one of these names."""
    return len(set(zip(subgroups, names, strict=True))) == len(set(subgroups))


def has_subgroups(rows: HeldOut | None) -> bool:
    return rows is not None and SUBGROUP in rows.prediction.truth.tags


def findings_on(found: SeparateTest, rows: HeldOut | None) -> SeparateTest:
    """`rows` come from `scored_rows`."""
    return found.model_copy(update={"by": found.by if has_subgroups(rows) else None, **found.without_names()})


def warnings(texts: Sequence[str], failure: str | None) -> list[str]:
    """A failed validation still leads."""
    count = sum(text != failure for text in texts)
    rest = f"Read the full report first: it has {counted(count, 'warning')} that this copy leaves out."
    return [text for text in (failure, count and rest) if text]


def typed(text: str) -> str:
    """A command or a job's name, up to any values that pick the test rows."""
    before, key, _ = text.partition(f"{TEST_WHERE}=")
    return before + (key and key + HIDDEN)


def _origin(origin: Origin) -> Origin:
    return origin.model_copy(update={"command": typed(origin.command)})


def _configs(configs: Sequence[Config]) -> list[Config]:
    """Each choice of test rows gets a number, so that runs on different rows stay apart."""
    choices = [config.dataset.test_where for config in configs]
    return [
        config if choice is None else config.changed({f"dataset.{TEST_WHERE}": f"{HIDDEN}{choices.index(choice)}"})
        for config, choice in zip(configs, choices, strict=True)
    ]
