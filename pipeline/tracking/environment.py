"""The files from which pip or MLflow can rebuild the environment of a saved model."""

import functools
import json
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from pipeline.results.files import write_text
from pipeline.support.credentials import without_credentials

PYTHON_ENV, REQUIREMENTS = "python_env.yaml", "requirements.txt"
# Listing it by name alone would have pip fetch whatever a registry holds under that name.
UNKNOWN_SOURCE = "# Also install kernelsweep, from where you got it."


def write_environment(folder: Path) -> None:
    """For the saved model in this folder. It needs the RDKit that it was made with, if any."""
    rdkit = json.loads((folder / "model.json").read_bytes()).get("rdkit")
    extras = [f"rdkit=={Version(rdkit['version'])}"] if rdkit else []
    write_text(folder / REQUIREMENTS, "".join(f"{line}\n" for line in (*_requirements(), *extras)))
    settings = {"python": platform.python_version(), "build_dependencies": ["pip"]}
    write_text(folder / PYTHON_ENV, yaml.safe_dump(settings | {"dependencies": [f"-r {REQUIREMENTS}"]}))


@functools.cache
def _requirements() -> list[str]:
    # A checkout that was never installed has no metadata.
    for own in metadata.distributions(name="kernelsweep"):
        needed = [one.name for one in map(Requirement, own.requires or []) if not one.marker or one.marker.evaluate()]
        return [own_requirement(own.read_text("direct_url.json")), *_pins(needed)]
    return [UNKNOWN_SOURCE, *_pins(["mlflow", "numba", "numpy", "pandas", "scikit-learn", "scipy", "skops"])]


def _pins(packages: list[str]) -> list[str]:
    pins = []
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            pins.append(f"{package}=={metadata.version(package)}")
    return pins


def own_requirement(direct_url: str | None) -> str:
    """kernelsweep from where pip recorded that it came: a repository's commit, a wheel or a folder."""
    if not direct_url:
        return UNKNOWN_SOURCE
    origin = json.loads(direct_url)
    url = origin["url"] if origin["url"].startswith("ssh://git@") else without_credentials(origin["url"])
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return f"kernelsweep @ {url}" + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
