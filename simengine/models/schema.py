"""A reply type as a strict JSON schema, in a form that does not move with pydantic's releases."""

from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from simengine.digests import digest
from simengine.engine.choices import Source
from simengine.errors import StudyError

_KEPT = (
    *("type", "description", "enum", "format", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_DEEPEST = 20


class SentSchema:
    """All that the layers below validation need."""

    def __init__(self, json: dict[str, Any], source: Source | None = None) -> None:
        self.json = json
        self.source = source
        """Of the probabilities, if the call puts a choice."""
        self.digest = digest([json, list(json.get("properties", ()))]).encode()
        self.size = len(str(json))


class ReplySchema(SentSchema):
    def __init__(self, reply: type[BaseModel], source: Source | None = None) -> None:
        full = reply.model_json_schema()
        super().__init__(_plain(full, full.get("$defs", {}), 0), source)
        self.allows_nan = reply.model_config.get("allow_inf_nan") is True
        self.validate = reply.__pydantic_validator__.validate_json


reply_schema = lru_cache(maxsize=2048)(ReplySchema)


def _plain(node: dict[str, Any], definitions: dict[str, Any], depth: int) -> dict[str, Any]:
    if depth > _DEEPEST:
        raise StudyError("A reply type contains itself or is nested too deeply. Flatten it.")
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    plain = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        plain["enum"] = [node["const"]]
    if options := node.get("anyOf") or node.get("oneOf"):
        plain["anyOf"] = [_plain(option, definitions, depth + 1) for option in options]
    if "prefixItems" in node:
        kinds = {digest(kind): kind for kind in node["prefixItems"]}
        node = node | {"items": node["prefixItems"][0] if len(kinds) == 1 else {"anyOf": [*kinds.values()]}}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            plain[key] = _plain(node[key], definitions, depth + 1)
    if "properties" in node:
        fields = {name: _plain(kind, definitions, depth + 1) for name, kind in node["properties"].items()}
        plain |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return plain
