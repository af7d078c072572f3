"""Policies: which turns exist, and what each waits for."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from simengine.engine.effects import Effect
from simengine.engine.steps import Reveal, Step, Turn


def narrator() -> list[Turn]:
    """The `global` policy: one turn for the whole world."""
    return [Turn(None)]


def local(nodes: Iterable[int], *, after: Sequence[Step] = (), step: int = 0, kind: str = "") -> list[Turn]:
    """Every agent decides alone, and sees none of the others' choices."""
    return [Turn(node, after=after, step=step, kind=kind) for node in nodes]


def sequential(
    order: Iterable[int], *, after: Sequence[Step] = (), step: int = 0, kinds: Sequence[str] = ("",)
) -> list[Turn]:
    """One chain: each agent takes one turn of each kind, and sees all that came before."""
    turns = []
    for node in order:
        for kind in kinds:
            turns.append(Turn(node, after=after, step=step, kind=kind))
            after = turns[-1:]
    return turns


def iterative(nodes: Iterable[int], orders: Iterable[Sequence[int]]) -> list[Turn]:
    """`local`, then one round per order in which each agent has an `add` turn and a `drop` turn."""
    turns = local(nodes)
    after = list(turns)
    for number, order in enumerate(orders, start=1):
        turns += sequential(order, after=after, step=number, kinds=("add", "drop"))
        after = turns[-1:]
    return turns


def rounds(nodes: Sequence[int], count: int) -> Iterator[Step]:
    """Rounds 1..count. Everyone acts at once, and sees every earlier round."""
    after: list[Step] = []
    for number in range(1, count + 1):
        turns = local(nodes, after=after, step=number)
        after = [Step(after=turns, step=number)]
        yield from (*turns, *after)


class Online:
    """Time steps with no barrier between them.

    Turn (t, v) waits for step t's input, for v's latest earlier turn, and for that of each node in
    `reads(v)`. Call `step` once for each time step, and yield what it returns.
    """

    def __init__(self, reads: Callable[[int], Iterable[int]] = lambda node: (), ahead: int = 256) -> None:
        self._reads = reads
        self._input: list[Step] = []
        self._latest: dict[int, Step] = {}
        # No node gets more than `ahead` steps in front of the slowest, which bounds what a view must track.
        self._recent: deque[list[Turn]] = deque([[]] * ahead, maxlen=ahead)

    def step(
        self,
        number: int,
        inputs: Iterable[Effect],
        nodes: Iterable[int],
        *,
        size: int = 1,
        after: Sequence[Step] = (),
    ) -> list[Step]:
        """With `size`, that many nodes share a chain of as many turns, under the first node's name.

        The first turn asks for them all, and each later one for any that are still open.
        """
        self._input = [Reveal(inputs, after=[*self._input, *self._recent[0], *after], step=number)]
        listed, turns = list(nodes), list[Turn]()
        latest: dict[int, Step] = {}
        for start in range(0, len(listed), size):
            group = listed[start : start + size]
            read = [one for node in group for one in (node, *self._reads(node))]
            earlier = dict.fromkeys(self._latest[one] for one in read if one in self._latest)
            kinds = ["", *(f"again{count}" for count in range(1, len(group)))]
            turns += sequential(group[:1], after=[*self._input, *earlier], step=number, kinds=kinds)
            latest |= dict.fromkeys(group, turns[-1])
        self._latest |= latest
        self._recent.append(turns)
        return [*self._input, *turns]
