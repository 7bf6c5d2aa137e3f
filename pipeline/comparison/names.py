"""How the configs of several runs differ, and the names that follow from that."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from pipeline.config import OPTIONS, files_of
from pipeline.errors import listed
from pipeline.kernels.families import title_of
from pipeline.options import Shapes, Takes
from pipeline.results.run import Run
from pipeline.support.messages import counted

KERNEL_KEYS = ("prior.", "search.C", "search.epsilon")  # Beside the groups, whose keys count within one choice.
BY_CLASSES = (
    "model.class_weight",
    "model.threshold",
    "model.probability",
    "model.coverage",
)  # Their defaults depend on the classes.
BY_FOLDS = ("search.criterion", "search.race", "cv.share_folds")  # And theirs on the target and the folds.
Settings = dict[str, Any]


def settings_of(run: Run) -> Settings:
    shaping = (Shapes.DATA, Shapes.METHOD)
    settings = {key: value for key, value in run.config.flat().items() if OPTIONS[key].shapes in shaping}
    return settings | {"preprocess.function": run.config.preprocess.function or run.record.transformer}


def is_about_data(key: str) -> bool:
    """Whether it decides the rows and their folds, rather than the method."""
    return OPTIONS[key].shapes is Shapes.DATA


def distinctions(runs: Sequence[Run], wanted: Callable[[str], bool]) -> list[list[str]]:
    """For each run, its values of the wanted keys that vary. A kernel's keys count only within its own family."""
    every = [settings_of(run) for run in runs]
    values: dict[tuple[Any, ...], set[str]] = {}
    for run, settings in zip(runs, every, strict=True):
        for key, value in settings.items():
            values.setdefault(_scope(key, settings, run), set()).add(_meaning(key, value))
    return [
        [
            _as_typed(key, value)
            for key, value in settings.items()
            if wanted(key) and not key.endswith(".name") and len(values[_scope(key, settings, run)]) > 1
        ]
        for run, settings in zip(runs, every, strict=True)
    ]


def _meaning(key: str, value: Any) -> str:
    """Equal for a grid however it was written: as 1, [1] or [1.0], and in any order."""
    if OPTIONS[key].takes is not Takes.GRID:
        return repr(value)
    return repr(sorted({repr(float(one) if type(one) is int else one) for one in listed(value)}))


def data_names(runs: Sequence[Run]) -> list[list[str]]:
    """For runs on the same rows: what tells their columns apart. Nothing if they have the same."""
    data = [run.record.dataset for run in runs]
    if len({one.fingerprint for one in data}) == 1:
        return [[] for _ in runs]
    is_named = len({one.name for one in data}) > 1
    keys = distinctions(runs, lambda key: key.startswith("dataset.") and not (is_named and key == "dataset.path"))
    names = [[*([one.name] if is_named else []), *own] for one, own in zip(data, keys, strict=True)]
    if len({repr(name) for name in names}) >= len({one.fingerprint for one in data}):
        return names
    by_count = len({one.features for one in data}) == len({one.fingerprint for one in data})
    return [
        [*name, counted(one.features, "feature") if by_count else f"data {one.fingerprint[:6]}"]
        for name, one in zip(names, data, strict=True)
    ]


def method_names(runs: Sequence[Run], *, with_solver: bool = True) -> list[str]:
    """The learner or its kernel, then whatever else tells these runs' methods apart."""
    solvers = [run.record.solver for run in runs]
    named = solvers if with_solver and len(set(solvers) - {None}) > 1 else [None] * len(runs)
    ignored = ("kernel.expression", "search.metric", *(["solver."] if not with_solver else []))
    others = distinctions(runs, lambda key: not is_about_data(key) and not key.startswith(ignored))
    return [
        ", ".join(filter(None, [_model_name(run, runs), solver, *rest]))
        for run, solver, rest in zip(runs, named, others, strict=True)
    ]


def _model_name(run: Run, runs: Sequence[Run]) -> str:
    family, expression = run.record.final.kernel, run.config.kernel.expression
    if family is None and run.record.kernel:
        return f"{title_of(run.record.kernel)} {run.record.learner_title}"
    if family is None:
        return run.record.learner_title
    name = "auto" if run.record.kernel == "auto" else title_of(family)
    if name == "auto" and run.config.preset != "none":
        name = " or ".join(map(title_of, run.record.family_wins))
    if expression and any(
        one.record.final.kernel == family and one.config.kernel.expression != expression for one in runs
    ):
        name = expression
    return (
        name if all(one.record.learner == run.record.learner for one in runs) else f"{name} {run.record.learner_title}"
    )


def _scope(key: str, settings: Settings, run: Run) -> tuple[Any, ...]:
    """A key tells runs apart only if it varies among those of one scope."""
    section = key.partition(".")[0]
    if key != "preset" and not is_about_data(key) and settings["preset"] != "none":
        return settings["preset"], *_scope(key, settings | {"preset": "none"}, run)
    if key in BY_CLASSES:
        return key, *run.record.dataset.class_counts, None if key == "model.threshold" else settings["learner.name"]
    if key in BY_FOLDS:
        return key, run.record.design.fingerprints["outer"], run.record.task
    if section == "learner":
        return key, settings["learner.name"], None if key == "learner.function" else settings["learner.function"]
    return key, settings.get(f"{section}.name"), settings["learner.name"] if key.startswith(KERNEL_KEYS) else None


def _as_typed(key: str, value: Any) -> str:
    if OPTIONS[key].takes is Takes.FILE and value:
        value = "+".join("/".join(PurePath(path).parts[-2:]) for path in files_of(value))
    text = str(value).replace(" ", "") if isinstance(value, list | dict) else "null" if value is None else value
    return f"{key}={text}"
