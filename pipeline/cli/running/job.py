"""One job of a sweep: run the study and write its folder. It never talks to a tracking store."""

import errno
import hashlib
import inspect
import re
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pipeline.cli.config.datasets import data_paths, dataset_name
from pipeline.cli.config.schema import GROUPS, Config
from pipeline.cli.config.settings import build_folding, build_search
from pipeline.cli.config.stored import relocated, stored_config
from pipeline.cli.running.datasets import Datasets
from pipeline.data.checks import groups_with_duplicates
from pipeline.data.dataset import Dataset, fingerprint
from pipeline.data.labels import find_label
from pipeline.errors import UserError
from pipeline.kernels.custom import Custom
from pipeline.reporting.plots import write_plots
from pipeline.results import provenance
from pipeline.results.data_files import check_unchanged, digest, unchanged_file
from pipeline.results.record import build_record
from pipeline.results.sweep_folder import SweepFolder
from pipeline.selection.design import Design
from pipeline.selection.metrics import Outcome
from pipeline.selection.nested import run_study
from pipeline.selection.parallel.places import Place
from pipeline.tracking.pyfunc import describe_for_mlflow

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TIME_LIMIT = "The launcher's time limit (hydra.launcher.timeout_min) ended this job. Its finished folds are kept."
Announce = Callable[["Job", Design], Callable[[], None]]  # Returns what to call after each step.


@dataclass(frozen=True)
class Invocation:
    """What comes from the command that is running now, and not from the sweep's folder, which may be anyone's."""

    project: Path | None  # Where git may be asked.
    trusted: Sequence[str] | None = None  # The custom kernels that may be imported. None allows all.
    changes: dict[str, Any] = field(default_factory=dict)  # To the stored settings.


@dataclass(frozen=True)
class Job:
    number: int
    config: Config
    facets: dict[str, str]  # What tells it from others: the three groups, then any other key that the sweep varies.

    @classmethod
    def of(cls, number: int, config: Config, varied: dict[str, str]) -> Self:
        named = {"dataset": dataset_name(config.dataset), "kernel": config.kernel.name, "solver": config.solver.name}
        others = {key: value for key, value in varied.items() if key not in (*GROUPS, "dataset.path", "dataset.id")}
        return cls(number, config, named | {key: value.strip("'") for key, value in others.items()})

    @classmethod
    def stored(cls, sweep: SweepFolder, number: int, invocation: Invocation) -> Self:
        entry, code_dirs = sweep.manifest["jobs"][number], sweep.manifest["origin"]["code_dirs"]
        paths = relocated(entry["config"], lambda path: unchanged_file(path, sweep.manifest["files"], sweep.path))
        config = stored_config(entry["config"], code_dirs, invocation.trusted, paths | invocation.changes)
        return cls(number, config, entry["facets"])

    @property
    def name(self) -> str:
        return " ".join(value if key in GROUPS else f"{key}={value}" for key, value in self.facets.items())

    @property
    def custom_kernels(self) -> list[Custom]:
        return [part for k in build_search(self.config).kernels for part in k.walk() if isinstance(part, Custom)]

    def entry(self) -> dict[str, Any]:
        """For sweep.json."""
        label = re.sub(r"[^\w.]+", "-", self.name)[:60].strip("-.")
        return {
            "name": self.name,
            "folder": f"{self.number}-{label}",
            "facets": self.facets,
            "config": asdict(self.config),
        }

    def prepare(self, datasets: Datasets) -> tuple[Dataset, Design]:
        """Read the data and lay out the folds. Whatever is wrong with the data shows here, before any fit."""
        dataset, config, positive = datasets.get(self.config.dataset), self.config, None
        sample = dataset.sample
        if config.cv.group_duplicates:
            sample = replace(sample, groups=groups_with_duplicates(sample))
        if config.dataset.positive is not None:
            positive = find_label(config.dataset.positive, sample.names, "dataset.positive")
            if len(sample.classes) > 2:
                raise UserError(f"dataset.positive needs two classes, but there are {len(sample.classes)}.")
        return dataset, Design.nested(sample, build_search(config), build_folding(config), positive)


def run_job(
    job: Job,
    sweep: SweepFolder,
    project: Path | None,
    datasets: Datasets,
    announce: Announce,
    run_id: str | None = None,
) -> None:
    """A failure is recorded, not raised, so that the other jobs still run. A full disk would fail them all."""
    folder = sweep.run(job.number)
    with sweep.claim(job.number):
        if folder.finished:
            return
        try:
            folder.begin(asdict(job.config))
            _study(job, sweep, project, datasets, announce, run_id)
        except UserError as error:
            folder.fail(str(error))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            if type(error).__name__ == "UncompletedJobError":  # What submitit raises at the signal before the end.
                folder.fail(TIME_LIMIT)
            else:
                folder.fail(f"Unexpected {type(error).__name__}: {error}\n\n{traceback.format_exc()}")


def _check_files(job: Job, sweep: SweepFolder, datasets: Datasets) -> None:
    planned = sweep.manifest["jobs"][job.number]["config"]["dataset"]
    for key, place in data_paths(job.config.dataset).items():
        try:
            check_unchanged(place, sweep.manifest["files"].get(planned.get(key), {}).get("sha256"))
        except UserError:
            datasets.forget()
            raise


def _study(
    job: Job, sweep: SweepFolder, project: Path | None, datasets: Datasets, announce: Announce, run_id: str | None
) -> None:
    started, folder = time.perf_counter(), sweep.run(job.number)
    try:
        dataset, design = job.prepare(datasets)
    finally:  # Afterwards, so that an edit during the reading shows too. It explains any error better.
        _check_files(job, sweep, datasets)
    identity = " ".join([fingerprint(dataset.sample), *design.fingerprints.values()])
    origin, git = sweep.manifest["origin"], provenance.git_states(project)
    origin = origin | {"git": git if project else git | {"project": origin["git"]["project"]}}
    software = [provenance.versions(), git["kernelsweep"], _custom_code(job)]
    storage, advance = folder.checkpoints(identity, software), announce(job, design)
    with _place(job, design, str(folder.path)) as place:
        study = run_study(place, permutations=job.config.report.permutations, advance=advance, storage=storage)
    test = None if dataset.test is None else Outcome(dataset.test, *study.model.decide(dataset.test.X), study.positive)
    folder.write_study(dataset, study, test)
    describe_for_mlflow(study.model, folder.model)
    record = build_record(dataset, design, study, test)
    record["warnings"] += write_plots(folder.plots, dataset, study)
    record["seconds"]["total"] = max(time.perf_counter() - started, study.seconds)
    folder.finish(record | {"job": job.number, "origin": origin, "mlflow_run_id": run_id})


def _custom_code(job: Job) -> list[str | None]:
    """A hash of each module that defines a custom kernel, since one is often mended between a failure and a resume."""
    modules = (inspect.getmodule(kernel.function) for kernel in job.custom_kernels)
    return [digest(Path(getattr(module, "__file__", None) or "")) for module in modules]


def _place(job: Job, design: Design, owner: str) -> AbstractContextManager[Place]:
    if job.config.cluster.scheduler is None:
        return nullcontext(Place(design, design.threads(job.config.n_jobs or 1)))
    from pipeline.selection.parallel.cluster import on_cluster

    name = f"kernelsweep-{hashlib.sha256(owner.encode(errors='replace')).hexdigest()[:16]}"
    return on_cluster(job.config.cluster.scheduler, design, name)
