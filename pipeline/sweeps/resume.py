"""Finishing a sweep that was interrupted, trying its failed jobs again, and uploading what MLflow lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.config import LAUNCHER_PREFIX
from pipeline.errors import UserError
from pipeline.results.sweep_folder import SweepFolder
from pipeline.support.messages import quote
from pipeline.sweeps.datasets import Datasets, dataset_name, relocated
from pipeline.sweeps.earlier_reading import EarlierReading
from pipeline.sweeps.execution import Execution, check_clusters
from pipeline.sweeps.job import Invocation, Job
from pipeline.sweeps.launchers import Launcher, stored_launcher
from pipeline.sweeps.listener import Listener
from pipeline.sweeps.publishing import store_for
from pipeline.tracking.tracker import Tracker


def resume(
    path: Path,
    changes: Mapping[str, Any],
    trusted: Sequence[str],
    listener: Listener,
    *,
    with_launcher: bool = True,
    typed: Sequence[str] = (),
) -> int:
    """Returns the exit status. `typed` holds the words that a further `resume` would need again."""
    sweep, changes = SweepFolder.at(path), dict(changes)
    manifest, tracking = sweep.manifest, {key: changes.pop(key) for key in list(changes) if key.startswith("tracking.")}
    experiment = tracking.get("tracking.experiment") or manifest.experiment
    launching = {key: changes.pop(key) for key in list(changes) if key.startswith(LAUNCHER_PREFIX)}
    if launching and not (with_launcher and manifest.launcher):
        raise UserError(f"{next(iter(launching))} has no effect, because these jobs run without a launcher.")
    with sweep.claim():
        missing = [number for number, run in enumerate(sweep.runs) if run.record() is None]
        for number in missing:
            with sweep.claim(number):  # A launcher's processes can outlive the command that started them.
                pass
        for file in manifest.files if missing else ():
            sweep.unchanged_file(file)
        launcher = None
        if missing and manifest.launcher and with_launcher:
            launcher = Launcher(stored_launcher(manifest.launcher, launching, trusted))
        invocation = Invocation(_project(sweep), trusted, _without_stored_cluster(sweep, missing, changes, listener))
        invocation = replace(invocation, readings=_earlier_readings(sweep, missing, changes, listener))
        jobs = [Job.stored(sweep, number, invocation) for number in missing]
        check_clusters(jobs)
        listener.inform(f"{len(sweep.runs) - len(missing)} of {len(sweep.runs)} jobs are finished.")
        with listener.waiting("Opening the MLflow store"):
            store = store_for(sweep, sweep.output_dir, tracking, listener.inform)
            tracker = Tracker(store.destination(experiment, bool(tracking.get("tracking.rows"))), sweep)
        status = Execution(sweep, jobs, tracker, Datasets(listener), invocation, listener, launcher, typed).run()
        return status or int(tracker.problem is not None)


def _earlier_readings(
    sweep: SweepFolder, numbers: list[int], typed: Mapping[str, Any], listener: Listener
) -> dict[int, dict[str, Any]]:
    """For the jobs that a version before the inspection of data planned."""
    jobs, readings = sweep.manifest.jobs, dict[int, dict[str, Any]]()
    for number in numbers:
        if number in readings or "findings" in jobs[number].model_fields_set:
            continue
        config = jobs[number].config
        alike = [at for at, job in enumerate(jobs) if job.config.dataset == config.dataset]
        earlier = EarlierReading.of(map(sweep.run, alike))
        config = config.changed(relocated(config.dataset, sweep.unchanged_file))
        if (changes := earlier.changes(config, typed, listener) if earlier else {}) is None:
            listener.warn(
                f"This version does not read {dataset_name(config.dataset)} as the one that began the sweep did, so "
                "the runs that it adds get other data than the earlier ones. A new sweep gives all the same."
            )
        readings |= dict.fromkeys(alike, changes or {})
    return readings


def _project(sweep: SweepFolder) -> Path | None:
    """Git is asked only where the user is, and only if the sweep was started there."""
    here = Path.cwd()
    return here if str(here) == sweep.manifest.origin.directory and not here.is_relative_to(sweep.path) else None


def _without_stored_cluster(
    sweep: SweepFolder, numbers: list[int], changes: dict[str, Any], listener: Listener
) -> dict[str, Any]:
    """What a Dask scheduler sends back is unpickled, so only the user may name one."""
    addresses = (sweep.manifest.jobs[number].config.cluster.scheduler for number in numbers)
    if "cluster.scheduler" not in changes and (address := next(filter(None, addresses), None)):
        again = quote(f"cluster.scheduler={address}")
        listener.warn(f"The jobs run here, with the same results. To use the sweep's Dask cluster again, add {again}.")
    return {"cluster.scheduler": None} | changes
