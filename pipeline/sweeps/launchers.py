"""Jobs in other processes, through Hydra's launchers. Those processes write run folders and nothing else.

A launcher's settings from a stored sweep are data: they may not name code to import or commands to run.
"""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import psutil
from hydra import compose, initialize
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from pipeline.config import LAUNCHER_PREFIX, Config
from pipeline.errors import UserError
from pipeline.results.sweep_folder import InUse, SweepFolder
from pipeline.selection.executor import ClusterLost
from pipeline.support.interrupts import signals_for_children
from pipeline.support.resources import available_cores
from pipeline.sweeps.datasets import Datasets
from pipeline.sweeps.job import Invocation, Job, run_job
from pipeline.sweeps.listener import Listener
from pipeline.tracking import set_mlflow_defaults

SLURM_MEMORY_SHARE = 0.6  # The interpreter, the data and the plots need the rest.
SLURM_DEFAULT_GB = 1.0
# A sweep makes its own folders, so Hydra is to make none.
HYDRA_SETTINGS = [
    *("hydra/job_logging=none", "hydra/hydra_logging=none"),
    *("hydra.sweep.dir=.", "hydra.sweep.subdir=.", "hydra.output_subdir=null", "hydra.job.chdir=false"),
]
TRUST_NAME = "launcher"
OWN_FOLDER = "${hydra.sweep.dir}/.submitit/%j"  # submitit's default.
_SUBMITIT = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"
_LOCAL_KEYS = "timeout_min cpus_per_task gpus_per_node tasks_per_node mem_gb nodes name stderr_to_stdout"
_SLURM_KEYS = (
    "partition qos comment constraint exclude gres cpus_per_gpu gpus_per_task mem_per_gpu mem_per_cpu account "
    "signal_delay_s max_num_timeout array_parallelism"
)
# Each known launcher, with the keys whose plain values can run nothing.
KNOWN = {
    "hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher": [
        "n_jobs",
        "backend",
        "prefer",
        "require",
        "verbose",
        "timeout",
        "pre_dispatch",
        "batch_size",
        "max_nbytes",
        "mmap_mode",
    ],
    f"{_SUBMITIT}.LocalLauncher": _LOCAL_KEYS.split(),
    f"{_SUBMITIT}.SlurmLauncher": [*_LOCAL_KEYS.split(), *_SLURM_KEYS.split()],
}
_PLAIN = re.compile(r"(?!.*\*\*)[\w .,:/@+=*&|\[\]-]*")


