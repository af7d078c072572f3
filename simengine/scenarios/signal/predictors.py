"""The baselines by name, each fed one step at a time."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from simengine import World
from simengine.scenarios.signal.kriging import Kriging, NeighbourMean
from simengine.scenarios.signal.network import Array, Network, network_of


class Predictor(Protocol):
    """It is given one step at a time, so it cannot see the future."""

    def step(self, readings: Array) -> Array:
        """An estimate for every node. `readings` is NaN where a node is missing."""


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


_FREQUENCIES = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80)
_STEPS = (0.25, 0.5, 1.0, 1.5)
_SIGN_STEPS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64)
"""A sign has no unit, so these are shares of the size of the first readings."""
_FOLDS = 8


class GraphFilter:
    """Starts from zero. Settings that are not given are chosen as the readings come.

    Every candidate runs once on all readings, and once for each fold with that fold's nodes kept from
    it. The one that has so far come closest to the readings kept from it gives the step's estimate.
    """

    def __init__(self, network: Network, frequencies: int | None, step: float | None, *, sign: bool) -> None:
        size = len(network)
        wanted = [frequencies] if frequencies else [one for one in _FREQUENCIES if one <= max(size // 2, 1)]
        values, vectors = network.spectrum(min(max(wanted) + 8, size))
        bands = sorted({_whole_band(values, one) for one in wanted})
        steps = [step] if step else _SIGN_STEPS if sign else _STEPS
        self.candidates = [(band, one) for band in bands for one in steps]
        self._basis = np.ascontiguousarray(vectors[:, : bands[-1]])
        self._gains = np.array([one * (np.arange(bands[-1]) < band) for band, one in self.candidates])
        self._sign, self._unit = sign, 0.0 if sign and not step else 1.0
        folds = _FOLDS if len(self.candidates) > 1 else 0
        self._fold = np.arange(size) % _FOLDS
        self._given = np.arange(-1, folds)[:, None, None] != self._fold
        self._state = np.zeros((folds + 1, len(self.candidates), size))
        self._loss = np.zeros(len(self.candidates))

    def step(self, readings: Array) -> Array:
        seen = ~np.isnan(readings)
        known = np.where(seen, readings, 0)
        if not self._unit and seen.any():
            self._unit = float(np.sqrt(np.mean(known[seen] ** 2)))
        error = known - self._state
        error = (np.sign(error) if self._sign else error) * (self._given & seen)
        spectral = (error.reshape(-1, len(seen)) @ self._basis).reshape(*error.shape[:2], -1)
        spectral *= self._unit * self._gains
        self._state += (spectral.reshape(-1, self._basis.shape[1]) @ self._basis.T).reshape(error.shape)
        if len(self._state) > 1:
            nodes = np.flatnonzero(seen)
            self._loss += ((self._state[self._fold[nodes] + 1, :, nodes] - known[nodes, None]) ** 2).sum(0)
        # Candidates that tie but for rounding must give the same choice on every machine.
        best = np.argmax(self._loss <= self._loss.min() * (1 + 1e-9))
        return self._state[0, best].copy()


def _whole_band(values: Array, count: int) -> int:
    """A band that cut between equal frequencies would depend on the solver, so it takes them all."""
    edge = values[min(count, len(values)) - 1]
    return int(np.searchsorted(values, edge + 1e-9 * values[-1], side="right"))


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
                self._predictor = GraphFilter(network, settings.frequencies, step, sign=name == "gsign")
            else:
                self._predictor = _WITHOUT_SETTINGS[name](network)

    def step(self, readings: Readings) -> Array:
        return self.run([readings])[0]

    def run(self, series: Sequence[Readings] | Array) -> Array:
        """Estimates by step and node. Only the filters change a cell that has a reading."""
        with _pools().limit(limits=1, user_api="blas"):
            return np.array([self._predictor.step(row) for row in np.asarray(series, dtype=float)])
