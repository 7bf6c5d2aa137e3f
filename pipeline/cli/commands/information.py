"""`--cfg` and `--info`, which Hydra answers."""

import argparse
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import hydra
from omegaconf import DictConfig

from pipeline.cli.config.arguments import Arguments
from pipeline.cli.config.composition import compose_first_job
from pipeline.cli.config.schema import CONFIG_DIR
from pipeline.credentials import scrubbed


def print_information(arguments: Arguments) -> None:
    @hydra.main(config_path=str(CONFIG_DIR), config_name="config", version_base="1.3")
    def kernelsweep(_config: DictConfig) -> None:
        pass

    # Hydra shows one job, and accepts flags only before or after all overrides.
    words = [*compose_first_job(arguments)[1], *arguments.hydra_flags]
    words += ["--config-dir", arguments.config_dir] if arguments.config_dir else []
    argv, sys.argv = sys.argv, ["kernelsweep", *words]
    out, errors = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(errors), _lazy_help_allowed():
            kernelsweep()
    finally:
        sys.argv = argv
        sys.stdout.write(scrubbed(out.getvalue()))
        sys.stderr.write(scrubbed(errors.getvalue()))


@contextmanager
def _lazy_help_allowed() -> Iterator[None]:
    """From Python 3.14, argparse checks every help text, and one of Hydra's is not a string."""
    parser: Any = argparse.ArgumentParser
    if (check := getattr(parser, "_check_help", None)) is None:
        yield
        return
    parser._check_help = lambda self, action: check(self, action) if isinstance(action.help, str) else None
    try:
        yield
    finally:
        parser._check_help = check
