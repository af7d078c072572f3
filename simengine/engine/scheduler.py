"""The one loop that takes turns, for every policy and for all runs that share a model."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import Any, Protocol

from simengine.engine.state import RunState
from simengine.engine.steps import Turn
from simengine.errors import RunError

_TURNS_BETWEEN_BREATHS = 512


class Job(Protocol):
    """A run, as the scheduler needs it."""

    depth: int
    """Its longest chain of turns."""

    async def open(self) -> RunState: ...

    def prefix(self, turn: Turn) -> int | None:
        """Stands for the text that the turn's prompt opens with, if other turns may share it."""

    async def take(self, turn: Turn) -> bool:
        """Ask, and settle the turn. True if the model was called."""

    async def receive(self) -> None:
        """Wait for input from outside, and pass it to the plan."""

    def close(self, error: BaseException | None) -> None: ...


_Entry = tuple[int, int, Turn, "_Live"]


class _Live:
    __slots__ = ("busy", "cached", "cold", "error", "job", "listening", "state", "warming")

    def __init__(self, job: Job, state: RunState, cold: bool) -> None:
        self.job, self.state, self.cold = job, state, cold
        self.busy = 0
        self.listening = False
        self.cached: set[int | None] = {None}
        self.warming: dict[int | None, list[_Entry]] = {}
        """By prefix whose first call is under way: the turns that wait for it."""
        self.error: RunError | None = None


class Scheduler:
    """Keeps up to `capacity()` turns in flight, those with the longest chain behind them first.

    Runs are opened only as they are needed, so memory follows what is in flight. With `warm`, the
    first real call with each prefix goes alone, and fills the provider's cache for the rest. With
    `run_by_run`, only one is open, for a model that has room for one prefix.
    """

    def __init__(
        self,
        jobs: Iterable[Job],
        capacity: Callable[[], int],
        *,
        warm: bool = True,
        run_by_run: bool = False,
        on_stop: Callable[[BaseException], None] = lambda error: None,
    ) -> None:
        self._pending = deque(sorted(jobs, key=lambda job: -job.depth))
        self._capacity = capacity
        self._warm, self._run_by_run = warm, run_by_run
        self._on_stop = on_stop
        self._open = self._workers = self._starting = 0
        self._live: set[_Live] = set()
        self._ready: list[_Entry] = []
        self._arrival = count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._listeners: set[asyncio.Task[None]] = set()
        self._idle = asyncio.Event()
        self.error: BaseException | None = None

    async def run(self) -> None:
        """Take every turn. After an error or a cancellation, calls in flight land. A second drops them."""
        try:
            self._hire()
            if self._tasks:
                await self._idle.wait()
        except asyncio.CancelledError as cancelled:
            self.stop(cancelled)
            await asyncio.gather(*self._tasks, return_exceptions=True)
            raise
        finally:
            for live in self._live:
                live.job.close(live.error or self.error)
        if self.error:
            raise self.error

    def stop(self, error: BaseException) -> None:
        """Start no more turns."""
        if self.error is None:
            self.error = error
            for task in self._listeners:
                task.cancel()
            self._on_stop(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._listeners.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.stop(error)
        if not self._tasks:
            self._idle.set()

    def _can_open(self) -> bool:
        # Spare runs let chains take it in turns.
        return bool(self._pending) and self._open < (1 if self._run_by_run else self._capacity() * 3 // 2)

    def _hire(self) -> None:
        """Start one more worker if there is work for it. It hires the next in its turn."""
        if not self._starting and self._workers < self._capacity() and (self._ready or self._can_open()):
            self._workers += 1
            self._starting += 1
            self._spawn(self._work())

    async def _work(self) -> None:
        self._starting -= 1
        ready, taken = self._ready, 0
        try:
            while self.error is None and self._workers <= self._capacity():
                if self._can_open() and (not ready or self._pending[0].depth > -ready[0][0]):
                    await self._open_next()
                    continue
                if not ready:
                    return
                entry = heappop(ready)
                self._hire()
                await self._take(entry)
                taken += 1
                if not taken % _TURNS_BETWEEN_BREATHS:
                    await asyncio.sleep(0)  # Logged replies never wait, and Ctrl-C must still be heard.
        except Exception as error:
            self.stop(error)
        finally:
            self._workers -= 1

    async def _take(self, entry: _Entry) -> None:
        _, _, turn, live = entry
        prefix, called = None, False
        try:
            if live.error is None:
                prefix = live.job.prefix(turn) if self._warm else None
                if prefix in live.warming:
                    return live.warming[prefix].append(entry)
                if prefix not in live.cached:
                    live.warming[prefix] = []
                called = await live.job.take(turn)
        except RunError as error:
            live.error = error
        # They keep their places, and so go while the prefix is fresh.
        for waiting in (waited := live.warming.pop(prefix, ())):
            heappush(self._ready, waiting)
        if called or waited:
            live.cold = False
            live.cached.add(prefix)
        live.busy -= 1
        self._release(live)

    async def _open_next(self) -> None:
        job = self._pending.popleft()
        self._open += 1
        self._hire()
        live = _Live(job, await job.open(), self._warm)
        self._live.add(live)
        self._release(live)

    def _release(self, live: _Live) -> None:
        """Queue the run's turns that have become ready, or close it if it is over."""
        state = live.state
        if live.error or state.finished:
            if not live.busy and live in self._live:
                self._live.remove(live)
                self._open -= 1
                live.job.close(live.error)
            return
        if state.ready and not (live.cold and live.busy):
            turns = state.ready[: 1 if live.cold else None]
            del state.ready[: len(turns)]
            live.busy += len(turns)
            for turn in turns:
                heappush(self._ready, (-turn.height, next(self._arrival), turn, live))
        # One input is answered in full before the next is read.
        if state.wants_input and not (live.listening or live.busy or self.error):
            live.listening = True
            self._listeners.add(self._spawn(self._listen(live)))

    async def _listen(self, live: _Live) -> None:
        await live.job.receive()
        live.listening = False
        self._release(live)
        self._hire()
