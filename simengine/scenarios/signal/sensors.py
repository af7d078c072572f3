"""From true values to what every predictor is given: some hidden, the rest perhaps with noise."""

from collections.abc import Sequence
from math import floor, log10

import simengine as se
from simengine.scenarios.signal.params import SignalParams

Readings = list[float | None]


class Sensors:
    """A step's mask and noise follow from its number alone, so a stream gets the same as a file."""

    def __init__(self, nodes: Sequence[str], params: SignalParams, draws: se.Draws) -> None:
        self._params, self._draws = params, draws
        self._order = draws.order("mask", nodes)
        self._count = min(max(round(params.missing * len(nodes)), 1), len(nodes) - 1)
        self._phases = [int(share * params.outage) for share in draws.uniforms("phases", len(nodes))]

    def read(self, step: int, values: Readings) -> Readings:
        readings = list(values)
        if noise := self._params.noise:
            # Digits far below the noise would cost tokens and say nothing.
            places = 2 - floor(log10(noise))
            for node, draw in zip(
                self._order, self._draws.normals(f"noise/{step}", len(values)), strict=True
            ):
                if (value := values[node]) is not None:
                    readings[node] = round(value + noise * draw, places)
        for node in self._hidden(step):
            readings[node] = None
        return readings

    def _hidden(self, step: int) -> list[int]:
        params = self._params
        if step < params.warm_start or not params.missing:
            return []
        if params.mask == "fixed":
            return self._order[: self._count]
        if params.mask == "fresh":
            return self._draws.shuffled(f"mask/{step}", self._order)[: self._count]
        block, into = divmod(step, params.outage)
        chances = [self._draws.uniforms(f"outage/{one}", len(self._order)) for one in (block, block + 1)]
        return [
            node
            for place, (node, phase) in enumerate(zip(self._order, self._phases, strict=True))
            if chances[into + phase >= params.outage][place] < params.missing
        ]
