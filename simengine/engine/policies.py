"""Policies: which turns exist, and what each waits for."""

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

    def __init__(self, reads: Callable[[int], Iterable[int]] = lambda node: ()) -> None:
        self._reads = reads
        self._input: list[Step] = []
        self._latest: dict[int, Step] = {}

    def step(self, number: int, inputs: Iterable[Effect], nodes: Iterable[int]) -> list[Step]:
        self._input = [Reveal(inputs, after=self._input, step=number)]
        turns = {}
        for node in nodes:
            earlier = [self._latest[one] for one in (node, *self._reads(node)) if one in self._latest]
            turns[node] = Turn(node, after=self._input + earlier, step=number)
        self._latest.update(turns)
        return [*self._input, *turns.values()]
