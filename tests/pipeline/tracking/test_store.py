import pytest

from pipeline import UserError
from pipeline.tracking.store import open_store


@pytest.mark.slow
def test_a_store_in_an_awkward_folder_and_a_deleted_experiment(tmp_path):
    folder = tmp_path / "é %20 ?"
    folder.mkdir()
    store = open_store(folder, None)
    experiment = store.experiment_id("trial")
    assert open_store(folder, None).experiment_id("trial") == experiment
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [folder / "mlflow.db"]
    store.client().delete_experiment(experiment)
    with pytest.raises(UserError, match="'trial' was deleted"):
        store.experiment_id("trial")
