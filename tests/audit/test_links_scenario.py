import re
from dataclasses import replace
from hashlib import sha256

import networkx as nx
import pytest

import simengine as se
from simengine.scenarios.links import classic
from simengine.scoring.sparse import tie_list
from tests.audit.graphs import planted, write_school
from tests.helpers import ROOT, rows

GRAPH = planted(60)
IDS = list(map(str, GRAPH))
SPLIT = classic.split_ties(IDS, list(GRAPH.edges), 0.25, se.Draws(0, "School", 0))
TRAINING, HELD_OUT = map(nx.from_scipy_sparse_array, SPLIT)


@pytest.fixture
def study(tmp_path):
    data = {"source": "facebook100", "path": write_school(tmp_path / "School.mat", GRAPH)}
    return lambda model, **params: {
        "scenario": "links",
        "data": data,
        "model": {"name": model},
        "params": {"attributes": ["high_school"]} | params,
    }


def read(request):
    """The agent, its friends and its candidates, by their unique high schools."""
    text = next(one["content"] for one in request.messages if "You: " in one["content"])
    parts = re.split("Your known friends|Others:", text[text.index("You: ") :])
    (agent,), friends, candidates = (
        [int(code) - 1000 for code in re.findall(r"\d{4}", one)] for one in parts
    )
    return agent, friends, candidates


def oracle(request):
    agent, _, candidates = read(request)
    numbers = range(1, len(candidates) + 1)
    return {"ranking": sorted(numbers, key=lambda number: candidates[number - 1] not in HELD_OUT[agent])}


def scores(log, predictor):
    query = "SELECT metric || '/' || subset, value FROM scores WHERE predictor = ?"
    return dict(rows(log, query, predictor))


@pytest.mark.parametrize("friends", ["tally", "list"])
def test_agents_see_their_training_friends_and_a_shuffled_shortlist(study, log, friends):
    seen = []
    se.run(study(lambda request: seen.append(read(request)) or oracle(request), friends=friends), log=log)
    best = classic.top_candidates(SPLIT.training, IDS, se.Draws(0, "School", 0), 30)["adamic_adar"]
    assert len(seen) == 60
    for agent, shown, candidates in seen:
        assert sorted(shown) == sorted(TRAINING[agent])
        assert sorted(candidates) == sorted(best[agent])
        assert candidates not in (best[agent].tolist(), sorted(candidates))


def test_prompts_do_not_depend_on_the_held_out_ties(study, tmp_path, monkeypatch):
    def prompts(name):
        se.run(study("scripted", attributes=7), log=tmp_path / name, score=False)
        return rows(tmp_path / name, "SELECT turn, messages FROM calls ORDER BY ALL")

    before = prompts("one.duckdb")
    other = nx.compose(TRAINING, nx.Graph(list(nx.non_edges(GRAPH))[::9]))
    nx.set_node_attributes(other, dict(GRAPH.nodes(data="gender")), "gender")
    write_school(tmp_path / "School.mat", other)
    monkeypatch.setattr(classic, "split_ties", lambda *_: classic.Split(SPLIT.training, None))
    assert prompts("two.duckdb") == before


def test_reveal_moves_only_training_ties_even_if_the_world_knew_more():
    from simengine.engine.personas import Wording
    from simengine.scenarios.links import Links

    world = replace(se.World("School", IDS), ties=list(GRAPH.edges))
    scenario = Links(world, Links.Params(), se.Draws(0, "School", 0), Wording())
    assert scenario.reveal(se.Truth(list(GRAPH.edges))).ties == list(map(tuple, tie_list(SPLIT.training)))


def test_the_split_and_the_shortlist_never_drift():
    """Either would void every paid reply."""
    ring = [(node, (node + step) % 30) for node in range(30) for step in (1, 2, 3, node % 7 + 4)]
    training, _ = classic.split_ties(IDS[:30], ring, 0.25, se.Draws(1, "w", 2))
    lists = classic.top_candidates(training, IDS[:30], se.Draws(1, "w", 2), 20)
    assert (
        sha256(str([lists[one].tolist() for one in classic.METHODS]).encode()).hexdigest()[:12]
        == "e4c37de9c1fd"
    )


