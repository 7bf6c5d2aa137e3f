"""The entry point: picks the command, and turns a user's mistake into a short message."""

import gc
import io
import os
import sys
from collections.abc import Callable

from pipeline.cli import terminal
from pipeline.cli.commands.predict import run_predict
from pipeline.cli.commands.report import run_report
from pipeline.cli.commands.reproduce import run_reproduce
from pipeline.cli.commands.resume import run_resume
from pipeline.cli.commands.study import run_studies
from pipeline.cli.commands.ui import run_ui
from pipeline.errors import UserError, suggestion
from pipeline.interrupts import handle_interrupts
from pipeline.tracking import set_mlflow_defaults

COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "ui": run_ui,
    "predict": run_predict,
    "report": run_report,
    "reproduce": run_reproduce,
    "resume": run_resume,
}


def main() -> None:
    argv = sys.argv[1:]
    gc.set_threshold(50_000)  # At the default, collections during the big imports take about a second.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A terminal without σ still gets its table.
    handle_interrupts(exclusive=argv[:1] not in (["ui"], ["predict"], ["report"]))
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
        if argv and argv[0].isalpha() and argv[0] not in COMMANDS and (hint := suggestion(argv[0], COMMANDS)):
            raise UserError(f"There is no command {argv[0]!r}.{hint}")
        return COMMANDS[argv[0]](argv[1:]) if argv and argv[0] in COMMANDS else run_studies(argv)
    except UserError as error:
        terminal.error(str(error))
    except OSError as error:
        terminal.error(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    return 2
