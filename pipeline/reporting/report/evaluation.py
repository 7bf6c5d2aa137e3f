"""The report of `evaluate`: one model on one labelled file."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.learners.model import Model
from pipeline.reporting.plots import quantity_of
from pipeline.reporting.report import numbers, validation
from pipeline.reporting.report.blocks import Block, Code, Heading, Paragraph, Picture, Table, Tile, Tiles
from pipeline.reporting.report.evidence import ScoredRows
from pipeline.reporting.report.exports import latex_evaluation
from pipeline.reporting.report.gallery import FOLDER
from pipeline.reporting.report.render import write_pages
from pipeline.reporting.report.verdict import test_tile
from pipeline.results.breakdown import Rates, SeparateTest
from pipeline.results.evaluation import Evaluation
from pipeline.results.files import write_text
from pipeline.results.run import Run
from pipeline.results.wording import describe_rates, describe_target
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate


def write_evaluation_report(
    folder: Path,
    evaluation: Evaluation,
    found: SeparateTest,
    test: HeldOut,
    nested: Mapping[str, Estimate],
    model: Model,
    run: Run | None,
    roles: Mapping[str, str],
    *,
    with_rows: bool,
) -> None:
    agrees = model.diagnostics.converged and not found.doubt(test.metric.name, nested)
    figures, name = folder / FOLDER, Path(evaluation.data).name
    figures.mkdir(exist_ok=True)

    def draw(picture: str, description: str, paint: Callable[..., None], *arguments: Any) -> Picture:
        paint(figures / f"{picture}.png", *arguments)
        return Picture(picture, description)

    evidence = ScoredRows(test, name, roles, bool(model.calibration), model.threshold, draw)
    quantity = quantity_of(run) if run else describe_target(None, None)
    versions = ", ".join(f"{package} {version}" for package, version in evaluation.versions.items())
    facts = {"Model": evaluation.model, "Data": evaluation.data, "Fingerprint": found.fingerprint, "Versions": versions}
    blocks: list[Block] = [
        Heading(2, "Verdict"),
        *_verdict(evaluation, found, test, found.failure(nested), agrees),
        *_rates_in_the_study(evaluation, run),
        Heading(2, "External validation"),
        *validation.blocks(evidence, found, nested, run.held_out if run else None, quantity),
        Heading(2, "Provenance"),
        Code(evaluation.command),
        Table([{"What": what, "Value": value} for what, value in facts.items()]),
    ]
    write_pages(folder, f"Evaluation on {name}", blocks, with_rows=with_rows)
    write_text(folder / "results.tex", latex_evaluation(name, found, nested))


def _verdict(
    evaluation: Evaluation, found: SeparateTest, test: HeldOut, failure: str | None, agrees: bool
) -> Iterator[Block]:
    metric, nested = test.metric, evaluation.nested
    if failure:
        yield Paragraph(failure, "alarm")
    tiles = [test_tile(found, metric)]
    if nested:
        detail = f"{metric.title}, approximate 95% interval {numbers.interval(nested, metric)}"
        tiles.append(Tile("Nested estimate", numbers.score(nested.mean, metric), detail))
    yield Tiles(tiles)
    yield from (Paragraph(warning, "caution") for warning in evaluation.warnings if warning != failure)
    yield from map(Paragraph, evaluation.notes)
    if nested and agrees and not failure:
        yield Paragraph("The score on these rows is not clearly worse than the study's nested estimate. Report both.")
    if found.rates:
        threshold = found.operating_point.threshold if found.operating_point else None
        yield Paragraph("On these rows. " + describe_rates(found.rates, evaluation.positive, threshold))


def _rates_in_the_study(evaluation: Evaluation, run: Run | None) -> Iterator[Block]:
    is_comparable = run and evaluation.rates and run.record.dataset.positive == evaluation.positive
    if run and is_comparable and (rates := Rates.of(run.held_out)):
        yield Paragraph(
            "On the study's held-out rows. " + describe_rates(rates, evaluation.positive, run.record.threshold)
        )
