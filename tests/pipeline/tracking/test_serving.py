"""Requests to the function behind MLflow's /invocations."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc.scoring_server import invocations
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from scipy import sparse

from pipeline import KernelSearchCV, KernelSVC, save_model

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (60, 2))
Y = np.where(X[:, 0] > X[:, 1], "a leads", "b leads")
ROWS, EXPECTED = [[-1, 1], [1, -1]], ["b leads", "a leads"]


@pytest.fixture
def serve(tmp_path):
    def start(estimator):
        model = mlflow.pyfunc.load_model(str(save_model(estimator, tmp_path / "model")))

        def request(body):
            text, kind = (body, "text/csv") if isinstance(body, str) else (json.dumps(body), "application/json")
            try:
                answer = invocations(text.encode(), kind, model, model.metadata.get_input_schema())
            except MlflowException as error:
                return f"{error.get_http_status_code()}: {error.message}"
            return [row["prediction"] for row in json.loads(answer.response)["predictions"]]

        request.model = model
        return request

    return start


@pytest.fixture
def named(serve):
    return serve(KernelSVC("linear").fit(pd.DataFrame(X, columns=["a", "b"]), Y))


@pytest.mark.parametrize(
    "body",
    [
        "a,b\n-1,1,\n1,-1,\n",
        "a,b,\n-1,1,\n1,-1,\n,,\n",
        "B;A\r\n1,0;-1,0\r\n-1,0;1,0\r\n",
        "\ufeffid\ta\tb\nx\t-1\t1\ny\t1\t-1",
        "-1,1\n1,-1\n",
    ],
)
def test_csv_is_read_as_a_file_is(named, body):
    assert named(body) == EXPECTED


def test_a_bad_request_is_answered_with_its_place(named):
    for body, words in (
        ("a,b\n-1,1\n1,high\n", "row 1, column 'b': 'high'"),
        ({"dataframe_records": [{"a": 1, "b": 1}, {"a": "x", "b": 1}]}, "row 1, column 'a': 'x'"),
        ("a,b\n-1,1\n1,-1,1\n1,1\n", "The request, line 3 has 3 cells"),
        ("a,b\n-1,1\n,\n1,1\n", "Line 3 of the request has only empty cells"),
        ("a,c\n-1,1\n", "The request lacks columns that the model needs: b"),
        ("a,b\n", "no data rows"),
    ):
        answer = named(body)
        assert (answer[:3], words in answer) == ("400", True), answer


def test_a_column_in_another_unit_is_refused_unless_the_client_insists(named):
    body = {"dataframe_split": {"columns": ["a", "b"], "data": [[-100, 1], [100, -1]]}}
    assert named(body).startswith("400") and "'a' lies far outside" in named(body)
    assert named(body | {"params": {"anyway": True}}) == EXPECTED


def test_a_model_of_an_array_takes_arrays(serve):
    request = serve(KernelSVC("linear").fit(X, Y))
    records = [{"1": b, "0": a} for a, b in ROWS]
    for body in (
        {"inputs": ROWS},
        {"instances": ROWS},
        {"dataframe_split": {"data": ROWS}},
        {"dataframe_records": records},
        {"instances": records},
        {"inputs": records},
        "0,1\n-1,1\n1,-1\n",
        "-1,1\n1,-1\n",
    ):
        assert request(body) == EXPECTED, body
    assert request.model.predict(np.array(ROWS)).prediction.tolist() == EXPECTED
    assert "row 1, column '0': 'x'" in request({"inputs": [[1, 1], ["x", 1]]})
    for body in ({"inputs": [[7, -1, 1]]}, {"dataframe_split": {"data": [[7, -1, 1]]}}, "7,-1,1\n8,1,-1\n"):
        assert request(body).startswith("400"), body


def test_a_model_of_strings_takes_strings(serve):
    request = serve(KernelSVC("spectrum").fit(["aaaa a", "aaaaa", "cccc c", "ccccc"], ["a", "a", "c", "c"]))
    new = ["cccc, c", "aaaa"]
    for body in ({"inputs": new}, {"instances": new}, {"inputs": {"0": new}}, 'text\n"cccc, c"\naaaa\n'):
        assert request(body) == ["c", "a"], body
    assert request.model.predict(new).prediction.tolist() == ["c", "a"]
    assert "does not know" in request({"inputs": ["CCCC", "AAAA", "AAAAA"]})


def test_columns_that_all_hold_texts_are_columns(serve):
    frame = pd.DataFrame({"sex": ["f", "m"] * 10, "arm": ["x"] * 10 + ["y"] * 10})
    request = serve(KernelSearchCV("linear", C=8, cv=2).fit(frame, frame.sex))
    assert request({"inputs": {"sex": ["m", "f"], "arm": ["x", "x"]}}) == ["m", "f"]


def test_a_model_of_a_list_column_takes_lists_or_their_parts(serve):
    request = serve(KernelSearchCV("linear", C=8, cv=2).fit(pd.DataFrame({"v": X.tolist()}), Y))
    for body in (
        {"dataframe_records": [{"v": row} for row in ROWS]},
        {"instances": [{"v": row} for row in ROWS]},
        {"inputs": {"v": ROWS}},
        "v[0],v[1]\n-1,1\n1,-1\n",
    ):
        assert request(body) == EXPECTED, body
    assert request({"dataframe_records": [{"v": ROWS[0]}]}) == EXPECTED[:1]
    assert "lacks columns" in request({"dataframe_records": [{"v": [1]}]})


def test_a_model_of_sets_takes_sets(serve):
    sets = [RNG.normal(centre, 0.3, (3 + at % 2, 2)) for at, centre in enumerate([-1] * 6 + [1] * 6)]
    request = serve(KernelSVC("mean_embedding").fit(sets, ["low"] * 6 + ["high"] * 6))
    assert request({"inputs": [[[1, 1]], [[-1, -1], [-1, -0.9]]]}) == ["high", "low"]


@pytest.mark.parametrize(
    ("rows", "inputs"),
    [
        (pd.DataFrame(X, columns=["σ", "b: 1"]), Schema([ColSpec(AnyType(), "σ"), ColSpec(AnyType(), "b: 1")])),
        (sparse.csr_array(X), None),
        (X @ X.T, Schema([TensorSpec(np.dtype(np.float64), (-1, len(X)))])),
    ],
)
def test_the_description_is_what_mlflow_would_write(rows, inputs, tmp_path):
    kernel = "precomputed" if rows.shape[1] == len(X) else "rbf"
    ours = yaml.safe_load((save_model(KernelSVC(kernel=kernel).fit(rows, Y), tmp_path) / "MLmodel").read_text())
    params = ParamSchema([ParamSpec("anyway", "boolean", False)])
    theirs = Model(signature=ModelSignature(inputs, Schema([ColSpec("string", "prediction")]), params))
    mlflow.pyfunc.add_to_model(theirs, loader_module="pipeline.tracking.pyfunc", python_env="python_env.yaml")
    expected = {key: value for key, value in theirs.to_dict().items() if value}
    assert ours == expected | {key: ours[key] for key in ("model_uuid", "utc_time_created")}
