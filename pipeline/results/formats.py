"""The one way in which a stored document is read: checked against its type, after migration from any older format."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from pipeline.errors import UserError
from pipeline.results.files import damaged, write_json

Checked = TypeVar("Checked")


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Logged(Part):
    """A fact of a run that MLflow shows."""

    def metrics(self) -> dict[str, Any]:
        """Numbers by name. The entries of an inner dict are logged as `name/key`."""
        raise NotImplementedError


class Document(Part):
    """A JSON file with a `format`. Reading never changes it on disk."""

    FORMAT: ClassVar[int]
    REMEDY: ClassVar[str]  # For one that is damaged.

    @classmethod
    def migrated(cls, content: dict[str, Any], written_as: int) -> dict[str, Any]:
        """From that format to the next."""
        return content

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_text(encoding="utf-8"))
            too_new = content["format"] > cls.FORMAT
            for written_as in range(max(content["format"], 1), cls.FORMAT):
                content = cls.migrated(content, written_as)
        except KeyError as error:
            raise damaged(path, f"it lacks {error.args[0]}", cls.REMEDY) from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise damaged(path, error, cls.REMEDY) from None
        if too_new:
            raise UserError(
                f"{path} has format {content['format']}, and this version reads up to {cls.FORMAT}. "
                "Upgrade kernelsweep."
            )
        return checked(cls, {key: value for key, value in content.items() if key != "format"}, path, cls.REMEDY)

    def write(self, path: Path, indent: int | None = 2, **leading: Any) -> None:
        """A field that was never given is left out. `leading` entries follow from the fields, and are not read."""
        write_json(path, {"format": self.FORMAT, **leading, **self.model_dump(exclude_unset=True)}, indent)


def checked(kind: type[Checked], content: Any, path: Path, remedy: str) -> Checked:
    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        if problem["type"] == "unexpected_keyword_argument":
            raise UserError(f"{path} has a setting that this version lacks ({place}). Upgrade kernelsweep.") from None
        cause = f"it lacks {place}" if problem["type"] == "missing" else f"{place}: {problem['msg']}"
        raise damaged(path, cause, remedy) from None
