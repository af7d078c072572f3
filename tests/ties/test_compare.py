import json

import networkx as nx
import pytest

import simengine as se
from tests.helpers import assert_clear_error, cli, rows
from tests.ties.support import means, spy, villages


def by_name(found):
    return {
        (one["predictor"], one["metric"], one["subset"]): one.get("mean", one.get("value"))
        for one in found["scores"]
    }


def write(path, text):
    path.write_text(text)
    return path


def edges(path, ties):
    return write(path, "source,target\n" + "".join(f"{one},{other}\n" for one, other in ties))


@pytest.mark.parametrize("rule", ["either", "both", "directed"])
def test_a_studys_own_network_gets_the_same_scores(log, tmp_path, rule):
    expected = means(spy(log, 20, score=True, rule=rule)[0])
    dataset = villages(1, 20)
    world, truth = dataset.worlds[0], dataset.truths["synthetic-1"]
    people = zip(world.nodes, world.attributes["caste"], truth.attributes["household"], strict=True)
    result = se.compare(
        edges(tmp_path / "made.csv", rows(log, "SELECT source, target FROM ties")),
        truth=edges(tmp_path / "real.csv", rows(log, "SELECT source, target FROM true_ties")),
        nodes=write(tmp_path / "people.csv", "id,caste,household\n" + "\n".join(map(",".join, people))),
        attributes=["caste"],
        rule=rule,
        directed=True,
    )
    found = by_name(result["networks"][0])
    shared = {key: value for key, value in found.items() if key[0] in ("model", "real")}
    assert shared == pytest.approx({key: expected[key] for key in shared})
    assert {("model", "f1", "different_households"), ("real", "homophily_caste", "all")} <= shared.keys()
    assert ("boosted_trees", "f1", "all") in found


def test_graphs_without_a_truth_and_groups_by_name():
    graphs = {"gpt-4_1": nx.path_graph(4), "gpt-4_2": nx.complete_graph(4), "gpt-5": nx.empty_graph(4)}
    groups = se.compare(graphs)["groups"]
    assert [(one["group"], one["networks"]) for one in groups] == [("gpt-4", 2), ("gpt-5", 1)]
    assert by_name(groups[0])["model", "density", "all"] == 0.75
    assert ("model", "f1", "all") not in by_name(groups[0])


def test_the_command_prints_and_explains(tmp_path):
    made = write(tmp_path / "made.adj", "1 2 3\n2\n3\n4\n")
    real = edges(tmp_path / "real.csv", [(1, 2), (3, 4)])
    assert ["f1", "0.500", "0.333"] in map(
        str.split, cli("compare", made, "--truth", real).stdout.splitlines()
    )
    other = edges(tmp_path / "other.csv", [(0, 1)])
    assert_clear_error(cli("compare", other, "--truth", real), "not in real.csv", "--nodes")
    with pytest.raises(se.StudyError, match="--directed"):
        se.compare(made, rule="both")
    with pytest.raises(se.StudyError, match="twice"):
        se.compare([made, made])


def test_the_table_of_chang_and_colleagues(real_data):
    folder = real_data / "llm-networks"
    done = cli("compare", *sorted(folder.glob("*.adj")), "--nodes", *folder.glob("*.json"), "--json")
    metrics = ["density", "clustering", "largest_component", "scaled_path_length", "modularity"]
    metrics += ["homophily_gender", "homophily_political affiliation"]
    published = [
        (0.037, 0.071, 0.501, 1.456, 0.763, 1.42, 1.53),
        (0.172, 0.455, 1.000, 0.587, 0.419, 1.23, 1.85),
        (0.149, 0.495, 1.000, 0.561, 0.365, 1.23, 1.68),
    ]
    for group, row in zip(json.loads(done.stdout)["groups"], published, strict=True):
        assert group["networks"] == 30
        for metric, value in zip(metrics, row, strict=True):
            assert by_name(group)["model", metric, "all"] == pytest.approx(
                value, abs=0.02 if metric == "modularity" else 0.005
            )
