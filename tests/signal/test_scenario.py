import asyncio
import csv
import json
from random import Random

import numpy as np
import pytest

import simengine as se
from simengine.analysis.signal import signal_errors
from simengine.scenarios.signal.params import Sensors, SignalParams
from simengine.scenarios.signal.prompts import number_text
from tests.helpers import rows
from tests.signal.support import (
    estimates,
    every_number,
    field,
    field_study,
    file_study,
    neighbour_mean,
    prompts,
    scores,
)

EVERYTHING = {"history": 3, "neighbour_estimates": True, "distances": True, "hint": "kriging", "noise": 0.2}


def counts(results):
    (ending,) = results.run_results.values()
    return ending.counts


def masks(steps=40, replicate=0, size=50, **params):
    sensors = Sensors(
        [str(node) for node in range(size)], SignalParams(**params), se.Draws(0, "w", replicate)
    )
    return np.array([sensors.read(step, [0.0] * size) for step in range(steps)], dtype=float)


def test_masks():
    fixed, fresh = np.isnan(masks()), np.isnan(masks(mask="fresh"))
    assert (fixed == fixed[0]).all() and (fixed.sum(axis=1) == 15).all()
    assert (fixed != np.isnan(masks(replicate=1))).any()
    assert (fresh.sum(axis=1) == 15).all() and len(np.unique(fresh, axis=0)) == 40
    assert np.isnan(masks(warm_start=3)).any(axis=1).tolist() == [False] * 3 + [True] * 37
    blocks = np.isnan(masks(400, mask="blocks", outage=5))
    assert blocks.mean() == pytest.approx(0.3, abs=0.03)
    for column in blocks.T:
        assert not (np.diff(np.flatnonzero(np.diff(column))) % 5).any()


def test_noise_has_the_size_asked_for():
    noisy = masks(missing=0, noise=0.5)
    assert (noisy.mean(), noisy.std()) == pytest.approx((0, 0.5), abs=0.03)


@pytest.mark.parametrize(
    ("value", "words"),
    [(7.0, "7"), (-0.0, "0"), (1 / 3, "0.333333"), (12345678.4, "12345678"), (2e-9, "2e-09")],
)
def test_numbers_in_prompts(value, words):
    assert number_text(value, 6) == words


@pytest.mark.parametrize(
    "params", [{}, {"mask": "fresh", "missing": 0.8}, {"mask": "blocks", "noise": 0.3, "nodes_per_call": 3}]
)
def test_a_model_that_gives_the_neighbour_mean_scores_as_that_baseline(log, params):
    se.run(field_study(neighbour_mean, **params) | {"replicates": 2}, log=log)
    for subset in ("all", "missing"):
        found = scores(log, subset=subset)
        assert set(found) == {"model", "kriging", "neighbour_mean", "persistence", "glms", "gsign"}
        assert found["model"] == pytest.approx(found["neighbour_mean"], rel=1e-5)
    assert set(scores(log, subset="filtered")) == {"glms", "gsign"}
    assert se.replay(log).differences == {}


def test_scores_follow_from_the_estimates_view(log):
    se.run(field_study(every_number, mask="fresh"), log=log)
    world, series = field(12, 6)
    errors = {key: value - series[key[0]][world.nodes.index(key[1])] for key, value in estimates(log).items()}
    squares = np.square(list(errors.values()))
    assert scores(log)["model"] == pytest.approx(squares.sum() / 72)
    assert scores(log, subset="missing")["model"] == pytest.approx(squares.mean())
    assert scores(log, "mae", "missing")["model"] == pytest.approx(np.sqrt(squares).mean())
    (detail,) = json.loads(json.dumps(signal_errors(log), allow_nan=False))
    third = np.mean([error**2 for (step, _), error in errors.items() if step == 3])
    assert [scores(log, subset="step:3")["model"], detail["by_step"]["model"][3]] == pytest.approx(
        [third] * 2
    )
    worst = detail["traces"][-1]["node"]
    own = np.mean([error**2 for (_, node), error in errors.items() if node == worst])
    assert scores(log, subset=f"node:{worst}")["model"] == pytest.approx(own)
    assert max(filter(None, detail["by_node"]["model"])) == pytest.approx(own)


