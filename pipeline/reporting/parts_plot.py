"""What the parts of a model chose. It takes the place of the heat map, since there is no one search."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.kernels.families import title_of
from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.heat_map import MAX_ROWS, ROW_HEIGHT
from pipeline.reporting.style import INK
from pipeline.results.wording import describe_params, shorten_apart
from pipeline.selection.search import Parts
from pipeline.support.messages import counted


def plot_parts(parts: Parts) -> Drawing:
    chosen, noun = [params for params in parts.choices if params], parts.noun
    kernels, grid = list(map(_kernel, chosen)), [{"kernel": one.family, **one} for one in parts.candidates]
    wins = Counter(dict.fromkeys(map(_kernel, grid), 0))
    wins.update(kernels)
    rows = sorted((row for row, _ in wins.most_common(MAX_ROWS)), reverse=True)
    Cs = sorted({params["C"] for params in grid})
    counts = np.zeros((len(rows) or 1, len(Cs) or 1), np.int64)
    for kernel, params in zip(kernels, chosen, strict=True):
        if kernel in rows:
            counts[rows.index(kernel), Cs.index(params["C"])] += 1
    about = [f"Each {noun} has its own search. The numbers count the {noun}s that chose these parameters."]
    if constant := len(parts.choices) - len(chosen):
        about.append(f"Another {constant:,} predict a constant.")

    def paint(figure: Figure) -> None:
        axes = figure.subplots()
        axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
        for row, column in np.argwhere(counts):
            shade = "white" if counts[row, column] > 0.6 * counts.max() else INK
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center_baseline", color=shade, size=style.SMALLEST)
        names = [f"{title_of(family)}, {describe_params(dict(rest))}".strip(", ") for (_, family), *rest in rows]
        axes.set_yticks(range(len(rows)), shorten_apart(names, 30), size=style.SMALLEST)
        axes.set_xticks(range(len(Cs)), [f"{C:g}" for C in Cs])
        axes.set_xlabel("C")

    height = 0.75 + ROW_HEIGHT * max(len(rows), 2)
    return Drawing(f"the choices of {counted(len(chosen), noun)}", about, style.RUN_WIDTH, height, paint)


def _kernel(params: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(item for item in params.items() if item[0] not in ("C", "epsilon"))
