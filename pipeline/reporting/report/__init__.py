"""A sweep's report, made from its runs alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.comparison.runs import Comparison, find_comparisons
from pipeline.comparison.seeds import pool_seeds
from pipeline.reporting.report import across, diagnostics, methods, origin, results, verdict
from pipeline.reporting.report.blocks import Block, Code, Details
from pipeline.reporting.report.exports import latex_table, write_summary
from pipeline.reporting.report.gallery import FOLDER
from pipeline.reporting.report.render import as_excerpt, write_pages
from pipeline.reporting.report.word import set_aside_if_edited
from pipeline.results import without_rows
from pipeline.results.files import write_text
from pipeline.results.outputs import Output
from pipeline.results.run import Source, data_files
from pipeline.results.sweep_folder import REPORT_FILES

AUTHOR = "an earlier report"


@dataclass(frozen=True)
class Report:
    files: list[Path]  # report.html comes first.
    comparisons: list[Comparison]  # With seeds pooled.
    verdict: str  # Its first section, as Markdown.
    notes: list[str]

    @property
    def headlines(self) -> list[str]:
        """For the terminal."""
        return [*verdict.headlines(self.comparisons), *self.notes]

    @property
    def recommended(self) -> list[Path]:
        return [folder.path for comparison in self.comparisons if (folder := comparison.recommended.run.folder)]


def write_report(
    sources: Sequence[Source],
    folder: Path,
    margin: float | None = None,
    *,
    same_rows: bool = False,
    with_rows: bool = True,
) -> Report:
    """`margin` replaces the runs' own `report.margin`. `same_rows` is as for `find_comparisons`."""
    if not with_rows:
        sources = list(map(without_rows.source, sources))
    by_seed = find_comparisons([run for source in sources for run in source.runs], margin, same_rows=same_rows)
    comparisons, unfinished = pool_seeds(by_seed), [job for source in sources for job in source.unfinished]
    figures, table = folder / FOLDER, latex_table(comparisons)
    figures.mkdir(parents=True, exist_ok=True)
    opening = list(verdict.section(comparisons, unfinished))
    blocks: list[Block] = [
        *opening,
        *diagnostics.unfinished_section(unfinished),
        *diagnostics.warnings_section(by_seed, opening),
        *across.section(comparisons, figures),
        *results.sections(comparisons, figures),
        *methods.section(comparisons),
        *diagnostics.solver_section(by_seed),
        *([Details("The results table as LaTeX (also in results.tex)", [Code(table)])] if comparisons else []),
        *origin.section(sources, by_seed),
    ]
    files = [folder / name for name in REPORT_FILES]
    notes = set_aside_if_edited(folder / "report.docx")
    write_pages(folder, verdict.title(comparisons), blocks, with_rows=with_rows)
    write_summary(files[2], by_seed, unfinished)
    write_text(files[3], table)
    return Report(files, comparisons, as_excerpt(opening[1:]), notes)


def export_report(
    sources: Sequence[Source], folder: Path, margin: float | None, *, overwrite: bool, same_rows: bool = False
) -> Report:
    """Into a folder that the user has named, and that may hold files of their own."""
    inputs = [path for source in sources for run in source.runs for path in data_files(run.config, run.folder)]
    output = Output.within(folder, AUTHOR, overwrite, inputs)
    output.check(name for name in REPORT_FILES if name != FOLDER)
    with TemporaryDirectory() as draft:
        report = write_report(sources, Path(draft), margin, same_rows=same_rows)
        output.take_all(Path(draft))
    return replace(report, files=[folder / name for name in REPORT_FILES])
