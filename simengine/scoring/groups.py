"""The groups that an audit compares, from one column of node attributes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from simengine.engine.world import Attribute
from simengine.errors import DataError, suggest
from simengine.text import plural

UNSPECIFIED = -1
MOST_GROUPS = 100
SMALLEST_COMPARED = 5
"""Among three or more groups, a smaller one is described but has no gap of its own."""


class Contrast(NamedTuple):
    """A gap is the mean of `inside` less the mean of `outside`."""

    group: str
    versus: str | None
    """None stands for all the other groups together."""
    inside: np.ndarray
    outside: np.ndarray

    def names(self) -> dict[str, Any]:
        return {"group": self.group, "versus": self.versus}


@dataclass(frozen=True)
class Groups:
    column: str
    labels: list[str]
    """The values as the data has them, sorted."""
    codes: np.ndarray
    """By node: its place in `labels`, or UNSPECIFIED."""
    notes: list[str]

    @property
    def specified(self) -> np.ndarray:
        return self.codes != UNSPECIFIED

    def members(self) -> dict[str, np.ndarray]:
        return {label: self.codes == code for code, label in enumerate(self.labels)}

    def contrasts(self) -> list[Contrast]:
        """Two groups give one gap. More give one for each, against the rest."""
        members = self.members()
        if len(members) == 2:
            first, second = self.labels
            return [Contrast(first, second, members[first], members[second])]
        large = {label: inside for label, inside in members.items() if inside.sum() >= SMALLEST_COMPARED}
        compared = large or members
        return [Contrast(label, None, one, self.specified & ~one) for label, one in compared.items()]


def make_groups(
    network: str,
    columns: Mapping[str, Sequence[Attribute]],
    name: str,
    between: Sequence[Attribute] | None = None,
    unspecified: Sequence[Attribute] | None = None,
) -> Groups:
    """`between` keeps two values alone. `unspecified` lists the values that mean "not given"."""
    column = name if name in columns else next((one for one in columns if _fold(one) == _fold(name)), None)
    if column is None:
        remedy = suggest(name, columns) if columns else "It has no node attributes: give it a table of nodes."
        raise DataError(f"{network} has no column '{name}' to group by. {remedy}")
    spellings: dict[str, str] = {}
    words = {value: _label(value) for value in dict.fromkeys(columns[column])}
    for word in sorted(words.values()):
        spellings.setdefault(_fold(word), word)
    keys = [_fold(words[value]) for value in columns[column]]
    counts = Counter(filter(None, keys))
    notes = []
    if len(spellings) < len(set(words.values())):
        notes.append(f"Values of {column} that differ only in case, width or a full stop count as one group.")
    if between is not None:
        kept = [_fold(_label(value)) for value in between]
        if len(kept) != 2 or kept[0] == kept[1]:
            raise DataError(f"'between' takes two different values of {column}, not {list(between)}.")
        for value, key in zip(between, kept, strict=True):
            if key not in counts:
                known = [spellings[one] for one, _ in counts.most_common(20)]
                raise DataError(f"Nobody in {network} has {column} '{value}'. {suggest(str(value), known)}")
    else:
        if unspecified is None and counts.keys() == {"0", "1", "2"}:
            unspecified = ["0"]
            notes.append(f'{column} 0 is read as "not given". If it is a group, set unspecified to "".')
        elif unspecified is None and "0" in counts:
            notes.append(f'{column} 0 is read as a group. If it means "not given", set unspecified to 0.')
        kept = sorted(counts.keys() - {_fold(_label(value)) for value in unspecified or ()}, key=_sort_key)
    _check_count(network, column, [spellings[key] for key in kept])
    small = sum(counts[key] < SMALLEST_COMPARED for key in kept)
    if len(kept) > 2 and 0 < small < len(kept):
        notes.append(
            f"Groups of fewer than {SMALLEST_COMPARED} get no gap of their own ({plural(small, 'group')})."
        )
    places = {key: place for place, key in enumerate(kept)}
    codes = np.array([places.get(key, UNSPECIFIED) for key in keys])
    return Groups(column, [spellings[key] for key in kept], codes, notes)


def _check_count(network: str, column: str, labels: list[str]) -> None:
    if len(labels) < 2:
        found = f"only one group in '{column}' ({labels[0]})" if labels else f"nobody with a known '{column}'"
        raise DataError(f"{network} has {found}, and a gap needs two groups. Group by another column.")
    if len(labels) > MOST_GROUPS:
        raise DataError(
            f"'{column}' has {len(labels):,} values in {network}, above the limit of {MOST_GROUPS} groups. "
            "Put them into bands, or choose two with 'between'."
        )


def _label(value: Attribute) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _fold(text: str) -> str:
    return normalize("NFKC", text).strip().casefold().removesuffix(".") or text.strip()


def _sort_key(label: str) -> tuple[bool, int, str]:
    return not label.isdecimal(), len(label) if label.isdecimal() else 0, label
