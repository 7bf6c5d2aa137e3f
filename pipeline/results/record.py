"""The content of result.json."""

import time
from dataclasses import asdict
from typing import Any

from pipeline.data.dataset import Dataset, fingerprint
from pipeline.results import provenance
from pipeline.selection import permutation
from pipeline.selection.design import Design
from pipeline.selection.metrics import Outcome, all_scores
from pipeline.selection.scoring import probability_losses
from pipeline.selection.study import Fold, Study

FORMAT = 1
REQUIRED_KEYS = ("dataset", "design", "kernel", "solver", "metric", "score", "folds", "final", "origin", "warnings")

Record = dict[str, Any]


def build_record(dataset: Dataset, design: Design, study: Study, test: Outcome | None) -> Record:
    sample, model, evidence = dataset.sample, study.model, list(study.evidence())
    search, groups = design.search, design.sample.groups
    record = {
        "format": FORMAT,
        "dataset": {
            "name": dataset.name,
            "kind": sample.layout.kind,
            "rows": len(sample),
            "features": len(sample.layout.features),
            "target": sample.layout.target,
            "categorical": list(sample.layout.categories),
            "missing_values": dataset.missing_values,
            "left_out": dataset.left_out,
            "notes": dataset.notes,
            "classes": sample.names,
            "class_counts": sample.class_counts().tolist(),
            "positive": sample.names[study.positive] if len(sample.classes) == 2 else None,
            "fingerprint": fingerprint(sample),
        },
        "design": {
            "groups": None if groups is None else len(set(groups.tolist())),
            "weighted": sample.weights is not None,
            "fingerprints": design.fingerprints,
        },
        "kernel": search.name,
        "kernel_grid": [{"family": k.family, "params": k.params(), "python": repr(k)} for k in search.kernels],
        "family_wins": study.family_wins,
        "solver": search.recipe.solver.name,
        "metric": study.metric,
        "score": asdict(study.score),
        "scores": {name: asdict(estimate) for name, estimate in study.scores.items()},
        "baseline": study.baseline,
        "pooled": study.pooled,
        "folds": [_fold_record(fold) for fold in study.folds],
        "final": {
            "kernel": model.kernel.family,
            "params": model.params,
            "candidate": study.search.best.params,
            "inner_score": study.search.best.mean_score,
            "median_distance": model.median_distance,
            "n_support": model.n_support,
            "n_free": model.n_support - model.n_bounded,
            "n_bounded": model.n_bounded,
            "n_support_per_class": model.support_per_class,
            "rkhs_norm": model.rkhs_norm,
            "margin": model.margin,
            "objective": model.evidence.objective,
            "kkt_violation": model.evidence.kkt_violation,
            "duality_gap": model.evidence.duality_gap,
            "converged": model.evidence.converged,
        },
        "fits": sum(item.fits for item in evidence),
        "unconverged_fits": study.unconverged_fits,
        "worst_kkt_violation": max(item.kkt_violation for item in evidence),
        "worst_duality_gap": max(item.duality_gap for item in evidence),
        "warnings": [*dataset.warnings, *study.warnings],
        "seconds": {"study": study.seconds},
        "memory_gb": search.recipe.memory_gb,
        "versions": provenance.versions(),
        "hardware": provenance.hardware(),
        "finished": time.time(),
    }
    if study.permutations:
        record["permutation"] = {
            "p_value": permutation.p_value(study.score.mean, [one.score for one in study.permutations]),
            "scheme": permutation.describe_shuffling(design.sample),
            "draws": [asdict(one) for one in study.permutations],
        }
    if model.calibration:
        record["probability"] = probability_losses(study.outcome)
    if test is not None:
        scores = all_scores(test) | (probability_losses(test) if model.calibration else {})
        record["test"] = {
            "score": scores.get(study.metric),
            "scores": scores,
            "rows": len(test.truth),
            "fingerprint": fingerprint(test.truth),
        }
    return record


def _fold_record(fold: Fold) -> Record:
    return {
        "repeat": fold.repeat,
        "fold": fold.fold,
        "score": fold.score,
        "scores": fold.scores,
        "inner_score": fold.inner_score,
        "kernel": fold.kernel,
        "params": fold.params,
        "candidate": fold.search.best.params,
        "n_train": fold.n_train,
        "n_test": len(fold.test_rows),
        "median_distance": fold.median_distance,
        "n_support": fold.n_support,
        "n_bounded": fold.n_bounded,
        "kkt_violation": fold.evidence.kkt_violation,
        "converged": fold.evidence.converged,
    }


def score_is_unreliable(record: Record) -> bool:
    """Whether a refit behind the score did not converge. Every view of the score must then say so."""
    return not all(fit["converged"] for fit in selections(record))


def selections(record: Record) -> list[Record]:
    """What each outer fold chose, then the final model."""
    return [*record["folds"], record["final"]]


def same_selections(record: Record, other: Record) -> list[bool]:
    pairs = zip(selections(record), selections(other), strict=True)
    return [(a["kernel"], a["candidate"]) == (b["kernel"], b["candidate"]) for a, b in pairs]
