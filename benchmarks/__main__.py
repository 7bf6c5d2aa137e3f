import argparse
import os
import platform
import warnings
from importlib import metadata
from pathlib import Path

import llvmlite.binding

from benchmarks import (
    accuracy,
    backends,
    baselines,
    commands,
    confounds,
    coverage,
    criterion,
    data,
    fewer_fits,
    graphs,
    local,
    long_sweep,
    predictions,
    reading,
    search,
    size,
    start_up,
    validation,
    versions,
)
from benchmarks.contenders import PEERS
from pipeline.support.resources import available_cores


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Prints Markdown tables.")
    kinds = parser.add_subparsers(dest="command", required=True)
    searching = kinds.add_parser("search", help="one 5-fold search, by us and by each peer")
    searching.add_argument("--kernel", nargs="+", default=["rbf"], choices=["rbf", "linear", "polynomial"])
    searching.add_argument("--threads", nargs="+", type=int, default=sorted({1, available_cores()}))
    searching.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    searching.add_argument("--regression", action="store_true", help="take the targets as numbers, against SVR")
    searching.add_argument("--rows", type=int, help="with --regression, sample so many rows of a longer file")
    threads = kinds.add_parser("threads", help="our search on one thread against all")
    threads.add_argument("--rounds", type=int, default=11)
    threads.add_argument("--study", action="store_true", help="time a whole nested study, not one search")
    fast = kinds.add_parser("fast", help="a default study with one repeat, against the exact one")
    fast.add_argument("--seeds", type=int, default=5)
    fast.add_argument("--preset", choices=["accurate"])
    fast.add_argument("--regression", action="store_true")
    fast.add_argument("--limit", type=float, help="also run one search by each peer, for at most so many seconds")
    smooth = kinds.add_parser("criterion", help="the smooth criterion against each metric of classes")
    smooth.add_argument("--draws", type=int, default=10, help="per table")
    earlier = kinds.add_parser("versions", help="our search against that of another version")
    earlier.add_argument("--against", type=Path, required=True, help="a checkout of it")
    earlier.add_argument("--rounds", type=int, default=9)
    for command in (searching, threads, fast, earlier):
        command.add_argument("paths", nargs="*", type=Path, help="files, or folders of them (default: built-in data)")
    growth = kinds.add_parser("growth", help="time and memory of a search on more and more rows")
    growth.add_argument("--rows", nargs="+", type=int, default=[2000, 5000, 10_000, 20_000])
    fit = kinds.add_parser("fit", help="one large fit under a memory budget, against SVC with that cache")
    predict = kinds.add_parser("predict", help="the working memory of prediction")
    graph_sets = kinds.add_parser("graphs", help="Weisfeiler–Lehman matrices, against GraKeL")
    graph_sets.add_argument("path", type=Path, help="a folder in the TU format")
    covering = kinds.add_parser("coverage", help="how often intervals hold the truth, and how often verdicts do")
    covering.add_argument("--studies", type=int, default=60, help="for each case")
    covering.add_argument("--store", type=Path, default=Path("outputs/coverage"), help="its studies are not run again")
    covering.add_argument("--sets", type=int, default=400, help="for the verdicts; a regression gets half")
    covering.add_argument("--parts", nargs="+", default=coverage.PARTS, choices=coverage.PARTS)
    confounded = kinds.add_parser("confounds", help="false claims beside confounds, and what their removal leaves")
    confounded.add_argument("--seeds", type=int, default=20)
    sure = kinds.add_parser("predictions", help="how well each prediction's interval and flag hold, and their time")
    sure.add_argument("--seeds", type=int, default=5)
    sure.add_argument("--parts", nargs="+", default=list(predictions.PARTS), choices=predictions.PARTS)
    sweep = kinds.add_parser("long-sweep", help="time and memory per job over a long sweep")
    sweep.add_argument("--jobs", type=int, default=200)
    published = kinds.add_parser("validation", help="published figures beside ours")
    published.add_argument("folder", type=Path, help="with raetsch/ and tu/ in it")
    fair = kinds.add_parser("baselines", help="the other learners' default grids, against 0.2.0's and no tuning")
    fair.add_argument("--store", type=Path, default=Path("outputs/baselines"), help="what it holds is not run again")
    fair.add_argument("--against", type=Path, help="instead, time a sweep of four learners against this checkout")
    errors = kinds.add_parser("accuracy", help="test errors of the ensemble and the SVM, against CatBoost and others")
    errors.add_argument("--store", type=Path, default=Path("outputs/accuracy"), help="what it holds is not run again")
    errors.add_argument("--rows", nargs="+", type=int, default=list(accuracy.SPLITS), choices=accuracy.SPLITS)
    errors.add_argument("--splits", type=int, help="default: 2 at 600 rows, and 1 at 3,000")
    errors.add_argument("--contenders", nargs="+", default=list(accuracy.CONTENDERS), choices=accuracy.CONTENDERS)
    ensemble = kinds.add_parser("large-ensemble", help="time and memory of a whole command with learner=ensemble")
    ensemble.add_argument("--rows", type=int, default=10_000)
    ensemble.add_argument("--memory-gb", type=float, default=8)
    wide = kinds.add_parser("reading", help="reading wide tables, against pandas")
    wide.add_argument("--columns", nargs="+", type=int, default=[10_000, 100_000])
    waits = kinds.add_parser("start-up", help="compilation, --help and the whole default command")
    waits.add_argument("--against", type=Path, help="a checkout of another version, which takes turns with this one")
    cache = kinds.add_parser("cache", help="one fit whose cache cannot hold the free rows")
    cache.add_argument("--memory-gb", nargs="+", type=float, default=[1, 0.5, 0.25])
    qp = kinds.add_parser("backends", help="OSQP and cvxpy on many rows")
    qp.add_argument("--against", type=Path, help="a checkout of another version, whose headline command is compared")
    cells = kinds.add_parser("local", help="a search in cells, against one exact fit")
    forecasts = kinds.add_parser("estimates", help="the estimates of time and memory, against what was used")
    for command in (smooth, covering, sure, fair, errors, cells, forecasts):
        command.add_argument(
            "folder", type=Path, nargs="?", default=os.environ.get("KERNELSWEEP_DATA"), help="the data"
        )
    million = kinds.add_parser("million", help="whole commands with learner=local_svm")
    million.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    million.add_argument("--memory-gb", type=float, default=6)
    for command in (ensemble, million):
        command.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    for command in (growth, fit, predict, cache, qp, million):
        command.add_argument("path", nargs="?", type=Path, help="a file (default: generated rows)")
    for command in (growth, fit):
        command.add_argument("--memory-gb", type=float, default=1.0)
    for command in (searching, growth, fit):
        command.add_argument("--limit", type=float, default=600, help="seconds after which a peer is stopped")
    return parser


