"""What it costs a run to be read every second from other processes. Target: under 10%.

The model is a fake server on loopback, in a process of its own. Runs alternate between watched and not.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

from simengine.log.database import Database

COMMAND = [sys.executable, "-m", "simengine"]
SERVER = """
import sys
from simengine.testing import FakeServer
delay = float(sys.argv[1])
with FakeServer(delay=(lambda: delay) if delay else None, keep=False) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""
STUDY = """
scenario = "ties"
replicates = {replicates}
data = {{ source = "synthetic", size = 100 }}
model = {{ name = "fake", base_url = "{url}", concurrency = 64 }}
params = {{ policy = "sequential" }}
"""
READS = (["status"], ["sql", "SELECT status, count(*) FROM calls GROUP BY 1"], ["show"])
TARGET = 1.10


def watch(log: Path, over: threading.Event, seconds: list[float], errors: list[str]) -> None:
    reads = itertools.cycle(READS)
    time.sleep(1.5)
    while not over.is_set():
        (verb, *rest), start = next(reads), time.perf_counter()
        done = subprocess.run([*COMMAND, verb, log, *rest], capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
        if done.returncode and "There is no log" not in done.stderr and "No call" not in done.stderr:
            errors.append(done.stderr)
        over.wait(1 - seconds[-1])


def measure(study: Path, log: Path, watched: bool) -> tuple[float, float, list[float], object]:
    over, reads, errors = threading.Event(), list[float](), list[str]()
    watcher = threading.Thread(target=watch, args=(log, over, reads, errors))
    start = time.perf_counter()
    command = [*COMMAND, "run", study, "--log", log, "--no-score", "--yes"]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if watched:
        watcher.start()
    _, code, usage = os.wait4(run.pid, 0)
    wall = time.perf_counter() - start
    over.set()
    if watched:
        watcher.join()
    if code or errors:
        sys.exit(f"The run ended with {code}; reads failed with {errors}")
    with Database(log) as database:
        outcomes = database.rows(
            "SELECT world, replicate, digest FROM store.outcomes JOIN runs USING (run_id) ORDER BY ALL"
        )
    return wall, usage.ru_utime + usage.ru_stime, reads, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds a call")
    parser.add_argument("--replicates", type=int, default=64, help="of 100 calls each")
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    serve = [sys.executable, "-c", SERVER, str(options.latency)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
    ):
        study = Path(folder, "study.toml")
        study.write_text(STUDY.format(replicates=options.replicates, url=server.stdout.readline().strip()))
        results = [measure(study, Path(folder, f"{at}.duckdb"), at % 2) for at in range(2 * options.pairs)]
    for at, (wall, cpu, reads, _) in enumerate(results):
        about = f"{len(reads)} reads, median {median(reads):.2f} s" if reads else "alone"
        print(f"{at}: {wall:.2f} s, {cpu:.2f} CPU-s ({about})")
    pairs = list(zip(results[::2], results[1::2], strict=True))
    wall, cpu = (median(watched[at] / alone[at] for alone, watched in pairs) for at in (0, 1))
    same = all(result[3] == results[0][3] for result in results)
    print(f"watched / alone: {wall:.3f} in wall time, {cpu:.3f} in the run's CPU; same outcomes: {same}")
    sys.exit(not same or wall >= TARGET)


if __name__ == "__main__":
    main()
