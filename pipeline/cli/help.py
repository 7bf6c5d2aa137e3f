"""`--help`, and `--cfg` and `--info`, which Hydra answers."""

import argparse
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import hydra
from omegaconf import DictConfig

from pipeline.cli.arguments import Arguments
from pipeline.cli.composition import compose_first_job
from pipeline.cli.reference import help_lines
from pipeline.config import CONFIG_DIR
from pipeline.support.credentials import scrubbed

TEXT = """\
kernelsweep chooses a kernel SVM by nested cross-validation, and writes a report.

Most people want one of these

  Study your own table
    python -m pipeline dataset=file dataset.path=data.csv dataset.target=diagnosis
  Compare kernels, or the SVM with other learners (add the keys for your table)
    python -m pipeline -m kernel=linear,polynomial,rbf
    python -m pipeline -m learner=svm,logistic,forest
  Predict new rows with a run's model
    python -m pipeline predict RUN new.csv -o predictions.csv
  Validate a run's model on other labelled rows
    python -m pipeline evaluate RUN other_site.csv -o validation
  Explain its predictions
    python -m pipeline explain RUN new.csv -o explanation
  Browse and compare runs in MLflow
    python -m pipeline ui

A study of your table prints the path of its report, and that of its folder, which is RUN above.

Other commands (each has a --help of its own)

  python -m pipeline report SWEEP [SWEEP ...]   rebuild a report, or compare sweeps
  python -m pipeline reproduce SWEEP_OR_RUN     run it again and compare
  python -m pipeline resume SWEEP               finish an interrupted sweep
  python -m pipeline register RUN NAME          put a run's model into MLflow's registry

Keys, with their values where they are set (the manual's configuration page says more)

Write key=value. A (grid) takes one value or a list to search, as in 'search.C=[1,10]'.
Give a column by its name, or by its position from 0.

{keys}

Flags

  -m, --multirun      run one study for each combination of values
  --config-dir DIR    also take choices from DIR/kernel/NAME.yaml and so on
  --cfg job           print the config and run nothing
  --version"""


def print_help(arguments: Arguments) -> None:
    """Hydra's own takes half as long again, because it copies its repository for every config group."""
    folders = [CONFIG_DIR, *([Path(arguments.config_dir)] if arguments.config_dir else [])]
    values = compose_first_job(arguments)[0].flat()
    print(scrubbed(TEXT.format(keys=help_lines(values, folders))))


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
