"""The methods section of a paper, from what the runs recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.comparison.runs import Comparison
from pipeline.comparison.statistics import ALPHA
from pipeline.config import Config, PreprocessConfig
from pipeline.reporting.plots import method_of
from pipeline.reporting.report import confounds, data_blocks, evidence_methods, search_methods, sureness
from pipeline.reporting.report.blocks import Block, Heading, Paragraph
from pipeline.reporting.report.results import MAX_DETAILED
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.results.record import DataFacts, Record
from pipeline.results.wording import capitalised, describe_model, external_name
from pipeline.selection.held_out import HeldOut
from pipeline.steps.grid import clauses, explanations
from pipeline.support.messages import counted, listing, series
from pipeline.tasks.class_defaults import describe_imbalance


def section(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    if comparisons:
        yield Heading(2, "Methods")
    for comparison in comparisons[:MAX_DETAILED]:
        if len(comparisons) > 1:
            yield Heading(3, comparison.title)
        yield from (Paragraph(" ".join(part(comparison))) for part in (_design, _models, _statistics))


def _design(comparison: Comparison) -> Iterator[str]:
    entry, several = comparison.recommended, len(comparison.entries) > 1
    record, config = entry.record, entry.run.config
    yield f"{search_methods.subject(comparison.entries)} evaluated on {_data(record)} by nested cross-validation."
    yield from _exclusions(record.dataset)
    yield from record.dataset.findings.values()
    if isinstance(config.dataset.positive, list):
        yield f"The labels were merged into the classes {series([repr(name) for name in record.dataset.classes])}."
    yield from filter(None, [describe_imbalance(record.dataset.classes, record.dataset.class_counts, config)])
    if comparison.columns_differ:
        yield "The configurations had the same examples but different columns; those described are the chosen one's."
    yield evidence_methods.folds(record, config, [part.seed for part in comparison.parts] or [config.seed])
    if several:
        named = search_methods.at_most([one.method for one in comparison.entries])
        yield f"On identical outer folds, {len(comparison.entries)} configurations were compared ({named})."


def _models(comparison: Comparison) -> Iterator[str]:
    entry = comparison.recommended
    record, config = entry.record, entry.run.config
    yield from search_methods.search(comparison)
    varied = len({repr([one.run.config.preprocess, one.run.config.model]) for one in comparison.entries}) > 1
    yield from _preparation(record, config, varied)
    yield from _other_steps(comparison)
    yield from data_blocks.sentences(record, config)
    yield from search_methods.fitting(comparison.entries)
    yield from evidence_methods.threshold(record, config)
    chosen = (
        "The chosen configuration had the best inner score on all examples. It"
        if len(comparison.entries) > 1
        else "The final model"
    )
    method = method_of(entry.run)
    method += "" if entry.method in method else f" ({entry.method})"
    support = f" and {counted(count, 'support vector')}" if (count := record.final.facts.get("n_support")) else ""
    yield f"{chosen} was {method}, with {describe_model(record)}{support}."


def _statistics(comparison: Comparison) -> Iterator[str]:
    run, record = comparison.recommended.run, comparison.recommended.record
    yield from _inference(comparison)
    yield from evidence_methods.measures(ScoredRows.of(run, run.held_out, ""))
    yield from confounds.sentences(record)
    yield from sureness.sentences(record)
    yield from _importance(record)
    if record.learning_curve:
        yield "For the learning curve, the whole selection was repeated on parts of each outer training set."
    if record.test:
        yield from evidence_methods.external(record.test, external_name(run.config), True)
    versions = record.versions
    yield (
        f"The analysis used kernelsweep {versions['kernelsweep']} with Python {versions['python']} and scikit-learn "
        f"{versions['scikit-learn']}."
    )


def _data(record: Record) -> str:
    data = record.dataset
    noun = data.kind if data.kind in ("strings", "graphs", "sets") else "examples"
    features = f", {counted(data.features, 'feature')}" if data.kind in ("vectors", "sets") else ""
    name = data.name if data.name == "data" else f"{data.name} data"
    classes = f", {len(data.classes)} classes" if data.classes else ""
    return f"the {name} ({data.rows:,} {noun}{features}{classes})"


def _exclusions(data: DataFacts) -> Iterator[str]:
    named = data.target is not None and data.kind != "graphs"
    if data.values:
        yield f"The target{f', column {data.target!r},' if named else ''} ranged from {data.values}."
    elif named:
        yield f"The label was column {data.target!r}."
    if columns := [f"{name} ({reason})" for name, reason in data.left_out.items()]:
        yield f"These columns were not used: {listing(columns)}."
    for rows in data.exclusions:
        yield f"The analysis left out {rows}."


def _preparation(record: Record, config: Config, varied: bool) -> Iterator[str]:
    data, model, steps = record.dataset, config.model, []
    if data.kind in ("vectors", "sets"):
        if data.missing_values and not record.as_given:
            steps.append(f"missing numbers ({data.missing_values:,}) were replaced by medians")
        if data.categorical and not record.as_given:
            steps.append("categories were one-hot encoded (a missing one as a category of its own)")
        steps += _steps(record, config.preprocess)
    if model.class_weight is not None:
        weights = model.class_weight
        steps.append(
            "classes were weighted inversely to their frequency"
            if weights == "balanced"
            else f"classes were weighted by {weights}"
        )
    if model.probability:
        steps.append("probabilities were calibrated by Platt's method on inner held-out predictions")
    if steps:
        subject = "In the chosen configuration, " if varied else ""
        text = f"{subject}{series(steps)}. Each of these steps was fitted to the training examples alone."
        yield capitalised(text)
    if model.probability and model.class_weight is not None:
        yield (
            "The calibration did not use the class weights, so the probabilities describe the classes as they occur."
            if record.unweighted_calibration
            else "The calibration used the class weights, so the probabilities describe the reweighted classes."
        )
    if record.design.weighted:
        yield "The examples' weights applied to fitting and to scoring."
    if data.kind == "gram":
        yield "The kernel matrix was computed beforehand, on all examples."


def _other_steps(comparison: Comparison) -> Iterator[str]:
    """Each configuration has a part in the reported score, so each one's steps are named."""
    if comparison.recommended.record.dataset.kind not in ("vectors", "sets"):
        return
    said: dict[str, str] = {}
    for entry in comparison.ranked:
        said.setdefault(series(_steps(entry.record, entry.run.config.preprocess)), entry.method)
    for steps, method in list(said.items())[1 : search_methods.MAX_NAMED]:
        yield f"In another configuration ({method}), {steps}."
    yield from explanations([entry.run.config.preprocess for entry in comparison.entries])


