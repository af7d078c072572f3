"""Joining a Ray cluster, and starting workers on its nodes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from simengine.errors import StudyError

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise StudyError('--ray needs Ray. In the simengine checkout, run: pip install ".[ray]"') from None

_MOST_WORKERS = 32
"""Without an embedded model. More could not be kept busy by one driver."""


class Placement(NamedTuple):
    node: str
    cores: int


@contextmanager
def joined(address: str) -> Iterator[None]:
    """`local` starts a cluster on this machine. One that the caller has already joined is left as it is."""
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, log_to_driver=False, logging_level="error", **options)  # type: ignore[arg-type]
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise StudyError(f"Cannot join a Ray cluster at {address}: {error} Check `ray status`.") from None
    try:
        yield
    finally:
        ray.shutdown()


def placements(*, whole_nodes: bool) -> list[Placement]:
    """One for each node where an embedded model needs its cores, else one for each core."""
    alive = [one for one in ray.nodes() if one["Alive"]]
    nodes = [Placement(one["NodeID"], int(one["Resources"].get("CPU", 0))) for one in alive]
    nodes = [node for node in nodes if node.cores]
    if not nodes:
        raise StudyError("The Ray cluster has no node with a CPU. Start one with `ray start --address`.")
    if whole_nodes:
        return nodes
    most = max(node.cores for node in nodes)
    in_turn = [Placement(node.node, 1) for core in range(most) for node in nodes if core < node.cores]
    return in_turn[:_MOST_WORKERS]


def start_worker(placement: Placement) -> Any:
    from simengine.runs.cluster.worker import Worker

    strategy = NodeAffinitySchedulingStrategy(placement.node, soft=False)
    actor = ray.remote(Worker).options(num_cpus=placement.cores, scheduling_strategy=strategy)
    return actor.remote(placement.cores)
