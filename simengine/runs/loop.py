"""Running a coroutine to its end from plain code, in a script or in a notebook, and stopping it."""

import asyncio
import signal
import sys
import threading
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from math import inf
from typing import Any, TypeVar

T = TypeVar("T")
_SAME_PRESS_S = 0.1
"""A launcher may pass on the signal that the terminal has sent already."""


class _Interrupt:
    """Ctrl-C raises at once, as in any program, except while turns are taken.

    Then the first press cancels the work, which collects the replies in flight, and the second drops them.
    """

    def __init__(self) -> None:
        self.task: asyncio.Task[Any] | None = None
        self.gentle = False
        self.presses = 0
        self._last_at = -inf

    def __call__(self, *signal: object) -> None:
        if time.monotonic() - self._last_at < _SAME_PRESS_S:
            return
        self.presses, self._last_at = self.presses + 1, time.monotonic()
        if not (self.task and self.gentle and self.presses <= 2):
            raise KeyboardInterrupt
        self.task.get_loop().call_soon_threadsafe(self.task.cancel)


_interrupt: ContextVar[_Interrupt | None] = ContextVar("interrupt", default=None)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    running = None
    with suppress(RuntimeError):
        running = asyncio.get_running_loop()
    if running:
        return _beside_the_running_loop(work)
    with _handling_ctrl_c() as interrupt, asyncio.Runner(loop_factory=_new_loop) as runner:
        interrupt.task = task = runner.get_loop().create_task(work)
        return runner.get_loop().run_until_complete(task)


@contextmanager
def stopping_gently() -> Iterator[None]:
    """In this block Ctrl-C cancels the work, so that no reply is dropped halfway to the log."""
    interrupt = _interrupt.get() or _Interrupt()
    interrupt.gentle = True
    try:
        yield
    finally:
        interrupt.gentle = False


@contextmanager
def _handling_ctrl_c() -> Iterator[_Interrupt]:
    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield _Interrupt()
        return
    interrupt = _Interrupt()
    token = _interrupt.set(interrupt)
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield interrupt
    except (asyncio.CancelledError, RuntimeError):
        # DuckDB turns a Ctrl-C that comes during a query into a RuntimeError.
        if not interrupt.presses:
            raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _interrupt.reset(token)
    if interrupt.presses:
        raise KeyboardInterrupt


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
            done, interrupted = thread.submit(loop.run_until_complete, task), False
            while not done.done():
                try:
                    wait([done])
                except KeyboardInterrupt:
                    loop.call_soon_threadsafe(task.cancel)
                    interrupted = True
            if interrupted:
                raise KeyboardInterrupt
            return done.result()
    finally:
        loop.close()
