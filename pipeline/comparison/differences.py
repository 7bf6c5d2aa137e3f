"""What differs between a run and its reproduction, and the likely cause."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.comparison.statistics import ALPHA
from pipeline.config import files_of
from pipeline.results.record import Record
from pipeline.results.run import Run
from pipeline.tasks import find_metric, find_task

SCORE_TOLERANCE = 1e-9
ESTIMATOR_TOLERANCE = 1e-4  # scikit-learn's usual one.
SHARE_OF_INTERVAL = 0.25  # By which another version may move a score. That is about one standard error.


def differences(original: Run, again: Run) -> list[str]:
    """Empty if the data, folds, selections, predictions and scores all match."""
    old, new = original.record, again.record
    found = _other_rows(old, new)
    if old.design.fingerprints != new.design.fingerprints:
        return [*found, *_scores(original, new)]
    if other := old.same_selections(new).count(False):
        found.append(f"{other} of {len(old.folds) + 1} selections chose other parameters")
    first, second = original.held_out.prediction, again.held_out.prediction
    if other := int((~same_predictions(original, first.predicted, second.predicted)).sum()):
        found.append(f"{other:,} of {len(first.predicted):,} predictions differ")
    allowed = _allowed(original)
    if not found and first.decisions is not None and second.decisions is not None:
        gap = float(np.abs(first.decisions - second.decisions).max())
        found += [f"decision values differ by up to {gap:.2g}"] if gap > allowed else []
    before, after = (record.final.facts.get("objective") for record in (old, new))
    if not _close(before, after, allowed):
        found.append(f"the final objective is {after:.6g}, not {before:.6g}")
    if old.test and new.test and not _same_on_test_set(original, again):
        found.append("the test set's predictions differ")
    return [*found, *_scores(original, new)]


def other_version(old: Record, new: Record) -> str | None:
    """A sentence, if the two were made by different versions. Between releases only the commit tells them apart."""
    before, now = _version(old), _version(new)
    if before == now:
        return None
    return f"The versions differ: kernelsweep {before} made the original, and this is {now}."


def _version(record: Record) -> str:
    state = record.origin.git.get("kernelsweep")
    number = "0.1.0" if record.first_format else record.versions.get("kernelsweep", "unknown")
    return f"{number} at commit {state.commit[:10]}" if state else number


def beyond_tolerance(old: Record, new: Record) -> list[str]:
    """Another version may choose and fit otherwise, but on the same rows it must come to the same conclusion."""
    found, metric = _other_rows(old, new), find_metric(old.metric)
    scores = [("score", old.score.mean, new.score.mean, old.score)]
    if old.test and new.test and old.test.score is not None and new.test.score is not None:
        scores.append(("test score", old.test.score, new.test.score, old.test.estimates.get(old.metric, old.score)))
    for name, before, after, interval in scores:
        allowed = SHARE_OF_INTERVAL * (interval.high - interval.low)
        if abs(after - before) > max(allowed, metric.tie(before)):
            found.append(
                f"the {name} is {metric.shown(after, 4)}, not {metric.shown(before, 4)} ± {metric.shown(allowed, 4)}"
            )
    if old.permutation and new.permutation:
        before, after = old.permutation.p_value, new.permutation.p_value
        if (before <= ALPHA) != (after <= ALPHA):
            found.append(f"the permutation test's p is {after:.3g}, not {before:.3g}")
    return found


def _other_rows(old: Record, new: Record) -> list[str]:
    found = [f"the {part} differ" for part in _changed_data(old, new)]
    return found if old.design.fingerprints == new.design.fingerprints else [*found, "the folds hold other rows"]


def _allowed(run: Run) -> float:
    """Two fits that both converged may differ by about the tolerance."""
    return 10 * (run.config.solver.tol or ESTIMATOR_TOLERANCE)


def same_predictions(run: Run, first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    """Row by row. Numbers count as the same within what this run's solver leaves open."""
    if (values := run.record.dataset.values) is None:
        return np.asarray(first == second)
    return np.asarray(np.abs(first - second) <= _allowed(run) * values.sd)


def likely_causes(original: Run, again: Run, *, same_files: bool) -> list[str]:
    old, new, dataset = original.record, again.record, again.config.dataset
    files = {"training rows": (dataset.path, dataset.labels), "test rows": (dataset.test_path, dataset.test_labels)}
    causes = [
        f"The data has changed: {' or '.join(path for one in files[part] for path in files_of(one)) or dataset.name}."
        for part in _changed_data(old, new)
    ]
    if causes and same_files and dataset.path:
        return [
            f"{' + '.join(files_of(dataset.path))} is unchanged, but is now read differently, with other dataset keys "
            "or because this version corrects a misreading. Compare the summary above with `dataset` in the "
            "original's result.json."
        ]
    if causes:
        return causes
    updated = [
        f"{name} {old.versions.get(name)} → {now}"
        for name, now in new.versions.items()
        if old.versions.get(name) != now
    ]
    if updated:
        causes.append(f"Versions differ: {', '.join(updated)}.")
    for name, state in old.origin.git.items():
        if state and (state.dirty or state != new.origin.git[name]):
            changes = ", with changes" if state.dirty else ""
            causes.append(f"The {name}'s code may differ: it was at {state.commit[:10]}{changes}.")
    if old.hardware.processor != new.hardware.processor:
        causes.append("The processor differs, so sums round differently and near ties can fall the other way.")
    if old.memory_gb != new.memory_gb:
        causes.append("memory_gb differs, and with it the rounding.")
    if causes or other_version(old, new):
        return causes
    return ["The data, versions and processor are the same. Were the run's files or your own code edited?"]


def _changed_data(old: Record, new: Record) -> list[str]:
    parts = {"training rows": (old.dataset, new.dataset), "test rows": (old.test, new.test)}
    return [name for name, pair in parts.items() if len({part and part.fingerprint for part in pair}) > 1]


def _scores(original: Run, new: Record) -> Iterator[str]:
    """A score of numbers moves with every rounding in the fits, so it must agree only as far as it is shown."""
    old, metric = original.record, find_metric(original.record.metric)
    relative = find_task(old.task).tolerance
    close = partial(_close, relative=relative, absolute=0.0 if metric.in_target_units else relative or SCORE_TOLERANCE)

    def scores(record: Record) -> dict[str, list[Any]]:
        return {
            "score": [record.score.mean],
            "interval": [record.score.low, record.score.high],
            "outer folds' scores": [fold.score for fold in record.folds],
            "inner scores": [fit.inner_score for fit in record.selections],
            "test score": [record.test and record.test.score],
            "permutations' scores": [one.score for one in record.permutation.draws] if record.permutation else [],
        }

    for (name, before), after in zip(scores(old).items(), scores(new).values(), strict=True):
        if len(before) != len(after) or not all(map(close, before, after)):
            single = len(before) == 1 and None not in (*before, *after)
            yield (
                f"the {name} is {metric.shown(after[0], 4)}, not {metric.shown(before[0], 4)}"
                if single
                else f"the {name} changed"
            )


def _close(a: float | None, b: float | None, relative: float = 0.0, absolute: float = SCORE_TOLERANCE) -> bool:
    return a is b if a is None or b is None else math.isclose(a, b, rel_tol=relative, abs_tol=absolute)


def _same_on_test_set(original: Run, again: Run) -> bool:
    if original.test is None or again.test is None:  # Format 1 may lack the weights. Its test score is compared.
        return True
    first, second = original.test.prediction.predicted, again.test.prediction.predicted
    return len(first) == len(second) and bool(same_predictions(original, first, second).all())
