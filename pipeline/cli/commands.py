"""What each command does with its parsed arguments. The heavy imports wait until one runs, so that --help is quick."""

import functools
import gc
import re
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.cli import terminal
from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.cli.help import print_help, print_information
from pipeline.config import CONFIG_DIR, check_ranges
from pipeline.errors import UserError, checked_number, errors_worded
from pipeline.results.files import command_line, near
from pipeline.support.messages import Setting, worded
from pipeline.support.trust import allow_imports_for, allow_imports_from
from pipeline.tracking import worker

if TYPE_CHECKING:
    from pipeline.data.readers import ReadOptions
    from pipeline.learners.model import Model

# The `dataset` keys that `predict` and `evaluate` take as flags, with what argparse needs to know.
READING_FLAGS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("separator", "decimal", "encoding", "sheet")},
    "skip_rows": {"type": int},
    "header": {"choices": ["true", "false"]},
    "transpose": {"action": "store_true"},
}
SWITCHES = ("overwrite", "anyway")


def run_studies(argv: list[str]) -> int:
    """The main command: one study, or a sweep of them."""
    arguments = parse_arguments(argv)
    if arguments.version:
        terminal.say(f"kernelsweep {metadata.version('kernelsweep')}")
        return 0
    if arguments.help or arguments.hydra_flags:
        (print_help if arguments.help else print_information)(arguments)
        return 0
    folders = [Path(arguments.config_dir)] if arguments.config_dir else []
    for folder in folders:
        _warn_of_hidden_files(folder)
    with worker.started():
        composed = compose_sweep(arguments)
        for config in composed.configs:
            check_ranges(config)
        code_dirs = allow_imports_from([Path(), *folders])
        _import_libraries()

        from pipeline.cli.progress import TerminalListener
        from pipeline.sweeps.start import plan_jobs, start_sweep

        jobs, launcher = plan_jobs(*composed)
        return start_sweep(jobs, argv, code_dirs, Path.cwd(), TerminalListener(), launcher, composed.typed)[0]


@functools.cache
def _import_libraries() -> None:
    """What they make lasts as long as the process, so the garbage collector need never look at it."""
    gc.disable()
    try:
        import_module("pipeline.cli.progress")
        import_module("pipeline.sweeps.start")
    finally:
        gc.freeze()
        gc.enable()


def _warn_of_hidden_files(folder: Path) -> None:
    for path in sorted(folder.glob("*/*.yaml")):
        built_in = CONFIG_DIR / path.relative_to(folder)
        if built_in.exists() and not built_in.samefile(path):
            terminal.warn(f"{path} is ignored, because a built-in option has that name. Rename it.")


def run_resume(options: Namespace) -> int:
    from pipeline.cli.progress import TerminalListener
    from pipeline.sweeps.resume import resume

    typed = [word for word in options.argv if word.partition("=")[0] in options.changes or word == "--no-launcher"]
    return resume(
        options.sweep,
        options.changes,
        options.trust,
        TerminalListener(),
        with_launcher=not options.no_launcher,
        typed=typed,
    )


def run_reproduce(options: Namespace) -> int:
    from pipeline.cli.progress import TerminalListener
    from pipeline.sweeps.reproduce import reproduce

    matched, account = reproduce(options.original, options.changes, options.trust, options.argv, TerminalListener())
    terminal.say(f"\n{account}")
    return int(not matched)


def run_report(options: Namespace) -> int:
    margin = checked_number("report.margin", options.changes["report.margin"]) if options.changes else None

    from pipeline.reporting.report import export_report, write_report
    from pipeline.results.run import read_sources
    from pipeline.results.sweep_folder import MANIFEST, new_name

    sources = read_sources(options.sweeps)
    in_place = len(sources) == 1 and (sources[0].path / MANIFEST).exists()
    folder = options.output or (sources[0].path if in_place else Path("outputs/reports", new_name()))
    folder = folder.expanduser().resolve()
    if in_place and folder == sources[0].path:
        report = write_report(sources, folder, margin)
    else:
        with errors_worded(_as_flag):
            report = export_report(sources, folder, margin, overwrite=options.overwrite)
    terminal.say("\n".join([*report.headlines, f"Report: {near(report.files[0])}"]))
    return 0


