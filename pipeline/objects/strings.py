"""Texts and biological sequences."""

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.objects.collection import Arrays, check_starts, size_range, starts_of
from pipeline.objects.pool import Pooled
from pipeline.support.arrays import Indices


class Strings(Pooled):
    kind = "strings"
    symbol_name = "characters"

    @classmethod
    def of(cls, values: Any) -> Self:
        if isinstance(values, str) or getattr(values, "ndim", 1) != 1:
            raise UserError("Strings must come as a flat list, with one for each example.")
        texts = list(values)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise UserError(f"Row {row} holds {type(text).__name__} {text!r:.40} where a string is needed.")
        return cls.holding([str(text) for text in texts])

    def contents(self) -> list[bytes]:
        return [text.encode(errors="surrogatepass") for text in self.items()]

    def arrays(self) -> Arrays:
        return dict(zip(("characters", "starts"), code_points(self.items()), strict=True))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        text = arrays["characters"].astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
        check_starts(arrays["starts"], len(text))
        return cls.holding([text[start:end] for start, end in itertools.pairwise(arrays["starts"])])

    def summary(self) -> str:
        return size_range([len(text) for text in self.items()], "characters")


def code_points(texts: list[str]) -> tuple[NDArray[np.int32], Indices]:
    """All characters as numbers, and where each text begins among them."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4").astype(np.int32)
    return characters, starts_of([len(text) for text in texts])
