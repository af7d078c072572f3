"""The networks in a log: each world's real one, and beside it what the agents made or predicted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simengine.analysis.audit.sources import Choice, implied_settings, real_subject
from simengine.analysis.audit.subject import Found, Rankers, Subject
from simengine.engine.effects import Outcome
from simengine.errors import LogError, suggest
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Condition, Run
from simengine.results.declarations import Declarations, read_declarations
from simengine.results.summary import label, varying_factors
from simengine.scenarios.links import Links
from simengine.scoring.sparse import adjacency
from simengine.study.setup import Setup, restore_setup
from simengine.text import plural

_NO_SAY_IN_HITS = (
    "Params",
    "version",
    "ask",
    "apply",
    "fallback",
    "score",
    "baselines",
    "tables",
    "report_run",
)
"""A subclass of Links that replaces only these is audited without running its code."""


def from_log(path: Path, choice: Choice) -> Found:
    with Database(path) as database:
        reader = Reader(database)
        chosen = _choose(path, reader.runs(), choice)
        ended = {
            run_id for run_id, run_result in reader.run_results().items() if run_result.status == "complete"
        }
        runs = [run for run in chosen if run.run_id in ended]
        if not runs:
            raise LogError(f"{path} has no complete run to audit. Finish the study with `simengine run`.")
        declared = read_declarations(reader, runs, choice.trust)
        conditions = {run.condition.digest: run.condition for run in runs}
        rankings = {
            name: restore_setup(reader, one, choice.trust, declared[name].built_in(_NO_SAY_IN_HITS))
            for name, one in conditions.items()
            if declared[name].extends == "links"
        }
        first = conditions[next(iter(rankings or conditions))]
        found = Found([], settings=implied_settings(first.seed, bool(rankings), first.params))
        found.heeded = ("worlds", "runs")
        if left := len(chosen) - len(runs):
            found.notes.append(f"{path.name}: left out {plural(left, 'run')} that did not complete.")
        abouts = _describe(list(conditions.values()))
        by_world = defaultdict(list)
        for run, outcome in reader.outcomes(runs):
            by_world[run.world_key].append((run, outcome))
        for finished in by_world.values():
            found.subjects += _world_subjects(reader, finished, abouts, declared, rankings)
    if not found.subjects:
        raise LogError(f"{path} holds no network: its runs neither make nor predict ties. Name another log.")
    return found


def _choose(path: Path, runs: list[Run], choice: Choice) -> list[Run]:
    worlds = dict.fromkeys(run.world for run in runs)
    for world in choice.worlds:
        if world not in worlds:
            raise LogError(f"{path} has no world '{world}'. {suggest(world, worlds)}")
    for start in choice.runs:
        if not any(run.run_id.startswith(start) for run in runs):
            raise LogError(f"{path} has no run '{start}'. The view `runs` lists them: see `simengine sql`.")
    starts = tuple(choice.runs) or ("",)
    return [run for run in runs if run.world in (choice.worlds or worlds) and run.run_id.startswith(starts)]


def _describe(conditions: Sequence[Condition]) -> dict[str, dict[str, Any]]:
    """By condition digest."""
    factors = varying_factors(conditions)
    abouts = {}
    for one in conditions:
        own = {key: value for key, value in factors[one.id].items() if key != "model" and value is not None}
        abouts[one.digest] = {
            "condition": ", ".join(filter(None, [one.model["name"], label(own)])),
            "condition_digest": one.digest,
            "model": one.model["name"],
            "model_kind": one.model["kind"],
            "toy_model": one.model["toy"],
            "uses_truth": one.uses_truth,
        }
    return abouts


def _world_subjects(
    reader: Reader,
    finished: list[tuple[Run, Outcome]],
    abouts: dict[str, dict[str, Any]],
    declared: Declarations,
    rankings: dict[str, Setup],
) -> list[Subject]:
    first = finished[0][0]
    world, truth = reader.worlds([first.world_key])[first.world_key]
    real = real_subject(world, truth, {key: first.condition.data[key] for key in ("synthetic", "citation")})
    known = truth.ties is not None
    repeated = any(run.replicate for run, _ in finished)
    made, rankers = [], dict[str, Rankers]()
    for run, outcome in finished:
        about = abouts[run.condition.digest]
        if setup := rankings.get(run.condition.digest):
            scenario = setup.scenario_for(run, world, truth)
            assert isinstance(scenario, Links)
            entry = rankers.setdefault(run.condition.digest, Rankers(about, scenario.params.k))
            entry.splits.append(scenario.hits(outcome, truth))
            entry.short_rankings += outcome.counts.get("short_rankings", 0)
            entry.failed_turns += len(outcome.failures)
        elif outcome.ties or declared[run.condition.digest].extends == "ties":
            simulated = replace(
                real,
                name=f"{real.name}, {about['condition']}"
                + (f", replicate {run.replicate}" if repeated else ""),
                network=adjacency(len(world), outcome.ties),
                about=real.about | about | {"run_id": run.run_id, "replicate": run.replicate},
                notes=[],
                real=real if known else None,
            )
            made.append(simulated)
    real.rankers = list(rankers.values())
    return [real, *made] if known else made
