"""Keeping text from users and models inert."""

import re
from collections.abc import Iterable, Iterator, Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with every character that could drive a terminal written as an escape."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """The text on a single line, so that a cell cannot forge a line of a prompt."""
    return " ".join(_CONTROLS.sub(" ", text).split())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(header: Sequence[tuple[str, bool]], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A table's lines, with no cell cut short. The header says of each column whether it aligns right."""
    cells = [
        [printable(str(cell)).replace("\n", "\\n").replace("\t", " ") for cell in row]
        for row in ([name for name, _ in header], *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells[0], ["-" * width for width in widths], *cells[1:]:
        columns = zip(row, widths, header, strict=True)
        yield "  ".join(
            text.rjust(size) if right else text.ljust(size) for text, size, (_, right) in columns
        ).rstrip()
