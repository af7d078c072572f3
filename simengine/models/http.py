"""One try at an OpenAI-compatible endpoint."""

import asyncio
import sys
from contextlib import suppress
from time import monotonic
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from simengine.errors import ModelError
from simengine.models.answers import Interpreter
from simengine.models.protocol import Fault, Request, Response
from simengine.models.requests import RequestBuilder
from simengine.models.settings import is_this_machine

_BASE_TIMEOUT_S = 120
_SECONDS_PER_TOKEN = 0.05


class HttpModel:
    def __init__(
        self,
        url: str,
        key: str | None,
        builder: RequestBuilder,
        interpreter: Interpreter,
        timeout_s: float | None,
    ) -> None:
        self._url = URL(f"{url}/chat/completions")
        self._key, self._builder, self._interpreter, self._timeout_s = key, builder, interpreter, timeout_s
        self._session: aiohttp.ClientSession | None = None

    async def complete(self, request: Request) -> Response:
        session = self._session or self._open()
        if request.edition != self._builder.edition:
            # The endpoint taught us something while this call queued.
            request.under_way = False
            request.token_limit = min(request.token_limit, self._builder.token_limit(request))
            request.edition, request.under_way = self._builder.edition, True
        data, sent = self._builder.body(request)
        # The deadline covers the whole try: keep-alive padding would reset a read time-out for ever.
        usual = _BASE_TIMEOUT_S + _SECONDS_PER_TOKEN * request.token_limit
        deadline = self._timeout_s or usual * min(1 + request.retry, 3)
        start = monotonic()
        try:
            async with (
                asyncio.timeout(deadline),
                session.post(self._url, data=aiohttp.BytesPayload(data), allow_redirects=False) as reply,
            ):
                raw = await reply.read()
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            raise self._fault(error, Response("", latency_s=monotonic() - start, sent=sent)) from None
        latency = monotonic() - start
        response = Response("", latency_s=latency, http_status=reply.status, sent=sent, headers=reply.headers)
        return self._interpreter.read(request, raw, response)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        _allow_more_sockets()
        host = self._url.host or ""
        headers = {"Content-Type": "application/json", "User-Agent": "simengine"}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            proxy=None if is_this_machine(host) or proxy_bypass(host) else getproxies().get(self._url.scheme),
        )
        return self._session

    def _fault(self, error: Exception, response: Response) -> Fault:
        # Only the error's kind is kept where its text could quote the request, and so the key.
        connecting = isinstance(error, aiohttp.ClientConnectorError)
        response.text = str(error) if connecting else type(error).__name__
        if isinstance(error, aiohttp.ClientSSLError):
            stop = ModelError(f"{response.text}. Check model.base_url, and this machine's certificates.")
            return Fault("rejected", response, stop=stop)
        if connecting:
            return Fault("unreachable", response)
        if isinstance(error, TimeoutError):
            response.text = f"no complete answer within {response.latency_s:.0f} s"
            return Fault("timeout", response, maybe_billed=True)
        return Fault("connection_lost", response, maybe_billed=True)


def _allow_more_sockets() -> None:
    """The usual limit of 256 or 1,024 open files is below what a wide study needs."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_000 if hard == resource.RLIM_INFINITY else min(hard, 10_000)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
