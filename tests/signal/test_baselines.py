import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simengine as se
from simengine.scenarios.signal.covariance import kriging_weights
from simengine.scenarios.signal.kriging import _cut
from simengine.scenarios.signal.network import network_of
from simengine.scenarios.signal.predictors import BASELINES, Baseline, FilterSettings
from tests.signal.support import field

CHOSEN = FilterSettings()


def hide(series, fresh, seed=0):
    truth = np.array(series)
    draws = np.random.default_rng(seed).random(truth.shape)
    return truth, np.where((draws if fresh else draws[0]) < 0.3, np.nan, truth)


def mse(name, world, truth, readings):
    return ((Baseline(name, world, CHOSEN).run(readings) - truth)[np.isnan(readings)] ** 2).mean()


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("fresh", [False, True])
def test_no_estimate_depends_on_a_later_reading(name, fresh):
    world, series = field(20, 30)
    _, readings = hide(series, fresh)
    before = Baseline(name, world, CHOSEN).run(readings)
    readings[17:] *= -3
    after = Baseline(name, world, CHOSEN).run(readings)
    assert (before[:17] == after[:17]).all() and (before[17] != after[17]).any()


@pytest.mark.parametrize(("name", "shape"), [("glms", lambda error: error), ("gsign", np.sign)])
def test_filters_follow_their_formula(name, shape):
    world, series = field(20, 10)
    _, readings = hide(series, fresh=True)
    weights = np.zeros((20, 20))
    for (one, other), weight in zip(world.ties, world.info["weights"], strict=True):
        weights[one, other] = weights[other, one] = weight
    lowest = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)[1][:, :4]
    estimate, baseline = np.zeros(20), Baseline(name, world, FilterSettings(4, 0.7, 0.7))
    for row in readings:
        estimate = estimate + 0.7 * lowest @ lowest.T @ np.nan_to_num(shape(row - estimate))
        assert baseline.step(row) == pytest.approx(estimate)


def test_the_simple_baselines_by_hand():
    world = se.World("w", "ABCD", ties=[(0, 1), (1, 2)])
    readings = [[1, None, 3, None], [None, 6, None, 8], [None] * 4]
    assert Baseline("neighbour_mean", world, CHOSEN).run(readings).tolist() == [
        [1, 2, 3, 2],
        [6, 6, 6, 8],
        [7] * 4,
    ]
    assert Baseline("persistence", world, CHOSEN).run(readings).tolist() == [
        [1, 2, 3, 2],
        [1, 6, 3, 8],
        [1, 6, 3, 8],
    ]


def test_kriging_weights_solve_the_ordinary_kriging_system():
    places = np.random.default_rng(0).random(7)
    covariance, seen = np.exp(-abs(places[:, None] - places)), np.array([0, 2, 3, 5, 6])
    for node, row in enumerate(kriging_weights(covariance, seen)):
        others = seen[seen != node]
        system = np.pad(covariance[others][:, others], (0, 1), constant_values=1)
        system[-1, -1] = 0
        solved = np.linalg.solve(system, [*covariance[others, node], 1])
        assert row[seen != node] == pytest.approx(solved[:-1], abs=1e-4)
        assert row.sum() == pytest.approx(1)


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(("size", "steps"), [(60, 40), (500, 6)])
def test_kriging_beats_the_simple_baselines(fresh, size, steps):
    world, series = field(size, steps)
    found = {name: mse(name, world, *hide(series, fresh)) for name in BASELINES[:3]}
    assert found["kriging"] < 0.95 * min(found["neighbour_mean"], found["persistence"])


@pytest.mark.parametrize("fresh", [False, True])
def test_kriging_does_not_depend_on_the_unit(fresh):
    world, series = field(30, 30)
    _, readings = hide(series, fresh)
    plain = Baseline("kriging", world, CHOSEN).run(readings)
    for factor, shift in ((1e-6, 0), (1.8, 1000)):
        other = Baseline("kriging", world, CHOSEN).run(readings * factor + shift)
        assert (other - shift) / factor == pytest.approx(plain, abs=1e-3)


def test_a_hub_needs_few_tiles():
    star = se.World("w", list(map(str, range(2000))), ties=[(0, spoke) for spoke in range(1, 2000)])
    tiles = _cut(network_of(star))
    assert len(tiles) < 10
    assert sorted(node for nodes, own in tiles for node in nodes[own]) == list(range(2000))


@settings(max_examples=120)
@given(st.data())
def test_any_small_signal_gets_finite_estimates(data):
    size = data.draw(st.integers(2, 7))
    node = st.integers(0, size - 1)
    ties = {(0, 1), *data.draw(st.lists(st.tuples(node, node).filter(lambda tie: tie[0] < tie[1])))}
    column = st.lists(st.sampled_from([0.0, 1.0, 45.0]), min_size=size, max_size=size)
    places = {name: data.draw(column) for name in ("latitude", "longitude", "elevation")}
    world = se.World("w", list(map(str, range(size))), data.draw(st.sampled_from([{}, places])), sorted(ties))
    cell = st.sampled_from([None, None, 0.0, 0.1, 0.1, -3.0, 1e9])
    readings = data.draw(st.lists(st.lists(cell, min_size=size, max_size=size), min_size=1, max_size=12))
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        for name in BASELINES:
            assert np.isfinite(Baseline(name, world, CHOSEN).run(readings)).all(), name
