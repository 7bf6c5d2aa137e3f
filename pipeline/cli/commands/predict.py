"""`python -m pipeline predict`."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import add_trust, command_parser
from pipeline.cli.config.code import allow_imports_from
from pipeline.errors import UserError


def run_predict(argv: list[str]) -> int:
    parser = command_parser("predict", "Label new rows with a run's model.")
    parser.add_argument("run", metavar="RUN", help="a run's folder, or its MLflow run id")
    parser.add_argument("data", metavar="DATA", type=Path, help="in any format that training reads")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="the CSV file to write")
    parser.add_argument("--id", metavar="COLUMN", action="append", default=[], help="a column to copy to the output")
    parser.add_argument("--output-dir", type=Path, default="outputs", help="where the MLflow store is, for a run id")
    add_trust(parser)
    reading = parser.add_argument_group("how to read DATA, as for the dataset keys of these names")
    for flag in ("--separator", "--decimal", "--encoding", "--sheet"):
        reading.add_argument(flag)
    reading.add_argument("--skip-rows", type=int)
    reading.add_argument("--header", choices=["true", "false"])
    reading.add_argument("--transpose", action="store_true")
    options = parser.parse_args(argv)

    from pipeline.cli.config.datasets import decimal_mark
    from pipeline.data.readers import ReadOptions
    from pipeline.results.predictions import predict_file
    from pipeline.results.run_folder import RunFolder
    from pipeline.results.saved_model import find_model_folder, load_model

    if options.trust:
        allow_imports_from([Path()])
    if re.fullmatch("[0-9a-f]{32}", options.run) and not Path(options.run).exists():
        from pipeline.tracking.store import download_model

        with tempfile.TemporaryDirectory() as folder:
            saved = download_model(options.output_dir.expanduser().resolve(), options.run, Path(folder))
            model = load_model(saved, options.trust)
    else:
        if options.trust and (record := RunFolder(find_model_folder(Path(options.run)).parent).record()):
            allow_imports_from(record["origin"]["code_dirs"])
        model = load_model(options.run, options.trust)
    if not model.evidence.converged:
        terminal.warn("This model's fit did not converge.")
    data, output = options.data.expanduser(), options.output.expanduser()
    header = None if options.header is None else options.header == "true"
    sheet = int(options.sheet) if re.fullmatch("0|[1-9][0-9]*", options.sheet or "") else options.sheet
    read = ReadOptions(options.separator, options.encoding, header, options.skip_rows, sheet, model.layout.header)
    try:
        with terminal.reading() as progress:
            read = replace(read, transpose=options.transpose, progress=progress)
            decimal = decimal_mark(options.decimal, "--decimal")
            rows, remarks = predict_file(model, data, output, options.id, read, decimal)
    except UserError as error:  # The readers name config keys, which are flags here.
        keys = r"dataset\.(separator|decimal|encoding|sheet|skip_rows|header)"
        message = re.sub(keys, lambda match: "--" + match[1].replace("_", "-"), str(error))
        raise UserError(message.replace("dataset.transpose=true", "--transpose")) from None
    for remark in remarks:
        terminal.warn(remark)
    terminal.say(f"Wrote {rows:,} predictions to {output}")
    return 0
