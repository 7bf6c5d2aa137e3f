"""Runs that can be compared: those on the same data and outer folds, by the same metric."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.comparison.names import data_names, distinctions, is_about_data, method_names
from pipeline.comparison.pairing import paired
from pipeline.comparison.statistics import INCONCLUSIVE, Difference, all_pairs
from pipeline.results.record import Record
from pipeline.results.run import Run
from pipeline.selection.held_out import HeldOut, chosen_in_each_fold
from pipeline.selection.intervals import Estimate
from pipeline.selection.permutation import p_value
from pipeline.support.arrays import Indices
from pipeline.support.messages import series
from pipeline.tasks.task import Metric

RECOMMENDED, FAILED, LEAKED = "recommended", "failed validation", "failed control"
GROWTH_FACTORS = (2, 3, 5, 10, 20, 50, 100)


def failed_as(record: Record) -> str | None:
    return LEAKED if record.leak else FAILED if record.failure else None


@dataclass(frozen=True, eq=False)
class Entry:
    run: Run
    method: str
    procedure: str  # The method without its solver, which does not change the model.
    difference: Difference | None  # From the recommended run, which has none.
    verdict: str

    @property
    def record(self) -> Record:
        return self.run.record

    @property
    def outcome(self) -> str:
        """The verdict to show. What the control or the test rows said outranks the comparison."""
        return failed_as(self.record) or self.verdict

    @property
    def name(self) -> str:
        return f"{self.run.tag} {self.method}"

    @property
    def score(self) -> Estimate:
        return self.record.score

    @property
    def inner_score(self) -> float:
        return self.record.final.inner_score


@dataclass(frozen=True, eq=False)
class Comparison:
    title: str
    entries: list[Entry]  # In the order of the jobs.
    margin: float
    parts: Sequence["Comparison"] = ()  # If it pools several seeds, the comparison under each.

    @property
    def seed(self) -> int:
        return self.entries[0].run.config.seed

    def entry_of(self, method: str) -> Entry:
        return next(entry for entry in self.entries if entry.method == method)

    def members(self, entry: Entry) -> list[Entry]:
        """The runs behind an entry: itself, or one for each seed."""
        return [part.entry_of(entry.method) for part in self.parts] or [entry]

    @property
    def metric(self) -> Metric:
        return self.entries[0].run.held_out.metric

    @property
    def columns_differ(self) -> bool:
        return len({record.dataset.fingerprint for record in self.records}) > 1

    @property
    def records(self) -> list[Record]:
        return [entry.record for entry in self.entries]

    @cached_property
    def ranked(self) -> list[Entry]:
        """By the final inner score, so the recommended run comes first."""
        sign, rounded = self.metric.sign, self.metric.rounded
        return sorted(self.entries, key=lambda one: (one.verdict != RECOMMENDED, -sign * rounded(one.inner_score)))

    @property
    def recommended(self) -> Entry:
        return self.ranked[0]

    @property
    def failure(self) -> str | None:
        """If the winner has failed its control or its validation, the headline. There is then no score to publish."""
        return self.recommended.record.failure

    @cached_property
    def standing(self) -> dict[Entry, float]:
        """The nested scores, as ranks go by them. Runs whose predictions score the same over all rows share their mean.

        Folds differ in size, so the mean of their scores also depends on which of them the errors fell into.
        """
        ties = defaultdict(list)
        for entry in self.entries:
            overall = entry.score.mean if self.metric.ranks else self.metric.compute(entry.run.held_out.prediction)
            ties[self.metric.rounded(overall)].append(entry)
        return {entry: float(np.mean([one.score.mean for one in tied])) for tied in ties.values() for entry in tied}

    @property
    def top(self) -> Entry:
        """The run with the best outer score."""
        return self.ranked[int(self.metric.best_of([self.standing[entry] for entry in self.ranked]))]

    @cached_property
    def _chosen(self) -> tuple[HeldOut, Indices]:
        return chosen_in_each_fold([entry.run.held_out for entry in self.entries])

    @cached_property
    def chosen(self) -> HeldOut:
        """The predictions behind the honest score, with the recommended run's positive class."""
        rows, own = self._chosen[0], self.recommended.run.held_out
        return replace(rows, task=own.task, prediction=own.prediction.with_answers_of([rows.prediction]))

    @property
    def winners(self) -> list[Entry]:
        """The run with the best inner score, in each outer fold."""
        return [self.entries[winner] for winner in self._chosen[1]]

    @cached_property
    def honest(self) -> Estimate:
        """The score of running all of these and taking the one with the best inner score."""
        return self._chosen[0].estimate()

    @property
    def unreliable(self) -> bool:
        """Whether a refit behind the honest score, or the recommended model, did not converge."""
        chosen = (winner.record.folds[fold] for fold, winner in enumerate(self.winners))
        return not all(fit.converged for fit in [*chosen, self.recommended.record.final])

    @cached_property
    def permuted_scores(self) -> list[float]:
        """The honest score on each permutation that all runs have. Pooled scores cannot be put together by fold."""
        draws = [record.permutation.draws if record.permutation else [] for record in self.records]
        if len(draws) == 1:
            return [draw.score for draw in draws[0]]
        if self.recommended.record.pooled or len({entry.run.config.seed for entry in self.entries}) > 1:
            return []
        scores = []
        for shared in zip(*draws, strict=False):
            winners = self.metric.best_of([draw.inner_scores for draw in shared])
            chosen = (shared[winner].scores[fold] for fold, winner in enumerate(winners))
            scores.append(float(np.mean([score for score in chosen if score is not None])))
        return scores

    @property
    def permutation_p(self) -> float | None:
        return p_value(self.honest.mean, self.permuted_scores, self.metric) if self.permuted_scores else None

    @property
    def open_cases(self) -> dict[Entry, Difference]:
        return {one: one.difference for one in self.ranked if one.difference and one.verdict == INCONCLUSIVE}

    def settled_by(self, folds: int) -> list[Entry]:
        """The open cases that so many outer folds would give a verdict, if differences and spread stay as they are."""
        held_out = self.recommended.run.held_out
        now, overlap = len(held_out.inner_scores), held_out.test_to_train
        shrink = math.sqrt((1 / folds + overlap) / (1 / now + overlap))
        return [
            entry
            for entry, found in self.open_cases.items()
            if self._settled(
                replace(
                    found, error=max(found.error * shrink, entry.run.held_out.least_error(held_out)), degrees=folds - 1
                )
            )
        ]

    def growth_needed(self) -> int | None:
        """By what factor the data must grow to give all open cases a verdict, on the same assumption."""
        for factor in GROWTH_FACTORS:
            if all(
                self._settled(replace(one, error=one.error / math.sqrt(factor))) for one in self.open_cases.values()
            ):
                return factor
        return None

    def _settled(self, found: Difference) -> bool:
        adjusted = replace(found, adjusted_p=found.p * math.comb(len(self.entries), 2))
        return adjusted.verdict(self.margin) != INCONCLUSIVE


