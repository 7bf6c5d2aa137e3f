"""The search within one cell. Its folds are the study's inner folds, as far as they fall into it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.learners.learner import Answer, Candidate, Diagnostics
from pipeline.learners.svm import SVM, SupportVectors
from pipeline.learners.training import TrainingSet
from pipeline.objects.collection import dense
from pipeline.selection.search import Search
from pipeline.strategies.local_svm.cell import Cell, LocalClassifier, LocalRegressor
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
    out_of_fold: list[Floats]  # For each fold, the outputs for its test rows. An unusable one has a constant's.
    inner_fits: Diagnostics
    refit: Diagnostics


class _Values(NamedTuple):
    """One candidate's, on one fold."""

    values: Floats  # The leads of the cell's classes, or the predicted numbers.
    losses: Floats  # One sum, or for the smooth loss one at each slope.


class CellSearch(ABC):
    """A cell may lack classes, so it ranks candidates by a loss of each row and not by the study's metric."""

    predictor: ClassVar[type[LocalClassifier]]

    def __init__(self, search: Search, train: TrainingSet) -> None:
        """`train` holds the rows of all cells."""
        # In a race, a first fold's outputs are calibrated on one other fold. That noise flattens probabilities.
        self.search, self.steps = replace(search, race=search.race and not search.probability), train.steps

    def run(self, sample: Sample, folds: Sequence[CellSplit], workspace: Workspace) -> SearchedCell:
        """`sample` holds the cell's rows after the steps."""
        guesses = (Cell(0, self._constant(sample.take(train))) for train, _ in folds)
        outputs = [guess.calibrated(np.empty((0, len(test)))) for guess, (_, test) in zip(guesses, folds, strict=True)]
        codes, usable = self._learnable(sample, folds)
        if own_folds := not usable:  # Such as a cell that is one site. Its rows cannot count as held out then.
            folds = _random_folds(len(sample), self.search.recipe.seed)
            codes, usable = self._learnable(sample, folds)
        if not usable:
            return SearchedCell(Cell(len(sample), self._constant(sample)), outputs, Diagnostics(0), Diagnostics(0))
        folds = [folds[at] for at in usable]
        tried, fits = self._try_all(sample, codes, folds, workspace)

        def calibrated(candidate: Candidate, places: Sequence[int]) -> Cell:
            tested = sample.labels_only().take(np.concatenate([folds[at][1] for at in places]))
            return self._calibrated(sample, codes, tested, np.hstack([tried[candidate][at].values for at in places]))

        for place, at in enumerate([] if own_folds else usable):
            # The winner's own values would add up the cells' luck. So a fold gets what other folds make of it.
            others = self._judges(place, len(folds))
            values = tried[chosen := _best(tried, others, place)][place].values
            if not self.predictor.calibrates:
                outputs[at] = values
            elif others:
                outputs[at] = calibrated(chosen, others).calibrated(values)
        winner = _best(tried, range(len(folds)))
        workspace.release()
        svm, _, refit = self.search.learner.fit(self._training_set(sample, codes), winner, workspace)
        assert isinstance(svm, SupportVectors)
        cell = calibrated(winner, range(len(folds)))
        cell = replace(cell, svm=svm, params={"kernel": winner.family, **winner}, own_folds=own_folds)
        return SearchedCell(cell, outputs, fits, refit)

    def _judges(self, place: int, n_folds: int) -> list[int]:
        """The folds that choose for the one at `place`. In a race it has had a say in who runs on later ones."""
        last = max(place, UNRACED_FOLDS) if self.search.race else n_folds
        return [other for other in range(min(last, n_folds)) if other != place]

    def _try_all(
        self, sample: Sample, codes: Indices, folds: Sequence[CellSplit], workspace: Workspace
    ) -> tuple[dict[Candidate, dict[int, _Values]], Diagnostics]:
        """In their order of preference, each with the folds on which it ran and converged."""
        svm = self.search.learner
        race, fits = Race(svm.candidates, len(folds)), []
        tried: dict[Candidate, dict[int, _Values]] = {one: {} for one in svm.candidates}
        for place, (train, test) in enumerate(folds):
            workspace.release()
            truth, running, parts = sample.take(test), set(race.running), dict[Candidate, Floats | None]()
            on_fold = svm.on_fold(self._training_set(sample.take(train), codes), [truth.X], workspace)
            for wanted in filter(None, ([one for one in batch if one in running] for batch in svm.batches)):
                for one, (answer,) in zip(wanted, on_fold.predict(wanted, with_decisions=True), strict=True):
                    fits.append(answer.diagnostics)
                    parts[one] = None
                    if answer.predicted is not None and answer.diagnostics.converged:
                        tried[one][place], losses = self._judged(answer, truth, codes)
                        parts[one] = by_unit(-losses, truth.groups)
            if self.search.race:
                race.record(parts, drop=place + 1 >= UNRACED_FOLDS)
        if all(len(trials) < len(folds) for trials in tried.values()):
            raise UserError("In a cell, no candidate converged on every inner fold. ", svm.convergence_remedy)
        return tried, together(fits)

    @abstractmethod
    def _learnable(self, sample: Sample, folds: Sequence[CellSplit]) -> tuple[Indices, list[int]]:
        """The classes that the cell's SVM is to know, and the places of the folds that can tune it."""

    @abstractmethod
    def _training_set(self, sample: Sample, codes: Indices) -> TrainingSet: ...

    @abstractmethod
    def _constant(self, sample: Sample) -> Floats:
        """The outputs of a cell with these rows and no SVM."""

    @abstractmethod
    def _judged(self, answer: Answer, truth: Sample, codes: Indices) -> tuple[_Values, Floats]:
        """With each row's loss."""

    @abstractmethod
    def _calibrated(self, sample: Sample, codes: Indices, tested: Sample, values: Floats) -> Cell:
        """As yet without its SVM, whose held-out `values` are those of the rows `tested`."""


