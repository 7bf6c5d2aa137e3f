"""The plots of one run.

A run's folder holds no training rows. What is drawn from them or from a search is first reduced to a view: plain data,
which is saved beside the picture. Where an earlier version saved no view, the picture itself is shown.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from matplotlib.figure import Figure
from matplotlib.image import imread

from pipeline.errors import UserError, check_choice
from pipeline.reporting.boundary import plot_boundary
from pipeline.reporting.boundary_3d import SpaceView, plot_boundary_3d, view_space
from pipeline.reporting.boundary_view import BoundaryView, view_boundary
from pipeline.reporting.evidence_plots import plot_decision_curve, plot_importance, plot_learning_curve, plot_subgroups
from pipeline.reporting.fit import plot_fit
from pipeline.reporting.fit_view import FitView, view_fit
from pipeline.reporting.heat_map import ColourScale, SearchView, plot_search, view_search
from pipeline.reporting.held_out_plots import plot_confusion, plot_predicted, plot_reliability, plot_residuals
from pipeline.reporting.parts_plot import plot_parts
from pipeline.reporting.style import FORMATS, ShownFigure, Target, fallbacks
from pipeline.results.files import damaged, replacing
from pipeline.results.formats import Document
from pipeline.results.record import Fitting
from pipeline.results.run import Run
from pipeline.results.run_folder import RunFolder
from pipeline.results.wording import describe_target, divider_name
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.support.messages import series
from pipeline.tasks import find_task

View = TypeVar("View", bound=Document)
NEEDS = {
    "reliability": ["probability=True"],
    "decision_curve": ["two classes", "probability=True"],
    "by": ["groups or by="],
    "learning_curve": ["learning_curve=True"],
}
Painter = Callable[[Target], None]


class Viewed(NamedTuple):
    """A plot that is drawn from a view."""

    kind: type[Document]
    make: Callable[[Fitting], Any]  # None where it has no meaning.
    paint: Callable[[Target, Run, Any], None]


def _search(target: Target, run: Run, view: SearchView) -> None:
    plot_search(target, run.record.dataset.name, view, ColourScale.of([view], run.held_out.metric))


def _titled(paint: Callable[[Target, str, Any], None]) -> Callable[[Target, Run, Any], None]:
    return lambda target, run, view: paint(target, run.record.dataset.name, view)


def _one_search(fitting: Fitting) -> SearchView | None:
    """Only a single winner has a place on a heat map."""
    result = fitting.result
    return None if result.search.parts or "members" in result.model.facts else view_search(result)


def _fit(fitting: Fitting) -> FitView:
    return view_fit(fitting.result, describe_target(fitting.result.sample.layout.target, fitting.dataset.unit))


VIEWED = {
    "search": Viewed(SearchView, _one_search, _search),
    "fit": Viewed(FitView, _fit, _titled(plot_fit)),
    "boundary": Viewed(BoundaryView, lambda fitting: view_boundary(fitting.result), _titled(plot_boundary)),
    "boundary_3d": Viewed(SpaceView, lambda fitting: view_space(fitting.result), _titled(plot_boundary_3d)),
}
OF_ROWS = ("confusion", "predicted", "residuals", "reliability", "decision_curve", "by")


def plot_names(run: Run) -> list[str]:
    """Those that a run of its task may have."""
    own = [*find_task(run.record.task).plots, "search", "importance", "learning_curve", "by"]
    return [*own, *(f"test_{plot}" for plot in own if plot in OF_ROWS)]


def _view(run: Run, plot: str) -> Any:
    def read(folder: RunFolder) -> Document | None:
        return VIEWED[plot].kind.read(path) if (path := folder.plots / f"{plot}.json").exists() else None

    return run.part(f"{plot}.json", VIEWED[plot].make, read)


def view_of(run: Run, kind: type[View]) -> View | None:
    (plot,) = (plot for plot, viewed in VIEWED.items() if viewed.kind is kind)
    with _dispensable(run, plot):
        return cast(View | None, _view(run, plot))
    return None


@contextmanager
def _dispensable(run: Run, plot: str) -> Iterator[None]:
    """A plot that cannot be drawn costs a report only that plot. A damaged file or a full disk is an error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) or (isinstance(error, UserError) and not run.fitting):
            raise
        warnings.warn(_failed(plot, error), stacklevel=2)


def _painter(run: Run, plot: str) -> Painter | None:
    """None if the run does not have what that plot needs."""
    record, name = run.record, run.record.dataset.name
    if plot == "search" and (parts := run.part("parts", lambda fitting: fitting.result.search.parts, lambda _: None)):
        return partial(plot_parts, dataset_name=name, parts=parts)
    if plot in VIEWED:
        return (lambda target: VIEWED[plot].paint(target, run, view)) if (view := _view(run, plot)) else None
    if plot == "importance" and (found := record.importance):
        return lambda target: plot_importance(target, name, found, run.held_out.metric)
    if plot == "learning_curve" and (curve := record.learning_curve):
        return lambda target: plot_learning_curve(target, name, curve, run.held_out.metric)
    rows = run.test if plot.startswith("test_") else run.held_out
    paint = _of_rows(run, rows).get(plot.removeprefix("test_")) if rows else None
    return paint and partial(paint, dataset_name=name, held_out=rows)


