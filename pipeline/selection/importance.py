"""Which columns matter: what shuffling each costs on the outer test rows, and what the models say of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.learners.shuffling import shuffled_outputs
from pipeline.objects import VECTORS, TableRows
from pipeline.objects.collection import dense
from pipeline.selection.intervals import Estimate, corrected_standard_error
from pipeline.selection.resampling import Resampling, Split
from pipeline.steps.chain import Chain
from pipeline.steps.relevance import Weighted
from pipeline.steps.step import NEEDS_DENSE, stays_sparse
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting
from pipeline.tasks.task import UPPER_TAIL, Metric, Prediction, Task

SHUFFLES = 5
IN_MODEL = "in_final_model"
KEY = Setting("report.importance", True)


def check_possible(sample: Sample, resampling: Resampling) -> None:
    if sample.layout.kind != VECTORS:
        raise UserError(KEY, " shuffles the columns of a table, and this data is not one.")
    if stays_sparse(sample) and not sample.layout.objects:
        raise UserError(KEY, NEEDS_DENSE)
    if resampling.pools:
        raise _too_few("group")


def check_folds(sample: Sample, outer: Sequence[Split]) -> None:
    if len(outer) < 2:
        raise UserError(KEY, " takes its intervals from several outer folds, and there is only one.")
    for split in outer:
        if not split.scored:
            raise UserError(KEY, " needs a score in every outer fold, and one lacks a class. Score by accuracy.")
        rows = split.test[sample.row_weights[split.test] > 0]
        if len(rows if sample.groups is None else np.unique(sample.groups[rows])) < 2:
            raise _too_few("row" if sample.groups is None else "group")


def _too_few(unit: str) -> UserError:
    fewer = Message("a small ", Setting("cv.outer"), ", with ", Setting("cv.scheme", "stratified"))
    return UserError(
        KEY,
        f" exchanges a column's values among the {unit}s of a test fold, which cannot be done when one {unit} is left "
        f"out. Give each test fold at least two {unit}s, by ",
        Either(fewer, "a small number of outer folds"),
        ".",
    )


def donors_of(rows: Sample, rng: np.random.Generator) -> Indices:
    """For each row, the one whose value it takes. Its own value, or its own group's, would hide part of the loss."""
    if rows.groups is None:
        order, donors = rng.permutation(len(rows)), np.empty(len(rows), np.int64)
        donors[order] = np.roll(order, 1)
        return donors
    _, groups, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
    # In the order of the groups, the other groups' rows follow the end of a row's own, and wrap round.
    places = sizes.cumsum()[groups] + rng.integers(len(rows) - sizes[groups])
    return np.asarray(np.argsort(groups, kind="stable")[places % len(rows)])


def shuffle_columns(model: Model, held_out: Sample, task: Task, metric: Metric, seed: Sequence[int]) -> dict[str, Any]:
    """One fold's part, as lists with an entry per column, and then one per block.

    `losses` is how much worse the score gets, `moves` how far the model's outputs move, and `used` whether the steps
    keep the column at all.
    """
    held_out = held_out.take(held_out.row_weights.nonzero()[0])
    (apart, later), rng, given = model.steps.split(), np.random.default_rng(seed), model.layout.given
    if isinstance(held_out.X, TableRows):
        features: Any = held_out.X
        places = [[at] for at, column in enumerate(given) if not column.withheld]
    elif model.layout.objects:  # A text or a molecule is shuffled whole, before the steps.
        features, later = held_out.X, model.steps
        places = [[at] if apart.columns.places(at) else [] for at in model.layout.columns.features.tolist()]
    else:
        features = dense(apart.transform(held_out.X))
        places = _places(apart)
    by_name = dict(zip(_names(model.layout), places, strict=True))
    places += [[at for name in names for at in by_name.get(name, ())] for names in _blocks(model.layout).values()]
    used = [column for column, own in enumerate(places) if own]
    donors = np.concatenate([donors_of(held_out, rng) for _ in range(SHUFFLES)])
    before = np.hstack(list(model.in_blocks(held_out.X)))
    truth = task.prediction(held_out.labels_only(), model.predictions(before), model.class_decisions(before))
    score, losses, moves = metric.compute(truth), np.zeros(len(places)), np.zeros(len(places))
    shuffled = shuffled_outputs(model.predictor, later, features, [places[column] for column in used], donors)
    for column, outputs in zip(used, shuffled, strict=True):
        changes = metric.sign * (score - np.array(_scores(model, outputs, truth, metric, score)))
        losses[column] = 0.0 if abs(changes.mean()) <= 1000 * metric.tie(score) else changes.mean()
        moves[column] = np.abs(outputs - np.tile(before, SHUFFLES)).mean()
    return {"losses": losses.tolist(), "moves": moves.tolist(), "used": [bool(own) for own in places]}


