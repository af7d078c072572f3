"""The tie study's figures: python -m benchmarks ties [rank] [reference] [sweep]

All need $SIMENGINE_DATA/karnataka/datav4.0.zip. It exits non-zero if a target is missed.
"""

import os
import resource
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

import simengine as se
from simengine.data.sources.karnataka import Karnataka
from simengine.scenarios.ties.baselines import Fitted
from simengine.scenarios.ties.pairs import Pairs, Split
from simengine.scenarios.ties.trees import People
from simengine.testing import FakeServer

STUDY = Path(__file__).parents[1] / "scenarios" / "karnataka.toml"
ARCHIVE = Path(os.environ.get("SIMENGINE_DATA", ""), "karnataka", "datav4.0.zip").resolve()


@contextmanager
def timed(label):
    """CPU time is that of this thread, which leaves out the fake server's."""
    wall, cpu, spent = time.perf_counter(), time.thread_time(), {}
    yield spent
    spent |= {"wall": time.perf_counter() - wall, "cpu": time.thread_time() - cpu}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{label}: {spent['wall']:.1f} s, {spent['cpu']:.1f} s CPU, peak so far {peak:.0f} MB", flush=True)


def rank():
    with timed("rank"):
        found = se.rank(STUDY, set={"data.path": ARCHIVE})
    top, auc = [one["attribute"] for one in found["ranking"][:3]], min(one["auc"] for one in found["methods"])
    print(f"  {', '.join(top)}; lowest AUC {auc:.3f}")
    return top == ["caste", "religion", "gender"] and auc >= 0.735


def reference():
    """Fitted on the odd villages, scored on the even ones."""
    dataset = Karnataka(source="karnataka", path=ARCHIVE).load()
    pairs, split, met = Pairs(dataset), Split((0,), ((0, 0),)), True
    pairs.groups = {
        name: np.full(len(sample.people), int(name) % 2) for name, sample in pairs.samples.items()
    }
    first = dataset.worlds[0]
    for attributes, target in [(first.info["ranked_attributes"], 0.19), (list(first.attributes), 0.24)]:
        with timed(f"{len(attributes)} attributes"):
            fitted, counts = Fitted(pairs, sorted(attributes), split), []
            for name in (name for name in pairs.samples if int(name) % 2 == 0):
                ends = np.nonzero(split.testing(pairs.groups[name]))
                real = pairs.samples[name].tied()[ends]
                found = fitted.predict(name, People(pairs.columns(name, sorted(attributes))), *ends)
                named = {by: one.named for by, one in found.items() if one.named is not None}
                counts.append([(2 * (one & real).sum(), one.sum() + real.sum()) for one in named.values()])
        hits, sizes = np.array(counts).T
        means, pooled = (hits / sizes).mean(axis=1), hits.sum(axis=1) / sizes.sum(axis=1)
        for row in zip(named, means, pooled, strict=True):
            print("  {}: F1 {:.3f} as a mean over villages, {:.3f} over all pairs".format(*row))
        met &= min(means[-1], pooled[-1]) >= target
    return met


def sweep():
    random = Random(0)

    def as_dense_as_life(chat):
        ((key, listed),) = chat.schema["properties"].items()
        numbers = range(1, listed["items"].get("items", listed["items"])["maximum"] + 1)
        return {
            key: [random.sample(numbers, 2) for _ in range(4 * len(numbers))]
            if key == "pairs"
            else random.sample(numbers, 4)
        }

    with TemporaryDirectory() as folder, FakeServer(as_dense_as_life, keep=False) as server:
        log = Path(folder, "sweep.duckdb")
        changes = {"data.path": ARCHIVE, "model": server.model(price={"input": 0, "output": 0})}
        with timed("calls") as calls:
            tally = se.run(STUDY, log=log, set=changes, score=False, yes=True).tally
        with timed("scores and baselines") as scoring:
            results = se.score(log)
        with timed("intervals and differences") as statistics:
            results.findings()
    each = 1000 * scoring["cpu"] / tally.runs
    ratios = {key: (scoring[key] + statistics[key]) / calls[key] for key in calls}
    print(f"  {tally.runs:,} runs, {tally.calls_made:,} calls, {each:.1f} ms of scoring a run")
    print("  scoring over calls: {wall:.2f} by the clock, {cpu:.2f} in CPU".format(**ratios))
    return results.complete and ratios["wall"] < 1


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rank, reference, sweep)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
