"""`python -m pipeline resume`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import add_trust, command_parser, parse_with_changes
from pipeline.credentials import without_credentials

if TYPE_CHECKING:
    from pipeline.results.sweep_folder import SweepFolder


def run_resume(argv: list[str]) -> int:
    description = "Finish a sweep that was interrupted, try its failed jobs again, and upload what MLflow lacks."
    parser = command_parser("resume", description)
    parser.add_argument("sweep", metavar="SWEEP", type=Path)
    parser.add_argument("--no-launcher", action="store_true", help="run the jobs in this process")
    add_trust(parser)
    options, changes = parse_with_changes(parser, argv, ("n_jobs", "tracking.uri", "cluster.scheduler"))

    from pipeline.cli.running.datasets import Datasets
    from pipeline.cli.running.execution import Execution
    from pipeline.cli.running.job import Job
    from pipeline.cli.running.launchers import Launcher
    from pipeline.cli.running.start import check_clusters
    from pipeline.results.data_files import unchanged_file
    from pipeline.results.sweep_folder import SweepFolder
    from pipeline.tracking.store import open_store
    from pipeline.tracking.tracker import Tracker

    sweep = SweepFolder.at(options.sweep)
    manifest, uri = sweep.manifest, _tracking_uri(sweep, changes)
    with sweep.claim():
        missing = [number for number, run in enumerate(sweep.runs) if run.record() is None]
        for number in missing:
            with sweep.claim(number):  # A launcher's processes can outlive the command that started them.
                pass
        for path in manifest["files"] if missing else ():
            unchanged_file(path, manifest["files"], sweep.path)
        jobs = [Job.stored(sweep, number, options.trust, changes) for number in missing]
        check_clusters(jobs)
        terminal.inform(f"{len(sweep.runs) - len(missing)} of {len(sweep.runs)} jobs are finished.")
        with terminal.waiting("Opening the MLflow store"):
            store = open_store(sweep.output_dir, uri)
            tracker = Tracker(store, store.experiment_id(manifest["experiment"]), sweep)
        launcher = Launcher(manifest["launcher"]) if manifest["launcher"] and not options.no_launcher else None
        status = Execution(sweep, jobs, tracker, Datasets(), launcher, changes).run()
        return status or int(tracker.problem is not None)


def _tracking_uri(sweep: "SweepFolder", changes: dict[str, Any]) -> str | None:
    """The stored address has no credentials, so the environment may supply them."""
    stored, ambient = sweep.manifest["jobs"][0]["config"]["tracking"]["uri"], os.environ.get("MLFLOW_TRACKING_URI", "")
    uri: str | None = changes.pop("tracking.uri", ambient if without_credentials(ambient) == stored else stored)
    return uri
