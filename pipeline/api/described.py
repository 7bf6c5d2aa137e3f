"""The config that stands for a study which was set up in Python."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from pipeline.config import (
    Config,
    CVConfig,
    KernelConfig,
    LearnerConfig,
    ModelConfig,
    PriorConfig,
    ReportConfig,
    SearchConfig,
    SolverConfig,
    given,
)
from pipeline.errors import UserError
from pipeline.kernels.families import AUTO
from pipeline.learners.svm.kernel_keys import build_kernels
from pipeline.learners.svm.tuning import SOLVERS, SVM
from pipeline.results.files import plain
from pipeline.results.record import GIVEN_ROWS
from pipeline.selection.design import Design
from pipeline.strategies.local_svm import LocalSVM

IN_PYTHON = "python"  # The `dataset` of rows that no file holds.


def described(design: Design, found: Config, kernel: Any, positive: Any, permutations: int) -> tuple[Config, list[str]]:
    """Also returns what no config can name, without which the command line cannot run the study again."""
    search, resampling, recipe = design.search, design.resampling, design.search.recipe
    learner, splitters = search.learner, resampling.splitters
    params = getattr(learner, "params", None) or None
    scheme = "leave_one_group_out" if resampling.pools else None if "outer" in splitters else resampling.scheme
    point = asdict(search.operating_point) if search.operating_point else {}
    config = Config(
        dataset=replace(found.dataset, positive=plain(positive)),
        learner=LearnerConfig(learner.name, params=plain(params)),
        search=SearchConfig(metric=search.metric.name, criterion=search.criterion, race=search.race),
        cv=CVConfig(len(design.outer) // resampling.repeats, len(design.final), resampling.repeats, scheme),
        preprocess=recipe.steps.as_config(),
        model=ModelConfig(plain(recipe.class_weight), bool(search.probability), **point),
        report=ReportConfig(
            design.task.default_margin(design.sample, search.metric),
            int(permutations),
            search.importance,
            search.learning_curve,
        ),
        seed=int(recipe.seed),
        n_jobs=1,
        memory_gb=float(recipe.memory_gb),
    )
    config.cv.share_folds = resampling.share_folds
    config.cv.group_duplicates, config.cv.independent = found.cv.group_duplicates, found.cv.independent
    if resampling.prescribed:
        config.cv.outer = CVConfig.outer
    elif scheme == "time":
        config.cv.outer = int(resampling.outer)  # The first periods may go untested.
    if "inner" not in splitters:
        config.cv.inner = int(resampling.inner)  # With few groups there are fewer.
    named = {
        GIVEN_ROWS: found.dataset.name != IN_PYTHON,
        "the folds": not splitters,
        "the transformer": not recipe.steps.transformer,
    }
    if isinstance(learner, LocalSVM):
        config.learner.cell_size = learner.cell_size
    if isinstance(learner, SVM):
        config.kernel, named["the kernel"] = _kernel_config(learner, kernel, design.sample.layout.kind)
        config.solver = SolverConfig(learner.solver.name, **plain(asdict(learner.solver)))
        config.search.C, config.search.epsilon = list(learner.Cs), learner.epsilons and list(learner.epsilons)
        named["the solver"] = type(learner.solver) is SOLVERS.get(learner.solver.name)
    else:
        config.kernel, config.solver, config.prior = (
            KernelConfig(None),
            SolverConfig(None, None),
            PriorConfig(None, None),
        )
        named["the estimator"] = learner.name != "custom" and config.learner.params == params
    return config, [part for part, is_named in named.items() if not is_named]


def _kernel_config(svm: SVM, given_as: Any, kind: str) -> tuple[KernelConfig, bool]:
    """With whether it gives these very kernels."""
    first = svm.kernels[0]
    attempts = [KernelConfig(given_as)] if isinstance(given_as, str) else []
    with suppress(TypeError):  # Not all parameters have a key.
        attempts.insert(0, KernelConfig(first.family, **plain(first.params())))
    families = [kernel.family for kernel in svm.kernels]
    attempts.append(KernelConfig(AUTO, families=families))
    attempts.append(KernelConfig(AUTO, families=families, scale=plain(first.params().get("scale"))))
    for attempt in attempts:
        with suppress(UserError):
            if tuple(build_kernels(str(attempt.name), given(attempt), kind)) == svm.kernels:
                return attempt, True
    return KernelConfig("composite", expression="; ".join(map(repr, svm.kernels))), False
