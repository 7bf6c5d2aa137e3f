"""A metric where smaller is better, far outside 0 to 1, must tell the same story as the accuracy that it mirrors."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.task import Metric
from tests.quick import EXACT_WORDS

SWEEP = (
    "-m",
    *EXACT_WORDS,
    "dataset=moons,circles",
    "kernel=linear,rbf",
    "search.C=[0.001,8]",
    "cv.inner=2",
    "report.permutations=3",
)


def cost(accuracy):
    return 11 + 2 * (1 - accuracy)


@pytest.mark.parametrize("highest", [13, np.inf])
@pytest.mark.slow
def test_selections_intervals_and_verdicts_mirror_those_of_accuracy(highest, command, monkeypatch):
    mirrored = Metric(
        "cost", "cost", lambda one: cost(METRICS["accuracy"].compute(one)), 11, highest, False, needs_every_class=False
    )
    monkeypatch.setitem(METRICS, "cost", mirrored)
    command(*SWEEP)
    done = command(*SWEEP, "search.metric=cost", "report.margin=0.02")
    for plain, other in zip(done.results[:4], done.results[4:], strict=True):
        assert [fold["candidate"] for fold in other["folds"]] == [fold["candidate"] for fold in plain["folds"]]
        assert other["permutation"]["p_value"] == plain["permutation"]["p_value"]
        assert (other["score"]["mean"], other["baseline"]) == pytest.approx((cost(plain["score"]["mean"]), 12))
        assert ["not clearly better" in json.dumps(one["warnings"]) for one in (plain, other)] in ([0, 0], [1, 1])
        if highest == 13:
            assert (other["score"]["low"], other["score"]["high"]) == pytest.approx(
                (cost(plain["score"]["high"]), cost(plain["score"]["low"]))
            )
        else:
            half = stats.t.ppf(0.975, 4) * np.std([fold["score"] for fold in other["folds"]], ddof=1) * 0.45**0.5
            assert other["score"]["high"] == pytest.approx(other["score"]["mean"] + half)
    plain, other = (pd.read_csv(sweep / "summary.csv") for sweep in done.sweeps)
    assert (other.run.tolist(), other.verdict.tolist()) == (plain.run.tolist(), plain.verdict.tolist())
    assert set(plain.verdict) == {"recommended", "worse"}
    np.testing.assert_allclose(other.honest_score, cost(plain.honest_score))
    assert "The best mean rank over 2 data sets goes to RBF." in (done.sweeps[1] / "report.md").read_text()
