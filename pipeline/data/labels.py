"""The target column: which classes there are, in which order, and how the user spelled them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pipeline.data.cells import COMMA, POINT, Cells, as_text
from pipeline.data.limits import MAX_CLASSES, check_limit
from pipeline.data.sample import AS_REGRESSION
from pipeline.errors import UserError, suggestion
from pipeline.support.messages import Message, Setting, listing

MAX_NAMED = 4  # Labels in the name of the merged rest.


def find_classes(cells: Cells, keys: Cells) -> dict[str, str]:
    """Each class's key and its first spelling. Numbers sort as numbers, so 2 comes before 10."""
    spellings = dict(zip(keys[::-1], as_text(cells)[::-1], strict=True))
    spellings.pop("", None)
    numeric = all(POINT.number(key) is not None for key in spellings)
    return {
        key: spellings[key] for key in sorted(spellings, key=lambda key: (POINT.number(key) if numeric else 0, key))
    }


def check_classes(keys: Cells, subject: str, *, declared: bool) -> None:
    """`declared` means that the user or the file has said that these are categories."""
    counts = Counter(keys[keys != ""])
    scattered = len(counts) > 20 and min(counts.values()) < 3
    remedy = Message("Name the class column with ", Setting("dataset.target"), ".")
    if not declared and scattered and 2 * len(counts) > counts.total():
        raise UserError(f"{subject} has {len(counts):,} different values in {counts.total():,} rows. ", remedy)
    if not declared and len(counts) > MAX_CLASSES and all(POINT.number(key) is not None for key in counts):
        remedy = Message("If the numbers are a quantity, add ", AS_REGRESSION, ".")
    check_limit(subject, len(counts), MAX_CLASSES, "classes", remedy)


def find_label(wanted: Any, labels: Sequence[Any], key: str | Setting) -> int:
    """The position of a label given in a config, where +1 arrives as 1 and true as True."""
    names, text = [str(label) for label in labels], str(wanted)
    for same in (str, POINT.key, COMMA.key, str.casefold):
        matches = [position for position, name in enumerate(names) if same(name) == same(text) != ""]
        if len(matches) == 1:
            return matches[0]
    raise UserError(key, f" names {wanted!r}, but the classes are {listing(names)}.{suggestion(wanted, names)}")


def merged_classes(positives: Sequence[Any], labels: Sequence[str]) -> tuple[dict[str, str], str]:
    """Each label's class when the listed ones stand against the rest, and the class of the listed ones."""
    key = Setting("dataset.positive")
    if (whole := f"[{','.join(map(str, positives))}]") in labels:  # A range, such as [0,10], and no list.
        return {}, whole
    listed = {labels[find_label(label, labels, key)] for label in positives}
    sides = [[label for label in labels if (label in listed) == wanted] for wanted in (False, True)]
    if not all(sides):
        raise UserError(key, f" must list some of the labels and not all. They are {listing(labels)}.")
    rest, positive = (" or ".join(filter(None, [", ".join(side[:-1]), side[-1]])) for side in sides)
    if len(sides[0]) > MAX_NAMED:
        rest = f"not {positive}"
    merged = {label: positive if label in listed else rest for label in labels}
    return merged if len(labels) > 2 else {}, positive
