"""GLMS and G-Sign: x += step * B @ (mask * error), where B projects on the lowest graph frequencies."""

import numpy as np

from simengine.scenarios.signal.network import Array, Network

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

    def __init__(self, network: Network, *, sign: bool, frequencies: int | None, step: float | None) -> None:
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
