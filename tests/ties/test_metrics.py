"""Every metric against a slow, plain way to work it out."""

from itertools import combinations, permutations
from statistics import fmean

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from simengine.scenarios.ties.scorer import Scorer
from simengine.scenarios.ties.scores import choice_rates, position_effect

SIZE = 9
namings = st.lists(st.tuples(*[st.integers(0, SIZE - 1)] * 2), max_size=40)
labels = st.lists(st.sampled_from(["a", "b", "c", None]), min_size=SIZE, max_size=SIZE)


def shape(size, ties, real=None, **more):
    scorer = Scorer(size, real, **more)
    return {one.metric: one.value for one in scorer.structure(scorer.codes(ties), "model")}


def graph_of(size, ties):
    graph = nx.empty_graph(size)
    graph.add_edges_from(tie for tie in ties if tie[0] != tie[1])
    return graph


def assert_like_networkx(size, ties):
    found, graph = shape(size, ties), graph_of(size, ties)
    largest = graph.subgraph(max(nx.connected_components(graph), key=len)).copy()
    assert found["density"] == pytest.approx(nx.density(graph))
    assert found["clustering"] == pytest.approx(nx.average_clustering(graph))
    assert found["largest_component"] == len(largest) / size
    if len(largest) > 1:
        assert found["path_length"] == pytest.approx(nx.average_shortest_path_length(largest))
        assert found["diameter"] == nx.diameter(largest, usebounds=True)


@given(namings)
def test_structure_of_small_networks(ties):
    assert_like_networkx(SIZE, ties)


@pytest.mark.parametrize("graph", [nx.path_graph(150), nx.gnm_random_graph(600, 900, 1), nx.star_graph(70)])
def test_structure_of_long_large_and_lopsided_networks(graph):
    assert_like_networkx(len(graph), list(graph.edges))


def test_modularity_is_as_good_as_networkx_finds():
    graphs = [nx.planted_partition_graph(5, 20, 0.25, 0.03, seed) for seed in range(6)]
    ours = fmean(shape(100, list(graph.edges))["modularity"] for graph in graphs)
    theirs = fmean(
        nx.community.modularity(one, nx.community.louvain_communities(one, seed=0)) for one in graphs
    )
    assert ours == pytest.approx(theirs, abs=0.01)
    assert shape(12, list(nx.caveman_graph(3, 4).edges))["modularity"] == pytest.approx(2 / 3)


@given(namings, namings)
@pytest.mark.filterwarnings("ignore:ks_2samp")
def test_degree_distance(ties, real):
    degrees = [[degree for _, degree in graph_of(SIZE, one).degree] for one in (ties, real)]
    assert shape(SIZE, ties, real)["degree_distance"] == pytest.approx(ks_2samp(*degrees).statistic)


@given(namings, namings, labels, st.sampled_from(["either", "both", "directed"]), st.booleans())
def test_tie_scores_under_each_rule(ties, real, homes, rule, directed):
    def under_rule(listed):
        if rule == "directed":
            return {pair for pair in permutations(range(SIZE), 2) if pair in listed}
        test = any if rule == "either" else all
        return {pair for pair in combinations(range(SIZE), 2) if test([pair in listed, pair[::-1] in listed])}

    scorer = Scorer(SIZE, real, rule=rule, directed=directed, households=homes)
    found = [*scorer.accuracy(scorer.codes(ties), "model"), *scorer.random(scorer.codes(ties), 0)]
    found = {(one.predictor, one.metric, one.subset): one.value for one in found}
    everyone = under_rule(list(permutations(range(SIZE), 2)))
    apart = {(a, b) for a, b in everyone if homes[a] is None or homes[a] != homes[b]}
    for subset, pairs in {"all": everyone, "different_households": apart}.items():
        made = under_rule(ties) & pairs
        true = under_rule(real if directed else real + [tie[::-1] for tie in real]) & pairs
        if made and true:
            assert found["model", "precision", subset] == pytest.approx(len(made & true) / len(made))
            assert found["model", "recall", subset] == pytest.approx(len(made & true) / len(true))
            assert found["model", "f1", subset] == pytest.approx(
                2 * len(made & true) / (len(made) + len(true))
            )
            assert found["random", "precision", subset] == pytest.approx(len(true) / len(pairs))
    assert found["random", "ties", "all"] == len(set(map(frozenset, under_rule(ties))))


def test_a_full_random_network_has_every_pair_once():
    scorer = Scorer(SIZE, None)
    found = {
        one.metric: one.value for one in scorer.random(scorer.codes(list(combinations(range(SIZE), 2))), 1)
    }
    assert found["clustering"] == found["diameter"] == 1


@given(namings, st.lists(st.sampled_from([1, 2, 5, 9.5, None]), min_size=SIZE, max_size=SIZE))
def test_homophily_leaves_out_the_unknown(ties, values):
    found = shape(SIZE, ties, attributes={"x": values})
    tied, pairs = (
        [abs(values[a] - values[b]) for a, b in listed if None not in (values[a], values[b])]
        for listed in (graph_of(SIZE, ties).edges, combinations(range(SIZE), 2))
    )
    levels = len(set(values) - {None})
    if tied and levels > 1 and 0 in pairs:
        assert found["homophily_x"] == pytest.approx(
            tied.count(0) / len(tied) / (pairs.count(0) / len(pairs))
        )
    if tied and levels > 2:
        assert found["gap_x"] == pytest.approx(fmean(tied) / fmean(pairs))


@pytest.mark.parametrize("size", [10, 12, 17, 40, 200])
def test_real_hubs_in_a_shuffled_list_are_not_position_bias(size):
    random = np.random.default_rng(size)
    found = [dict(one[:2] for one in position_effect(random.zipf(2, size).clip(0, size))) for _ in range(300)]
    assert abs(fmean(one["position_effect"] for one in found if one)) < 0.04
    assert fmean(one["position_biased"] for one in found if one) <= 0.02


def test_choice_rates_are_relative_to_the_whole_list():
    rates = {one.subset: one.value for one in choice_rates(np.repeat([4, 0], [5, 45]))}
    assert rates["first_five"] == rates["tenth_1"] == 10 and rates["tenth_10"] == 0
