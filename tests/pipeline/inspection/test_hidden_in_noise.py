"""Subjects, copies, row numbers and time, hidden in noise. Each study must score as chance does, or ask."""

import itertools
import zlib

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, read_data
from pipeline.data.questions import Unanswered
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"C": 8, "inner": 2, "progress": False}
NAMES = ["patient_id", "MRN", "eid", "USUBJID", "Participant No", "k", "Proband", "ref", "患者"]
PEOPLE = [f"{first} {last}" for first in ("Ana", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal") for last in "KLMNOPQRST"]
IDS = {
    "counted": lambda rng, n: np.arange(n) + 1,
    "three digits": lambda rng, n: rng.choice(np.arange(100, 1000), n, replace=False),
    "seven digits": lambda rng, n: 1_000_000 + rng.choice(9_000_000, n, replace=False),
    "floats": lambda rng, n: (1000 + rng.permutation(n)).astype(float),
    "prefixed": lambda rng, n: np.array([f"S-{number:03}" for number in rng.permutation(n)]),
    "hashes": lambda rng, n: np.array([rng.bytes(6).hex() + "f" for _ in range(n)]),
    "people": lambda rng, n: rng.permutation(PEOPLE)[:n],
}
REPLICATES = [
    "{s}_{r}",
    "P{s}-rep{r}",
    "M{s}{letter}",
    "scan{r}_sub{s}",
    "img_{s}_{r}.png",
    "S{s}.{r}",
    "{row}_P{s}_L",
    "P{s}_{visit}",
    "P{s}{again}",
    "sub-{s}_ses-{r}_T1w.nii.gz",
    "P{s}_rep{r}_S{row}_L001.bam",
    "Donor {s}, replicate {r}",
]
DAYS = pd.date_range("2019-03-01", periods=240)
TIMES = {
    "iso": ("date", DAYS.strftime("%Y-%m-%d")),
    "day first": ("Datum", DAYS.strftime("%d.%m.%Y")),
    "month first": ("when", DAYS.strftime("%m/%d/%Y")),
    "in words": ("seen", DAYS.strftime("%d %b %Y")),
    "typed": ("moment", DAYS),
    "packed": ("d", DAYS.strftime("%Y%m%d").astype(int)),
    "unix": ("recorded", 1_600_000_000 + 3607 * np.arange(240)),
    "milliseconds": ("timestamp", 1_600_000_000_000 + 60_013 * np.arange(240)),
    "counted": ("week", np.arange(240)),
    "unnamed count": ("n", np.arange(240)),
    "fractions": ("time", np.arange(240) / 8),
}


def generator(*case):
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def noise(rng, rows, columns=6):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")


def subjects(rng, count=70):
    """Each row's subject and its number within it, with features and a label that are the subject's own."""
    visits = rng.integers(2, 6, count)
    subject, visit = np.repeat(np.arange(count), visits), np.concatenate([np.arange(one) for one in visits])
    X = noise(rng, count).iloc[subject].reset_index(drop=True) + 0.2 * noise(rng, len(subject))
    return subject, visit + 1, X.round(3), pd.Series(rng.permutation(np.arange(count) % 2)[subject], name="y")


def walks(rng, numeric):
    X = noise(rng, len(DAYS), 5).cumsum().round(3)
    y = X.pop("x4").rename("y")
    return X, y if numeric else (y > y.median()).map({True: "up", False: "down"})


def shuffled(rng, X, y):
    order = rng.permutation(len(y))
    return X.iloc[order].reset_index(drop=True), y.iloc[order].reset_index(drop=True)


@pytest.fixture
def studied(tmp_path):
    """The outcome, which is the same through a file and a DataFrame: the study, or None for a question."""

    def run(X, y, **options):
        X.assign(y=y).to_csv(path := tmp_path / "table.csv", index=False)
        outcomes = []
        for arguments in (lambda: (X, y), lambda: (read_data(path),)):
            try:
                outcomes.append(nested_cv(*arguments(), **QUICK, **options))
            except Unanswered as question:
                assert "=" in str(question)
                outcomes.append(None)
        if None in outcomes:
            assert outcomes == [None, None]
        else:
            assert outcomes[0].score.mean == pytest.approx(outcomes[1].score.mean, abs=1e-6)
        return outcomes[0]

    return run


def assert_chance(study, units):
    """Within three and a half standard errors of guessing, for so many independent labels."""
    assert study.scores["balanced_accuracy"].mean < 0.5 + 3.5 * 0.5 / np.sqrt(units)


@pytest.mark.parametrize("form", IDS)
@pytest.mark.parametrize("case", range(3))
def test_subjects(form, case, studied):
    rng = generator(form, case)
    subject, _, X, y = subjects(rng)
    name = NAMES[(3 * list(IDS).index(form) + case) % len(NAMES)]
    X.insert(rng.integers(7), name, IDS[form](rng, 70)[subject])
    study = studied(*(shuffled(rng, X, y) if case else (X, y)))
    assert_chance(study, 70)
    assert name not in study.model.layout.features


@pytest.mark.parametrize(
    ("pattern", "name"), [*zip(REPLICATES, itertools.cycle(["file", "MouseID"])), ("{s}.{r}", "sample")]
)
def test_subjects_in_the_stems_of_ids(pattern, name, studied):
    rng = generator(pattern, name)
    subject, visit, X, y = subjects(rng)
    parts = enumerate(zip(300 + rng.permutation(70)[subject], visit, strict=True))
    visits, again = ["", "BL", "M6", "week12", "EOT", "post_1"], ["", "", "_rep2", "_rep3", "_rep4", "_rep5"]
    X[name] = [
        pattern.format(s=s, r=r, letter="_abcde"[r], row=row, visit=visits[r], again=again[r]) for row, (s, r) in parts
    ]
    study = studied(*shuffled(rng, X, y))
    assert_chance(study, 70)
    assert len(set(study.held_out.prediction.truth.groups)) == 70


@pytest.mark.parametrize("form", ["three digits", "prefixed", "people"])
@pytest.mark.parametrize("name", ["eid", "k"])
def test_subjects_whose_id_is_all_that_they_share(form, name, studied):
    rng = generator(form, name)
    subject, _, X, y = subjects(rng)
    X = noise(rng, len(y), 2).assign(**{name: IDS[form](rng, 70)[subject]})
    if study := studied(*shuffled(rng, X, y)):
        assert_chance(study, 70)


@pytest.mark.parametrize("numbered", [None, "before", "after"])
@pytest.mark.parametrize("kind", ["oversampled", "doubled", "whole numbers"])
def test_copies(kind, numbered, studied):
    rng = generator(kind, numbered)
    X, y = noise(rng, 150), pd.Series(np.arange(150) < (30 if kind == "oversampled" else 75)).astype(int)
    X, y = shuffled(rng, (X * 10).round() if kind == "whole numbers" else X, y)
    if numbered == "before":
        X.insert(0, "n", 500 + 3 * np.arange(150))
    again = rng.choice(np.flatnonzero(y), 90) if kind == "oversampled" else np.arange(150)
    X, y = shuffled(rng, pd.concat([X, X.iloc[again]]), pd.concat([y, y.iloc[again]]))
    if numbered == "after":
        X.insert(0, "n", np.arange(len(y)))
    assert_chance(studied(X, y), 100)


@pytest.mark.parametrize("name", ["id", "accession", "n", "Lfd. Nr"])
@pytest.mark.parametrize("form", ["counted", "with gaps", "far apart", "falling", "by class", "shuffled", "restarted"])
def test_row_numbers_of_a_table_that_was_sorted_by_class(name, form, studied):
    rng = generator(name, form)
    y = pd.Series((np.arange(200) >= (100 if form != "restarted" else 140)).astype(int))
    numbers = {
        "counted": np.arange(200),
        "far apart": 10_000 + rng.integers(1, 900, 200).cumsum(),
        "falling": 5000 - rng.integers(1, 9, 200).cumsum(),
        "by class": np.arange(200) % 100 + 1000 * (y + 1),
        "restarted": np.arange(200) % 140,
    }.get(form, 1000 + rng.integers(1, 9, 200).cumsum())
    X = noise(rng, 200, 3).assign(**{name: numbers})
    study = studied(*(shuffled(rng, X, y) if form == "shuffled" else (X, y)))
    assert_chance(study, 200)
    assert name not in study.model.layout.features


@pytest.mark.parametrize("form", TIMES)
@pytest.mark.parametrize("numeric", [False, True])
def test_time(form, numeric, studied):
    rng = generator(form, numeric)
    (X, y), (name, times) = walks(rng, numeric), TIMES[form]
    X.insert(0, name, times)
    X, y = shuffled(rng, X, y) if numeric else (X, y)
    try:
        study = studied(X, y)
    except UserError as error:  # The past may lack a class.
        assert "The folds follow the data" in str(error)
        return
    if study is not None:
        moments = pd.Series(np.arange(240), times)[X[name]].to_numpy()
        assert all(np.ptp(moments[fold.test_rows]) + 1 == len(fold.test_rows) for fold in study.folds)
        assert all(fold.n_train == moments[fold.test_rows].min() for fold in study.folds)


@pytest.mark.parametrize("kind", ["walks", "subjects"])
def test_an_order_with_no_column_for_it_is_asked_about(kind, studied):
    rng = generator(kind)
    X, y = walks(rng, True) if kind == "walks" else subjects(rng)[2:]
    assert studied(X, y) is None
    study = studied(X, y, scheme="time")
    assert study.scores["r2"].mean < 0.2 if kind == "walks" else study.score.mean < 0.7


def test_these_tables_do_fool_random_folds():
    rng = generator()
    assert nested_cv(*subjects(rng)[2:], independent=True, **QUICK).score.mean > 0.85
    assert nested_cv(*walks(rng, True), independent=True, **QUICK).scores["r2"].mean > 0.6
    X, y = noise(rng, 200, 3).assign(n=np.arange(200)), np.arange(200) // 100
    assert nested_cv(X, y, keep="n", **QUICK).score.mean > 0.9
