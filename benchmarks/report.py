"""A report's time and size: python -m benchmarks report [LOG]. With no log, a synthetic sweep is run first.

A report must summarise every score and draw its figures. So it is held against `score` on the same log,
plus the page of the recorded demo.
"""

import sys
import tempfile
from pathlib import Path

import simengine as se
from benchmarks.harness import ROOT, command, target

SWEEP = {
    "scenario": "ties",
    "replicates": 5,
    "data": {"source": "synthetic", "size": 60, "worlds": list(range(1, 21))},
    "model": {"name": "scripted"},
    "sweep": {"params.policy": ["global", "local", "sequential"], "params.attributes": [2, 4, 6, 8, 11]},
}
DEMO = ROOT / "cache" / "recorded-demo.duckdb"
KINDS = {"page": [], "public page": ["--public"], "page and all figures": ["--figures", "all"]}


def main(folder: Path) -> bool:
    log = Path(sys.argv[1]) if sys.argv[1:] else se.run(SWEEP, log=folder / "sweep.duckdb").log
    scoring, drawing, met = command("score", log), command("report", DEMO, "--out", folder / "demo.html"), []
    for name, used in ("score", scoring), ("the demo's page", drawing):
        print(f"{name}: {used.seconds:.1f} s, {used.cpu_seconds:.1f} CPU-s")
    floor = scoring.cpu_seconds + drawing.cpu_seconds
    for kind, options in KINDS.items():
        page = folder / f"{kind}.html"
        used = command("report", log, "--out", page, *options)
        print(
            f"{kind}: {used.seconds:.1f} s, {used.cpu_seconds:.1f} CPU-s, {used.megabytes:,.0f} MB of memory"
        )
        met.append(target(f"{kind}, in MB", page.stat().st_size / 1e6, most=5))
        if "--figures" not in options:
            met.append(target(f"{kind}, CPU over that of those two", used.cpu_seconds / floor, most=2))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        sys.exit(not main(Path(place)))
