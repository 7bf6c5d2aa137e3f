"""`python -m pipeline ui`."""

from contextlib import suppress
from pathlib import Path

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import command_parser


def run_ui(argv: list[str]) -> int:
    parser = command_parser("ui", "Browse and compare runs in MLflow.")
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: %(default)s)")
    parser.add_argument("--output-dir", type=Path, default="outputs", help="the store's folder (default: %(default)s)")
    options = parser.parse_args(argv)

    from pipeline.tracking.ui import serve

    def announce(address: str) -> None:
        terminal.results.print(f"Open this in a browser; Ctrl-C stops the server.\n{address}", soft_wrap=True)

    with suppress(KeyboardInterrupt):
        serve(options.output_dir.expanduser().resolve(), options.port, terminal.note, announce)
    return 0