def run_ui(options: Namespace) -> int:
    from pipeline.tracking.ui import FIRST_VISIT, serve

    def announce(address: str) -> None:
        lines = ["Open this in a browser; Ctrl-C stops the server.", address, FIRST_VISIT]
        terminal.results.print("\n".join(lines), soft_wrap=True)

    with suppress(KeyboardInterrupt):
        serve(options.output_dir.expanduser().resolve(), options.port, terminal.note, announce)
    return 0


def run_register(options: Namespace) -> int:
    from pipeline.sweeps.publishing import register_folder
    from pipeline.tracking.models import fetch, register
    from pipeline.tracking.store import existing_store

    if _is_in_mlflow(options.run):
        output_dir = options.output_dir.expanduser().resolve()
        store = existing_store(output_dir, options.changes.get("tracking.uri"))
        with tempfile.TemporaryDirectory() as folder:
            run_id, saved = fetch(store, options.run, output_dir, Path(folder))
            registered = register(store, run_id, options.name, saved)
    else:
        store, registered = register_folder(Path(options.run), options.name, options.changes, terminal.inform)
    if registered.failure:
        terminal.alarm(registered.failure)
    terminal.inform(f"MLflow at {store.address} has the model, with any training rows that it holds.")
    terminal.say(f"Registered as {registered.address}")
    return 0


def _is_in_mlflow(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32}|(models|runs):/.*", text)) and not Path(text).exists()


@contextmanager
def _opened(options: Namespace) -> Iterator[tuple["Model", Path]]:
    """The model that RUN names, and its folder, which may last only as long as this context."""
    from pipeline.results.run_folder import RunFolder
    from pipeline.results.saved_model import find_model_folder, load_model

    allow_imports_for(options.trust, [Path()])
    if _is_in_mlflow(options.run):
        from pipeline.tracking.models import fetch
        from pipeline.tracking.store import existing_store

        output_dir = options.output_dir.expanduser().resolve()
        store = existing_store(output_dir, options.changes.get("tracking.uri"))
        terminal.note(f"Looking for the model in MLflow at {store.address}")
        with tempfile.TemporaryDirectory() as folder:
            saved = fetch(store, options.run, output_dir, Path(folder)).saved
            yield load_model(saved, options.trust), saved
        return
    saved = find_model_folder(Path(options.run))
    if options.trust and (record := RunFolder(saved.parent).record()):
        allow_imports_for(options.trust, record.origin.code_dirs)
    yield load_model(saved, options.trust), saved


def _read_options(options: Namespace, model: "Model") -> "ReadOptions":
    from pipeline.data.readers import ReadOptions

    header = None if options.header is None else options.header == "true"
    sheet = int(options.sheet) if re.fullmatch("0|[1-9][0-9]*", options.sheet or "") else options.sheet
    read = ReadOptions(options.separator, options.encoding, header, options.skip_rows, sheet, model.layout.header)
    beside = tuple(path.expanduser() for path in options.data[1:])
    if beside and model.layout.kind != "vectors":
        raise UserError(f"Give one file of {model.layout.kind}. Only tables of features can be several.")
    return replace(read, transpose=options.transpose, beside=beside, for_model=True)


def run_predict(options: Namespace) -> int:
    from pipeline.results.new_rows import predict_file
    from pipeline.results.outputs import Output
    from pipeline.results.run import model_files
    from pipeline.results.run_folder import RunFolder
    from pipeline.sweeps.datasets import decimal_mark

    files, output = [path.expanduser() for path in options.data], options.output.expanduser()
    with _opened(options) as (model, saved), errors_worded(_as_flag):
        written = Output.file(output, "an earlier predict", options.overwrite, [*files, *model_files(saved)])
        written.check([output.resolve().name])
        if not model.diagnostics.converged:
            terminal.warn("This model's fit did not converge.")
        with suppress(UserError):  # A model predicts without its record.
            if (record := RunFolder(saved.resolve().parent).record()) and record.failure:
                terminal.warn(record.failure)
    with errors_worded(_as_flag), terminal.reading() as progress:
        read = replace(_read_options(options, model), progress=progress)
        rows, unusual, remarks = predict_file(
            model, files[0], output, options.id, read, decimal_mark(options.decimal), anyway=options.anyway
        )
    written.note([output.resolve().name])
    for remark in remarks:
        terminal.warn(worded(remark, _as_flag))
    terminal.say(f"Wrote {rows:,} predictions to {output}")
    if unusual:
        terminal.say(f"Unlike the training rows, and marked in the column unusual: {unusual:,}")
    return 0


