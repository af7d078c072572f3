"""What one step sees: the initial world, plus the effects of the steps it comes after."""

from typing import Any

from simengine.engine.history import History


class View:
    __slots__ = ("_floor", "_history", "_mask")

    def __init__(self, history: History, floor: int, mask: int) -> None:
        self._history = history
        self._floor = floor
        self._mask = mask

    def friends(self, node: int) -> list[int]:
        """The nodes tied to this one, in the order of the data. Shuffle them before showing them."""
        return sorted(self._history.network(self._floor, self._mask).friends[node])

    def degrees(self) -> list[int]:
        """How many ties each node has."""
        return list(map(len, self._history.network(self._floor, self._mask).friends))

    def value(self, node: int | None, name: str, default: Any = None) -> Any:
        """The latest value set on the node, or on the world if `node` is None."""
        latest = self.history(node, name, last=1)
        return latest[0][1] if latest else default

    def history(self, node: int | None, name: str, last: int | None = None) -> list[tuple[int, Any]]:
        """The (time step, value) pairs set on the node, oldest first."""
        found: list[tuple[int, Any]] = []
        floor, mask = self._floor, self._mask
        for index, step, value in self._history.before(node, name, floor + mask.bit_length()):
            if len(found) == last:
                break
            if index < floor or mask >> (index - floor) & 1:
                found.append((step, value))
        return found[::-1]
