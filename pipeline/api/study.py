"""A finished study in Python. It is saved, reported and tracked by the code that does so for the command line."""

import html
import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from pipeline.api.evaluation import Validation, validate
from pipeline.config import TrackingConfig
from pipeline.errors import UserError, check_choice, checked_flag, errors_worded
from pipeline.kernels.families import title_of
from pipeline.learners.model import Model
from pipeline.results import tables
from pipeline.results.breakdown import AtThreshold, Rates, SeparateTest
from pipeline.results.confounds import ConfoundFacts
from pipeline.results.outputs import OVERWRITE, Output, check_outside_runs, one_file_of
from pipeline.results.provenance import describe_files
from pipeline.results.record import Fold
from pipeline.results.run import Run, Source, load_run, read_sources
from pipeline.results.run_folder import RunFolder
from pipeline.results.sweep_folder import Manifest, PlannedJob, SweepFolder, new_name
from pipeline.results.wording import (
    describe_blocks,
    describe_coverage,
    describe_folds,
    describe_importance,
    describe_model,
    describe_own_input,
    describe_rates,
    describe_test,
    new_sites_command,
    scoring_notes,
)
from pipeline.selection import breakdown
from pipeline.selection.coverage import Coverage
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import as_keywords, listing
from pipeline.support.trust import Trusted
from pipeline.sweeps.datasets import data_paths

if TYPE_CHECKING:
    from pipeline.reporting.plots import Figure

PathName = str | os.PathLike[str]


