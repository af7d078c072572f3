"""A Python function as a model, to test a scenario without spending."""

import inspect
from collections.abc import Callable
from typing import Any

import orjson

from simengine.models.protocol import Request, Response

Script = Callable[[Request], Any]
"""Returns the reply as a dict, as text or as a Response. It may be async."""


class ScriptedModel:
    def __init__(self, script: Script) -> None:
        self._script = script

    async def complete(self, request: Request) -> Response:
        answer = self._script(request)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Response):
            return answer
        text = answer if isinstance(answer, str) else orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(text if isinstance(text, str) else text.decode(), cost_usd=0.0)

    async def close(self) -> None:
        """A function holds nothing open."""
