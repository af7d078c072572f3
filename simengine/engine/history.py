"""The settled effects of one run, and the view of its own past that each step gets."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import itemgetter
from typing import Any

from simengine.engine.effects import AddTie, Count, DroppedTie, DropTie, Effect, NodeValue, Outcome, SetValue
from simengine.engine.steps import Reveal, Step
from simengine.engine.world import Tie, World

TieEffects = Iterable[AddTie | DropTie]
_first = itemgetter(0)


class Network:
    """Who is tied to whom, whoever did the naming. In lists, since sets take five times the memory."""

    def __init__(self, world: World) -> None:
        self.upto = 0
        self.friends: list[list[int]] = [[] for _ in world.nodes]
        for one, other in {(min(tie), max(tie)) for tie in world.ties}:
            self.friends[one].append(other)
            if one != other:
                self.friends[other].append(one)

    def apply(self, effects: TieEffects) -> None:
        for effect in effects:
            source, target = effect
            own, theirs = self.friends[source], self.friends[target]
            tied = target in own if len(own) < len(theirs) else source in theirs
            if type(effect) is AddTie and not tied:
                own.append(target)
                theirs.append(source)
            elif type(effect) is DropTie and tied:
                own.remove(target)
                theirs.remove(source)


class History:
    def __init__(self, world: World) -> None:
        self.world = world
        self._values: dict[tuple[int | None, str], list[tuple[int, int, Any]]] = {}
        """(plan index, time step, value) in plan order, by node and name."""
        self._ties: dict[int, list[AddTie | DropTie]] = {}
        self._counts: dict[str, int] = {}
        self._kept: list[tuple[int, NodeValue]] = []
        self._tie_steps: dict[int, tuple[int, bool]] = {}
        """By plan index: the time step, and whether these ties are an input."""
        self._network: Network | None = None

    def record(self, step: Step, effects: Iterable[Effect]) -> None:
        size = len(self.world.nodes)
        ties = []
        for effect in effects:
            if type(effect) is AddTie or type(effect) is DropTie:
                source, target = effect
                if source == target or not (0 <= source < size and 0 <= target < size):
                    raise ValueError(f"{effect} must join two different nodes from 0 to {size - 1}")
                ties.append(effect)
            elif type(effect) is SetValue:
                self._set(step, effect)
            elif type(effect) is Count:
                self._counts[effect.name] = self._counts.get(effect.name, 0) + effect.amount
            else:
                raise TypeError(f"{effect!r} is not an effect: use AddTie, DropTie, SetValue or Count")
        if ties:
            self._ties[step.index] = ties
            self._tie_steps[step.index] = step.step, type(step) is Reveal

    def _set(self, step: Step, effect: SetValue) -> None:
        node, name, value = effect
        if node is not None and not 0 <= node < len(self.world.nodes):
            raise ValueError(f"{effect} must be on a node from 0 to {len(self.world.nodes) - 1}")
        insort(self._values.setdefault((node, name), []), (step.index, step.step, value), key=_first)
        if type(step) is not Reveal:
            self._kept.append((step.index, NodeValue(step.step, node, name, value)))

    def before(self, node: int | None, name: str, end: int) -> Iterator[tuple[int, int, Any]]:
        """The values set by steps with a plan index below `end`, latest first."""
        entries = self._values.get((node, name), [])
        return map(entries.__getitem__, range(bisect_left(entries, end, key=_first) - 1, -1, -1))

    def network(self, floor: int, mask: int) -> Network:
        """The ties made by all steps below `floor`, and by step floor + i for each bit i of `mask`.

        Chains and rounds see a growing prefix of the plan, so one network is advanced in place for
        them. Only a step on a side branch pays for a network of its own.
        """
        if self._network is None:
            self._network = Network(self.world)
        shared = self._network
        beyond = [i for i in self._ties if i >= floor and mask >> (i - floor) & 1] if mask else []
        if not beyond and shared.upto <= floor:
            for index in range(shared.upto, floor):
                shared.apply(self._ties.get(index, ()))
            shared.upto = floor
            return shared
        own = Network(self.world)
        for index in sorted([*(i for i in self._ties if i < floor), *beyond]):
            own.apply(self._ties[index])
        return own

    def outcome(self, start: int | None = None) -> Outcome:
        """With a `start`, only the effects of steps from that plan index on, which were recorded last."""
        first = start or 0
        kept = list(takewhile(lambda entry: entry[0] >= first, reversed(self._kept)))
        outcome = Outcome([], [value for _, value in sorted(reversed(kept), key=_first)])
        outcome.counts = dict(sorted(self._counts.items()))
        indices = sorted(takewhile(lambda index: index >= first, reversed(self._ties)))
        if indices:
            self._follow_ties(outcome, indices, whole=start is None)
        elif start is None:
            outcome.ties, outcome.revealed = list(self.world.ties), len(self.world.ties)
        return outcome

    def _follow_ties(self, outcome: Outcome, indices: list[int], whole: bool) -> None:
        """Each tie has the step at which it began, and is either named or revealed."""
        named: dict[Tie, int | None] = {}
        revealed: dict[Tie, int | None] = {(one, other): None for one, other in self.world.ties if whole}
        for index in indices:
            step, is_input = self._tie_steps[index]
            for effect in self._ties[index]:
                tie, reverse = (effect.source, effect.target), (effect.target, effect.source)
                if type(effect) is DropTie:
                    gone = [
                        (one, ties) for ties in (named, revealed) for one in (tie, reverse) if one in ties
                    ]
                    outcome.dropped_ties += [DroppedTie(*one, ties.pop(one), step) for one, ties in gone]
                    if not gone and not whole:
                        outcome.dropped_ties.append(DroppedTie(*tie, None, step))
                    continue
                same = tie if self.world.directed or tie in revealed or tie in named else reverse
                if not is_input:
                    named.setdefault(tie, revealed.pop(same, step))
                elif same not in named and same not in revealed:
                    revealed[tie] = step
        outcome.ties, outcome.revealed = [*named, *revealed], len(revealed)
        outcome.tie_steps = [*named.values(), *revealed.values()]


class View:
    """What one step sees: the initial world, and the effects of the steps that it comes after."""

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
