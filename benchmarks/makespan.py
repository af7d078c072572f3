"""A mixed study's time beside its lower bound: python -m benchmarks makespan

Latency is log-normal (median 0.4 s, sigma 0.5). The bound is the larger of the longest chain and the total
work over the concurrency, both from the latencies in the log. The time is the whole of `simengine.run`.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import simengine as se
from benchmarks.harness import serve, target

SWEEP = {"params.policy": ["global", "local", "sequential"], "data.size": [20, 50, 80]}
CHAINS = """
    SELECT sum(latency_s) AS work,
        CASE WHEN params LIKE '%sequential%' THEN work ELSE max(latency_s) END AS chain
    FROM calls JOIN runs USING (run_id) GROUP BY run_id, params
"""


def case(url: str, replicates: int, width: int) -> bool:
    model = {"name": "fake", "base_url": url, "concurrency": width}
    study = {"scenario": "ties", "replicates": replicates, "data": {"source": "synthetic"}, "model": model}
    with TemporaryDirectory() as folder:
        log, start = Path(folder, "log.duckdb"), time.monotonic()
        se.run(study | {"sweep": SWEEP}, log=log, score=False)
        seconds, runs = time.monotonic() - start, se.sql(log, CHAINS)
    bounds = {"the longest chain": runs["chain"].max(), "the total work": runs["work"].sum() / width}
    name = max(bounds, key=bounds.__getitem__)
    return target(f"{seconds:.1f} s over {name}", seconds / bounds[name], most=1.1)


if __name__ == "__main__":
    with serve(0.4, 0.5) as address:
        sys.exit(not all([case(address, 5, 64), case(address, 20, 64), case(address, 30, 64)]))
