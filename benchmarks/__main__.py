"""Run every benchmark, or one with its options: python -m benchmarks [NAME [OPTION...]]"""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted(file.stem for file in FOLDER.glob("[a-z]*.py") if file.stem != "harness")


def run(name: str, *options: str) -> bool:
    print(f"\n== {name}", flush=True)
    if name == "audit" and not options:
        options = (str(Path(os.environ.get("SIMENGINE_DATA", ""), "facebook100", "UChicago30.mat")),)
    return not subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *options], cwd=FOLDER.parent
    ).returncode


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in NAMES:
        sys.exit(f"{__doc__}\nNames: {', '.join(NAMES)}")
    sys.exit(not all([run(*sys.argv[1:])] if sys.argv[1:] else [run(name) for name in NAMES]))
