"""The baselines by name, each fed one step at a time."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from simengine import World
from simengine.scenarios.signal.filters import GraphFilter
from simengine.scenarios.signal.kriging import Kriging
from simengine.scenarios.signal.network import Array, Network, network_of
from simengine.scenarios.signal.simple import NeighbourMean, Persistence, Predictor

_WITHOUT_SETTINGS: dict[str, Callable[[Network], Predictor]] = {
    "kriging": Kriging,
    "neighbour_mean": NeighbourMean,
    "persistence": Persistence,
}
FILTERS = ("glms", "gsign")
BASELINES = (*_WITHOUT_SETTINGS, *FILTERS)

Readings = Sequence[float | None]

_pools = cache(ThreadpoolController)


class FilterSettings(NamedTuple):
    """None leaves a setting to be chosen from the readings."""

    frequencies: int | None = None
    glms_step: float | None = None
    gsign_step: float | None = None


class Baseline:
    def __init__(self, name: str, world: World, settings: FilterSettings) -> None:
        network = network_of(world)
        self._predictor: Predictor
        # These matrices are small: more threads only wait for each other.
        with _pools().limit(limits=1, user_api="blas"):
            if name in FILTERS:
                step = settings.gsign_step if name == "gsign" else settings.glms_step
                self._predictor = GraphFilter(
                    network, sign=name == "gsign", frequencies=settings.frequencies, step=step
                )
            else:
                self._predictor = _WITHOUT_SETTINGS[name](network)

    def step(self, readings: Readings) -> Array:
        return self.run([readings])[0]

    def run(self, series: Sequence[Readings] | Array) -> Array:
        """Estimates by step and node. Only the filters change a cell that has a reading."""
        with _pools().limit(limits=1, user_api="blas"):
            return np.array([self._predictor.step(row) for row in np.asarray(series, dtype=float)])
