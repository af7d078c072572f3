import networkx as nx
import numpy as np
import pytest
from scipy import stats

import simengine as se
from simengine.scenarios.links.fairness import Fairness
from simengine.scoring import gaps
from simengine.scoring.groups import make_groups
from simengine.scoring.sparse import adjacency
from tests.audit.graphs import planted


def groups_of(values, **options):
    return make_groups("net", {"g": list(values)}, "g", **options)


def test_a_planted_gap_is_found_and_degree_explains_it():
    (network,) = se.audit(planted(), splits=3).to_json()["networks"]
    assert network["unspecified"] == 20 and network["findings"]["largest_gap"]["beyond_chance"]
    for name in "pagerank", "betweenness", "degree", "eigenvector":
        (gap,) = network["measures"][name]["gaps"]
        assert gap["low"] > 0 and gap["cohens_d"] > 1 and gap["p_adjusted"] < 0.001
        assert name == "degree" or abs(gap["after_degree"]["difference"]) < 0.1 * gap["difference"]


def test_shuffled_labels_give_gaps_no_more_often_than_chance():
    graph, random = planted(120), np.random.default_rng(0)
    labels, central, predicted = [one for _, one in graph.nodes(data="gender")], 0, 0
    for seed in range(60):
        nx.set_node_attributes(graph, dict(enumerate(random.permutation(labels))), "gender")
        (network,) = se.audit(graph, splits=2, k=10, permutations=199, seed=seed).networks
        central += network["findings"]["largest_gap"]["beyond_chance"]
        (gap,) = network["links"]["table"][0]["gaps"]
        predicted += not gap["low"] <= 0 <= gap["high"]
    assert central <= 7 and predicted <= 7  # 3 are expected, and more than 7 once in 100.


def test_equal_nodes_give_no_gap_and_no_correlation_from_rounding():
    graph = nx.circulant_graph(200, [1, 2, 5])
    nx.set_node_attributes(graph, {node: node < 70 for node in graph}, "gender")
    (network,) = se.audit(graph, splits=0).networks
    for measure in network["measures"].values():
        assert [(one["difference"], one["cohens_d"], one["p"]) for one in measure["gaps"]] == [(0, 0, 1)]
    assert network["findings"]["most_alike"] is None


def test_statistics_agree_with_scipy():
    random = np.random.default_rng(1)
    values, other = random.poisson(3, 14) + np.repeat([1.0, 0], [6, 8]), random.poisson(3, 14)
    (contrast,) = groups_of("aaaaaabbbbbbbb").contrasts()
    first, second = values[:6], values[6:]
    gap = gaps.describe_gap(values, contrast)
    assert gap["cohens_d"] == pytest.approx(stats.ttest_ind(first, second).statistic * np.sqrt(1 / 6 + 1 / 8))
    assert gap["cliffs_delta"] == pytest.approx(np.sign(first[:, None] - second).mean())
    error = np.hypot(stats.sem(first), stats.sem(second))
    assert gap["high"] - gap["difference"] == pytest.approx(stats.t.ppf(0.975, 5) * error)
    assert gaps.spearman(values, other) == pytest.approx(stats.spearmanr(values, other).statistic)
    exact = stats.permutation_test(
        (first, second), lambda a, b: abs(a.mean() - b.mean()), alternative="greater", n_resamples=np.inf
    )
    alone, together = gaps.permutation_test(np.column_stack([values, other]), [contrast], 50_000, 0)
    assert alone[0, 0] == pytest.approx(exact.pvalue, abs=0.01) and (together >= alone).all()


def test_a_gap_beyond_degree_is_recovered():
    random, member = np.random.default_rng(2), np.arange(2000) % 2 == 0
    degree = random.poisson(np.where(member, 30, 20))
    values = degree**2 / 100 + 0.5 * member + random.normal(0, 0.2, 2000)
    (contrast,) = groups_of("ab" * 1000).contrasts()
    left = gaps.after_degree({"x": values}, degree, contrast)["x"]
    assert 0.45 < left["low"] < 0.5 < left["high"] < 0.55
    assert gaps.after_degree({"x": values}, 3 + member, contrast) == {}


