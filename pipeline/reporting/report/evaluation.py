"""The report of `evaluate`: one model on one labelled file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.kernels.families import title_of
from pipeline.learners.learner import learners
from pipeline.learners.model import Model
from pipeline.objects import VECTORS
from pipeline.reporting.plots import method_of
from pipeline.reporting.report import evidence, evidence_methods, numbers, scores
from pipeline.reporting.report.blocks import Block, Code, Details, Heading, Paragraph, Table, Tile, Tiles
from pipeline.reporting.report.exports import latex_evaluation
from pipeline.reporting.report.gallery import FOLDER, Gallery
from pipeline.reporting.report.render import write_pages
from pipeline.reporting.report.verdict import test_tile
from pipeline.reporting.scored_rows import ScoredRows, quantity_of
from pipeline.results.breakdown import SeparateTest
from pipeline.results.evaluation import Evaluation
from pipeline.results.files import write_text
from pipeline.results.run import Run
from pipeline.results.wording import describe_model, describe_params, describe_rates, describe_target
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import counted, listing

WHOSE = "The model"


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
    (figures := folder / FOLDER).mkdir(exist_ok=True)
    name, quantity = Path(evaluation.data).name, quantity_of(run) if run else describe_target(None, None)
    scored = ScoredRows(test, WHOSE, roles, bool(model.calibration), model.threshold, quantity)
    columns = [scores.Column(replace(scored, whose="the final model"), f"External, {name}", found.estimates)]
    if run and nested and run.record.dataset.positive == evaluation.positive:
        columns.append(scores.Column(ScoredRows.of(run, run.held_out, "its study"), "Held-out rows", nested))
    versions = ", ".join(f"{package} {version}" for package, version in evaluation.versions.items())
    facts = {"Model": evaluation.model, "Data": evaluation.data, "Fingerprint": found.fingerprint, "Versions": versions}
    blocks: list[Block] = [
        Heading(2, "Verdict"),
        *_verdict(evaluation, found, test, nested, model.diagnostics.converged),
        Heading(2, WHOSE),
        Paragraph(" ".join(_about(model, run))),
        *scores.section(columns),
        Heading(2, f"External validation on {name}"),
        *evidence.Evidence(scored, name, Gallery(figures)).blocks(found),
        *evidence.shifts(found, name),
        Heading(2, "Methods"),
        Paragraph(
            " ".join([*evidence_methods.external(found, name, bool(nested)), *evidence_methods.measures(scored)])
        ),
        Heading(2, "Provenance"),
        Code(evaluation.command),
        Details("Files and versions", [Table([{"What": what, "Value": value} for what, value in facts.items()])]),
    ]
    write_pages(folder, f"Evaluation on {name}", blocks, with_rows=with_rows)
    write_text(folder / "results.tex", latex_evaluation(name, found, nested))


def _verdict(
    evaluation: Evaluation, found: SeparateTest, test: HeldOut, nested: Mapping[str, Estimate], converged: bool
) -> Iterator[Block]:
    metric, own, failure = test.metric, evaluation.nested, found.failure(nested)
    if failure:
        yield Paragraph(failure, "alarm")
    tiles = [test_tile(found, metric, Path(evaluation.data).name)]
    if own:
        detail = (
            f"{metric.title} on its study's held-out rows, approximate 95% interval {numbers.interval(own, metric)}"
        )
        tiles.append(Tile("Nested estimate", numbers.score(own.mean, metric), detail))
    yield Tiles(tiles)
    yield from (Paragraph(warning, "caution") for warning in evaluation.warnings if warning != failure)
    yield from map(Paragraph, evaluation.notes)
    if own and converged and not failure and not found.doubt(metric.name, nested):
        yield Paragraph(
            "The score on these rows is not clearly worse than the model's nested estimate. Report it beside the "
            "score to publish, which is in the report of the model's sweep."
        )
    if found.rates:
        threshold = found.operating_point.threshold if found.operating_point else None
        yield Paragraph("On these rows. " + describe_rates(found.rates, evaluation.positive, threshold))


def _about(model: Model, run: Run | None) -> Iterator[str]:
    """A model from `save_model` has no run, and knows less about its training."""
    if run:
        data = run.record.dataset
        yield f"It is the final model of {method_of(run)}, with {describe_model(run.record)}."
        yield f"It was trained on {data.rows:,} rows of {data.name}."
    else:
        family = f" with the {title_of(model.kernel.family)} kernel" if hasattr(model, "kernel") else ""
        title = learners()[model.learner].title if model.learner in learners() else model.learner
        yield f"Its learner is {title if isinstance(title, str) else model.learner}{family}."
        yield from [f"Its parameters are {describe_params(model.params)}."] if model.params else []
        yield from [f"It was trained on {int(model.profile.rows):,} rows."] if model.profile else []
    target = f"one of the classes {listing(list(map(str, model.classes)), 8)}" if len(model.classes) else "a number"
    inputs = counted(len(model.layout.required), "column") if model.layout.kind == VECTORS else model.layout.kind
    yield f"It predicts {target} from {inputs}."
    if count := model.facts.get("n_support"):
        yield f"It has {counted(count, 'support vector')}."
    if model.threshold is not None:
        yield f"It predicts the positive class from a probability of {model.threshold:.3g}."
