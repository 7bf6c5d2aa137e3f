"""The search within one cell. Its folds are the study's inner folds, as far as they fall into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.learner import Answer, Candidate, Diagnostics, Judging
from pipeline.learners.local_svm.cell import Cell
from pipeline.learners.svm.support_vectors import SupportVectors
from pipeline.learners.svm.tuning import SVM
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.objects.collection import dense
from pipeline.steps.step import Chain
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Workspace
from pipeline.tasks import smooth_loss
from pipeline.tasks.calibration import softmax_line
from pipeline.tasks.race import Race, by_unit
from pipeline.tasks.task import TIE

OWN_FOLDS = 5
UNRACED_FOLDS = 2  # All candidates run on these, so that each can choose for the other.
CellSplit = tuple[Indices, Indices]  # Training and test rows, as positions in the cell.


class SearchedCell(NamedTuple):
    cell: Cell
    held_out: list[Floats]  # For each fold, the outputs for its test rows. One that could not be used has a constant's.
    inner_fits: Diagnostics
    refit: Diagnostics


class _Tried(NamedTuple):
    """One candidate on one fold."""

    values: Floats  # The leads of the cell's classes, or the predicted numbers.
    losses: Floats  # One sum, or for the smooth loss one at each slope.


@dataclass(frozen=True, eq=False)
class CellSearch:
    """A cell may lack classes, so it ranks candidates by a loss of each row and not by the study's metric."""

    svm: SVM
    judging: Judging
    recipe: Recipe
    steps: Chain
    # Those of all training rows:
    class_weights: Floats
    class_totals: Floats
    mean: float

    @classmethod
    def of(cls, svm: SVM, judging: Judging, train: TrainingSet) -> Self:
        sample, recipe = train.sample, train.recipe
        totals, mean = (np.empty(0), sample.mean_and_sd()[0]) if sample.is_regression else (sample.class_totals(), 0.0)
        return cls(svm, judging, recipe, train.steps, recipe.class_weights(sample), totals, mean)

    def run(self, sample: Sample, folds: Sequence[CellSplit], workspace: Workspace) -> SearchedCell:
        """`sample` holds the cell's rows after the steps."""
        guesses = (Cell(0, self._constant(sample.take(train))) for train, _ in folds)
        held_out = [guess.calibrated(np.empty((0, len(test)))) for guess, (_, test) in zip(guesses, folds, strict=True)]
        codes, usable = _what_can_be_learned(sample, folds)
        if own_folds := not usable:  # Such as a cell that is one site. Its rows cannot count as held out then.
            folds = _random_folds(len(sample), self.recipe.seed)
            codes, usable = _what_can_be_learned(sample, folds)
        if not usable:
            return SearchedCell(Cell(len(sample), self._constant(sample)), held_out, Diagnostics(0), Diagnostics(0))
        folds = [folds[at] for at in usable]
        tried, fits = self._try_all(sample, codes, folds, workspace)
        for place, at in enumerate([] if own_folds else usable):
            # The winner's own values would add up the cells' luck. So a fold gets what other folds make of it.
            others = self._judges(place, len(folds))
            trials = tried[_best(tried, others, place)]
            if sample.is_regression:
                held_out[at] = trials[place].values
            elif others:
                held_out[at] = self._calibrated(sample, codes, folds, trials, others).calibrated(trials[place].values)
        winner = _best(tried, range(len(folds)))
        workspace.release()
        svm, _, refit = self.svm.fit(self._training_set(sample, codes), winner, workspace)
        assert isinstance(svm, SupportVectors)
        cell = self._calibrated(sample, codes, folds, tried[winner], range(len(folds)))
        cell = replace(cell, svm=svm, params={"kernel": winner.family, **winner}, own_folds=own_folds)
        return SearchedCell(cell, held_out, fits, refit)

    def _judges(self, place: int, n_folds: int) -> list[int]:
        """The folds that choose for the one at `place`. In a race it has had a say in who runs on later ones."""
        last = max(place, UNRACED_FOLDS) if self.judging.race else n_folds
        return [other for other in range(min(last, n_folds)) if other != place]

    def _try_all(
        self, sample: Sample, codes: Indices, folds: Sequence[CellSplit], workspace: Workspace
    ) -> tuple[dict[Candidate, dict[int, _Tried]], Diagnostics]:
        """In their order of preference, each with the folds on which it ran and converged."""
        race, fits = Race(self.svm.candidates, len(folds)), []
        tried: dict[Candidate, dict[int, _Tried]] = {one: {} for one in self.svm.candidates}
        for place, (train, test) in enumerate(folds):
            workspace.release()
            truth, running, parts = sample.take(test), set(race.running), dict[Candidate, Floats | None]()
            on_fold = self.svm.on_fold(self._training_set(sample.take(train), codes), [truth.X], workspace)
            for wanted in filter(None, ([one for one in batch if one in running] for batch in self.svm.batches)):
                for one, (answer,) in zip(wanted, on_fold.predict(wanted, with_decisions=True), strict=True):
                    fits.append(answer.diagnostics)
                    parts[one] = None
                    if answer.predicted is not None and answer.diagnostics.converged:
                        tried[one][place], losses = self._judged(answer, truth, codes)
                        parts[one] = by_unit(-losses, truth.groups)
            if self.judging.race:
                race.record(parts, drop=place + 1 >= UNRACED_FOLDS)
        if all(len(trials) < len(folds) for trials in tried.values()):
            raise UserError("In a cell, no candidate converged on every inner fold. ", self.svm.convergence_remedy)
        return tried, together(fits)

    def _judged(self, answer: Answer, truth: Sample, codes: Indices) -> tuple[_Tried, Floats]:
        """With each row's loss."""
        assert answer.predicted is not None
        metric, weights = self.judging.metric.name, truth.row_weights
        if answer.decisions is None:
            losses = weights * np.abs(truth.y - answer.predicted) ** (1 if metric == "mae" else 2)
            return _Tried(answer.predicted[None], losses.sum(keepdims=True)), losses
        leads = answer.decisions if answer.leads is None else answer.leads
        if metric == "accuracy" and not self.judging.smooth:
            losses = weights * (codes[answer.predicted] != truth.y)
            return _Tried(leads, losses.sum(keepdims=True)), losses
        weights = (
            weights * np.isin(truth.y, codes) / (self.class_totals[truth.y] if metric == "balanced_accuracy" else 1)
        )
        own = np.searchsorted(codes, truth.y).clip(max=len(codes) - 1)
        by_slope = smooth_loss.losses(leads, own, weights)
        return _Tried(leads, np.array(by_slope)), smooth_loss.parts(leads, own, weights, by_slope)

    def _training_set(self, sample: Sample, codes: Indices) -> TrainingSet:
        """With the cell's classes alone."""
        recipe = self.recipe
        if not sample.is_regression:
            sample = sample.take(np.flatnonzero(np.isin(sample.y, codes)))
            sample = replace(sample, y=np.searchsorted(codes, sample.y), classes=sample.classes[codes])
        if recipe.class_weight is not None:
            recipe = replace(recipe, class_weight=dict(zip(sample.names, self.class_weights[codes], strict=True)))
        return TrainingSet(sample, np.arange(len(sample)), self.steps, recipe)

    def _constant(self, sample: Sample) -> Floats:
        """The mean, or the classes' shares with one more row that is spread over them as all training rows are."""
        if sample.is_regression:
            return np.array([sample.mean_and_sd()[0] if len(sample) else self.mean])
        one_more = (sample.row_weights.mean() if len(sample) else 1) * self.class_totals / self.class_totals.sum()
        totals = self.class_weights * (sample.class_totals() + one_more)
        return np.asarray(np.log(totals / totals.sum()))

    def _calibrated(
        self,
        sample: Sample,
        codes: Indices,
        folds: Sequence[CellSplit],
        trials: Mapping[int, _Tried],
        used: Sequence[int],
    ) -> Cell:
        """On the test rows of the folds at the places `used`."""
        intercepts = self._constant(sample)
        if sample.is_regression:
            return Cell(len(sample), intercepts)
        tested = sample.labels_only().take(np.concatenate([folds[at][1] for at in used]))
        known, leads = np.isin(tested.y, codes), np.hstack([trials[at].values for at in used])
        weights = (tested.row_weights * self.class_weights[tested.y])[known]
        slope, own = softmax_line(leads[:, known], np.searchsorted(codes, tested.y[known]), weights)
        # A class that the SVM does not know stays below all that it does know.
        intercepts += own.min() - intercepts[codes].max()
        intercepts[codes] = own
        return Cell(len(sample), intercepts, None, codes.tolist(), slope)


