"""The embedded model: llama.cpp in a child process, reached over loopback like any other endpoint.

A process of its own can be stopped in the middle of a prompt, and cannot take the log down with it.
"""

import asyncio
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile

import orjson

from simengine.errors import ModelError
from simengine.models.protocol import Fault, Model, Request, Response


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class EmbeddedModel:
    def __init__(
        self, weights: Path, window: int, slots: int, threads: int, connect: Callable[[str, str], Model]
    ) -> None:
        """`connect` takes the server's address and key."""
        self._order = {"weights": str(weights), "window": window, "slots": slots, "threads": threads}
        self._name, self._connect = weights.name, connect
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._http: Model | None = None

    async def complete(self, request: Request) -> Response:
        async with self._starting:
            self._http = self._http or await self._start()
        try:
            response = await self._http.complete(request)
        except Fault as fault:
            if self._process and self._process.returncode is not None:
                fault.stop = ModelError(
                    "llama.cpp has stopped, perhaps for lack of memory. Lower model.context_window or "
                    "model.concurrency, and run again to resume."
                )
            raise
        # The server names the model by its path, and the weights' checksum is its identity anyway.
        response.served, response.cost_usd = self._name, 0.0
        return response

    async def _start(self) -> Model:
        key = secrets.token_hex(16)
        with TemporaryFile() as complaints:
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(Path(__file__).with_name("serve.py"))),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(orjson.dumps(self._order | {"key": key}) + b"\n")
            async for line in process.stdout:
                if line.startswith(b"ready "):
                    return self._connect(f"{line.split()[1].decode()}/v1", key)
            complaints.seek(0)
            lines = complaints.read().decode(errors="replace").splitlines()
        reason = next((line for line in lines if "error" in line.lower()), "no reason given").strip()
        raise ModelError(f"llama.cpp cannot load {self._name} ({reason}). Download the file again.")

    async def close(self) -> None:
        if self._http:
            await self._http.close()
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()
