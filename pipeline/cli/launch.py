"""Hands a command line to Hydra, which calls back once per job."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from pipeline.cli.arguments import Arguments
from pipeline.cli.schema import CONFIG_DIR


def launch(arguments: Arguments, sweep: Path, run_job: Callable[[int], None]) -> None:
    """`run_job` gets each job's number. Hydra keeps its own files in `sweep`."""

    @hydra.main(config_path=str(CONFIG_DIR), config_name="config", version_base="1.3")
    def kernelsweep(_config: DictConfig) -> None:
        run_job(int(OmegaConf.select(HydraConfig.get(), "job.num", default=0)))  # type: ignore[arg-type]

    argv, sys.argv = sys.argv, ["kernelsweep", *arguments.for_hydra()]
    os.environ["KERNELSWEEP_SWEEP_DIR"] = str(sweep)
    try:
        kernelsweep()
    finally:
        sys.argv = argv
        del os.environ["KERNELSWEEP_SWEEP_DIR"]
