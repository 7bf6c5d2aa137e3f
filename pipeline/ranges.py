"""The values that a key can have, whatever the data. It imports nothing heavy, so a slip is refused at once."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from pipeline.config import TASKS, Config
from pipeline.errors import UserError, check_choice, check_whole, checked_grid, checked_number, listed, suggestion
from pipeline.support.messages import Setting

METRIC_NAMES = ["accuracy", "balanced_accuracy", "roc_auc", "average_precision", "f1_macro", "mcc", "rmse", "mae", "r2"]
CRITERIA = ("metric", "smooth")
SCHEMES = ("stratified", "time", "leave_one_group_out")
SCALINGS = ("standard", "minmax", "quantile", "none")
BACKENDS = ("CLARABEL", "OSQP", "SCS")
YOUDEN = "youden"
LEAST_CELL_SIZE, MAX_PRIOR_ROWS = 50, 5000
Check = Callable[[Setting, Any], Any]


def _each(check: Check, key: Setting, values: Any) -> None:
    if not (grid := listed(values)):
        raise UserError(key, " is an empty list. Give at least one value.")
    for value in grid:
        check(key, value)


def _count(key: Setting, value: Any) -> None:
    if value is not None:
        check_whole(key, int(value) if isinstance(value, float) and value.is_integer() else value, 1)


def _switch(key: Setting, value: Any) -> None:
    if not (isinstance(value, bool) or getattr(value, "dtype", None) == "bool"):
        raise UserError(key, f" must be true, false or a list of both, not {value!r}.")


def _share(key: Setting, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise UserError(key, f" must lie between 0 and 1, not {value!r}.")


def _rate(key: Setting, value: Any, words: tuple[str, ...] = ()) -> None:
    if not (value in words if isinstance(value, str) else isinstance(value, Real) and 0 < float(value) < 1):
        other = "".join(f", or {word}" for word in words)
        hint = suggestion(value, words)
        raise UserError(key, f" must be a number between 0 and 1, such as 0.9{other}, not {value!r}.{hint}")


def _backend(key: Setting, value: Any) -> None:
    if str(value).upper() not in BACKENDS:
        raise UserError(key, f" must be one of {', '.join(BACKENDS)}, not {value!r}.")


def _threads(key: Setting, value: Any) -> None:
    if value != -1:
        check_whole(key, value, 1)


CHECKS: dict[str, Check] = {
    "dataset.task": partial(check_choice, choices=TASKS),
    "learner.cell_size": partial(check_whole, least=LEAST_CELL_SIZE),
    **{f"kernel.{name}": checked_grid for name in ("scale", "sigma", "c", "degree", "gamma", "k", "decay")},
    **{f"kernel.{name}": partial(checked_grid, allow_zero=True) for name in ("offset", "h")},
    "solver.tol": _share,
    "solver.max_iter": partial(check_whole, least=1),
    "solver.backend": _backend,
    "prior.quantile": _share,
    "prior.sample_size": partial(check_whole, least=2, most=MAX_PRIOR_ROWS),
    "search.C": checked_grid,
    "search.epsilon": partial(checked_grid, allow_zero=True),
    "search.metric": partial(check_choice, choices=METRIC_NAMES),
    "search.criterion": partial(check_choice, choices=CRITERIA),
    "cv.outer": partial(check_whole, least=2),
    "cv.inner": partial(check_whole, least=2),
    "cv.repeats": partial(check_whole, least=1),
    "cv.scheme": partial(check_choice, choices=SCHEMES),
    "preprocess.scale": partial(_each, partial(check_choice, choices=SCALINGS)),
    "preprocess.select": partial(_each, _count),
    "preprocess.pca": partial(_each, _count),
    "preprocess.relevance": partial(_each, _switch),
    "model.threshold": partial(_rate, words=(YOUDEN,)),
    "model.sensitivity": _rate,
    "model.specificity": _rate,
    "report.margin": checked_number,
    "report.permutations": partial(check_whole, least=0),
    "seed": partial(check_whole, least=0, most=2**32 - 1),
    "n_jobs": _threads,
    "memory_gb": checked_number,
    "max_days": checked_number,
}


def check(setting: Setting, value: Any) -> None:
    CHECKS[setting.key](setting, value)


def check_ranges(config: Config) -> None:
    for key, value in config.flat().items():
        if key in CHECKS and value is not None:
            check(Setting(key), value)