def main() -> None:
    options = _parser().parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Those about the data.
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in ("numba", "numpy", "scikit-learn"))
    processor = llvmlite.binding.get_host_cpu_name()
    print(f"{available_cores()} cores ({processor}), Python {platform.python_version()}, {libraries}\n")
    match options.command:
        case "search" if options.regression:
            search.compare_regression(data.regression_sets(options.paths, options.rows), options.limit)
        case "search":
            sets = data.named_sets(options.paths)
            search.compare(sets, options.kernel, options.threads, options.peers, options.limit)
        case "versions":
            versions.compare(data.named_sets(options.paths), options.against, options.rounds)
        case "threads":
            search.scaling(data.named_sets(options.paths), available_cores(), options.rounds, study=options.study)
        case "fast" if options.regression:
            fewer_fits.compare(data.regression_sets(options.paths, None), options.seeds, options.preset, None)
        case "fast":
            fewer_fits.compare(data.named_sets(options.paths), options.seeds, options.preset, options.limit)
            if not options.preset:
                fewer_fits.on_noise()
        case "criterion":
            criterion.compare(options.folder or Path(), options.draws)
        case "cache":
            size.small_cache(*data.large_set(options.path), options.memory_gb)
        case "backends":
            if options.against:
                backends.against_version(options.against)
            backends.large_fits(*data.large_set(options.path))
        case "local":
            local.against_one_fit(options.folder or Path())
        case "million":
            local.studies(options.path, options.rows, options.memory_gb, options.set)
        case "estimates":
            commands.estimates(options.folder or Path())
        case "growth":
            size.growth(*data.large_set(options.path), options.rows, options.memory_gb, options.limit)
        case "fit":
            size.one_fit(*data.large_set(options.path), options.memory_gb, options.limit)
        case "predict":
            size.prediction(*data.large_set(options.path))
        case "graphs":
            graphs.compare(options.path)
        case "coverage":
            coverage.measure(options.folder or Path(), options.parts, options.studies, options.sets, options.store)
        case "confounds":
            confounds.measure(options.seeds)
        case "predictions":
            for part in options.parts:
                predictions.PARTS[part](options.folder or Path(), options.seeds)
        case "long-sweep":
            long_sweep.measure(options.jobs)
        case "validation":
            validation.compare(options.folder)
        case "baselines" if options.against:
            baselines.time_sweep(options.against)
        case "baselines":
            baselines.compare(options.folder or Path(), options.store)
        case "accuracy":
            accuracy.compare(options.folder or Path(), options.store, options.rows, options.splits, options.contenders)
        case "large-ensemble":
            accuracy.large_study(options.rows, options.memory_gb, options.set)
        case "reading":
            reading.compare(options.columns)
        case "start-up":
            start_up.measure(options.against)


if __name__ == "__main__":
    main()