def test_what_an_agent_is_shown(tmp_path, log):
    (tmp_path / "wide.csv").write_text("time,A,B,C\n0,,,\n1,1.5,,3\n2,,2.5,\n3,,,4\n4,,,\n")
    (tmp_path / "edges.csv").write_text("source,target\nA,B\nB,C\n")
    data = {"source": "signal", "path": tmp_path / "wide.csv", "edges": tmp_path / "edges.csv"}
    se.run(field_study(lambda request: {"value": 9}, missing=0, history=2) | {"data": data}, log=log)
    shown = {turn: json.loads(text) for turn, text in rows(log, "SELECT turn, messages FROM calls")}
    assert all(len(messages) == 2 and messages[0] == shown["1/B"][0] for messages in shown.values())
    said = {turn: messages[1]["content"] for turn, messages in shown.items()}
    assert said["1/B"] in ("Previous: none\nNeighbours now: 1.5, 3", "Previous: none\nNeighbours now: 3, 1.5")
    assert said["2/A"] == "Previous: 1.5\nNeighbours now: 2.5"
    assert said["3/A"] == "Previous: 1.5, 9\nNeighbours now: none\nLatest mean of all sensors: 4"
    assert said["4/B"] == "Previous: 2.5, 9\nNeighbours now: none\nLatest mean of all sensors: 4"
    assert 0 not in prompts(log)
    assert scores(log) == {}


@pytest.mark.parametrize("mask", ["fixed", "fresh", "blocks"])
def test_hidden_and_future_readings_reach_no_prompt(tmp_path, mask):
    world, series = field()

    def play(name, values):
        study = file_study(tmp_path / "data.csv", world, values, mask=mask, **EVERYTHING)
        se.run(study, log=tmp_path / name, score=False)
        return prompts(tmp_path / name)

    before = play("before", series)
    hidden = estimates(tmp_path / "before")
    changed = [
        [
            value + 1000.123 * (step >= 5 or (step, node) in hidden)
            for node, value in zip(world.nodes, row, strict=True)
        ]
        for step, row in enumerate(series)
    ]
    after = play("after", changed)
    assert [before[step] == after[step] for step in range(8)] == [True] * 5 + [False] * 3
    traces = [signal_errors(tmp_path / name, traces=12)[0]["traces"] for name in ("before", "after")]
    early = [
        {(one["node"], name): values[:5] for one in listed for name, values in one["estimates"].items()}
        for listed in traces
    ]
    assert early[0] == early[1] != {}
    assert "sensor-" not in "".join(text for step in before.values() for text in step.values())


@pytest.mark.parametrize("size", [1, 3])
def test_neither_a_barrier_nor_the_order_of_replies_changes_the_outcome(tmp_path, size):
    random, steps = Random(0), []

    async def slow(request):
        steps.append(int(request.turn.split("/")[-2]) if "/" in request.turn else 0)
        await asyncio.sleep(0.15 if len(steps) == 2 else random.random() / 500)
        return every_number(request)

    found = []
    for barrier in (False, True):
        steps.clear()
        study = field_study(slow, 40, mask="fresh", barrier=barrier, nodes_per_call=size, **EVERYTHING)
        se.run(study, log=tmp_path / f"{barrier}", score=False)
        found.append(estimates(tmp_path / f"{barrier}"))
    assert steps == sorted(steps)
    assert found[0] == found[1] and len(found[0]) == 72


def test_a_slow_node_holds_up_no_other(log):
    asked, others_done = [], asyncio.Event()

    async def model(request):
        asked.append(request.turn)
        if len(asked) == 2:
            await asyncio.wait_for(others_done.wait(), 30)
        elif len(asked) == 3 * 6 + 1:
            others_done.set()
        return {"value": 1}

    assert se.run(field_study(model), log=log, score=False).complete


def test_a_run_longer_than_the_window_still_sees_its_past(log):
    def counting(request):
        previous = request.messages[1]["content"].split()[1]
        return {"value": 0 if previous == "none" else int(previous) + 1}

    se.run(field_study(counting, size=4, steps=300), log=log, score=False)
    assert [(step, value) for (step, _), value in sorted(estimates(log).items())] == [
        (n, n) for n in range(300)
    ]


