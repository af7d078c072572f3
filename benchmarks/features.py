"""Seconds for every feature, through the command line and through Python: python -m benchmarks features

Inputs are made up, at a small size, a usual one, and ten times that. Python's times leave out imports.
The target: ten times the job takes at most 15 times as long.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd

import simengine as se
from benchmarks.harness import command, serve, target

SCALES = {"small": 0.1, "usual": 1, "10 x": 10}
Feature = tuple[list[object], Callable[[], object]]


def write_inputs(folder: Path, scale: float, url: str) -> None:
    """Usual is 10 worlds of 150 people; 60 sensors for 100 steps; a network of 500 nodes."""
    random, size, worlds = np.random.default_rng(7), 150, round(10 * scale)
    people = pd.DataFrame({f"trait{at}": random.choice(list("abcd"), size * worlds) for at in range(6)})
    people.assign(world=people.index // size).to_csv(folder / "people.csv", index_label="id")
    ends = (
        random.integers(0, size, (len(people) * 4, 2))
        + np.repeat(people.index // size * size, 4).to_numpy()[:, None]
    )
    pd.DataFrame(ends, columns=["source", "target"]).to_csv(folder / "ties.csv", index=False)
    steps, places = round(100 * scale), random.uniform(0, 5, (60, 2))
    readings = [
        (f"s{node}", step, *places[node], np.sin(step / 9 + places[node, 0]) + 5)
        for step in range(steps)
        for node in range(60)
    ]
    pd.DataFrame(readings, columns=["node", "time", "latitude", "longitude", "level"]).to_csv(
        folder / "signal.csv", index=False
    )
    graph = nx.powerlaw_cluster_graph(round(500 * scale), 8, 0.3, seed=7)
    nx.set_node_attributes(graph, {node: "fm"[random.integers(2)] for node in graph}, "gender")
    nx.write_graphml(graph, folder / "network.graphml")
    model = f'model = {{ name = "fake", base_url = "{url}", concurrency = 256 }}\n'
    tables = 'data = { source = "table", nodes = "people.csv", ties = "ties.csv", world = "world" }\n'
    for policy in ("global", "local", "sequential", "iterative"):
        (folder / f"{policy}.toml").write_text(
            f'scenario = "ties"\n{model}{tables}params.policy = "{policy}"\n'
        )
    signal = 'data = { source = "signal", path = "signal.csv", value = "level" }\n'
    (folder / "online.toml").write_text(f'scenario = "signal"\n{model}{signal}')


def features(folder: Path) -> dict[str, Feature]:
    """In an order in which each finds what it needs. The two interfaces keep separate logs."""
    study, typed, called = folder / "local.toml", folder / "local.cli.duckdb", folder / "local.duckdb"
    network = folder / "network.graphml"

    def running(name: str) -> Feature:
        file = folder / f"{name}.toml"
        arguments = ["run", file, "--no-score", "--log", file.with_suffix(".cli.duckdb")]
        return arguments, lambda: se.run(file, log=file.with_suffix(".duckdb"), score=False)

    return {
        "read tables (preview)": (["run", study, "--preview"], lambda: se.preview(study)),
        "read a signal (preview)": (
            ["run", folder / "online.toml", "--preview"],
            lambda: se.preview(folder / "online.toml"),
        ),
        "estimate": (["estimate", study], lambda: se.estimate(study)),
        **{name: running(name) for name in ("global", "local", "sequential", "iterative", "online")},
        "resume": running("local"),
        "replay": (["replay", typed, "--no-score"], lambda: se.replay(called, score=False)),
        "score ties": (["score", typed], lambda: se.score(called).summary()),
        "score a signal": (
            ["score", folder / "online.cli.duckdb"],
            lambda: se.score(folder / "online.duckdb").summary(),
        ),
        "status": (["status", typed], lambda: se.status(called)),
        "rank": (["rank", study], lambda: se.rank(study)),
        "compare": (["compare", network], lambda: se.compare([network])),
        "audit": (["audit", network, "--group", "gender"], lambda: se.audit(network, group="gender")),
        "report": (["report", typed], lambda: se.report(called)),
        "export": (["export", typed], lambda: se.export(called)),
    }


def main() -> bool:
    times: dict[str, list[tuple[float, float]]] = {}
    with serve(0) as url:
        for scale in (SCALES["small"], *SCALES.values()):  # The first pass pays for Python's imports.
            with TemporaryDirectory() as folder:
                write_inputs(Path(folder), scale, url)
                for name, (arguments, call) in features(Path(folder)).items():
                    typed, start = command(*arguments).seconds, time.monotonic()
                    with redirect_stderr(StringIO()):
                        call()
                    times.setdefault(name, []).append((typed, time.monotonic() - start))
    print(f"| command / Python, in seconds | {' | '.join(SCALES)} |\n| --- | --- | --- | --- |")
    for name, (_, *measured) in times.items():
        print(f"| {name} | " + " | ".join(f"{typed:.1f} / {called:.2f}" for typed, called in measured) + " |")
    # Exact betweenness and link prediction over all pairs are a job that grows with the square of a network.
    growth = {
        name: one[-1][1] / one[-2][1] for name, one in times.items() if name not in ("audit", "compare")
    }
    worst = max(growth, key=growth.__getitem__)
    fast = target("seconds for --help", min(command("--help").seconds for _ in range(5)), most=0.3)
    return target(f"the worst growth ({worst})", growth[worst], most=15) and fast


if __name__ == "__main__":
    sys.exit(not main())
