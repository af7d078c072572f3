"""One try at an OpenAI-compatible endpoint."""

import time

import aiohttp
import orjson

from simengine.errors import ModelError
from simengine.models.protocol import Fault, Request, Response
from simengine.models.settings import ModelSettings


class HttpModel:
    def __init__(self, settings: ModelSettings, url: str, key: str | None, extra: dict | None = None) -> None:
        self._settings, self._url = settings, f"{url}/chat/completions"
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )
        self._session: aiohttp.ClientSession | None = None

    async def complete(self, request: Request) -> Response:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=self._settings.timeout_s or 600),
            )
        sampling = self._settings.sampling
        schema = {"name": "reply", "strict": True, "schema": request.schema.json}
        body = {"model": self._settings.name, "max_tokens": min(request.max_tokens, 16000)}
        body |= {"response_format": {"type": "json_schema", "json_schema": schema}}
        sent = orjson.dumps(body | sampling.pop("extra", {}) | sampling)
        data = b'{"messages":' + request.prompt.json() + b"," + sent[1:]
        start = time.monotonic()
        try:
            async with self._session.post(self._url, data=data, headers=self._headers) as reply:
                raw = await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Fault(Response(repr(error), "error")) from None
        if reply.status in (408, 409, 429) or reply.status >= 500:
            raise Fault(Response(raw.decode(errors="replace"), "error", http_status=reply.status))
        if reply.status != 200:
            raise ModelError(f"The endpoint answered {reply.status}: {raw.decode(errors='replace')}")
        answer = orjson.loads(raw)
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        return Response(
            choice["message"]["content"] or "",
            choice["finish_reason"],
            answer.get("model"),
            input_tokens=usage.get("prompt_tokens"),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0),
            output_tokens=usage.get("completion_tokens"),
            latency_s=time.monotonic() - start,
            sent=sent.decode(),
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()
