"""The two predictors that need no fitting."""

from typing import Protocol

import numpy as np

from simengine.scenarios.signal.network import Array, Network


class Predictor(Protocol):
    """It is given one step at a time, so it cannot see the future."""

    def step(self, readings: Array) -> Array:
        """An estimate for every node. `readings` is NaN where a node is missing."""


class NeighbourMean:
    """The mean of the neighbours that report or, with none, the latest mean of all nodes."""

    def __init__(self, network: Network) -> None:
        self._adjacent = (network.weights > 0).astype(float)
        self._overall = 0.0

    def step(self, readings: Array) -> Array:
        seen = ~np.isnan(readings)
        if seen.any():
            self._overall = readings[seen].mean()
        count, total = self._adjacent @ seen, self._adjacent @ np.where(seen, readings, 0)
        return np.where(seen, readings, np.where(count > 0, total / np.maximum(count, 1), self._overall))


class Persistence:
    """The node's last reading. One that has had none keeps its first neighbour mean."""

    def __init__(self, network: Network) -> None:
        self._start = NeighbourMean(network)
        self._last: Array | None = None

    def step(self, readings: Array) -> Array:
        missing = np.isnan(readings)
        if self._last is None:
            if missing.all():
                return np.zeros(len(readings))
            self._last = self._start.step(readings)
        self._last = np.where(missing, self._last, readings)
        return self._last
