"""The part of an id that names its subject, such as 300 in 300_1 or P07 in scan2-P07.nii."""

import re
from collections.abc import Sequence

import numpy as np

from pipeline.data.cells import Cells

PART = re.compile(r"\d+|[^\W\d_]+")


def of(ids: Cells, trim: Sequence[int]) -> Cells:
    """Without so many parts at the front and at the end, and in one case. A part is a run of digits or of letters."""
    (front, back), found = trim, []
    for text in ids:
        if front or back:
            parts = list(PART.finditer(text))
            parts = parts[front : max(len(parts) - back, 0)]
            text = text[parts[0].start() : parts[-1].end()] if parts else ""
        found.append(text.upper())
    return np.array(found, dtype=object)
