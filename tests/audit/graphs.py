"""Networks that the audit's tests share."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st
from scipy import io

from simengine.scoring.sparse import adjacency


@st.composite
def graphs(draw, most=14):
    """Tiny, often disconnected, with isolated nodes, and at times with twin components."""
    size = draw(st.integers(1, most))
    node = st.integers(0, size - 1)
    graph = nx.empty_graph(size)
    graph.add_edges_from(
        pair for pair in draw(st.lists(st.tuples(node, node), max_size=40)) if len({*pair}) > 1
    )
    return nx.disjoint_union(graph, graph) if draw(st.booleans()) else graph


def matrix(graph):
    return adjacency(len(graph), list(graph.edges))


def planted(size=200, lift=2.0, seed=0):
    """Group a expects `lift` times the ties of group b. Every tenth node has no group."""
    groups = [None if node % 10 == 9 else "ab"[node % 2] for node in range(size)]
    weights = [8 * lift if group == "a" else 8 for group in groups]
    graph = nx.expected_degree_graph(weights, seed=seed, selfloops=False)
    nx.set_node_attributes(graph, {node: one for node, one in enumerate(groups) if one}, "gender")
    return graph


def write_school(path, graph):
    """As a Facebook100 file. The high school is unique to each node, so a prompt tells who is in it."""
    info = np.ones((len(graph), 7), dtype=int)
    info[:, 1] = [{"a": 1, "b": 2, None: 0}[graph.nodes[node].get("gender")] for node in graph]
    info[:, 6] = np.arange(len(graph)) + 1000
    io.savemat(path, {"A": matrix(graph).tocsc(), "local_info": info})
    return path
