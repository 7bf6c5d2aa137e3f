"""Writing to a path that the user names, where a slip of the hand must destroy nothing.

A file's name or header cannot tell who wrote it, or whether someone has added to it since. So a hidden receipt beside
the output keeps a hash of each file with its author, and only a file that still matches is replaced unasked.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline.errors import UserError
from pipeline.results.files import near, replacing, write_json
from pipeline.results.sweep_folder import MANIFEST
from pipeline.support.messages import Setting, listing

OVERWRITE = Setting("overwrite", True)
RECEIPT = ".kernelsweep.json"
OF_A_RUN = ("result.json", "config.yaml", "search.csv")
RECORDS = (MANIFEST, "mlflow.db")


@dataclass(frozen=True)
class Output:
    """One file, or some files in a folder."""

    folder: Path
    receipt: Path
    author: str  # In words that follow "the output of".
    overwrite: bool
    inputs: Sequence[Path]  # Files and folders that are never replaced.
    subject: str = ""  # What it was made from, if the output of another subject is to be kept.

    @classmethod
    def file(cls, path: Path, author: str, overwrite: bool, inputs: Sequence[Path] = ()) -> Self:
        path = path.expanduser().resolve()
        if path.exists() and not path.is_file():
            raise UserError(f"{near(path)} is not a regular file. Give the output another name.")
        return cls(path.parent, path.with_name(f".{path.name}{RECEIPT}"), author, overwrite, inputs)

    @classmethod
    def within(cls, folder: Path, author: str, overwrite: bool, inputs: Sequence[Path] = (), subject: str = "") -> Self:
        folder = folder.expanduser().resolve()
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{near(folder)} is a file, and this output is a folder. Give it another name.")
        return cls(folder, folder / RECEIPT, author, overwrite, inputs, subject)

    def check(self, names: Iterable[str]) -> None:
        """Raises unless files of these names may be written."""
        check_outside_runs(self.folder)
        taken = [name for name in names if (self.folder / name).exists()]
        for path in (self.folder / name for name in taken):
            if path.name in RECORDS or not path.is_file():
                raise UserError(f"{near(path)} is never replaced. Give the output another name.")
            if any(one.exists() and one.samefile(place) for one in self.inputs for place in (path, path.parent)):
                raise UserError(f"Writing to {near(path)} would overwrite the data or the model. Give another name.")
        known = self._known()
        if not self.overwrite and (others := [name for name in taken if known.get(name) != self._mark(name)]):
            raise UserError(
                f"This would overwrite {listing(others, 3)} in {self.folder}, which is not the "
                f"unchanged output of {self.author}. Give the output another name, or add ",
                OVERWRITE,
                ".",
            )

    def note(self, names: Iterable[str]) -> None:
        """That these files have just been written."""
        write_json(self.receipt, self._known() | {name: self._mark(name) for name in names})

    def take(self, files: dict[str, Path]) -> None:
        """Copies all of them under these names, or none."""
        self.check(files)
        for name, original in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with original.open("rb") as content, replacing(self.folder / name) as file:
                shutil.copyfileobj(content, file)
        self.note(files)

    def take_all(self, draft: Path) -> None:
        """A report is drafted elsewhere, since the names of its figures are known only once they are drawn."""
        self.take({path.relative_to(draft).as_posix(): path for path in sorted(draft.rglob("*")) if path.is_file()})

    def _known(self) -> dict[str, str]:
        try:
            return dict(json.loads(self.receipt.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _mark(self, name: str) -> str:
        signed = hashlib.sha256(f"{self.author} {self.subject}".encode())
        with (self.folder / name).open("rb") as file:
            return hashlib.file_digest(file, lambda: signed).hexdigest()


def one_file_of(path: Path) -> str | None:
    """Which file of a report is asked for. None for the whole folder."""
    form = {".html": "report.html", ".htm": "report.html", ".docx": "report.docx"}.get(path.suffix.lower())
    if path.suffix and not form and not path.is_dir():
        raise UserError(f"A report is one .html or .docx file, or a folder with all its forms. {path} is neither.")
    return form


def check_outside_runs(folder: Path) -> None:
    """`folder` is resolved."""
    for place in (folder, *folder.parents):
        is_unfinished = (place / "config.yaml").is_file() and (place.parent / MANIFEST).is_file()
        if is_unfinished or all((place / name).is_file() for name in OF_A_RUN):
            raise UserError(f"The output lies in the run's folder {near(place)}, which stays as it is.")
