"""What tells conditions apart: their factors, and a short, distinct name for every level of each."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from simengine.digests import to_json
from simengine.document.marks import short
from simengine.log.records import Condition
from simengine.study.spec import flatten

_LONGEST_NAME = 48
_WORDS = re.compile(r"[^\s+/]*[\s+/]*")


class Levels(NamedTuple):
    """One condition's, by factor."""

    values: dict[str, Any]
    names: dict[str, str]
    columns: dict[str, Any]
    """For a data frame: the user's name if there is one, or else the value, and never a blank."""


def settings_of(condition: Condition) -> dict[str, Any]:
    """By dotted key."""
    params = flatten({"params": condition.params})
    named = {"model": condition.model["name"], "control": condition.control}
    return condition.defaults | condition.factors | params | named


def levels_of(conditions: Sequence[Condition]) -> dict[str, Levels]:
    """By condition id, for the keys on which these conditions differ."""
    settings = {one.id: settings_of(one) for one in conditions}
    # A default counts only where another condition sets its key.
    keys = dict.fromkeys(
        key for one in conditions for key in (*one.factors, *flatten({"params": one.params}))
    )
    if len({one.model["name"] for one in conditions}) == len({one.model["identity"] for one in conditions}):
        keys.pop("model.identity", None)
    found = {name: Levels({}, {}, {}) for name in settings}
    for key in (*keys, "model"):
        values = {name: its.get(key) for name, its in settings.items()}
        if len(levels := {to_json(value): value for value in values.values()}) > 1:
            given = _given_names(conditions, key, values)
            names = _distinct(_shortened({at: level_name(one) for at, one in levels.items()}) | given)
            for name, value in values.items():
                level, own = to_json(value), found[name]
                own.values[key], own.names[key] = value, names[level]
                own.columns[key] = names[level] if value is None or level in given else value
    return found


def label(names: Mapping[str, str]) -> str:
    """Factors in a few words, such as `policy local, attributes 4`."""
    return ", ".join(f"{key.removeprefix('params.')} {name}" for key, name in names.items())


def level_name(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    return "default" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _given_names(conditions: Sequence[Condition], key: str, values: Mapping[str, Any]) -> dict[str, str]:
    """By level. The names of a swept table, such as the models, hold for each key that goes with it."""
    pairs: set[tuple[str, str]] = set()
    for one in conditions:
        if swept := max(
            (at for at in one.level_names if f"{key}.".startswith(f"{at}.")), key=len, default=""
        ):
            pairs.add((to_json(values[one.id]), one.level_names[swept]))
    one_to_one = len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})
    return dict(pairs) if one_to_one else {}


def _shortened(texts: Mapping[str, str]) -> dict[str, str]:
    """Long ones lose the words that they all start and end with."""
    long = {
        at: list(filter(None, _WORDS.findall(text)))
        for at, text in texts.items()
        if len(text) > _LONGEST_NAME
    }
    found = dict(texts)
    if len(long) > 1:
        fewest = min(map(len, long.values())) - 1
        start = min(_alike(list(long.values())), fewest)
        end = min(_alike([words[::-1] for words in long.values()]), fewest - start)
        for at, words in long.items():
            middle = "".join(words[start : len(words) - end]).strip()
            found[at] = f"{'…' if start else ''}{middle}{'…' if end else ''}"
    return {at: short(text, _LONGEST_NAME) or "blank" for at, text in found.items()}


def _alike(texts: Sequence[Sequence[str]]) -> int:
    """How many words they all start with."""
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False)))


def _distinct(names: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for at, name in names.items():
        same = [other for other, its in names.items() if its == name]
        found[at] = f"{name} ({same.index(at) + 1})" if len(same) > 1 else name
    return found
