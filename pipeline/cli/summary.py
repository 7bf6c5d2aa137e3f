"""The table that ends a sweep, its warnings, and the next command to type."""

from collections import defaultdict
from pathlib import Path

from rich import box
from rich.table import Table

from pipeline.cli import terminal
from pipeline.config import files_of
from pipeline.data.joining import block_names
from pipeline.reporting.report import Report
from pipeline.results.files import near, quoted
from pipeline.results.offer import OFFER, offers_ensemble
from pipeline.results.record import Record, shared_fact
from pipeline.results.saved_model import needs_trust
from pipeline.results.sweep_folder import PlannedJob, SweepFolder
from pipeline.results.wording import (
    describe_blocks,
    describe_choice,
    describe_confounds,
    describe_coverage,
    describe_importance,
    describe_own_input,
    describe_rates,
    describe_score,
    describe_test,
    describe_wins,
    new_sites_command,
    scoring_notes,
)
from pipeline.steps.step import step_kinds
from pipeline.support.messages import listing
from pipeline.support.trust import trust_flags
from pipeline.tasks import find_metric, find_task
from pipeline.tracking.database import database_path, sqlite_uri

NUMERIC_COLUMNS = ("#", "baseline", "R²", "log loss", "Brier", "permutation p", "test", "SVs", "unconverged", "time")


def first_look(record: Record, *, alone: bool) -> str:
    """A job's score while its plots are still to be drawn, with whatever speaks against it."""
    subject = "Nested" if alone else f"#{record.job} on its own: nested"
    score = describe_score(record.score, find_metric(record.metric))
    parts = [f"{subject} {score}, baseline {record.shown(record.baseline)}."]
    if record.unreliable:
        parts.append("This score is unreliable, because the fit of a selected model did not converge.")
    if caution := record.alarm or record.doubt:
        parts.append(caution)
    return " ".join([*parts, "The summary follows" + (", with warnings." if record.warnings else ".")])


def print_summary(sweep: SweepFolder, already_shown: set[str], report: Report, store: str) -> None:
    jobs, records = sweep.manifest.jobs, [run.record() for run in sweep.runs]
    _print_problems(sweep, records, already_shown, report.headlines)
    failures = report.headlines[: sum(bool(one.recommended.record.alarm) for one in report.comparisons)]
    for line in failures:
        terminal.alarm(f"\n{line}")
    if any(records):
        failed = {number for number, run in enumerate(sweep.runs) if run.failure()}
        _print_table(jobs, records, {one.recommended.record.job for one in report.comparisons}, failed)
    lines = [*report.headlines[len(failures) :], f"Report: {near(report.files[0])}"]
    config = jobs[0].config
    if store != sqlite_uri(database_path(sweep.output_dir)):
        lines.append(f"MLflow: {store}")
    else:
        output_dir = quoted(sweep.output_dir)
        lines.append("Next: python -m pipeline ui" + (f" --output-dir {output_dir}" if output_dir != "outputs" else ""))
    sound = [at for at, one in enumerate(report.comparisons) if not one.recommended.record.leak][:1]
    best = report.comparisons[sound[0]].recommended.record if sound else None
    if best and (command := new_sites_command(best)):
        lines.append(f"To test on new sites: {command}")
    if best and not best.failure and config.dataset.path and (report.recommended[sound[0]] / "model").is_dir():
        run, new = report.recommended[sound[0]], "FOLDER" if config.dataset.name == "graphs" else "NEW.csv"
        if len(files := files_of(config.dataset.path)) > 1:
            new = " ".join(quoted(Path(f"NEW_{block}.csv")) for block in block_names(list(map(Path, files))))
        verb = find_task(best.task).words.verb
        flags = trust_flags(needs_trust(run / "model")) + (" --transpose" if config.dataset.transpose else "")
        lines.append(f"To {verb} new rows: python -m pipeline predict {quoted(run)} {new} -o predictions.csv{flags}")
    terminal.say("\n".join(lines))


def _print_problems(
    sweep: SweepFolder, records: list[Record | None], already_shown: set[str], headlines: list[str]
) -> None:
    warned, alone = defaultdict(list), len(records) == 1
    for number, record in enumerate(records):
        for warning in record.warnings if record else []:
            warned[warning].append(f"#{number}")
    for warning, numbers in warned.items():
        if warning not in already_shown and not any(line.endswith(warning) for line in headlines):
            terminal.warn(warning if alone else f"{listing(numbers)}: {warning}")
    for number, (job, run) in enumerate(zip(sweep.manifest.jobs, sweep.runs, strict=True)):
        if reason := run.failure():
            terminal.error(reason if alone else f"#{number} ({job.name}): {reason}")


