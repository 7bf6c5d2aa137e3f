"""The plots of one run.

A run's folder holds no training rows. What is drawn from them or from a search is first reduced to a view: plain data,
which is saved beside the picture. Where an earlier version saved no view, the picture itself is shown.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from matplotlib.figure import Figure
from matplotlib.image import imread

from pipeline.comparison.names import method_names
from pipeline.errors import UserError, check_choice
from pipeline.reporting import style
from pipeline.reporting.boundary import plot_boundary
from pipeline.reporting.boundary_3d import SpaceView, plot_boundary_3d, view_space
from pipeline.reporting.boundary_view import BoundaryView, view_boundary
from pipeline.reporting.drawing import FORMATS, SCREEN_DPI, Drawing, ShownFigure
from pipeline.reporting.evidence_plots import plot_importance, plot_learning_curve
from pipeline.reporting.fit import plot_fit
from pipeline.reporting.fit_view import FitView, view_fit
from pipeline.reporting.heat_map import ColourScale, SearchView, plot_search, view_search
from pipeline.reporting.parts_plot import plot_parts
from pipeline.reporting.scored_rows import BY, ScoredRows
from pipeline.results.files import damaged, replacing
from pipeline.results.formats import Document
from pipeline.results.record import Fitting
from pipeline.results.run import Run
from pipeline.results.run_folder import RunFolder
from pipeline.results.wording import describe_target, shorten
from pipeline.support.messages import series
from pipeline.tasks import find_task

View = TypeVar("View", bound=Document)
NEEDS = {
    "reliability": ["probability=True"],
    "decision_curve": ["two classes", "probability=True"],
    "roc": ["a model that ranks the rows", "every class in most folds"],
    "by": ["groups or by="],
    "by_2": ["both groups and by="],
    "importance": ["importance=True"],
    "learning_curve": ["learning_curve=True"],
}


class Viewed(NamedTuple):
    """A plot that is drawn from a view."""

    kind: type[Document]
    make: Callable[[Fitting], Any]  # None where it has no meaning.
    draw: Callable[[Run, Any], Drawing]


def _search(run: Run, view: SearchView) -> Drawing:
    return plot_search(view, ColourScale.of([view], run.held_out.metric))


def _one_search(fitting: Fitting) -> SearchView | None:
    """Only a single winner has a place on a heat map."""
    result = fitting.result
    return None if result.search.parts or "members" in result.model.facts else view_search(result)


def _fit(fitting: Fitting) -> FitView:
    return view_fit(fitting.result, describe_target(fitting.result.sample.layout.target, fitting.dataset.unit))


VIEWED = {
    "search": Viewed(SearchView, _one_search, _search),
    "fit": Viewed(FitView, _fit, lambda _, view: plot_fit(view)),
    "boundary": Viewed(
        BoundaryView, lambda fitting: view_boundary(fitting.result), lambda _, view: plot_boundary(view)
    ),
    "boundary_3d": Viewed(
        SpaceView, lambda fitting: view_space(fitting.result), lambda _, view: plot_boundary_3d(view)
    ),
}


def _stored_plots(run: Run) -> list[str]:
    """Those that the folder of a run of its task may have."""
    own = find_task(run.record.task).plots
    return [
        *own,
        "search",
        "importance",
        "learning_curve",
        "by",
        *(f"test_{plot}" for plot in own if plot not in VIEWED),
    ]


def plot_names(run: Run) -> list[str]:
    further = [*find_task(run.record.task).report_plots, *BY]
    return list(dict.fromkeys([*_stored_plots(run), *further, *(f"test_{plot}" for plot in further)]))


def method_of(run: Run) -> str:
    """With the learner, which a sweep of one learner leaves unsaid."""
    (method,), record = method_names([run]), run.record
    return method if record.learner_title in method else f"{method} {record.account.noun.removesuffix('s')}"


def name_of(run: Run) -> str:
    """For its plots, which are seen apart from its folder."""
    return f"#{run.record.job} {shorten(method_of(run), 40)} on {shorten(run.record.dataset.name, 28)}"


def _view(run: Run, plot: str) -> Any:
    def read(folder: RunFolder) -> Document | None:
        return VIEWED[plot].kind.read(path) if (path := folder.plots / f"{plot}.json").exists() else None

    return run.part(f"{plot}.json", VIEWED[plot].make, read)


def view_of(run: Run, kind: type[View]) -> View | None:
    (plot,) = (plot for plot, viewed in VIEWED.items() if viewed.kind is kind)
    with dispensable(run, plot):
        return cast(View | None, _view(run, plot))
    return None


@contextmanager
def dispensable(run: Run, plot: str) -> Iterator[None]:
    """A plot that cannot be drawn costs a report only that plot. A damaged file or a full disk is an error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) or (isinstance(error, UserError) and not run.fitting):
            raise
        warnings.warn(_failed(plot, error), stacklevel=2)


def drawing_of(run: Run, plot: str) -> Drawing | None:
    """None if the run does not have what that plot needs."""
    record = run.record
    if plot not in plot_names(run):
        return None
    if plot == "search" and (parts := run.part("parts", lambda fitting: fitting.result.search.parts, lambda _: None)):
        return plot_parts(parts)
    if plot in VIEWED:
        return VIEWED[plot].draw(run, view) if (view := _view(run, plot)) else None
    if plot == "importance" and record.importance:
        return plot_importance(record.importance, run.held_out.metric)
    if plot == "learning_curve" and record.learning_curve:
        return plot_learning_curve(record.learning_curve, run.held_out.metric)
    rows = run.test if plot.startswith("test_") else run.held_out
    return ScoredRows.of(run, rows, method_of(run)).drawing(plot.removeprefix("test_")) if rows else None


def write_plots(folder: Path, run: Run) -> list[str]:
    """Returns a warning for each plot that failed: no picture is worth losing a finished study for."""
    folder.mkdir(exist_ok=True)
    remarks, data, features = [], run.record.dataset, run.model.layout.features
    named = features if len(features) <= 3 else []
    if run.record.importance:
        named = [one.feature for one in run.record.importance.top]
    if missing := style.fallbacks("".join([data.name, *(data.classes or [data.target or ""]), *named]))[1]:
        remarks.append(
            f"No installed font has {missing[:10]}, so the PNG plots show boxes there. Use the SVG plots, or install "
            "such a font (Noto covers most scripts) and run the study again."
        )
    for plot in _stored_plots(run):
        try:
            if plot in VIEWED and (view := _view(run, plot)):
                view.write(folder / f"{plot}.json", indent=None)
            if drawing := drawing_of(run, plot):
                drawing.save(folder / f"{plot}.png", name_of(run))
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
    imread(pictures[0])  # One that is no picture would stop the Word file.
    for picture in pictures:
        with replacing(path.with_suffix(picture.suffix)) as file:
            file.write(picture.read_bytes())
    return True


def figure_of(run: Run, plot: str) -> Figure:
    check_choice("The plot's name", plot, plot_names(run))
    if drawing := drawing_of(run, plot):
        return drawing.figure(name_of(run))
    if run.folder and (picture := run.folder.plots / f"{plot}.png").exists():
        return _showing(picture)
    if plot == "search" and run.record.final.members:
        raise UserError("An ensemble has no one best candidate, so no search plot. Its report lists the members.")
    raise _absent(plot)


def _showing(picture: Path) -> Figure:
    try:
        pixels, dpi = imread(picture), SCREEN_DPI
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
