from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline.data.builtin import BUILTIN
from pipeline.kernels import RBF, Linear, Polynomial, RationalQuadratic
from pipeline.reporting.boundary_3d import view_space
from pipeline.reporting.boundary_view import view_boundary
from pipeline.reporting.heat_map import ColourScale, view_search
from pipeline.reporting.plane import choose_plane, outputs_at
from pipeline.reporting.plots import write_plots
from solvers import SMO
from tests.quick import EXACT, nested_cv


def text_of(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


def test_a_slice_shows_the_real_model_and_reports_its_true_agreement():
    X, y = make_blobs(150, 6, centers=3, cluster_std=6, random_state=0)
    study = nested_cv(X, y, kernel=RBF(sigma=1.25), C=1, solver=SMO(tol=1e-7))
    plane = choose_plane(study.model, study._run.fitting.result.sample)
    Z = StandardScaler().fit_transform(X)
    svc = SVC(gamma=0.32, tol=1e-7, decision_function_shape="ovo").fit(Z, y)
    on_plane = plane.lift(plane.points)
    np.testing.assert_allclose(
        outputs_at(study.model, plane.points, plane.lift).T, -svc.decision_function(on_plane), atol=1e-4
    )
    np.testing.assert_allclose(on_plane, LinearRegression().fit(plane.points, Z).predict(plane.points), atol=1e-9)
    assert 0 < plane.distortion == np.mean(svc.predict(on_plane) != svc.predict(Z))


@pytest.mark.slow
def test_all_models_of_the_same_features_are_drawn_in_one_plane_that_loses_little(cancer):
    studies = [
        nested_cv(*cancer, outer=2, inner=2, **options)
        for options in ({"kernel": Linear(), "C": 1}, {"kernel": RBF(scale=1), "C": 1}, {"learner": "logistic"})
    ]
    views = [view_boundary(study._run.fitting.result) for study in studies]
    assert len({(view.limits, view.axis_names, tuple(view.points)) for view in views}) == 1
    assert len({str(view.boundaries) for view in views}) == 3
    assert max(choose_plane(study.model, study._run.fitting.result.sample).distortion for study in studies) < 0.03


@pytest.mark.slow
def test_shuffled_labels_cannot_pass_for_a_finding(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(72, 2000)), rng.permutation(72) % 2
    study = nested_cv(X, y, kernel=Linear(), C=1)
    assert study.model.score(X, y) == 1
    lines = study.to_frame("predictions")
    wrong = sorted(lines.row[lines.label != lines.prediction])
    assert view_boundary(study._run.fitting.result).wrong == wrong
    assert len(wrong) > 25
    write_plots(tmp_path, study._run)
    for phrase in (f"Held out: accuracy {study.score.mean:.3f}", "are training rows", "wrong when held out"):
        assert phrase in text_of(tmp_path / "boundary.svg")


def test_heat_maps_that_stand_together_have_one_scale():
    X, y = make_circles(90, noise=0.15, factor=0.4, random_state=0)
    studies = [nested_cv(X, y, kernel=kernel, outer=2, inner=2, **EXACT) for kernel in ("linear", "rbf")]
    results = [study._run.fitting.result for study in studies]
    views, metric = [view_search(result) for result in results], results[0].held_out.metric
    poor, good = (result.search.best.mean_score for result in results)
    scale = ColourScale.of(views, metric)
    assert scale.bottom <= poor < 0.75 < good == scale.top
    assert ColourScale.of(views[1:], metric).bottom > poor


@pytest.mark.slow
def test_the_plane_in_space_is_where_the_decision_value_is_zero(tmp_path):
    sample = BUILTIN["circles_lifted"]().sample
    study = nested_cv(sample.X, sample.y, kernel=Linear(), C=1, outer=2, inner=2)
    plane = view_space(study._run.fitting.result)
    floor = np.array([[0, 0, 1], [1, 0, 1], [-0.5, 2, 1]])
    assert plane.axis_names == ["0", "1", "2"]
    on_plane = np.column_stack([floor[:, :2], floor @ plane.heights])
    np.testing.assert_allclose(study.model.decision_function(on_plane), 0, atol=1e-7)
    assert write_plots(tmp_path, study._run) == []
    assert imread(tmp_path / "boundary_3d.png").std() > 0.05
    assert (
        view_space(nested_cv(sample.X, sample.y, kernel=RBF(scale=1), C=1, outer=2, inner=2)._run.fitting.result)
        is None
    )


@pytest.mark.parametrize(
    ("features", "classes", "kernel", "form"),
    [
        (1, 2, RBF(sigma=[50, 90]), np.asarray),
        (2, 3, Polynomial(degree=[2, 40], gamma=100), np.asarray),
        (3, 26, RationalQuadratic(scale=[0.5, 2]), np.asarray),
        (300, 2, Linear(), sparse.csr_matrix),
    ],
)
@pytest.mark.slow
def test_every_plot_is_drawn_whatever_the_shape(features, classes, kernel, form, tmp_path):
    X, y = make_blobs(8 * classes + 30, features, centers=classes, random_state=0)
    study = nested_cv(
        form(X),
        [f"_$\\{code}$ 猫" for code in y],
        kernel=kernel,
        C=[1, 4],
        outer=2,
        inner=2,
        probability=True,
        name="$a_$",
    )
    warnings = write_plots(tmp_path, study._run)
    assert [warning for warning in warnings if "No installed font has 猫" not in warning] == []
    assert "_$\\0$ 猫" in text_of(tmp_path / "confusion.svg")
    assert [imread(path).std() > 0.05 for path in tmp_path.glob("*.png")] == [True] * (5 if classes == 2 else 4)


@pytest.mark.slow
def test_very_wide_sparse_data_is_drawn_in_feature_space(tmp_path):
    X, y = make_blobs(40, 3, centers=2, random_state=0)
    wide = sparse.hstack([sparse.csr_matrix((40, 500_000)), sparse.csr_matrix(X)], format="csr")
    study = nested_cv(wide, y, kernel=Linear(), C=1, outer=2, inner=2)
    assert write_plots(tmp_path, study._run) == []
    assert "kernel principal component" in text_of(tmp_path / "boundary.svg")
