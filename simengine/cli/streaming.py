"""A live stream between stdin and stdout."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path

import typer

from simengine.cli.terminal import INTERRUPTED
from simengine.errors import DataError
from simengine.observer import Observer
from simengine.runs.loop import wait_for
from simengine.runs.stream import stream
from simengine.study.spec import Study

_LONGEST_LINE = 16_000_000


def stream_lines(study: Study, log: Path | None, *, yes: bool, redo: bool) -> None:
    # A terminal's observer would ask its questions on stdin, which is the data here.
    observer = Observer()

    async def work() -> None:
        async with aclosing(
            stream(study, _stdin(), log=log, yes=yes, redo=redo, observer=observer)
        ) as answers:
            async for answer in answers:
                print(json.dumps(answer), flush=True)

    try:
        wait_for(work())
    except KeyboardInterrupt:
        observer.notice(f"Stopped. Run the same command again to resume from {log or study.default_log}.")
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the last flush fails too.
    observer.notice(f"Log: {log or study.default_log}")


async def _stdin() -> AsyncIterator[bytes]:
    """Read by a daemon thread, so that Ctrl-C is heard while no line comes."""
    loop, lines, wanted = asyncio.get_running_loop(), asyncio.Queue[bytes](), threading.Semaphore()

    def read() -> None:
        # Not sys.stdin itself, whose lock the interpreter needs on its way out.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as file:
            while wanted.acquire():
                loop.call_soon_threadsafe(lines.put_nowait, file.readline(_LONGEST_LINE))

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if len(line) == _LONGEST_LINE:
            raise DataError(f"A line of the stream is over {_LONGEST_LINE:,} bytes. Send one step a line.")
        yield line
        wanted.release()
