"""The geometry of a sensor network: who is near whom, and the graph's frequencies."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from simengine import World
from simengine.scoring import great_circle, on_sphere

Array = NDArray[Any]


_LARGEST_DENSE = 1500


@dataclass(frozen=True, eq=False)
class Network:
    weights: sparse.csr_array
    points: Array | None = None
    elevation: Array | None = None

    def __len__(self) -> int:
        return self.weights.shape[0]

    def kilometres(self, node: int, others: list[int]) -> Array:
        assert self.points is not None
        return great_circle(np.linalg.norm(self.points[others] - self.points[node], axis=1))

    def part(self, nodes: Array) -> "Network":
        points, elevation = (None if one is None else one[nodes] for one in (self.points, self.elevation))
        return Network(self.weights[nodes][:, nodes], points, elevation)

    @cached_property
    def laplacian(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.diags_array(self.weights.sum(axis=1)) - self.weights)

    def spectrum(self, count: int) -> tuple[Array, Array]:
        """At least the lowest `count` frequencies of the Laplacian, and their vectors as columns."""
        if len(self) <= _LARGEST_DENSE or 2 * count > len(self):
            return self._whole_spectrum
        from scipy.sparse.linalg import eigsh

        shift = -1e-6 * (self.laplacian.diagonal().mean() or 1)
        values, vectors = eigsh(self.laplacian.tocsc(), count, sigma=shift, v0=np.cos(np.arange(len(self))))
        order = np.argsort(values)
        return values[order], vectors[:, order]

    @cached_property
    def _whole_spectrum(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.laplacian.toarray())


@lru_cache(maxsize=4)
def network_of(world: World) -> Network:
    size = len(world)
    ends = np.array(world.ties, dtype=int).reshape(-1, 2)
    strengths = np.array(world.info.get("weights") or np.ones(len(ends)), dtype=float)
    one_way = sparse.csr_array((strengths, tuple(ends.T)), shape=(size, size))
    latitude, longitude, elevation = (_column(world, name) for name in ("latitude", "longitude", "elevation"))
    points = None if latitude is None or longitude is None else on_sphere(latitude, longitude)
    return Network(one_way.maximum(one_way.T), points, elevation)


def _column(world: World, name: str) -> Array | None:
    values = world.attributes.get(name)
    return None if values is None or None in values else np.array(values, dtype=float)
