"""How a model learns what is unusual and how wide its intervals must be: from its selection's inner folds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.learners.conformal import Band, Clues
from pipeline.learners.familiarity import (
    SUMMARISED_ROWS,
    Centres,
    Familiarity,
    References,
    Terms,
    count_gaps,
    elements_in,
)
from pipeline.learners.model import Model
from pipeline.learners.training import TrainingSet
from pipeline.objects import VECTORS, rows_of
from pipeline.selection.design import Design
from pipeline.selection.out_of_fold import OutOfFold
from pipeline.selection.strategy import Searched
from pipeline.steps.chain import Chain
from pipeline.support.arrays import Floats, Indices

MOST_HELD_ROWS = 10_000
ENOUGH_FOR_A_FOLD = 150  # Held-out rows. An outer fold's limit is only to be right on average, and it costs time.


class HeldRows(NamedTuple):
    """Of one inner fold."""

    train: Indices
    rows: Indices
    steps: Chain | None = None  # If they were fitted on `train` already.
    predicted: Floats | None = None


def with_sureness(design: Design, searched: Searched, model: Model, folds: Iterable[OutOfFold]) -> Model:
    """`folds` is read only for a regression's intervals."""
    level, sample = design.search.coverage if not len(model.classes) else None, design.sample
    held = list(_predicted(design, model, folds) if level else _unpredicted(design, searched))
    rows = np.concatenate([fold.rows for fold in held])
    summary, distances = _summarised(design, searched, model, held)
    reach, features = np.empty((0, len(rows))), None
    if summary:
        familiarity = Familiarity.fit(summary, distances, count_gaps(sample.X[rows], model.layout))
        if sample.layout.molecules:
            training = design.training_sample(searched.selection)
            known = elements_in(training.X[training.row_weights > 0], sample.layout)
            familiarity = replace(familiarity, elements=frozenset().union(*known))
        model, reach = replace(model, familiarity=familiarity), distances / familiarity.far[:, None]
    if not level:
        return model
    if isinstance(summary, Centres):
        features = summary.terms.features(sample.X[rows])
    clues = Clues(np.concatenate([fold.predicted for fold in held if fold.predicted is not None]), reach, features)
    numbers = np.repeat(np.arange(len(held)), [len(fold.rows) for fold in held])
    return replace(model, band=Band.fit(level, clues, sample.labels_only().take(rows), numbers))


def _some(design: Design, rows: Indices, most: int) -> Indices:
    """Their places, for those that have weight."""
    places = np.flatnonzero(design.sample.row_weights[rows])
    return places if len(places) <= most else np.sort(np.random.default_rng(0).choice(places, most, replace=False))


def _predicted(design: Design, model: Model, folds: Iterable[OutOfFold]) -> Iterator[HeldRows]:
    folds = list(folds)
    for split, outputs, helper in folds:
        if len(places := _some(design, split.test, MOST_HELD_ROWS // len(folds) + 1)):
            predicted = model.predictor.predictions(outputs)[places]
            yield HeldRows(split.train, split.test[places], helper.steps if helper else None, predicted)


def _unpredicted(design: Design, searched: Searched) -> Iterator[HeldRows]:
    """The last folds first, since in a time order they train on most rows."""
    splits, count = [split for split in design.held_out_splits(searched.selection) if split.trains], 0
    for split in reversed(splits):
        if len(rows := split.test[_some(design, split.test, MOST_HELD_ROWS // len(splits) + 1)]):
            yield HeldRows(split.train, rows)
        if searched.selection is not None and (count := count + len(rows)) >= ENOUGH_FOR_A_FOLD:
            return


def _summarised(
    design: Design, searched: Searched, model: Model, held: Sequence[HeldRows]
) -> tuple[Centres | References | None, Floats]:
    """With each held-out row's distances from a summary that was made without its fold."""
    sample, none = design.sample, np.empty(0)
    if sample.layout.kind != VECTORS:
        references = References.of(model.predictor)
        found = [_from_the_others(references, model.steps.transform(sample.X[one.rows])) for one in held if references]
        return (references, np.hstack(found)) if found and np.isfinite(np.hstack(found)).all() else (None, none)
    if not sample.layout.features:  # The user's pipeline reads all its columns itself.
        return None, none
    training, recipe = design.training_rows(searched.selection), design.search.recipe

    def centres(rows: Indices, steps: Chain | None) -> Centres:
        if steps is None:
            chosen = searched.table.best.candidate
            stages = next(one.steps for one in recipe.steps.preparations if one.params.items() <= chosen.items())
            steps = TrainingSet.of(sample.take(rows), recipe, stages).steps
        some = sample.take(rows[_some(design, rows, SUMMARISED_ROWS)])
        terms = Terms.fit(steps, some)
        return Centres.fit(terms, terms.features(some.X), len(training))

    whole, found = centres(training, model.steps), []
    for fold in held:
        own = centres(fold.train, fold.steps)
        # A block is empty where these rows share no word. The whole summary then has to stand in.
        own = own if len(own.centres) == len(whole.centres) else whole
        found.append(own.distances(own.terms.features(sample.X[fold.rows])))
    return whole, np.hstack(found)


def _from_the_others(references: References, objects: object) -> Floats:
    own = set(rows_of(objects).contents())
    others = np.array([content not in own for content in rows_of(references.rows).contents()])
    return references.distances(objects, others) if others.any() else np.full((1, 1), np.nan)