@dataclass(eq=False, repr=False)
class Study:
    """The result of nested cross-validation, as `nested_cv` and `load_study` return it.

    Attributes
    ----------
    score : Estimate
        The score to report. It estimates the whole procedure that gave `model`.
    model : Model
        The final model: the same search, run once more on all rows.
    folds : list of Fold
        What each outer fold chose, and how well that did.
    warnings : list of str
        What to read before you trust the score.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = nested_cv(*load_wine(return_X_y=True), kernel="linear", repeats=1)
    >>> study.to_frame("folds")["n_test"].tolist()
    [36, 36, 36, 35, 35]
    >>> study.report("wine.html").name
    'wine.html'
    """

    _run: Run
    _digests: dict[str, str | None] = field(default_factory=dict)  # Of its data files as they were read, if known.
    _saved: RunFolder | None = None  # By the latest `save`.

    @property
    def model(self) -> Model:
        """The final model, with its preprocessing."""
        return self._run.model

    @cached_property
    def folds(self) -> list[Fold]:
        """The outer folds."""
        return self._run.folds

    @property
    def held_out(self) -> HeldOut:
        return self._run.held_out

    @property
    def metric(self) -> str:
        """The name of the metric that `score` is about."""
        return self._run.record.metric

    @property
    def score(self) -> Estimate:
        """The nested estimate: `mean`, and `low` and `high` of its approximate 95% interval."""
        return self._run.record.score

    @property
    def scores(self) -> dict[str, Estimate]:
        """Every metric that is defined on all outer folds."""
        return self._run.record.scores

    @property
    def baseline(self) -> float:
        """The score of always predicting the largest class, or the mean."""
        return self._run.record.baseline

    @property
    def family_wins(self) -> dict[str, int]:
        """In how many outer folds each kernel family was chosen."""
        return self._run.record.family_wins

    @property
    def unconverged_fits(self) -> int:
        """How many of all fits did not converge."""
        return self._run.record.unconverged_fits

    @property
    def warnings(self) -> list[str]:
        """What to read before you trust the score."""
        return self._run.record.warnings

    @property
    def p_value(self) -> float | None:
        """Of the permutation test, if it was run."""
        return None if (test := self._run.record.permutation) is None else test.p_value

    @property
    def test(self) -> SeparateTest | None:
        """All that was found on the test rows, as under `test` in result.json."""
        return self._run.record.test

    @property
    def failure(self) -> str | None:
        """If the control has failed, or the model did clearly worse on the test rows. Do not publish `score` then."""
        return self._run.record.failure

    @property
    def confounds(self) -> ConfoundFacts | None:
        """As in result.json: `alone`, `added` with its `verdict`, `within`, `errors` and `control`."""
        return self._run.record.confounds

    @property
    def coverage(self) -> Coverage | None:
        """How often the held-out rows' intervals or sets held the truth: `mean`, `low`, `high`, `width` and `parts`."""
        return self._run.record.coverage

    @property
    def rates(self) -> Rates | None:
        """With two classes: `sensitivity`, `specificity`, `ppv` and `npv`, each with `mean`, `low` and `high`."""
        return Rates.of(self.held_out)

    @property
    def operating_point(self) -> AtThreshold | None:
        """The final model's `threshold` with the `rates`, if an operating point was asked for."""
        return self._run.record.operating_point

    @property
    def calibration(self) -> dict[str, Estimate] | None:
        """With two classes and probabilities: the calibration "slope" and "intercept"."""
        return breakdown.calibration(self.held_out) or None if self._run.record.probability else None

    @property
    def importance(self) -> pd.DataFrame | None:
        """A line for each column, best first, if the study was run with `importance=True`."""
        return self._run.table("importance")

    @property
    def blocks(self) -> pd.DataFrame | None:
        """A line for each block: its weight and, with `score_blocks=True`, its score alone and what it adds."""
        margin = self._run.config.report.margin
        lines = [block.as_line(margin) for block in self._run.record.blocks]
        return pd.DataFrame(lines) if lines else None

    @property
    def stability(self) -> float | None:
        """With selection and `importance=True`: 1 if all outer folds chose the same columns, and near 0 by chance."""
        return None if (found := self._run.record.importance) is None else found.stability

    def to_frame(self, table: str = "folds") -> pd.DataFrame:
        """One of the study's tables.

        Parameters
        ----------
        table
            "scores" for each metric with its interval, "folds" for the outer folds, "candidates" for every search,
            "predictions" for the held-out rows, "by" for the scores of groups or subgroups, "within" for those within
            each level of the confounds, or "learning_curve".

        Returns
        -------
        DataFrame
        """
        check_choice("table", table, ("scores", "folds", "candidates", "predictions", "by", "within", "learning_curve"))
        record = self._run.record
        if table == "scores":
            return tables.scores(record.scores)
        if table == "within":
            if not (record.confounds and record.confounds.by):
                raise UserError("This study has no such table. Run it with a categorical column in confounds=.")
            return pd.DataFrame(level.as_line(one.column) for one in record.confounds.by for level in one.levels)
        if table in ("by", "learning_curve"):
            if not (found := getattr(record, table)):
                needed = "groups or by=" if table == "by" else "learning_curve=True"
                raise UserError(f"This study has no such table. Run it with {needed}.")
            return pd.DataFrame(map(asdict, found))
        if table == "candidates":
            return self._run.table("search")
        if table == "predictions":
            header, lines = tables.predictions(self.held_out, record)
            return pd.DataFrame(list(lines), columns=header)
        return pd.DataFrame(
            {"repeat": fold.repeat, "fold": fold.fold, "score": fold.score, "inner_score": fold.inner_score}
            | ({"name": fold.name} if fold.name else {})
            | ({"kernel": fold.kernel} if fold.kernel else {})
            | ({} if fold.n_support is None else {"n_support": fold.n_support})
            | {f"param_{name}": value for name, value in fold.params.items()}
            | {"n_train": fold.n_train, "n_test": fold.n_test, "converged": fold.converged}
            for fold in record.folds
        )

    def plot(self, name: str) -> "Figure":
        """One of the study's plots, or any figure of its report.

        Parameters
        ----------
        name
            For classes "boundary", "search", "roc" or "confusion"; with probabilities "reliability" and
            "decision_curve"; for a linear model of three features "boundary_3d". For regression "predicted",
            "residuals", "fit" or "search". If they were asked for, "importance", "learning_curve" and "by" ("by_2" for
            the groups, beside `by=`). With "test_" before it, a plot of held-out rows shows the external test set.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from pipeline.reporting.plots import figure_of

        return figure_of(self._run, name)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        target: str | None = None,
        labels: PathName | None = None,
        metric: str | None = None,
        positive: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        by: Any = None,
        row_id: Any = None,
        drop_classes: Any = None,
        missing: Any = None,
        not_missing: Any = None,
        test_overlap: str | None = None,
    ) -> Validation:
        """Score the final model on other labelled rows, as the `evaluate` command does.

        Rows and subjects that the study has seen are left out, and rows that are unlike its own get a warning.

        Parameters
        ----------
        X
            A file's path, what `read_data` returns, a DataFrame that holds the labels, or rows as `model` takes them.
        y
            The labels or the numbers, if `X` does not hold them.
        target
            The column that holds them. The default is that of the study's file.
        labels
            A separate file of a file's labels.
        metric
            What `score` is about. The default is the study's.
        positive
            With two classes and no threshold: another positive class than the study's.
        groups
            A column, or one value per row, such as the patient. Here and below, the default is the study's column.
        sample_weight
            A column, or one weight per row.
        by
            A column, or one value per row. The rows of each value are also scored separately.
        row_id
            A column, or one value per row, to copy into the table of predictions.
        drop_classes
            Labels whose rows are left out.
        missing
            Further markers of a missing value.
        not_missing
            Usual markers that are real values here.
        test_overlap
            "keep" says that all rows are new, even those that look like the study's rows or subjects.

        Returns
        -------
        Validation
            The scores with their intervals, beside the nested estimate.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> nested_cv(X[::2], y[::2], kernel="linear").evaluate(X[1::2], y[1::2]).rows
        89
        """
        return validate(self._run, X, y, locals())

    def save(self, output_dir: PathName = "outputs") -> Path:
        """Write the study as a new sweep of one run, with its report. Every command opens it.

        Parameters
        ----------
        output_dir
            The folder that holds the sweeps.

        Returns
        -------
        Path
            The run's folder.
        """
        from pipeline.reporting.report import write_report
        from pipeline.sweeps.job import Job, write_run

        folder, record = Path(output_dir).expanduser().resolve(), self._run.record
        check_outside_runs(folder)
        path, data = folder / "sweeps" / new_name(), record.dataset.name
        config = replace(self._run.config, output_dir=str(folder), tracking=TrackingConfig())
        job = PlannedJob.of(0, Job.of(0, config, {}).facets | {"dataset": data}, config, record.dataset.findings)
        files = {
            name: file.model_copy(update={"sha256": self._digests.get(name)})
            for name, file in describe_files(data_paths(config.dataset).values(), path).items()
        }
        origin = record.origin.with_git_of(Path.cwd())
        manifest = Manifest(id=path.name, origin=origin, experiment=data[:250], launcher=None, files=files, jobs=[job])
        folder.mkdir(parents=True, exist_ok=True)
        saved, run = SweepFolder.create(path, manifest).run(0), self._run
        if run.folder and not run.fitting:  # Its model may not open here, and its pictures may have no views.
            shutil.copytree(run.folder.path, saved.path, ignore=shutil.ignore_patterns("result.json"))
            saved.finish(run.noting(job=0, mlflow_run_id=None).record)
        else:
            saved.begin(run.config)
            write_run(run.noting(origin=origin), saved, time.perf_counter() - record.seconds["study"])
        write_report(read_sources([path]), path)
        self._saved = saved
        if run.fitting:  # A loaded study goes on reading from its own folder, which may outlast the copy.
            self._run = replace(run, folder=saved, place=saved.path.name)
        return saved.path

    def report(self, path: PathName = "report.html", *, overwrite: bool = False) -> Path:
        """Write the report.

        Parameters
        ----------
        path
            A name that ends in .html or .docx gives one file. Any other is a folder, which gets both, and also
            Markdown, CSV and LaTeX.
        overwrite
            Whether to replace files other than an earlier report that is unchanged.

        Returns
        -------
        Path
            That file, or the folder's HTML file.
        """
        return write_report_of([self], path, None, overwrite)

    def track(
        self,
        output_dir: PathName = "outputs",
        *,
        uri: str | None = None,
        experiment: str | None = None,
        rows: bool = False,
    ) -> str:
        """Upload the study to MLflow.

        Parameters
        ----------
        output_dir
            Where it is saved first, if it has no folder yet.
        uri
            The MLflow store. The default is `MLFLOW_TRACKING_URI`, or else a SQLite file in the output folder.
        experiment
            The MLflow experiment. The default is the data's name.
        rows
            Whether a remote store gets the files with a line per row, the ids of subjects and the model too.

        Returns
        -------
        str
            The id of its MLflow run.
        """
        from pipeline.tracking import set_mlflow_defaults

        set_mlflow_defaults()
        from pipeline.sweeps.publishing import tracked_id, upload
        from pipeline.tracking.store import open_store, tracking_uri

        saved = self._saved or self._run.folder
        run = saved.path if saved and SweepFolder.around(saved) else self.save(output_dir)
        sweep = SweepFolder(run.parent)
        store = open_store(sweep.output_dir, tracking_uri(uri))
        upload(sweep, store, experiment, checked_flag("rows", rows), partial(print, file=sys.stderr))
        return tracked_id(RunFolder(run))

    def _facts(self) -> dict[str, str]:
        record, held_out = self._run.record, self.held_out
        score, data, shown = record.score, record.dataset, record.shown
        target = held_out.task.words.summary.format(classes=len(data.classes))
        mark = " (unreliable: a refit did not converge)" if record.unreliable else ""
        named = record.final.kernel is not None and len(record.family_wins) == 1
        subject = f"{title_of(str(record.final.kernel))} {record.learner_title}" if named else record.learner_title
        title = ("nested " if self.failure else "") + held_out.metric.title
        facts = {
            "FAILED": self.failure or "",
            "CONFOUNDED": record.confounding or "",
            title: f"{shown(score.mean)}, 95% interval {shown(score.low)} to {shown(score.high)}{mark}",
            "baseline": f"{shown(record.baseline)}, by {held_out.task.baseline_rule}",
            "scoring": " ".join(scoring_notes(record, self._run.config)),
            "permutation p": "" if self.p_value is None else f"{self.p_value:.3g}",
            "on the test set": describe_test(record),
            "rates": describe_rates(self.rates, data.positive, record.threshold) if self.rates else "",
            "coverage": describe_coverage(record, "held-out rows"),
            "data": f"{data.name}: {data.rows:,} rows, {target}, {describe_folds(record)}",
            "left out": listing([*data.exclusions, *(f"{name} ({why})" for name, why in data.left_out.items())]),
            "found": " ".join(data.findings.values()),
            "input": describe_own_input(record) or "",
            "final model": f"{subject}: {describe_model(record)}",
            "confounds": " ".join(record.confounds.findings(held_out.metric)) if record.confounds else "",
            "for new sites": new_sites_command(record) or "",
            "blocks": describe_blocks(record, self._run.config.report.margin),
            "importance": describe_importance(record.importance) if record.importance else "",
        }
        return {title: text for title, text in facts.items() if text}

    def __repr__(self) -> str:
        facts = self._facts() | ({"warnings": f"{len(self.warnings)}; see .warnings"} if self.warnings else {})
        width = max(map(len, facts))
        return "\n".join(["Study", *(f"  {title:{width}}  {text}" for title, text in facts.items())])

    def _repr_html_(self) -> str:
        facts = self._facts()
        rows, left = (
            [*facts.items(), *(("warning", text) for text in self.warnings if text not in facts.values())],
            'style="text-align: left"',
        )
        lines = (
            f"<tr><th {left}>{html.escape(title)}</th><td {left}>{html.escape(text)}</td></tr>" for title, text in rows
        )
        return f"<table>{''.join(lines)}</table>"


def write_report_of(studies: Sequence[Study], path: PathName, margin: float | None, overwrite: bool) -> Path:
    from pipeline.reporting.report import AUTHOR, export_report, write_report

    target = Path(path).expanduser()
    form = one_file_of(target)
    with TemporaryDirectory() as scratch, errors_worded(as_keywords({OVERWRITE.key: "overwrite"})):
        sources = [_as_source(study._run, f"#{number}") for number, study in enumerate(studies)]
        if form is None:
            return export_report(sources, target, margin, overwrite=overwrite, same_rows=True).files[0]
        write_report(sources, Path(scratch), margin, same_rows=True)
        Output.file(target, AUTHOR, overwrite).take({target.resolve().name: Path(scratch, form)})
    return target


def _as_source(run: Run, tag: str) -> Source:
    if run.folder and not run.folder.finished:  # It has been deleted.
        run = replace(run, place=None)
    if run.fitting:
        run = run.noting(origin=run.record.origin.with_git_of(Path.cwd()))
    return Source(tag, run.folder.path if run.folder else Path(), run.record.origin, [replace(run, tag=tag)], [])


def load_study(run_folder: PathName, trusted: Trusted = ()) -> Study:
    """Open a finished run, whether Python or the command line made it.

    Parameters
    ----------
    run_folder
        The run's folder, such as outputs/sweeps/SWEEP/RUN.
    trusted
        What its model may import, as for `load_model`.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = nested_cv(*load_wine(return_X_y=True), kernel="linear")
    >>> load_study(study.save("outputs")).score == study.score
    True
    """
    return Study(replace(load_run(Path(run_folder)), trusted=trusted))
