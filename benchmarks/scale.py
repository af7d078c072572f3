"""The whole village study against the fake server: python -m benchmarks scale [--keep LOG]

71 villages x 3 policies x 5 attribute sets x 5 replicates. Needs $SIMENGINE_DATA/karnataka/datav4.0.zip.
"""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.harness import Usage, command, serve, target
from simengine.testing import FakeServer

STUDY = """
scenario = "ties"
replicates = 5
data = {{ source = "karnataka", path = '{path}' }}
model = {{ name = "fake", id = "fake", base_url = "{url}", concurrency = 256 }}
[sweep]
params.policy = ["global", "local", "sequential"]
params.attributes = [2, 4, 6, 8, 11]
"""


def bytes_a_call(log: Path) -> tuple[int, float]:
    with duckdb.connect(log, read_only=True) as connection:
        ((calls,),) = connection.execute("SELECT count(*) FROM store.attempts").fetchall()
    return calls, log.stat().st_size / calls


def seconds_to_first_request(study: Path, log: Path) -> float:
    """With the last hundred calls, and the runs that rest on them, taken out of the log."""
    with duckdb.connect(log) as connection:
        last = "(SELECT max(call_id) - 100 FROM store.attempts)"
        connection.execute(f"DELETE FROM store.outcomes WHERE list_max(call_ids) > {last}")
        connection.execute(f"DELETE FROM store.attempts WHERE call_id > {last}")
    arrivals: list[float] = []
    with FakeServer(lambda chat: arrivals.append(time.monotonic()) or {"friends": [], "pairs": []}) as server:
        start = time.monotonic()
        command("run", study, "--log", log, "--no-score", "--yes", "--set", f"model.base_url={server.url}")
    return arrivals[0] - start


def main(keep: Path | None) -> bool:
    archive = Path(os.environ["SIMENGINE_DATA"], "karnataka", "datav4.0.zip").resolve()
    with serve() as url, TemporaryDirectory() as name:
        study, log, local, single = (
            Path(name, file) for file in ("s.toml", "all.duckdb", "local.duckdb", "one.duckdb")
        )
        study.write_text(STUDY.format(path=archive, url=url))
        steps: dict[str, Usage] = {"run": command("run", study, "--log", log, "--no-score", "--yes")}
        steps |= {verb: command(verb, log) for verb in ("score", "report")}
        calls, size = bytes_a_call(log)
        for verb, usage in steps.items():
            print(
                f"{verb}: {usage.seconds:.0f} s, {usage.cpu_seconds:.0f} CPU-s, {usage.megabytes:.0f} MB",
                flush=True,
            )
        if keep:
            shutil.copy(log, keep)
        one = command("run", study, "--log", single, "--no-score", "--yes", "--set", "replicates=1")
        command(
            "run",
            study,
            "--log",
            local,
            "--no-score",
            "--yes",
            "--set",
            "replicates=1",
            "--set",
            "params.policy=local",
        )
        return all(
            [
                target(
                    f"minutes for {calls:,} calls, scores and report",
                    sum(u.seconds for u in steps.values()) / 60,
                    most=10,
                ),
                target("peak GB", max(usage.megabytes for usage in steps.values()) / 1000, most=1.5),
                target(
                    "memory of the run, 5 replicates / 1", steps["run"].megabytes / one.megabytes, most=1.25
                ),
                target("log bytes a call", size, most=1000),
                target("log bytes a call under local", bytes_a_call(local)[1], most=500),
                target(
                    "seconds to the first request on resuming", seconds_to_first_request(study, log), most=10
                ),
            ]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    sys.exit(not main(parser.parse_args().keep))
