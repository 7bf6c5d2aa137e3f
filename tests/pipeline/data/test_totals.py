"""Rows of totals and means are left out, and ordinary rows never are."""

import numpy as np
import pandas as pd
import pytest

from pipeline import read_data
from pipeline.data.totals import rows_of_totals
from pipeline.data.typed import table_of

ROWS = 60
rng = np.random.default_rng(0)
EXACT = pd.DataFrame(rng.normal(20, 5, (ROWS, 4)), columns=["a", "b", "c", "y"])
BODY = EXACT.round(2)
NAMED = pd.concat([pd.Series([f"s{row}x{row * 7 % 11}" for row in range(ROWS)], name="name"), BODY], axis=1)


def above(frame, *rows):
    return pd.concat([frame, pd.DataFrame(map(dict, rows))], ignore_index=True)


def named(word, values):
    return {"name": word, **values.round(2)}


@pytest.fixture
def read(tmp_path):
    def read(frame, sep=",", **keys):
        frame.to_csv(tmp_path / "data.csv", index=False, sep=sep, decimal="," if sep == ";" else ".")
        return read_data(tmp_path / "data.csv", **keys)

    return read


@pytest.mark.parametrize("sep", [",", ";"])
@pytest.mark.parametrize(
    "frame",
    [
        above(NAMED, named("Total", BODY.sum())),
        above(NAMED, named("Yhteensä", BODY.sum())),
        above(NAMED, named("Average (weighted)", BODY.mean() + 1)),
        above(NAMED, named("Mean", BODY.mean()), named("SD", BODY.std()), named("Max", BODY.max())),
        above(NAMED.assign(name=np.arange(ROWS) * 3 + 1), named("Total", BODY.sum())),
        above(BODY, BODY.sum().round(2)),
        above(BODY, EXACT.sum().round(2)),
        above(BODY, BODY.mean().round(2)),
        above(BODY, BODY.sum(), BODY.mean()),
        above(BODY, {"y": BODY.y.sum()}),
    ],
)
def test_totals_below_the_table_are_left_out_and_said(read, frame, sep):
    data = read(frame, sep)
    assert data.y.tolist() == BODY.y.tolist()
    assert "of totals or means (line" in repr(data) and f" {ROWS + 2}" in data.dataset.exclusions[0]
    assert data.config.drop_totals


def test_totals_above_and_subtotals_within_the_table(read):
    parts = [above(NAMED[at : at + 20], named(f"{at} total", BODY[at : at + 20].sum())) for at in (0, 20, 40)]
    frame = pd.concat([pd.DataFrame([named("All", BODY.sum())]), *parts])
    assert read(pd.concat(parts)).y.tolist() == BODY.y.tolist()
    data = read(frame)
    assert data.y.tolist() == frame.y.iloc[data.rows].tolist() == BODY.y.tolist()


def test_the_sum_of_the_labels_is_no_class(read):
    frame = BODY.assign(y=(BODY.y > 20).astype(int))
    assert set(read(above(frame, frame.sum())).y.astype(float)) == {0, 1}


def test_totals_are_left_out_of_a_test_set(read, tmp_path):
    new = (BODY + 1).round(2)
    above(new, new.sum()).to_csv(tmp_path / "test.csv", index=False)
    data = read(BODY, test_path=tmp_path / "test.csv")
    assert data.dataset.test.y.tolist() == new.y.tolist() and data.config.drop_totals
    assert "Test set: Left out 1 row of totals" in repr(data)
    sites = BODY.assign(site=np.resize(["A", "A", "B"], ROWS))
    data = read(above(sites, BODY.sum()), target="y", test_where="site=B")
    assert data.y.tolist() == BODY.y[sites.site == "A"].tolist()
    assert data.dataset.test_rows.tolist() == list(range(2, ROWS, 3))


def test_the_user_and_a_stored_config_can_keep_the_row(read, load):
    frame = above(BODY, BODY.sum())
    assert len(read(frame, drop_totals=False).y) == len(load(frame.to_csv(index=False)).sample) == ROWS + 1
    assert read(BODY).config.drop_totals is None


def test_a_word_alone_is_no_total_where_it_is_a_category_or_a_name(read):
    assert len(read(BODY.assign(rating=np.resize(["good", "poor", "average"], ROWS)), target="y").y) == ROWS
    assert len(read(NAMED.replace({NAMED.name.iloc[-1]: "Max"})).y) == ROWS


@pytest.mark.parametrize("draw", ["normal", "counts", "ratings", "flags"])
def test_ordinary_rows_are_never_totals(draw):
    random = np.random.default_rng(1)
    for _ in range(60):
        shape = random.integers(6, 80), random.integers(1, 30)
        values = {
            "normal": random.normal(size=shape).round(random.integers(4)),
            "counts": random.negative_binomial(0.3, 0.1, shape),
            "ratings": np.clip(3 + random.normal(size=(shape[0], 1)) + random.normal(0, 0.3, shape), 1, 5).round(),
            "flags": random.random(shape) < 0.05,
        }[draw]
        assert not len(rows_of_totals(table_of(pd.DataFrame(values.astype(float)), "X")))


@pytest.mark.parametrize("statistic", [np.sum, np.mean])
def test_the_last_of_very_many_rows_is_judged_too(statistic):
    values = np.random.default_rng(2).lognormal(size=(30_000, 3)).round(3)
    assert not len(rows_of_totals(table_of(pd.DataFrame(values), "X")))
    frame = pd.DataFrame(np.vstack([values, statistic(values, axis=0).round(3)]))
    assert rows_of_totals(table_of(frame, "X")).tolist() == [len(values)]
