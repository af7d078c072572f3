"""Turning attribute values into phrases, by a wording that users can replace."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from sys import intern
from typing import Any

from simengine.engine.world import Value, World
from simengine.errors import StudyError
from simengine.settings import Settings, parse_settings
from simengine.text import one_line

DEFAULT_WORDING = Path(__file__).with_name("default.toml")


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

    def _phrase(self, name: str, value: Value) -> str:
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


def load_wording(path: Path | None) -> Wording:
    """The user's wording. Attributes that it does not mention keep the default's."""
    default = _read(DEFAULT_WORDING)
    if path is None:
        return parse_settings(Wording, default)
    try:
        own = parse_settings(Wording, _read(path))
    except StudyError as error:
        raise StudyError(f"In the persona wording {path}: {error}") from None
    rest = parse_settings(Wording, default).attributes
    kept = {name: phrase for name, phrase in rest.items() if name not in own.attributes}
    return own.model_copy(update={"attributes": own.attributes | kept})


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StudyError(f"{error.strerror}. Correct 'personas' in the study.") from None
    except ValueError as error:
        raise StudyError(f"this is not TOML in UTF-8 ({error}). Mend the file.") from None
