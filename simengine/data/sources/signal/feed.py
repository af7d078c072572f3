"""A stream's lines as readings."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

from simengine.data.feed import Feed
from simengine.data.formats import numbers
from simengine.data.formats.ids import Ids
from simengine.data.formats.table import some
from simengine.data.sources.signal.readings import LARGEST
from simengine.data.sources.signal.stamps import Moment, moment
from simengine.data.sources.source import Source
from simengine.engine.world import World

Input = dict[str, Any]
"""A step as the log keeps it: its `time`, and its `readings` by station."""


class ReadingsFeed(Feed):
    """A feed of numbers by node, in order of time. The plan gets {"time": ..., "readings": {id: number}}."""

    shape = 'Send {"time": "2024-01-31T13:00", "readings": {"A": 7.2, "B": null}}.'

    def __init__(self, world: World, source: Source) -> None:
        super().__init__(world)
        self._nodes, self._ids = world.nodes, Ids(world.nodes)
        self._empty, self._format = getattr(source, "empty", ()), getattr(source, "time_format", None)
        self._steps: dict[Moment | None, int] = {}

    def take(self, given: Input) -> None:
        self._steps[self._moment(given["time"])] = len(self.taken)
        super().take(given)

    def check(self, line: Any) -> tuple[int, Input]:
        if not isinstance(line, Mapping):
            raise self.error(f"this is not an object. {self.shape}")
        wrapped = line if isinstance(line.get("readings"), Mapping) else {"readings": line}
        readings, time = self._readings(wrapped["readings"]), wrapped.get("time")
        time = time.isoformat() if isinstance(time, date) else time
        time = time if isinstance(time, str | int | float | None) else str(time)
        step = self._numbered(wrapped.get("step")) if time is None else self._place(time)
        if step < len(self.taken) and readings != self.taken[step]["readings"]:
            raise self.error(
                f"the log already has step {step} (time {self.taken[step]['time']}), with other readings. "
                'To go on from there, give each line a new "time" or "step". To start afresh, use a new log.'
            )
        return step, {"time": step if time is None else time, "readings": readings}

    def _place(self, time: Any) -> int:
        when = self._moment(time)
        if when is None:
            raise self.error(f"'{some([time])}' is not a time or a number. Write it as 2024-01-31T13:00.")
        last = self._moment(self.taken[-1]["time"]) if self.taken else None
        if when in self._steps:
            return self._steps[when]
        if last and not when.follows(last):
            raise self.error(
                f"the time {time} does not come after {self.taken[-1]['time']}. Send steps in order, with "
                "their times written alike, as in 2024-01-31T13:00."
            )
        return len(self.taken)

    def _moment(self, time: Any) -> Moment | None:
        return (self._format and moment(str(time), self._format)) or moment(str(time))

    def _readings(self, given: Mapping[Any, Any]) -> dict[str, float]:
        readings: dict[str, float] = {}
        for name, value in given.items():
            if (node := self._ids.find(str(name).strip())) is None:
                raise self.error(f"'{some([name])}' is not a station in the study's data. {self.shape}")
            number = self._number(name, value)
            if number is not None and readings.setdefault(self._nodes[node], number) != number:
                raise self.error(f"the station {self._nodes[node]} is given twice. Give it once.")
        return readings

    def _number(self, name: Any, value: Any) -> float | None:
        number: Any = value
        if isinstance(value, str):
            if value in self._empty or value.strip().lower() in numbers.MISSING:
                return None
            if "," not in value and numbers.is_number(value.strip()):
                number = numbers.parse(value.strip(), ".")
        numeric = isinstance(number, Real | Decimal)
        if number is None or (numeric and (number != number or number in self._empty)):
            return None
        if not numeric or isinstance(number, bool) or abs(number) > LARGEST:
            raise self.error(f"{some([repr(value)])} for {name} is not a reading. Send a number, or null.")
        return float(number)
