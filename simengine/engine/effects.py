"""What a step can do to a world, and what a whole run did."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simengine.engine.world import Tie


class AddTie(NamedTuple):
    """`source` names `target`."""

    source: int
    target: int


class DropTie(NamedTuple):
    """The tie goes, whoever named whom."""

    source: int
    target: int


class SetValue(NamedTuple):
    """State on a node, or on the world if `node` is None. `name = "estimate"` feeds the `estimates` view."""

    node: int | None
    name: str
    value: Any


class Count(NamedTuple):
    """Adds to one of the run's counters, which no turn can see."""

    name: str
    amount: int = 1


Effect = AddTie | DropTie | SetValue | Count


class NodeValue(NamedTuple):
    step: int
    node: int | None
    name: str
    value: Any


class Failure(NamedTuple):
    """A turn with no valid reply."""

    turn: str
    node: int | None


class DroppedTie(NamedTuple):
    source: int
    target: int
    made: int | None
    """The step, or None if the run did not make it."""
    dropped: int


@dataclass
class Outcome:
    """The effects of a run in plan order, which is the same however the replies arrived."""

    ties: list[Tie] = field(default_factory=list)
    """Who named whom, less the ties that were dropped."""
    values: list[NodeValue] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    turns: int = 0
    failures: list[Failure] = field(default_factory=list)
    tie_steps: list[int] = field(default_factory=list, compare=False, init=False)
    """The step at which each of `ties` was made."""
    dropped_ties: list[DroppedTie] = field(default_factory=list, compare=False, init=False)

    def last(self, name: str) -> dict[int | None, Any]:
        """Each node's final value under this name."""
        return {entry.node: entry.value for entry in self.values if entry.name == name}
