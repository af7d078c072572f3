"""The small embedded model, by layout and by slots: python -m benchmarks embedded

Village 10 under `local` at 4 attributes, run whole each time. Needs $SIMENGINE_DATA/karnataka/datav4.0.zip.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import simengine as se
from benchmarks.harness import target
from simengine.models.settings import SMALL_MODEL

ONE_ORDER = {"params.roster": "per_run"}
CASES = {
    "balanced orders, the default": {},
    "shared text first": ONE_ORDER,
    "persona first": ONE_ORDER | {"params.layout": "persona_first"},
    "shared text first, one slot": ONE_ORDER | {"model.concurrency": 1},
}


def main() -> bool:
    archive = Path(os.environ["SIMENGINE_DATA"], "karnataka", "datav4.0.zip")
    study = {"scenario": "ties", "data": {"source": "karnataka", "path": str(archive), "worlds": [10]}}
    study["model"] = {"name": SMALL_MODEL}
    seconds = {}
    for name, changes in CASES.items():
        with TemporaryDirectory() as folder:
            start = time.monotonic()
            tally = se.run(study, log=Path(folder, "log.duckdb"), set=changes, score=False).tally
            seconds[name] = time.monotonic() - start
        read = tally.input_tokens - tally.cached_tokens
        print(
            f"{name}: {seconds[name]:.0f} s, {read:,} tokens read, {tally.output_tokens:,} written",
            flush=True,
        )
    _, shared, persona, one_slot = seconds.values()
    slots_pay = target("one slot / all slots", one_slot / shared, least=1.1)
    return target("persona first / shared text first", persona / shared, least=5) and slots_pay


if __name__ == "__main__":
    sys.exit(not main())
