"""NOAA's hourly wind normals. Reference figures are means over masks, which differ by about 0.23."""

import csv

import numpy as np
import pytest
from sklearn.metrics.pairwise import haversine_distances

import simengine as se
from simengine.data.sources.signal import SignalSource
from simengine.scenarios.signal.errors import Cells
from simengine.scenarios.signal.params import Sensors, SignalParams
from simengine.scenarios.signal.predictors import Baseline, FilterSettings
from simengine.testing import FakeServer
from tests.helpers import ROOT
from tests.signal.support import neighbour_mean, scores


@pytest.fixture(scope="module")
def wind(real_data):
    path = real_data / "wind" / "noaa_hourly_wind.csv"
    dataset = SignalSource(source="signal", path=path, value="HLY-WIND-AVGSPD").load()
    return dataset.worlds[0], dataset.truths["signal"].series


def mean_mse(wind, name, masks, settings=(), mask="fixed"):
    world, series = wind
    found = {}
    for replicate in range(masks):
        sensors = Sensors(world.nodes, SignalParams(mask=mask), se.Draws(0, world.name, replicate))
        cells = Cells(series, [sensors.read(step, row) for step, row in enumerate(series)])
        estimates = Baseline(name, world, FilterSettings(*settings)).run(cells.readings)
        for score in cells.scores(name, estimates, filtered=True):
            found.setdefault((score.metric, score.subset), []).append(score.value)
    return np.mean(found["mse", "all"]), np.mean(found["mse", "filtered"])


def test_the_graph_follows_the_authors_rule(wind):
    world, series = wind
    distances = haversine_distances(
        np.radians([world.attributes[one] for one in ("latitude", "longitude")]).T
    )
    nearest = np.argsort(distances)[:, 1:8].tolist()
    ties = sorted({tuple(sorted((node, other))) for node, others in enumerate(nearest) for other in others})
    assert world.ties == ties and (len(world), len(series)) == (197, 95)
    assert world.info["weights"] == pytest.approx(
        [np.exp(-distances[tie] / distances.mean()) for tie in ties]
    )


def test_the_graph_is_the_authors_but_for_stations_that_moved(wind, real_data):
    """Their weights imply other coordinates than the export's for many stations, by up to 18 km."""
    world, _ = wind
    with (real_data / "wind" / "reference_graph.csv").open() as file:
        theirs = {
            frozenset((one["source"], one["target"])): float(one["weight"]) for one in csv.DictReader(file)
        }
    ends = [frozenset(world.nodes[node] for node in tie) for tie in world.ties]
    ours = dict(zip(ends, world.info["weights"], strict=True))
    gaps = [abs(ours[tie] - theirs[tie]) for tie in ours.keys() & theirs.keys()]
    assert (len(gaps), len(theirs), len(ours)) == (817, 818, 819)
    assert max(gaps) < 0.01 and np.median(gaps) < 1e-4


@pytest.mark.parametrize("settings", [(10, 1.5, 2.5), ()])
@pytest.mark.parametrize(("name", "reference"), [("glms", (1.09, 3.43)), ("gsign", (1.32, 4.24))])
def test_the_filters_agree_with_the_reference(wind, name, reference, settings):
    assert mean_mse(wind, name, 12, settings) == pytest.approx(reference, abs=0.23)


def test_kriging_is_well_ahead(wind):
    assert mean_mse(wind, "kriging", 40)[0] <= 0.9 * mean_mse(wind, "neighbour_mean", 40)[0]
    assert mean_mse(wind, "kriging", 2, mask="fresh")[0] <= 0.07


def test_the_papers_study_runs(real_data, log):
    with FakeServer(neighbour_mean, keep=False) as server:
        changes = {
            "data.path": real_data / "wind" / "noaa_hourly_wind.csv",
            "replicates": 1,
            "model": server.model(),
        }
        assert se.run(ROOT / "scenarios" / "wind.toml", log=log, set=changes, yes=True).complete
    assert server.count == 59 * 95
    assert scores(log)["model"] == pytest.approx(scores(log)["neighbour_mean"], rel=1e-5)
