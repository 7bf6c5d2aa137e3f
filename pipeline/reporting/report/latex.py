"""The results table for a paper."""

from collections.abc import Sequence

from pipeline.reporting.report.contests import Contest, Entry
from pipeline.reporting.wording import printable
from pipeline.results.record import score_is_unreliable
from pipeline.selection.intervals import Estimate

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "×": r"$\times$"}
)


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def results_table(contests: Sequence[Contest]) -> str:
    compared = any(len(contest.entries) > 1 for contest in contests)
    flagged = any(score_is_unreliable(entry.record) for contest in contests for entry in contest.entries)
    remarks = " Verdicts compare each run with the recommended one." if compared else ""
    if flagged:
        remarks += " A dagger marks a score behind which a fit did not converge."
    lines = [
        "% Needs \\usepackage{booktabs}. Names beyond Latin letters need XeLaTeX or LuaLaTeX and a font that has them.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{Nested cross-validation, with approximate 95\% intervals.{remarks}}}",
        r"\begin{tabular}{lrrrl}",
        r"\toprule",
        rf"Run & Score & Interval & Support vectors & {'Verdict' if compared else ''} \\",
    ]
    for contest in contests:
        lines += [
            r"\midrule",
            rf"\multicolumn{{5}}{{l}}{{\textit{{{escape(f'{contest.title}: {contest.metric}')}}}}} \\",
        ]
        lines += [_row(entry, len(contest.entries) > 1) for entry in contest.ranked]
        if len(contest.entries) > 1:
            lines.append(" & ".join(["The choice among them", *_cells(contest.honest, contest.unreliable), "", r"\\"]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _row(entry: Entry, compared: bool) -> str:
    cells = [escape(entry.method), *_cells(entry.score, score_is_unreliable(entry.record))]
    return " & ".join([*cells, str(entry.record["final"]["n_support"]), entry.verdict * compared]) + r" \\"


def _cells(score: Estimate, unreliable: bool) -> list[str]:
    dagger = r"^\dagger" if unreliable else ""
    return [f"${score.mean:.3f}{dagger}$", f"$[{score.low:.3f}, {score.high:.3f}]$"]
