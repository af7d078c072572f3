"""A document as lines of plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from simengine.document.blocks import Block, Document, Facts, Heading, Table
from simengine.text import aligned

_WIDTH = 110


def to_lines(document: Document, full: bool = False) -> Iterator[str]:
    """The findings, then the overview or with `full` every table, then the cautions."""
    blocks: Sequence[Block] = document.overview
    if full:
        blocks = [one for section in document.sections for one in (Heading(section.title), *section.blocks)]
    yield from map(_paragraph, document.findings)
    heading = None
    for block in blocks:
        if isinstance(block, Heading):
            heading = block.text  # It is printed only if more than figures stand under it.
        elif lines := list(_lines(block)):
            yield from ("", f"== {heading}", "") if heading else ("",)
            yield from lines
            heading = None
    if document.cautions:
        yield ""
    yield from (_paragraph(f"Caution: {one.message}") for one in document.cautions)


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield _paragraph(block)
    elif isinstance(block, Facts):
        yield from (_paragraph(f"{name}: {value}") for name, value in block.entries if value)
    elif isinstance(block, Table) and block.rows:
        header, rows = block.shown()
        yield block.title
        yield from aligned(header, rows)
        if block.note:
            yield _paragraph(block.note)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
