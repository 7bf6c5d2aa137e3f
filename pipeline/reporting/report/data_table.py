"""The table of the data, by class and by site."""

from collections.abc import Iterator
from typing import Any

from pipeline.objects import VECTORS
from pipeline.reporting.report.blocks import Block, Details, Paragraph, Table
from pipeline.results.data_summary import ALL, CLASS, OTHER_LEVELS, TEST
from pipeline.results.run import Run
from pipeline.results.wording import divider_name
from pipeline.support.messages import significant

MAX_COLUMNS = 30
MAX_PARTS = 6  # Side by side, so that a table fits on a page.


def section(run: Run) -> Iterator[Block]:
    if (summary := run.table("data_summary")) is None:
        return
    summary = summary.astype(object).where(summary.notna(), "")
    kinds = [kind for kind in summary["divided_by"].unique() if kind not in (ALL, TEST)] or [ALL]
    tables = {kind: _table(summary, kind) for kind in kinds}
    data = run.record.dataset
    is_cut = data.kind == VECTORS and data.features > MAX_COLUMNS
    cut = f" These are the first {MAX_COLUMNS} of {data.features:,} columns." if is_cut else ""
    note = Paragraph(
        f"Numbers are given as mean (SD), and categories as count (share of those with a value).{cut}", "note"
    )
    for kind, table in tables.items():
        title = "The data" + ("" if kind == ALL else f" by {kind if kind == CLASS else divider_name(kind, data.roles)}")
        first, *parts = table.columns
        pieces = [[first, *parts[start : start + MAX_PARTS]] for start in range(0, len(parts), MAX_PARTS)]
        narrow = [[{name: row.get(name, "") for name in names} for row in table.rows] for names in pieces]
        yield Details(title, [*(Table(rows, caption=f"{title}.") for rows in narrow), note], for_paper=True)


def _table(summary: Any, kind: str) -> Table:
    columns = list(summary["column"].unique()[: MAX_COLUMNS + 1])
    rows: dict[tuple[int, int, str], dict[str, str]] = {(-1, 0, ""): {"Column": "Rows"}}
    lines = summary[summary["divided_by"].isin([ALL, kind, TEST]) & summary["column"].isin(columns)]
    incomplete = set(lines["column"][lines["missing"] != 0])
    for line in lines.to_dict("records"):
        # The space keeps a class called Column or All apart from those titles.
        title = {ALL: "All training rows", TEST: "External test set"}.get(line["divided_by"], f"{line['part']} ")
        name, level, size, missing = line["column"], line["level"], int(line["rows"]), int(line["missing"])
        if kind == CLASS and name == columns[0] and line["divided_by"] == CLASS:
            continue
        rows[-1, 0, ""][title] = f"{size:,}"
        cell = _share(int(line["count"]), size - missing) if level else _mean(line["mean"], line["sd"])
        rows.setdefault((columns.index(name), 0, level), {"Column": f"{name}: {level}" if level else name})[title] = (
            cell
        )
        if name in incomplete:
            rows.setdefault((columns.index(name), 1, ""), {"Column": f"{name}, missing"})[title] = _share(missing, size)
    for key in (key for key in rows if key[2] == OTHER_LEVELS):  # A part that has none has no line for them.
        rows[key] = {title: rows[key].get(title, "0 (0%)") for title in rows[-1, 0, ""]}
    return Table([rows[key] for key in sorted(rows, key=lambda key: key[:2])])


def _share(count: int, total: int) -> str:
    if 0 < 200 * count <= total:
        return f"{count:,} (< 1%)"
    return f"{count:,} ({count / total:.0%})" if total else "–"


def _mean(mean: float | str, sd: float | str) -> str:
    return "–" if mean == "" else significant(float(mean)) + (f" ({significant(float(sd))})" if sd != "" else "")
