"""What an endpoint's answer means: a reply, a fault that may pass, or a reason to stop."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from math import exp, inf, log1p
from typing import Any

import orjson

from simengine.errors import ModelError, SimengineError
from simengine.models.prices import Tariff
from simengine.models.protocol import Fault, NoTokenProbabilities, Request, Response
from simengine.models.requests import RequestBuilder
from simengine.models.settings import ModelSettings
from simengine.models.tokens import DIGITS_IN_GROUPS, estimate_tokens
from simengine.text import one_line

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|spend.limit|usage.limit|billing_hard_limit|insufficient.credit", re.I
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|maximum model length"
    r"|exceeds the maximum number of tok",
    re.I,
)
_ABOUT_ONE_TOKEN = re.compile(r"log.?prob|max_\w*tokens|requested parameters", re.I)
_WINDOW = re.compile(r'(?:maximum context length is|"n_ctx":|maximum model length of) ?(\d+)')
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_FINISHES = {"max_tokens": "length"} | {name: name for name in ("length", "content_filter", "refusal")}
_NEARLY_CERTAIN = -0.1
_LONGEST_WAIT = 900
_LONGEST_ERROR = 2000


class Interpreter:
    def __init__(
        self, settings: ModelSettings, builder: RequestBuilder, tariff: Tariff | None, key: str | None
    ) -> None:
        self._settings, self._builder, self._tariff = settings, builder, tariff
        # Servers echo keys in errors. A very short one is a placeholder, and may be part of any word.
        self._key = _in_any_escaping(key) if key and len(key) >= 8 else None

    def read(self, request: Request, raw: bytes, response: Response) -> Response:
        """Fill in `response`, which has the HTTP facts, from the body. Raise Fault if it holds no reply."""
        raw = self.redact(raw)
        body = parse_json(raw)
        if response.http_status == 200 and isinstance(body, dict):
            self._read_usage(body, response)
            if _read_choice(body, response):
                if request.schema.source == "tokens":
                    _keep_first_token(response)
                return self._checked(request, response)
        response.text = raw[:_LONGEST_ERROR].decode(errors="replace").strip()
        return self._unanswered(request, _error_in(body), response)

    def cost(self, body: Any) -> float | None:
        response = Response("")
        self._read_usage(_table(body), response)
        return response.cost_usd

    def redact(self, raw: bytes) -> bytes:
        return self._key.sub(b"[key removed]", raw) if self._key else raw

    def _read_usage(self, body: dict[str, Any], response: Response) -> None:
        usage = _table(body.get("usage"))
        details = _table(usage.get("prompt_tokens_details"))
        response.served = _text(body.get("model"))
        response.fingerprint = _text(body.get("system_fingerprint"))
        tokens_in = response.input_tokens = _count(usage.get("prompt_tokens")) or None
        tokens_out = response.output_tokens = _count(usage.get("completion_tokens"))
        if tokens_in is None or tokens_out is None:
            return
        # Some endpoints count hidden reasoning in the total alone, and bill it as output.
        response.output_tokens = max(tokens_out, (_count(usage.get("total_tokens")) or 0) - tokens_in)
        response.cached_tokens = min(_count(details.get("cached_tokens")) or 0, tokens_in)
        response.cache_write_tokens = _count(details.get("cache_write_tokens")) or 0
        if self._tariff:
            response.cost_usd = self._tariff.cost(
                tokens_in, response.output_tokens, response.cached_tokens, response.cache_write_tokens
            )

    def _checked(self, request: Request, response: Response) -> Response:
        text = response.text
        if response.finish == "length" and (response.reasoning or not text or "<think>" in text):
            self._builder.learn_that_it_thinks()
        counted = response.input_tokens
        if counted and counted * 6 < request.prompt.size:
            expected = estimate_tokens(request.prompt, DIGITS_IN_GROUPS)
            at_a_window = counted >= 1020 and (counted + 4).bit_length() != (counted - 5).bit_length()
            # A window that the user vouches for leaves only the surest sign.
            least = 0.75 if at_a_window else 0 if self._settings.context_window else 0.6
            if expected > 512 and counted < expected * least:
                stop = ModelError(
                    f"{self._settings.label} read only {counted:,} tokens of a prompt of about "
                    f"{expected:,}: the server cut it. Give the server a longer window (for Ollama, "
                    "OLLAMA_CONTEXT_LENGTH), or show fewer attributes. If the window is long enough, say so "
                    "in model.context_window."
                )
                raise Fault("prompt_cut", response, stop=stop)
        return response

    def _unanswered(self, request: Request, error: dict[str, Any], response: Response) -> Response:
        status, text, headers = response.http_status or 0, response.text, response.headers or {}
        if status == 200:
            # Once generation has begun, a failure can only arrive in the body.
            status = code if isinstance(code := error.get("code"), int) and 400 <= code < 600 else 200
        if status == 402 or (status in (200, 400, 403, 429) and error and _NO_CREDIT.search(text)):
            raise self._final(response, error, "Add credit or raise the account's limit, and run again.")
        # By code alone: the words of a blocked account also speak of content policy, and that must stop.
        if (status == 400 and error.get("code") in _FILTER_CODES) or (
            status == 403 and "flagged_input" in _table(error.get("metadata"))
        ):
            response.finish = "content_filter"
            return response
        if status == 429:
            raise self._limited(request, error, response)
        advice = headers.get("x-should-retry")
        if advice == "true" or (advice != "false" and (status in (200, 408, 409) or status >= 500)):
            name = "bad_body" if status == 200 and not error else "server_error"
            raise Fault(
                "overloaded" if status in (503, 529) else name,
                response,
                retry_after=_retry_after(headers),
                maybe_billed=response.http_status == 200 or status in (502, 504, 524),
            )
        if status in (400, 413, 422) or (status == 404 and "requested parameters" in text):
            raise self._refused(request, error, response)
        if status in (401, 403):
            raise self._final(response, error, self._key_remedy())
        if status == 404:
            raise self._final(response, error, "Check model.name and model.base_url.")
        raise self._final(response, error, "Check model.base_url, and run again.")

    def _limited(self, request: Request, error: dict[str, Any], response: Response) -> Fault:
        wait = _retry_after(response.headers or {})
        if "request too large" in response.text.lower():
            remedy = (
                "One call is above the limit on tokens a minute. Raise the limit, or shorten the prompts."
            )
        elif wait is None and self._builder.dialect.bare_429_is_final:
            remedy = "Raise the account's spending cap, and run again."
        elif wait and wait > _LONGEST_WAIT:
            remedy = f"Run again in {wait / 60:.0f} minutes, when the quota is back."
        else:
            return Fault("rate_limited", response, retry_after=wait)
        return self._final(response, error, remedy)

    def _refused(self, request: Request, error: dict[str, Any], response: Response) -> Fault:
        builder, text = self._builder, response.text
        if request.edition != builder.edition:
            return Fault("adapted", response)
        if response.http_status == 413 or _TOO_LONG.search(text):
            window = _WINDOW.search(text)
            if (window and builder.learn_window(int(window[1]))) or builder.leave_more_room(request):
                return Fault("adapted", response)
            return Fault("too_long", response, stop=builder.too_long(request, _words(response, error)))
        if chosen := [name for name in builder.objected_to(text) if name != "max_tokens"]:
            return self._final(response, error, f"Change or remove {', '.join(chosen)} in [model].")
        if builder.adapt(text, request):
            return Fault("adapted", response)
        if request.schema.source == "tokens" and _ABOUT_ONE_TOKEN.search(text):
            return Fault("no_logprobs", response, stop=NoTokenProbabilities(_words(response, error)))
        remedy = self._key_remedy() if re.search("api.key", text, re.I) else "Check the [model] table."
        return self._final(response, error, remedy)

    def _key_remedy(self) -> str:
        if (name := self._settings.key_variable) is not None:
            return f"Check the key in {name}, and that it may use this model."
        return "Put the endpoint's key in an environment variable or .env, and name it in model.api_key_env."

    def _final(self, response: Response, error: dict[str, Any], remedy: str) -> Fault:
        stop: SimengineError = ModelError(
            f"The endpoint of {self._settings.label} answered {response.http_status}: "
            f'"{_words(response, error)}" {remedy}'
        )
        return Fault("rejected", response, stop=stop)


def _in_any_escaping(key: str) -> re.Pattern[bytes]:
    forms = [
        one if one.isalnum() else rf"(?:\\*{re.escape(one)}|(?i:(?:\\+u00|%){ord(one):02x}))" for one in key
    ]
    return re.compile("".join(forms).encode())


def _read_choice(body: dict[str, Any], response: Response) -> bool:
    choices = body.get("choices")
    choice = _table(choices[0]) if isinstance(choices, list) and choices else {}
    finish, message = choice.get("finish_reason"), choice.get("message")
    if body.get("error") or choice.get("error") or finish in ("error", "abort"):
        return False
    # Gemini adds a reason after a colon, and leaves the message out if nothing came.
    finish = _FINISHES.get(str(finish).partition(":")[0].lower(), "stop")
    if not isinstance(message, dict) and finish == "stop":
        return False
    message = _table(message)
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(_text(_table(block).get("text")) or "" for block in content)
    response.text = _text(content) or ""
    response.reasoning = _text(message.get("reasoning") or message.get("reasoning_content"))
    response.finish = finish
    if isinstance(tokens := _table(choice.get("logprobs")).get("content"), list):
        response.logprobs = [_likeliest(_table(token)) for token in tokens]
    if refusal := _text(message.get("refusal")):
        response.text, response.finish = refusal, "refusal"
    return True


def _likeliest(token: dict[str, Any]) -> dict[str, float]:
    """The token that was drawn may stand outside the list. Two tokens may have one text."""
    top = token.get("top_logprobs")
    listed = [_table(one) for one in top] if isinstance(top, list) else []
    if all(one.get("token") != token.get("token") for one in listed):
        listed.append(token)
    found: dict[str, float] = {}
    for text, logprob in ((one.get("token"), one.get("logprob")) for one in listed):
        if isinstance(text, str) and isinstance(logprob, int | float):
            low, high = sorted((found.get(text, -inf), logprob))
            found[text] = high + log1p(exp(low - high))
    return found


def _keep_first_token(response: Response) -> None:
    """Its list stands as the reply. The drawn token alone would be a sample, and no list."""
    if response.finish in ("refusal", "content_filter"):
        return
    first = response.logprobs[0] if response.logprobs else {}
    if len(first) < 2 and max(first.values(), default=-inf) < _NEARLY_CERTAIN:
        raise Fault("no_logprobs", response, stop=NoTokenProbabilities("its reply came without them"))
    response.text, response.finish, response.logprobs = orjson.dumps(first).decode(), "stop", None


def parse_json(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    try:
        # Half a surrogate pair or a broken byte is no reason to throw a paid reply away.
        lenient = json.dumps(json.loads(raw.decode(errors="replace")), ensure_ascii=False)
        return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", lenient))
    except (ValueError, RecursionError):
        return None


def _error_in(body: Any) -> dict[str, Any]:
    body = _table(body[0] if isinstance(body, list) and body else body)
    choices = body.get("choices")
    inner = _table(choices[0]).get("error") if isinstance(choices, list) and choices else None
    error = body.get("error") or inner or (body if "message" in body or "detail" in body else {})
    return error if isinstance(error, dict) else {"message": error}


def _words(response: Response, error: dict[str, Any]) -> str:
    return one_line(str(error.get("message") or error.get("detail") or response.text))[:400]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d*)?", value := headers.get(name, "").strip()):
            return float(value) / per_second
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None
