"""Real and simulated networks on one layout. They show people's ties, so a public page never has them."""

from collections.abc import Iterator, Sequence

import numpy as np

from simengine.document.blocks import Block
from simengine.document.figures import Figure
from simengine.document.marks import GREY, Mark
from simengine.document.panels import FALSE, HIT, MISS, Network
from simengine.engine.world import World
from simengine.log.records import Run
from simengine.reports.evidence import Evidence
from simengine.results.grid import Grid
from simengine.scenarios.ties.scorer import Rule, pair_codes
from simengine.text import plural

MOST_NODES, MOST_TIES = 1000, 8000
_READABLE_NODES = 80
_MOST_SIMULATED = 5
_PLAIN = Mark("", GREY, weight=0.9)


def networks(evidence: Evidence, grid: Grid, wanted: str | None) -> Iterator[Block]:
    runs = _choose(evidence, grid, wanted)
    if not runs:
        return
    world, truth = evidence.contents.worlds[runs[0].world_key]
    size, conditions = len(world), {row["condition_digest"]: row for row in grid.conditions}
    rules = [_rule(run, world) for run in runs]
    made = {
        run.run_id: pair_codes(size, outcome.ties, rules[0], run.condition.params.get("policy") != "global")
        for (run, outcome), rule in zip(evidence.reader.outcomes(runs), rules, strict=True)
        if rule == rules[0]
    }
    real = None if truth.ties is None else pair_codes(size, truth.ties, rules[0], world.directed)
    if size > MOST_NODES or max(map(len, [*made.values(), () if real is None else real])) > MOST_TIES:
        yield (
            f"World {world.name} is not drawn: "
            f"above {MOST_NODES:,} people or {MOST_TIES:,} ties a picture shows "
            "nothing. `simengine export --format graphml` writes the networks for other tools."
        )
        return

    def ends(codes: np.ndarray) -> np.ndarray:
        return np.column_stack(np.divmod(codes, size))

    places = layout(size, ends(np.concatenate(list(made.values())) if real is None else real))
    panels = (
        [] if real is None else [Network(f"Real\n{plural(len(real), 'tie')}", places, [(_PLAIN, ends(real))])]
    )
    for run in (run for run in runs if run.run_id in made):
        own, name = made[run.run_id], grid.name(conditions[run.condition.digest])
        if real is None:
            panels.append(Network(f"{name}\n{plural(len(own), 'tie')}", places, [(_PLAIN, ends(own))]))
            continue
        hits, missed, false = np.intersect1d(own, real), np.setdiff1d(real, own), np.setdiff1d(own, real)
        title = f"{name}\n{plural(len(hits), 'hit')}, {len(missed):,} missed, {len(false):,} false"
        panels.append(Network(title, places, [(MISS, ends(missed)), (FALSE, ends(false)), (HIT, ends(hits))]))
    several = len({run.world for run in evidence.runs}) > 1 and wanted is None
    caption = (
        f"World {world.name}, {size:,} people, replicate {runs[0].replicate}. "
        "Each person has the same place in "
        f"every panel, set by the {'simulated' if real is None else 'real'} ties."
        + " Directions are counted, but not drawn." * (rules[0] == "directed")
        + " The world was chosen for its size, not for its scores: --world draws another." * several
    )
    title = "Simulated networks" if real is None else "Real and simulated networks"
    yield Figure("networks", title, caption, panels)


def layout(size: int, ties: np.ndarray) -> np.ndarray:
    import networkx as nx

    graph = nx.empty_graph(size + 1)
    # A weak tie from everyone to one unseen centre keeps people with no ties from drifting off.
    graph.add_weighted_edges_from((node, size, 0.12) for node in range(size))
    graph.add_weighted_edges_from((one, other, 1.0) for one, other in ties.tolist())
    places = nx.spring_layout(graph, k=1.6 / size**0.5, iterations=200 if size < 400 else 50, seed=0)
    centred = np.array([places[node] - places[size] for node in range(size)])
    # Turned so that its long side lies across the page.
    return centred @ np.linalg.svd(centred, full_matrices=False)[2].T


def _rule(run: Run, world: World) -> Rule:
    rule = run.condition.params.get("rule")
    return rule if rule in ("either", "both", "directed") else "directed" if world.directed else "either"


def _choose(evidence: Evidence, grid: Grid, wanted: str | None) -> Sequence[Run]:
    """One world and replicate, under the last condition of each series."""
    digests = {row["condition_digest"] for row in grid.conditions}
    places: dict[tuple[str, int], dict[str, Run]] = {}
    for run in evidence.runs:
        complete = evidence.run_results[run.run_id].status == "complete"
        if complete and run.condition.digest in digests and wanted in (None, run.world):
            places.setdefault((run.world_key, run.replicate), {})[run.condition.digest] = run
    if not places:
        return []

    def merit(place: tuple[str, int]) -> tuple[int, int, int]:
        return (
            -len(places[place]),
            abs(len(evidence.contents.worlds[place[0]][0]) - _READABLE_NODES),
            place[1],
        )

    there = places[min(places, key=merit)]
    lines = [
        [there[row["condition_digest"]] for row in rows if row["condition_digest"] in there]
        for rows in grid.series.values()
    ]
    return [line[-1] for line in lines if line][:_MOST_SIMULATED]
