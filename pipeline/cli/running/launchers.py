"""Jobs in other processes, through Hydra's launchers. Those processes write run folders and nothing else."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import psutil
from hydra import compose, initialize_config_dir
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from pipeline.cli.config.launcher import OWN_FOLDER
from pipeline.cli.config.schema import CONFIG_DIR, Config
from pipeline.cli.running.datasets import Datasets
from pipeline.cli.running.job import Invocation, Job, run_job
from pipeline.errors import UserError
from pipeline.interrupts import signals_for_children
from pipeline.model.resources import available_cores
from pipeline.results.sweep_folder import InUse, SweepFolder
from pipeline.tracking import set_mlflow_defaults

SLURM_MEMORY_SHARE = 0.6  # The interpreter, the data and the plots need the rest.
SLURM_DEFAULT_GB = 1.0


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
        with initialize_config_dir(str(CONFIG_DIR), "kernelsweep", version_base="1.3"), signals_for_children():
            config = compose("config", return_hydra_config=True)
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
    with suppress(InUse):  # A resumed sweep has taken it over.
        run_job(job, sweep, invocation.project, Datasets(quiet=True), lambda _job, _design: lambda: None)


def _kill(processes: set[psutil.Process]) -> None:
    """submitit's workers ignore gentler signals, and every file is written atomically."""
    for parent in processes:
        with suppress(psutil.NoSuchProcess):
            for process in [*parent.children(recursive=True), parent]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
