"""Test errors of the ensemble and the default SVM beside their peers, on small tables."""

import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import commands, data
from benchmarks.learners import CONTENDERS
from benchmarks.measurement import print_header, print_row
from benchmarks.tables import Table, listed
from pipeline.data.sample import Sample
from pipeline.results.offer import is_promising
from pipeline.support.arrays import Floats
from pipeline.tasks.class_defaults import is_imbalanced

SPLITS = {600: 2, 3000: 1}  # By the most training rows.
LEAST_PROBABILITY = 1e-3  # A forest gives zeros, whose log loss is infinite.
PEER = "catboost"
ERROR, AUC, LOG_LOSS, RMSE, SECONDS = "Error, %", "AUC, %", "Log loss", "RMSE", "CPU seconds"
DIGITS = {ERROR: 2, AUC: 2, LOG_LOSS: 3}
RELATIVE = {RMSE: 3, SECONDS: 2}  # These are compared by their ratios.


@dataclass(frozen=True)
class Trial:
    table: Table
    most_rows: int
    seed: int
    contender: str

    def path(self, store: Path) -> Path:
        """A table that is too small for either size has one file for both."""
        return store / self.contender / f"{self.table.name}-{self.table.training_rows(self.most_rows)}-{self.seed}.npz"

    def run(self) -> dict[str, Floats]:
        train, test = self.table.split(self.most_rows, self.seed)
        with threadpool_limits(1):
            started = time.process_time()
            predict = CONTENDERS[self.contender](train, self.seed)
            seconds = time.process_time() - started
            return {"truth": test.y, "outputs": predict(test.X), "seconds": np.array(seconds)}

    def scores(self, store: Path) -> dict[str, float]:
        with np.load(self.path(store)) as stored:
            return {**scores(stored["truth"], stored["outputs"]), SECONDS: float(stored["seconds"])}


def scores(truth: np.ndarray, outputs: Floats) -> dict[str, float]:
    """With several classes, the AUC is the mean of each class's against the rest."""
    if outputs.ndim == 1:
        return {RMSE: float(np.sqrt(np.mean((outputs - truth) ** 2)))}
    chances = np.maximum(outputs, LEAST_PROBABILITY)
    chances /= chances.sum(axis=1, keepdims=True)
    return {
        ERROR: 100 * float(np.mean(outputs.argmax(axis=1) != truth)),
        AUC: 100 * float(np.mean([roc_auc_score(truth == code, outputs[:, code]) for code in np.unique(truth)])),
        LOG_LOSS: float(-np.log(chances[np.arange(len(truth)), truth]).mean()),
    }


def complete(trials: Iterable[Trial], store: Path) -> None:
    """Runs those that the store lacks."""
    warmed = set()
    for trial in trials:
        if (path := trial.path(store)).exists():
            continue
        if (kind := (trial.contender, trial.table.sample.task)) not in warmed:  # Imports and compilation are not timed.
            Trial(trial.table, min(SPLITS), 0, trial.contender).run()
            warmed.add(kind)
        result, unfinished = trial.run(), path.with_suffix(".part.npz")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(unfinished, allow_pickle=False, **result)
        unfinished.replace(path)


def compare(folder: Path, store: Path, sizes: Sequence[int], splits: int | None, contenders: Sequence[str]) -> None:
    tables, contenders = listed(folder), list(dict.fromkeys([*contenders, PEER]))
    for size in sizes:
        seeds = range(splits or SPLITS[size])
        trials = [Trial(table, size, seed, one) for seed, table, one in itertools.product(seeds, tables, contenders)]
        complete(trials, store)
        found = pd.DataFrame({"table": one.table.name, "by": one.contender, **one.scores(store)} for one in trials)
        means = found.groupby(["table", "by"]).mean().unstack()
        print(f"At most {size:,} training rows, splits: {len(seeds)}\n")
        _print_tables(means, tables, size, contenders)
        for title, kinds in {"All tables": (False, True), "Design": (False,), "Kept aside": (True,)}.items():
            own = means.loc[[table.name for table in tables if table.aside in kinds]]
            print_header(title, *contenders)
            for measure in (*DIGITS, *RELATIVE):
                values = own[measure].dropna()
                print_row([f"{measure} ({len(values)})", *(_summary(values, one, measure) for one in contenders)])
            print()
        if {"ensemble", "svm"} <= set(contenders):
            _print_offers(means, tables)


