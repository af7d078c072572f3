"""Where the stations are, and the graph of nearest neighbours that follows."""

from collections.abc import Sequence

import numpy as np

from simengine.data.formats import Table
from simengine.engine.world import Attribute, Tie
from simengine.errors import DataError
from simengine.scoring.geography import great_circle, on_sphere

_BOUNDS = {"latitude": (-90, 90), "longitude": (-180, 360)}
_MOST_ROWS_FOR_MEAN = 2000
_LOWEST_GROUND = -900
"""Metres. NOAA writes -999.9 for an elevation that it does not know."""


def read_coordinate(table: Table, ids: Sequence[str], column: str, kind: str) -> dict[str, Attribute]:
    """By station. A station may stand on many rows, which must agree where they are not blank."""
    values = table.numbers(column)
    if kind == "elevation":
        values[values < _LOWEST_GROUND] = np.nan
    elif len(wrong := np.flatnonzero((values < _BOUNDS[kind][0]) | (values > _BOUNDS[kind][1]))):
        raise DataError(
            f"{table.where(wrong[0])}: {values[wrong[0]]:g} is no {kind}, which is in degrees from "
            f"{_BOUNDS[kind][0]} to {_BOUNDS[kind][1]}. Correct it, or see if two columns are swapped."
        )
    first: dict[str, int] = {}
    listed = values.tolist()
    for row in np.flatnonzero(~np.isnan(values)).tolist():
        if listed[earlier := first.setdefault(ids[row], row)] != listed[row]:
            raise DataError(
                f"{table.where(earlier, row)} give {ids[row]} the {kind}s {listed[earlier]} and "
                f"{listed[row]}. Correct one, or give each place once, in a data.stations file."
            )
    return {one: listed[row] for one, row in first.items()}


def nearest_neighbours(
    latitude: Sequence[Attribute], longitude: Sequence[Attribute], count: int
) -> tuple[list[Tie], list[float]]:
    """Each node tied to its nearest by great circle, with weight exp(-distance / mean of all distances)."""
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist

    points = on_sphere(latitude, longitude)
    size = len(points)
    # On a grid many are equally near. Some spare ones are fetched, and then the lower position wins.
    chords, others = KDTree(points).query(points, min(count + 17, size))
    distances = great_circle(chords)
    rank = np.where(others == np.arange(size)[:, None], np.inf, distances.round(6))
    chosen = np.lexsort((others, rank))[:, : min(count, size - 1)]
    rows = points[:: -(-size // _MOST_ROWS_FOR_MEAN)]
    blocks = np.array_split(rows, -(-len(rows) // 100))
    mean = sum(great_circle(cdist(block, points)).sum() for block in blocks) / (len(rows) * size) or 1.0
    weights = {
        (min(node, other), max(node, other)): float(f"{np.exp(-distance / mean):.12g}")
        for node, picks in enumerate(chosen)
        for other, distance in zip(others[node, picks].tolist(), distances[node, picks], strict=True)
    }
    ties = sorted(weights)
    return ties, [max(weights[tie], 1e-12) for tie in ties]
