"""Ties as a file lists them, and what the user asked of that file."""

from collections.abc import Callable
from dataclasses import dataclass, field

from simengine.data.formats.table import Table, fold

SOURCES = (
    *("source", "from", "ego", "sender", "src", "nominator", "respondent"),
    *("source id", "from id", "ego id"),
)
TARGETS = (
    *("target", "to", "alter", "receiver", "dst", "nominee", "friend"),
    *("target id", "to id", "alter id", "friends", "friend id", "recipient", "destination"),
)
WEIGHTS = ("weight", "strength", "tie", "value")
EXPECTED = {fold(name) for name in (*SOURCES, *TARGETS)}
ANSWERS = {"yes": "1", "true": "1", "x": "1", "no": "0", "false": "0"}


@dataclass(eq=False)
class Listed:
    """Ties as a file lists them, by id. Those lists run in step, with one entry for each tie."""

    table: Table
    """Gives each tie's line, and any further columns."""
    sources: list[str]
    targets: list[str]
    weights: list[float] | None = None
    nodes: list[str] = field(default_factory=list)
    """Those that the file names apart from its ties, so that some may have none."""
    unlabelled: bool = False
    """A matrix without ids. Its nodes are 1..N."""
    directed: bool | None = None
    people: Table | None = None
    """The attributes of `nodes`, if the file has any."""

    @property
    def ends(self) -> set[str]:
        """Everyone whom a tie names."""
        return {*self.sources, *self.targets}


@dataclass
class Wanted:
    layout: str | None
    source: str | None
    target: str | None
    weight: str | None
    sheet: str | None
    encoding: str | None
    decimal: str | None
    world: str | None = None
    is_id: Callable[[str], bool] | None = None
    """Where the people are known from another table."""

    @property
    def expected(self) -> set[str]:
        return EXPECTED | {fold(name) for name in (self.source, self.target) if name}
