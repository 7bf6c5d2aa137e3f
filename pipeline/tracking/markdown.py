"""Text for a description, which MLflow renders as Markdown."""

import re
from collections.abc import Iterable

from pipeline.results.wording import printable
from pipeline.tracking.runs import MAX_VALUE_LENGTH

# MLflow's dialect also makes links of bare addresses and of @names, and pictures of :words:.
LINKING = r"@|:(?=\S)|(?<=[wW]{3})\."
MARKUP = re.compile(rf"[\\`*_\[\]<>&|~#$]|^[-+=]|(?<=^\d)[.)](?= )|{LINKING}")
LEFT_OUT = "The report has the rest."


def escaped(text: str) -> str:
    """By entities, since that dialect shows the backslash before some marks."""
    return MARKUP.sub(lambda found: _entity(found[0]), printable(text))


def of_report(excerpt: str) -> list[str]:
    """The paragraphs of Markdown that was escaped for GitHub, whose rules differ."""
    text = re.sub(rf"\\.|{LINKING}", lambda found: _entity(found[0][-1]), excerpt)
    # A table's rule gives its alignment by colons.
    return re.sub(r"(?<=---)&#58;(?=\|)", ":", text).split("\n\n")


def lines(texts: Iterable[str]) -> str:
    """One paragraph, with no space between them."""
    return "  \n".join(filter(None, texts))


def joined(paragraphs: Iterable[str], last: str = "") -> str:
    """As many whole paragraphs as a tag holds, and `last` in any case. A cut could fall within a number."""
    kept, room = [], MAX_VALUE_LENGTH - len(f"{LEFT_OUT}\n\n{last}")
    for paragraph in filter(None, paragraphs):
        if (room := room - len(paragraph) - 2) < 0:
            kept.append(LEFT_OUT)
            break
        kept.append(paragraph)
    return "\n\n".join(filter(None, [*kept, last]))


def _entity(mark: str) -> str:
    return f"&#{ord(mark)};"