class ClassSearch(CellSearch):
    predictor = LocalClassifier

    def __init__(self, search: Search, train: TrainingSet) -> None:
        super().__init__(search, train)
        self._class_weights, self._class_totals = search.recipe.class_weights(train.sample), train.sample.class_totals()

    def _learnable(self, sample: Sample, folds: Sequence[CellSplit]) -> tuple[Indices, list[int]]:
        """The rarest classes are left out until half of the folds train on all the rest."""
        counts = sample.class_counts()
        codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        while len(codes) > 1:
            known = [[rows[np.isin(sample.y[rows], codes)] for rows in fold] for fold in folds]
            usable = [
                at
                for at, (train, test) in enumerate(known)
                if len(np.unique(sample.y[train])) == len(codes) and _can_tune(sample, train, test)
            ]
            if 2 * len(usable) >= sum(bool(len(train) and len(test)) for train, test in folds):
                return np.sort(codes), usable
            codes = codes[:-1]
        return codes, []

    def _training_set(self, sample: Sample, codes: Indices) -> TrainingSet:
        """With the cell's classes alone."""
        sample, recipe = sample.take(np.flatnonzero(np.isin(sample.y, codes))), self.search.recipe
        sample = replace(sample, y=np.searchsorted(codes, sample.y), classes=sample.classes[codes])
        if recipe.class_weight is not None:
            recipe = replace(recipe, class_weight=dict(zip(sample.names, self._class_weights[codes], strict=True)))
        return TrainingSet(sample, np.arange(len(sample)), self.steps, recipe)

    def _constant(self, sample: Sample) -> Floats:
        """The classes' shares, with one more row that is spread over them as all training rows are."""
        one_more = (sample.row_weights.mean() if len(sample) else 1) * self._class_totals / self._class_totals.sum()
        totals = self._class_weights * (sample.class_totals() + one_more)
        return np.asarray(np.log(totals / totals.sum()))

    def _judged(self, answer: Answer, truth: Sample, codes: Indices) -> tuple[_Values, Floats]:
        metric, weights = self.search.metric.name, truth.row_weights
        leads = answer.decisions if answer.leads is None else answer.leads
        assert leads is not None
        if metric == "accuracy" and not self.search.is_smooth:
            losses = weights * (codes[answer.predicted] != truth.y)
            return _Values(leads, losses.sum(keepdims=True)), losses
        weights = (
            weights * np.isin(truth.y, codes) / (self._class_totals[truth.y] if metric == "balanced_accuracy" else 1)
        )
        own = np.searchsorted(codes, truth.y).clip(max=len(codes) - 1)
        by_slope, parts = smooth_loss.losses(leads, own, weights)
        return _Values(leads, np.array(by_slope)), parts

    def _calibrated(self, sample: Sample, codes: Indices, tested: Sample, values: Floats) -> Cell:
        intercepts, known = self._constant(sample), np.isin(tested.y, codes)
        weights = (tested.row_weights * self._class_weights[tested.y])[known]
        slope, own = softmax_line(values[:, known], np.searchsorted(codes, tested.y[known]), weights)
        # A class that the SVM does not know stays below all that it does know.
        intercepts += own.min() - intercepts[codes].max()
        intercepts[codes] = own
        return Cell(len(sample), intercepts, None, codes.tolist(), slope)


