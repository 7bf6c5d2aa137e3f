"""`python -m pipeline reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import add_trust, command_parser, parse_with_changes
from pipeline.cli.config.schema import DATA_FILE_KEYS, READING_KEYS
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.cli.running.job import Job
    from pipeline.results.stored_run import Source, StoredRun
    from pipeline.results.sweep_folder import SweepFolder

# The original's addresses are not contacted, and its folder is not written to, unless the user names them again.
FRESH = {"n_jobs": None, "output_dir": "outputs", "tracking.uri": None, "cluster.scheduler": None}


def run_reproduce(argv: list[str]) -> int:
    description = "Run a sweep or a run again in a new folder, and compare. Exits with 0 only if all matches."
    parser = command_parser("reproduce", description)
    parser.add_argument("original", metavar="SWEEP_OR_RUN", type=Path)
    add_trust(parser)
    options, changes = parse_with_changes(
        parser, argv, (*FRESH, "tracking.experiment", "memory_gb", *DATA_FILE_KEYS, *READING_KEYS)
    )

    from pipeline.cli.running.start import start_sweep
    from pipeline.results.stored_run import read_sources
    from pipeline.results.sweep_folder import MANIFEST, SweepFolder

    (source,) = read_sources([options.original])
    if not source.runs or any(job.reason is None for job in source.unfinished):
        resume = f"python -m pipeline resume {terminal.quoted(source.path)}"
        raise UserError(f"{options.original} is not finished. First run: {resume}")
    for job in source.unfinished:
        terminal.warn(f"{job.tag} had failed, so there is nothing to compare it with.")
    home = next((SweepFolder(path) for path in (source.path, source.path.parent) if (path / MANIFEST).exists()), None)
    jobs = _jobs(source, home, options.trust, changes | {"output_dir": _output_dir(source, home, changes)})
    project = None if Path.cwd().is_relative_to(home.path if home else source.path) else Path.cwd()
    sweep = start_sweep(jobs, ["reproduce", *argv], source.origin["code_dirs"], project)[1]
    return _compare(source.runs, sweep, same_files=home is not None and _digests(home) == _digests(sweep))


def _digests(sweep: "SweepFolder") -> set[str | None]:
    return {file["sha256"] for file in sweep.manifest["files"].values()}


def _output_dir(source: "Source", home: "SweepFolder | None", changes: dict[str, Any]) -> str:
    wanted = str(changes.get("output_dir") or "outputs")
    if not Path(wanted).expanduser().resolve().is_relative_to(home.path if home else source.path):
        return wanted
    if "output_dir" in changes:
        raise UserError("output_dir lies inside the original, which must stay as it is.")
    return str(home.output_dir if home else source.path.parent / "outputs")


def _jobs(source: "Source", home: "SweepFolder | None", trusted: list[str], changes: dict[str, Any]) -> list["Job"]:
    from pipeline.cli.config.stored import relocated, stored_config
    from pipeline.cli.running.job import Job
    from pipeline.results.data_files import places_of

    jobs, moved = [], []
    for number, run in enumerate(source.runs):
        entry = home.manifest["jobs"][run.record["job"]] if home else {"config": run.config}
        moved.append(
            relocated(
                entry["config"], lambda path: places_of(path, home.manifest["files"], home.path)[0] if home else path
            )
        )
        config = stored_config(run.config, source.origin["code_dirs"], trusted, FRESH | moved[-1] | changes)
        jobs.append(Job(number, config, entry.get("facets") or Job.of(number, config, {}).facets))
    for key in changes.keys() & DATA_FILE_KEYS:
        if len({paths.get(key) for paths in moved}) > 1:
            raise UserError(f"The runs differ in {key}. Reproduce them one by one to give each its file.")
    return jobs


def _compare(originals: list["StoredRun"], sweep: "SweepFolder", *, same_files: bool) -> int:
    from pipeline.results.differences import differences, likely_causes
    from pipeline.results.files import write_text
    from pipeline.results.stored_run import StoredRun

    lines, causes = [], dict[str, None]()
    for original, folder in zip(originals, sweep.runs, strict=True):
        if (record := folder.record()) is None:
            lines.append(f"{original.tag} failed this time: {folder.failure()}")
        elif found := differences(original, again := StoredRun(original.tag, folder, folder.config(), record)):
            lines.append(f"{original.tag} differs: {'; '.join(found)}.")
            causes |= dict.fromkeys(likely_causes(original, again, same_files=same_files))
    if lines:
        outcome = "\n".join([f"NOT reproduced: {len(lines)} of {len(originals)} runs.", *lines, *causes])
    else:
        runs = f"all {len(originals)} runs" if len(originals) > 1 else "the run"
        outcome = f"Reproduced: the data, folds, selections, predictions and scores of {runs} match."
    write_text(sweep.path / "reproduction.txt", f"{sweep.manifest['origin']['command']}\n{outcome}\n")
    terminal.say(f"\n{outcome}")
    return int(bool(lines))