def find_comparisons(runs: Sequence[Run], margin: float | None, *, same_rows: bool = False) -> list[Comparison]:
    """`same_rows` is the caller's word that runs with equal labels and folds are about the same rows."""
    members = list(zip(runs, method_names(runs), method_names(runs, with_solver=False), strict=True))
    grouped = [[members[at] for at in places] for places in paired(runs, same_rows=same_rows)]
    titles = _titles([[run for run, *_ in group] for group in grouped])
    return [compared(title, group, margin) for title, group in zip(titles, grouped, strict=True)]


def one_score_each(comparisons: Sequence[Comparison]) -> dict[str, dict[str, float]]:
    """[data set][method]. Other folds or columns of one file are not another data set, nor is a solver a method."""
    names: dict[object, str] = {}
    grouped: dict[str, list[dict[str, float]]] = defaultdict(list)
    for comparison in comparisons:
        data, config = comparison.recommended.record.dataset, comparison.recommended.run.config.dataset
        source, fresh = (
            (str(config.path or data.name), config.sheet),
            comparison.title if data.name in grouped else data.name,
        )
        name = names[source] = names[data.fingerprint] = names.get(data.fingerprint) or names.get(source) or fresh
        scores = defaultdict(list)
        for entry in comparison.entries:
            scores[entry.procedure].append(comparison.standing[entry])
        grouped[name].append({method: float(np.mean(values)) for method, values in scores.items()})
    # Only a method that has a score under all of a data set's conditions can be averaged over them.
    return {
        name: {
            method: float(np.mean([one[method] for one in found]))
            for method in found[0]
            if all(method in one for one in found)
        }
        for name, found in grouped.items()
    }


def compared(title: str, members: list[tuple[Run, str, str]], margin: float | None) -> Comparison:
    """Each member is a run with its method and procedure."""
    runs = [run for run, *_ in members]
    best = int(runs[0].held_out.metric.best_of([run.record.final.inner_score for run in runs]))
    margin = margin or min(run.config.report.margin for run in runs)
    pairs, seeds, entries = all_pairs([run.held_out for run in runs]), distinctions(runs, "seed".__eq__), []
    columns = data_names(runs)
    for at, (run, method, procedure) in enumerate(members):
        # Pooled seeds come with these names already.
        method = ", ".join([method, *(name for name in columns[at] if name not in method)])
        difference = pairs.get((at, best))
        verdict = RECOMMENDED if difference is None else difference.verdict(margin)
        entries.append(Entry(run, ", ".join([method, *seeds[at]]), procedure, difference, verdict))
    return Comparison(title, entries, margin)


def _titles(groups: list[list[Run]]) -> list[str]:
    """The data set's name, and what tells comparisons on one name apart."""
    by_name, titles = defaultdict(list), [""] * len(groups)
    for at, runs in enumerate(groups):
        by_name[series(list(dict.fromkeys(run.record.dataset.name for run in runs)))].append(at)
    for name, places in by_name.items():
        within = {word for at in places for words in data_names(groups[at]) for word in words}
        rests = distinctions([groups[at][0] for at in places], lambda key: is_about_data(key) or key == "search.metric")
        for at, rest in zip(places, rests, strict=True):
            leaked = [LEAKED] if groups[at][0].record.leak else []
            titles[at] = ", ".join([name, *(word for word in rest if word not in within), *leaked])
    return [
        f"{title} (data {runs[0].record.dataset.fingerprint[:6]})" if titles.count(title) > 1 else title
        for title, runs in zip(titles, groups, strict=True)
    ]
