"""Reading people and ties: ten times the rows should cost about ten times the CPU time."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from simengine.data.sources.table import Tables

MOST_GROWTH = 20


def seconds(people: int, folder: Path) -> float:
    random = np.random.default_rng(0)
    columns = {f"trait {at}": random.choice(["low", "middle", "high"], people) for at in range(8)}
    columns |= {"age": random.integers(18, 90, people), "income": random.normal(2000, 300, people).round(2)}
    pd.DataFrame(columns).to_csv(folder / "people.csv", index_label="id")
    ties = pd.DataFrame(random.integers(0, people, (10 * people, 2)), columns=["source", "target"])
    ties.to_csv(folder / "ties.csv", index=False)
    start = time.process_time()
    Tables(nodes=folder / "people.csv", ties=folder / "ties.csv").load()
    spent = time.process_time() - start
    print(f"{people:,} people, {len(ties):,} ties: {spent:.2f} CPU s")
    return spent


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _, small, large = (seconds(people, Path(scratch)) for people in (1_000, 10_000, 100_000))
    print(f"growth: {large / small:.1f} times, and the target is under {MOST_GROWTH}")
    sys.exit(large / small > MOST_GROWTH)