class NumberSearch(CellSearch):
    predictor = LocalRegressor

    def __init__(self, search: Search, train: TrainingSet) -> None:
        super().__init__(search, train)
        self._mean = train.sample.mean_and_sd()[0]

    def _learnable(self, sample: Sample, folds: Sequence[CellSplit]) -> tuple[Indices, list[int]]:
        return np.empty(0, np.int64), [at for at, fold in enumerate(folds) if _can_tune(sample, *fold)]

    def _training_set(self, sample: Sample, codes: Indices) -> TrainingSet:
        return TrainingSet(sample, np.arange(len(sample)), self.steps, self.search.recipe)

    def _constant(self, sample: Sample) -> Floats:
        return np.array([sample.mean_and_sd()[0] if len(sample) else self._mean])

    def _judged(self, answer: Answer, truth: Sample, codes: Indices) -> tuple[_Values, Floats]:
        assert answer.predicted is not None
        losses = truth.row_weights * np.abs(truth.y - answer.predicted) ** (
            1 if self.search.metric.name == "mae" else 2
        )
        return _Values(answer.predicted[None], losses.sum(keepdims=True)), losses

    def _calibrated(self, sample: Sample, codes: Indices, tested: Sample, values: Floats) -> Cell:
        return Cell(len(sample), self._constant(sample))


SEARCHES: dict[str, type[CellSearch]] = {Classes.kind: ClassSearch, Numbers.kind: NumberSearch}


def together(parts: Sequence[Diagnostics]) -> Diagnostics:
    return Diagnostics.of_all(parts, SVM.certificate)


def _best(tried: Mapping[Candidate, Mapping[int, _Values]], judges: Sequence[int], *wanted: int) -> Candidate:
    """By the loss on the folds `judges`, among those that ran on them and on any `wanted` too."""
    entrants = [one for one, trials in tried.items() if trials.keys() >= {*judges, *wanted}]
    losses = np.array([np.sum([tried[one][at].losses for at in judges], axis=0).min() for one in entrants])
    return entrants[(losses <= losses.min() * (1 + TIE)).argmax()]


def _random_folds(rows: int, seed: int) -> list[CellSplit]:
    numbers = np.random.default_rng(seed).permutation(rows) % OWN_FOLDS
    return [(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(OWN_FOLDS)]


def _can_tune(sample: Sample, train: Indices, test: Indices) -> bool:
    """Whether the fold has test rows, and training rows that differ."""
    if not (len(train) and len(test)):
        return False
    rows = sample.X[train]
    return bool((dense(rows.max(axis=0)) != dense(rows.min(axis=0))).any())
