"""A config from Python may hold objects, and a stored one may not."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from pipeline.config import IN_PYTHON, Config, KernelConfig, SolverConfig, given
from pipeline.errors import UserError
from pipeline.kernels.families import AUTO
from pipeline.learners.kernel.keys import build_kernels
from pipeline.learners.svm import SOLVERS
from pipeline.results.files import plain
from pipeline.results.record import GIVEN_ROWS
from pipeline.selection.design import Design


def without_objects(config: Config, design: Design) -> tuple[Config, list[str]]:
    """With keys in their place, and the parts that no key can name, which the command line could not run again."""
    learner, solver, resampling = config.learner, config.solver.name, design.resampling
    named = {
        GIVEN_ROWS: config.dataset.name != IN_PYTHON,
        "the folds": not resampling.splitters,
        "the transformer": config.preprocess.function is None,
        "the estimator": learner.function is None and plain(learner.params) == learner.params,
    }
    if not isinstance(config.kernel.name, str | None):
        kernel, named["the kernel"] = _kernel_keys(config.kernel.name, design.sample.layout.kind)
        config = replace(config, kernel=kernel)
    if not isinstance(solver, str | None):
        settings = {key: value for key, value in asdict(solver).items() if key in vars(SolverConfig())}
        config = replace(config, solver=SolverConfig(solver.name, **settings))
        named["the solver"] = type(solver) is SOLVERS.get(solver.name)
    changes: dict[str, Any] = {"learner.function": None, "preprocess.function": None}
    if not isinstance(resampling.outer, int):
        changes |= {"cv.outer": len(design.outer), "cv.scheme": "leave_one_group_out" if resampling.pools else None}
    if not isinstance(resampling.inner, int):
        changes["cv.inner"] = len(design.final)
    stored = config.changed({key: plain(value) for key, value in config.flat().items()} | changes)
    return stored, [part for part, is_named in named.items() if not is_named]


def _kernel_keys(objects: Any, kind: str) -> tuple[KernelConfig, bool]:
    """With whether they give these very kernels."""
    kernels = build_kernels(objects, {}, kind)
    first, families = plain(kernels[0].params()), [kernel.family for kernel in kernels]
    attempts = [KernelConfig(AUTO, families=families), KernelConfig(AUTO, families=families, scale=first.get("scale"))]
    if len(kernels) == 1 and first.keys() <= vars(KernelConfig()).keys():
        attempts.insert(0, KernelConfig(families[0], **first))
    for attempt in attempts:
        with suppress(UserError):
            if build_kernels(attempt.name, given(attempt), kind) == kernels:
                return attempt, True
    return KernelConfig("composite", expression="; ".join(map(repr, kernels))), False
