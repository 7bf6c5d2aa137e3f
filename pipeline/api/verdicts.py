"""Studies on the same folds, compared from Python."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pipeline.api.study import PathName, Study, write_report_of
from pipeline.comparison.pairing import labels_mark
from pipeline.comparison.runs import Comparison, find_comparisons
from pipeline.errors import UserError, check_choice, checked_number
from pipeline.results.run import Run
from pipeline.selection.intervals import Estimate

if TYPE_CHECKING:
    from pipeline.reporting.plots import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts:
    """What `compare` returns."""

    _studies: Sequence[Study]
    _comparison: Comparison

    @property
    def recommended(self) -> Study:
        """The one whose inner folds scored best on all rows. Outer scores play no part in that."""
        return self._studies[self._comparison.entries.index(self._comparison.recommended)]

    @property
    def score(self) -> Estimate:
        """The score to publish: that of trying all of these and taking the winner."""
        return self._comparison.honest

    @property
    def failure(self) -> str | None:
        """If the recommended study has failed its control or validation, how. `score` is then not one to publish."""
        return self._comparison.failure

    def to_frame(self) -> pd.DataFrame:
        """One row per study, the recommended one first. The index is its position among the arguments of `compare`."""
        comparison, lines = self._comparison, {}
        for entry in comparison.ranked:
            line = {"name": entry.method, "verdict": entry.outcome, "score": entry.score.mean}
            line |= {"score_low": entry.score.low, "score_high": entry.score.high, "inner_score": entry.inner_score}
            if found := entry.difference:
                line |= {"difference": found.mean, "difference_error": found.error, "p": found.p}
                line |= {"p_adjusted": found.adjusted_p, "p_equivalent": found.chance_within(comparison.margin)}
            lines[comparison.entries.index(entry)] = line
        return pd.DataFrame.from_dict(lines, orient="index")

    def plot(self, name: str) -> "Figure":
        """A figure of the report that shows several studies.

        Parameters
        ----------
        name
            "forest" or "searches"; for classes "roc" and "boundaries"; for regression "fits".

        Returns
        -------
        matplotlib.figure.Figure
        """
        from pipeline.reporting.report.gallery import shared_drawings

        drawings = shared_drawings(self._comparison)
        check_choice("The plot's name", name, list(drawings))
        return drawings[name].figure(self._comparison.title)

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
        return write_report_of(self._studies, path, self._comparison.margin, overwrite)

    def _headline(self) -> str:
        comparison, score, shown = self._comparison, self.score, self._comparison.metric.shown
        if self.failure:
            return f"{comparison.recommended.name} scored best during tuning. {self.failure}"
        mark = " It is unreliable, because a model's fit did not converge." if comparison.unreliable else ""
        mark += f" {confounding}" if (confounding := comparison.recommended.record.confounding) else ""
        return (
            f"Use {comparison.recommended.name}. The {comparison.metric.title} to publish is {shown(score.mean)} (95% "
            f"interval {shown(score.low)} to {shown(score.high)}), which allows for the choice among these.{mark}"
        )

    def _shown(self) -> pd.DataFrame:
        frame, scores = self.to_frame(), ["score", "score_low", "score_high", "difference"]
        frame[scores] = frame[scores].map(self._comparison.metric.shown, na_action="ignore")
        return frame[["name", "verdict", *scores, "p_adjusted"]]

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self._shown().to_string(float_format='{:.3f}'.format, na_rep='')}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._headline())}</p>{self._shown().to_html(float_format='{:.3f}'.format, na_rep='')}"


def compare(*studies: Study, margin: float | None = None) -> Verdicts:
    """Test whether studies of the same rows differ, and find the score of choosing among them.

    Parameters
    ----------
    *studies
        Two or more, with the same rows, labels, outer folds and metric. Their columns may differ.
    margin
        The difference in score that does not matter. The default is 0.01, or for the RMSE and MAE 1% of the target's
        standard deviation.

    Returns
    -------
    Verdicts
        The recommended study, the score to publish, and a verdict on each other study.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(200, noise=0.1, factor=0.5, random_state=0)
    >>> verdicts = compare(nested_cv(X, y), nested_cv(X, y, kernel="linear"))
    >>> verdicts.to_frame()["verdict"].tolist()
    ['recommended', 'worse']
    """
    if len(studies) < 2 or not all(isinstance(study, Study) for study in studies):
        raise UserError("compare takes two or more studies, each as an argument of its own.")
    runs = [replace(study._run, tag=f"#{number}") for number, study in enumerate(studies)]
    comparisons = find_comparisons(runs, None if margin is None else checked_number("margin", margin), same_rows=True)
    if len(comparisons) > 1:
        first, other = (comparison.entries[0].run for comparison in comparisons[:2])
        raise UserError(f"Studies {first.tag} and {other.tag} cannot be paired, because {_mismatch(first, other)}")
    return Verdicts(studies, comparisons[0])


def _mismatch(first: Run, other: Run) -> str:
    a, b = first.record, other.record
    if bool(a.leak) != bool(b.leak):
        return f"the score of {(first if a.leak else other).tag} is not valid. {a.leak or b.leak}"
    if labels_mark(first) != labels_mark(other):
        return "their rows, labels, weights or groups differ."
    if a.metric != b.metric:
        return f"one is scored by {a.metric} and the other by {b.metric}. Give both the same metric=."
    if a.design.fingerprints["outer"] != b.design.fingerprints["outer"] or a.pooled != b.pooled:
        return "their outer folds differ. Give both the same outer=, repeats= and random_state=."
    return "their positive classes differ. Give both the same positive=."
