"""The results for other programs: a LaTeX table for a paper, and summary.csv with the numbers unrounded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting.report.numbers import WHOLE_SWEEP
from pipeline.results.breakdown import SeparateTest
from pipeline.results.files import write_csv
from pipeline.results.record import Record, shared_fact
from pipeline.results.run import Unfinished
from pipeline.results.wording import describe_choice, printable
from pipeline.selection.intervals import Estimate
from pipeline.tasks import find_metric
from pipeline.tasks.task import Metric

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "×": r"$\times$"}
    | {"²": "$^2$"}
)
SVM_COLUMNS = ("kernel", "solver", "n_support")
COLUMNS = (
    *("run", "name", "status", "group", "dataset", "kernel", "solver", "metric"),
    *("score", "score_low", "score_high", "inner_score", "test_score", "baseline", "honest_score", "permutation_p"),
    *("verdict", "difference", "difference_error", "p", "p_adjusted", "p_equivalent"),
    *("choice", "n_support", "seconds", "unconverged_fits", "folder", "error", "learner"),
    *("test_low", "test_high", "validation_failed"),
)


def escape_latex(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def latex_table(comparisons: Sequence[Comparison]) -> str:
    compared = any(len(comparison.entries) > 1 for comparison in comparisons)
    flagged = any(entry.record.unreliable for comparison in comparisons for entry in comparison.entries)
    remarks = " Verdicts compare each run with the recommended one." if compared else ""
    if flagged:
        remarks += " A dagger marks a score that rests on an unconverged fit."
    with_support = shared_fact([record for comparison in comparisons for record in comparison.records], "n_support")
    tests = [record.test for comparison in comparisons for record in comparison.records if record.test]
    if tests:
        remarks += " External is the final model's score on the external test set."
    if any(test.failed for test in tests):
        remarks += " An asterisk marks a failed validation: the model did clearly worse there than in the study."
    if any(comparison.recommended.record.leak for comparison in comparisons):
        remarks += " Scores under a failed control are not valid: shuffled features beat chance too."
    titles = ["Run", "Held out", "Interval", *(["External", "Interval"] if tests else [])]
    titles += [*(["Support vectors"] if with_support else []), "Verdict" if compared else ""]
    lines = [
        "% Needs \\usepackage{booktabs}. Names beyond Latin letters need XeLaTeX or LuaLaTeX and a font that has them.",
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}" if tests else r"\centering\small",
        rf"\caption{{Nested cross-validation, with approximate 95\% intervals.{remarks}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(titles) - 2)}l}}",
        r"\toprule",
        _latex_row(titles),
    ]
    for comparison in comparisons:
        heading, several = escape_latex(f"{comparison.title}: {comparison.metric.title}"), len(comparison.entries) > 1
        lines += [r"\midrule", rf"\multicolumn{{{len(titles)}}}{{l}}{{\textit{{{heading}}}}} \\"]
        for entry in comparison.ranked:
            cells = [escape_latex(entry.method), *_cells(entry.score, entry.record.unreliable, comparison.metric)]
            cells += _test_cells(entry.record, comparison.metric) if tests else []
            cells += [str(entry.record.final.facts["n_support"])] if with_support else []
            lines.append(_latex_row([*cells, entry.outcome if several else ""]))
        if several:
            cells = [WHOLE_SWEEP, *_cells(comparison.honest, comparison.unreliable, comparison.metric)]
            lines.append(_latex_row(cells + [""] * (len(titles) - len(cells))))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def latex_evaluation(data: str, test: SeparateTest, nested: Mapping[str, Estimate]) -> str:
    subject = f"{escape_latex(data)} ({test.rows:,} rows)"
    failure = " The model did clearly worse there than in the study." if test.failed else ""
    lines = [
        "% Needs \\usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{The model on {subject}, with approximate 95\% intervals.{failure}}}",
        rf"\begin{{tabular}}{{lrr{'rr' if nested else ''}}}",
        r"\toprule",
        _latex_row(["Metric", "External", "Interval", *(["Held out", "Interval"] if nested else [])]),
        r"\midrule",
    ]
    for name, estimate in test.estimates.items():
        metric = find_metric(name)
        cells = [escape_latex(metric.title), *_cells(estimate, False, metric)]
        if nested:
            cells += _cells(nested[name], False, metric) if name in nested else ["", ""]
        lines.append(_latex_row(cells))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cells(score: Estimate, unreliable: bool, metric: Metric) -> list[str]:
    mean, low, high = (_as_math(metric.shown(value)) for value in (score.mean, score.low, score.high))
    dagger = r"^\dagger" if unreliable else ""
    return [f"${mean}{dagger}$", f"$[{low}, {high}]$"]


def _test_cells(record: Record, metric: Metric) -> list[str]:
    if record.test is None or record.test.score is None:
        return ["", ""]
    mark, estimate = "^*" if record.test.failed else "", record.test.estimates.get(metric.name)
    return [
        f"${_as_math(metric.shown(record.test.score))}{mark}$",
        _cells(estimate, False, metric)[1] if estimate else "",
    ]


def _as_math(number: str) -> str:
    digits, _, exponent = number.replace(",", "{,}").partition("e")
    return rf"{{{digits} \times 10^{{{int(exponent)}}}}}" if exponent else digits


def write_summary(path: Path, comparisons: Sequence[Comparison], unfinished: Sequence[Unfinished]) -> None:
    lines = [_line(entry, comparison) for comparison in comparisons for entry in comparison.ranked]
    lines += [
        {
            "run": job.tag.lstrip("#"),
            "name": job.name,
            "status": "failed" if job.reason else "unfinished",
            "error": job.reason,
        }
        for job in unfinished
    ]
    without_svm = bool(comparisons) and not any(line.get("kernel") for line in lines)
    columns = [column for column in COLUMNS if not (without_svm and column in SVM_COLUMNS)]
    write_csv(path, columns, ([line.get(column) for column in columns] for line in lines))


def _line(entry: Entry, comparison: Comparison) -> dict[str, Any]:
    record, found = entry.record, entry.difference
    line = {
        key: getattr(record, key) for key in ("learner", "kernel", "solver", "metric", "baseline", "unconverged_fits")
    } | {
        "run": entry.run.tag.lstrip("#"),
        "name": entry.method,
        "status": "unconverged" if record.unreliable else "finished",
        "group": comparison.title,
        "dataset": record.dataset.name,
        "score": entry.score.mean,
        "score_low": entry.score.low,
        "score_high": entry.score.high,
        "inner_score": entry.inner_score,
        "test_score": record.test and record.test.score,
        "test_low": record.test and record.test.low,
        "test_high": record.test and record.test.high,
        "validation_failed": bool(record.test.failed) if record.test and record.test.estimates else None,
        "honest_score": None if comparison.failure else comparison.honest.mean,
        "permutation_p": record.permutation and record.permutation.p_value,
        "verdict": entry.outcome,
        "choice": describe_choice(record, record.final),
        "n_support": record.final.facts.get("n_support"),
        "seconds": record.seconds["study"],
        "folder": entry.run.place,
    }
    if found is not None:
        line |= {
            "difference": found.mean,
            "difference_error": found.error,
            "p": found.p,
            "p_adjusted": found.adjusted_p,
        }
        line["p_equivalent"] = found.chance_within(comparison.margin)
    return line
