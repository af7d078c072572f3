"""Token probabilities beside transformers: python -m benchmarks probabilities [--torch FOLDER] [--model NAME]

Both answer the questions of `pairs` on two villages at 3 attributes, and neither is timed while it loads.
torch is installed into FOLDER, as an environment of its own. Needs $SIMENGINE_DATA/karnataka/datav4.0.zip.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np
from scipy.special import expit

import simengine as se
from benchmarks.harness import measured, target
from simengine.models.settings import SMALL_MODEL

ANSWERS = """
SELECT messages, ln(probability / (1 - probability)) AS log_odds, input_tokens, cached_tokens
FROM calls JOIN probabilities USING (call_id) WHERE option = 'Yes' AND NOT reused
"""
# The first call's latency starts once the model is loaded.
SECONDS = "SELECT epoch(max(received_at)) - min(epoch(received_at) - latency_s) FROM calls"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", type=Path, default=Path(gettempdir(), "simengine-torch"))
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--wording", action="append", help="Only this one. Repeat it for each.")
    parser.add_argument("--dtype", action="append", help="Default: bfloat16 and float32.")
    options = parser.parse_args()
    if not options.torch.exists():
        venv.create(options.torch, with_pip=True)
        subprocess.run([options.torch / "bin" / "pip", "install", "-q", "torch", "transformers"], check=True)
    archive = Path(os.environ["SIMENGINE_DATA"], "karnataka", "datav4.0.zip")
    study = {
        "scenario": "ties",
        "data": {"source": "karnataka", "path": str(archive), "worlds": [1, 3]},
        "model": {"name": options.model},
        "params": {"policy": "pairs", "attributes": 3}
        | ({"wordings": options.wording} if options.wording else {}),
    }
    met = True
    with TemporaryDirectory() as folder:
        log, prompts = Path(folder, "log.duckdb"), Path(folder, "prompts.json")
        se.run(study, log=log, score=False)
        ours, seconds = se.sql(log, ANSWERS), se.sql(log, SECONDS).iat[0, 0]
        sent, cached = ours.input_tokens.mean(), ours.cached_tokens.mean()
        print(
            f"simengine: {len(ours)} questions in {seconds:.1f} s, reading {sent - cached:.1f} of {sent:.1f} "
            "tokens each"
        )
        prompts.write_text(json.dumps(list(map(json.loads, ours.messages))), encoding="utf-8")
        for dtype in options.dtype or ["bfloat16", "float32"]:
            script = "benchmarks/clients/transformers_client.py"
            theirs = measured(options.torch / "bin" / "python", script, options.model, prompts, dtype)
            gaps, log_odds = abs(ours.log_odds - theirs["log_odds"]), np.array(theirs["log_odds"])
            print(
                f"transformers in {dtype}: {theirs['seconds']:.1f} s. Log odds differ by {gaps.mean():.3f} "
                f"on average and {gaps.max():.3f} at most, and correlate at "
                f"{np.corrcoef(ours.log_odds, log_odds)[0, 1]:.4f}"
            )
            met &= target(
                "mean gap in probability", abs(expit(ours.log_odds) - expit(log_odds)).mean(), most=0.025
            )
            met &= target("their time / ours", theirs["seconds"] / seconds, least=2)
    return met


if __name__ == "__main__":
    sys.exit(not main())
