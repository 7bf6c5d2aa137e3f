"""Where and with what a result was made."""

import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import llvmlite.binding
import psutil

from pipeline.model.resources import GIGABYTE, available_cores

PACKAGES = ("kernelsweep", "numpy", "scipy", "numba", "scikit-learn", "pandas", "osqp", "cvxpy", "mlflow", "hydra-core")
CHECKOUT = Path(__file__).resolve().parents[2]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in PACKAGES:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:  # Run from a checkout that was never installed.
            found[package] = "unknown"
    return found


def hardware() -> dict[str, Any]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": llvmlite.binding.get_host_cpu_name(),
        "cores": available_cores(),
        "memory_gb": round(psutil.virtual_memory().total / GIGABYTE, 1),
    }


def git_states(project: Path | None) -> dict[str, Any]:
    """Of the project, and of kernelsweep if it runs from a checkout. None where there is no repository.

    A repository's config can make git run commands, so `project` must never come from a stored file.
    """
    return {
        "project": project and _git_state(project),
        "kernelsweep": _git_state(CHECKOUT) if (CHECKOUT / ".git").exists() else None,
    }


def _git_state(folder: Path) -> dict[str, Any] | None:
    def git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=20).stdout.strip()

    try:
        # Untracked files do not count, or the outputs themselves would make every tree dirty.
        return {"commit": git("rev-parse", "HEAD").decode(), "dirty": bool(git("status", "--porcelain", "-uno"))}
    except (OSError, subprocess.SubprocessError):
        return None
