"""The plots of one run, from a study in memory or from its folder."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from matplotlib.figure import Figure
from matplotlib.image import imread

from pipeline.data.dataset import Dataset
from pipeline.errors import UserError
from pipeline.reporting.boundary import plot_boundary
from pipeline.reporting.boundary_3d import SeparatingPlane, plot_boundary_3d
from pipeline.reporting.boundary_view import BoundaryView, view_boundary
from pipeline.reporting.evidence_plots import plot_decision_curve, plot_learning_curve, plot_subgroups
from pipeline.reporting.fit import plot_fit
from pipeline.reporting.fit_view import FitView, view_fit
from pipeline.reporting.heat_map import ColourScale, SearchView, plot_search, view_search
from pipeline.reporting.held_out_plots import plot_confusion, plot_predicted, plot_reliability, plot_residuals
from pipeline.reporting.importance_plot import plot_importance
from pipeline.reporting.parts_plot import plot_parts
from pipeline.reporting.style import FORMATS, ShownFigure, Target, fallbacks
from pipeline.results.files import damaged
from pipeline.results.record import ImportanceFacts
from pipeline.results.stored_run import StoredRun
from pipeline.results.wording import describe_target, divider_name
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.selection.result import NestedResult
from pipeline.support.messages import series

View = TypeVar("View", BoundaryView, FitView, SearchView)
VIEW_FILES = {BoundaryView: "boundary.json", FitView: "fit.json", SearchView: "search.json"}
NEEDS = {
    "reliability": ["probability=True"],
    "decision_curve": ["two classes", "probability=True"],
    "by": ["groups or by="],
    "learning_curve": ["learning_curve=True"],
}
Painters = dict[str, Callable[[Target], None]]


class Risks(NamedTuple):
    calibrated: bool
    threshold: float | None


def _of_rows(name: str, rows: HeldOut | None, quantity: str, roles: Mapping[str, str], risks: Risks) -> Painters:
    """Those that need only the predictions of the held-out rows, or of the test rows."""
    if rows is None:
        return {}
    painters: dict[str, Callable[..., None]] = {"confusion": plot_confusion}
    if rows.prediction.truth.is_regression:
        painters = {"predicted": partial(plot_predicted, quantity=quantity)}
        painters["residuals"] = partial(plot_residuals, quantity=quantity)
    if risks.calibrated:
        painters["reliability"] = plot_reliability
    if risks.calibrated and len(rows.prediction.truth.classes) == 2:
        painters["decision_curve"] = partial(plot_decision_curve, threshold=risks.threshold)
    for header in breakdown.divided_by(rows)[:1]:
        painters["by"] = partial(_plot_by, header=header, by=divider_name(header, roles))
    prefix = "test_" if rows.external else ""
    return {prefix + plot: partial(paint, dataset_name=name, held_out=rows) for plot, paint in painters.items()}


def _plot_by(target: Target, dataset_name: str, held_out: HeldOut, header: str, by: str) -> None:
    plot_subgroups(target, dataset_name, held_out, breakdown.subgroups(held_out, header), by)


def _painters(dataset: Dataset, study: NestedResult, test: HeldOut | None, folder: Path | None) -> Painters:
    """With a folder, each view is stored there before it is drawn."""
    name, metric, model = dataset.name, study.held_out.metric, study.model
    quantity = describe_target(study.sample.layout.target, dataset.unit)

    def kept(view: View) -> View:
        if folder is not None:
            view.write(folder / VIEW_FILES[type(view)], indent=None)
        return view

    def search(target: Target) -> None:
        view = kept(view_search(study))
        plot_search(target, name, view, ColourScale.of([view], metric))

    painters: Painters = {"search": search}
    if parts := study.search.parts:
        painters["search"] = partial(plot_parts, dataset_name=name, parts=parts)
    for rows in (study.held_out, test):
        painters |= _of_rows(name, rows, quantity, dataset.roles, Risks(bool(model.calibration), model.threshold))
    if found := study.importance:
        painters["importance"] = lambda target: plot_importance(target, name, ImportanceFacts.of(found), metric)
    if study.learning_curve:
        painters["learning_curve"] = lambda target: plot_learning_curve(target, name, study.learning_curve, metric)
    if study.sample.is_regression:
        return painters | {"fit": lambda target: plot_fit(target, name, kept(view_fit(study, quantity)))}
    painters["boundary"] = lambda target: plot_boundary(target, name, kept(view_boundary(study)))
    if plane := SeparatingPlane.of(study):
        painters["boundary_3d"] = lambda target: plot_boundary_3d(target, name, study, plane)
    return painters


def write_plots(folder: Path, dataset: Dataset, study: NestedResult, test: HeldOut | None = None) -> list[str]:
    """Returns a warning for each plot that failed: no picture is worth losing a finished study for."""
    folder.mkdir(exist_ok=True)
    warnings, features = [], study.sample.layout.features
    target = [study.sample.layout.target or ""] if study.sample.is_regression else study.sample.names
    named = features if len(features) <= 3 else []
    if study.importance:
        named = [one.feature for one in ImportanceFacts.of(study.importance).top]
    if missing := fallbacks("".join([dataset.name, *target, *named]))[1]:
        warnings.append(
            f"No installed font has {missing[:10]}, so the PNG plots show boxes there. Use the SVG plots, or install "
            "such a font (Noto covers most scripts) and run the study again."
        )
    for name, paint in _painters(dataset, study, test, folder).items():
        try:
            paint(folder / f"{name}.png")
        except OSError:  # The disk's fault, which a second attempt may not meet.
            raise
        except Exception as error:
            warnings.append(
                f"{name}.png could not be drawn ({type(error).__name__}: {error}). The scores are unaffected."
            )
    return warnings


def stored_view(run: StoredRun, kind: type[View]) -> View | None:
    """None for a run of format 1, which has only pictures."""
    path = run.folder.plots / VIEW_FILES[kind]
    return kind.read(path) if path.exists() else None


def quantity_of(run: StoredRun) -> str:
    data = run.record.dataset
    return describe_target(data.target, data.values.unit if data.values else None)


def figure_of(plot: str, dataset: Dataset, study: NestedResult, test: HeldOut | None) -> Figure:
    figures: list[Figure] = []
    painters = _painters(dataset, study, test, None)
    if plot not in painters:
        raise _absent(plot)
    painters[plot](figures.append)
    return figures[0]


def stored_figure(plot: str, run: StoredRun) -> Figure:
    figures: list[Figure] = []
    record, name = run.record, run.record.dataset.name
    rows, risks = (
        run.test if plot.startswith("test_") else run.held_out,
        Risks(bool(record.probability), record.threshold),
    )
    if painter := _of_rows(name, rows, quantity_of(run), record.dataset.roles, risks).get(plot):
        painter(figures.append)
    elif plot == "learning_curve" and record.learning_curve:
        plot_learning_curve(figures.append, name, record.learning_curve, run.held_out.metric)
    elif plot == "importance" and run.record.importance:
        plot_importance(figures.append, name, run.record.importance, run.held_out.metric)
    elif plot == "fit" and (fit := stored_view(run, FitView)):
        plot_fit(figures.append, name, fit)
    elif plot == "boundary" and (boundary := stored_view(run, BoundaryView)):
        plot_boundary(figures.append, name, boundary)
    elif plot == "search" and (search := stored_view(run, SearchView)):
        plot_search(figures.append, name, search, ColourScale.of([search], run.held_out.metric))
    elif (picture := run.folder.plots / f"{plot}.png").exists():
        return _showing(picture)
    else:
        raise _absent(plot)
    return figures[0]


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