def _of_rows(run: Run, rows: HeldOut) -> dict[str, Callable[..., None]]:
    """Those that need only the predictions of the held-out rows, or of the test rows."""
    record, quantity = run.record, quantity_of(run)
    painters: dict[str, Callable[..., None]] = {
        "confusion": plot_confusion,
        "predicted": partial(plot_predicted, quantity=quantity),
        "residuals": partial(plot_residuals, quantity=quantity),
    }
    if record.probability:
        painters["reliability"] = plot_reliability
    if record.probability and len(record.dataset.classes) == 2:
        painters["decision_curve"] = partial(plot_decision_curve, threshold=record.threshold)
    for header in breakdown.divided_by(rows)[:1]:
        painters["by"] = partial(_plot_by, header=header, by=divider_name(header, record.dataset.roles))
    return painters


def _plot_by(target: Target, dataset_name: str, held_out: HeldOut, header: str, by: str) -> None:
    plot_subgroups(target, dataset_name, held_out, breakdown.subgroups(held_out, header), by)


def write_plots(folder: Path, run: Run) -> list[str]:
    """Returns a warning for each plot that failed: no picture is worth losing a finished study for."""
    folder.mkdir(exist_ok=True)
    remarks, data, features = [], run.record.dataset, run.model.layout.features
    named = features if len(features) <= 3 else []
    if run.record.importance:
        named = [one.feature for one in run.record.importance.top]
    if missing := fallbacks("".join([data.name, *(data.classes or [data.target or ""]), *named]))[1]:
        remarks.append(
            f"No installed font has {missing[:10]}, so the PNG plots show boxes there. Use the SVG plots, or install "
            "such a font (Noto covers most scripts) and run the study again."
        )
    for plot in plot_names(run):
        try:
            if plot in VIEWED and (view := _view(run, plot)):
                view.write(folder / f"{plot}.json", indent=None)
            if paint := _painter(run, plot):
                paint(folder / f"{plot}.png")
        except OSError:  # The disk's fault, which a second attempt may not meet.
            raise
        except Exception as error:
            remarks.append(_failed(plot, error))
    return remarks


def _failed(plot: str, error: Exception) -> str:
    return f"{plot}.png could not be drawn ({type(error).__name__}: {error}). The scores are unaffected."


def copy_pictures(run: Run, plot: str, path: Path) -> bool:
    """Whether the run's folder has that plot in every format."""
    pictures = [run.folder.plots / f"{plot}.{ending}" for ending in FORMATS] if run.folder else []
    if not pictures or not all(map(Path.exists, pictures)):
        return False
    for picture in pictures:
        with replacing(path.with_suffix(picture.suffix)) as file:
            file.write(picture.read_bytes())
    return True


def copy_plot(run: Run, plot: str, path: Path) -> bool:
    """Whether the run has it. It is written in every format."""
    if copy_pictures(run, plot, path):
        return True
    with _dispensable(run, plot):
        if paint := _painter(run, plot):
            paint(path)
            return True
    return False


def quantity_of(run: Run) -> str:
    data = run.record.dataset
    return describe_target(data.target, data.values.unit if data.values else None)


def figure_of(run: Run, plot: str) -> Figure:
    check_choice("The plot's name", plot, plot_names(run))
    if paint := _painter(run, plot):
        figures: list[Figure] = []
        paint(figures.append)
        return figures[0]
    if run.folder and (picture := run.folder.plots / f"{plot}.png").exists():
        return _showing(picture)
    if plot == "search" and run.record.final.members:
        raise UserError("An ensemble has no one best candidate, so no search plot. Its report lists the members.")
    raise _absent(plot)


def _showing(picture: Path) -> Figure:
    try:
        pixels, dpi = imread(picture), FORMATS["png"]["dpi"]
    except (OSError, SyntaxError, ValueError) as error:  # Pillow calls a wrong header a syntax error.
        raise damaged(picture, error, "Restore it.") from None
    figure = ShownFigure(figsize=(pixels.shape[1] / dpi, pixels.shape[0] / dpi))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(pixels)
    axes.set_axis_off()
    return figure


def _absent(plot: str) -> UserError:
    if plot == "boundary_3d":
        return UserError("boundary_3d is drawn only for a linear model of two classes and three numeric features.")
    needs = [*(["a test set"] if plot.startswith("test_") else []), *NEEDS.get(plot.removeprefix("test_"), [])]
    if needs:
        return UserError(f"This run has no {plot} plot, which needs {series(needs)}.")
    return UserError(f"This run has no {plot} plot. Its warnings say if it could not be drawn.")
