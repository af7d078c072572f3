import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simengine as se
from simengine.data.sources.facebook100 import Facebook100
from simengine.scenarios.links import classic
from simengine.scoring import brandes, centrality
from simengine.scoring import sparse as blocks
from simengine.scoring.brandes import betweenness
from tests.audit.graphs import graphs, matrix

DRAWS = se.Draws(0, "", 0)
# networkx stops its power iterations early by default, up to 4e-5 short of the answer.
MEASURES = {
    centrality.pagerank: lambda graph: nx.pagerank(graph, tol=1e-13, max_iter=1000),
    centrality.eigenvector: lambda graph: nx.eigenvector_centrality(graph, tol=1e-13, max_iter=100_000),
    centrality.degree_centrality: nx.degree_centrality,
    centrality.clustering: nx.clustering,
    betweenness: nx.betweenness_centrality,
}
SCORES = {
    "adamic_adar": nx.adamic_adar_index,
    "jaccard": nx.jaccard_coefficient,
    "resource_allocation": nx.resource_allocation_index,
    "preferential_attachment": nx.preferential_attachment,
    "common_neighbours": lambda graph, pairs: [
        (*pair, len(nx.common_neighbors(graph, *pair))) for pair in pairs
    ],
}


def assert_same_measures(graph, measures=MEASURES):
    for ours in measures:
        expected = MEASURES[ours](graph)
        assert ours(matrix(graph)) == pytest.approx([expected[node] for node in sorted(graph)], abs=1e-8), (
            ours
        )


def assert_same_links(graph, nodes, count):
    network, size = matrix(graph), len(graph)
    rankings = classic.top_candidates(network, list(map(str, range(size))), DRAWS, count)
    pairs = [(node, other) for node in nodes for other in nx.non_neighbors(graph, node)]
    for method, theirs in SCORES.items():
        expected = np.full((size, size), np.nan)
        for node, other, score in theirs(graph, pairs):
            expected[node, other] = score
        np.testing.assert_allclose(link_scores(network, method, nodes), expected[nodes], atol=1e-9)
        for node in nodes:
            best = np.sort(expected[node][~np.isnan(expected[node])])[::-1][:count]
            named, rest = np.split(rankings[method][node], [len(best)])
            assert len(set(named)) == len(best) and (named >= 0).all() and (rest == classic.NOBODY).all()
            np.testing.assert_allclose(expected[node, named], best, atol=1e-7)


@given(graphs())
def test_measures_on_random_graphs(graph):
    assert_same_measures(graph)


@given(graphs(), st.integers(1, 8))
def test_link_scores_and_rankings_on_random_graphs(graph, count):
    assert_same_links(graph, list(graph), count)


@pytest.mark.parametrize("sparse_cost", [0, 10**9])
def test_small_blocks_and_either_product_change_nothing(monkeypatch, sparse_cost):
    for module in blocks, centrality, brandes:
        monkeypatch.setattr(module, "BLOCK_CELLS", 64)
    monkeypatch.setattr(brandes, "_SPARSE_COST", sparse_cost)
    graph = nx.disjoint_union(
        nx.powerlaw_cluster_graph(160, 3, 0.5, seed=1), nx.gnp_random_graph(20, 0.1, seed=1)
    )
    assert_same_measures(graph)
    assert_same_links(graph, list(range(0, 180, 9)), 20)


def test_components_of_different_shape_share_an_equal_eigenvalue():
    assert_same_measures(nx.disjoint_union_all([nx.star_graph(4), nx.cycle_graph(7), nx.path_graph(3)]))


def test_a_long_chain():
    assert_same_measures(nx.path_graph(300), [betweenness, centrality.pagerank])
    wave = np.sin(np.pi * np.arange(1, 3001) / 3001)
    assert centrality.eigenvector(matrix(nx.path_graph(3000))) == pytest.approx(wave / np.linalg.norm(wave))


def test_sampled_betweenness_is_unbiased():
    network = matrix(nx.karate_club_graph())
    every_pair = [(one, other) for one in range(34) for other in range(one)]
    mean = np.mean([betweenness(network, pair) for pair in every_pair], axis=0)
    assert mean == pytest.approx(betweenness(network), abs=1e-12)


def test_equal_scores_go_by_seed_and_not_by_id():
    network, ids = matrix(nx.star_graph(40)), list(map(str, range(41)))
    runs = [classic.top_candidates(network, ids, se.Draws(seed, "", 0), 5) for seed in range(60)]
    for method in classic.METHODS:
        chosen = np.concatenate([one[method][1] for one in runs])
        assert len(set(chosen)) > 35 and chosen.mean() == pytest.approx(21, abs=2.5), method


def test_the_split_is_a_partition_that_ignores_the_order_of_the_file():
    graph = nx.gnm_random_graph(40, 200, seed=2)
    ids = [f"p{node}" for node in graph]
    training, held_out = classic.split_ties(ids, list(graph.edges), 0.25, DRAWS)
    assert (held_out.nnz, training.nnz) == (100, 300)
    assert (training + held_out != matrix(graph)).nnz == 0
    mirrored = classic.split_ties(ids[::-1], [(39 - b, 39 - a) for a, b in graph.edges][::-1], 0.25, DRAWS)
    assert (mirrored.held_out.toarray()[::-1, ::-1] == held_out.toarray()).all()
    assert (classic.split_ties(ids, list(graph.edges), 0.25, se.Draws(0, "", 1)).held_out != held_out).nnz


def test_caltech(real_data):
    dataset = Facebook100(source="facebook100", path=real_data / "facebook100/Caltech36.mat").load()
    graph = nx.empty_graph(769)
    graph.add_edges_from(dataset.truths["Caltech36"].ties)
    assert_same_measures(graph)
    assert_same_links(graph, list(range(0, 769, 10)), 20)


def link_scores(network, method, nodes):
    """A row for each of these nodes, with its score for every node: NaN for itself and its neighbours."""
    rows, scorer = np.asarray(nodes), classic._Scorer(network)
    if method == "preferential_attachment":
        scores = np.outer(scorer.degree[rows], scorer.degree).astype(float)
        scores[scorer.known[rows].nonzero()] = -1
    else:
        scores = dict(scorer.products(rows, [method]))[method].toarray()
    return np.where(scores < 0, np.nan, scores)
