"""One comparison's pictures in the report's folder of figures. The runs' own plots become panels that agree."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_PANELS, plot_boundaries, plot_boundary
from pipeline.reporting.boundary_view import BoundaryView
from pipeline.reporting.fit import plot_fit, plot_fits
from pipeline.reporting.fit_view import FitView
from pipeline.reporting.heat_map import ColourScale, SearchView, panel_height, plot_search, plot_searches
from pipeline.reporting.plots import View, copy_pictures, copy_plot, view_of
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Picture
from pipeline.results.wording import shorten, shorten_apart

FOLDER = "figures"
MAX_SIDE_BY_SIDE = 8


@dataclass(frozen=True)
class Gallery:
    folder: Path
    comparison: Comparison
    suffix: str  # It tells this comparison's files from the others'.

    def draw(self, name: str, description: str, paint: Callable[..., None], *arguments: Any) -> Picture:
        paint(self.folder / f"{name}{self.suffix}.png", *arguments)
        return self._picture(name, description)

    def draw_own(self, entry: Entry, plot: str, description: str, paint: Callable[..., None], *rest: Any) -> Picture:
        """One of a run's own plots, which is copied if that gives the same picture."""
        run = entry.run
        is_same = run.just_drawn and not self.comparison.parts and run.record.dataset.name == self._data
        if is_same and copy_pictures(run, plot, self.folder / f"{plot}{self.suffix}.png"):
            return self._picture(plot, description)
        return self.draw(plot, description, paint, *rest)

    def _picture(self, name: str, description: str) -> Picture:
        return Picture(f"{name}{self.suffix}", f"{description}, on {self.comparison.title}")

    def boundaries(self) -> Iterator[Block]:
        yield Heading(3, "Boundaries of the final models" if len(self._shown) > 1 else "The final model's boundary")
        yield from self._selection()
        yield from self._copies(self._shown, "boundary_3d", "The plane in three dimensions")
        yield from self._models(BoundaryView, ("boundary", "boundaries"), plot_boundary, plot_boundaries)

    def fits(self) -> Iterator[Block]:
        yield Heading(3, "The final models' fits" if len(self._shown) > 1 else "The final model's fit")
        yield from self._selection()
        yield from self._models(FitView, ("fit", "fits"), plot_fit, plot_fits)

    def _models(
        self, kind: type[View], nouns: tuple[str, str], alone: Callable[..., None], together: Callable[..., None]
    ) -> Iterator[Block]:
        views, (one, several) = _views(self._shown, kind), nouns
        if len(views) == 1:
            ((entry, view),) = views.items()
            yield self.draw_own(entry, one, f"The {one} of {entry.name}", alone, self._data, view)
        else:
            title = f"{shorten(self._data, 40)}: the final models"
            pages = style.in_pages([1] * len(views), MAX_PANELS)
            yield from self._panels(several, f"The {several}", views, pages, together, title)
        yield from self._copies([entry for entry in self._shown if entry not in views], one, f"The {one}")

    def searches(self) -> Iterator[Block]:
        if all(entry.record.final.members for entry in self._shown):
            return
        stored = _views(self._shown, SearchView)
        views = {entry: view for entry, view in stored.items() if len(view.cells) + len(view.dropped) > 1}
        yield Heading(3, "The inner searches" if len(self._shown) > 1 else "The inner search")
        if fixed := [entry.run.tag for entry in stored if entry not in views]:
            yield Paragraph(f"In {', '.join(fixed)} there was nothing to choose.")
        if views:
            scale = ColourScale.of(list(_every_search(self.comparison).values()), self.comparison.metric)
            if len(self._shown) == 1:
                ((entry, view),) = views.items()
                description = f"The inner scores of {entry.name}"
                yield self.draw_own(entry, "search", description, plot_search, self._data, view, scale)
            else:
                title = f"{shorten(self._data, 40)}: the searches, on one colour scale"
                pages = style.in_pages([panel_height(view) for view in views.values()], style.PAGE_HEIGHT - 1.3)
                yield from self._panels("searches", "The inner scores", views, pages, plot_searches, title, scale)
        yield from self._copies([entry for entry in self._shown if entry not in stored], "search", "The search")

    @property
    def _data(self) -> str:
        return self.comparison.recommended.record.dataset.name

    @property
    def _shown(self) -> list[Entry]:
        """A pooled entry is shown by the run of its first seed."""
        return [self.comparison.members(entry)[0] for entry in self.comparison.ranked[:MAX_SIDE_BY_SIDE]]

    def _selection(self) -> Iterator[Block]:
        if len(self._shown) < len(self.comparison.entries):
            yield Paragraph(f"The first {len(self._shown)} runs. The others' plots are in their folders.", "note")
        if self.comparison.parts:
            yield Paragraph(f"These and the searches are those of seed {self.comparison.seed}.", "note")

    def _panels(
        self,
        name: str,
        subject: str,
        views: dict[Entry, View],
        pages: list[list[int]],
        paint: Callable[..., None],
        title: str,
        *rest: Any,
    ) -> Iterator[Picture]:
        entries = list(views)
        for number, page in enumerate(pages):
            on_it = [entries[place] for place in page]
            names = dict(zip(entries, shorten_apart([entry.name for entry in entries], 60), strict=True))
            panels = [names[entry] for entry in on_it], [views[entry] for entry in on_it]
            description = f"{subject} of {'; '.join(entry.name for entry in on_it)}"
            yield self.draw(name + (f"_{number + 1}" if number else ""), description, paint, title, *panels, *rest)

    def _copies(self, entries: Sequence[Entry], plot: str, subject: str) -> Iterator[Picture]:
        """Of those that exist, so that the report can be passed on without the run folders."""
        for entry in entries:
            name = f"{plot}-{re.sub(r'[^A-Z0-9]', '', entry.run.tag)}"
            if copy_plot(entry.run, plot, self.folder / f"{name}.png"):
                caption = entry.name if len(self.comparison.entries) > 1 else ""
                yield Picture(name, f"{subject} of {entry.name}, on {self.comparison.title}", caption)


def _views(entries: Sequence[Entry], kind: type[View]) -> dict[Entry, View]:
    return {entry: view for entry in entries if (view := view_of(entry.run, kind))}


def _every_search(comparison: Comparison) -> dict[Entry, SearchView]:
    return _views([member for entry in comparison.entries for member in comparison.members(entry)], SearchView)


def searches_on_one_scale(comparison: Comparison, folder: Path) -> dict[int, Path]:
    """For a viewer that puts runs' pictures side by side: each job's search.png, drawn anew."""
    views, drawn = _every_search(comparison), {}
    if len(views) > 1:
        scale = ColourScale.of(list(views.values()), comparison.metric)
        for entry, view in views.items():
            path = drawn[entry.record.job] = folder / str(entry.record.job) / "search.png"
            path.parent.mkdir()
            plot_search(path, entry.record.dataset.name, view, scale)
    return drawn
