"""Every kind of data and kernel from the command line: a study, its saved model, and `predict`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from pipeline import KernelSVC, UserError, load_model

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=3")
LABELS = np.array(["no", "yes"] * 20)


def predicted(command, done, path, *flags):
    assert done.status == 0, done.stderr
    assert not [warning for warning in done.results[-1]["warnings"] if "drawn" in warning]
    prediction = command("predict", done.folders[-1], path, "-o", "out.csv", *flags)
    assert prediction.status == 0, prediction.stderr
    return pd.read_csv("out.csv")


def sequences():
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(list("acgt"), 15)) + "tatata" * (label == "yes") for label in LABELS]


@pytest.mark.slow
def test_strings_from_a_table_and_from_fasta_are_one_data_set(command):
    frame = pd.DataFrame({"class": LABELS, "dna": sequences(), "name": [f"s{n}" for n in range(40)]})
    frame.to_csv("dna.csv", index=False)
    records = (f">{name}|{label}\n{dna[:9]}\n{dna[9:].upper()}\n" for label, dna, name in frame.to_numpy())
    Path("dna.fa").write_text("".join(records))
    table = command("dataset=strings", "dataset.path=dna.csv", *QUICK)
    assert predicted(command, table, "dna.csv").prediction.tolist() == LABELS.tolist()
    Path("other.csv").write_text("DNA\nÜber\n")
    assert "does not know" in command("predict", table.folders[0], "other.csv", "-o", "o.csv").stderr
    served = mlflow.pyfunc.load_model(str(table.folders[0] / "model")).predict(frame[["dna"]])
    assert served.prediction.tolist() == load_model(table.folders[0]).predict(sequences()).tolist() == LABELS.tolist()
    fasta = command(
        "dataset=strings", "dataset.path=dna.fa", "dataset.test_path=dna.fa", "dataset.test_overlap=keep", *QUICK
    )
    first, second = fasta.results
    assert (first["kernel"], first["folds"], second["test"]["score"]) == ("spectrum", second["folds"], 1)
    lines = predicted(command, fasta, "dna.fa", "--id", "id")
    assert (lines.id.tolist(), lines.prediction.tolist()) == (frame.name.tolist(), LABELS.tolist())
    assert load_model(fasta.folders[1]).predict(sequences()).tolist() == LABELS.tolist()


@pytest.mark.slow
def test_a_lone_column_of_text_is_not_split(command):
    texts = [f"well, {'win cash' if label == 'yes' else 'see you'} at {n}" for n, label in enumerate(LABELS)]
    pd.DataFrame({"message": texts, "spam": LABELS}).to_csv("mail.csv", index=False)
    done = command("dataset=strings", "dataset.path=mail.csv", "kernel=subsequence", "kernel.k=2", *QUICK)
    Path("new.txt").write_text('message\nwell, win cash\n"well, see you"\n')
    assert predicted(command, done, "new.txt").prediction.tolist() == ["yes", "no"]


def write_tu(folder, graphs, classes=None):
    folder.mkdir()
    union = nx.disjoint_union_all(graphs)
    files = {
        "A": [f"{a + 1}, {b + 1}" for a, b in union.edges],
        "graph_indicator": [number for number, graph in enumerate(graphs, 1) for _ in graph],
        "node_labels": [label for _, label in union.nodes(data="label")],
    }
    for name, lines in (files if classes is None else files | {"graph_labels": classes}).items():
        (folder / f"X_{name}.txt").write_text("".join(f"{line}\n" for line in lines))


def molecules(elements):
    graphs = [(nx.cycle_graph if label == "yes" else nx.star_graph)(5 + n % 7) for n, label in enumerate(LABELS)]
    for n, graph in enumerate(graphs):
        nx.set_node_attributes(graph, {node: elements[n % 3] if node == 1 else "C" for node in graph}, "label")
    return graphs


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [(), ("kernel=shortest_path",)])
def test_graphs_from_a_zip_predict_graphs_with_new_labels(kernel, command):
    write_tu(Path("train"), molecules(["C", "N", "Na"]), LABELS)
    write_tu(Path("new"), new := molecules(["Xe", "N", "U"]))
    shutil.make_archive("train", "zip", ".", "train")
    done = command(
        "dataset=graphs",
        "dataset.path=train.zip",
        "dataset.test_path=train",
        "dataset.test_overlap=keep",
        *kernel,
        *QUICK,
    )
    assert predicted(command, done, "new").prediction.tolist() == LABELS.tolist()
    model = load_model(done.folders[0])
    same = KernelSVC(model.kernel, C=model.params["C"]).fit(molecules(["C", "N", "Na"]), LABELS)
    np.testing.assert_allclose(model.decision_function(new), same.decision_function(new), atol=1e-9)
    frame = pd.DataFrame([{"labels": ["C"] * 6, "edges": [list(edge) for edge in nx.cycle_graph(6).edges]}])
    assert mlflow.pyfunc.load_model(str(done.folders[0] / "model")).predict(frame).prediction.tolist() == ["yes"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("A", "1, 2\n0, 1\n", "line 2: '0, 1' is not two node numbers"),
        ("A", "1, 9\n", "line 1: this edge joins graph 1 to graph 2"),
        ("A", "1, 99999\n", "beyond the last one"),
        ("node_labels", "C\n", "1 labels for"),
        ("graph_labels", "a\nb\n" * 21, "40 graphs, but there are 42"),
    ],
)
def test_a_damaged_graph_file_is_named(name, content, message, command):
    write_tu(Path("train"), molecules("CNO"), LABELS)
    Path(f"train/X_{name}.txt").write_text(content)
    assert message in command("dataset=graphs", "dataset.path=train").stderr


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [(), ("kernel=embedding_rbf", "kernel.base=rbf(scale=1, columns=[x]) + linear")])
def test_sets_from_a_shuffled_long_table(kernel, command):
    rng, owners = np.random.default_rng(0), np.arange(40).repeat(12)
    frame = pd.DataFrame({"x": rng.normal(0, 1 + 5 * (owners % 2)), "bag": [f"b{owner}" for owner in owners]})
    frame = frame.assign(site=rng.choice(["u", "v"], 480), y=LABELS[owners]).sample(frac=1, random_state=0)
    frame.assign(y=frame.y.where(~frame.bag.duplicated(keep="last"))).to_csv("bags.csv", index=False)
    done = command(
        "dataset=sets",
        "dataset.path=bags.csv",
        "dataset.set=bag",
        "dataset.test_path=bags.csv",
        "dataset.test_overlap=keep",
        *kernel,
        *QUICK,
    )
    lines, expected = predicted(command, done, "bags.csv"), frame.reset_index().drop_duplicates("bag")
    (result,), outer = done.results, pd.read_csv(done.folders[0] / "predictions.csv")
    assert (result["dataset"]["rows"], result["score"]["mean"] > 0.85) == (40, True)
    assert (outer.row.tolist(), outer.label.tolist()) == (expected.index.tolist(), expected.y.tolist())
    assert lines.bag.tolist() == expected.bag.tolist()
    assert np.mean(lines.prediction == expected.y.to_numpy()) == result["test"]["score"]
    served = mlflow.pyfunc.load_model(str(done.folders[0] / "model")).predict(frame)
    assert served.to_dict("list") == lines.to_dict("list")
    frame.assign(y=rng.choice(["p", "q"], 480)).to_csv("mixed.csv", index=False)
    assert "A set has one value there" in command("dataset=sets", "dataset.path=mixed.csv", "dataset.set=bag").stderr


@pytest.mark.slow
def test_a_linear_gram_gives_the_nested_predictions_of_its_features(command, scaled_cancer):
    Z, y = scaled_cancer[0][::4], scaled_cancer[1][::4]
    pd.DataFrame(Z).add_prefix("x").assign(y=y).to_csv("features.csv", index=False)
    np.save("gram.npy", Z @ Z.T), np.savetxt("labels.txt", y, "%d")
    options = ("solver.tol=1e-8", "search.C=[0.01,1]", "preprocess.scale=none")
    command("dataset=file", "dataset.path=features.csv", "kernel=linear", "kernel.gamma=1", *options)
    done = command("dataset=gram", "dataset.path=gram.npy", "dataset.labels=labels.txt", *options)
    features, gram = (pd.read_csv(folder / "predictions.csv") for folder in done.folders)
    pd.testing.assert_frame_equal(gram, features.drop(columns="unusual"), atol=1e-5)
    new = scaled_cancer[0][1::4]
    np.savetxt("new.txt", new @ Z.T)
    expected = load_model(done.folders[0]).predict(new).astype(int)
    assert predicted(command, done, "new.txt").prediction.tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.plots
def test_a_rounded_gram_with_names_is_matched_by_them_and_its_repair_recorded(command):
    X, y = make_moons(60, noise=0.1, random_state=0)
    names = [f"p{n}" for n in range(60)]
    gram = pd.DataFrame((X @ X.T + 1) ** 3, names, names)
    gram.to_csv("gram.csv", float_format="%.6g"), gram.iloc[:20, ::-1].to_csv("test.csv")
    labels = pd.DataFrame({"who": names, "y": np.array(["a", "b", "?"])[np.append(2, y[1:])]})
    labels[::-1].to_csv("labels.csv", index=False), labels[:20].to_csv("test_labels.csv", index=False)
    test = ("dataset.test_path=test.csv", "dataset.test_labels=test_labels.csv", "dataset.test_overlap=keep")
    done = command("dataset=gram", "dataset.path=gram.csv", "dataset.labels=labels.csv", *test, *QUICK)
    assert predicted(command, done, "test.csv").prediction[1:].tolist() == labels.y[1:20].tolist()
    (result,) = done.results
    assert (result["dataset"]["rows"], result["test"]["score"], result["test"]["rows"]) == (59, 1, 19)
    assert any("was added to its diagonal" in warning for warning in result["warnings"])


@pytest.mark.parametrize("solver", ["smo", "osqp", "cvxpy"])
def test_distances_as_a_gram_are_refused(solver, command):
    distances = np.abs(np.subtract.outer(*[np.arange(40.0)] * 2))
    np.savetxt("gram.csv", distances, "%g", ","), np.savetxt("labels.txt", LABELS, "%s")
    done = command("dataset=gram", "dataset.path=gram.csv", "dataset.labels=labels.txt", f"solver={solver}")
    assert (done.status, done.runs) == (2, [])
    assert f"smallest eigenvalue is {np.linalg.eigvalsh(distances)[0]:.6g}" in done.stderr


@pytest.mark.slow
def test_auto_records_the_wins_and_the_margin(command):
    done = command("dataset=circles", "kernel=auto", "kernel.degree=2", "kernel.scale=1", *QUICK)
    (result,), metrics = done.results, done.runs[1].data.metrics
    assert result["kernel"] == "auto"
    assert result["family_wins"] == {name: metrics[f"wins/{name}"] for name in result["family_wins"]}
    assert sorted(fold["kernel"] for fold in result["folds"]) == sorted(
        name for name, wins in result["family_wins"].items() for _ in range(wins)
    )
    assert metrics["margin"] == result["final"]["margin"] == pytest.approx(1 / metrics["rkhs_norm"])
    assert "Outer folds won" in done.stdout


@pytest.mark.plots
@pytest.mark.slow
def test_a_composite_model_predicts_the_same_in_a_new_process(command, cancer):
    expression = (
        "[0.5,2] * rbf(scale=1, columns=['mean radius', 3]) + normalised(polynomial(degree=2, offset=1)) * linear"
    )
    done = command("kernel=composite", f"kernel.expression={expression}", *QUICK)
    (result,), folder = done.results, done.folders[0]
    np.save("X.npy", cancer[0])
    shutil.copytree(folder, "run")
    code = "import numpy as n, pipeline as p; n.save('f', p.load_model('run').decision_function(n.load('X.npy')))"
    subprocess.run([sys.executable, "-c", code], check=True)
    Z, params = (cancer[0] - cancer[0].mean(axis=0)) / cancer[0].std(axis=0), result["final"]["params"]
    cosine = (Z @ Z.T / 30 + 1) / np.sqrt(np.outer(*[(Z**2).sum(axis=1) / 30 + 1] * 2))
    squared = ((Z[:, None, [0, 3]] - Z[:, [0, 3]]) ** 2).sum(axis=2)
    gram = params["rbf.weight"] * np.exp(-squared / (2 * params["rbf.sigma"] ** 2)) + cosine**2 * (Z @ Z.T / 30)
    expected = KernelSVC("precomputed", C=params["C"]).fit(gram, cancer[1]).decision_function(gram)
    np.testing.assert_allclose(np.load("f.npy"), expected, atol=1e-5)


@pytest.mark.slow
def test_the_manuals_custom_kernel_and_that_loading_needs_trust(command, monkeypatch, cancer):
    page = (Path(__file__).parents[3] / "docs/kernels.md").read_text()
    Path("mine/kernel").mkdir(parents=True)
    for name, language in (("my_kernels.py", "py"), ("kernel/laplacian.yaml", "yaml")):
        Path("mine", name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    done = command("--config-dir", "mine", "kernel=laplacian", *QUICK)
    (result,), (folder,) = done.results, done.folders
    assert (result["final"]["params"]["width"] in (10, 30, 100), result["score"]["mean"] > 0.95) == (True, True)
    del sys.modules["my_kernels"]
    np.save("X.npy", cancer[0])
    assert "--trust" in command("predict", folder, "X.npy", "-o", "out.csv").stderr
    with pytest.raises(UserError, match=r"my_kernels\.laplacian"):
        load_model(folder, trusted=["my_kernels.other"])
    with pytest.raises(UserError, match="KERNELSWEEP_TRUST"):
        mlflow.pyfunc.load_model(str(folder / "model"))
    assert "my_kernels" not in sys.modules
    lines = predicted(command, done, "X.npy", "--trust", "my_kernels.laplacian")
    model = load_model(folder, trusted=[sys.modules["my_kernels"].laplacian])
    assert lines.prediction.tolist() == model.predict(cancer[0]).tolist()


@pytest.mark.slow
@pytest.mark.plots
def test_histograms_are_plotted_in_feature_space(command):
    counts = np.random.default_rng(0).poisson(np.where(LABELS[:, None] == "yes", [9, 1, 1, 0], [1, 1, 9, 1]))
    pd.DataFrame(counts, columns=list("abcd")).assign(y=LABELS).to_csv("counts.csv", index=False)
    done = command("dataset=file", "dataset.path=counts.csv", "kernel=hellinger", "preprocess.scale=none", *QUICK)
    assert predicted(command, done, "counts.csv").prediction.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    ("line", "rows", "least"),
    [
        ("dataset=strings dataset.path={}/promoters/promoters.data", 106, 0.95),
        ("dataset=sets dataset.path={}/musk1/musk1.data", 92, 0.83),
        ("dataset=graphs dataset.path={}/tu/MUTAG", 188, 0.84),
        ("dataset=strings dataset.path={}/sms_spam/sms.tsv kernel.k=3 search.C=2 cv.inner=2", 5574, 0.98),
        ("dataset=graphs dataset.path={}/tu/NCI1 kernel.h=5 search.C=8 cv.inner=2", 4110, 0.82),
    ],
)
@pytest.mark.slow
def test_public_data_reaches_its_reference(line, rows, least, command, public_data):
    (result,) = command(*(word.format(public_data) for word in line.split())).results
    assert (result["dataset"]["rows"], result["unconverged_fits"]) == (rows, 0)
    assert result["score"]["mean"] >= least
