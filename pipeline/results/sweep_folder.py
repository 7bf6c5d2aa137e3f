"""One command's folder. sweep.json lists its jobs before the first one starts."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from pipeline.config import GROUPS, Config
from pipeline.errors import UserError
from pipeline.results.files import damaged
from pipeline.results.formats import Document, Part
from pipeline.results.provenance import DataFile, Origin, changed, digest
from pipeline.results.run_folder import RunFolder
from pipeline.results.stored_config import StoredConfig
from pipeline.support.workspace import Memo

MANIFEST = "sweep.json"
REPORT_FILES = ("report.html", "report.md", "summary.csv", "results.tex", "report.docx", "figures")


class PlannedJob(Part):
    name: str
    folder: str
    facets: dict[str, str]
    config: StoredConfig
    findings: dict[str, str] | None = {}
    deals_quickly: bool = False  # As in `Resampling`. Versions 0.1 and 0.2 did not.

    @classmethod
    def of(
        cls,
        number: int,
        facets: dict[str, str],
        config: Config,
        findings: dict[str, str] | None,
        deals_quickly: bool = True,
    ) -> Self:
        name = " ".join(value if key in GROUPS else f"{key}={value}" for key, value in facets.items())
        label = re.sub(r"[^\w.]+", "-", name)[:60].strip("-.")
        return cls(
            name=name,
            folder=f"{number}-{label}",
            facets=facets,
            config=config,
            findings=findings,
            deals_quickly=deals_quickly,
        )


class Manifest(Document):
    """Format 1 lacks the keys for a learner, whose defaults mean the SVM."""

    FORMAT = 3
    REMEDY = "Restore it."

    id: str
    origin: Origin
    experiment: str
    launcher: Any  # Hydra's settings for it, which `resume` checks before it uses them.
    files: dict[str, DataFile]
    jobs: list[PlannedJob]

    @classmethod
    def migrated(cls, content: dict[str, Any], written_as: int) -> dict[str, Any]:
        """Format 1 left a launcher's references to other keys unresolved. They mean the first job's."""
        if written_as != 1 or not isinstance(content["launcher"], dict):
            return content
        known = {"${hydra.job.name}": "kernelsweep"}
        for key, value in content["jobs"][0]["config"].items():
            own = {f"{key}.{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
            known |= {f"${{{name}}}": one for name, one in own.items()}
        return content | {"launcher": {key: known.get(str(one), one) for key, one in content["launcher"].items()}}


class InUse(UserError):
    pass


def new_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}-{secrets.token_hex(3)}"


@dataclass(frozen=True)
class SweepFolder:
    path: Path
    _digests: Memo = field(default_factory=Memo, compare=False)

    @classmethod
    def create(cls, path: Path, manifest: Manifest) -> Self:
        """It appears with its manifest or not at all, so whatever a kill leaves can be resumed."""
        fresh = path.parent.with_name(f".new-{path.name}")
        fresh.mkdir()
        manifest.write(fresh / MANIFEST)
        path.parent.mkdir(exist_ok=True)
        return cls(fresh.rename(path))

    @classmethod
    def at(cls, path: Path) -> Self:
        folder = path.expanduser().resolve()
        if not (folder / MANIFEST).is_file():
            latest = max(folder.glob(f"*/{MANIFEST}"), default=None) or max(
                folder.glob(f"*/*/{MANIFEST}"), default=None
            )
            example = folder.parent if (folder.parent / MANIFEST).is_file() else latest and latest.parent
            problem = "is not a sweep's folder" if folder.exists() else "does not exist"
            raise UserError(f"{path} {problem}. Name one such as {example or 'outputs/sweeps/<time>-<id>'}.")
        return cls(folder)

    @classmethod
    def around(cls, run: RunFolder | None) -> Self | None:
        """The sweep that a run's folder lies in, unless it was moved out of it."""
        return cls(run.path.parent) if run and (run.path.parent / MANIFEST).exists() else None

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.path / MANIFEST)

    def places_of(self, path: str) -> list[str]:
        """Where a data file may be now. One that was moved with the outputs is beside them, and comes first."""
        known = self.manifest.files.get(path)
        beside = os.path.normpath(self.path / ((known and known.from_sweep) or path))
        return [place for place in dict.fromkeys([beside, path]) if Path(place).exists()] or [path]

    def unchanged_file(self, path: str) -> str:
        places, known = self.places_of(path), self.manifest.files[path].sha256
        for place in places:
            if known in (None, self._digests(place, partial(digest, Path(place)))):
                return place
        raise changed(places[0])

    @property
    def output_dir(self) -> Path:
        """Where the store is, also after a move."""
        return self.path.parents[1] if self.path.parent.name == "sweeps" else self.path.parent

    def run(self, number: int) -> RunFolder:
        name = Path(self.manifest.jobs[number].folder).name
        if name in ("", ".."):
            raise damaged(self.path / MANIFEST, f"job {number} has no folder of its own", "Restore it.")
        return RunFolder(self.path / name)

    @property
    def runs(self) -> list[RunFolder]:
        return [self.run(number) for number in range(len(self.manifest.jobs))]

    def unfinished(self) -> str | None:
        """A sentence on its jobs that did not finish, if there are any."""
        count = sum(not run.finished for run in self.runs)
        return f"{count} of {len(self.runs)} jobs did not finish." if count else None

    @contextmanager
    def claim(self, job: int | None = None) -> Iterator[None]:
        """The sweep, or one job of it, for this process alone. Most systems release it however the process ends."""
        path = self.path / (".lock" if job is None else f".lock-{job}")
        try:
            lock = FileLock(path).acquire(timeout=0)
        except Timeout:
            subject = "This sweep" if job is None else f"Job {job} of this sweep"
            raise InUse(
                f"{subject} is still running. Wait for it, or stop it first. If you are sure that it has ended, this "
                f"file system has no locks of its own: delete {path}"
            ) from None
        with lock:
            yield
