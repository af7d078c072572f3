import csv
import json
from contextlib import contextmanager

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from scipy import io

import simengine as se
from simengine.analysis.audit import measures
from simengine.cli.terminal import print_document
from simengine.observer import Observer
from tests.audit.graphs import graphs, planted, write_school
from tests.helpers import assert_clear_error, cli, village_study, write_study

QUICK = {"splits": 1, "permutations": 199}


def figures(network):
    return {key: network[key] for key in ("nodes", "ties", "homophily", "links")}


@pytest.mark.parametrize(
    ("school", "sizes", "means", "alike", "least"),
    [
        (
            "Caltech36",
            (769, 16_656, 4, 66),
            [0.00152125, 0.00127426, 0.00222328, 0.00161693, 0.0683936, 0.0551562, 0.0336841, 0.0266614],
            (["degree", "eigenvector"], 0.986),
            -0.329,
        ),
        (
            "UChicago30",
            (6591, 208_103, 16, 673),
            [
                0.000161679,
                0.00015153,
                0.000263915,
                0.000272246,
                0.0103689,
                0.00954777,
                0.00845569,
                0.00769833,
            ],
            (["pagerank", "degree"], 0.965),
            -0.208,
        ),
    ],
)
def test_reference_figures(real_data, school, sizes, means, alike, least):
    (network,) = se.audit(real_data / f"facebook100/{school}.mat", splits=0, permutations=99).networks
    assert tuple(network[key] for key in ("nodes", "ties", "components", "unspecified")) == sizes
    found = [
        network["measures"][name]["groups"][code]["mean"] for name in measures.MEASURES[:4] for code in "12"
    ]
    assert found == pytest.approx(means, rel=5e-6)
    assert network["findings"]["most_alike"] == {
        "measures": alike[0],
        "spearman": pytest.approx(alike[1], abs=5e-4),
    }
    assert network["findings"]["least_related_to_clustering"] == {
        "measure": "eigenvector",
        "spearman": pytest.approx(least, abs=5e-4),
    }


def test_reference_precision(real_data):
    table = se.audit(real_data / "facebook100/Caltech36.mat").networks[0]["links"]["table"]
    rows = {row["predictor"]: row for row in table if (row["metric"], row["k"]) == ("precision", 10)}
    for method, expected in ("adamic_adar", [0.333, 0.368, 0.317]), ("jaccard", [0.303, 0.339, 0.286]):
        assert [rows[method]["grouped"], *rows[method]["groups"].values()] == pytest.approx(
            expected, abs=0.01
        )


@settings(max_examples=30)
@given(graphs(most=7))
@pytest.mark.filterwarnings("error")
def test_any_tiny_network_gives_strict_json_and_prints(graph):
    assume(graph.edges)
    nx.set_node_attributes(graph, {node: "abc"[node % (2 + len(graph) % 2)] for node in graph}, "gender")
    result = se.audit(graph, **QUICK)
    json.dumps(result.to_json(), allow_nan=False)
    print_document(result.document(), True)
    assert sum(row["pagerank"] for row in result.node_values()) == pytest.approx(1)


def test_files_and_graphs_give_the_same_figures_in_any_order(tmp_path):
    graph = planted(60)
    nx.write_graphml(graph, tmp_path / "net.graphml")
    (tmp_path / "ties.csv").write_text(
        "from,to\n" + "".join(f"{b},{a}\n" for a, b in list(graph.edges)[::-1])
    )
    people = [f"{node},{one or ''}\n" for node, one in graph.nodes(data="gender")]
    (tmp_path / "people.csv").write_text("id,Gender\n" + "".join(people[::-1]))
    both = se.audit({"graph": graph, "file": tmp_path / "net.graphml"}, **QUICK).networks
    assert [one["name"] for one in both] == ["graph", "file"]
    options = ["--splits", 1, "--permutations", 199, "--json", "--values", tmp_path / "values.csv"]
    printed = cli("audit", tmp_path / "ties.csv", "--nodes", tmp_path / "people.csv", *options)
    (table,) = json.loads(printed.stdout)["networks"]
    assert figures(both[0]) == figures(both[1])
    assert table["links"]["table"][0]["groups"] == pytest.approx(both[0]["links"]["table"][0]["groups"])
    assert (
        table["measures"]["clustering"]["gaps"][0]["p"] == both[0]["measures"]["clustering"]["gaps"][0]["p"]
    )
    with (tmp_path / "values.csv").open(encoding="utf-8-sig") as file:
        saved = {int(row["node"]): float(row["clustering"]) for row in csv.DictReader(file)}
    assert saved == pytest.approx(nx.clustering(graph))
    with pytest.raises(se.DataError, match=r"people\.csv has no column 'age'"):
        se.audit(tmp_path / "ties.csv", nodes=tmp_path / "people.csv", group="age")
    assert_clear_error(cli("audit", tmp_path / "net.graphml", "--values", tmp_path / "ties.csv"), "exists")


def test_a_study_file_sets_schools_side_by_side(tmp_path):
    write_school(tmp_path / "Even.mat", planted(100, lift=1))
    write_school(tmp_path / "Tilted.mat", planted(100))
    study = {
        "scenario": "links",
        "seed": 4,
        "data": {"source": "facebook100", "path": "."},
        "params": {"k": [3]},
    }
    printed = cli("audit", write_study(tmp_path / "audit.toml", study), "--splits", 1).stdout
    assert "Tilted has the largest gap" in printed and "Even: no gap" in printed
    assert (
        "gender 1 is above gender 2" in printed and "precision@3" in printed and "precision@10" not in printed
    )
    assert [one["name"] for one in se.audit(tmp_path, worlds="Even", **QUICK).networks] == ["Even"]