@dataclass(frozen=True)
class Launcher:
    settings: dict[str, Any]  # Hydra's `hydra.launcher`.

    @property
    def is_joblib(self) -> bool:
        return "joblib" in self.settings["_target_"]

    @property
    def is_remote(self) -> bool:
        return not self.is_joblib and not self.settings["_target_"].endswith(".LocalLauncher")

    def at_once(self, n_jobs: int, cores: int) -> int:
        """How many jobs run together on this machine. submitit_local starts them all."""
        asked = self.settings["n_jobs"] if self.is_joblib else n_jobs
        return max(1, min(n_jobs, asked if asked > 0 else cores + 1 + asked))

    def share(self, given: Config, resolved: Config, n_jobs: int) -> Config:
        """One job's part of the cores and memory."""
        assert resolved.n_jobs is not None and resolved.memory_gb is not None
        if self.is_remote:  # This machine says nothing about the nodes.
            cores, memory = self.settings.get("cpus_per_task"), self.settings.get("mem_gb")
            budget = given.memory_gb or (SLURM_MEMORY_SHARE * memory if memory else SLURM_DEFAULT_GB)
            return replace(resolved, n_jobs=max(given.n_jobs or 0, 0) or cores or 1, memory_gb=budget)
        parts = self.at_once(n_jobs, resolved.n_jobs)
        return replace(resolved, n_jobs=max(1, resolved.n_jobs // parts), memory_gb=resolved.memory_gb / parts)

    def pinned(self, n_jobs: int, cores: int | None) -> "Launcher":
        """With the number of processes that the shares were worked out for."""
        at_once = self.at_once(n_jobs, cores or available_cores())
        return Launcher(self.settings | {"n_jobs": at_once}) if self.is_joblib else self

    def refusal(self, error: BaseException) -> str | None:
        """Why nothing was submitted, if that is what the error means."""
        text = " ".join(str(error).split())
        if not self.is_remote:
            return None
        if 'Could not detect "srun"' in text:
            return (
                "Slurm is not installed here (there is no srun). Start on a login node, or resume with --no-launcher."
            )
        if type(error).__name__ == "FailedSubmissionError" or isinstance(error.__cause__, CalledProcessError):
            return f"Slurm refused the submission: {text[:300]} Resume it with other hydra.launcher settings."
        return None

    def _for_hydra(self) -> dict[str, Any]:
        if self.settings.get("submitit_folder") != OWN_FOLDER:
            return self.settings
        # submitit unpickles what it finds in its folder, so that must be one in which nothing can be waiting.
        return self.settings | {"submitit_folder": OWN_FOLDER.replace("%j", f"{secrets.token_hex(8)}/%j")}

    def launch(self, sweep: SweepFolder, numbers: Sequence[int], invocation: Invocation) -> None:
        """Returns when all have ended. Hydra gets only their numbers: the settings are in sweep.json."""
        before = set(psutil.Process().children())
        with initialize(None, "kernelsweep", version_base="1.3"), signals_for_children():
            config = compose(overrides=HYDRA_SETTINGS, return_hydra_config=True)
            OmegaConf.set_readonly(config.hydra, False)
            with open_dict(config.hydra):
                config.hydra.sweep.dir = str(sweep.path).replace("${", r"\${")
                del config.hydra["launcher"]
                config.hydra.launcher = self._for_hydra()
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=HydraContext(GlobalHydra.instance().config_loader(), Callbacks()),
                task_function=partial(_work, str(sweep.path), invocation),
                config=config,
            )
            try:
                for result in launcher.launch([[f"+job={number}"] for number in numbers], 0):
                    result.return_value  # noqa: B018 (it raises what the job raised)
            except KeyboardInterrupt:
                _kill(set(psutil.Process().children()) - before)
                raise
            except Exception:
                if not self.is_joblib:  # submitit stops waiting at the first job that dies, but the others go on.
                    psutil.wait_procs(list(set(psutil.Process().children()) - before))
                raise


def _work(path: str, invocation: Invocation, config: DictConfig) -> None:
    set_mlflow_defaults()
    sweep = SweepFolder(Path(path))
    try:
        job = Job.stored(sweep, config.job, invocation)
    except UserError as error:
        sweep.run(config.job).fail(str(error))
        return
    with suppress(InUse, ClusterLost):  # A resumed sweep has taken it over, or the job has recorded its failure.
        run_job(job, sweep, invocation.project, Datasets(), Listener())


def _kill(processes: set[psutil.Process]) -> None:
    """submitit's workers ignore gentler signals, and every file is written atomically."""
    for parent in processes:
        with suppress(psutil.NoSuchProcess):
            for process in [*parent.children(recursive=True), parent]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def stored_launcher(stored: Any, changes: Mapping[str, Any], trusted: Collection[str]) -> dict[str, Any]:
    """`changes` are what the user has typed now."""
    changes = {key.removeprefix(LAUNCHER_PREFIX): value for key, value in changes.items()}
    if not isinstance(stored, dict) or not isinstance(stored.get("_target_"), str):
        raise UserError("The launcher in sweep.json is damaged. To run the jobs in this process, add --no-launcher.")
    if unknown := [key for key in changes if key not in stored or key.startswith("_")]:
        known = ", ".join(key for key in stored if not key.startswith("_"))
        raise UserError(f"This sweep's launcher has no setting {LAUNCHER_PREFIX}{unknown[0]}. It has {known}.")
    doubtful = [key for key in doubtful_keys(stored) if key not in changes]
    if doubtful and TRUST_NAME not in trusted:
        raise UserError(
            f"The launcher in sweep.json has {doubtful[0]}={stored[doubtful[0]]!r:.200}, which could run code. "
            f"To run the jobs in this process, add --no-launcher. If you trust the sweep, add --trust {TRUST_NAME}."
        )
    return stored | dict(changes)


def doubtful_keys(settings: Mapping[str, Any]) -> list[str]:
    """Those that need trust."""
    return [key for key, value in settings.items() if not _is_harmless(settings["_target_"], key, value)]


def _is_harmless(target: str, key: str, value: Any) -> bool:
    if key == "_target_":
        return target in KNOWN
    if key.startswith("_"):  # Hydra's instructions for instantiating.
        return False
    if value in (None, {}, []) or (key, value) == ("submitit_folder", OWN_FOLDER):
        return True
    plain = isinstance(value, int | float) or (isinstance(value, str) and _PLAIN.fullmatch(value))
    return key in KNOWN.get(target, ()) and bool(plain)