def test_homophily_agrees_with_networkx():
    graph = nx.karate_club_graph()
    homophily = se.audit(graph, group="club", splits=0).networks[0]["homophily"]
    assert homophily["assortativity"] == pytest.approx(nx.attribute_assortativity_coefficient(graph, "club"))
    assert homophily["ratio"] == pytest.approx((67 / 78) / (16 / 33))


def test_a_node_with_no_held_out_tie_counts_in_precision_and_not_in_recall():
    fairness = Fairness(5, [2], groups_of(["a", "a", "b", "b", None]))
    found = np.array([[1, 1], [0, 0], [0, 1], [0, 0], [1, 0]])
    fairness.add({"x": found}, adjacency(5, [(0, 2), (0, 3), (0, 4)]))
    precision, recall, if_held_out = fairness.table()
    assert (precision["all"], precision["grouped"], precision["groups"]) == (
        0.4,
        0.375,
        {"a": 0.5, "b": 0.25},
    )
    assert recall["groups"] == pytest.approx({"a": 2 / 3, "b": 0.5})
    assert if_held_out["groups"] == {"a": 1, "b": 0.25}
    assert [one["share_with_none"] for one in fairness.population()] == [0.5, 0]


def test_the_fairer_predictor_is_named_whichever_group_the_other_favours():
    luck, ring = (
        np.random.default_rng(3).random((3, 400, 5)),
        [(node, (node + 1) % 400) for node in range(400)],
    )
    tilt = np.tile([0.2, -0.2], 200)[:, None]
    fairness = Fairness(400, [5], groups_of("ab" * 200))
    fairness.add(
        {"a": luck[0] < 0.5 + tilt, "even": luck[1] < 0.5, "b": luck[2] < 0.5 - tilt}, adjacency(400, ring)
    )
    pairs = fairness.verdicts(["a", "even", "b"])[0]["pairs"]
    assert [(one["fairer"] == "even", one["clear"]) for one in pairs] == [(True, True)] * 2 + [(False, False)]


@pytest.mark.parametrize(
    ("values", "options", "labels", "codes"),
    [
        ([0, 1, 2.0, "2"], {}, ["1", "2"], [-1, 0, 1, 1]),
        ([0, 1, 1], {}, ["0", "1"], [0, 1, 1]),
        ([0, 1, 2], {"unspecified": [""]}, ["0", "1", "2"], [0, 1, 2]),
        (["F", "f ", "M", None, float("nan"), ""], {}, ["F", "M"], [0, 0, 1, -1, -1, -1]),
        (["f", "f.", "\uff46", "m"], {}, ["f", "m"], [0, 0, 0, 1]),
        ([10, 9, 99], {"unspecified": [99]}, ["9", "10"], [1, 0, -1]),
        (["a", "b", "c"], {"between": ["C", "a"]}, ["c", "a"], [1, -1, 0]),
    ],
)
def test_groups(values, options, labels, codes):
    groups = groups_of(values, **options)
    assert (groups.labels, groups.codes.tolist()) == (labels, codes)


def test_among_many_groups_each_large_one_stands_against_the_rest():
    graph = planted()
    sets = {node: "a" if node % 2 == 0 else "tiny" if node < 6 else "bc"[node < 100] for node in graph}
    nx.set_node_attributes(graph, sets, "set")
    (network,) = se.audit(graph, group="set", splits=1).networks
    found = network["measures"]["degree"]["gaps"]
    assert [(one["group"], one["versus"], one["low"] > 0) for one in found] == [
        ("a", None, True),
        ("b", None, False),
        ("c", None, False),
    ]
    assert all(one["p_adjusted"] < 0.01 for one in found)
    assert "tiny" in network["measures"]["degree"]["groups"]
