"""Judging a reply. Complaints go into repair prompts, so they are our own words and must stay stable."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from simengine.engine.effects import Effect
from simengine.errors import InvalidReply
from simengine.models.schema import ReplySchema, SentSchema

Accept = Callable[[Any], Sequence[Effect]]

_NOT_JSON = "Your reply was not valid JSON."
_EXCERPT = 400
_FENCE = re.compile(r"```[a-zA-Z]*(.*?)```", re.DOTALL)
_UNUSABLE = {
    "length": ("truncated", "Your reply was cut off before its end. Give a shorter one."),
    "refusal": ("refused", "This is a role in a research simulation, and any answer is acceptable."),
    "content_filter": ("filtered", None),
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


def judge(text: str, finish: str, schema: ReplySchema, accept: Accept) -> Verdict:
    if finish in _UNUSABLE:
        status, complaint = _UNUSABLE[finish]
        return Verdict(status, None, complaint)
    status, body = ("ok", text) if text[:1] == "{" else _unwrap(text)
    if not body:
        return Verdict("empty", None, "Your reply was empty.")
    try:
        if not schema.allows_nan:
            orjson.loads(body)  # pydantic alone would let NaN and Infinity through.
        reply = schema.validate(body, strict=True)
    except orjson.JSONDecodeError:
        return Verdict("invalid", None, _NOT_JSON)
    except ValidationError as error:
        return Verdict("invalid", None, _complaint(error.errors()[0]))
    try:
        return Verdict(status, accept(reply))
    except InvalidReply as error:
        return Verdict("invalid", None, str(error))


def repair_messages(text: str, complaint: str, schema: SentSchema) -> tuple[str, str]:
    """The start of the bad reply, and what was wrong. Both are short, so a repair fits where the call did."""
    said = _unwrap(text)[1] or "(nothing)"
    keys = ", ".join(f'"{key}"' for key in schema.json.get("properties", ()))
    excerpt = said if len(said) <= _EXCERPT else f"{said[:_EXCERPT]} ..."
    return excerpt, f"{complaint} Answer again, with only a JSON object that has {keys}."


def _unwrap(text: str) -> tuple[str, str]:
    """The answer without leading thoughts, which may hold braces of their own, and without a code fence."""
    status, body = "ok", text.strip()
    if body.startswith("<think>") or (body[:1] != "{" and "</think>" in body):
        status, body = "ok_thinking", body.partition("</think>")[2].strip()
    if body[:1] != "{" and len(fenced := _FENCE.findall(body)) == 1:
        status, body = "ok_fenced" if status == "ok" else status, fenced[0].strip()
    return status, body


def _complaint(problem: ErrorDetails) -> str:
    if problem["type"] == "json_invalid":
        return _NOT_JSON
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    facts = problem.get("ctx", {})
    choices = ", ".join(re.split(r", | or ", str(facts.get("expected", ""))))
    demand = _DEMANDS.get(problem["type"], "is not valid").format(choices=choices, **facts)
    return f"{path.removeprefix('.') or 'The reply'} {demand}."
