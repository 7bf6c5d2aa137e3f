"""Python's keywords are the command line's keys."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pipeline
from pipeline import KernelRegressionCV, KernelSearchCV, KernelSVC, KernelSVR, UserError, read_data
from pipeline.api.keywords import as_keys, composed
from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.config import CONFIG_DIR, OPTIONS
from pipeline.kernels import RBF, Linear
from solvers import SMO
from tests.quick import nested_cv

QUICK = {"C": [1, 8], "outer": 3, "inner": 2}
TYPED = "search.C=[1,8] cv.outer=3 cv.inner=2"
FILE = "dataset=file dataset.path=rows.csv"
X, Y = load_iris(return_X_y=True)
# These belong to `save` and `track`, are `kind=`, or are set by a run for itself.
NO_KEYWORD = {"output_dir", "tracking.uri", "tracking.experiment", "tracking.rows", "dataset.name", "default_grids"}
# Python gives the object itself, under the keyword of the learner, the kernel or the scaling.
FUNCTIONS = {"learner.function", "kernel.function", "preprocess.function"}
RENAMED = {
    "report.blocks": "score_blocks",
    "seed": "random_state",
    "preprocess.scale": "preprocess",
    "kernel.params": "kernel_params",
}


@pytest.mark.parametrize("key", [key for key in OPTIONS if key not in NO_KEYWORD | FUNCTIONS])
def test_a_key_is_a_documented_keyword_of_the_same_last_name(key):
    keyword = RENAMED.get(key, key.removesuffix(".name").rpartition(".")[2])
    function = read_data if key.startswith("dataset.") else pipeline.nested_cv
    assert keyword in inspect.signature(function).parameters
    assert f"\n{keyword}\n    " in function.__doc__
    value = {"preset": "fast", "n_jobs": 3}.get(key, "a value")
    assert composed(as_keys({keyword: value}), {})[key] == value


@pytest.mark.parametrize("group", ["preset", "learner", "kernel", "solver", "dataset"])
def test_each_config_file_means_in_python_what_it_means_to_hydra(group):
    names = sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml"))
    theirs = compose_sweep(parse_arguments(["-m", f"{group}={','.join(names)}"])).configs
    key = group if group == "preset" else f"{group}.name"
    assert [composed({key: name}, {"dataset.name": "breast_cancer"}) for name in names] == theirs


@pytest.fixture
def rows(command):
    X, y = make_classification(100, 4, weights=[0.84], flip_y=0, random_state=0)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(size=X[:, 0] * 3 + np.sin(np.arange(100)), y=y).round(4)
    frame.to_csv("rows.csv", index=False)
    return frame


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "reading", "keywords"),
    [
        (f"{FILE} {TYPED}", {}, QUICK),  # With a rare class.
        (
            f"{FILE} dataset.target=size dataset.drop=y cv.outer=3 cv.inner=2 kernel=linear",
            {"target": "size", "drop": "y"},
            {"outer": 3, "inner": 2, "kernel": "linear"},
        ),
        (
            f"{FILE} {TYPED} kernel.scale=[1,3] prior.quantile=0.3 prior.sample_size=50 solver.tol=0.01",
            {},
            QUICK | {"scale": (1, 3), "quantile": 0.3, "sample_size": np.int64(50), "tol": 0.01},
        ),
        (
            f"{FILE} {TYPED} kernel.sigma=2 report.margin=0.05 seed=4 model.class_weight=null",
            {},
            QUICK | {"sigma": 2, "margin": 0.05, "random_state": 4, "class_weight": None},
        ),
        (
            f"{FILE} {TYPED} preset=accurate preprocess.relevance=false cv.group_duplicates=true",
            {},
            QUICK | {"preset": "accurate", "relevance": False, "group_duplicates": True},
        ),
        (
            f"{FILE} learner=logistic learner.params={{C:[1,8]}} preset=fast",
            {},
            {"learner": "logistic", "params": {"C": [1, 8]}, "preset": "fast"},
        ),
        (
            f"{FILE} {TYPED} learner=kernel_ridge kernel=manhattan",
            {},
            QUICK | {"learner": "kernel_ridge", "kernel": "manhattan"},
        ),
        (
            f"dataset=iris {TYPED} learner=local_svm learner.cell_size=60",
            {"path": None, "kind": "iris"},
            QUICK | {"learner": "local_svm", "cell_size": 60},
        ),
    ],
)
def test_the_same_settings_give_the_same_config_folds_and_score(words, reading, keywords, rows, command):
    (theirs,) = command(*words.split(), "n_jobs=1", "memory_gb=1").folders
    ours = nested_cv(read_data(**{"path": "rows.csv"} | reading), memory_gb=1, **keywords).save()
    configs = [yaml.safe_load((run / "config.yaml").read_text()) for run in (ours, theirs)]
    assert configs[0] == configs[1]
    for name in ("predictions.csv", "search.csv"):
        assert (ours / name).read_text() == (theirs / name).read_text()
    records = [json.loads((run / "result.json").read_text()) for run in (ours, theirs)]
    assert records[0]["score"] == records[1]["score"]
    assert records[0]["given_in_python"] == []


def test_an_order_in_time_that_read_data_found_shapes_the_folds(tmp_path):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(300, 4)).cumsum(axis=0)
    frame = pd.DataFrame(walks, columns=list("abcy")).assign(date=pd.date_range("2020-01-01", periods=300))
    frame.to_csv(tmp_path / "days.csv", index=False)
    data = read_data(tmp_path / "days.csv", target="y")
    for study in (nested_cv(data, kernel="linear", C=1), nested_cv(data, kernel="linear", **QUICK)):
        assert [fold.n_train for fold in study.folds] == [fold.test_rows.min() for fold in study.folds]


@pytest.mark.parametrize(
    ("objects", "keys", "unnamed"),
    [
        ({"kernel": RBF(scale=[1, 2])}, {"kernel.name": "rbf", "kernel.scale": [1, 2]}, []),
        ({"kernel": ["rbf", "linear"]}, {"kernel.name": "auto", "kernel.families": ["rbf", "linear"]}, []),
        ({"kernel": RBF() + Linear()}, {"kernel.name": "composite"}, ["the kernel"]),
        ({"solver": SMO(tol=1e-5)}, {"solver.name": "smo", "solver.tol": 1e-5}, []),
        ({"outer": KFold(4, shuffle=True, random_state=0)}, {"cv.outer": 4}, ["the folds"]),
        ({"preprocess": PCA(2)}, {"preprocess.function": None}, ["the transformer"]),
        ({"learner": KNeighborsClassifier(), "C": None}, {"learner.name": "custom"}, ["the estimator"]),
        ({"by": np.arange(150) % 2}, {"report.by": None}, ["the subgroups"]),
        (
            {"outer": LeaveOneGroupOut(), "groups": np.arange(150) % 3},
            {"cv.scheme": "leave_one_group_out", "cv.outer": 3},
            [],
        ),
    ],
)
def test_an_object_is_stored_as_keys_if_it_has_a_name(objects, keys, unnamed):
    run = nested_cv(X, Y, **QUICK | objects)._run
    assert {key: run.config[key] for key in keys} == keys
    assert run.record.given_in_python == ["the rows", *unnamed]
    assert yaml.safe_load(yaml.safe_dump(run.config.flat())) == run.config.flat()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"repeat": 2}, TypeError, "unexpected keyword argument 'repeat'. Did you mean repeats"),
        ({"seed": 2}, TypeError, "Did you mean random_state"),
        ({"sheet": 2}, TypeError, "give it to read_data"),
        ({"quantile": 50}, UserError, "^quantile= must lie between 0 and 1"),
        ({"degree": 2}, UserError, "^degree= is not used by kernel='rbf'. It belongs to kernel='polynomial'"),
        ({"gamma": 0.125}, UserError, "use sigma=2"),
        ({"kernel": RBF(), "scale": 2}, UserError, "^scale= is not used by kernel=RBF.*Set it on a kernel object"),
        ({"solver": SMO(), "tol": 0.1}, UserError, "^tol= is not used by solver=SMO"),
        ({"solver": "libsvm"}, UserError, "^solver= must be one of smo"),
        ({"solver": SMO}, UserError, "^solver= must be one of smo"),
        ({"kernel": "rfb"}, UserError, "^kernel= must be one of.*Did you mean rbf"),
        ({"preset": "fsat"}, UserError, "^preset= must be one of.*Did you mean fast"),
        ({"time": np.arange(150)}, UserError, "^time= takes a name or a position, but.* ndarray"),
        ({"probability": "yes"}, UserError, "^probability= must be True or False"),
        ({"independent": "yes"}, UserError, "^independent= must be True or False"),
    ],
)
def test_a_slip_is_named_by_its_keyword(keywords, error, message):
    for data in ((X, Y), (read_data(kind="iris"),)):
        with pytest.raises(error, match=message):
            nested_cv(*data, **keywords)


def test_read_data_names_its_own_keywords():
    with pytest.raises(TypeError, match="Did you mean target"):
        read_data("a.csv", traget="y")
    with pytest.raises(UserError, match=r"^drop= is not used by kind='strings'. It belongs to kind='file'"):
        read_data("a.csv", kind="strings", drop="a")
    with pytest.raises(UserError, match="add path="):
        read_data()


def test_a_column_of_weights_is_sample_weight():
    weights, frame = np.arange(150) % 3 + 1.0, pd.DataFrame(X, columns=list("abcd"))
    by_name = nested_cv(frame.assign(w=weights), Y, weights="w", **QUICK)
    assert by_name.score == nested_cv(frame, Y, sample_weight=weights, **QUICK).score
    assert by_name.score != nested_cv(frame, Y, **QUICK).score
    with pytest.raises(UserError, match="Leave one of them out"):
        nested_cv(frame.assign(w=weights), Y, weights="w", sample_weight=weights)


@pytest.mark.slow
def test_a_scheduler_gives_the_same_study_also_with_a_local_function():
    distributed = pytest.importorskip("distributed")
    keywords = {"learner": make_pipeline(FunctionTransformer(lambda rows: 2 * rows), KNeighborsClassifier())}
    with distributed.LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        there = nested_cv(X, Y, scheduler=cluster.scheduler_address, **keywords)
        with distributed.Client(cluster) as client:
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 5
    here = nested_cv(X, Y, **keywords)
    assert there.score == here.score
    assert there.model.predict(X).tolist() == here.model.predict(X).tolist()


@pytest.mark.parametrize("kind", [KernelSVC, KernelSVR, KernelSearchCV, KernelRegressionCV])
def test_an_estimator_keeps_scikit_learns_conventions(kind):
    estimator = kind("linear", C=3)
    assert repr(clone(estimator)) == f"{kind.__name__}(C=3, kernel='linear')"
    assert len({estimator, clone(estimator)}) == 2
    assert pickle.loads(pickle.dumps(estimator)).get_params() == estimator.get_params()
    with pytest.raises(UserError, match=r"^solver= must be one of"):
        kind(solver="libsvm").fit(X, Y)
