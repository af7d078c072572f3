"""A Python function as a model, to test a scenario without spending."""

import inspect
from collections.abc import Callable
from typing import Any

import orjson

from simengine.models.prices import Tariff
from simengine.models.protocol import Request, Response

Script = Callable[[Request], Any]
"""Returns the reply as a dict, as text or as a Response. It may be async."""


class ScriptedModel:
    def __init__(self, script: Script, tariff: Tariff | None) -> None:
        self._script, self._tariff = script, tariff

    async def complete(self, request: Request) -> Response:
        answer = self._script(request)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Response):
            return self._priced(answer)
        text = answer if isinstance(answer, str) else orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        return self._priced(Response(text if isinstance(text, str) else text.decode()))

    def _priced(self, response: Response) -> Response:
        response.text = response.text.encode(errors="replace").decode()
        if self._tariff and response.cost_usd is None and response.input_tokens is not None:
            tokens = response.input_tokens, response.output_tokens or 0, response.cached_tokens
            response.cost_usd = self._tariff.cost(*tokens)
        return response

    async def close(self) -> None:
        """A function holds nothing open."""