def _steps(record: Record, config: PreprocessConfig) -> list[str]:
    first, *later = clauses(replace(config, function=record.transformer))
    return [record.as_given or first, *later]


def _importance(record: Record) -> Iterator[str]:
    if found := record.importance:
        yield (
            f"A column's importance was the mean loss of score when it was permuted among each outer fold's held-out "
            f"examples ({found.shuffles} times), with the corrected variance and no adjustment for multiplicity."
        )
    if found and found.stability is not None:
        yield "The stability of the selection across outer folds is the index of Nogueira, Sechidis and Brown."


def _paired_variance(held_out: HeldOut) -> str:
    if held_out.whole_repeats < 2:
        return "that variance"
    return (
        "the corrected variance of Nadeau and Bengio or, where it gave a wider interval, the variance among the "
        f"examples plus {held_out.task.among_repeats_of_difference:g} × that among the repeats"
    )


def _inference(comparison: Comparison) -> Iterator[str]:
    record = comparison.recommended.record
    held_out = comparison.recommended.run.held_out
    words = held_out.task.words
    scored = "taken over all held-out predictions" if held_out.scores_rows_together else "averaged over the outer folds"
    whose = "" if record.dataset.classes else " of the training examples"
    yield f"Scores were {scored}, and the baseline predicted {words.baseline}{whose}."
    yield evidence_methods.intervals(held_out)
    if len(comparison.entries) > 1:
        yield (
            "The reported score takes, in each outer fold, the configuration with the best inner score. Configurations "
            f"were compared by two-sided paired t-tests with {_paired_variance(held_out)} (or, if larger, that of "
            f"their {words.paired}), at the {ALPHA} level after Holm's adjustment over all pairs, and called "
            f"equivalent if their difference lay within ±{comparison.margin:g} with a probability of at least "
            f"{1 - ALPHA}."
        )
    if comparison.parts:
        yield f"The seeds' folds were pooled as repeats, and the final model is that of seed {comparison.seed}."
    if comparison.permutation_p is not None and record.permutation:
        draws = counted(len(comparison.permuted_scores), "permutation")
        shuffled = f"{held_out.task.target.noun}s"
        yield f"The whole procedure was repeated on {draws} of the {shuffled} {record.permutation.scheme}."
