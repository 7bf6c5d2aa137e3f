"""Where and with what a result was made, and whether its data files have changed."""

import functools
import hashlib
import os
import platform
import subprocess
import time
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Self

import llvmlite.binding
import psutil

from pipeline.data.readers import tu
from pipeline.errors import UserError
from pipeline.results.formats import Part
from pipeline.support.resources import GIGABYTE, available_cores

PACKAGES = ("kernelsweep", "numpy", "scipy", "numba", "scikit-learn", "pandas", "osqp", "cvxpy", "mlflow", "hydra-core")
CHECKOUT = Path(__file__).resolve().parents[2]


class Hardware(Part):
    system: str
    processor: str
    cores: int
    memory_gb: float


class GitState(Part):
    commit: str
    dirty: bool


class Origin(Part):
    command: str
    directory: str
    code_dirs: list[str]  # Where the user's modules were looked for.
    started: str
    git: dict[str, GitState | None]

    @classmethod
    def of_call(cls, call: str, started: str) -> Self:
        """In Python. Git is asked only when the study is saved or reported."""
        here, unknown = str(Path.cwd()), dict.fromkeys(["project", "kernelsweep"])
        return cls(command=call, directory=here, code_dirs=[here], started=started, git=unknown)

    def with_git_of(self, project: Path | None) -> Self:
        """As it is now. The project's state stays as it was if git may not be asked."""
        states = git_states(project) | ({} if project else {"project": self.git["project"]})
        return self.model_copy(update={"git": states})


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: _version(package) for package in PACKAGES}


@functools.cache
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # Run from a checkout that was never installed.
        return "unknown"


def hardware() -> Hardware:
    return Hardware(
        system=f"{platform.system()} {platform.machine()}",
        processor=llvmlite.binding.get_host_cpu_name(),
        cores=available_cores(),
        memory_gb=round(psutil.virtual_memory().total / GIGABYTE, 1),
    )


def git_states(project: Path | None) -> dict[str, GitState | None]:
    """Of the project, and of kernelsweep if it runs from a checkout. None where there is no repository.

    A repository's config can make git run commands, so `project` must never come from a stored file.
    """
    return {
        "project": _git_state(project) if project else None,
        "kernelsweep": _git_state(CHECKOUT) if (CHECKOUT / ".git").exists() else None,
    }


def _git_state(folder: Path) -> GitState | None:
    def git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=20).stdout.strip()

    try:
        # Untracked files do not count, or the outputs themselves would make every tree dirty.
        return GitState(commit=git("rev-parse", "HEAD").decode(), dirty=bool(git("status", "--porcelain", "-uno")))
    except (OSError, subprocess.SubprocessError):
        return None


class DataFile(Part):
    sha256: str | None
    from_sweep: str | None  # The way to it from the sweep's folder.


def describe_files(paths: Iterable[str], sweep: Path) -> dict[str, DataFile]:
    return {path: DataFile(sha256=digest(Path(path)), from_sweep=_relative(path, sweep)) for path in set(paths)}


def check_unchanged(place: str, known: str | None) -> None:
    if known is not None and digest(Path(place)) != known:
        raise changed(place)


def changed(place: str) -> UserError:
    return UserError(
        f"The data in {place} {'has changed' if Path(place).exists() else 'is gone'} since this sweep began, "
        "so its finished parts would not match the rest. Restore it, or start a new sweep."
    )


def digest(path: Path) -> str | None:
    """None if it cannot be read. A folder is one of graphs, of which the text files count."""
    members = tu.files_in(path) if path.is_dir() else [path]
    if not all(member.is_file() for member in members):
        return None
    total = hashlib.sha256()
    try:
        for member in members:
            with member.open("rb") as file:
                hashlib.file_digest(file, lambda: total)
    except OSError:
        return None
    return total.hexdigest()


def _relative(path: str, sweep: Path) -> str | None:
    try:
        return Path(os.path.relpath(path, sweep)).as_posix()
    except ValueError:  # On another drive.
        return None


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z")
