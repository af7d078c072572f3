"""llama.cpp's server in a child process, which can be stopped in mid-prompt and cannot take the log down."""

import asyncio
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir, mkstemp
from typing import TYPE_CHECKING, Any

import orjson

from simengine.errors import ModelError
from simengine.models.embedded.shape import Shape
from simengine.models.protocol import Fault, Model, Request, Response

if TYPE_CHECKING:
    import aiohttp

Connect = Callable[[str, dict[str, str]], Model]
"""Takes a server's address and the headers for it."""

_USE_LESS = "Set model.concurrency = 1, lower model.context_window, and run again to resume."
_STOPPED = f"llama.cpp has stopped, perhaps for lack of memory. {_USE_LESS}"


class Server:
    def __init__(self, weights: Path, shape: Shape, threads: int) -> None:
        self.shape, self._weights, self._threads = shape, weights, threads
        self._process: asyncio.subprocess.Process | None = None
        self._connection: tuple[Model, aiohttp.ClientSession] | None = None

    async def start(self, connect: Connect) -> None:
        import aiohttp

        key = secrets.token_hex(16)
        options = {"weights": str(self._weights), "threads": self._threads, "folder": gettempdir()}
        with TemporaryFile() as stderr:
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(Path(__file__).with_name("serve.py"))),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(orjson.dumps(options | self.shape._asdict() | {"key": key}) + b"\n")
            async for line in process.stdout:
                if line.startswith(b"ready "):
                    address = line.split()[1].decode()
                    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
                    control = aiohttp.ClientSession(
                        address,
                        connector=aiohttp.TCPConnector(force_close=True),
                        headers=headers,
                        timeout=aiohttp.ClientTimeout(),
                    )
                    self._connection = connect(f"{address}/v1", headers), control
                    return
            stderr.seek(0)
            lines = stderr.read().decode(errors="replace").splitlines()
        reason = next((line for line in lines if "error" in line.lower()), "no reason given").strip()
        # The system kills a process that takes too much memory, and leaves it no time to say so.
        out_of_memory = any("alloc" in line for line in lines) or await process.wait() == -9
        remedy = f"Memory may be short. {_USE_LESS}" if out_of_memory else "Download the file again."
        raise ModelError(f"llama.cpp cannot load {self._weights.name} ({reason}). {remedy}")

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

    async def copy(self, source: int, targets: list[int]) -> None:
        """Through a file that lasts a moment. On a full disk the targets just read the prompt themselves."""
        with suppress(OSError):
            handle, path = mkstemp(prefix="simengine-")
            try:
                os.close(handle)
                named = orjson.dumps({"filename": Path(path).name})
                await self._ask(f"/slots/{source}?action=save", named)
                for slot in targets:
                    await self._ask(f"/slots/{slot}?action=restore", named)
            finally:
                os.unlink(path)

    async def close(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.kill()
        for client in self._connection or ():
            await client.close()
        if self._process:
            await self._process.wait()

    async def _ask(self, path: str, body: bytes) -> dict[str, Any]:
        import aiohttp

        assert self._connection
        try:
            async with self._connection[1].post(path, data=body) as reply:
                return await reply.json()
        except (aiohttp.ClientError, OSError):
            raise ModelError(_STOPPED) from None
