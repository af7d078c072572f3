"""simengine's CPU per call, through the `ties` scenario: engine.py URL CALLS FOLDER POLICY."""

import json
import sys
import time
from pathlib import Path

import simengine as se

SIZE = 100
"""People in the village. At 4 attributes its prompts are about 6 KB."""


def main(url: str, calls: int, folder: Path, policy: str) -> None:
    study = {
        "scenario": "ties",
        "data": {"source": "synthetic", "size": SIZE},
        "model": {"name": "fake", "base_url": url, "concurrency": 256},
        "params": {"policy": policy, "attributes": 4},
    }
    # Imports are left out of the count, as they are for the other clients.
    se.run(study, log=folder / f"warm-{policy}.duckdb", set={"data.size": 3}, score=False)
    se.replay(folder / f"warm-{policy}.duckdb", score=False)
    log, start = folder / f"{policy}.duckdb", time.process_time()
    made = se.run(study, log=log, set={"replicates": calls // SIZE}, score=False).tally
    ran = time.process_time()
    replayed = se.replay(log, score=False)
    end = time.process_time()
    assert made.calls_made == replayed.tally.calls_reused == calls and not replayed.differences
    facts = {"prompt_bytes": made.input_tokens * 4 // calls, "log_bytes": log.stat().st_size / calls}
    print(json.dumps({"cpu_ms": (ran - start) / calls * 1e3, "cached_ms": (end - ran) / calls * 1e3} | facts))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
