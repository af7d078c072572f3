"""A signal study on readings that arrive one step at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from simengine.data.sources.signal.feed import Input, Lines
from simengine.engine.effects import SetValue
from simengine.engine.steps import Step
from simengine.engine.view import View
from simengine.errors import RunError, StudyError
from simengine.observer import Observer
from simengine.results.results import Results
from simengine.runs.verbs import StudyLike, run_async
from simengine.scenarios.signal import Signal
from simengine.settings import parse_settings
from simengine.study.design import read_source
from simengine.study.plugins import find_scenario
from simengine.study.spec import Study

_QUIET = Observer()


async def stream(
    study: StudyLike,
    readings: AsyncIterable[Any] | Iterable[Any],
    *,
    log: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    yes: bool = False,
    observer: Observer = _QUIET,
) -> AsyncGenerator[dict[str, Any], None]:
    """For each step's readings, yield its `step`, `time`, `estimates` by station, and `fallbacks`.

    A step is {"time": ..., "readings": {station: number}}, or the readings alone, as a dict or as JSON.
    One that the log already holds is answered from there, and new ones carry on where the log ends.
    """
    live, lines = _prepare(Study.load(study).override(set or {}), observer)
    channel = _Channel(lines)
    run = asyncio.create_task(run_async(live, log=log, score=False, yes=yes, observer=observer, live=channel))
    try:
        await channel.idle(run)
        if lines.taken:
            observer.notice(
                f"The log holds steps 0 to {len(lines.taken) - 1}, up to time {lines.taken[-1]['time']}."
            )
        async for line in _each(readings):
            if found := lines.read(line):
                step, given = found
                if step == len(lines.taken):
                    channel.send(given)
                    await channel.idle(run)
                yield {"step": step, "time": lines.taken[step]["time"]} | channel.answers[step]
    except BaseException:
        # Between steps nothing is under way, so the run can end whole whatever stopped the stream.
        channel.send(None) if channel.waiting else run.cancel()
        with suppress(Exception, asyncio.CancelledError):
            await run
        raise
    channel.send(None)
    _check(await run)


def _prepare(study: Study, observer: Observer) -> tuple[Study, Lines]:
    cells = [cell for _, cell in study.cells()]
    if len(cells) > 1:
        raise StudyError("A stream has one model and no sweep. Choose one value for each key with --set.")
    (cell,) = cells
    scenario = find_scenario(cell.scenario, study.folder).value
    if not issubclass(scenario, Signal):
        raise StudyError(
            'Only a study with scenario = "signal" takes a stream. Use `simengine run` for this one.'
        )
    params = parse_settings(scenario.Params, cell.params, "params", {"folder": study.folder})
    source = read_source(cell.data, study.folder)
    worlds = source.load().worlds
    if len(worlds) != 1:
        raise StudyError("A stream feeds one world. Choose it with data.worlds.")
    if cell.replicates > 1:
        observer.notice("A stream is one run: replicate 0.")
    if params.missing:
        observer.notice(
            f"{params.missing:.0%} of the readings are hidden, to score the estimates. "
            "To use every reading and only fill the gaps, set params.missing = 0."
        )
    lines = Lines(worlds[0].nodes, getattr(source, "empty", ()), getattr(source, "time_format", None))
    return study.override({"replicates": 1, "params.live": True}), lines


class _Channel:
    def __init__(self, lines: Lines) -> None:
        self.answers: list[dict[str, Any]] = []
        self._lines = lines
        self._inbox: asyncio.Queue[Input | None] = asyncio.Queue()
        self._asked = asyncio.Event()

    @property
    def waiting(self) -> bool:
        return self._asked.is_set()

    async def receive(self) -> Input | None:
        self._asked.set()
        return await self._inbox.get()

    def publish(self, step: Step, view: View) -> None:
        for effect in step.effects:
            if isinstance(effect, SetValue) and effect.name == "output":
                given, answer = effect.value
                self._lines.take(given)
                self.answers.append(answer)

    def send(self, given: Input | None) -> None:
        self._asked.clear()
        self._inbox.put_nowait(given)

    async def idle(self, run: "asyncio.Task[Results]") -> None:
        """Wait until the run has answered all that it was sent."""
        asked = asyncio.create_task(self._asked.wait())
        try:
            await asyncio.wait([asked, run], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asked.cancel()
        if run.done():
            _check(run.result())
            raise RunError("The run ended before the stream did. Run it again to resume.")


def _check(results: Results) -> None:
    for run_result in results.run_results.values():
        if run_result.status == "failed":
            raise RunError(
                f"The stream's run failed: {run_result.reason}. See the `calls` view of {results.log}."
            )
        if run_result.status != "complete":
            raise RunError(
                f"The stream stopped: {run_result.reason}. Start it again to resume from {results.log}."
            )


async def _each(items: AsyncIterable[Any] | Iterable[Any]) -> AsyncIterator[Any]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item
