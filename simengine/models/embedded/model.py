"""The embedded model: llama.cpp in a child process, reached over loopback like any other endpoint.

A process of its own can be stopped in the middle of a prompt, and cannot take the log down with it.
"""

import asyncio
import os
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryFile

import orjson

from simengine.errors import ModelError
from simengine.models.http import HttpModel
from simengine.models.protocol import Request, Response
from simengine.models.settings import ModelSettings


class EmbeddedModel:
    def __init__(self, settings: ModelSettings, weights: Path) -> None:
        self._settings, self._weights = settings, weights
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._http: HttpModel | None = None

    async def complete(self, request: Request) -> Response:
        async with self._starting:
            if self._http is None:
                self._http = await self._start()
        return await self._http.complete(request)

    async def _start(self) -> HttpModel:
        key = secrets.token_hex(16)
        threads = len(os.sched_getaffinity(0))
        order = {"weights": str(self._weights), "key": key, "slots": 1, "window": 8192, "threads": threads}
        with TemporaryFile() as complaints:
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "simengine.models.embedded.serve"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(orjson.dumps(order) + b"\n")
            async for line in process.stdout:
                if line.startswith(b"ready "):
                    return HttpModel(self._settings, f"{line.split()[1].decode()}/v1", key)
            complaints.seek(0)
            raise ModelError(f"llama.cpp cannot load {self._weights}: {complaints.read().decode()[-500:]}")

    async def close(self) -> None:
        if self._http:
            await self._http.close()
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()
