"""The params of `signal`, and what they make of true values: some hidden, the rest perhaps with noise."""

from collections.abc import Sequence
from math import floor, log10
from typing import Annotated, Literal

from pydantic import Field, StrictInt

import simengine as se


class SignalParams(se.Params):
    policy: Literal["online"] = "online"
    missing: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of nodes whose readings are hidden."""
    mask: Literal["fixed", "fresh", "blocks"] = "fixed"
    outage: Annotated[StrictInt, Field(ge=1)] = 6
    """Steps in a block."""
    warm_start: Annotated[StrictInt, Field(ge=0)] = 0
    noise: Annotated[float, Field(ge=0, le=1e15)] = 0.0
    """A standard deviation, in the readings' unit."""
    history: Annotated[StrictInt, Field(ge=0, le=1000)] = 1
    neighbour_estimates: bool = False
    distances: bool = False
    hint: Literal["none", "kriging", "neighbour_mean", "persistence", "glms", "gsign"] = "none"
    digits: Annotated[StrictInt, Field(ge=1, le=15)] = 6
    """Significant digits of a number in a prompt."""
    nodes_per_call: Annotated[StrictInt, Field(ge=1, le=100)] = 1
    barrier: bool = False
    """Hold each step until the one before is done. It changes the time taken, and nothing else."""
    frequencies: Annotated[StrictInt, Field(ge=1)] | None = None
    glms_step: Annotated[float, Field(gt=0, le=2)] | None = None
    """Above 2 the filter diverges."""
    gsign_step: Annotated[float, Field(gt=0, le=1e15)] | None = None
    wording: Literal["usual", "analyst", "plain"] | se.OwnWording = se.added_param("usual")
    live: bool = False
    """Set by `stream`: readings come from outside, not from the data file."""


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
            normals = self._draws.normals(f"noise/{step}", len(values))
            for node, draw in zip(self._order, normals, strict=True):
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
