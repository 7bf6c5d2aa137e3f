"""The entry point: parses the command, and turns a user's mistake into a short message."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

from pipeline.cli import commands, terminal
from pipeline.cli.composition import split_changes
from pipeline.config import DATA_FILE_KEYS, LAUNCHER_PREFIX, OPTIONS, READING_KEYS
from pipeline.errors import UserError, suggestion
from pipeline.options import Shapes, without_markup
from pipeline.support.interrupts import handle_interrupts
from pipeline.support.messages import unquoted
from pipeline.tracking import set_mlflow_defaults

_RUNNING = [key for key, option in OPTIONS.items() if option.shapes is Shapes.NOTHING]
# Each command, with the settings that it takes as key=value.
COMMANDS: dict[str, tuple[str, ...]] = {
    "ui": (),
    "predict": (),
    "explain": (),
    "evaluate": (
        *(f"dataset.{key}" for key in ("target", "labels", "positive", "drop_classes", "groups", "weights", "row_id")),
        *("dataset.missing", "dataset.not_missing"),
        *("report.by", "search.metric", "dataset.test_overlap", "tracking.uri", "tracking.rows"),
    ),
    "register": ("tracking.uri", "tracking.rows"),
    "report": ("report.margin",),
    "reproduce": (*_RUNNING, *DATA_FILE_KEYS, *READING_KEYS),
    "resume": (*(key for key in _RUNNING if key != "output_dir"), f"{LAUNCHER_PREFIX}*", *READING_KEYS),
}


def main() -> None:
    argv = [unquoted(word) for word in sys.argv[1:]]
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # For Apple's BLAS, which threadpoolctl cannot reach.
    gc.set_threshold(50_000)  # At the default, collections during the big imports take about a second.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A terminal without σ still gets its table.
    handle_interrupts(exclusive=argv[:1] not in (["ui"], ["predict"], ["explain"], ["report"]))
    try:
        status = run(argv)
    except KeyboardInterrupt:
        terminal.error("Interrupted. Whatever had finished is saved.")
        sys.stdout.flush()
        os._exit(130)  # A normal exit would wait for threads that are deep in a factorisation.
    gc.freeze()  # Spares the collections at exit.
    sys.exit(status)


def run(argv: list[str]) -> int:
    """Run one command line. Returns the exit status."""
    set_mlflow_defaults()
    try:
        if argv and argv[0] in COMMANDS:
            words, changes = split_changes(argv, COMMANDS[argv[0]])
            options = _parser().parse_args(words, argparse.Namespace(argv=argv, changes=changes))
            return int(options.command(options))
        if argv and argv[0].isalpha() and (hint := suggestion(argv[0], COMMANDS)):
            raise UserError(f"There is no command {argv[0]!r}.{hint}")
        return commands.run_studies(argv)
    except UserError as error:
        terminal.error(str(error))
    except BrokenPipeError:  # As after `| head`, which has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        terminal.error(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    return 2


def _parser() -> argparse.ArgumentParser:
    """Without abbreviations, which any new flag could break."""
    parser = argparse.ArgumentParser("python -m pipeline", allow_abbrev=False)
    subparsers = parser.add_subparsers()

    def add(name: str, command: Callable[[argparse.Namespace], int], about: str) -> argparse.ArgumentParser:
        keys = COMMANDS[name]
        epilog = f"It also takes these settings, as key=value: {', '.join(keys)}." if keys else None
        own = subparsers.add_parser(name, description=about, epilog=epilog, allow_abbrev=False)
        own.set_defaults(command=command)
        return own

    ui = add("ui", commands.run_ui, "Browse and compare runs in MLflow.")
    ui.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: %(default)s)")
    ui.add_argument("--output-dir", type=Path, default="outputs", help="the store's folder (default: %(default)s)")

    predict = add("predict", commands.run_predict, "Predict new rows with a run's model.")
    about = "Score a run's model on labelled rows, and write a report."
    evaluate = add("evaluate", commands.run_evaluate, about)
    explain = add("explain", commands.run_explain, "Divide each row's prediction among its columns.")
    for one in (predict, evaluate, explain):
        one.add_argument("run", metavar="RUN", help="a run's folder, its MLflow run id, or a models:/ or runs:/ URI")
        one.add_argument(
            "data", metavar="DATA", type=Path, nargs="+", help="in any format that training reads; a file per block"
        )
        one.add_argument("--output-dir", type=Path, default="outputs", help="where the MLflow store is, for a run id")
        reading = one.add_argument_group("how to read DATA")
        for name, details in commands.READING_FLAGS.items():
            reading.add_argument(
                f"--{name.replace('_', '-')}", help=without_markup(OPTIONS[f"dataset.{name}"].help), **details
            )
    predict.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="the CSV file to write")
    for one in (predict, explain):
        one.add_argument("--id", metavar="COLUMN", action="append", default=[], help="a column to copy to the output")
        one.add_argument("--anyway", action="store_true", help="go on with rows that are unlike the training rows")
    for one in (evaluate, explain):
        one.add_argument("-o", "--output", metavar="FOLDER", type=Path, required=True, help="the folder to write")
    about = "rows to compare with, once per block (default: the model's summary of its training rows)"
    explain.add_argument("--background", metavar="FILE", type=Path, action="append", default=[], help=about)
    explain.add_argument("--label", help="the class to explain (default: the positive or the predicted one)")

    register = add("register", commands.run_register, "Put a run's model into MLflow's model registry.")
    register.add_argument("run", metavar="RUN", help="a run's folder, or its MLflow run id")
    register.add_argument("name", metavar="NAME", help="a name that is in use gets a new version")
    register.add_argument("--output-dir", type=Path, default="outputs", help="where the MLflow store is, for a run id")

    report = add(
        "report", commands.run_report, "Build a sweep's report again without fitting, or compare several sweeps."
    )
    report.add_argument("sweeps", metavar="SWEEP", type=Path, nargs="+", help="or a run's folder")
    report.add_argument(
        "-o", "--output", metavar="FOLDER", type=Path, help="default: the sweep, or a new one in outputs/reports"
    )

    for one in (predict, evaluate, explain, report):
        one.add_argument("--overwrite", action="store_true", help="replace other files than its own earlier output")

    about = "Run a sweep or a run again in a new folder, and compare. Exits with 0 only if all matches."
    reproduce = add("reproduce", commands.run_reproduce, about)
    reproduce.add_argument("original", metavar="SWEEP_OR_RUN", type=Path)

    about = "Finish a sweep that was interrupted, try its failed jobs again, and upload what MLflow lacks."
    resume = add("resume", commands.run_resume, about)
    resume.add_argument("sweep", metavar="SWEEP", type=Path)
    resume.add_argument("--no-launcher", action="store_true", help="run the jobs in this process")

    about = "a function of yours, or a type in a model, to allow; for resume also `launcher`, for its stored settings"
    for one in (predict, evaluate, explain, reproduce, resume):
        one.add_argument("--trust", metavar="NAME", action="append", default=[], help=about)
    return parser