@pytest.mark.parametrize(
    "bad",
    [
        '{"value": NaN}',
        '{"value": Infinity}',
        '{"value": 1e999}',
        '{"value": 1e200}',
        '{"value": "seven"}',
        "NaN",
    ],
)
def test_a_bad_answer_is_repaired_and_then_falls_back_on_the_nodes_own_mean(log, bad):
    def model(request):
        step = int(request.turn.partition("/")[0]) if "/" in request.turn else 0
        return bad if step == 3 or (step == 1 and not request.attempt) else {"value": step * step}

    results = se.run(field_study(model, size=4) | {"max_failed_share": 0.2}, log=log, score=False)
    assert [value for _, value in sorted(estimates(log).items())] == pytest.approx([0, 1, 4, 5 / 3, 16, 25])
    assert counts(results) == {"fallback_own_mean": 1} and results.complete
    assert results.tally.calls_made == 6 + 1 + 2


def test_with_no_earlier_estimate_the_fallback_is_the_neighbour_mean(tmp_path, log):
    results = se.run(field_study(lambda request: "no idea", steps=1), log=log)
    se.run(field_study(neighbour_mean, steps=1), log=tmp_path / "mean")
    assert estimates(log) == pytest.approx(estimates(tmp_path / "mean"))
    assert counts(results) == {"fallback_neighbour_mean": 4}
    assert rows(log, "SELECT status FROM runs") == [("failed",)]


def test_only_the_nodes_that_did_not_come_back_are_asked_again(tmp_path, log):
    sizes = []

    def forgetful(request):
        answers = neighbour_mean(request)
        sizes.append(len(request.schema.json["required"]))
        if len(answers) == 6:
            del answers["2"]
            answers |= {"4": float("nan"), "5": "windy", "77": 1.0}
        elif len(answers) == 3:
            answers["1"] = True
        return json.dumps(answers)

    results = se.run(field_study(forgetful, size=20, steps=2, nodes_per_call=10), log=log, score=False)
    se.run(field_study(neighbour_mean, size=20, steps=2), log=tmp_path / "single", score=False)
    assert sizes == [6, 3, 1] * 2
    assert estimates(log) == estimates(tmp_path / "single")
    assert counts(results) == {"nodes_asked_again": 6}


def test_one_lost_node_in_a_large_group_does_not_fail_the_run(log):
    def model(request):
        return {key: 1.0 for key in request.schema.json["required"][1:]}

    results = se.run(field_study(model, size=50, steps=2, nodes_per_call=15), log=log, score=False)
    assert results.complete and counts(results) == {"fallback_neighbour_mean": 1, "fallback_own_mean": 1}


def test_empty_cells_reach_a_file_and_no_score(tmp_path, log, capsys):
    world, series = field()
    series[2][0] = series[5][3] = None
    world = se.World("w", ["=cmd()", *world.nodes[1:]], world.attributes)
    se.run(file_study(tmp_path / "data.csv", world, series), log=log)
    assert str(tmp_path / "log.filled.csv") in capsys.readouterr().err
    with (tmp_path / "log.filled.csv").open(encoding="utf-8-sig") as file:
        filled = list(csv.DictReader(file))
    found = estimates(log)
    assert [(one["time"], one["node"], float(one["value"])) for one in filled] == [
        ("2", "'=cmd()", found.pop((2, "=cmd()"))),
        ("5", "sensor-4", found.pop((5, "sensor-4"))),
    ]
    squares = [(value - series[step][world.nodes.index(node)]) ** 2 for (step, node), value in found.items()]
    assert scores(log)["model"] == pytest.approx(sum(squares) / (96 - 2))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"params.missing": 30}, "params.missing"),
        ({"params.warm_start": 6}, "none of the 6 steps"),
        ({"params.frequencies": 13}, "12 nodes"),
        ({"params.history": 0, "params.neighbour_estimates": True}, "params.history"),
        ({"data": {"source": "synthetic"}}, "needs readings"),
    ],
)
def test_studies_that_cannot_run(log, change, words):
    with pytest.raises(se.StudyError, match=words):
        se.run(field_study(every_number), log=log, set=change)
