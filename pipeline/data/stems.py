"""The part of an id that names its subject, such as 300 in 300_1 or P7 in scan2-p007.nii."""

import re
from collections.abc import Iterable

import numpy as np

from pipeline.data.cells import Cells

Stem = tuple[int, int | None]  # The first part and the one after the last, as in a slice.
WHOLE: Stem = (0, None)
PART = re.compile(r"0*(\d+)|([^\W\d_]+)")


def parts_of(ids: Iterable[str]) -> list[list[str]]:
    """Runs of digits or of letters. Case, leading zeros and the marks between them are accidents of typing."""
    return [[number or letters for number, letters in PART.findall(text.upper())] for text in ids]


def joined(parts: Iterable[list[str]], stem: Stem) -> Cells:
    return np.array(["_".join(one[slice(*stem)]) for one in parts], dtype=object)


def of(ids: Iterable[str], stem: Stem = WHOLE) -> Cells:
    return joined(parts_of(ids), stem)
