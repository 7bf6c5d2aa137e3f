"""`python -m pipeline report`."""

from pathlib import Path

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import command_parser, parse_with_changes
from pipeline.errors import checked_number


def run_report(argv: list[str]) -> int:
    description = "Build a sweep's report again without fitting, or compare several sweeps."
    parser = command_parser("report", description)
    parser.add_argument("sweeps", metavar="SWEEP", type=Path, nargs="+", help="or a run's folder")
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", type=Path, help="default: the sweep, or a new one in outputs/reports"
    )
    options, changes = parse_with_changes(parser, argv, ("report.margin",))
    margin = checked_number("report.margin", changes["report.margin"]) if changes else None

    from pipeline.reporting.report import write_report
    from pipeline.results.stored_run import read_sources
    from pipeline.results.sweep_folder import MANIFEST, new_name

    sources = read_sources(options.sweeps)
    in_place = len(sources) == 1 and (sources[0].path / MANIFEST).exists()
    folder = options.output or (sources[0].path if in_place else Path("outputs/reports", new_name()))
    report = write_report(sources, folder.expanduser().resolve(), margin)
    terminal.say("\n".join([*report.headlines, f"Report: {terminal.near(report.files[0])}"]))
    return 0
