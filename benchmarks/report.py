"""A report's time and size: python -m benchmarks report [LOG]. With no log, a synthetic sweep is run first.

Printing a log's scores already reads and summarises every one, so that is what a report is held against.
"""

import sys
import tempfile
from pathlib import Path

import simengine as se
from benchmarks.harness import command, target

SWEEP = {
    "scenario": "ties",
    "replicates": 5,
    "data": {"source": "synthetic", "size": 60, "worlds": list(range(1, 21))},
    "model": {"name": "scripted"},
    "sweep": {"params.policy": ["global", "local", "sequential"], "params.attributes": [2, 4, 6, 8, 11]},
}
KINDS = {"page": [], "public page": ["--public"], "page and all figures": ["--figures", "all"]}


def main(folder: Path) -> bool:
    log = Path(sys.argv[1]) if sys.argv[1:] else se.run(SWEEP, log=folder / "sweep.duckdb").log
    scoring, met = command("score", log), []
    print(f"score: {scoring.seconds:.1f} s, {scoring.cpu_seconds:.1f} CPU-s")
    for kind, options in KINDS.items():
        page = folder / f"{kind}.html"
        used = command("report", log, "--out", page, *options)
        print(
            f"{kind}: {used.seconds:.1f} s, {used.cpu_seconds:.1f} CPU-s, {used.megabytes:,.0f} MB of memory"
        )
        met.append(target(f"{kind}, in MB", page.stat().st_size / 1e6, most=5))
        if "--figures" not in options:
            met.append(
                target(f"{kind}, CPU over that of score", used.cpu_seconds / scoring.cpu_seconds, most=4)
            )
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        sys.exit(not main(Path(place)))