def together(parts: Sequence[Diagnostics]) -> Diagnostics:
    worst = {name: max(one.facts.get(name, 0.0) for one in parts) for name in ("kkt_violation", "duality_gap")}
    return Diagnostics(sum(one.fits for one in parts), sum(one.unconverged_fits for one in parts), worst)


def _best(tried: Mapping[Candidate, Mapping[int, _Tried]], judges: Sequence[int], *wanted: int) -> Candidate:
    """By the loss on the folds `judges`, among those that ran on them and on any `wanted` too."""
    entrants = [one for one, trials in tried.items() if trials.keys() >= {*judges, *wanted}]
    losses = np.array([np.sum([tried[one][at].losses for at in judges], axis=0).min() for one in entrants])
    return entrants[(losses <= losses.min() * (1 + TIE)).argmax()]


def _random_folds(rows: int, seed: int) -> list[CellSplit]:
    numbers = np.random.default_rng(seed).permutation(rows) % OWN_FOLDS
    return [(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(OWN_FOLDS)]


def _what_can_be_learned(sample: Sample, folds: Sequence[CellSplit]) -> tuple[Indices, list[int]]:
    """The classes, and the folds that train on all of them. The rarest are left out until half of the folds do."""
    counts = np.empty(0, np.int64) if sample.is_regression else sample.class_counts()
    codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]

    def is_usable(train: Indices, test: Indices) -> bool:
        if not sample.is_regression:
            train, test = (rows[np.isin(sample.y[rows], codes)] for rows in (train, test))
            if len(np.unique(sample.y[train])) < len(codes):
                return False
        if not (len(train) and len(test)):
            return False
        rows = sample.X[train]
        return bool((dense(rows.max(axis=0)) != dense(rows.min(axis=0))).any())

    while sample.is_regression or len(codes) > 1:
        usable = [at for at, fold in enumerate(folds) if is_usable(*fold)]
        if sample.is_regression or 2 * len(usable) >= sum(bool(len(train) and len(test)) for train, test in folds):
            return np.sort(codes), usable
        codes = codes[:-1]
    return codes, []
