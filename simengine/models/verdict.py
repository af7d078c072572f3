"""Judging a reply. Complaints go into repair prompts, so they are our own words and must stay stable."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from simengine.engine.effects import Effect
from simengine.errors import InvalidReply
from simengine.models.reading import answers_among, as_declared, first_reading, outside_thoughts
from simengine.models.schema import ReplySchema, SentSchema

Accept = Callable[[Any], Sequence[Effect]]

_NOT_JSON = "Your reply was not valid JSON."
_EXCERPT = 400
_UNUSABLE = {
    "length": ("truncated", "Your reply was cut off before its end. Give a shorter one."),
    "refusal": ("refused", "This is a role in a research simulation, and any answer is acceptable."),
    "content_filter": ("filtered", None),
    "declined": ("declined", None),
    "out_of_room": ("out_of_room", None),
}
_DEMANDS = {
    "missing": "is missing",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "model_type": "must be an object",
    "dict_type": "must be an object",
    "extra_forbidden": "is not expected",
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be below {lt}",
    "less_than_equal": "must be at most {le}",
    "too_short": "must have at least {min_length} items",
    "too_long": "must have at most {max_length} items",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "must have at most {max_length} characters",
    "literal_error": "must be one of {choices}",
    "enum": "must be one of {choices}",
    "value_error": "is not accepted: {error}",
}


class Verdict(NamedTuple):
    status: str
    effects: Sequence[Effect] | None = None
    complaint: str | None = None
    """What to tell the model. None where asking again cannot help."""
    probabilities: dict[str, float] | None = None
    """By option, for a choice."""


_EMPTY = Verdict("empty", None, "Your reply was empty.")


def judge(text: str, finish: str, reading: int | None, schema: ReplySchema, accept: Accept) -> Verdict:
    if finish in _UNUSABLE:
        status, complaint = _UNUSABLE[finish]
        return Verdict(status, None, complaint)
    status, body = ("ok", text) if reading or text[:1] == "{" else first_reading(text)
    try:
        reply = _validated(body, schema)
    except (orjson.JSONDecodeError, ValidationError) as error:
        if not reading:
            return _invalid(error) if body else _EMPTY
        status, reply = _final_answer(text, schema)
        if isinstance(reply, Verdict):
            return reply
    try:
        return Verdict(status, accept(reply))
    except InvalidReply as error:
        return Verdict("invalid", None, str(error))


def repair_messages(text: str, reading: int | None, complaint: str, schema: SentSchema) -> tuple[str, str]:
    """The start of the bad reply, and what was wrong. Both are short, so a repair fits where the call did."""
    said = (outside_thoughts(text).text if reading else first_reading(text)[1]) or "(nothing)"
    keys = ", ".join(f'"{key}"' for key in schema.json.get("properties", ()))
    excerpt = said if len(said) <= _EXCERPT else f"{said[:_EXCERPT]} ..."
    return excerpt, f"{complaint} Answer again, with only a JSON object that has {keys}."


def _validated(body: str, schema: ReplySchema) -> Any:
    if not schema.allows_nan:
        orjson.loads(body)  # pydantic alone would let NaN and Infinity through.
    return schema.validate(body, strict=True)


def _final_answer(text: str, schema: ReplySchema) -> tuple[str, Any]:
    """A status, and the reply or the verdict against it."""
    keys = schema.json.get("properties", ())
    left, objects, thought = outside_thoughts(text, keys)
    status = (
        "ok_thinking"
        if thought
        else "ok_fenced"
        if "```" in left
        else "ok"
        if [left] == objects
        else "ok_in_prose"
    )
    answers = answers_among(objects, keys)
    if len(answers) > 1:
        return status, Verdict("invalid", None, "Your reply held more than one answer.")
    if not answers or answers[0] is None:
        return status, Verdict("invalid", None, _NOT_JSON) if left else _EMPTY
    try:
        return status, _validated(json.dumps(as_declared(json.loads(answers[0]), schema.json)), schema)
    except (orjson.JSONDecodeError, ValidationError) as error:
        return status, _invalid(error)


def _invalid(error: Exception) -> Verdict:
    return Verdict(
        "invalid", None, _complaint(error.errors()[0]) if isinstance(error, ValidationError) else _NOT_JSON
    )


def _complaint(problem: ErrorDetails) -> str:
    if problem["type"] == "json_invalid":
        return _NOT_JSON
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    facts = problem.get("ctx", {})
    choices = ", ".join(re.split(r", | or ", str(facts.get("expected", ""))))
    demand = _DEMANDS.get(problem["type"], "is not valid").format(choices=choices, **facts)
    return f"{path.removeprefix('.') or 'The reply'} {demand}."