def test_betweenness_is_sampled_and_labelled_past_the_limit(monkeypatch, capsys):
    assert se.audit(planted(), **QUICK).networks[0]["betweenness_sources"] is None
    monkeypatch.setattr(measures, "EXACT_UP_TO", 150)
    monkeypatch.setattr(measures, "SAMPLED_SOURCES", 50)
    result = se.audit(planted(), **QUICK)
    print_document(result.document(), True)
    assert result.networks[0]["betweenness_sources"] == 50
    assert "betweenness (sampled)" in capsys.readouterr().out
    assert se.audit(planted(), sources=200, **QUICK).networks[0]["betweenness_sources"] is None


def test_long_steps_report_their_progress():
    seen = {}

    class Watcher(Observer):
        @contextmanager
        def task(self, label):
            yield lambda *state: seen.update({label: state})

    se.audit({"net": planted()}, observer=Watcher(), **QUICK)
    assert list(seen.values()) == [(200, 200), (199, 199), (1, 1)]


def test_agents_who_choose_only_men_widen_the_gap(log):
    def men_only(request):
        text = "\n".join(message["content"] for message in request.messages)
        men = [
            int(line.split(".")[0]) for line in text.splitlines() if line[:1].isdigit() and "a man" in line
        ]
        return {"friends": np.random.default_rng(len(text)).permutation(men)[:12].tolist()}

    results = se.run(village_study({"name": men_only}, size=60, replicates=2), log=log, score=False)
    result = se.audit(results, **QUICK)
    assert [one["kind"] for one in result.networks] == ["real", "simulated", "simulated"]
    (degree,) = (row for row in result.widening if row["measure"] == "degree")
    assert (degree["verdict"], degree["runs"], degree["group"]) == ("wider", 2, "man")
    assert degree["p"] < degree["p_adjusted"] <= 0.05
    assert degree["real_d"] == result.networks[0]["measures"]["degree"]["gaps"][0]["cohens_d"]
    printed = cli("audit", log, "--run", result.networks[1]["run_id"][:6], "--splits", 0).stdout
    assert (
        "wider than the real ones" in printed and "not a language model" in printed and "Synthetic" in printed
    )


def test_a_run_that_made_no_ties_is_left_out_with_a_note(log):
    se.run(village_study({"name": lambda request: {"friends": []}}, size=20), log=log, score=False)
    result = se.audit(log, **QUICK)
    assert len(result.networks) == 1 and "has no ties" in result.notes[0]


def test_many_worlds_are_summarised(log, capsys):
    study = village_study({"name": "scripted"}, size=20)
    se.run(study, set={"data.worlds": [1, 2, 3, 4, 5]}, log=log, score=False)
    result = se.audit(log, **QUICK)
    print_document(result.document(), True)
    assert {(row["worlds"], row["interval_over"]) for row in result.widening} == {(5, "worlds")}
    printed = capsys.readouterr().out
    assert "--world" in printed and "of 10 networks" in printed and "agree most" in printed


def test_numpy_numbers_and_ranges_are_settings_too():
    settings = se.audit(planted(20), k=range(1, 3), seed=np.int64(3), **QUICK).settings
    assert (settings["k"], settings["seed"]) == ([1, 2], 3)


def with_gender(graph, values):
    nx.set_node_attributes(graph, dict(enumerate(values)), "gender")
    return graph


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (planted(20), {"group": "gendr"}, "no column 'gendr'.*Did you mean 'gender'"),
        (nx.path_graph(4), {}, "no node attributes"),
        (with_gender(nx.path_graph(3), ["a", "a", None]), {}, "only one group"),
        (with_gender(nx.empty_graph(2), "ab"), {}, "has no ties"),
        (with_gender(nx.path_graph(150), range(150)), {}, "limit of 100 groups"),
        (planted(20), {"between": ["a", "z"]}, "Nobody in .* has gender 'z'"),
        (planted(20), {"held_out": 25}, "held_out cannot be 25"),
        (planted(20), {"k": [0]}, "k cannot be"),
        (planted(20), {"worlds": [1]}, "applies only to"),
        ("missing.mat", {}, "There is no missing.mat"),
    ],
)
def test_bad_input_gets_a_clear_message(graph, options, message):
    with pytest.raises(se.SimengineError, match=message):
        se.audit(graph, **options)


def test_a_hub_past_the_limit_is_refused_before_any_work():
    size = 100_002
    world = se.World("star", list(map(str, range(size))), {"gender": ["a", "b"] * (size // 2)})
    with pytest.raises(se.DataError, match="Set splits to 0"):
        se.audit(se.Dataset([world], {"star": se.Truth([(0, leaf) for leaf in range(1, size)])}))


def test_damaged_and_foreign_mat_files(tmp_path):
    whole = write_school(tmp_path / "whole.mat", planted(30)).read_bytes()
    io.savemat(tmp_path / "other.mat", {"B": np.eye(3)})
    io.savemat(tmp_path / "short.mat", {"A": np.eye(3), "local_info": np.ones((2, 7))})
    for length in range(0, len(whole) - 8, 211):
        (tmp_path / "cut.mat").write_bytes(whole[:length])
        with pytest.raises(se.DataError, match=r"cut\.mat"):
            se.audit(tmp_path / "cut.mat")
    with pytest.raises(se.DataError, match="a row for each node"):
        se.audit(tmp_path / "short.mat")
    assert_clear_error(cli("audit", tmp_path / "other.mat"), "not a Facebook100 file")
