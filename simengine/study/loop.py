"""Running a coroutine to its end from plain code, in a script or in a notebook."""

import asyncio
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    running = None
    with suppress(RuntimeError):
        running = asyncio.get_running_loop()
    if running:
        return _beside_the_running_loop(work)
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        return runner.run(work)


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.ProactorEventLoop()
    import uvloop

    return uvloop.new_event_loop()


def _beside_the_running_loop(work: Coroutine[Any, Any, T]) -> T:
    """Jupyter's loop is busy running this cell, so the work gets a loop and a thread of its own."""
    loop = _new_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)
                raise
    finally:
        loop.close()