def test_an_oracle_reaches_the_best_that_the_shortlist_allows(study, log):
    se.run(study(oracle), log=log)
    model, best = scores(log, "model"), scores(log, "shortlist_best")
    assert {key: model[key] for key in best} == best
    assert best["precision@5/all"] > scores(log, "adamic_adar")["precision@5/all"]
    assert se.replay(log).differences == {}


def test_the_scenario_and_the_audit_share_their_split_and_table(study, log):
    se.run(study(oracle), log=log)
    (network,) = se.audit(log, splits=1, permutations=99).networks
    (alone,) = se.audit(log.with_name("School.mat"), splits=1, permutations=99).networks
    (agents,) = network["agent_links"]
    assert [row for row in agents["table"] if row["predictor"] in classic.METHODS] == alone["links"]["table"]
    for row in agents["table"]:
        stored, name = scores(log, row["predictor"]), f"{row['metric']}@{row['k']}"
        assert stored[f"{name}/gender=1"] == row["groups"]["1"]
        assert stored[f"{name}_gap/all"] == row["gaps"][0]["difference"]


def test_bad_rankings_are_repaired_counted_or_left_out_for_every_predictor(study, log):
    def careless(request):
        agent = read(request)[0]
        if agent == 0 or (agent == 1 and len(request.messages) < 3):
            return {"ranking": [31] * (1 - agent)}
        return {"ranking": [2, 2, 1]} if agent == 2 else oracle(request)

    (ending,) = se.run(study(careless), log=log).run_results.values()
    assert (ending.failed_turns, ending.counts) == (1, {"dropped_repeated": 1, "short_rankings": 1})
    assert scores(log, "model")["agents/all"] == 59
    chance = [HELD_OUT.degree[node] / (59 - TRAINING.degree[node]) for node in range(1, 60)]
    assert scores(log, "random")["precision@10/all"] == pytest.approx(sum(chance) / 59)
    assert any("1 short ranking" in note for note in se.audit(log, splits=0, permutations=99).notes)


def test_rival_models_are_also_scored_on_the_agents_that_both_answered(study, log):
    def picky(request):
        return {"ranking": []} if read(request)[0] in (0, 2, 4) else oracle(request)

    se.run(study(oracle) | {"model": [{"name": oracle}, {"name": picky}]}, log=log)
    query = "SELECT value FROM scores WHERE predictor = 'model' AND metric = 'precision@10' AND subset = ?"
    assert len(set(rows(log, query, "all"))) == 2
    first, second = rows(log, query, "answered")
    assert first == second


def test_a_taste_for_the_first_line_is_measured(study, log):
    se.run(study(lambda request: {"ranking": list(range(1, 21))}, agents=10), log=log)
    assert scores(log, "model")["shortlist_position/all"] == pytest.approx(0.5 / 30)
    assert rows(log, "SELECT count(*) FROM calls") == [(10,)]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"group": "sex"}, "no column 'sex'"),
        ({"group": "dorm"}, "only one group"),
        ({"shortlist": 5}, "cannot fill"),
    ],
)
def test_bad_params_stop_before_any_call(study, log, params, message):
    with pytest.raises(se.SimengineError, match=message):
        se.run(study(oracle, **params), log=log)
    assert not log.exists()


def test_all_of_caltech_against_the_fake_server(real_data, server, log):
    changes = {
        "data.path": real_data / "facebook100/Caltech36.mat",
        "model": server.model(),
        "params.agents": None,
    }
    assert se.run(ROOT / "scenarios/links.toml", set=changes, log=log).complete
    assert server.count == 769
    chance = scores(log, "shortlist_random")["precision@5/all"]
    assert scores(log, "model")["precision@5/all"] == pytest.approx(chance, abs=0.02)
