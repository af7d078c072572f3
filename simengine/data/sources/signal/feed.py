"""Checking a stream's lines. A wrong one must never reach the log, which would feed it back for good."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

from simengine.data.formats import numbers
from simengine.data.formats.ids import Ids
from simengine.data.formats.table import some
from simengine.data.sources.signal.readings import LARGEST
from simengine.data.sources.signal.stamps import Moment, moment
from simengine.errors import DataError

Input = dict[str, Any]
"""A step as the log keeps it: its `time`, and its `readings` by station."""

_SHAPE = 'Send {"time": "2024-01-31T13:00", "readings": {"A": 7.2, "B": null}}.'


class Lines:
    def __init__(self, nodes: Sequence[str], empty: Sequence[float | str], time_format: str | None) -> None:
        self.taken: list[Input] = []
        self._nodes, self._ids = nodes, Ids(nodes)
        self._empty, self._format = empty, time_format
        self._steps: dict[Moment | None, int] = {}
        self._line, self._step = 0, -1

    def take(self, given: Input) -> None:
        self._steps[self._moment(given["time"])] = len(self.taken)
        self.taken.append(given)

    def read(self, line: Any) -> tuple[int, Input] | None:
        """The line's step and content, or None if it is blank. The step is the next one, or a repeat."""
        self._line += 1
        if isinstance(line, str | bytes):
            if not line.strip():
                return None
            line = self._parse(line)
        if not isinstance(line, Mapping):
            raise self._error(f"this is not an object. {_SHAPE}")
        wrapped = line if isinstance(line.get("readings"), Mapping) else {"readings": line}
        readings, time = self._readings(wrapped["readings"]), wrapped.get("time")
        time = time.isoformat() if isinstance(time, date) else time
        time = time if isinstance(time, str | int | float | None) else str(time)
        step = self._place(time, wrapped.get("step"))
        if step < len(self.taken) and readings != self.taken[step]["readings"]:
            raise self._error(
                f"the log already has step {step} (time {self.taken[step]['time']}), with other readings. "
                'To go on from there, give each line a new "time" or "step". To start afresh, use a new log.'
            )
        self._step = step
        return step, {"time": step if time is None else time, "readings": readings}

    def _parse(self, text: str | bytes) -> Any:
        # Not orjson: Python's own encoder writes NaN for a missing reading, and a key may come twice.
        try:
            return json.loads(
                text.lstrip("\ufeff") if isinstance(text, str) else text, object_pairs_hook=self._pairs
            )
        except (ValueError, RecursionError):
            raise self._error(f"this is not JSON. {_SHAPE}") from None

    def _pairs(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value and found[key] != value:
                raise self._error(f"'{some([key])}' is given twice. Give it once.")
        return found

    def _place(self, time: Any, step: Any) -> int:
        due = len(self.taken)
        if time is None:
            step = self._step + 1 if step is None else step
            if type(step) is not int or not 0 <= step <= due:
                raise self._error(
                    f'the next step is {due}, not {some([step])}. For labels of your own, use "time".'
                )
            return step
        when = self._moment(time)
        if when is None:
            raise self._error(f"'{some([time])}' is not a time or a number. Write it as 2024-01-31T13:00.")
        last = self._moment(self.taken[-1]["time"]) if self.taken else None
        if when in self._steps:
            return self._steps[when]
        if last and not (when.kind == last.kind and when.follows(last)):
            raise self._error(
                f"the time {time} does not come after {self.taken[-1]['time']}. Send steps in order, with "
                "their times written alike, as in 2024-01-31T13:00."
            )
        return due

    def _moment(self, time: Any) -> Moment | None:
        return (self._format and moment(str(time), self._format)) or moment(str(time))

    def _readings(self, given: Mapping[Any, Any]) -> dict[str, float]:
        readings: dict[str, float] = {}
        for name, value in given.items():
            if (node := self._ids.find(str(name).strip())) is None:
                raise self._error(f"'{some([name])}' is not a station in the study's data. {_SHAPE}")
            number = self._number(name, value)
            if number is not None and readings.setdefault(self._nodes[node], number) != number:
                raise self._error(f"the station {self._nodes[node]} is given twice. Give it once.")
        return readings

    def _number(self, name: Any, value: Any) -> float | None:
        number = value
        if isinstance(value, str):
            if value in self._empty or value.strip().lower() in numbers.MISSING:
                return None
            if "," not in value and numbers.is_number(value.strip()):
                number = numbers.parse(value.strip(), ".")
        if number is None or (
            isinstance(number, Real | Decimal) and (number != number or number in self._empty)
        ):
            return None
        if isinstance(number, bool) or not isinstance(number, Real | Decimal) or abs(number) > LARGEST:  # type: ignore[operator]
            raise self._error(f"{some([repr(value)])} for {name} is not a reading. Send a number, or null.")
        return float(number)

    def _error(self, problem: str) -> DataError:
        return DataError(f"Line {self._line} of the stream: {problem}")
