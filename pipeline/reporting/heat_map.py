"""The inner search on all rows, as a heat map over C and the kernel's parameters."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from pipeline.kernels.base import Kernel
from pipeline.kernels.vector import DistanceKernel
from pipeline.reporting.style import INK, plot, set_heading
from pipeline.reporting.wording import SYMBOLS, describe_params, kernel_title, number, shorten
from pipeline.selection.metrics import METRICS
from pipeline.selection.study import Study

WINNER = "#D55E00"
MAX_ANNOTATED_COLUMNS = 14
MAX_ROWS = 36


def plot_search(path: Path, dataset_name: str, study: Study) -> None:
    candidates = study.search.candidates
    every_kernel = list(dict.fromkeys(candidate.kernel for candidate in candidates))
    ranked = sorted(candidates, key=lambda one: (one is not study.search.best, not one.eligible, -one.mean_score))
    shown = set(list(dict.fromkeys(candidate.kernel for candidate in ranked))[:MAX_ROWS])
    kernels = [kernel for kernel in every_kernel if kernel in shown]
    candidates = [candidate for candidate in candidates if candidate.kernel in shown]
    Cs = sorted({candidate.C for candidate in candidates})
    cells = {(Cs.index(candidate.C), kernels.index(candidate.kernel)): candidate for candidate in candidates}
    scores = np.full((len(kernels), len(Cs)), np.nan)
    for (column, row), candidate in cells.items():
        scores[row, column] = candidate.mean_score if candidate.eligible else np.nan
    # The worst candidates would take up the whole colour scale, and they are not the ones to tell apart.
    top = np.nanmax(scores)
    bottom = min(np.nanquantile(scores, 0.25), top - 0.01)

    names = _row_names(kernels)
    with plot(
        path, 7.2 + 0.07 * max(0, max(map(len, names)) - 20), 2.2 + min(0.42 * len(kernels), 2 + 0.2 * len(kernels))
    ) as axes:
        image = axes.imshow(scores, cmap="viridis", vmin=bottom, vmax=top, aspect="auto")
        extend = "min" if np.nanmin(scores) < bottom else "neither"
        title = METRICS[study.metric].title
        axes.figure.colorbar(image, ax=axes, label=title, extend=extend, pad=0.02, aspect=4 + 2.5 * len(kernels))
        key = {}
        for (column, row), candidate in cells.items():
            corner = (column - 0.5, row - 0.5)
            if not candidate.eligible:
                key["did not converge"] = axes.add_patch(Rectangle(corner, 1, 1, fc="white", ec="grey", hatch="////"))
            elif len(Cs) <= MAX_ANNOTATED_COLUMNS:
                shade = INK if candidate.mean_score > (bottom + top) / 2 else "white"
                axes.text(column, row, f"{candidate.mean_score:.3f}", ha="center", va="center", color=shade, size=8)
            if candidate is study.search.best:
                frame = Rectangle(corner, 1, 1, fill=False, ec=WINNER, lw=2.5, zorder=5, clip_on=False)
                key["winner"] = axes.add_patch(frame)
        axes.set_xticks(range(len(Cs)), [f"{C:g}" for C in Cs], rotation=90 * (len(Cs) > MAX_ANNOTATED_COLUMNS))
        axes.set_xlabel("C")
        marks = {**key, **_label_kernels(axes, kernels, names, study.model.median_distance)}
        figure = axes.figure
        figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=3)
        set_heading(
            axes,
            f"{shorten(dataset_name, 24)}: {_families(study)}",
            f"Mean inner {title} on all rows. These scores chose the model,\n"
            f"so they are optimistic: the nested estimate is {study.score.mean:.3f}."
            + (
                f"\nThe best {len(kernels)} of {len(every_kernel)} kernels are shown."
                if len(kernels) < len(every_kernel)
                else ""
            ),
        )


def _families(study: Study) -> str:
    several = len(study.families) > 1
    return "search over families" if several else f"{shorten(kernel_title(study.families[0]), 30)} search"


def _row_names(kernels: list[Kernel]) -> list[str]:
    """Only what tells the rows apart."""
    if len({kernel.family for kernel in kernels}) > 1:
        names = [f"{kernel_title(kernel.family)}, {describe_params(kernel.params())}".strip(", ") for kernel in kernels]
    else:
        first = kernels[0].params()
        varied = [name for name in first if any(kernel.params().get(name) != first[name] for kernel in kernels)]
        names = [describe_params({name: kernel.params().get(name) for name in varied or first}) for kernel in kernels]
    return [shorten(name or kernel_title(kernels[0].family), 64) for name in names]


def _label_kernels(axes: Axes, kernels: list[Kernel], names: list[str], prior: float | None) -> dict[str, Line2D]:
    """Name the rows, and mark where the prior lies among them. Returns the legend's entry for it."""
    widths = [kernel for kernel in kernels if isinstance(kernel, DistanceKernel)]
    if len(widths) < len(kernels) or len({kernel.family for kernel in kernels}) > 1 or prior is None or widths[0].parts:
        axes.set_yticks(range(len(kernels)), names)
        return {}
    name, power = widths[0].width, widths[0].width_power
    scales = np.array([k.params().get("scale") or k.params()[name] ** (1 / power) / prior for k in widths])
    exponent = "²" if power == 2 else ""
    labels = [f"{number((scale * prior) ** power)} = ({number(scale)} × m){exponent}" for scale in scales]
    axes.set_yticks(range(len(kernels)), labels)
    axes.set_ylabel(SYMBOLS.get(name, name))
    caption = f"prior: median distance m = {number(prior)}"
    if not scales.min() <= 1 <= scales.max():
        return {f"{caption} (outside the grid)": Line2D([], [], linestyle="none")}
    row = np.interp(0, -np.log(scales), range(len(scales)))
    (mark,) = axes.plot(
        0, row, ">", color=WINNER, mec="white", ms=10, clip_on=False, transform=axes.get_yaxis_transform()
    )
    return {caption: mark}
