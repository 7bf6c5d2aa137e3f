"""How a run's config and record, and a sweep's verdicts, read as MLflow's params, metrics and tags."""

import json
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pipeline.comparison.runs import FAILED, RECOMMENDED, Comparison, Entry, failed_as
from pipeline.config import GROUPS
from pipeline.results.breakdown import Breakdown, SeparateTest
from pipeline.results.formats import Logged
from pipeline.results.record import Record
from pipeline.results.sweep_folder import Manifest
from pipeline.results.wording import describe_member, describe_model
from pipeline.tracking.runs import SCORES, Metric

SWEEP_TAG, JOB_TAG, POSITION_TAG = "kernelsweep.sweep", "kernelsweep.job", "kernelsweep.position"
PARENT_TAG = "mlflow.parentRunId"
PARENT = "sweep"  # In place of a job's number.
ROWS_TAG, WITHHELD = "rows", "withheld"
LOGGED_GROUPS = 30
FOLD_FACTS = ("median_distance", "n_support", "n_bounded", "n_members", "threshold")


def params(settings: dict[str, Any]) -> dict[str, str]:
    """Keys as they are typed on the command line: `kernel`, `kernel.scale`."""
    return {
        key.removesuffix(".name"): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in settings.items()
        if value is not None and not key.startswith("default_grids")
    }


def metrics(record: Record) -> list[Metric]:
    # With a fixed time, uploading a record twice adds nothing.
    final, now = record.final, int(record.finished * 1000)
    per_class = zip(record.dataset.classes, final.facts.get("n_support_per_class", ()), strict=False)
    values = {
        **final.facts,
        "score": record.score.mean,
        "score_low": record.score.low,
        "score_high": record.score.high,
        "inner_score": final.inner_score,
        **{name: estimate.mean for name, estimate in record.scores.items()},
        **{f"best_{name}": value for name, value in final.params.items()},
        **_flat({"n_support_class": dict(per_class)}),
        **{f"wins/{family}": wins for family, wins in record.family_wins.items() if len(record.family_wins) > 1},
        **{f"seconds_{name}": value for name, value in record.seconds.items()},
        **(record.probability or {}),
        **_flat(
            {name: value for _, fact in record if isinstance(fact, Logged) for name, value in fact.metrics().items()}
        ),
        **_flat({"block_weight": {one.name: one.weight for one in record.blocks}}),
        **_flat({"block_alone": {one.name: one.alone.mean for one in record.blocks if one.alone}}),
        **_flat({"block_added": {one.name: one.added.mean for one in record.blocks if one.added}}),
        "baseline": record.baseline,
        "fits": record.fits,
        "unconverged_fits": record.unconverged_fits,
        **_findings(record),
        **(of_test_set(record.test) if record.test else {}),
    }
    # A run's page lists its metrics in the order in which they came.
    entries = [(name, values[name], 0) for name in sorted(values, key=lambda name: name not in SCORES)]
    # The run table shows a metric's last step, so the series have names of their own.
    for step, fold in enumerate(record.folds):
        series = {name: fold.facts.get(name) for name in FOLD_FACTS} | fold.params
        series |= {"score": fold.score, "inner_score": fold.inner_score}
        entries += [(f"fold/{name}", value, step) for name, value in series.items()]
    entries += [("learning_curve", point.score, point.rows) for point in record.learning_curve or ()]
    return as_metrics(entries, now)


def as_metrics(entries: Iterable[tuple[str, Any, int]], milliseconds: int) -> list[Metric]:
    """Each entry is a name, a value and a step. What is not a finite number is left out."""
    return [
        Metric(re.sub(r"[^\w./ -]", "_", name)[:250], float(value), milliseconds, step)
        for name, value, step in entries
        if isinstance(value, int | float) and math.isfinite(value)
    ]


def of_test_set(test: SeparateTest) -> dict[str, float | None]:
    values = {"score": test.score, "score_low": test.low, "score_high": test.high, **test.scores, **_findings(test)}
    return {f"test_{name}": value for name, value in values.items()}


def _findings(found: Breakdown) -> dict[str, float | None]:
    groups = found.by if found.by and len(found.by) <= LOGGED_GROUPS else []
    return {
        **{name: rate.mean for name, rate in found.rates or () if rate},
        **{f"calibration_{name}": one.mean for name, one in (found.calibration or {}).items()},
        **({"coverage": found.coverage.mean, "coverage_width": found.coverage.width} if found.coverage else {}),
        "unusual": found.unusual,
        **_flat({"by": {one.name: one.score for one in groups}}),
    }


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    """The entries of an inner dict, whose keys may be the user's, become `name/key`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{name}/{key}": one for key, one in zip(_as_keys(list(value)), value.values(), strict=True)}
        else:
            flat[name] = value
    return flat


def tags(record: Record) -> dict[str, str]:
    values = {
        "dataset.fingerprint": record.dataset.fingerprint,
        "final_kernel": record.final.kernel,
        "final_model": describe_model(record),
        "members": "\n".join(map(describe_member, record.final.members)),
        "converged": str(not record.unreliable).lower(),
        "validation": record.test.validation if record.test and record.test.estimates else None,
        "verdict": failed_as(record),  # At once. Any other is known only when the sweep ends.
        "confounds": record.confounds.verdict if record.confounds else None,
        **{f"version.{package}": version for package, version in record.versions.items()},
        "warnings": _warnings(record),
    }
    return {key: value for key, value in values.items() if value}


def _warnings(record: Record) -> str:
    """One on each line. What must be read before the score comes first."""
    texts = dict.fromkeys(filter(None, [record.alarm, record.doubt, *record.warnings]))
    return "\n".join(" ".join(text.splitlines()) for text in texts)


def dataset(record: Record) -> tuple[str, str, str]:
    """Its name, digest and profile."""
    facts = record.dataset
    return facts.name, facts.fingerprint, json.dumps({"num_rows": facts.rows, "num_features": facts.features})


def _varied(manifest: Manifest) -> list[str]:
    """The keys that tell a sweep's jobs apart. One that only some jobs use, such as the solver, must vary in those."""
    keys = dict.fromkeys(key for job in manifest.jobs for key in job.facets)
    return [key for key in keys if len({job.facets[key] for job in manifest.jobs if key in job.facets}) > 1]


