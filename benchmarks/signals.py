"""The signal scenario's figures: python -m benchmarks signals [accuracy] [barrier] [experiment] [scale]

All but `scale` need NOAA's wind export, under $SIMENGINE_DATA/wind. It exits non-zero if a target is missed.
"""

import os
import re
import sys
import time
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

import simengine as se
from simengine.data.sources.field import WeatherField
from simengine.data.sources.signal import SignalSource
from simengine.scenarios.signal.errors import Cells
from simengine.scenarios.signal.params import Sensors, SignalParams
from simengine.scenarios.signal.predictors import BASELINES, FILTERS, Baseline, FilterSettings
from simengine.testing import FakeServer

STUDY = Path(__file__).parents[1] / "scenarios" / "wind.toml"
WIND = Path(os.environ.get("SIMENGINE_DATA", ""), "wind", "noaa_hourly_wind.csv").resolve()
CHOSEN, GIVEN = FilterSettings(), FilterSettings(10, 1.5, 2.5)


def neighbour_mean(chat):
    heard = re.search(r"^Neighbours now: (.*)$", chat.text, re.MULTILINE)[1]
    heard = re.search(r"all sensors: (\S+)", chat.text)[1] if heard == "none" else heard
    return {"value": fmean(map(float, heard.split(", ")))}


def baseline_errors(world, series, masks, predictors, **params):
    """Mean MSE by (name, settings), over all cells and with observed cells filtered."""
    found = {one: [] for one in predictors}
    for replicate in range(masks):
        sensors = Sensors(world.nodes, SignalParams(**params), se.Draws(0, world.name, replicate))
        cells = Cells(series, [sensors.read(step, row) for step, row in enumerate(series)])
        for name, settings in predictors:
            scores = cells.scores(name, Baseline(name, world, settings).run(cells.readings), filtered=True)
            mse = {score.subset: score.value for score in scores if score.metric == "mse"}
            found[name, settings].append((mse["all"], mse["filtered"]))
    print(f"{masks} masks, {params}")
    for (name, settings), values in found.items():
        (kept, filtered), spread = np.mean(values, axis=0), np.std(values, axis=0)[0]
        both = f", filtered {filtered:.3f}, {'chosen' if settings == CHOSEN else 'given'} settings"
        print(f"  {name}: {kept:.3f} (sd {spread:.3f}){both * (name in FILTERS)}", flush=True)
    return {name: np.mean(values, axis=0)[0] for (name, _), values in found.items()}


def accuracy():
    dataset = SignalSource(source="signal", path=WIND, value="HLY-WIND-AVGSPD").load()
    world, series = dataset.worlds[0], dataset.truths["signal"].series
    chosen = [(name, CHOSEN) for name in BASELINES]
    fixed = baseline_errors(world, series, 200, chosen + [(name, GIVEN) for name in FILTERS], mask="fixed")
    fresh = baseline_errors(world, series, 200, chosen[:3], mask="fresh")
    baseline_errors(world, series, 20, chosen[:3], mask="blocks")
    baseline_errors(world, series, 20, chosen[:3], warm_start=1)
    print("Without elevations:")
    flat = {name: world.attributes[name] for name in ("latitude", "longitude")}
    baseline_errors(
        se.World(world.name, world.nodes, flat, world.ties, info=world.info), series, 200, chosen[:1]
    )
    ratio = fixed["kriging"] / fixed["neighbour_mean"]
    print(f"kriging / neighbour mean: {ratio:.3f} (target 0.9); fresh: {fresh['kriging']:.3f} (target 0.07)")
    return ratio <= 0.9 and fresh["kriging"] <= 0.07


def timed(study, changes, score):
    with TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        results = se.run(study, log=Path(folder, "log.duckdb"), set=changes, score=score, yes=True)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  {results.tally.calls_made:,} calls in {wall:.1f} s, {cpu:.1f} CPU-s", flush=True)
    return results, wall


def barrier():
    """Log-normal latency with a median of 0.2 s and sigma 0.5, at concurrency 64."""
    walls, outcomes = [], set()
    for held in (True, False):
        random = Random(0)
        with FakeServer(
            neighbour_mean, delay=lambda r=random: 0.2 * r.lognormvariate(0, 0.5), keep=False
        ) as server:
            changes = {"data.path": WIND, "replicates": 1, "model": server.model(concurrency=64)}
            results, wall = timed(STUDY, changes | {"params.barrier": held}, score=False)
        walls.append(wall)
        outcomes |= {(ending.status, ending.digest) for ending in results.run_results.values()}
    print(
        f"{walls[0] / walls[1]:.2f} times as fast as a barrier (target 2); same outcome: {len(outcomes) == 1}"
    )
    return walls[0] >= 2 * walls[1] and len(outcomes) == 1


def experiment():
    with FakeServer(neighbour_mean, keep=False) as server:
        results, _ = timed(STUDY, {"data.path": WIND, "model": server.model()}, score=True)
    scores = [
        one
        for run in results.run_scores.values()
        for one in run
        if (one.metric, one.subset) == ("mse", "all")
    ]
    fake, plain = (
        fmean(one.value for one in scores if one.predictor == by) for by in ("model", "neighbour_mean")
    )
    print(f"MSE of a fake model that gives the neighbour mean: {fake:.6f}; of that baseline: {plain:.6f}")
    return results.complete and abs(fake - plain) < 1e-5


def scale():
    """Four times the nodes, or the steps, may cost at most eight times the time."""
    met = True
    for shapes in (((500, 24), (2000, 24)), ((30, 1000), (30, 4000))):
        walls = []
        for size, steps in shapes:
            print(f"{size} nodes, {steps} steps, a fresh mask each step, with all baselines")
            data = WeatherField(source="field", size=size, steps=steps)
            study = {"scenario": "signal", "data": data, "model": {"name": lambda request: {"value": 1}}}
            walls.append(timed(study, {"params.mask": "fresh"}, score=True)[1])
        met &= walls[1] <= 8 * walls[0]
    return met


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, barrier, experiment, scale)}
    chosen = sys.argv[1:] or (list(parts) if WIND.exists() else ["scale"])
    sys.exit(not all([parts[name]() for name in chosen]))
