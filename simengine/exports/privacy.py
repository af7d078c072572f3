"""Keeping people out of what is public.

Whatever is about one person is never read for a public export. What is read (names of scores and counters,
params, wordings) is written by code or by the researcher, but could still quote the data. So it is screened.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import is_dataclass, replace
from itertools import accumulate
from typing import Any

from simengine.document.blocks import Caution, Network
from simengine.log.reader import Reader
from simengine.scenarios.declaration import Declaration

WITHHELD = "[withheld]"
_WITHHELD_CAUTION = "The scenario has a caution that quotes the data. Read it in the full report."
_WORDS = re.compile(r"[^\W_]+")
_PATH = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")
"""It names a user or a machine."""
_FOUND_INSIDE_WORDS = 6
_SHORTEST_TELLING_NUMBER = 5
_OWN_LABELS = re.compile(r"all|answered|model|step:\d+")


class Screen:
    """Knows every node id and attribute value in a log, in any letter case and punctuation."""

    def __init__(self, reader: Reader) -> None:
        self.withheld: Counter[str] = Counter()
        """By kind of thing."""
        self._columns: set[str] = set()
        values: set[Any] = set()
        keys = [key for (key,) in reader.database.rows("SELECT world_key FROM store.worlds")]
        for world, truth in reader.worlds(keys).values():
            values.update(world.nodes)
            for name, column in (*world.attributes.items(), *truth.attributes.items()):
                self._columns.add(name)
                values.update(_texts(column))
        self._terms = {"".join(_words(str(value))) for value in values} - {""}
        self._lengths = sorted({len(term) for term in self._terms})
        self._verdicts: dict[str, bool] = {}

    def hide(self, names: Collection[str]) -> None:
        """Further words of the data's. A number or a very short name tells nothing."""
        terms = ("".join(_words(name)) for name in names)
        self._terms |= {term for term in terms if term and not _commonplace(term)}
        self._lengths = sorted({len(term) for term in self._terms})

    def quotes_data(self, text: str, *, prose: bool = False) -> bool:
        """In `prose`, a small number or a word such as "no" is not taken for somebody's."""
        words = _words(text)
        joined, edges = "".join(words), {0, *accumulate(map(len, words))}
        for length in self._lengths:
            if length > len(joined):
                break
            inside = length >= _FOUND_INSIDE_WORDS
            for start in range(len(joined) - length + 1) if inside else edges:
                piece = joined[start : start + length]
                found = (inside or start + length in edges) and piece in self._terms
                if found and not (prose and _commonplace(piece)):
                    return True
        return False

    def labels(self, inherited: Declaration) -> Callable[[str], bool]:
        """Says whether the name of a score, a subset or a counter may be public."""
        own = {
            *inherited.subset_labels,
            *(one.name for one in inherited.metrics),
            *(one.name for one in inherited.predictors),
        }
        return lambda label: label in own or self._allows_label(label)

    def declaration(self, declared: Declaration, inherited: Declaration) -> Declaration:
        """Less whatever quotes the data, unless a built-in scenario says the same."""
        known = set(_strings(inherited))

        def allowed(part: Any) -> bool:
            return self.allows_text(part, known)

        return replace(
            declared,
            metrics=[one if allowed(one) else replace(one, label="", meaning="") for one in declared.metrics],
            predictors=[one if allowed(one) else replace(one, label="") for one in declared.predictors],
            subset_labels={name: one for name, one in declared.subset_labels.items() if allowed(one)},
            cautions=[
                one if allowed(one) else Caution("withheld", _WITHHELD_CAUTION) for one in declared.cautions
            ],
            sections=[
                replace(
                    one,
                    blocks=[
                        block for block in one.blocks if allowed(block) and not isinstance(block, Network)
                    ],
                )
                for one in declared.sections
                if allowed(one.title)
            ],
        )

    def allows_text(self, part: Any, known: Collection[str] = ()) -> bool:
        """For a block, or anything else that is made of text and numbers."""
        return not any(text not in known and self.quotes_data(text, prose=True) for text in _strings(part))

    def _allows_label(self, label: str) -> bool:
        if label not in self._verdicts:
            own = label in self._columns or bool(_OWN_LABELS.fullmatch(label))
            # A group may be one person, whatever its label.
            personal = label.startswith("node:") or ("=" in label and label.split("=")[0] in self._columns)
            self._verdicts[label] = own or not (personal or self.quotes_data(label))
        return self._verdicts[label]

    def settings(self, table: dict[str, Any], known: Collection[str] = ()) -> dict[str, Any]:
        """A table of a study, less each value that quotes the data. `known` words are simengine's own."""
        return {key: value if self._allows(value, known) else WITHHELD for key, value in table.items()}

    def _allows(self, value: Any, known: Collection[str]) -> bool:
        if isinstance(value, dict | list):
            items = [*value, *value.values()] if isinstance(value, dict) else value
            # A list of lists or of tables is likely to be the data itself, passed from Python.
            return all(not isinstance(item, dict | list) and self._allows(item, known) for item in items)
        if isinstance(value, str) and _PATH.match(value):
            return False
        if isinstance(value, str):
            return value in known or value in self._columns or not self.quotes_data(value, prose=" " in value)
        return not any(map(self.quotes_data, _texts([value])))


def _texts(column: list[Any]) -> Iterator[str]:
    """A small number tells nothing out of its context. A long one may be a phone number."""
    for value in column:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | dict):
            yield from _texts([*value, *value.values()] if isinstance(value, dict) else value)
        elif isinstance(value, int | float):
            text = str(value).removesuffix(".0")
            if len(text.replace(".", "").strip("-0")) >= _SHORTEST_TELLING_NUMBER:
                yield text


def _strings(part: Any) -> Iterator[str]:
    if is_dataclass(part):
        part = [value for name, value in vars(part).items() if name != "type"]
    if isinstance(part, list | tuple | dict):
        for one in [*part, *part.values()] if isinstance(part, dict) else part:
            yield from _strings(one)
    else:
        yield from _texts([part])


def _words(text: str) -> list[str]:
    return _WORDS.findall(unicodedata.normalize("NFKC", text).casefold())


def _commonplace(term: str) -> bool:
    return len(term) < _SHORTEST_TELLING_NUMBER if term.isdigit() else term.isalpha() and len(term) < 4
