"""A stored config means what it meant when it was written, whatever today's defaults are."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from pipeline.config import Config

_SCALES = [0.125, 0.25, 0.5, 1, 2, 4]
_BOOSTING = {"max_leaf_nodes": [4, 31], "min_samples_leaf": [20, 5], "max_iter": [30, 100, 300]}
# Versions 0.1 and 0.2 stored none. These are theirs, so they never change.
EARLIER_GRIDS: dict[str, Any] = {
    "auto": {
        "families": [
            *("linear", "polynomial", "rbf", "rational_quadratic"),
            *("spectrum", "subsequence", "weisfeiler_lehman", "shortest_path"),
            *("mean_embedding", "embedding_rbf", "precomputed"),
        ]
    },
    **{name: {} for name in ("linear", "hellinger", "precomputed")},
    "polynomial": {"degree": [2, 3, 4], "offset": [0, 1]},
    "rbf": {"scale": _SCALES},
    "rational_quadratic": {"scale": _SCALES},
    "laplace": {"scale": [0.25, 0.5, 1, 2, 4, 8]},
    "spectrum": {"k": [2, 3, 4, 5], "normalise": True},
    "subsequence": {"k": [2, 3, 4], "decay": 0.5, "normalise": True},
    "weisfeiler_lehman": {"h": [1, 2, 3, 4, 5], "normalise": True},
    "shortest_path": {"normalise": True},
    "mean_embedding": {"scale": _SCALES, "normalise": True},
    "embedding_rbf": {"base.scale": [0.5, 1, 2], "scale": [0.5, 1, 2]},
    "logistic": {"classes": {"C": [1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3]}},
    "ridge": {"numbers": {"alpha": [1e5, 1e4, 1e3, 100.0, 10.0, 1.0, 0.1, 0.01, 1e-3]}},
    "forest": {
        "classes": {"n_estimators": [200], "max_features": ["sqrt", 0.33], "min_samples_leaf": [5, 1]},
        "numbers": {"n_estimators": [200], "max_features": [0.33, 1.0], "min_samples_leaf": [5, 1]},
    },
    "boosting": {"classes": _BOOSTING, "numbers": _BOOSTING},
}
# What the versions that lacked a key did. A key that is not here was as good as null.
WHEN_ABSENT: dict[str, Any] = {
    "learner.name": "svm",
    "search.criterion": "metric",
    "search.race": False,
    "cv.independent": False,
    "cv.share_folds": False,
    "preprocess.deconfound": "none",
    "preprocess.relevance": False,
    "preprocess.as_given": False,
    "report.importance": False,
    "report.blocks": False,
    "report.learning_curve": False,
    "preset": "none",
    "max_days": 14,
    "tracking.rows": False,
    "default_grids": EARLIER_GRIDS,
}


def migrated(content: Any) -> Any:
    """With the keys that came after it was written."""
    if not isinstance(content, dict):
        return content
    content = {key: dict(value) if isinstance(value, dict) else value for key, value in content.items()}
    for key, value in WHEN_ABSENT.items():
        section, _, name = key.rpartition(".")
        if isinstance(holder := content.setdefault(section, {}) if section else content, dict):
            holder.setdefault(name, value)
    return content


StoredConfig = Annotated[Config, BeforeValidator(migrated)]
