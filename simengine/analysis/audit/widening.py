"""Do agents widen a gap? Simulated networks beside the real one among the same people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isfinite, nan
from statistics import fmean
from typing import Any

import numpy as np

from simengine.analysis.audit.measures import Values
from simengine.analysis.audit.subject import Subject
from simengine.scoring.gaps import Estimate, average, standard_gap
from simengine.scoring.groups import Groups
from simengine.scoring.intervals import LEVEL, estimate_mean, holm

_ENOUGH_WORLDS = 5
"""With fewer, an interval over worlds says next to nothing, so it is over the nodes of these worlds."""

Pair = tuple[Estimate, Estimate]
"""Cohen's d in the real network, and in a simulated one."""


def widening(values: Mapping[Subject, Values], groups: Mapping[Subject, Groups]) -> list[dict[str, Any]]:
    """A row for each condition, measure and gap. `change` is the simulated |d| less the real |d|."""
    pairs: dict[tuple[Any, ...], dict[Subject, list[Pair]]] = defaultdict(lambda: defaultdict(list))
    for subject, measures in values.items():
        if subject.real is None or subject.real not in values:
            continue
        condition = subject.about["condition_digest"], subject.about["condition"]
        for name, simulated in measures.items():
            for one in groups[subject].contrasts():
                pair = standard_gap(values[subject.real][name], one), standard_gap(simulated, one)
                if all(isfinite(side.value) for side in pair):
                    pairs[*condition, name, one.group, one.versus][subject.real].append(pair)
    keys = ("condition_digest", "condition", "measure", "group", "versus")
    rows = [dict(zip(keys, key, strict=True)) | _row(list(one.values())) for key, one in pairs.items()]
    # One question is asked of each condition: whether it changes any gap.
    for name in dict.fromkeys(row["condition_digest"] for row in rows):
        family = [row for row in rows if row["condition_digest"] == name]
        for row, p in zip(family, holm([row["p"] for row in family]), strict=True):
            moved = "wider" if row["change"] > 0 else "narrower"
            row |= {"p_adjusted": p, "verdict": moved if p is not None and p <= 1 - LEVEL else "unclear"}
    return rows


def _row(worlds: Sequence[Sequence[Pair]]) -> dict[str, Any]:
    changes = [average([made.size().minus(real.size()) for real, made in pairs]) for pairs in worlds]
    change = fmean(one.value for one in changes)
    if len(worlds) >= _ENOUGH_WORLDS:
        estimate = estimate_mean({str(place): [one.value] for place, one in enumerate(changes)})
        low, high = (nan if end is None else end for end in (estimate.low, estimate.high))
        p = estimate.p
    else:
        # Worlds share no nodes, so their pulls stand side by side.
        pulls = np.concatenate([one.pulls for one in changes]) / len(worlds)
        over_nodes = Estimate(change, pulls, min(one.freedom for one in changes))
        (low, high), p = over_nodes.interval().values(), over_nodes.p()
    real = fmean(fmean(pair[0].value for pair in pairs) for pairs in worlds)
    simulated = fmean(fmean(pair[1].value for pair in pairs) for pairs in worlds)
    return {
        "worlds": len(worlds),
        "runs": sum(map(len, worlds)),
        "real_d": real,
        "simulated_d": simulated,
        "change": change,
        "low": low,
        "high": high,
        "interval_over": "worlds" if len(worlds) >= _ENOUGH_WORLDS else "nodes",
        "p": p,
    }