def short_id(manifest: Manifest) -> str:
    """Names begin with it, since MLflow's tables and legends cut off their ends."""
    return manifest.id.rpartition("-")[2]


def parent_name(manifest: Manifest) -> str:
    started = manifest.id.rpartition("-")[0]
    return " ".join(filter(None, [short_id(manifest), ", ".join(_varied(manifest)), "sweep", started]))


def child_names(manifest: Manifest) -> list[tuple[str, str]]:
    """Each job's name, which leads with its sweep, its number and what differs, and its varied keys with values."""
    keys, names = _varied(manifest), []
    for number, job in enumerate(manifest.jobs):
        own = {key: job.facets[key] for key in keys if key in job.facets}
        first = [value if key in GROUPS else f"{key.rpartition('.')[2]}={value}" for key, value in own.items()]
        rest = [value if key in GROUPS else f"{key}={value}" for key, value in job.facets.items() if key not in own]
        name = " · ".join(" ".join(words) for words in (first, rest) if words)
        varied = " ".join(f"{key}={value}" for key, value in own.items())
        names.append((f"{short_id(manifest)} #{number} {name}", varied))
    return names


def sweep_metrics(comparisons: Sequence[Comparison]) -> list[Metric]:
    """Not called `score`, so that a search for the best run never finds a parent, which has no model."""
    suffixes = [f"/{name}" for name in _as_keys([one.title for one in comparisons])] if len(comparisons) > 1 else [""]
    entries = []
    for comparison, suffix in zip(comparisons, suffixes, strict=False):
        score, now = comparison.honest, int(max(member.record.finished for member in _members(comparison)) * 1000)
        title, test = "nested_score" if comparison.failure else "honest_score", comparison.recommended.record.test
        values = {title: score.mean, f"{title}_low": score.low, f"{title}_high": score.high}
        others = {"honest_permutation_p": comparison.permutation_p, "recommended_test_score": test and test.score}
        entries += as_metrics([(name + suffix, value, 0) for name, value in (values | others).items()], now)
    return entries


def sweep_tags(comparisons: Sequence[Comparison], failed_later: Collection[int]) -> dict[str, str]:
    """`failed_later` holds the jobs whose models have failed an evaluation since."""

    def advice(comparison: Comparison) -> str:
        best = comparison.recommended
        failed = failed_as(best.record) or (best.record.job in failed_later and FAILED)
        return f"{failed}: {best.name}" if failed else f"use {best.name}"

    values = {
        "metric": ", ".join(dict.fromkeys(comparison.metric.name for comparison in comparisons)),
        "verdict": ", ".join(sorted(map(advice, comparisons), key=lambda text: text.startswith("use "))),
        "converged": str(not any(comparison.unreliable for comparison in comparisons)).lower(),
        "warnings": "\n".join(filter(None, (_warnings(comparison.recommended.record) for comparison in comparisons))),
    }
    return {key: value for key, value in values.items() if value and comparisons}


def verdicts(comparisons: Sequence[Comparison], failed_later: Collection[int]) -> dict[int, str]:
    """By job. Of a method that ran under several seeds, only the run whose model is to be used is `recommended`."""
    found = {}
    for comparison in comparisons:
        for entry in comparison.entries:
            for place, member in enumerate(comparison.members(entry)):
                verdict = "other seed" if entry.outcome == RECOMMENDED and place else entry.outcome
                job = member.record.job
                found[job] = failed_as(member.record) or (FAILED if job in failed_later else verdict)
    return found


def verdict_tags(verdict: str) -> dict[str, str]:
    return {"verdict": verdict, "recommended": str(verdict == RECOMMENDED).lower()}


def _members(comparison: Comparison) -> list[Entry]:
    return [member for entry in comparison.entries for member in comparison.members(entry)]


def position(manifest: Manifest, job: int | None) -> str:
    """Sorted downwards, these put the latest sweep first, and each parent above its jobs in their order."""
    return f"{manifest.id} {len(manifest.jobs) - (-1 if job is None else job):07}"


def identifier(text: str) -> str:
    """Safe to quote in a search filter."""
    return re.sub(r"[^\w-]", "_", text)


def _as_keys(names: list[str]) -> list[str]:
    """MLflow refuses most punctuation in keys. Numbering keeps names apart that differ only in it."""
    cleaned = [identifier(name)[:100] for name in names]
    if len({name.lower() for name in cleaned}) < len(cleaned):
        return [f"{number}_{name}" for number, name in enumerate(cleaned)]
    return cleaned
