"""A run is the same whether it has just ended or comes from its folder."""

import pickle
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from sklearn.neighbors import KNeighborsClassifier

from pipeline import UserError, load_study, read_data
from pipeline.kernels import RBF
from pipeline.reporting import plots
from pipeline.results.formats import Logged
from pipeline.results.record import From, Record
from pipeline.results.run import TABLES
from pipeline.tracking import entries
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"outer": 3, "inner": 2, "progress": False}
ALL = QUICK | {"importance": True, "learning_curve": True, "repeats": 2}


def table(rows=90):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "=b", "7"])
    return frame, frame["a"] + frame["=b"] + rng.normal(0, 0.5, rows)


def of_classes():
    frame, score = table()
    by = np.resize(["1", "north"], 90)
    return nested_cv(frame, (score > 0).astype(int), kernel="linear", C=[1, 4], threshold="youden", by=by, **ALL)


def of_numbers():
    frame, score = table(120)
    frame.assign(part=np.resize(list("xxxz"), 120), y=score.mask(score.index == 5)).to_csv("rows.csv", index=False)
    data = read_data("rows.csv", test_where="part=z")
    return nested_cv(data, kernel=RBF(scale=[1, 2]), C=4, epsilon=0.1, **ALL)


def of_another_learner():
    frame, score = table()
    grid = {"n_neighbors": [3, 9], "weights": [None, "distance"]}
    return nested_cv(
        frame, pd.qcut(score, 3, labels=["-x", "01", "1.5"]), learner=KNeighborsClassifier(), params=grid, **QUICK
    )


def drawn(study, name):
    """All texts and numbers in a figure."""
    try:
        figure = study.plot(name)
    except UserError as error:
        return str(error)
    numbers = [
        np.ma.filled(values, np.nan).tolist()
        for axes in figure.axes
        for values in (
            *(line.get_xydata() for line in axes.lines),
            *(points.get_offsets() for points in axes.collections),
            *(image.get_array().astype(float) for image in axes.images),
        )
    ]
    return [text.get_text() for text in figure.findobj(Text)], repr(numbers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "figures"),
    [(of_classes, 10), (of_numbers, 8), (of_another_learner, 4)],
    ids=["classes", "numbers", "another learner"],
)
def test_a_saved_run_loads_as_it_was(make, figures, tmp_path, monkeypatch, blank_plots):
    monkeypatch.chdir(tmp_path)
    study = make()
    loaded = load_study(pickle.loads(pickle.dumps(study)).save())
    assert type(loaded._run) is type(study._run) and study._run.folder is None and loaded._run.fitting is None
    assert (loaded.scores, loaded.rates, loaded.test, loaded.warnings) == (
        study.scores,
        study.rates,
        study.test,
        study.warnings,
    )
    assert loaded.folds == study.folds and loaded.folds[0] != study.folds[1]
    assert repr(loaded) == repr(study)
    for name in ("folds", "candidates", "predictions"):
        pd.testing.assert_frame_equal(loaded.to_frame(name), study.to_frame(name), check_exact=True)
    for name in TABLES:
        if (frame := study._run.table(name)) is None:
            assert loaded._run.table(name) is None
        else:
            pd.testing.assert_frame_equal(loaded._run.table(name), frame, check_exact=True)
    ours, theirs = ({name: drawn(one, name) for name in plots.plot_names(one._run)} for one in (study, loaded))
    assert ours == theirs
    assert sum(not isinstance(figure, str) for figure in ours.values()) == figures


def test_a_report_needs_no_folder(tmp_path, monkeypatch, blank_plots):
    monkeypatch.chdir(tmp_path)
    study = of_classes()
    study.report("before")
    assert [path.name for path in tmp_path.iterdir()] == ["before"]
    load_study(study.save()).report("after")
    before, after = (
        Path(name, "report.md").read_text().partition("## Scores")[2].partition("## Provenance")[0]
        for name in ("before", "after")
    )
    assert "boundary_3d" in before and before == after


def test_a_report_does_without_a_view_that_fails(tmp_path, monkeypatch, blank_plots):
    monkeypatch.setattr(plots, "view_boundary", lambda _: 1 / 0)
    with pytest.warns(UserWarning, match="boundary.png could not be drawn"):
        assert of_another_learner().report(tmp_path / "report.html").exists()


def test_a_loaded_run_reads_only_what_is_wanted(tmp_path, blank_plots):
    study = of_another_learner()
    folder = study.save(tmp_path)
    for name in ("search.csv", "predictions.csv", "data_summary.csv", "model/arrays.npz"):
        (folder / name).unlink()
    loaded = load_study(folder)
    assert loaded.score == study.score and loaded._run.table("data_summary") is None
    with pytest.raises(UserError, match=r"search\.csv is damaged"):
        loaded.to_frame("candidates")


def test_a_new_fact_is_declared_in_one_place(tmp_path):
    class Sizes(Logged):
        by_class: dict[str, int]

        @classmethod
        def of(cls, fitting):
            sample = fitting.dataset.sample
            return cls(by_class=dict(zip(sample.names, sample.class_counts().tolist(), strict=True)))

        def metrics(self):
            return {"size": self.by_class}

    class Longer(Record):
        sizes: Annotated[Sizes | None, From(Sizes.of)] = None

    run = of_another_learner()._run
    Longer.of(run.fitting, job=0, origin=run.record.origin, mlflow_run_id=None).write(tmp_path / "new.json")
    run.record.write(tmp_path / "old.json")
    assert Longer.read(tmp_path / "old.json").sizes is None
    logged = {metric.key: metric.value for metric in entries.metrics(Longer.read(tmp_path / "new.json"))}
    assert (logged["size/01"], logged["size/1_5"]) == (30, 30)
