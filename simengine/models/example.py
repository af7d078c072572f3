"""Replies made up from a schema alone: what the `scripted` model and the fake server say by default."""

from math import ceil, floor
from random import Random
from typing import Any

from simengine.models.protocol import Request


def random_reply(request: Request) -> Any:
    return example(request.schema.json, Random(request.key))


def example(schema: dict[str, Any], random: Random) -> Any:
    if "enum" in schema:
        return random.choice(schema["enum"])
    if "anyOf" in schema:
        return example(schema["anyOf"][0], random)
    kind = schema.get("type")
    if kind == "object":
        return {name: example(field, random) for name, field in schema.get("properties", {}).items()}
    if kind == "array":
        length = max(schema.get("minItems", 0), min(3, schema.get("maxItems", 3)))
        return [example(schema.get("items", {}), random) for _ in range(length)]
    if kind in ("integer", "number"):
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        low = schema.get("minimum", schema.get("exclusiveMinimum", 1 if high is None else min(1, high - 1)))
        high = low + 9 if high is None else high
        if kind == "number":
            return round(low + (high - low) * random.uniform(0.01, 0.99), 4)
        first = floor(low) + 1 if "exclusiveMinimum" in schema else ceil(low)
        return random.randint(first, ceil(high) - 1 if "exclusiveMaximum" in schema else floor(high))
    if kind == "string":
        return "no comment".ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
    return random.random() < 0.5 if kind == "boolean" else None
