"""The report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from pipeline.reporting.report.blocks import Block, Bullets, Code, Details, Figures, Heading, Paragraph, Table
from pipeline.reporting.report.figures import FOLDER
from pipeline.reporting.wording import printable


def render(title: str, blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, [Heading(1, title), *blocks])) + "\n"


def escape(text: str) -> str:
    """Angle brackets become entities, which no dialect takes for a tag."""
    text = re.sub(r"[\\`*_\[\]|$~#]|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text, tone):
            return {"lead": "**{}**", "caution": "> {}"}.get(tone, "{}").format(escape(text))
        case Bullets(items):
            return "\n".join(f"- **{escape(opening)}** {escape(rest)}" for opening, rest in items)
        case Table(rows):
            columns, numeric = block.columns, block.numeric_columns
            rule = "|" + "".join("---:|" if column in numeric else "---|" for column in columns)
            return "\n".join([_row(columns), rule, *(_row(row.get(column, "") for column in columns) for row in rows)])
        case Figures(pictures, captioned):
            images = ((escape(picture.description), f"{FOLDER}/{picture.name}.png") for picture in pictures)
            return "\n\n".join((f"{text}\n\n" if captioned else "") + f"![{text}]({path})" for text, path in images)
        case Code(text):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}\n{text.rstrip()}\n{fence}"
        case Details(summary, blocks):
            return "\n\n".join(map(_block, [Heading(3, summary), *blocks]))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"