def _print_table(jobs: list[PlannedJob], records: list[Record | None], recommended: set[int], failed: set[int]) -> None:
    values = defaultdict(set)
    for key, value in (facet for job in jobs for facet in job.facets.items()):
        values[key].add(value)
    # What the jobs share goes in the heading, which keeps the table narrow.
    shared = {key: next(iter(found)) for key, found in values.items() if len(found) == 1}
    metrics = set(map(_metric, jobs))
    score_column = next(iter(metrics)) if len(metrics) == 1 else "score"
    with_support = shared_fact([record for record in records if record], "n_support")
    rows = [
        {
            **({"#": str(number)} if len(jobs) > 1 else {}),
            **{key: job.facets.get(key, "") for key in values if key not in shared},
            **({"metric": _metric(job)} if len(metrics) > 1 and "search.metric" not in values else {}),
            **(
                _result_cells(record, score_column, with_support)
                if record
                else {score_column: "failed" if number in failed else "not run"}
            ),
        }
        for number, (job, record) in enumerate(zip(jobs, records, strict=True))
    ]
    columns = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        table.add_column(column, justify="right" if column in NUMERIC_COLUMNS else "left", no_wrap=True)
    for row in rows:
        table.add_row(
            *(terminal.plain(row.get(column, ""), "bold" if column == score_column else "") for column in columns)
        )

    console = terminal.results
    heading = "Nested cross-validation" + "".join(f", {key}={value}" for key, value in shared.items())
    console.print(terminal.plain(f"\n{heading}\n", "bold"), soft_wrap=True)
    # A number is never cut short to fit: a narrow terminal wraps the line instead.
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)
    guesses = dict.fromkeys(find_task(one.task).words.baseline for one in records if one)
    footnotes = [f"The interval is approximate. The baseline always predicts {' or '.join(guesses)}."]
    for number, record in enumerate(records):
        tag = f"#{number}: " if len(jobs) > 1 else ""
        if record and number in recommended:
            footnotes += [tag + note for note in scoring_notes(record, jobs[number].config)]
        if record and record.rates and number in recommended:
            footnotes.append(tag + describe_rates(record.rates, record.dataset.positive, record.threshold))
            if (data := jobs[number].config.dataset).path and not isinstance(data.positive, list):
                footnotes[-1] += " To make the other class positive, set dataset.positive."
        if record and (own := describe_own_input(record)):
            footnotes.append(tag + own)
        if record and len(record.family_wins) > 1:
            footnotes.append(tag + describe_wins(record.family_wins))
        if record and (worth := describe_blocks(record, jobs[number].config.report.margin)):
            footnotes.append(tag + worth)
        if record and number in recommended:
            footnotes += [tag + text for text in describe_confounds(record)]
            footnotes += [tag + text] if (text := describe_coverage(record, "held-out rows")) else []
        if record and (found := record.importance):
            stability = "" if found.stability is None else f" Stability of the selection: {found.stability:.2f}."
            footnotes.append(tag + describe_importance(found) + stability)
    if len(records) == 1 and records[0] and offers_ensemble(records[0], jobs[0].config):
        footnotes.append(OFFER)
    if any(record and record.unreliable for record in records):
        footnotes.append("! This score is unreliable, because the fit of a selected model did not converge.")
    console.print(terminal.plain("\n" + "\n".join(footnotes), "dim"), soft_wrap=True)


def _metric(job: PlannedJob) -> str:
    return find_metric(job.config.search.metric).title


def _result_cells(record: Record, score_column: str, with_support: bool) -> dict[str, str]:
    score, shown, flag = record.score, record.shown, " !" if record.unreliable else ""
    cells = {score_column: "FAILED " * bool(record.leak) + shown(score.mean) + flag}
    cells["95% interval"] = f"{shown(score.low)} to {shown(score.high)}"
    cells["baseline"] = shown(record.baseline)
    for metric in map(find_metric, find_task(record.task).beside_score):
        if metric.name != record.metric and metric.name in record.scores:
            cells[metric.title] = metric.shown(record.scores[metric.name].mean)
    if record.probability:
        cells |= {"log loss": f"{record.probability['log_loss']:.3f}", "Brier": f"{record.probability['brier']:.3f}"}
    if record.permutation:
        cells["permutation p"] = f"{record.permutation.p_value:.3g}"
    if record.test:
        cells["test"] = ("FAILED " if record.test.failed else "") + describe_test(record) + flag
    cells["chosen"] = describe_choice(record, record.final).replace(" = ", "=")
    if not step_kinds().keys() & record.final.params.keys():  # Those are words, which need their commas.
        cells["chosen"] = cells["chosen"].replace(", ", " ")
    if with_support:
        cells["SVs"] = f"{record.final.facts['n_support']:,}"
    if record.unconverged_fits:
        cells["unconverged"] = f"{record.unconverged_fits:,}"
    return cells | {"time": f"{record.seconds['study']:.1f} s"}
