"""What a memory budget decides. How much memory is really used is measured in benchmarks/."""

import itertools
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from pipeline import KernelSearchCV, KernelSVC
from pipeline.config import Config
from pipeline.data.python_input import numeric_layout
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.learners.kernel.memory import plan_memory
from pipeline.learners.training import TrainingSet
from pipeline.selection.design import Design, InnerFold
from pipeline.selection.executor import Executor
from pipeline.selection.grid import Pass, _shares, score_pass
from pipeline.selection.resampling import Resampling
from pipeline.support import resources
from pipeline.support.resources import GIGABYTE
from pipeline.support.workspace import Workspace
from pipeline.sweeps.builder import build_search
from solvers import SMO

X, Y = make_classification(700, 15, n_informative=6, n_classes=3, flip_y=0.1, random_state=0)


@given(st.integers(200, 100_000), st.floats(0.25, 64))
def test_a_plan_stays_within_its_budget_and_uses_it(rows, memory_gb):
    plan = plan_memory(
        memory_gb,
        lambda cached: SMO().working_bytes(rows, cached),
        rows=rows,
        other_bytes=1000,
        base_bytes=10 * rows**2,
    )
    assert plan.cache_bytes + plan.base_bytes < plan.total_bytes <= memory_gb * GIGABYTE
    assert plan.cache_bytes == 8 * rows**2 or plan.total_bytes > 0.98 * memory_gb * GIGABYTE


def test_threads_drop_to_fit_the_budget():
    sample = Sample(np.zeros((10_000, 2)), np.arange(10_000) % 2, np.arange(2))

    def threads(memory_gb):
        design = Design.flat(sample, build_search(Config(memory_gb=memory_gb)), Resampling())
        return design.threads(n_jobs=8)

    assert [threads(memory_gb) for memory_gb in (0.5, 1.5, 3, 100)] == [1, 1, 3, 8]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_gram_that_does_not_fit_gives_the_same_model(form):
    model = KernelSVC(RBF(sigma=4), C=10, solver=SMO(tol=1e-6), memory_gb=1e-4).fit(form(X), Y)
    svc = SVC(gamma=1 / 32, C=10, tol=1e-6).fit(X, Y)
    np.testing.assert_array_equal(model.support_, svc.support_)
    np.testing.assert_allclose(model.decision_function(form(X)), svc.decision_function(X), atol=1e-4)


def test_a_gram_that_does_not_fit_gives_the_same_search():
    ample, tight = (
        KernelSearchCV(RBF(scale=[0.5, 2]), C=[1, 30], solver=SMO(tol=1e-6), memory_gb=memory_gb).fit(X, Y)
        for memory_gb in (1, 1e-4)
    )
    np.testing.assert_array_equal(ample.cv_results_["mean_test_score"], tight.cv_results_["mean_test_score"])


def test_osqp_works_within_a_small_budget():
    model = KernelSVC(RBF(sigma=4), C=10, solver="osqp", memory_gb=1e-4).fit(X, Y)
    svc = SVC(gamma=1 / 32, C=10, tol=1e-6).fit(X, Y)
    np.testing.assert_allclose(model.decision_function(X), svc.decision_function(X), atol=5e-3)


def test_idle_threads_help_with_the_refit_and_change_no_digit(monkeypatch):
    monkeypatch.setattr("pipeline.kernels.matrix.SHARED_VALUES", 1)
    threads, fill = set(), RBF.fill

    def slowly(self, *arguments):
        if sys._getframe(1).f_code.co_name in ("run", "_share"):
            threads.add(threading.get_ident())
            time.sleep(0.01)
        fill(self, *arguments)

    monkeypatch.setattr(RBF, "fill", slowly)
    one, three = (KernelSearchCV(RBF(scale=1), C=[1, 30], n_jobs=count).fit(X, Y) for count in (1, 3))
    np.testing.assert_array_equal(one.dual_coef_, three.dual_coef_)
    assert len(threads) > 1


def test_prediction_in_blocks_equals_prediction_at_once():
    model = KernelSVC().fit(X, Y)
    many = np.tile(X, (13, 1)).astype(np.float32)
    np.testing.assert_array_equal(model.predict(many), np.tile(model.predict(many[:700]), 13))


@given(st.integers(1, 12), st.integers(1, 9), st.integers(1, 10))
def test_every_candidate_of_every_fold_is_dealt_once(folds, candidates, threads):
    shares = _shares(folds, candidates, threads)
    assert [sorted(itertools.chain(*parts)) for parts in shares] == [list(range(candidates))] * folds
    assert all(part for parts in shares for part in parts)
    assert sum(map(len, shares)) >= min(threads, folds * candidates)


def test_a_divided_fold_scores_alike_whatever_its_thread_did_in_between():
    design = Design.flat(
        Sample(X, Y, np.arange(3), layout=numeric_layout(X, X.shape[1])),
        build_search(Config().changed({"search.C": [1, 30]})),
        Resampling(),
    )
    workspace, svm = Workspace(), design.search.learner

    def score(fold, batches):
        return score_pass(design, workspace, Pass((InnerFold(None, fold),), (None,)), batches)[0]

    whole = score(0, range(6))
    assert score(0, [4]) == {number: whole[number] for number in (4, 10)}
    svm.fit(TrainingSet.of(design.sample, design.search.recipe), svm.candidates[0], workspace)
    assert score(0, [2]) == {number: whole[number] for number in (2, 8)} != score(1, [2])


def test_a_fold_whose_workspace_has_gone_on_refuses_to_answer():
    design = Design.flat(
        Sample(X, Y, np.arange(3), layout=numeric_layout(X, X.shape[1])),
        build_search(Config().changed({"search.C": 1})),
        Resampling(),
    )
    svm, train = design.search.learner, TrainingSet.of(design.sample, design.search.recipe)
    shared = Workspace()
    apart, first, second = (svm.on_fold(train, [train.sample.X[:9]], one) for one in (Workspace(), shared, shared))
    [[ours]], [[theirs]] = (fold.predict(svm.batches[0], with_decisions=True) for fold in (apart, second))
    np.testing.assert_array_equal(ours.decisions, theirs.decisions)
    with pytest.raises(RuntimeError, match="another fold"):
        list(first.predict(svm.batches[0], with_decisions=True))


def test_blas_has_one_thread_while_folds_run():
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2):
        before = blas_threads()
        with Executor(None, 2) as pool:
            assert pool.result(pool.submit(blas_threads)) <= {1}
        assert blas_threads() == before


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/", {"memory.max": 1}),
        ("0::/slurm/job_7/step_0", {"slurm/memory.max": 8, "slurm/job_7/memory.max": 1, "slurm/job_8/memory.max": 0.1}),
        ("4:cpu,memory:/slurm/job_7", {"memory/slurm/job_7/memory.limit_in_bytes": 1}),
    ],
)
def test_the_least_limit_of_a_container_or_a_job_is_respected(line, limits, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    for name, halves in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{int(halves * GIGABYTE / 2)}\n")
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads this beside the cgroup's quota.
    assert (resources.default_memory_gb(), resources.available_cores()) == (0.25, 1)
