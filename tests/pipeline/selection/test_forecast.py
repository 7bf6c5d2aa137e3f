"""The estimate before long work, and the progress lines during it. The clock is simulated."""

import types

import numpy as np
import pytest

from pipeline import UserError, nested_cv
from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.selection import forecast
from pipeline.selection.resampling import Resampling
from pipeline.support.messages import duration
from pipeline.support.progress import ProgressLines
from pipeline.sweeps.builder import build_search
from pipeline.tasks import task_of

SET_UP, PER_ENTRY = 0.01, 5e-8  # The seconds of one pass.


@pytest.fixture
def simulated(monkeypatch):
    """Returns a function that plans a study of so many rows, on a machine where a pass has a known cost."""
    clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)

    def score_pass(design, _workspace, _one, batches):
        clock.now += (SET_UP + PER_ENTRY * len(design.final[0].train) ** 2) * len(batches) / 6

    monkeypatch.setattr(forecast, "time", clock)
    monkeypatch.setattr(forecast, "score_pass", score_pass)

    def plan(rows, permutations=0, local=False, max_days=14, **resampling):
        sample = Sample(np.random.default_rng(0).normal(size=(rows, 2)), np.arange(rows) % 2, np.arange(2))
        search = build_search(Config().changed({"memory_gb": 100, "learner.name": "local_svm" if local else "svm"}))
        return forecast.planned(
            sample, search, Resampling(**resampling), task_of(sample), permutations, lambda _: 2, max_days
        )[1]

    return plan


def cost(rows):
    return SET_UP + PER_ENTRY * rows**2


def test_the_estimate_is_the_sum_over_all_passes_and_refits(simulated):
    outer, final = 25 * cost(12_800) + 5 * cost(16_000) / 6, 5 * cost(16_000) + cost(20_000) / 6
    assert simulated(20_000).thread_seconds == pytest.approx(outer + final)
    assert simulated(20_000, permutations=3, repeats=2).thread_seconds == pytest.approx(8 * outer + final)
    shared = simulated(20_000, share_folds=True).thread_seconds
    assert shared == pytest.approx(outer + final - 25 * cost(12_800) + 10 * cost(12_000))


def test_local_svms_are_expected_to_grow_in_proportion(simulated):
    small, large = (simulated(rows, local=True).thread_seconds for rows in (30_000, 300_000))
    assert large / small == pytest.approx(10)
    assert small == pytest.approx(75 * 5 * cost(1600), rel=0.1)  # Five times the rows, in cells, with five folds each.


def test_the_message_names_what_would_help(simulated):
    found = simulated(20_000)
    assert found.message(2).startswith("Expect about 3 minutes and ")
    assert ("learner=local_svm" in found.message(2), "cv.repeats" in found.message(2)) == (True, False)
    assert found.message(100) is None
    repeated = simulated(5000, repeats=5).message(1)
    assert ("local_svm" in repeated, "cv.repeats=1 is up to 5 times as fast" in repeated) == (False, True)


def test_a_short_study_is_not_timed(simulated):
    assert simulated(600) is None


def test_what_cannot_finish_is_refused_unless_the_limit_is_raised(simulated):
    with pytest.raises(UserError, match=r"about \d+ years, which is more than max_days=14.*report.permutations=1000"):
        simulated(600, permutations=10**9)
    assert simulated(600, permutations=10**9, max_days=1e9)
    with pytest.raises(UserError, match=r"cv.repeats=100000000 would need about [\d,]+ GB"):
        simulated(600, repeats=10**8, max_days=1e9)


def test_a_real_trial_refuses_a_trillion_permutations_in_pythons_words(cancer):
    with pytest.raises(UserError, match=r" repeats=1 .* permutations=1000000000000.*raise max_days"):
        nested_cv(*cancer, permutations=10**12)


def test_progress_lines_come_now_and_then():
    now, lines = [0.0], []
    progress = ProgressLines(10_000, lines.append, lambda: now[0])
    for _ in range(10_000):
        now[0] += 1
        progress.advance()
    assert (lines[0], lines[4], 15 < len(lines) < 25) == ("0% done after 30 seconds.", "1% done after 3 minutes.", True)


@pytest.mark.parametrize(
    ("seconds", "text"), [(1.2, "1 second"), (47, "50 seconds"), (9000, "2 hours"), (4e9, "130 years")]
)
def test_a_duration_has_no_more_digits_than_are_known(seconds, text):
    assert duration(seconds) == text
