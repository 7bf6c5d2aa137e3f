"""A methods paragraph for a paper, from what the runs recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pipeline.comparison.runs import Comparison, Entry
from pipeline.comparison.statistics import ALPHA
from pipeline.config import Config, PreprocessConfig
from pipeline.errors import listed
from pipeline.reporting.report import evidence_methods, search_methods
from pipeline.reporting.report.blocks import Block, Heading, Paragraph
from pipeline.reporting.report.results import MAX_DETAILED
from pipeline.results.record import DataFacts, KernelGrid, Record
from pipeline.results.wording import SYMBOLS, kernel_title
from pipeline.steps.grid import clauses, explanations
from pipeline.support.messages import counted, listing, series
from pipeline.tasks.imbalance import describe_imbalance

SOLVERS = {"smo": "sequential minimal optimisation", "osqp": "OSQP", "cvxpy": "cvxpy"}
SVM, SVR = "soft-margin support vector machines", "ε-support vector regression"
LOCAL = "local support vector machines"
SMOOTH = "the Brier score of their pooled decision values, mapped to probabilities by a fitted sigmoid"
MAX_NAMED = 8


def section(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    if comparisons:
        yield Heading(2, "Methods")
    for comparison in comparisons[:MAX_DETAILED]:
        if len(comparisons) > 1:
            yield Heading(3, comparison.title)
        yield Paragraph(" ".join(_sentences(comparison)))


def _sentences(comparison: Comparison) -> Iterator[str]:
    entry, several = comparison.recommended, len(comparison.entries) > 1
    record, config = entry.record, entry.run.config
    svms = [one for one in comparison.entries if one.record.solver]
    others = [one.record for one in comparison.entries if one not in svms]
    titles = [LOCAL if one.record.is_local else SVR if record.is_regression else SVM for one in svms]
    learners = list(dict.fromkeys([*titles, *(one.learner_title for one in others)]))
    verb = "were" if learners in ([SVM], [LOCAL]) or len(learners) > 1 else "was"
    yield _capitalised(f"{series(learners)} {verb} evaluated on {_data(record)} by nested cross-validation.")
    yield from _exclusions(record.dataset)
    yield from record.dataset.findings.values()
    if isinstance(config.dataset.positive, list):
        yield f"The labels were merged into the classes {series([repr(name) for name in record.dataset.classes])}."
    yield from filter(None, [describe_imbalance(record.dataset.classes, record.dataset.class_counts, config)])
    if comparison.columns_differ:
        yield "The configurations had the same examples but different columns; those described are the chosen one's."
    yield evidence_methods.folds(record, config, [part.seed for part in comparison.parts] or [config.seed])
    if several:
        named = _at_most([one.method for one in comparison.entries])
        yield f"On identical outer folds, {len(comparison.entries)} configurations were compared ({named})."
    yield from _search(comparison, svms, others)
    varied = len({repr([one.run.config.preprocess, one.run.config.model]) for one in comparison.entries}) > 1
    yield from _preparation(record, config, varied)
    yield from _other_steps(comparison)
    if svms:
        yield _fitting(svms, ("SVR's " if record.is_regression else "SVMs' ") if others else "")
    if svms and len(record.dataset.classes) > 2:
        yield f"{'For the SVMs, classes' if others else 'Classes'} were separated one against one."
    for one in others:
        if one.unconverged_fits:
            yield f"Of the {one.fits:,} fits of {one.learner_title}, {one.unconverged_fits:,} did not converge."
    yield from _inference(comparison)
    yield from _importance(record)
    yield from evidence_methods.sentences(record, config)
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


def _capitalised(text: str) -> str:
    return text if text.startswith("ε") else text[0].upper() + text[1:]


def _search(comparison: Comparison, svms: list[Entry], others: list[Record]) -> Iterator[str]:
    record, inner = comparison.recommended.record, [search_methods.inner_folds(entry) for entry in comparison.entries]
    groups, folds = record.design.groups, series(list(dict.fromkeys(map(str, inner))))
    at_most = "up to " if record.pooled or (groups and groups < 2 * max(inner) + len(record.folds)) else ""
    metric = comparison.metric
    criterion = f"mean {metric.title}"
    if metric.in_target_units and metric.meaning:
        criterion = f"their average {metric.meaning} ({metric.title})"
    smooth = {one.run.config.search.criterion == "smooth" and metric.span is not None for one in comparison.entries}
    if any(smooth):
        criterion = SMOOTH if all(smooth) else f"{criterion} or, with the smooth criterion, by {SMOOTH}"
    selected = "the parameters" if others else _svm_grid(svms)
    if all(entry.record.is_local for entry in comparison.entries):
        yield f"Within each outer training set, {at_most}{folds} inner folds selected {selected} in each cell."
    else:
        yield f"Within each outer training set, {at_most}{folds} inner folds selected {selected} by {criterion}."
    yield "The final model came from the same selection on all examples."
    yield from search_methods.sentences(comparison.entries)
    if record.is_regression and svms:
        yield (
            "For each SVR fit, the target was standardised on the training examples, so C and ε apply to that scale. "
            "Predictions and errors are in the target's own units."
        )
    if others and len(comparison.entries) > 1 and _same_footing(comparison.entries):
        yield "All learners had the same inner folds and the same encoded features."
    if svms and others:
        yield f"For the {'SVR' if record.is_regression else 'SVMs'} they selected {_svm_grid(svms)}."
    if scaled := [entry for entry in svms if any(grid.uses_prior for grid in entry.record.kernel_grid)]:
        prior = scaled[0].run.config.prior
        quantile = "median" if prior.quantile == 0.5 else f"{prior.quantile:g} quantile"
        yield (
            f"Kernel widths followed the median heuristic: a scale is a multiple of the {quantile} of the distances "
            f"among up to {prior.sample_size:,} training examples."
        )
    if any(_gamma_from_data(entry.record) for entry in svms):
        yield (
            "Linear and polynomial kernels multiplied the dot product by γ = 1 / (mean squared norm of the training "
            "examples)."
        )
    yield from list(dict.fromkeys(map(_other_grid, others)))[:MAX_NAMED]


def _same_footing(entries: Sequence[Entry]) -> bool:
    return (
        len(
            {
                (
                    one.record.design.fingerprints["inner"],
                    repr(one.run.config.preprocess),
                    one.record.dataset.fingerprint,
                )
                for one in entries
            }
        )
        == 1
    )


def _svm_grid(svms: list[Entry]) -> str:
    Cs = list(dict.fromkeys(_values(entry.run.config.search.C) for entry in svms))
    grids = list(dict.fromkeys(_kernel(grid) for entry in svms for grid in entry.record.kernel_grid))
    tubes = list(
        dict.fromkeys(_values(grid) for entry in svms if (grid := entry.run.config.search.epsilon) is not None)
    )
    epsilon = f", ε from {' or '.join(tubes[:MAX_NAMED])}" if tubes else ""
    return f"C from {' or '.join(Cs[:MAX_NAMED])}{epsilon} and the kernel's parameters ({_at_most(grids)})"


def _other_grid(record: Record) -> str:
    values = [
        f"{name} ∈ {_values(grid)}" if len(grid) > 1 else f"{name} = {grid[0]}" for name, grid in record.grid.items()
    ]
    settings = series(values) or "nothing to tune"
    if not record.method:
        return f"{_capitalised(record.learner_title)} had {settings}."
    return f"For {record.learner_title}, the scikit-learn estimator was {record.method}, with {settings}."


def _gamma_from_data(record: Record) -> bool:
    return any(name.endswith("gamma") and name not in fit.candidate for fit in record.selections for name in fit.params)


def _kernel(grid: KernelGrid) -> str:
    if not grid.family.isidentifier() or grid.on_columns:  # Only the formula says it all.
        return grid.python
    values = ", ".join(f"{SYMBOLS.get(name, name)} ∈ {_values(value)}" for name, value in grid.params.items())
    return f"{'cosine-normalised ' if grid.normalised else ''}{kernel_title(grid.family)}: {values or 'none'}"


def _at_most(items: list[str]) -> str:
    return "; ".join(items[:MAX_NAMED]) + (f"; and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else "")


def _values(grid: Any) -> str:
    return "{" + ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in listed(grid)) + "}"


def _preparation(record: Record, config: Config, varied: bool) -> Iterator[str]:
    data, model, steps = record.dataset, config.model, []
    if data.kind in ("vectors", "sets"):
        if data.missing_values and not record.as_given:
            steps.append(f"missing numbers ({data.missing_values:,}) were replaced by medians")
        if data.categorical and not record.as_given:
            steps.append("categories were one-hot encoded")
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
        yield _capitalised(text)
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
    for steps, method in list(said.items())[1:MAX_NAMED]:
        yield f"In another configuration ({method}), {steps}."
    yield from explanations([entry.run.config.preprocess for entry in comparison.entries])


def _steps(record: Record, config: PreprocessConfig) -> list[str]:
    first, *later = clauses(replace(config, function=record.transformer))
    return [record.as_given or first, *later]


def _importance(record: Record) -> Iterator[str]:
    if found := record.importance:
        yield (
            f"A column's importance was the mean loss of score when it was permuted among each outer fold's test "
            f"examples ({found.shuffles} times), with the corrected variance and no adjustment for multiplicity."
        )
    if found and found.stability is not None:
        yield "The stability of the selection across outer folds is the index of Nogueira, Sechidis and Brown."


def _fitting(entries: Sequence[Entry], whose: str) -> str:
    names = (str(entry.record.solver) for entry in entries)
    solvers = series(list(dict.fromkeys(SOLVERS.get(name, name) for name in names)))
    tolerance = max(entry.run.config.solver.tol or 0 for entry in entries)
    fits, failed = (sum(getattr(entry.record, key) for entry in entries) for key in ("fits", "unconverged_fits"))
    outcome = f"{failed:,} of {fits:,} fits did not reach it" if failed else f"all {fits:,} fits reached it"
    return f"The {whose}dual problems were solved by {solvers} to a KKT violation of at most {tolerance:g}; {outcome}."


def _inference(comparison: Comparison) -> Iterator[str]:
    record = comparison.recommended.record
    held_out = comparison.recommended.run.held_out
    words = held_out.task.words
    scored = "taken over all held-out predictions" if held_out.scores_rows_together else "averaged over the outer folds"
    yield from filter(None, [words.scoring.format(scored=scored)])
    yield evidence_methods.intervals(held_out)
    if len(comparison.entries) > 1:
        yield (
            "The reported score takes, in each outer fold, the configuration with the best inner score. Configurations "
            f"were compared by two-sided paired t-tests with that variance (or, if larger, that of their "
            f"{words.paired}), at the {ALPHA} level after Holm's adjustment over all pairs, and called "
            f"equivalent if their difference lay within ±{comparison.margin:g} with a probability of at least "
            f"{1 - ALPHA}."
        )
    if comparison.parts:
        yield f"The seeds' folds were pooled as repeats, and the final model is that of seed {comparison.seed}."
    if comparison.permutation_p is not None and record.permutation:
        draws = counted(len(comparison.permuted_scores), "permutation")
        shuffled = f"{held_out.task.target.noun}s"
        yield f"The whole procedure was repeated on {draws} of the {shuffled} {record.permutation.scheme}."
