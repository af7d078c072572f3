"""The full audit of one school beside the same work in networkx: python -m benchmarks audit SCHOOL.mat

networkx would need hours, so its betweenness and link prediction are timed on a sample and scaled up.
It exits non-zero unless the audit is 25 times faster and stays under 2 GB.
"""

import heapq
import json
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import rustworkx

from simengine.data.sources.facebook100 import Facebook100
from simengine.scoring.brandes import betweenness
from simengine.scoring.sparse import adjacency

SOURCES, RANKED_NODES, SPLITS = 50, 30, 10
LEAST_RATIO, MOST_BYTES = 25, 2e9
SCORES = (
    nx.adamic_adar_index,
    nx.jaccard_coefficient,
    nx.resource_allocation_index,
    nx.preferential_attachment,
    lambda graph, pairs: ((*pair, len(nx.common_neighbors(graph, *pair))) for pair in pairs),
)


def timed(label, work, scale=1.0):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = (time.perf_counter() - wall) * scale, (time.process_time() - cpu) * scale
    print(f"{label:58}{wall:9.1f} s wall {cpu:9.1f} s CPU", flush=True)
    return wall, cpu


def rank_in_networkx(training, nodes):
    for node in nodes:
        pairs = [(node, other) for other in nx.non_neighbors(training, node)]
        for score in SCORES:
            heapq.nlargest(20, score(training, pairs), key=lambda scored: scored[2])


def main(path):
    started = time.perf_counter()
    command = [sys.executable, "-m", "simengine", "audit", path, "--splits", str(SPLITS), "--json"]
    (audited,) = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["networks"]
    wall, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    assert audited["betweenness_sources"] is None, "the school is too large for exact betweenness"
    print(
        f"{'simengine audit, the whole command':58}{wall:9.1f} s wall {cpu:9.1f} s CPU, {memory / 1e6:.0f} MB"
    )

    (truth,) = Facebook100(source="facebook100", path=Path(path)).load().truths.values()
    size, draws = audited["nodes"], random.Random(0)
    graph, training = nx.empty_graph(size), nx.empty_graph(size)
    graph.add_edges_from(truth.ties)
    training.add_edges_from(draws.sample(truth.ties, round(0.75 * len(truth.ties))))
    compiled = rustworkx.networkx_converter(graph)
    timed("betweenness alone, batched products", lambda: betweenness(adjacency(size, truth.ties)))
    timed("betweenness alone, rustworkx", lambda: rustworkx.betweenness_centrality(compiled))

    others = nx.pagerank, nx.degree_centrality, nx.eigenvector_centrality, nx.clustering
    parts = [
        timed(
            f"networkx betweenness, scaled from {SOURCES} sources",
            lambda: nx.betweenness_centrality(graph, k=SOURCES, seed=0),
            size / SOURCES,
        ),
        timed("networkx, the other four measures", lambda: [measure(graph) for measure in others]),
        # Halved, since a careful script would score each pair once.
        timed(
            f"networkx link prediction, scaled from {RANKED_NODES} nodes",
            lambda: rank_in_networkx(training, draws.sample(range(size), RANKED_NODES)),
            size / RANKED_NODES * SPLITS / 2,
        ),
    ]
    their_wall, their_cpu = map(sum, zip(*parts, strict=True))
    for label, (slow_wall, slow_cpu) in ("networkx", (their_wall, their_cpu)), ("its betweenness", parts[0]):
        print(f"{slow_wall / wall:.0f} times faster than {label} ({slow_cpu / cpu:.0f} in CPU time)")
    return their_wall / wall >= LEAST_RATIO and memory < MOST_BYTES


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(sys.argv[1]))
