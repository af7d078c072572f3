"""Checking a stream's lines. A wrong one must never reach the log, which would feed it back for good."""

import json
from collections.abc import Mapping
from typing import Any

import orjson

from simengine.data.formats.table import some
from simengine.digests import to_json
from simengine.engine.effects import Outcome
from simengine.engine.world import World
from simengine.errors import DataError


class Feed:
    """Hands each line of JSON to a plan's `Receive`, and answers with what the turns after it did.

    A line is the step after the one before it, from 0, unless it has a `step` of its own.
    """

    params: Mapping[str, Any] = {}
    """What a stream sets in the study's params."""
    shape = "Send one JSON value a line."

    def __init__(self, world: World) -> None:
        self.world = world
        self.notes: list[str] = []
        self.taken: list[Any] = []
        """Each step's input, as the log has it."""
        self._line, self._step = 0, -1

    def check(self, line: Any) -> tuple[int, Any]:
        """The line's step, and its input for the plan. Raise `self.error(...)` to refuse it."""
        if line is None:
            raise self.error(f"null is no input. {self.shape}")
        try:
            given = orjson.loads(to_json(line))
        except TypeError as error:
            raise self.error(f"{error}. {self.shape}") from None
        step = self._numbered(given.get("step") if isinstance(given, dict) else None)
        if step < len(self.taken) and given != self.taken[step]:
            raise self.error(
                f"the log already has step {step}, with another input. To go on from the log's end, give "
                f'the line "step": {len(self.taken)}. To start afresh, use a new log.'
            )
        return step, given

    def answer(self, step: int, made: Outcome) -> dict[str, Any]:
        """The line that goes out. `made` holds the effects since this step's input."""
        ids = self.world.nodes
        values = [
            {"node": None if node is None else ids[node], "name": name, "value": value}
            for _, node, name, value in made.values
        ]
        ties = [[ids[source], ids[target]] for source, target in made.named_ties]
        dropped = [[ids[source], ids[target]] for source, target, _, _ in made.dropped_ties]
        return {"step": step, "values": values, "ties": ties, "dropped_ties": dropped}

    def error(self, problem: str) -> DataError:
        return DataError(f"Line {self._line} of the stream: {problem}")

    def take(self, given: Any) -> None:
        self.taken.append(given)

    def read(self, line: Any) -> tuple[int, Any] | None:
        """None if the line is blank. The step is the next one, or a repeat."""
        self._line += 1
        if isinstance(line, str | bytes):
            if not line.strip():
                return None
            line = self._parse(line)
        self._step, given = self.check(line)
        return self._step, given

    def _numbered(self, step: Any) -> int:
        step, due = self._step + 1 if step is None else step, len(self.taken)
        if type(step) is not int or not 0 <= step <= due:
            raise self.error(
                f'the next step is {due}, not {some([step])}. For labels of your own, use "time".'
            )
        return step

    def _parse(self, text: str | bytes) -> Any:
        # Not orjson: Python's own encoder writes NaN for a missing reading, and a key may come twice.
        try:
            bare = text.lstrip("\ufeff") if isinstance(text, str) else text
            return json.loads(bare, object_pairs_hook=self._pairs)
        except (ValueError, RecursionError):
            raise self.error(f"this is not JSON. {self.shape}") from None

    def _pairs(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value and found[key] != value:
                raise self.error(f"'{some([key])}' is given twice. Give it once.")
        return found
