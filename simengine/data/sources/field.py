"""`source = "field"`: made-up sensors in made-up weather, for trying out the signal scenario."""

from math import pi, sin
from typing import Annotated

from pydantic import Field, StrictInt

from simengine.data.sources.signal.places import nearest_neighbours
from simengine.data.sources.signal.readings import MOST_CELLS, MOST_STATIONS
from simengine.data.sources.source import Source
from simengine.engine.draws import Draws
from simengine.engine.world import Attribute, Dataset, Truth, World
from simengine.errors import StudyError

_NAME = "synthetic-field"


class WeatherField(Source):
    open_names = True

    size: Annotated[StrictInt, Field(ge=2, le=MOST_STATIONS)] = 30
    steps: Annotated[StrictInt, Field(ge=1)] = 24
    neighbours: Annotated[StrictInt, Field(ge=1, le=100)] = 5
    seed: Annotated[StrictInt, Field(ge=0)] = 0

    def load(self) -> Dataset:
        """A slope, a daily cycle, passing waves, and for each sensor an offset and a little noise."""
        if self.size * self.steps > MOST_CELLS:
            raise StudyError(f"A field has at most {MOST_CELLS:,} cells. Lower data.size or data.steps.")
        draws = Draws(self.seed, _NAME, 0)
        north, east = draws.uniforms("north", self.size), draws.uniforms("east", self.size)
        offsets = draws.normals("offsets", self.size)
        waves = [(*draws.normals(f"wave/{one}", 3), draws.uniform(f"phase/{one}")) for one in range(4)]

        def weather(step: int, y: float, x: float) -> float:
            passing = sum(
                sin(4 * (a * x + b * y) + 0.3 * speed * step + 2 * pi * phase) for a, b, speed, phase in waves
            )
            return 18 - 6 * y + 3 * sin(2 * pi * (step / 24 + x / 12)) + passing

        series: list[list[float | None]] = []
        for step in range(self.steps):
            sensors = zip(north, east, offsets, draws.normals(f"noise/{step}", self.size), strict=True)
            exact = [weather(step, y, x) + 0.5 * offset + 0.1 * noise for y, x, offset, noise in sensors]
            series.append([round(value, 1) for value in exact])
        places: dict[str, list[Attribute]] = {
            "latitude": [round(40 + 8 * y, 4) for y in north],
            "longitude": [round(12 * x, 4) for x in east],
        }
        ties, weights = nearest_neighbours(places["latitude"], places["longitude"], self.neighbours)
        nodes = [f"sensor-{number}" for number in range(1, self.size + 1)]
        world = World(_NAME, nodes, places, ties, info={"weights": weights, "quantity": "air temperature"})
        return Dataset([world], {_NAME: Truth(series=series)}, synthetic=True)
