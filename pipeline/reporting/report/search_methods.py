"""What the methods paragraph says of the learners: what they searched, and how they were fitted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pipeline.comparison.runs import Comparison, Entry
from pipeline.errors import listed
from pipeline.kernels.families import title_of
from pipeline.results.record import KernelGrid, Record
from pipeline.results.wording import SYMBOLS, capitalised
from pipeline.support.messages import counted, listing, series

MAX_NAMED = 8
SMOOTH = "the Brier score of their pooled decision values, mapped to probabilities by a fitted sigmoid"
SHARED = "the inner folds were the other outer folds{}, and those of the final selection were the outer folds {}"
RACED = (
    "after each inner fold, a candidate was dropped if its paired difference from the leader on the examples "
    "scored so far left it little chance to win (racing)"
)


def inner_folds(entry: Entry) -> int:
    cv = entry.run.config.cv
    return _outer_folds(entry.record) - 1 if cv.share_folds else cv.inner


def _outer_folds(record: Record) -> int:
    return sum(not fold.repeat for fold in record.folds)


def subject(entries: Sequence[Entry]) -> str:
    """The learners, with their verb. Those with a kernel come first."""
    records = sorted((entry.record for entry in entries), key=lambda record: not record.kernel_grid)
    names = list(dict.fromkeys(record.account.method or record.learner_title for record in records))
    return capitalised(f"{series(names)} {'were' if len(names) > 1 or records[0].account.plural else 'was'}")


def _by_noun(entries: Sequence[Entry]) -> tuple[dict[str, list[Entry]], list[Record]]:
    """The runs with a kernel, by what their fits are called, and the other runs."""
    machines = defaultdict(list)
    for entry in entries:
        if entry.record.kernel_grid:
            machines[entry.record.account.noun].append(entry)
    return machines, [entry.record for entry in entries if not entry.record.kernel_grid]


def fitting(entries: Sequence[Entry]) -> Iterator[str]:
    machines, others = _by_noun(entries)
    for noun, own in machines.items():
        alone, record = len(own) == len(entries), own[0].record
        yield from _solved(own, "" if alone else noun + ("' " if noun.endswith("s") else "'s "))
        if len(record.dataset.classes) > 2 and (clause := record.account.classes):
            yield capitalised(f"{clause}.") if alone else f"For the {noun}, {clause}."
    for one in others:
        if one.unconverged_fits:
            yield f"Of the {one.fits:,} fits of {one.learner_title}, {one.unconverged_fits:,} did not converge."


def _solved(entries: Sequence[Entry], whose: str) -> Iterator[str]:
    if not (ways := [way for entry in entries if (way := entry.record.account.solving)]):
        return
    solvers, tolerance = (
        series(list(dict.fromkeys(way.solver for way in ways))),
        max(way.tolerance or 0 for way in ways),
    )
    fits, failed = (sum(getattr(entry.record, key) for entry in entries) for key in ("fits", "unconverged_fits"))
    outcome = f"{failed:,} of {fits:,} fits did not reach it" if failed else f"all {fits:,} fits reached it"
    aim = f"a {next(iter(ways[0].certificate.values()))} of at most {tolerance:g}"
    yield f"The {whose}{ways[0].problems} were solved by {solvers} to {aim}; {outcome}."


def search(comparison: Comparison) -> Iterator[str]:
    entries, (machines, others) = comparison.entries, _by_noun(comparison.entries)
    record, inner = comparison.recommended.record, [inner_folds(entry) for entry in entries]
    groups, folds = record.design.groups, series(list(dict.fromkeys(map(str, inner))))
    may_be_fewer = record.pooled or (groups and groups < 2 * max(inner) + _outer_folds(record))
    up_to = "up to " if may_be_fewer and not all(entry.run.config.cv.share_folds for entry in entries) else ""
    metric = comparison.metric
    criterion = f"mean {metric.title}"
    if metric.in_target_units and metric.meaning:
        criterion = f"their average {metric.meaning} ({metric.title})"
    singles = [entry for entry in entries if not entry.record.final.members]  # An ensemble's account says how it chose.
    smooth = {one.run.config.search.criterion == "smooth" and metric.span is not None for one in singles}
    if any(smooth):
        criterion = SMOOTH if all(smooth) else f"{criterion} or, with the smooth criterion, by {SMOOTH}"
    is_one_grid = len(machines) == 1 and not others
    selected = _kernel_grid(entries) if is_one_grid else "the parameters"
    parts = {entry.record.account.part for entry in entries}
    how = f" in each {series(sorted(parts))}" if all(parts) else f" by {criterion}" if singles else ""
    yield f"Within each outer training set, {up_to}{folds} inner folds selected {selected}{how}."
    yield "The final model came from the same selection on all examples."
    which = (" of the same repeat", "of the first repeat") if record.folds[-1].repeat else ("", "themselves")
    yield from _of_those(entries, lambda entry: entry.run.config.cv.share_folds, SHARED.format(*which))
    yield from _of_those(entries, _has_raced, RACED)
    # One that several learners share comes after those of any of them alone.
    own = [sentence for entry in entries for sentence in entry.record.account.sentences]
    yield from reversed(dict.fromkeys(reversed(own)))
    if not is_one_grid and len(entries) > 1 and _same_footing(entries):
        yield "All learners had the same inner folds and the same encoded features."
    if not is_one_grid:
        yield from (f"For the {noun} they selected {_kernel_grid(runs)}." for noun, runs in machines.items())
    if scaled := [(entry, grid) for entry in entries for grid in entry.record.kernel_grid if grid.uses_prior]:
        prior = scaled[0][0].run.config.prior
        quantile = "median" if prior.quantile == 0.5 else f"{prior.quantile:g} quantile"
        measures = list(dict.fromkeys(f"{title}s" for _, grid in scaled for title in grid.distances))
        distances = measures[0] if len(measures) == 1 else "kernel's own distances"
        yield (
            f"Kernel widths followed the median heuristic: a scale is a multiple of the {quantile} of the {distances} "
            f"among up to {prior.sample_size:,} training examples."
        )
    if any(_gamma_from_data(entry.record) for entry in entries if entry.record.kernel_grid):
        yield (
            "Linear and polynomial kernels multiplied the dot product by γ = 1 / (mean squared norm of the training "
            "examples)."
        )
    yield from list(dict.fromkeys(map(_other_grid, others)))[:MAX_NAMED]


def _same_footing(entries: Sequence[Entry]) -> bool:
    runs = [(entry.record, entry.run.config.preprocess) for entry in entries]
    return len({(one.design.fingerprints["inner"], repr(steps), one.dataset.fingerprint) for one, steps in runs}) == 1


def _kernel_grid(entries: Sequence[Entry]) -> str:
    Cs = list(dict.fromkeys(_values(entry.run.config.search.C) for entry in entries))
    grids = list(dict.fromkeys(_kernel(grid) for entry in entries for grid in entry.record.kernel_grid))
    tubes = list(
        dict.fromkeys(_values(grid) for entry in entries if (grid := entry.run.config.search.epsilon) is not None)
    )
    epsilon = f", ε from {' or '.join(tubes[:MAX_NAMED])}" if tubes else ""
    costs = f"C from {' or '.join(Cs[:MAX_NAMED])}"
    if entries[0].record.final.members:
        return f"the members and their weights, with {costs} and these kernels ({at_most(grids)})"
    return f"{costs}{epsilon} and the kernel's parameters ({at_most(grids)})"


def _other_grid(record: Record) -> str:
    values = [
        f"{name} ∈ {_values(grid)}" if len(grid) > 1 else f"{name} = {grid[0]}" for name, grid in record.grid.items()
    ]
    settings = series(values) or "nothing to tune"
    if not record.method:
        return f"{capitalised(record.learner_title)} had {settings}."
    return f"For {record.learner_title}, the scikit-learn estimator was {record.method}, with {settings}."


def _gamma_from_data(record: Record) -> bool:
    return any(name.endswith("gamma") and name not in fit.candidate for fit in record.selections for name in fit.params)


def _kernel(grid: KernelGrid) -> str:
    if not grid.family.isidentifier() or grid.on_columns:  # Only the formula says it all.
        return grid.python
    values = ", ".join(f"{SYMBOLS.get(name, name)} ∈ {_values(value)}" for name, value in grid.params.items())
    return f"{'cosine-normalised ' if grid.normalised else ''}{title_of(grid.family)}: {values or 'none'}"


def at_most(items: list[str]) -> str:
    return "; ".join(items[:MAX_NAMED]) + (f"; and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else "")


def _values(grid: Any) -> str:
    return "{" + ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in listed(grid)) + "}"


def _has_raced(entry: Entry) -> bool:
    """A model's parts do not when it has probabilities."""
    return bool(entry.run.config.search.race) and not (entry.record.account.part and entry.record.probability)


def _of_those(entries: Sequence[Entry], applies: Callable[[Entry], object], text: str) -> Iterator[str]:
    names = [entry.method for entry in entries if applies(entry)]
    if len(names) == len(entries):
        yield capitalised(f"{text}.")
    elif names:
        yield f"In {counted(len(names), 'configuration')} ({listing(names, 4)}), {text}."