def _print_offers(means: pd.DataFrame, tables: Sequence[Table]) -> None:
    """The ensemble's error over the SVM's, by whether the SVM's own error would bring the summary to offer it."""
    ratios = defaultdict(list)
    for table in tables:
        errors, baseline = _default_errors(means.loc[table.name], table.sample)
        ratios[table.aside, is_promising(errors["svm"], baseline)].append(errors["ensemble"] / errors["svm"])
    print_header("Error over the SVM's", "Offered", "Not offered")
    for title, aside in (("Design", False), ("Kept aside", True)):
        found = (pd.Series(ratios[aside, offered], dtype=float) for offered in (True, False))
        print_row([title, *(f"{_ratio(own, 2)} ({(own < 1).sum()}:{(own > 1).sum()})" for own in found)])
    print()


def _default_errors(means: pd.Series, sample: Sample) -> tuple[pd.Series, float]:
    """Each contender's, and the baseline's. As in a default study, a rare class of two is judged by the AUC."""
    if not len(sample.classes):
        return means[RMSE], float(sample.y.std())
    if len(counts := sample.class_counts()) == 2 and is_imbalanced(counts):
        return 100 - means[AUC], 50
    return means[ERROR], 100 * (1 - max(counts) / sum(counts))


def _ratio(ratios: pd.Series, digits: int) -> str:
    """Their geometric mean, with its standard error."""
    logs = ratios.map(np.log)
    return f"{np.exp(logs.mean()):.{digits}f} ± {np.exp(logs.mean()) * logs.sem():.{digits}f}"


def _print_tables(means: pd.DataFrame, tables: Sequence[Table], size: int, contenders: Sequence[str]) -> None:
    for measure, form in {ERROR: ".1f", AUC: ".1f", RMSE: "#.3g", SECONDS: ".2f"}.items():
        values = means[measure].dropna()
        print_header(measure, "Training rows", *contenders)
        for table in (table for table in tables if table.name in values.index):
            cells = (format(value, form).rstrip(".") for value in values.loc[table.name, contenders])
            print_row([table.name + (" (aside)" if table.aside else ""), f"{table.training_rows(size):,}", *cells])
        print()


def _summary(values: pd.DataFrame, contender: str, measure: str) -> str:
    """Against the peer, with the standard error over the tables, and on how many it wins and loses."""
    own, peer = values[contender], values[PEER]
    if contender == PEER:
        return "1" if measure == RMSE else f"{own.mean():.{DIGITS.get(measure, 2)}f}"
    gains = (own - peer if measure == AUC else peer - own).round(9)
    wins = f"{(gains > 0).sum()}:{(gains < 0).sum()}"
    if digits := DIGITS.get(measure):
        return f"{own.mean():.{digits}f} ({(own - peer).mean():+.{digits}f} ± {(own - peer).sem():.{digits}f}; {wins})"
    ratio = _ratio(own / peer, RELATIVE[measure])
    return f"{ratio} ({wins})" if measure == RMSE else f"{own.mean():.2f} ({ratio} times)"


def large_study(rows: int, memory_gb: float, arguments: Sequence[str]) -> None:
    """The whole command with the ensemble, on generated rows."""
    X, y = data.generated(rows)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(path := Path(folder, "rows.csv"), index=False)
        found = commands.on_file(path, "learner=ensemble", f"memory_gb={memory_gb}", *arguments)
    print_header("Rows", "The estimate", "The command's time", "CPU time", "Its peak memory", "Score")
    used = f"{found.seconds:,.0f} s", f"{found.cpu_seconds:,.0f} s", f"{found.peak_gb:.1f} GB"
    print_row([f"{rows:,}", found.estimate, *used, f"{found.record['score']['mean']:.4f}"])
