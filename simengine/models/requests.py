"""The body of a request for one model at one endpoint, and how it adapts to what the endpoint refuses.

Only what simengine chose is ever adapted. A setting that the user chose is sent as it is.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson

from simengine.engine.choices import MOST_OPTIONS
from simengine.errors import RunError, StudyError
from simengine.models.dialects import BOUNDS, CACHES_AT_BREAKPOINTS, DIALECTS, THINKS, schema_for
from simengine.models.prompt import Prompt
from simengine.models.protocol import Request
from simengine.models.schema import SentSchema
from simengine.models.settings import ModelSettings
from simengine.models.tokens import estimate_tokens

ROOM_TO_THINK = 4096
_USUAL_OUTPUT_LIMIT = 16_000
_LEAST_ROOM = 64
_ABOUT_THE_SCHEMA = re.compile(
    r"schema|response.format|grammar|json_object|m(in|ax)Items|requested parameters", re.I
)
_UNKNOWN_FIELD = re.compile(r"unsupported|not supported|unknown|unrecognized|not permitted", re.I)
_SHORTEN = "Show fewer attributes or fewer people, or use a model with a longer window."


class RequestBuilder:
    def __init__(
        self, settings: ModelSettings, api: str, window: int | None, notice: Callable[[str], None]
    ) -> None:
        self.dialect = DIALECTS[api]
        self.window = window
        self.edition = 0
        """Goes up with each adaptation, so that a refusal of an earlier form is simply sent again."""
        self._settings, self._api, self._notice = settings, api, notice
        sampling = settings.sampling
        self._chosen = sampling.pop("extra", {}) | sampling
        self._chosen_limit: int | None = self._chosen.pop("max_tokens", None)
        thinks = THINKS.search(settings.name) or settings.reasoning_effort
        self._thinking = ROOM_TO_THINK if thinks and settings.reasoning_effort != "none" else 0
        self._margin = 1.05
        """How far above our estimate the server's count of a prompt may be."""
        self._most_output: int | None = None
        self._breakpoints = api == "openai" and bool(CACHES_AT_BREAKPOINTS.match(settings.name))
        self._top_tokens = MOST_OPTIONS
        self._tried_fields = {self.dialect.token_field}
        self._rest = lru_cache(maxsize=2048)(self._build)
        self._check_chosen()

    def token_limit(self, request: Request) -> int:
        """A repair gets twice the room of the attempt before it. The window has the last word."""
        limit = chosen = 1 if request.schema.source == "tokens" else self._chosen_limit
        if limit is None:
            answer = min(request.max_tokens << request.attempt, _USUAL_OUTPUT_LIMIT)
            limit = answer + (self._thinking << request.attempt)
            limit = min(limit, self._most_output or limit)
        if self.window is None or request.prompt.size + limit < self.window:
            return limit
        tokens = estimate_tokens(request.prompt, self.dialect.per_digit)
        room = self.window - round(tokens * self._margin)
        if room < (chosen or min(limit, _LEAST_ROOM)):
            raise self.too_long(request, f"about {tokens:,} tokens, and the window is {self.window:,}")
        return min(limit, room)

    def too_long(self, request: Request, facts: str) -> RunError:
        return RunError(
            f"A prompt is too long for {self._settings.label}, with room for its reply: {facts}. {_SHORTEN}"
        )

    def body(self, request: Request) -> tuple[bytes, str]:
        """The whole body, and the same without its messages."""
        prompt = request.prompt
        cacheable = prompt.opens_with_part and self.dialect.routes_by_cache_key
        rest, sent = self._rest(request.schema, request.token_limit, prompt.part.id if cacheable else None)
        if self._api == "embedded" and "seed" not in self._chosen and request.schema.source != "tokens":
            # The key tells samples apart, so it gives each its own draws.
            rest = b',"seed":%d%b' % (int.from_bytes(request.key[:4], "big") >> 1, rest)
            sent = "{" + rest[1:].decode()
        if request.slot is not None:
            rest = b',"id_slot":%d%b' % (request.slot, rest)
        if self._breakpoints and cacheable:
            return b'{"messages":' + _with_breakpoint(prompt) + rest, sent
        return b"".join((b'{"messages":', prompt.head, prompt.part.json, prompt.tail, rest)), sent

    def learn_that_it_thinks(self) -> None:
        if not self._thinking and self._chosen_limit is None:
            self._thinking = ROOM_TO_THINK
            self._notice(
                f"{self._settings.label} reasons before it answers, so it gets more room for output."
            )

    def learn_window(self, window: int) -> bool:
        if self.window is not None and self.window <= window:
            return False
        self.window = window
        self.edition += 1
        return True

    def leave_more_room(self, request: Request) -> bool:
        """After an overflow that our own limit on output may have caused."""
        if self.window is None or request.prompt.size + request.token_limit < self.window:
            return False
        if self._chosen_limit or request.token_limit <= _LEAST_ROOM or self._margin > 2:
            return False
        self._margin *= 1.15
        self.edition += 1
        return True

    def adapt(self, complaint: str, request: Request) -> bool:
        """Change what the endpoint objects to, if that is ours to change."""
        change = self._adaptation(complaint, request)
        if change:
            self.edition += 1
            self._rest.cache_clear()
            self._notice(f"{self._settings.label}: {change}.")
        return bool(change)

    def objected_to(self, complaint: str) -> list[str]:
        """The user's own settings that a complaint names."""
        named = [name for name in self._chosen if name in complaint]
        if self._chosen_limit and re.search(r"max_\w*tokens", complaint):
            named.append("max_tokens")
        return named

    def _adaptation(self, complaint: str, request: Request) -> str | None:
        dialect, token_limit = self.dialect, request.token_limit
        if re.search(r"max_\w*tokens", complaint, re.I):
            other = "max_completion_tokens" if dialect.token_field == "max_tokens" else "max_tokens"
            if _UNKNOWN_FIELD.search(complaint) and other not in self._tried_fields:
                self._tried_fields.add(other)
                self.dialect = dialect._replace(token_field=other)
                return f"the limit on output is sent as {other}"
            lower = [int(n) for n in re.findall(r"\b\d{3,6}\b", complaint) if 512 <= int(n) < token_limit]
            if lower and self._chosen_limit is None:
                self._most_output = max(lower)
                return f"replies are limited to {self._most_output:,} tokens"
        if "prompt_cache" in complaint and dialect.routes_by_cache_key:
            self.dialect, self._breakpoints = dialect._replace(routes_by_cache_key=False), False
            return "cache hints are left out"
        if request.schema.source == "tokens":
            numbers = map(int, re.findall(r"\b\d\d?\b", complaint) if "top_logprobs" in complaint else ())
            if not (fewer := [number for number in numbers if 2 <= number < self._top_tokens]):
                return None
            self._top_tokens = max(fewer)
            return f"the endpoint lists only the {self._top_tokens} likeliest tokens"
        about_schema = _ABOUT_THE_SCHEMA.search(complaint)
        if not about_schema or dialect.schema_mode == "none" or "response_format" in self._chosen:
            return None
        if dialect.schema_mode == "json_object":
            self.dialect = dialect._replace(schema_mode="none")
            return "the endpoint takes no response_format, so only the prompt asks for JSON"
        if dialect.dropped_keywords != BOUNDS:
            self.dialect = dialect._replace(dropped_keywords=BOUNDS)
            return "the endpoint refused the schema, so its bounds are left out and only checked here"
        self.dialect = dialect._replace(schema_mode="json_object")
        return "the endpoint takes no schema, so it is asked for any JSON object, which is checked here"

    def _build(self, schema: SentSchema, token_limit: int, cache_key: int | None) -> tuple[bytes, str]:
        dialect = self.dialect
        body: dict[str, Any] = {"model": self._settings.label, dialect.token_field: token_limit}
        if schema.source == "tokens":
            body |= {"logprobs": True, "top_logprobs": self._top_tokens}
            if self._api == "embedded":
                # The list is the same, and llama.cpp gives none if it draws a part of a character.
                body["temperature"] = 0
        elif dialect.schema_mode == "json_schema":
            strict = {"name": "reply", "strict": True, "schema": schema_for(dialect, schema.json)}
            body["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif dialect.schema_mode == "json_object":
            body["response_format"] = {"type": "json_object"}
        if cache_key is not None:
            body["prompt_cache_key"] = f"{cache_key % 2**64:x}"
        if self._breakpoints:
            body["prompt_cache_options"] = {"mode": "explicit"}
        for name, value in (*dialect.adds.items(), *self._chosen.items()):
            both_tables = isinstance(value, dict) and name in dialect.adds
            body[name] = body.get(name, {}) | value if both_tables else value
        text = orjson.dumps(body)
        return b"," + text[1:], text.decode()

    def _check_chosen(self) -> None:
        dialect, label = self.dialect, self._settings.label
        for name in self._chosen:
            if name in dialect.refused:
                raise StudyError(f"{self._api} refuses the parameter '{name}'. Take it out of [model].")
            if name in dialect.ignored:
                self._notice(f"{label}: {self._api} ignores the parameter '{name}'.")
        if self._settings.probabilities == "tokens" and "logprobs" in dialect.ignored:
            raise StudyError(f'{self._api} gives no token probabilities. Set model.probabilities = "stated".')
        if dialect.max_temperature and self._chosen.get("temperature", 0) > dialect.max_temperature:
            self._notice(f"{label}: {self._api} lowers the temperature to {dialect.max_temperature}.")
        if self._api == "openrouter" and not {"order", "only"} & set(self._chosen.get("provider", ())):
            self._notice(
                f"{label}: OpenRouter spreads calls over several hosts. To pin one, set "
                'model.extra = { provider = { only = ["HOST"] } }.'
            )


def _with_breakpoint(prompt: Prompt) -> bytes:
    system, *rest = orjson.loads(prompt.json())
    block = {"type": "text", "text": system["content"], "prompt_cache_breakpoint": {"mode": "explicit"}}
    return orjson.dumps([{"role": "system", "content": [block]}, *rest])
