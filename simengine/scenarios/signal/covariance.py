"""Covariances between nodes, fitted as a mixture of fixed shapes, and the kriging that follows from them."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from simengine.scenarios.signal.network import Array, Network

_JITTER = 1e-7


@lru_cache(maxsize=2)
def shapes_of(network: Network) -> Array:
    """Covariances of mean variance 1, from no likeness at all to smooth over the whole network."""
    size = len(network)
    values, vectors = network.spectrum(size)
    values = np.maximum(values, 0) / (values.mean() or 1)
    spectra = [1 / (values + 0.1), 1 / (values + 0.03) ** 2, np.exp(-3 * values), np.exp(-15 * values)]
    shapes = [np.eye(size), *((vectors * spectrum) @ vectors.T for spectrum in spectra)]
    if network.points is not None and (apart := cdist(network.points, network.points)).any():
        near = np.median(np.where(apart > 0, apart, np.inf).min(axis=1))
        ranges = np.geomspace(2 * near, max(apart.max() / 2, 4 * near), 4)
        shapes += [np.exp(-apart / reach) for reach in ranges[1:]]
        shapes += [np.exp(-0.5 * (apart / reach) ** 2) for reach in ranges]
        if network.elevation is not None and np.ptp(network.elevation):
            # By rank, or a few peaks would make all the lowlands look alike.
            rank = np.searchsorted(np.sort(network.elevation), network.elevation)
            climb = np.abs(rank[:, None] - rank) / rank.std()
            shapes += [np.exp(-climb / 2 - apart / reach) for reach in ranges[1::2]]
            height = (network.elevation - network.elevation.mean()) / network.elevation.std()
            shapes.append(np.outer(height, height))
    return np.array([shape / shape.diagonal().mean() for shape in shapes])


def precision(covariance: Array) -> tuple[Array, Array]:
    """The inverse with an unknown common mean taken out, and the weights that estimate that mean."""
    jittered = covariance + _JITTER * covariance.diagonal().mean() * np.eye(len(covariance))
    lower = lapack.dpotri(lapack.dpotrf(jittered, lower=True)[0], lower=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    sums = inverse.sum(axis=1)
    mean = sums / sums.sum()
    return inverse - np.outer(sums, mean), mean


def kriging_weights(covariance: Array, seen: Array) -> Array:
    """One row for each node, one column for each in `seen`. No node has any weight on its own reading."""
    across = covariance[:, seen]
    inverse, mean = precision(across[seen])
    weights = across @ inverse + mean
    weights[seen] = np.eye(len(seen)) - inverse / inverse.diagonal()[:, None]
    return weights


class Mixture:
    """Shares of the shapes, moved towards the highest restricted likelihood by a fixed-point rule."""

    def __init__(self, shapes: Array) -> None:
        self._shapes = shapes
        self._shares = np.full(len(shapes), 1 / len(shapes))
        self._rounds = 16
        self.covariance = np.tensordot(self._shares, shapes, 1)

    def fit(self, fields: Array, seen: Array, among: Array) -> None:
        """`fields` has a row for each sample of the nodes in `seen`; `among` is the shapes between those."""
        fields = fields - fields.mean(axis=1, keepdims=True)
        if len(seen) < 4 or not (spread := fields.std()):
            return
        flat, fields = among.reshape(len(among), -1), fields / spread
        # A share that has died out could never come back if the signal changed.
        shares = np.maximum(self._shares, 1e-5)
        for _ in range(self._rounds):
            inverse, _ = precision((shares @ flat).reshape(among.shape[1:]))
            solved = fields @ inverse
            found, expected = flat @ (solved.T @ solved).ravel(), flat @ inverse.ravel()
            shares = shares * np.maximum(found, 0) / np.maximum(expected, 1e-12)
            shares /= shares.sum()
        self._shares, self._rounds = shares, 4
        self.covariance = np.tensordot(shares, self._shapes, 1)
        # A node that is at odds with those around it gets more noise of its own, as under Student's t.
        inverse, _ = precision(self.covariance[seen][:, seen])
        misfit = ((fields @ inverse) ** 2).mean(axis=0) / inverse.diagonal()
        self.covariance[seen, seen] += np.maximum(misfit / misfit.mean() - 1, 0) / 5 / inverse.diagonal()
