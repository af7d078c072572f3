"""Write the logs of a released format: PYTHONPATH=<its checkout> python make.py format-N.zip

All data is synthetic. The archive holds each study beside its log.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import simengine as se
from simengine.testing import FakeServer

VILLAGES = '[data]\nsource = "synthetic"\nsize = 16\nworlds = [1, 2]\n'
FIELD = '[data]\nsource = "field"\nsize = 8\nsteps = 4\n'
SCRIPTED = '[model]\nname = "scripted"\n'
POLICIES = '[sweep]\nparams.policy = ["global", "local", "sequential", "iterative"]\n'
STUDIES = {
    "ties": f'scenario = "ties"\n{VILLAGES}{SCRIPTED}{POLICIES}',
    "links": f'scenario = "links"\n{VILLAGES}{SCRIPTED}',
    "signal": f'scenario = "signal"\nreplicates = 2\n{FIELD}{SCRIPTED}',
    "function": f'scenario = "ties"\n{VILLAGES}[model]\nname = "first.py"\n',
    "killed": f'scenario = "ties"\nreplicates = 2\n{VILLAGES}[model]\nname = "fake"\nid = "fake"\n',
}


def kill_midway(study):
    with FakeServer(delay=lambda: 0.05) as server:
        address = f"model.base_url={server.model()['base_url']}"
        command = ["-m", "simengine", "run", study, "--set", address, "--set", "model.concurrency=2"]
        with subprocess.Popen([sys.executable, *command]) as process:
            while server.count < 45:
                time.sleep(0.01)
            process.kill()


def main(archive):
    folder = Path(tempfile.mkdtemp())
    se.init(folder)
    studies = folder / "scenarios"
    (studies / "first.py").write_text('def complete(request):\n    return {"friends": [1, 2]}\n')
    for name, text in STUDIES.items():
        (studies / f"{name}.toml").write_text(text)
    scores = {}
    for name in "ties", "links", "signal", "function", "opinions":
        found = se.run(studies / f"{name}.toml").scores()
        scores[name] = found[["run_id", "predictor", "metric", "subset", "value"]].to_numpy().tolist()
    for replicates, ties in (5, "a,b\nb,c"), (2, "a,b\nc,d"):
        (folder / "ties.csv").write_text(f"source,target\n{ties}\na,d\n")
        data = {"source": "table", "ties": str(folder / "ties.csv")}
        study = {"scenario": "ties", "replicates": replicates, "data": data, "model": {"name": "scripted"}}
        se.run(study, log=folder / "cache/corrected.duckdb")
    (folder / "scores.json").write_text(json.dumps(scores))
    kill_midway(studies / "killed.toml")
    (folder / "cache/killed.duckdb.live").unlink()  # It names the machine.
    shutil.make_archive(archive.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])