def _blocks(layout: Layout) -> dict[str, list[str]]:
    return layout.blocks if len(layout.blocks) > 1 else {}


def _places(steps: Chain) -> list[list[int]]:
    """For each column that is no confound, the features that it has become."""
    return [steps.columns.places(source) for source in steps.layout.columns.features.tolist()]


def _scores(model: Model, outputs: Floats, truth: Prediction, metric: Metric, unchanged: float) -> list[float]:
    labels = model.predictions(outputs).reshape(SHUFFLES, -1)
    if metric.ranks:
        decisions = np.split(np.asarray(model.class_decisions(outputs)), SHUFFLES, axis=1)
        return [
            metric.compute(replace(truth, predicted=a, decisions=b)) for a, b in zip(labels, decisions, strict=True)
        ]
    return [
        unchanged if np.array_equal(one, truth.predicted) else metric.compute(replace(truth, predicted=one))
        for one in labels
    ]


@dataclass(frozen=True, eq=False)
class Importance:
    table: pd.DataFrame  # As importance.csv has it, best first.
    stability: float | None  # Of the selections, if the folds selected some columns and not all.
    blocks: dict[str, Estimate]

    @classmethod
    def of(cls, folds: Sequence[Any], test_to_train: float, model: Model, positive: int, selects: bool) -> Self:
        """`folds` holds what `shuffle_columns` gave. `model` is the final one."""
        losses, moves, used = (np.array([fold[name] for fold in folds]) for name in ("losses", "moves", "used"))
        errors = corrected_standard_error(losses, test_to_train)
        mean, half = losses.mean(axis=0), special.stdtrit(len(folds) - 1, UPPER_TAIL) * errors
        count, names = len(_names(model.layout)), _blocks(model.layout)
        ends = np.column_stack([mean, mean - half, mean + half])[count:].tolist()
        blocks = {name: Estimate(*own) for name, own in zip(names, ends, strict=True)}
        mean, half, moves, used = mean[:count], half[:count], moves[:, :count], used[:, :count]
        columns = {"feature": _names(model.layout), "importance": mean, "low": mean - half, "high": mean + half}
        columns |= {"selected_share": used.mean(axis=0)} if selects else {}
        table = pd.DataFrame(columns | _weights(model, positive) | _relevance(model))
        apart, sizes = model.steps.split()[0], table.get("weight_norm", table.get("weight"))
        kept = np.array(list(map(bool, _places(apart)))) if selects else np.ones(count, bool)
        kept &= True if sizes is None else (sizes != 0).to_numpy()
        if selects or not kept.all():
            table[IN_MODEL] = kept
        # Where the score does not tell columns apart, the one that moves the model's outputs more comes first.
        order = np.lexsort([-moves.mean(axis=0), -mean.round(12 - int(np.log10(np.abs(mean).max() or 1)))])
        return cls(table.iloc[order].reset_index(drop=True), stability(used) if selects else None, blocks)


def _names(layout: Layout) -> list[str]:
    return [name for name in layout.inputs if name not in layout.confounds]


def stability(chosen: Any) -> float | None:
    """Nogueira, Sechidis and Brown's index of [fold, column]: 1 if all folds chose alike, and near 0 if at random."""
    share = chosen.mean()
    return None if share in (0, 1) else float(1 - chosen.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _weights(model: Model, positive: int) -> dict[str, Any]:
    """Of a linear model, on the scaled features. A column with several weights has only their norm."""
    coef: Any = None
    with suppress(AttributeError):
        coef = np.atleast_2d(model.coef_)
    encoding, *rest = model.steps.transforms
    for transform in reversed(rest):
        coef = None if coef is None else transform.pulled_back(coef)
    if coef is None:
        return {}
    if len(model.classes) == 2 and positive == 0:
        coef = -coef
    parts = [coef[:, own] for own in _places(Chain(model.layout, [encoding]))]
    single = np.array(
        [len(coef) == 1 and name not in model.layout.categories | model.layout.objects for name in _names(model.layout)]
    )
    signed = {"weight": np.where(single, [part.sum() + 0.0 for part in parts], np.nan)} if single.any() else {}
    return signed | ({} if single.all() else {"weight_norm": [np.linalg.norm(part) for part in parts]})


def _relevance(model: Model) -> dict[str, Any]:
    """A category gets the largest of its features' weights. Those of components belong to no column."""
    last = model.steps.transforms[-1]
    if not isinstance(last, Weighted) or model.steps.columns.is_mixed:
        return {}
    return {"relevance": [last.weights[own].max(initial=0) for own in _places(model.steps)]}
