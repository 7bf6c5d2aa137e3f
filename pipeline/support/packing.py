"""A scikit-learn object as bytes and back, by skops. It opens only the types that the user trusts."""

import io
import json
import warnings
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import sklearn

from pipeline.errors import UserError
from pipeline.support.guard import catching_warnings, described
from pipeline.support.messages import listing
from pipeline.support.trust import Trusted, Untrusted, by_name, how_to_trust

Restored = TypeVar("Restored")


class Unsaveable(UserError):
    pass


def pack(estimator: Any, check: Callable[[Any], None]) -> tuple[bytes, dict[str, Any]]:
    """With its description. It is opened once and given to `check`, so that a useless file is not taken for saved."""
    import skops.io

    try:
        content = skops.io.dumps(estimator)
        types = skops.io.get_untrusted_types(data=content)
        check(skops.io.loads(content, trusted=types))
    except Exception as error:
        raise Unsaveable(
            f"The model was not saved, because skops cannot store it ({described(error)}). The scores are "
            "unaffected. Use classes and functions that are defined at the top of a module."
        ) from None
    return content, {"scikit-learn": sklearn.__version__, "needs_trust": types}


def unpack(
    content: bytes, description: Mapping[str, Any], trusted: Trusted, restore: Callable[[Any], Restored]
) -> Restored:
    """`restore` is to raise an error if the object's output differs from when it was saved."""
    import skops.io

    version = description["scikit-learn"]
    try:
        with catching_warnings():
            types = skops.io.get_untrusted_types(data=content)
            if doubtful := [name for name in types if name not in by_name(trusted)]:
                raise Untrusted(
                    f"This model holds {listing(doubtful)}, for which skops cannot vouch: a file made to do harm "
                    f"could run code through it. {how_to_trust(types)}"
                )
            return restore(skops.io.loads(content, trusted=types))
    except Untrusted:
        raise
    except Exception as error:
        if version != sklearn.__version__:
            raise UserError(
                f"This model was saved with scikit-learn {version}, and no longer opens as it was under "
                f"{sklearn.__version__} ({described(error)}). Install scikit-learn=={version}, or fit it again "
                "with `python -m pipeline reproduce`."
            ) from None
        if isinstance(error, ImportError):
            raise UserError(f"This model needs code that cannot be imported ({described(error)}).") from None
        raise ValueError(described(error)) from None


class Archived:
    """Stands for an object in an archive: it has that object's attributes, and none of its code."""

    def __init__(self, node: Mapping[str, Any], archive: zipfile.ZipFile) -> None:
        self.class_name, self.__node, self.__archive = str(node["__class__"]), node, archive

    def __getattr__(self, name: str) -> Any:
        attributes = self.__node["content"]["content"]
        if name not in attributes:
            raise AttributeError(f"{self.class_name} lacks {name}")
        return _as_data(attributes[name], self.__archive)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__node["content"]["content"]}


def read_as_data(content: bytes) -> Any:
    """What `pack` wrote, from the archive's JSON and arrays alone. Nothing that it names is imported or built."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    return _as_data(json.loads(archive.read("schema.json")), archive)


def _as_data(node: Mapping[str, Any], archive: zipfile.ZipFile) -> Any:
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "ListNode" | "TupleNode":
            return [_as_data(item, archive) for item in node["content"]]
        case "NdArrayNode" if node["type"] == "numpy":
            return np.lib.format.read_array(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
        case "NdArrayNode":
            return np.array([_as_data(item, archive) for item in node["content"]], dtype=object)
        case _:
            return Archived(node, archive)


def warn_if_unchecked(description: Mapping[str, Any]) -> None:
    """For an object that has no stored answers to compare with."""
    if (version := description["scikit-learn"]) != sklearn.__version__:
        warnings.warn(
            f"This model was saved with scikit-learn {version}, so its predictions may now differ.", stacklevel=3
        )
