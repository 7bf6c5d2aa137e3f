"""A report's blocks as HTML and as GitHub-flavoured Markdown."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from pipeline.reporting.report.blocks import (
    Block,
    Bullets,
    Code,
    Details,
    Heading,
    Link,
    Paragraph,
    Picture,
    Table,
    Tiles,
)
from pipeline.reporting.report.gallery import FOLDER
from pipeline.reporting.report.word import write_word
from pipeline.results.files import write_text
from pipeline.results.wording import printable

Anchors = dict[object, str]  # By a heading, and by its key.
NOT_PRINTED = "This part is not printed. The Word file has its numbered tables and figures."
WITHOUT_ROWS = (
    "This is the copy for a remote store. It leaves out the names and scores of groups, the table of the data, and all "
    "warnings and remarks that could quote the data, also in the methods. Write your paper from the full report."
)


def anchors_of(blocks: Sequence[Block]) -> Anchors:
    """As GitHub makes them, so that one link serves both forms."""
    anchors: Anchors = {}
    seen: Counter[str] = Counter()
    for heading in blocks:
        if isinstance(heading, Heading | Details):
            text = heading.text if isinstance(heading, Heading) else heading.summary
            name = re.sub(r"[^\w -]", "", printable(text).lower()).replace(" ", "-")
            anchors[heading] = anchors[heading.key] = f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1
    return anchors


def as_markdown(title: str, blocks: Sequence[Block]) -> str:
    anchors, sections = anchors_of(blocks), [one for one in blocks if isinstance(one, Heading) and one.level == 2]
    contents = " · ".join(_inline(Link(section.text, section), anchors) for section in sections)
    return "\n\n".join([f"# {escape_markdown(title)}", contents, *(_block(one, anchors) for one in blocks)]) + "\n"


def as_excerpt(blocks: Iterable[Block]) -> str:
    """Markdown that stands without the rest of the report, so its links are plain words."""
    return "\n\n".join(_block(one, {}) for one in blocks)


def escape_markdown(text: str) -> str:
    """Angle brackets become entities, which no dialect takes for a tag."""
    text = re.sub(r"[\\`*_\[\]|$~#]|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _inline(text: str, anchors: Anchors) -> str:
    if isinstance(text, Link) and text.target in anchors:
        return f"[{escape_markdown(text)}](#{anchors[text.target]})"
    before, after = (" " if text[end:][:1] == " " else "" for end in (0, -1))
    return before + escape_markdown(text) + after


def _block(block: Block, anchors: Anchors) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape_markdown(text)}"
        case Tiles(tiles):
            return "\n\n".join("**{}: {}** ({})".format(*map(escape_markdown, tile)) for tile in tiles)
        case Paragraph(_, tone):
            text = "".join(_inline(piece, anchors) for piece in block.pieces).strip()
            return {"lead": "**{}**", "alarm": "**{}**", "caution": "> {}"}.get(tone, "{}").format(text)
        case Bullets(items):
            return "\n".join(f"- **{escape_markdown(opening)}** {escape_markdown(rest)}" for opening, rest in items)
        case Table(rows):
            columns, numeric = block.columns, block.numeric_columns
            rule = "|" + "".join("---:|" if column in numeric else "---|" for column in columns)
            lines = (_row((row.get(column, "") for column in columns), anchors) for row in rows)
            return "\n".join([*([_caption(block), ""] if block.caption else []), _row(columns, anchors), rule, *lines])
        case Picture(name, title):
            return f"![{escape_markdown(title)}]({FOLDER}/{name}.png)\n\n{_caption(block)}"
        case Code(text):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}\n{text.rstrip()}\n{fence}"
        case Details(summary, blocks):
            return "\n\n".join(_block(one, anchors) for one in [Heading(3, summary), *blocks])


def _caption(block: Table | Picture) -> str:
    return (block.label and f"**{block.label}** ") + escape_markdown(block.caption)


def _row(cells: Iterable[str], anchors: Anchors) -> str:
    return f"| {' | '.join(_inline(cell, anchors).strip() for cell in cells)} |"


def write_pages(folder: Path, title: str, blocks: Sequence[Block], *, with_rows: bool) -> None:
    """As HTML, Markdown and Word. Without rows, no SVG is left, since one lists the coordinates of each point."""
    if not with_rows:
        blocks = [Paragraph(WITHOUT_ROWS, "note"), *blocks]
        for picture in (folder / FOLDER).glob("*.svg"):
            picture.unlink()
    body = _numbered([one for one in blocks if not isinstance(one, Details)], "")
    folded = [one for one in blocks if isinstance(one, Details)]
    supplement = _numbered([one for one in folded if one.for_paper], "S")
    appendix = [*supplement, *(one for one in folded if not one.for_paper)]
    appendix = [Heading(2, "Appendix"), Paragraph(NOT_PRINTED, "note"), *appendix] if appendix else []
    write_text(folder / "report.html", as_html(title, body, folder / FOLDER, appendix, pixels=not with_rows))
    write_text(folder / "report.md", as_markdown(title, [*body, *appendix]))
    heading = [Heading(2, "Supplement")] if supplement else []
    write_word(folder / "report.docx", title, [*body, *heading, *supplement], folder / FOLDER)


def _numbered(blocks: Sequence[Block], prefix: str) -> list[Block]:
    counts: Counter[str] = Counter()

    def labelled(block: Block) -> Block:
        if isinstance(block, Details):
            return replace(block, blocks=list(map(labelled, block.blocks)))
        if not (isinstance(block, Table | Picture) and block.caption):
            return block
        counts[noun := "Table" if isinstance(block, Table) else "Figure"] += 1
        return replace(block, label=f"{noun} {prefix}{counts[noun]}.")

    return list(map(labelled, blocks))


def as_html(
    title: str, blocks: Sequence[Block], figures: Path, appendix: Sequence[Block] = (), *, pixels: bool = False
) -> str:
    """One file that loads nothing, and runs only the script for its links. With `pixels`, its pictures are PNG."""

    def embedded(name: str) -> str:
        """As an image, an SVG's text gets the reader's fonts and its content can do nothing else."""
        ending, kind = ("png", "png") if pixels else ("svg", "svg+xml")
        return f"data:image/{kind};base64," + base64.b64encode((figures / f"{name}.{ending}").read_bytes()).decode()

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = {
        "embedded": embedded,
        "kind": lambda block: type(block).__name__,
        "anchors": anchors_of([*blocks, *appendix]),
    }
    return environment.get_template("page.html.jinja").render(title=title, blocks=blocks, appendix=appendix, **helpers)
