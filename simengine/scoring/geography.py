"""Distances on the Earth."""

from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088


def on_sphere(latitude: Any, longitude: Any) -> np.ndarray:
    """Degrees as points in space, in kilometres."""
    north, east = np.radians(latitude), np.radians(longitude)
    flat = np.cos(north)
    return EARTH_RADIUS_KM * np.stack([flat * np.cos(east), flat * np.sin(east), np.sin(north)], axis=-1)


def great_circle(chord: np.ndarray) -> np.ndarray:
    """The way over the ground between points that are `chord` kilometres apart in space."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))
