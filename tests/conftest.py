import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import StandardScaler

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would go through all the libraries' objects again.


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("KERNELSWEEP_DATA")
    if not folder:
        pytest.skip("KERNELSWEEP_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def cancer():
    return load_breast_cancer(return_X_y=True)


@pytest.fixture(scope="session")
def scaled_cancer(cancer):
    return StandardScaler().fit_transform(cancer[0]), cancer[1]


@pytest.fixture(scope="module")
def browser():
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)
