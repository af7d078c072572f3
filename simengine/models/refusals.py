"""What an error from an endpoint is about: this one call, a fault that may pass, or the set-up.

Only the last stops the study or changes later requests.
"""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from simengine.errors import ModelError, SimengineError
from simengine.models.protocol import Fault, NoTokenProbabilities, Request, Response
from simengine.models.requests import RequestBuilder
from simengine.models.settings import ModelSettings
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
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt", "data_inspection_failed")
_MODERATED = re.compile(
    r"content exists risk|inappropriate content|(unsafe|sensitive) content"
    r"|content (filter|moderation|management)",
    re.I,
)
_BAD_GENERATIONS = ("json_validate_failed", "tool_use_failed", "output_parse_failed")
_RETIRED = re.compile(
    r"model_not_found|model\b.{0,80}(deprecated|retired|decommissioned|shut down|no longer|does not exist)"
    r"|not_found_error.{0,40}model",
    re.I,
)
PROXY_REMEDY = "The proxy wants a login. Set HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT."
_LONGEST_WAIT = 900
_MOST_DECLINED_IN_A_ROW = 3


class Refusals:
    def __init__(self, settings: ModelSettings, builder: RequestBuilder) -> None:
        self._settings, self._builder = settings, builder
        self._accepted: set[bytes] = set()
        """The schemas with which a call has been answered."""
        self._declined_in_a_row = 0

    def note_reply(self, request: Request) -> None:
        self._accepted.add(request.schema.digest)
        self._declined_in_a_row = 0

    def read(self, request: Request, error: dict[str, Any], response: Response) -> Response:
        """The response, if it settles this one call. Otherwise a Fault is raised."""
        status, text, headers = response.http_status or 0, response.text, response.headers or {}
        if status == 200:
            # Once generation has begun, a failure can only arrive in the body.
            status = code if isinstance(code := error.get("code"), int) and 400 <= code < 600 else 200
        if status == 402 or (status in (200, 400, 403, 429) and error and _NO_CREDIT.search(text)):
            raise self._final(response, error, "Add credit or raise the account's limit, and run again.")
        # A 403 is not read by its words: those of a blocked account also speak of content policy.
        flagged = isinstance(details := error.get("metadata"), dict) and "flagged_input" in details
        moderated = error.get("code") in _FILTER_CODES or _MODERATED.search(_words(response, error))
        if (status in (400, 451) and moderated) or (status == 403 and flagged):
            response.finish = "content_filter"
            return response
        if status == 400 and error.get("code") in _BAD_GENERATIONS:
            written = str(error.get("failed_generation") or "")
            out_of_room = written.startswith("max completion tokens reached")
            response.text, response.finish = ("", "length") if out_of_room else (written, "stop")
            return response
        if status in (400, 404, 410) and (status == 410 or _RETIRED.search(text)) and "parameter" not in text:
            remedy = (
                "The model may have been retired. Check model.name against the provider's list. Its replies "
                "in the log still replay and score, and a new model's are kept apart from them."
            )
            raise self._final(response, error, remedy)
        if status == 407:
            raise self._final(response, error, PROXY_REMEDY)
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
            if fault := self._refused(request, error, response):
                raise fault
            response.finish, response.cost_usd = "declined", 0.0
            return response
        if status in (401, 403):
            raise self._final(response, error, self._key_remedy())
        if status == 404:
            raise self._final(response, error, "Check model.name and model.base_url.")
        raise self._final(response, error, "Check model.base_url, and run again.")

    def _limited(self, request: Request, error: dict[str, Any], response: Response) -> Fault:
        details = str(error.get("details", ""))  # Where Google puts the delay and the quota's name.
        delay = re.search(r"retryDelay\W+([\d.]+)s", details)
        wait = _retry_after(response.headers or {}) or (float(delay[1]) if delay else None)
        if "PerDay" in details:
            remedy = "The quota for the day is used up. Run again tomorrow, or raise the account's quota."
        elif "request too large" in response.text.lower():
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

    def _refused(self, request: Request, error: dict[str, Any], response: Response) -> Fault | None:
        """None if it is this prompt alone that the endpoint will not take."""
        builder, text = self._builder, response.text
        if request.edition != builder.edition:
            return Fault("adapted", response)
        if response.http_status == 413 or _TOO_LONG.search(text):
            window = _WINDOW.search(text)
            if (window and builder.learn_window(int(window[1]))) or builder.leave_more_room(request):
                return Fault("adapted", response)
            return Fault("too_long", response, stop=builder.too_long(request, _words(response, error)))
        # A form that has been accepted with other prompts is not at fault.
        about_the_key = re.search("api.key", text, re.I)
        accepted = request.schema.digest in self._accepted and not re.search(
            r"max_\w*tokens|prompt_cache", text
        )
        if accepted and not about_the_key and self._may_decline():
            return None
        if chosen := [name for name in builder.objected_to(text) if name != "max_tokens"]:
            return self._final(response, error, f"Change or remove {', '.join(chosen)} in [model].")
        if builder.adapt(text, request):
            return Fault("adapted", response)
        if request.schema.source == "tokens" and _ABOUT_ONE_TOKEN.search(text):
            return Fault("no_logprobs", response, stop=NoTokenProbabilities(_words(response, error)))
        if about_the_key:
            return self._final(response, error, self._key_remedy())
        if "invalid argument" in text and builder.drop_bounds():
            return Fault("adapted", response)
        if (self._accepted or request.key in builder.habits.rejected) and self._may_decline():
            return None
        remedy = "Check the [model] table. If it is only this prompt, run again, and only its turn will fail."
        return self._final(response, error, remedy)

    def _may_decline(self) -> bool:
        self._declined_in_a_row += 1
        return self._declined_in_a_row <= _MOST_DECLINED_IN_A_ROW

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
