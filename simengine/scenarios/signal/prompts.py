"""The words of the `signal` prompts, and the shapes of replies. A change needs a new `Signal.version`."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

import simengine as se
from simengine.scenarios.signal.params import Readings, SignalParams

# A hint comes out of linear algebra, whose last digits differ between machines.
_HINT_DIGITS = 5
_TASKS = {
    "usual": (
        "You are a sensor in {network}. Your reading for this time step is missing. Estimate it.",
        "Some sensors in {network} have no reading for this time step. Estimate each.",
    ),
    "analyst": (
        "You analyse data from {network}. One sensor has failed to report. Infer its present reading.",
        "You analyse data from {network}. Some sensors have failed to report. Infer their present readings.",
    ),
    "plain": (
        "A value is missing in {network}. What is it most likely to be now?",
        "Some values are missing in {network}. What is each most likely to be now?",
    ),
}
"""By wording: for one sensor, and for several."""


class Frame(NamedTuple):
    """All that one step reveals."""

    readings: Readings
    overall: float
    """The mean of the latest step at which any node reported."""
    groups: dict[int, list[int]]
    """The missing nodes that share a call, under the first of them."""
    hints: Sequence[float] = ()


@lru_cache(maxsize=65536)
def number_text(value: float, digits: int) -> str:
    """No digit before the point is rounded away."""
    rounded = round(value) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")
    return f"{rounded + 0.0:.15g}"


class Prompts:
    def __init__(self, world: se.World, params: SignalParams, order: Sequence[int]) -> None:
        self._world, self._params = world, params
        tied: list[set[int]] = [set() for _ in world.nodes]
        for source, target in world.ties:
            if source != target:
                tied[source].add(target)
                tied[target].add(source)
        place = {node: at for at, node in enumerate(order)}
        self.neighbours = [sorted(others, key=place.__getitem__) for others in tied]

    @cached_property
    def shared(self) -> str:
        params, quantity = self._params, self._world.info.get("quantity")
        network = f"a network that measures {quantity}" if quantity else "a network"
        wording, several = params.wording, params.nodes_per_call > 1
        task = (_TASKS[wording][several] if isinstance(wording, str) else wording.text).replace(
            "{network}", network
        )
        if not several:
            reply = 'an object whose key "value" holds one number'
        else:
            reply = "an object with each sensor's number as a key, and its estimate as the value"
        notes = [
            (params.history, "Previous values are readings or, where there was none, estimates."),
            (params.history > 1, "The oldest is first."),
            (params.noise, f"Readings have noise with standard deviation {number_text(params.noise, 6)}."),
            (params.hint != "none", "The hint is a statistical method's estimate, and may be wrong."),
        ]
        shown = [note for wanted, note in notes if wanted]
        return " ".join([task, *shown, f"Reply with JSON only: {reply}."])

    def turn(self, nodes: Sequence[int], view: se.View) -> str:
        *earlier, (_, now) = view.history(None, "frame", last=self._params.history + 1)
        if self._params.nodes_per_call == 1:
            return self._describe(nodes[0], now, earlier, view)
        blocks = [self._describe(node, now, earlier, view) for node in nodes]
        return "\n\n".join(f"Sensor {key}\n{block}" for key, block in enumerate(blocks, 1))

    def neighbour_mean(self, node: int, now: Frame) -> float:
        reported = self._neighbour_readings(node, now)
        return fmean(reported) if reported else now.overall

    def _neighbour_readings(self, node: int, now: Frame) -> list[float]:
        return [one for one in map(now.readings.__getitem__, self.neighbours[node]) if one is not None]

    def _describe(self, node: int, now: Frame, earlier: list[tuple[int, Frame]], view: se.View) -> str:
        params, reported = self._params, self._neighbour_readings(node, now)
        lines = [f"Previous: {self._previous(node, earlier, view)}"] if params.history else []
        if (params.distances and reported) or (params.neighbour_estimates and self.neighbours[node]):
            lines += ["Neighbours:", *self._neighbour_lines(node, now, earlier, view)]
        else:
            lines.append(f"Neighbours now: {self._listed(reported)}")
        if not reported:
            lines.append(f"Latest mean of all sensors: {number_text(now.overall, params.digits)}")
        if now.hints:
            lines.append(f"Hint: {number_text(now.hints[node], min(params.digits, _HINT_DIGITS))}")
        return "\n".join(lines)

    def _neighbour_lines(
        self, node: int, now: Frame, earlier: list[tuple[int, Frame]], view: se.View
    ) -> list[str]:
        params, lines = self._params, []
        others = self._nearest[node] if params.distances else dict.fromkeys(self.neighbours[node], "")
        for other, distance in others.items():
            reading = now.readings[other]
            line = f"now {'missing' if reading is None else number_text(reading, params.digits)}"
            if params.neighbour_estimates:
                lines.append(f"- {distance}previous {self._previous(other, earlier, view)}; {line}")
            elif reading is not None:
                lines.append(f"- {distance}{line}")
        return lines

    def _previous(self, node: int, earlier: list[tuple[int, Frame]], view: se.View) -> str:
        estimates = dict(view.history(node, "estimate", last=len(earlier) + 1))
        values = [estimates.get(step, frame.readings[node]) for step, frame in earlier]
        return self._listed([one for one in values if one is not None])

    def _listed(self, values: Sequence[float]) -> str:
        return ", ".join([number_text(one, self._params.digits) for one in values]) or "none"

    @cached_property
    def _nearest(self) -> list[dict[int, str]]:
        """Each node's neighbours with their distance in words, the nearest first."""
        from simengine.scenarios.signal.network import network_of

        network, nearest = network_of(self._world), []
        for node, others in enumerate(self.neighbours):
            apart = [number_text(one, 3) for one in network.kilometres(node, others).tolist()]
            ranked = sorted(zip(others, apart, strict=True), key=lambda pair: float(pair[1]))
            nearest.append({other: f"{distance} km: " for other, distance in ranked})
        return nearest


LARGEST = 1e30
"""No reading is larger, and the square of a much larger answer would overflow."""


class Value(BaseModel):
    value: float


@lru_cache(maxsize=128)
def values_reply(count: int) -> type[BaseModel]:
    """Keys "1", "2", ... The schema asks for a number under each, but one bad entry spoils no other."""
    entry = Annotated[Any, WithJsonSchema({"type": "number"})]
    fields: dict[str, Any] = {f"n{key}": (entry, Field(None, alias=str(key))) for key in range(1, count + 1)}
    return create_model("Values", __config__=ConfigDict(allow_inf_nan=True), **fields)


def usable(answer: Any) -> bool:
    return type(answer) in (int, float) and abs(answer) <= LARGEST


def tokens_for(count: int) -> int:
    return 32 + 24 * count
