"""How the configs of several runs differ, and the names that follow from that."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from pipeline.reporting.wording import kernel_title
from pipeline.results.stored_run import StoredRun

# These change where or how fast a run happens, or only what is said about it.
INCIDENTAL = ("n_jobs", "memory_gb", "output_dir", "tracking.", "cluster.", "report.")
Settings = dict[str, Any]


def settings_of(run: StoredRun) -> Settings:
    flat: Settings = {}
    for key, value in run.config.items():
        flat |= {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
    return {key: value for key, value in flat.items() if not key.startswith(INCIDENTAL)}


def is_about_data(key: str) -> bool:
    """Whether it decides the rows and their folds, rather than the method."""
    return key.startswith("dataset.") or key in ("seed", "cv.outer", "cv.repeats", "cv.scheme", "cv.group_duplicates")


def distinctions(runs: Sequence[StoredRun], wanted: Callable[[str], bool]) -> list[list[str]]:
    """For each run, its values of the wanted keys that vary. A kernel's keys count only within its own family."""
    every = [settings_of(run) for run in runs]
    values: dict[tuple[str, Any], set[str]] = {}
    for settings in every:
        for key, value in settings.items():
            values.setdefault(_scope(key, settings), set()).add(repr(value))
    return [
        [
            _as_typed(key, value)
            for key, value in settings.items()
            if wanted(key) and not key.endswith(".name") and len(values[_scope(key, settings)]) > 1
        ]
        for settings in every
    ]


def method_names(runs: Sequence[StoredRun], *, with_solver: bool = True) -> list[str]:
    """The kernel, then whatever else tells these runs' methods apart."""
    several_solvers = with_solver and len({run.record["solver"] for run in runs}) > 1
    ignored = ("kernel.expression", "search.metric", *(["solver."] if not with_solver else []))
    others = distinctions(runs, lambda key: not is_about_data(key) and not key.startswith(ignored))
    return [
        ", ".join([_kernel_name(run, runs), *([run.record["solver"]] if several_solvers else []), *rest])
        for run, rest in zip(runs, others, strict=True)
    ]


def _kernel_name(run: StoredRun, runs: Sequence[StoredRun]) -> str:
    name, family = run.record["kernel"], run.record["final"]["kernel"]
    expression = run.config["kernel"]["expression"]
    if expression and any(
        other.record["final"]["kernel"] == family and other.config["kernel"]["expression"] != expression
        for other in runs
    ):
        return str(expression)
    return "auto" if name == "auto" else kernel_title(family)


def _scope(key: str, settings: Settings) -> tuple[str, Any]:
    section = key.partition(".")[0]
    return key, settings.get(f"{section}.name")


def _as_typed(key: str, value: Any) -> str:
    if key.endswith(("path", "labels")) and value:
        value = "/".join(PurePath(value).parts[-2:])
    text = str(value).replace(" ", "") if isinstance(value, list | dict) else "null" if value is None else value
    return f"{key}={text}"
