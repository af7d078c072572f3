"""What putting shared text first saves on the embedded model: python -m benchmarks embedded

Village 10 under `local` at 4 attributes. Needs $SIMENGINE_DATA/karnataka/datav4.0.zip.
With the persona first every call reads the whole roster, so a sample of those calls is timed and scaled up.
"""

import asyncio
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import simengine as se
from benchmarks.harness import target

SAMPLE_SECONDS = 90


def main() -> bool:
    archive = Path(os.environ["SIMENGINE_DATA"], "karnataka", "datav4.0.zip")
    study = {"scenario": "ties", "data": {"source": "karnataka", "path": str(archive), "worlds": [10]}}
    with TemporaryDirectory() as folder:
        start = time.monotonic()
        turns = se.run(study, log=Path(folder, "shared.duckdb"), score=False).tally.turns
        shared, log = time.monotonic() - start, Path(folder, "persona.duckdb")
        with suppress(TimeoutError):
            sample = se.run_async(study, log=log, set={"params.layout": "persona_first"}, score=False)
            asyncio.run(asyncio.wait_for(sample, SAMPLE_SECONDS))
        latencies = se.sql(log, "SELECT latency_s FROM calls")["latency_s"]
    persona = latencies.mean() * turns
    print(f"Shared first: {shared:.0f} s. Persona first: {persona:.0f} s, from {len(latencies)} calls.")
    return target("persona first / shared text first", persona / shared, least=5)


if __name__ == "__main__":
    sys.exit(not main())
