"""Turning attribute values into phrases, by a wording that users can replace."""

from collections.abc import Sequence
from sys import intern

from simengine.engine.world import Attribute, World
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