def run_explain(options: Namespace) -> int:
    from pipeline.results.new_rows import read_encoded
    from pipeline.sweeps import explain
    from pipeline.sweeps.datasets import decimal_mark

    files, others = ([path.expanduser() for path in paths] for paths in (options.data, options.background))
    with _opened(options) as (model, saved), errors_worded(_as_flag), tempfile.TemporaryDirectory() as scratch:
        output = explain.checked_output(options.output, saved, [*files, *others], options.overwrite)
        read, decimal, background = _read_options(options, model), decimal_mark(options.decimal), None
        if others and model.layout.kind == "vectors":
            given = replace(read, beside=tuple(others[1:]))
            background = [X for X, _ in read_encoded(model, others[0], [], given, decimal, anyway=options.anyway)[0]]
        explainer = explain.explainer_of(model, saved, background, options.label)
        chunks, remarks = read_encoded(model, files[0], options.id, read, decimal, anyway=options.anyway)
        for remark in remarks:
            terminal.warn(worded(remark, _as_flag))
        rows = explain.write(Path(scratch), explainer, chunks, files[0].name, command_line(options.argv), terminal.note)
        output.take_all(Path(scratch))
    terminal.say(f"Wrote the contributions of {rows:,} rows to {options.output / explain.CONTRIBUTIONS}")
    terminal.say(f"They describe the model, and not causes.\nReport: {options.output / 'report.html'}")
    return 0


def run_evaluate(options: Namespace) -> int:
    from pipeline.results.wording import describe_evaluation
    from pipeline.sweeps import evaluate
    from pipeline.sweeps.datasets import decimal_mark

    files = [path.expanduser() for path in options.data]
    folder, changes = options.output.expanduser(), dict(options.changes)
    with _opened(options) as (model, saved), errors_worded(_as_flag), tempfile.TemporaryDirectory() as scratch:
        output, draft = evaluate.checked_output(folder, saved, files, changes, options.overwrite), Path(scratch)
        subject = evaluate.Subject.of(options.run, model, saved)
        with terminal.reading() as progress:
            read, decimal = replace(_read_options(options, model), progress=progress), decimal_mark(options.decimal)
            evaluated = evaluate.evaluate(subject, files[0], read, decimal, changes, command_line(options.argv))
        evaluated.write(draft)
        output.take_all(draft)
        evaluation, failure = evaluated.evaluation, evaluated.found.failure(evaluated.nested)
        for warning in evaluation.warnings:
            if warning != failure:
                terminal.warn(warning)
        if failure:
            terminal.alarm(failure)
        lines = [*describe_evaluation(evaluation, model.threshold), *evaluation.notes]
        terminal.say("\n".join([*lines, f"Report: {folder / 'report.html'}"]))
        try:
            store = evaluate.store_of(subject, options.output_dir.expanduser().resolve(), changes, terminal.inform)
            evaluate.track(evaluated, draft, store, bool(changes.get("tracking.rows")), terminal.inform)
            output.take_all(draft)
        except (UserError, OSError) as error:
            terminal.warn(f"The evaluation is saved, but not tracked. {error}")
    return 0


def _as_flag(setting: Setting) -> str | None:
    """How the commands take what other interfaces have as keys or keywords."""
    if setting.key in (*SWITCHES, "background", "label"):
        return f"--{setting.key}"
    section, _, name = setting.key.partition(".")
    if section != "dataset" or name not in READING_FLAGS:
        return None
    flag = "--" + name.replace("_", "-")
    return flag if name == "transpose" else Setting(flag, setting.value).as_typed()
