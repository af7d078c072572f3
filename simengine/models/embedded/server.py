"""llama.cpp's server in a child process, which can be stopped in mid-prompt and cannot take the log down."""

import asyncio
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import aiohttp
import orjson

from simengine.errors import ModelError
from simengine.models.embedded.shape import Shape
from simengine.models.protocol import Fault, Model, Request, Response

Connect = Callable[[str, str], Model]
"""Takes a server's address and key."""

_STOPPED = (
    "llama.cpp has stopped, perhaps for lack of memory. Lower model.context_window or model.concurrency, "
    "and run again to resume."
)


class Server:
    def __init__(self, weights: Path, shape: Shape, threads: int) -> None:
        self.shape, self._weights, self._threads = shape, weights, threads
        self._folder = TemporaryDirectory(prefix="simengine-", ignore_cleanup_errors=True)
        self._process: asyncio.subprocess.Process | None = None
        self._connection: tuple[Model, aiohttp.ClientSession] | None = None

    async def start(self, connect: Connect) -> None:
        key = secrets.token_hex(16)
        order = {"weights": str(self._weights), "threads": self._threads, "folder": self._folder.name}
        with TemporaryFile() as complaints:
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(Path(__file__).with_name("serve.py"))),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(orjson.dumps(order | self.shape._asdict() | {"key": key}) + b"\n")
            async for line in process.stdout:
                if line.startswith(b"ready "):
                    address = line.split()[1].decode()
                    control = aiohttp.ClientSession(
                        address,
                        connector=aiohttp.TCPConnector(force_close=True),
                        headers={"Authorization": f"Bearer {key}"},
                        timeout=aiohttp.ClientTimeout(),
                    )
                    self._connection = connect(f"{address}/v1", key), control
                    return
            complaints.seek(0)
            lines = complaints.read().decode(errors="replace").splitlines()
        reason = next((line for line in lines if "error" in line.lower()), "no reason given").strip()
        raise ModelError(f"llama.cpp cannot load {self._weights.name} ({reason}). Download the file again.")

    async def complete(self, request: Request) -> Response:
        assert self._connection
        try:
            return await self._connection[0].complete(request)
        except Fault as fault:
            if self._process and self._process.returncode is not None:
                fault.stop = ModelError(_STOPPED)
            raise

    async def count_tokens(self, body: bytes) -> int | None:
        """None for a request that the server refuses. Sending it for real brings the reason."""
        return (await self._ask("/v1/chat/completions/input_tokens", body)).get("input_tokens")

    async def save(self, slot: int) -> None:
        await self._ask(f"/slots/{slot}?action=save", b'{"filename":"slot"}')

    async def restore(self, slot: int) -> None:
        """If this fails, say on a full disk, the slot only has to read its prompt for itself."""
        await self._ask(f"/slots/{slot}?action=restore", b'{"filename":"slot"}')

    async def close(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.kill()
        for client in self._connection or ():
            await client.close()
        if self._process:
            await self._process.wait()
        self._folder.cleanup()

    async def _ask(self, path: str, body: bytes) -> dict[str, Any]:
        assert self._connection
        try:
            async with self._connection[1].post(path, data=body) as reply:
                return await reply.json()
        except (aiohttp.ClientError, OSError):
            raise ModelError(_STOPPED) from None
