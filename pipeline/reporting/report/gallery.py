"""The pictures in a report's folder of figures. The runs' own plots become panels that agree."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_PANELS, plot_boundaries
from pipeline.reporting.boundary_view import BoundaryView
from pipeline.reporting.curves import has_curves, plot_roc
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.fit import plot_fits
from pipeline.reporting.fit_view import FitView
from pipeline.reporting.heat_map import ColourScale, SearchView, panel_height, plot_search, plot_searches
from pipeline.reporting.plots import View, copy_pictures, dispensable, drawing_of, name_of, view_of
from pipeline.reporting.report.blocks import Block, Paragraph, Picture
from pipeline.reporting.report.forest import plot_forest
from pipeline.results.wording import capitalised, shorten_apart

FOLDER = "figures"
MAX_SIDE_BY_SIDE = 8
# For the plot of a final model: its view, and the name and the plot of several as panels.
PANELS: dict[str, tuple[Any, str, Callable[..., Drawing]]] = {
    "boundary": (BoundaryView, "boundaries", plot_boundaries),
    "fit": (FitView, "fits", plot_fits),
}


@dataclass(frozen=True)
class Gallery:
    folder: Path
    suffix: str = ""  # It tells one comparison's files from the others'.

    def picture(self, name: str, drawing: Drawing, whose: str) -> Picture:
        drawing.save(self.folder / f"{name}{self.suffix}.png", None)
        details = re.sub(r"(?<=[ (])-(?=\d)", "−", " ".join(drawing.details))
        title = f"{whose}: {drawing.title}" if whose else capitalised(drawing.title)
        return Picture(f"{name}{self.suffix}", title, details, drawing.width)

    def of_run(self, entry: Entry, plot: str, name: str) -> Iterator[Picture]:
        """If it has that plot. A run of version 0.1 has only the picture."""
        with dispensable(entry.run, plot):
            if drawing := drawing_of(entry.run, plot):
                yield self.picture(name, drawing, entry.name)
            elif copy_pictures(entry.run, plot, self.folder / f"{name}{self.suffix}.png"):
                yield Picture(f"{name}{self.suffix}", f"{entry.name}: {plot.replace('_', ' in ')}", "", style.RUN_WIDTH)

    def of_models(self, comparison: Comparison) -> Iterator[Block]:
        shown = _shown(comparison)
        for plot in (plot for plot in comparison.recommended.run.held_out.task.plots if plot in PANELS):
            yield from self._side_by_side(shown, plot, panels_of(comparison, plot), _views(shown, PANELS[plot][0]))
        for entry in shown:
            yield from self.of_run(entry, "boundary_3d", _tagged("boundary_3d", entry))
        if len(shown) < len(comparison.entries):
            yield Paragraph(f"These are the first {len(shown)} runs. The others' plots are in their folders.", "note")
        if comparison.parts:
            yield Paragraph(f"The final models and their searches are those of seed {comparison.seed}.", "note")

    def of_searches(self, comparison: Comparison) -> Iterator[Block]:
        shown = _shown(comparison)
        stored = _views(shown, SearchView)
        if fixed := [entry.run.tag for entry, view in stored.items() if not view.is_a_choice]:
            yield Paragraph(f"In {', '.join(fixed)} there was nothing to choose.")
        searched = [entry for entry in shown if entry not in stored or stored[entry].is_a_choice]
        yield from self._side_by_side(searched, "search", searches_of(comparison), stored)

    def _side_by_side(
        self, entries: Sequence[Entry], plot: str, panels: dict[str, Drawing], views: dict[Entry, Any]
    ) -> Iterator[Picture]:
        for name, drawing in panels.items():
            yield self.picture(name, drawing, "")
        for entry in (entry for entry in entries if not (panels and entry in views)):
            yield from self.of_run(entry, plot, plot if entry in views else _tagged(plot, entry))


def _tagged(plot: str, entry: Entry) -> str:
    return f"{plot}-{re.sub(r'[^A-Z0-9]', '', entry.run.tag)}"


def _shown(comparison: Comparison) -> list[Entry]:
    """A pooled entry is shown by the run of its first seed."""
    return [comparison.members(entry)[0] for entry in comparison.ranked[:MAX_SIDE_BY_SIDE]]


def _views(entries: Sequence[Entry], kind: type[View]) -> dict[Entry, View]:
    return {entry: view for entry in entries if (view := view_of(entry.run, kind))}


def panels_of(comparison: Comparison, plot: str) -> dict[str, Drawing]:
    kind, name, paint = PANELS[plot]
    views = _views(_shown(comparison), kind)
    return _in_pages(name, views, style.in_pages([1] * len(views), MAX_PANELS), paint)


def searches_of(comparison: Comparison) -> dict[str, Drawing]:
    views = {entry: view for entry, view in _views(_shown(comparison), SearchView).items() if view.is_a_choice}
    pages = style.in_pages([panel_height(view) for view in views.values()], style.PAGE_HEIGHT - 0.8)
    return _in_pages("searches", views, pages, lambda names, own: plot_searches(names, own, _one_scale(comparison)))


def _in_pages(
    name: str, views: dict[Entry, Any], pages: list[list[int]], paint: Callable[..., Drawing]
) -> dict[str, Drawing]:
    """By the names of their files. There are none for a single view."""
    if len(views) < 2:
        return {}
    panels = list(zip(shorten_apart([entry.name for entry in views], 60), views.values(), strict=True))
    return {
        name + (f"_{number + 1}" if number else ""): paint(*zip(*(panels[at] for at in page), strict=True))
        for number, page in enumerate(pages)
    }


def roc_of(comparison: Comparison) -> Drawing | None:
    runs = {entry.name: entry.run.held_out for entry in comparison.ranked}
    ranking = {name: rows for name, rows in runs.items() if "roc" in rows.task.report_plots and has_curves(rows)}
    return plot_roc(ranking) if ranking else None


def shared_drawings(comparison: Comparison) -> dict[str, Drawing]:
    """Those that show several runs."""
    found = {"forest": plot_forest(comparison), "roc": roc_of(comparison), **searches_of(comparison)}
    for plot in PANELS.keys() & set(comparison.recommended.run.held_out.task.plots):
        found |= panels_of(comparison, plot)
    return {name: drawing for name, drawing in found.items() if drawing}


def _every_search(comparison: Comparison) -> dict[Entry, SearchView]:
    return _views([member for entry in comparison.entries for member in comparison.members(entry)], SearchView)


def _one_scale(comparison: Comparison) -> ColourScale:
    return ColourScale.of(list(_every_search(comparison).values()), comparison.metric)


def searches_on_one_scale(comparison: Comparison, folder: Path) -> dict[int, Path]:
    """For a viewer that puts runs' pictures side by side: each job's search.png, drawn anew."""
    views, drawn = _every_search(comparison), {}
    if len(views) > 1:
        scale = _one_scale(comparison)
        for entry, view in views.items():
            path = drawn[entry.record.job] = folder / str(entry.record.job) / "search.png"
            path.parent.mkdir()
            plot_search(view, scale).save(path, name_of(entry.run))
    return drawn
