"""The files of the `explain` command."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.learners.background import Background
from pipeline.learners.explanation import Explained, Explainer
from pipeline.learners.model import Model
from pipeline.reporting.report.explanation import write_explanation
from pipeline.results.files import write_csv
from pipeline.results.outputs import Output
from pipeline.results.run import model_files
from pipeline.results.run_folder import RunFolder

CONTRIBUTIONS = "contributions.csv"


def checked_output(folder: Path, saved: Path, data: Sequence[Path], overwrite: bool) -> Output:
    """`saved` is the model's folder."""
    output = Output.within(folder, "an earlier explain", overwrite, [*data, *model_files(saved)])
    output.check([CONTRIBUTIONS, "report.html"])
    return output


def explainer_of(model: Model, saved: Path, background: Sequence[Any] | None, label: str | None) -> Explainer:
    """`background` has encoded rows in chunks."""
    with suppress(UserError):  # A model of version 0.1 or 0.2 leaves its positive class to its run.
        if (record := RunFolder(saved.resolve().parent).record()) and record.dataset.positive:
            model = replace(model, positive=record.dataset.classes.index(record.dataset.positive))
    return Explainer(model, Background.given(model.layout, background) if background else None, label)


def write(
    folder: Path,
    explainer: Explainer,
    chunks: Sequence[tuple[Any, pd.DataFrame]],
    data: str,
    command: str,
    inform: Callable[[str], None],
) -> int:
    """Each chunk has encoded rows and their ids. Returns the number of rows."""
    ids = pd.concat([own for _, own in chunks], ignore_index=True)
    if cost := explainer.cost(chunks[0][0], len(ids)):
        inform(cost)
    found = _joined([explainer.explain(rows) for rows, _ in chunks])
    frame = found.to_frame(ids)
    write_csv(folder / CONTRIBUTIONS, list(frame), frame.itertuples(index=False))
    names = [", ".join(own) or f"Row {row}" for row, own in enumerate(ids.to_numpy().tolist(), 1)]
    write_explanation(folder, explainer, found, names, data, command)
    return len(ids)


def _joined(parts: Sequence[Explained]) -> Explained:
    cells = [[cell for part in parts for cell in part.cells[at]] for at in range(len(parts[0].columns))]
    values, base, output = (np.concatenate([part[at] for part in parts]) for at in (2, 3, 4))
    classes = [name for part in parts for name in part.classes or ()]
    return Explained(parts[0].columns, cells, values, base, output, classes or None)
