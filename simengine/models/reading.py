"""Finding a reply's final answer: the one JSON object that stands outside every thought."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

READING = 2
"""Stored with each reply. One with no number was read by `first_reading`, and must be again."""

_NAME = r"[A-Za-z][\w:.-]{0,40}"
_PIECE = re.compile(
    rf"""(?P<object>\{{\s*["}}])
    | <\|channel\|?>\s*(?P<channel>{_NAME})
    | (?P<channel_end><channel\|>)
    | (?:[<\[◁]/|<\|(?:end_of_|END_))(?P<close>{_NAME})\|?[>\]▷]
    | (?:<\|(?:begin_of_|START_)|[<\[◁])(?P<open>{_NAME})(?:\s[^<>{{}}]{{0,80}}(?=>))?\|?[>\]▷]""",
    re.VERBOSE,
)
_AN_ANSWER = re.compile(r"answer|final|response|reply|output|result|solution|json|code", re.I)
_A_THOUGHT = re.compile(r"think|thought|reason|analy|reflect|scratch|draft", re.I)
_MOST_OBJECTS = 200
_FENCE = re.compile(r"```[a-zA-Z]*(.*?)```", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,15})(\.\d{1,30})?")
_decode = json.JSONDecoder().raw_decode


class Found(NamedTuple):
    text: str
    """What is left without the thoughts."""
    objects: list[str | None]
    """In that. None stands for one that is broken."""
    thought: bool


def outside_thoughts(text: str, keys: Collection[str] = ()) -> Found:
    """Any pair of tags holds a thought, unless its name says that it holds the answer.

    Half a pair counts only if its name says that it is a thought, since prose has stray tags too.
    """
    thoughts: list[tuple[int, int]] = []
    objects: list[tuple[int, str | None]] = []
    opened: dict[str, int] = {}
    for piece, found in _pieces(text, keys):
        kind, start, end = piece.lastgroup, piece.start(), piece.end()
        name = piece[kind or 0].lower()
        if kind == "object":
            objects.append((start, found))
        elif kind in ("channel", "channel_end"):
            if " channel" in opened:
                thoughts.append((opened.pop(" channel"), end))
            if kind == "channel" and not _AN_ANSWER.match(name):
                opened[" channel"] = start
        elif kind == "open":
            opened.setdefault(name, start)
        elif _A_THOUGHT.search(name) or (name in opened and not _AN_ANSWER.search(name)):
            thoughts.append((opened.pop(name, 0), end))
    thoughts += [
        (at, len(text)) for name, at in opened.items() if name == " channel" or _A_THOUGHT.search(name)
    ]
    left, place = [], 0
    for start, end in sorted(thoughts):
        left.append(text[place:start])
        place = max(place, end)
    kept = [one for at, one in objects if not any(start <= at < end for start, end in thoughts)]
    return Found(("".join(left) + text[place:]).strip(), kept, bool(thoughts))


def _pieces(text: str, keys: Collection[str]) -> Iterator[tuple[re.Match[str], str | None]]:
    """Tags, and whole objects with their text. A tag inside an object is that object's content."""
    place, tried = 0, 0
    while piece := _PIECE.search(text, place):
        place = piece.end()
        if piece.lastgroup != "object" or (tried := tried + 1) > _MOST_OBJECTS:
            yield piece, None
        else:
            try:
                place = _decode(text, piece.start())[1]
            except (ValueError, RecursionError):
                # A broken answer after a whole draft must not leave the draft standing alone.
                if any(text.startswith(f'{key}"', place) for key in keys):
                    yield piece, None
            else:
                yield piece, text[piece.start() : place]


def answers_among(objects: list[str | None], keys: Collection[str]) -> list[str | None]:
    """The different ones that have a key of the reply or, if none has, all the different ones."""
    parsed = {one: None if one is None else json.loads(one) for one in objects}
    wanted = {
        one: value for one, value in parsed.items() if value is None or value.keys() & set(keys)
    } or parsed
    return list({json.dumps(value, sort_keys=True): one for one, value in wanted.items()}.values())


def as_declared(value: Any, schema: dict[str, Any]) -> Any:
    """With "1" and 1.0 as 1 wherever the schema wants a number. Nothing else is converted."""
    options = schema.get("anyOf", [schema])
    kinds = {one.get("type") for one in options}
    if isinstance(value, dict):
        fields: dict[str, Any] = next((one["properties"] for one in options if "properties" in one), {})
        return {key: as_declared(one, fields.get(key, {})) for key, one in value.items()}
    if isinstance(value, list):
        items: dict[str, Any] = next((one["items"] for one in options if "items" in one), {})
        return [as_declared(one, items) for one in value]
    if isinstance(value, str) and "string" not in kinds and kinds & {"integer", "number"}:
        value = json.loads(value) if _NUMBER.fullmatch(value.strip()) else value
    whole = isinstance(value, float) and value.is_integer()
    return int(value) if whole and "integer" in kinds and "number" not in kinds else value


def first_reading(text: str) -> tuple[str, str]:
    """A status, and the text without a leading <think> block and a code fence."""
    status, body = "ok", text.strip()
    if body.startswith("<think>") or (body[:1] != "{" and "</think>" in body):
        status, body = "ok_thinking", body.partition("</think>")[2].strip()
    if body[:1] != "{" and len(fenced := _FENCE.findall(body)) == 1:
        status, body = "ok_fenced" if status == "ok" else status, fenced[0].strip()
    return status, body
