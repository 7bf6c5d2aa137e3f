"""Runs that can be compared: those on the same data and outer folds, by the same metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.comparison.held_out import best_of, chosen_in_each_fold
from pipeline.comparison.paired import Difference, all_pairs
from pipeline.reporting.report import numbers
from pipeline.reporting.report.settings import distinctions, is_about_data, method_names
from pipeline.results.record import Record
from pipeline.results.stored_run import StoredRun
from pipeline.selection.intervals import Estimate
from pipeline.selection.metrics import METRICS
from pipeline.selection.permutation import p_value

RECOMMENDED = "recommended"


@dataclass(frozen=True, eq=False)
class Entry:
    run: StoredRun
    method: str
    procedure: str  # The method without its solver, which does not change the model.
    difference: Difference | None  # From the recommended run, which has none.
    verdict: str

    @property
    def record(self) -> Record:
        return self.run.record

    @property
    def name(self) -> str:
        return f"{self.run.tag} {self.method}"

    @property
    def score(self) -> Estimate:
        return Estimate(**self.record["score"])

    @property
    def inner_score(self) -> float:
        return float(self.record["final"]["inner_score"])


@dataclass(frozen=True, eq=False)
class Contest:
    title: str
    entries: list[Entry]  # In the order of the jobs.
    margin: float

    @cached_property
    def ranked(self) -> list[Entry]:
        """By the final inner score, so the recommended run comes first."""
        return sorted(self.entries, key=lambda entry: (entry.verdict != RECOMMENDED, -round(entry.inner_score, 12)))

    @property
    def recommended(self) -> Entry:
        return self.ranked[0]

    @property
    def top(self) -> Entry:
        """The run with the best outer score."""
        return max(self.ranked, key=lambda entry: round(entry.score.mean, 12))

    @property
    def metric(self) -> str:
        return METRICS[self.recommended.record["metric"]].title

    @cached_property
    def _chosen(self) -> Any:
        return chosen_in_each_fold([entry.run.held_out for entry in self.entries])

    @cached_property
    def honest(self) -> Estimate:
        """The score of running all of these and taking the one with the best inner score."""
        estimate: Estimate = self._chosen[0].estimate()
        return estimate

    @property
    def unreliable(self) -> bool:
        """Whether a refit behind the honest score, or the recommended model, did not converge."""
        chosen = (self.entries[winner].record["folds"][fold] for fold, winner in enumerate(self._chosen[1]))
        return not all(fit["converged"] for fit in [*chosen, self.recommended.record["final"]])

    @property
    def honest_text(self) -> str:
        return numbers.score(self.honest.mean) + (" !" if self.unreliable else "")

    def folds_won(self, entry: Entry) -> int:
        return int((self._chosen[1] == self.entries.index(entry)).sum())

    @cached_property
    def permuted_scores(self) -> list[float]:
        """The honest score on each permutation that all runs have. Pooled scores cannot be put together by fold."""
        draws = [entry.record.get("permutation", {}).get("draws", []) for entry in self.entries]
        if len(draws) == 1:
            return [draw["score"] for draw in draws[0]]
        if self.recommended.record["pooled"] or len({entry.run.config["seed"] for entry in self.entries}) > 1:
            return []
        scores = []
        for shared in zip(*draws, strict=False):
            winners = best_of([draw["inner_scores"] for draw in shared])
            scores.append(float(np.mean([shared[winner]["scores"][fold] for fold, winner in enumerate(winners)])))
        return scores

    @property
    def permutation_p(self) -> float | None:
        return p_value(self.honest.mean, self.permuted_scores) if self.permuted_scores else None


def find_contests(runs: Sequence[StoredRun], margin: float | None) -> list[Contest]:
    grouped = defaultdict(list)
    for member in zip(runs, method_names(runs), method_names(runs, with_solver=False), strict=True):
        grouped[_footing(member[0].record)].append(member)
    titles = _titles([members[0][0] for members in grouped.values()])
    return [_contest(title, members, margin) for title, members in zip(titles, grouped.values(), strict=True)]


def _footing(record: Record) -> tuple[Any, ...]:
    data, metric = record["dataset"], record["metric"]
    positive = data["positive"] if metric == "average_precision" else None
    return data["fingerprint"], record["design"]["fingerprints"]["outer"], record["pooled"], metric, positive


def _contest(title: str, members: list[tuple[StoredRun, str, str]], margin: float | None) -> Contest:
    runs = [run for run, *_ in members]
    best = int(best_of([run.record["final"]["inner_score"] for run in runs]))
    margin = margin or min(run.config["report"]["margin"] for run in runs)
    pairs, seeds, entries = all_pairs([run.held_out for run in runs]), distinctions(runs, "seed".__eq__), []
    for at, (run, method, procedure) in enumerate(members):
        difference = pairs.get((at, best))
        verdict = RECOMMENDED if difference is None else difference.verdict(margin)
        entries.append(Entry(run, ", ".join([method, *seeds[at]]), procedure, difference, verdict))
    return Contest(title, entries, margin)


def _titles(runs: list[StoredRun]) -> list[str]:
    """The data set's name, and what tells contests on one name apart."""
    by_name, named = defaultdict(list), dict[StoredRun, str]()
    for run in runs:
        by_name[run.record["dataset"]["name"]].append(run)
    for name, namesakes in by_name.items():
        rests = distinctions(namesakes, lambda key: is_about_data(key) or key == "search.metric")
        named |= {run: ", ".join([name, *rest]) for run, rest in zip(namesakes, rests, strict=True)}
    titles = [named[run] for run in runs]
    return [
        f"{title} (data {run.record['dataset']['fingerprint'][:6]})" if titles.count(title) > 1 else title
        for title, run in zip(titles, runs, strict=True)
    ]
