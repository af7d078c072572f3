"""What a page is made of. All of it is plain text, which only the template turns into HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simengine.document.figures import Figure


class Number(NamedTuple):
    """A cell that aligns right."""

    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".strip()


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    folded: bool = False


@dataclass
class Facts:
    entries: Sequence[tuple[str, str]]


@dataclass
class Listing:
    """Text shown exactly as it is, in labelled parts, behind a title that unfolds."""

    title: str
    parts: Sequence[tuple[str, str]]
    status: str = ""
    failed: bool = False


@dataclass
class Searchable:
    listings: Sequence[Listing]


class Heading(NamedTuple):
    text: str


Block = str | Heading | Table | Facts | Listing | Searchable | Figure


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass
class Page:
    kind: str
    title: str
    subtitle: str
    findings: Sequence[str]
    cautions: Sequence[str]
    sections: Sequence[Section]
    flags: Sequence[str] = field(default_factory=list)
    """The cautions in a word or two each. They stand under the title, and on every figure's file."""
    sharing: str = ""
    """Whether the page may be passed on."""

    def figures(self) -> Iterator[Figure]:
        return (block for section in self.sections for block in section.blocks if isinstance(block, Figure))
