import re
from statistics import fmean

from simengine.data.sources.field import WeatherField
from tests.helpers import rows


def mean_of(block):
    """What the `neighbour_mean` baseline would say, from the prompt alone."""
    heard = re.search(r"^Neighbours now: (.*)$", block, re.MULTILINE)[1]
    if heard == "none":
        return float(re.search(r"all sensors: (\S+)", block)[1])
    return fmean(map(float, heard.split(", ")))


def neighbour_mean(request):
    text = request.messages[1]["content"]
    if text.startswith("Sensor"):
        return {str(key): mean_of(block) for key, block in enumerate(text.split("\n\n"), 1)}
    return {"value": mean_of(text)}


def every_number(request):
    """Any change to a prompt changes the answer, and so the prompts that follow."""
    numbers = re.findall(r"-?\d+\.?\d*", request.messages[1]["content"])
    return dict.fromkeys(request.schema.json["properties"], round(fmean(map(float, numbers)), 4))


def field(size=12, steps=8):
    dataset = WeatherField(source="field", size=size, steps=steps).load()
    (world,) = dataset.worlds
    return world, dataset.truths[world.name].series


def field_study(model, size=12, steps=6, **params):
    data = {"source": "field", "size": size, "steps": steps}
    return {"scenario": "signal", "data": data, "model": {"name": model}, "params": params}


def file_study(path, world, series, model=every_number, **params):
    places = list(zip(world.nodes, *world.attributes.values(), strict=True))
    lines = [
        f"{node},{north},{east},{step},{'' if value is None else value}\n"
        for step, row in enumerate(series)
        for (node, north, east), value in zip(places, row, strict=True)
    ]
    path.write_text("station,latitude,longitude,time,value\n" + "".join(lines))
    data = {"source": "signal", "path": str(path), "neighbours": 3}
    return {"scenario": "signal", "data": data, "model": {"name": model, "id": "mine"}, "params": params}


def estimates(log):
    return {(step, node): value for step, node, value in rows(log, "SELECT step, node, value FROM estimates")}


def prompts(log):
    """By step, then by turn."""
    found = {}
    for turn, messages in rows(log, "SELECT turn, messages FROM calls"):
        step = int(turn.split("/")[-2]) if "/" in turn else 0
        found.setdefault(step, {})[turn] = messages
    return found


def scores(log, metric="mse", subset="all"):
    query = "SELECT predictor, avg(value) FROM scores WHERE metric = ? AND subset = ? GROUP BY ALL"
    return dict(rows(log, query, metric, subset))
