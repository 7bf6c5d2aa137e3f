"""The main command: one study, or a sweep of them."""

from importlib import metadata
from pathlib import Path

from pipeline.cli import terminal
from pipeline.cli.commands.help import print_help
from pipeline.cli.commands.information import print_information
from pipeline.cli.config.arguments import parse_arguments
from pipeline.cli.config.code import allow_imports_from
from pipeline.cli.config.composition import compose_sweep
from pipeline.cli.config.schema import CONFIG_DIR


def run_studies(argv: list[str]) -> int:
    arguments = parse_arguments(argv)
    if arguments.version:
        terminal.say(f"kernelsweep {metadata.version('kernelsweep')}")
        return 0
    if arguments.help or arguments.hydra_flags:
        (print_help if arguments.help else print_information)(arguments)
        return 0
    if arguments.config_dir:
        _warn_of_hidden_files(Path(arguments.config_dir))
    composed, launcher_settings = compose_sweep(arguments)
    code_dirs = allow_imports_from([Path(), *([Path(arguments.config_dir)] if arguments.config_dir else [])])

    from pipeline.cli.config.settings import resolve
    from pipeline.cli.running.job import Job
    from pipeline.cli.running.launchers import Launcher
    from pipeline.cli.running.start import start_sweep

    given, launcher = [job.config for job in composed], None
    configs = resolve(given)
    if launcher_settings:
        launcher = Launcher(launcher_settings).pinned(len(configs), configs[0].n_jobs)
        configs = [launcher.share(typed, config, len(configs)) for typed, config in zip(given, configs, strict=True)]
    jobs = [Job.of(number, config, composed[number].varied) for number, config in enumerate(configs)]
    return start_sweep(jobs, argv, code_dirs, Path.cwd(), launcher)[0]


def _warn_of_hidden_files(folder: Path) -> None:
    for path in sorted(folder.glob("*/*.yaml")):
        built_in = CONFIG_DIR / path.relative_to(folder)
        if built_in.exists() and not built_in.samefile(path):
            terminal.warn(f"{path} is ignored, because a built-in option has that name. Rename it.")
