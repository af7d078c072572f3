"""Who is on the list that an agent chooses from, and in which order."""

from collections.abc import Sequence
from functools import cached_property

import simengine as se
from simengine.scenarios.ties.params import TiesParams


class Lists:
    def __init__(self, world: se.World, params: TiesParams, draws: se.Draws) -> None:
        self._world, self._params, self._draws = world, params, draws

    @cached_property
    def shared(self) -> Sequence[int]:
        return self.order("roster")

    def order(self, purpose: str) -> Sequence[int]:
        if self._params.roster == "file_order":
            return range(len(self._world))
        return self._draws.order(purpose, self._world.nodes)

    @cached_property
    def sampled(self) -> bool:
        return self._params.candidates != "all"

    @cached_property
    def length(self) -> int:
        """A sample leaves out the agent itself."""
        wanted, size = self._params.candidates, len(self._world)
        return size if wanted == "all" else min(wanted, size - 1)

    def own(self, node: int) -> list[int]:
        """The agent's own list: the start of a shuffle, at a cost that does not grow with the world."""
        shared, moved, listed = self.shared, {}, []
        left = len(shared)
        if self.sampled:
            left -= 1
            moved[self._places[node]] = shared[left]
        for luck in self._draws.uniforms(f"roster/{self._world.nodes[node]}", self.length):
            place, left = int(luck * left), left - 1
            listed.append(moved.get(place, shared[place]))
            moved[place] = moved.get(left, shared[left])
        return sorted(listed) if self._params.roster == "file_order" else listed

    @cached_property
    def _places(self) -> dict[int, int]:
        return {node: place for place, node in enumerate(self.shared)}
