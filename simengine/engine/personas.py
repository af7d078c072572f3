"""People in plain words, and the numbered list that agents choose from."""

from array import array
from collections.abc import Sequence
from functools import cached_property
from sys import intern

from simengine.engine.draws import Draws
from simengine.engine.world import Attribute, World
from simengine.errors import InvalidReply, StudyError, suggest
from simengine.settings import Settings
from simengine.text import one_line


class Phrase(Settings):
    template: str | None = None
    """`{}` stands for the value."""
    values: dict[str, str] = {}
    """Whole phrases for particular values, in any letter case. An empty phrase says nothing."""


class Wording(Settings):
    unknown: str = "no details known"
    separator: str = ", "
    attributes: dict[str, Phrase] = {}
    """In the order in which they are spoken."""

    def describe(self, world: World, attributes: Sequence[str]) -> list[str]:
        """One line for each node. Unknown values are left out."""
        spoken = [name for name in self.attributes if name in attributes]
        spoken += [name for name in attributes if name not in spoken]
        columns = []
        for name in spoken:
            phrases = {value: self._phrase(name, value) for value in set(world.attributes[name])}
            columns.append(map(phrases.__getitem__, world.attributes[name]))
        if not columns:
            return [self.unknown] * len(world)
        # Interned, since all the open runs of a world describe the same people.
        rows = zip(*columns, strict=True)
        return [intern(self.separator.join(filter(None, row)) or self.unknown) for row in rows]

    def _phrase(self, name: str, value: Attribute) -> str:
        if value is None or value != value:
            return ""
        text = one_line(str(int(value) if isinstance(value, float) and value.is_integer() else value))
        phrase = self.attributes.get(name, Phrase())
        for listed, words in phrase.values.items():
            if listed.casefold() == text.casefold():
                return one_line(words)
        if phrase.template is None:
            return text and one_line(f"{name.replace('_', ' ')}: {text}")
        return text and one_line(phrase.template.replace("{}", text))


class Roster:
    """Nodes under fresh numbers 1..N. Neither source ids nor the file's order reach a prompt."""

    def __init__(self, personas: Sequence[str], order: Sequence[int]) -> None:
        self.personas = personas
        """By node."""
        self.order = order
        """The nodes, as listed."""

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def numbers(self) -> dict[int, int]:
        """By node."""
        return {node: number for number, node in enumerate(self.order, start=1)}

    @cached_property
    def text(self) -> str:
        return "\n".join([f"{number}. {self.personas[node]}" for number, node in enumerate(self.order, 1)])

    def nodes(self, numbers: Sequence[int]) -> list[int]:
        """The nodes behind the numbers in a reply. An unknown number asks for a repair."""
        size = len(self.order)
        if numbers and (min(numbers) < 1 or max(numbers) > size):
            unknown = list(dict.fromkeys(str(number)[:12] for number in numbers if not 1 <= number <= size))
            raise InvalidReply(f"Not on the list: {', '.join(unknown[:5])}. Use numbers from 1 to {size}.")
        return [self.order[number - 1] for number in numbers]


class BalancedOrders:
    """A run's rosters. Each serves a few agents, and everyone stands once at a top and once at a foot.

    Models favour the ends of a list. With one order, those who stand there become hubs. With an order for
    each agent, no provider can reuse a prompt's start.
    """

    AGENTS_TO_AN_ORDER = 8

    def __init__(self, draws: Draws, ids: Sequence[str]) -> None:
        self._draws, self._ids = draws, ids
        self._count = -(-len(ids) // self.AGENTS_TO_AN_ORDER)
        self._everyone = draws.order("roster", ids)
        self._groups: dict[str, dict[int, int]] = {}
        self._orders: dict[int, Sequence[int]] = {}

    def group(self, node: int, purpose: str = "turns") -> int:
        """Agents share an order with those whose turns are next to theirs in the draw of this purpose."""
        if purpose not in self._groups:
            turns = enumerate(self._draws.order(purpose, self._ids))
            self._groups[purpose] = {one: place * self._count // len(self._ids) for place, one in turns}
        return self._groups[purpose][node]

    def order(self, group: int) -> Sequence[int]:
        if group not in self._orders:
            count, everyone = self._count, self._everyone
            top = everyone[group::count]
            foot = everyone[(group + 1) % count :: count] if count > 1 else []
            ends = {*top, *foot}
            middle = self._draws.shuffled(f"roster/{group}", [one for one in everyone if one not in ends])
            self._orders[group] = array("i", [*top, *middle, *foot])
        return self._orders[group]


def choose_attributes(world: World, wanted: int | Sequence[str]) -> list[str]:
    """The world's top `wanted` attributes, or those named."""
    ranked = world.info.get("ranked_attributes", list(world.attributes))
    if isinstance(wanted, int):
        if wanted > len(ranked):
            raise StudyError(
                f"attributes = {wanted} is too many: the data ranks {len(ranked)} ({', '.join(ranked)}). "
                "Ask for fewer, or list the attributes by name."
            )
        return ranked[:wanted]
    known = {_fold(name): name for name in world.attributes}
    known |= {_fold(alias): name for alias, name in world.info.get("aliases", {}).items()}
    for name in wanted:
        if name not in world.attributes and _fold(name) not in known:
            raise StudyError(f"The data has no attribute '{name}'. {suggest(name, world.attributes)}")
    return list(dict.fromkeys(name if name in world.attributes else known[_fold(name)] for name in wanted))


def _fold(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
