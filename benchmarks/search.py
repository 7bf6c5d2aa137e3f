"""One 5-fold search over the default grid, by us and by each peer."""

import itertools
import statistics
import timeit
from functools import partial

import numpy as np

from benchmarks.contenders import PEERS, Task, our_regression, our_study, ours, prepare, regression_grid_search
from benchmarks.data import Data
from benchmarks.measurement import Measurement, measure, print_header, print_row
from pipeline.support.messages import counted


def compare(
    sets: dict[str, Data], families: list[str], threads: list[int], peers: list[str], limit: float
) -> dict[str, dict[str, Measurement]]:
    """Returns the peers' times in the last table, by set and peer."""
    times = {}
    print("Compilation is not included: `python -m benchmarks start-up` measures it.\n")
    for family, count in itertools.product(families, threads):
        print(f"{family}, {counted(count, 'thread')}\n")
        print_header("Data", "kernelsweep", *peers, "Best scores", "Largest difference")
        ratios: dict[str, list[tuple[float, bool]]] = {peer: [] for peer in peers}
        for name, (X, y) in sets.items():
            task = Task(X, y, family, count)
            own = measure(partial(prepare, ours, task))
            others = [measure(partial(prepare, PEERS[peer], task), limit) for peer in peers]
            times[name] = dict(zip(peers, others, strict=True))
            for peer, other in times[name].items():
                ratios[peer].append((other.seconds / own.seconds, other.finished))
            classes = len(np.unique(y))
            shape = f"{name}, {len(y):,} × {X.shape[1]}" + (f", {classes} classes" if classes > 2 else "")
            best = ", ".join(f"{max(run.result.values()):.4f}" if run.finished else "–" for run in [own, *others])
            differences = ", ".join(_largest_difference(own, other) for other in others)
            print_row([shape, own.time(), *(other.against(own) for other in others), best, differences])
        print_row(["geometric mean", "", *map(geometric_mean, ratios.values()), "", ""])
        print()
    return times


def compare_regression(sets: dict[str, Data], limit: float) -> None:
    print("Regression: rbf, 1 thread\n")
    print_header("Data", "kernelsweep", "GridSearchCV", "Best RMSEs", "Largest difference")
    ratios = []
    for name, (X, y) in sets.items():
        task = Task(X, y, "rbf", 1)
        own = measure(partial(prepare, our_regression, task))
        other = measure(partial(prepare, regression_grid_search, task), limit)
        ratios.append((other.seconds / own.seconds, other.finished))
        best = ", ".join(f"{min(run.result.values()):.4g}" if run.finished else "–" for run in (own, other))
        shares = [abs(own.result[key] / rmse - 1) for key, rmse in (other.result or {}).items()]
        difference = f"{max(shares):.2%}" if shares else "–"
        print_row([f"{name}, {len(y):,} × {X.shape[1]}", own.time(), other.against(own), best, difference])
    print_row(["geometric mean", "", geometric_mean(ratios), "", ""])


def _largest_difference(own: Measurement, other: Measurement) -> str:
    """Between the two mean scores of any one candidate."""
    if not other.finished:
        return "–"
    return f"{max(abs(score - other.result[candidate]) for candidate, score in own.result.items()):.4f}"


def geometric_mean(ratios: list[tuple[float, bool]]) -> str:
    bound = "" if all(finished for _, finished in ratios) else "> "
    return f"{bound}{statistics.geometric_mean(ratio for ratio, _ in ratios):.1f}×"


def scaling(sets: dict[str, Data], threads: int, rounds: int, *, study: bool) -> None:
    """One thread and several in turn, so that a slow spell of the machine hits both."""
    print_header("Data", "One thread", f"{threads} threads", f"Median of {rounds} ratios", "Their range")
    for name, (X, y) in sets.items():
        searches = [prepare(our_study if study else ours, Task(X, y, "rbf", count)) for count in (1, threads)]
        seconds = np.array([[timeit.timeit(search, number=1) for search in searches] for _ in range(rounds)])
        ratios = seconds[:, 0] / seconds[:, 1]
        times = (f"{median:.3g} s" for median in np.median(seconds, axis=0))
        print_row([name, *times, f"{np.median(ratios):.2f}×", f"{ratios.min():.2f} to {ratios.max():.2f}"])
