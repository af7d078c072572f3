"""How endpoints differ, as one table. What it does not foresee is learnt from 400s."""

import re
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from simengine.models.tokens import DIGITS_IN_GROUPS, ONE_TOKEN_A_DIGIT

SchemaMode = Literal["json_schema", "json_object", "none"]

BOUNDS = frozenset({
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems"),
})  # fmt: skip


class Dialect(NamedTuple):
    address: str = "$^"
    """A pattern for the host and port at which it is assumed."""
    schema_mode: SchemaMode = "json_schema"
    dropped_keywords: frozenset[str] = frozenset()
    """Left out of the schema that is sent. Replies are still checked against them."""
    most_items: int | None = None
    """A larger `maxItems` is left out."""
    token_field: str = "max_tokens"
    ignored: tuple[str, ...] = ()
    """Parameters that are accepted and have no effect."""
    refused: tuple[str, ...] = ()
    max_temperature: float | None = None
    """A higher temperature is silently lowered to this."""
    adds: dict[str, Any] = {}
    per_digit: float = ONE_TOKEN_A_DIGIT
    bare_429_is_final: bool = False
    """A 429 with no Retry-After is a spending cap."""
    routes_by_cache_key: bool = False
    least_cached: int = 1024
    """No shorter prefix is cached."""
    messages_api: bool = False
    """It speaks Anthropic's protocol, and not OpenAI's."""
    batches: bool = True
    keeps_to_limit: bool = False
    """It is known to bill no output beyond the limit, reasoning included."""


DIALECTS = {
    "generic": Dialect(),
    "openai": Dialect(
        r"(\w+\.)?api\.openai\.com",
        token_field="max_completion_tokens",
        per_digit=DIGITS_IN_GROUPS,
        routes_by_cache_key=True,
        keeps_to_limit=True,
    ),
    "azure": Dialect(
        r".*\.azure(-api)?\.(com|us|cn|net)",
        routes_by_cache_key=True,
        keeps_to_limit=True,
        dropped_keywords=BOUNDS,
        token_field="max_completion_tokens",
        per_digit=DIGITS_IN_GROUPS,
    ),
    "anthropic": Dialect(
        r"api\.anthropic\.com",
        dropped_keywords=BOUNDS,
        ignored=("seed", "logprobs", "presence_penalty", "frequency_penalty", "top_logprobs"),
        messages_api=True,
        keeps_to_limit=True,
        max_temperature=1.0,
        bare_429_is_final=True,
    ),
    "gemini": Dialect(
        r"generativelanguage\.googleapis\.com",
        refused=("seed",),
        most_items=100,
        least_cached=4096,
        batches=False,
    ),
    "groq": Dialect(r"api\.groq\.com"),
    "together": Dialect(r"api\.together\.(xyz|ai)", batches=False),
    "deepseek": Dialect(r"api\.deepseek\.com", batches=False),
    "openrouter": Dialect(
        r"openrouter\.ai", adds={"provider": {"require_parameters": True}, "transforms": []}, batches=False
    ),
    "vllm": Dialect(
        refused=("guided_json", "guided_regex", "guided_choice", "guided_grammar"), keeps_to_limit=True
    ),
    "llama.cpp": Dialect(most_items=200, batches=False, keeps_to_limit=True),
    "ollama": Dialect(r".*:11434", most_items=200, ignored=("max_completion_tokens", "n"), batches=False),
    # White space stays the model's choice. Held to one line, a small model gives only empty lists of pairs.
    "embedded": Dialect(),
}

CACHES_AT_BREAKPOINTS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
"""OpenAI models that reuse a prefix only up to a marked point, and charge for writing to the cache."""


def dialect_at(url: str) -> str:
    if urlsplit(url).query:
        return "azure"  # Only its api-version is allowed there.
    address = urlsplit(url).netloc
    return next((name for name, one in DIALECTS.items() if re.fullmatch(one.address, address)), "generic")


def schema_for(dialect: Dialect, schema: dict[str, Any]) -> dict[str, Any]:
    sent = {key: value for key, value in schema.items() if key not in dialect.dropped_keywords}
    if dialect.most_items and sent.get("maxItems", 0) > dialect.most_items:
        del sent["maxItems"]
    if "properties" in sent:
        sent["properties"] = {name: schema_for(dialect, one) for name, one in sent["properties"].items()}
    if "anyOf" in sent:
        sent["anyOf"] = [schema_for(dialect, one) for one in sent["anyOf"]]
    for key in ("items", "additionalProperties"):
        if isinstance(sent.get(key), dict):
            sent[key] = schema_for(dialect, sent[key])
    return sent
