"""The forms that a time takes, the dates that are none, and the answers for rows with no id."""

import numpy as np
import pandas as pd
import pytest

from pipeline.config import Config, CVConfig, DatasetConfig
from pipeline.data.questions import Unanswered
from pipeline.support.messages import Setting
from pipeline.sweeps.datasets import Datasets, load_dataset
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 240
rng = np.random.default_rng(0)
WALK = pd.DataFrame(rng.normal(size=(ROWS, 5)).cumsum(axis=0).round(3), columns=list("abcdy"))
NOISE = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(3), columns=list("uvw"))
DAYS, MONTHS, MINUTES = (pd.date_range("2001-01-01 11:00", periods=ROWS, freq=step) for step in ("D", "MS", "min"))
QUARTERS = pd.period_range("1960Q1", periods=ROWS, freq="Q")
LIVED = rng.integers(20 * 365, 90 * 365, ROWS)
BORN = (pd.Timestamp("2024-01-01") - pd.to_timedelta(LIVED, "D")).astype(str)


@pytest.fixture
def inspect(tmp_path):
    def inspect(frame, *, shuffled=True, repeats=1, **keys):
        (frame.sample(frac=1, random_state=0) if shuffled else frame).to_csv(tmp_path / "rows.csv", index=False)
        dataset = DatasetConfig("file", str(tmp_path / "rows.csv"), target="y", **keys)
        return Datasets().inspect(Config(dataset, cv=CVConfig(repeats=repeats)))

    return inspect


def offered(caught):
    return [part for part in caught.value.message.parts if isinstance(part, Setting)]


def replicates(subjects, each):
    rng, subject = np.random.default_rng(1), np.repeat(np.arange(subjects), each)
    values = rng.normal(size=(subjects, 8))[subject] + rng.normal(0, 0.15, (len(subject), 8))
    frame = pd.DataFrame(values.round(3)).add_prefix("m")
    return frame.assign(y=rng.permutation(np.arange(subjects) % 2)[subject]), subject


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *((DAYS, form) for form in ("%d%b%Y", "%d%b%y", "%d%b%Y:%H:%M:%S")),
        *((MONTHS, form) for form in ("%b %Y", "%B %Y", "%b-%y", "%YM%m", "%m/%Y")),
        *((QUARTERS, form) for form in ("%YQ%q", "%Y-Q%q", "Q%q %Y")),
        *((MINUTES, form) for form in ("%H:%M", "%H:%M:%S", "%I:%M %p")),
    ],
)
def test_each_form_of_time_orders_the_folds(inspect, times, form):
    config, _ = inspect(WALK.assign(when=times.strftime(form)))
    assert (config.dataset.time, config.cv.scheme, config.dataset.groups) == ("when", "time", None)
    sample = load_dataset(config.dataset).sample
    np.testing.assert_array_equal(sample.y[sample.times.argsort()], WALK.y)


def test_quarters_with_several_rows_each_are_asked_about(inspect):
    frame = WALK.assign(period=QUARTERS[np.arange(ROWS) // 8].astype(str))
    with pytest.raises(Unanswered, match="neighbours in column 'period'") as caught:
        inspect(frame)
    assert Setting("dataset.time", "period") in offered(caught)
    assert inspect(frame, time="period")[0].dataset.groups is None
    assert (
        "period" in load_dataset(inspect(NOISE.assign(y=LIVED, period=frame.period))[0].dataset).sample.layout.features
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
        {"Year": MONTHS.year, "Month": MONTHS.strftime("%B")},
        {"collected": 44_000 + np.sort(rng.integers(0, 150, ROWS))},
    ],
)
def test_a_time_among_the_features_is_asked_about_if_the_target_drifts(inspect, columns):
    with pytest.raises(Unanswered, match="fill in between known times") as caught:
        inspect(WALK.assign(**columns))
    assert not inspect(WALK.assign(**columns), keep=offered(caught)[-1].value)[0].dataset.time
    assert not inspect(NOISE.assign(y=LIVED, **columns))[0].dataset.time


@pytest.mark.parametrize(
    "columns",
    [
        {"birth_date": BORN, "pressure": (LIVED / 365 + 10 * NOISE.u).round(1)},
        {"DOB": BORN, "age": LIVED // 365},
        {"hired": BORN, "service": LIVED // 365},
        {"opened": BORN, "age_in_days": LIVED},
    ],
)
def test_a_date_that_gives_an_age_is_no_order(inspect, columns):
    config, findings = inspect(NOISE.assign(y=(LIVED / 365 + rng.normal(0, 8, ROWS)).round(1), **columns), repeats=3)
    assert (findings, config.cv.repeats) == ({}, 3)


def test_a_feature_that_merely_falls_with_the_date_hides_no_series(inspect):
    frame = WALK.assign(date=DAYS, stock=(500 - 0.37 * np.arange(ROWS)).round(2))
    assert "once instead of 3 times" in inspect(frame, repeats=3)[1]["dataset.time"]
    assert "instead" not in inspect(frame)[1]["dataset.time"]


def test_a_few_subjects_that_give_the_label_away_can_be_held_out():
    frame, mouse = replicates(6, 30)
    X, quick = frame.drop(columns="y").assign(tier=[f"M{one}" for one in mouse]), {"C": 8, "inner": 2}
    with pytest.raises(Unanswered, match=r"its 6 values name subjects.*groups='tier'"):
        nested_cv(X, frame.y, **quick)
    study = nested_cv(X, frame.y, groups="tier", progress=False, **quick)
    assert all(not set(mouse[fold.test_rows]) & set(np.delete(mouse, fold.test_rows)) for fold in study.folds)
    with pytest.raises(Unanswered) as caught:
        nested_cv(X.assign(tier=np.where(frame.y, "treated", "control")), frame.y, **quick)
    assert "under other names" in str(caught.value) and "name subjects" not in str(caught.value)


@pytest.mark.parametrize("by_class", [False, True])
def test_adjacent_replicates_are_asked_for_their_ids(inspect, by_class):
    frame, subject = replicates(60, 4)
    frame = frame.join(NOISE).assign(animal=subject)
    frame = frame.sort_values("y", kind="stable") if by_class else frame
    with pytest.raises(Unanswered, match="add a column of their ids") as caught:
        inspect(frame.drop(columns="animal"), shuffled=False)
    assert (Setting("cv.scheme", "time") in offered(caught)) != by_class
    assert inspect(frame, shuffled=False, groups="animal")[0].cv.scheme is None
