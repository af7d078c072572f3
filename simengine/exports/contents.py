"""The part of an export that is about runs and not about people. With a screen, it is fit to be public."""

import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

import simengine
from simengine.digests import to_json
from simengine.exports.formats import table_of
from simengine.exports.privacy import WITHHELD, Screen
from simengine.log.reader import Reader
from simengine.log.records import Condition, Run, RunResult
from simengine.results.scoring import Declarations, Scores, declared_by, read_declarations
from simengine.results.summary import summarise
from simengine.scenarios.declaration import Declaration
from simengine.scoring.score import Score
from simengine.study.plugins import find_scenario
from simengine.study.setup import Trust, restore_setup
from simengine.study.spec import flatten

_USAGE = """
SELECT run_id, status, served_model,
    count(*) FILTER (NOT reused) AS calls, count(*) FILTER (reused) AS reused,
    sum(input_tokens)::BIGINT AS input_tokens, sum(cached_tokens)::BIGINT AS cached_tokens,
    sum(output_tokens)::BIGINT AS output_tokens, sum(cost_usd) AS cost_usd,
    median(latency_s) AS median_latency_s, min(received_at) AS first_at, max(received_at) AS last_at
FROM calls GROUP BY ALL ORDER BY 1, 2, 3
"""
_SUMMARY = ("predictor", "metric", "subset", "mean", "low", "high", "method", "worlds")
_STUDY_KEYS = ("scenario", "seed", "replicates", "budget_usd", "repairs", "max_failed_share")
_PUBLIC_MODEL_KEYS = ("name", "kind", "toy", "temperature", "top_p", "max_tokens", "reasoning_effort")


class Contents:
    def __init__(self, reader: Reader, scores: Scores, screen: Screen | None, trust: Trust) -> None:
        self.reader, self.screen, self.trust = reader, screen, trust
        self.runs = reader.runs()
        self.conditions = {run.condition.digest: run.condition for run in self.runs}
        self.worlds = reader.worlds(list(dict.fromkeys(run.world_key for run in self.runs)))
        run_results = reader.run_results()
        self.results = {run.run_id: run_results.get(run.run_id, RunResult()) for run in self.runs}
        self._all_scores = scores
        self._declared = read_declarations(reader, self.runs, trust)

    def tables(self) -> dict[str, pa.Table]:
        return {
            "runs": table_of(list(map(self._run, self.runs))),
            "scores": self._score_table(),
            "summary": self._summary(),
            "counts": table_of([row for run in self.runs for row in self._counts(run)]),
            "usage": self.reader.database.table(_USAGE),
            "worlds": table_of([self._world(key) for key in self.worlds]),
        }

    def study(self) -> dict[str, Any]:
        return {
            "exported_by": f"simengine {simengine.__version__}",
            "public": bool(self.screen),
            "conditions": list(self.described.values()),
            "sessions": list(map(self._session, self.reader.studies())),
        }

    def notes(self) -> list[str]:
        if not self.screen:
            return []
        withheld = self.screen.withheld.copy()
        withheld["settings"] = to_json(list(self.described.values())).count(to_json(WITHHELD))
        listed = ", ".join(f"{kind} ({count:,})" for kind, count in withheld.items() if count)
        note = f"Withheld, because they name a node or quote a value in the data: {listed}."
        return [note] if listed else []

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        """Each condition, by its digest."""
        return {name: self._condition(one) for name, one in self.conditions.items()}

    @cached_property
    def scores(self) -> Scores:
        scored = [run for run in self.runs if run.run_id in self._all_scores]
        return {run.run_id: self._screened(run, self._all_scores[run.run_id]) for run in scored}

    @cached_property
    def declarations(self) -> Declarations:
        if not self.screen:
            return self._declared
        return {
            name: self.screen.declaration(one, self._inherited[name]) for name, one in self._declared.items()
        }

    @cached_property
    def _inherited(self) -> Declarations:
        """What each condition's built-in scenario declares, which is public already."""
        return {
            name: declared_by(restore_setup(self.reader, self.conditions[name], False, one.extends))
            if one.extends
            else Declaration()
            for name, one in self._declared.items()
        }

    @cached_property
    def world_names(self) -> dict[str, str]:
        """By the data's own name. An ego network may be named after its person."""
        names = {world.name: world.name for world, _ in self.worlds.values()}
        for number, name in enumerate(names, 1):
            if self.screen and self.screen.quotes_data(name, prose=not name.isalpha()):
                self.screen.withheld["names of worlds"] += 1
                names[name] = f"[world {number}]"
        return names

    def _condition(self, condition: Condition) -> dict[str, Any]:
        params, uses_truth = self._settings(condition.params, condition), condition.uses_truth
        model = condition.model | condition.model["sampling"]
        if self.screen and uses_truth and params != condition.params:
            uses_truth = "some of the truth was shown"
        return {
            "condition_id": condition.id,
            "scenario": {key: condition.scenario[key] for key in ("name", "version")}
            | {"plugin": condition.scenario["source"]},
            "seed": condition.seed,
            "data": self._data(condition.data["settings"])
            | {key: condition.data[key] for key in ("synthetic", "citation")},
            "model": self._model({key: value for key, value in model.items() if key != "sampling"}),
            "params": params,
            "wording": condition.wording,
            "repairs": condition.repairs,
            "max_failed_share": condition.max_failed_share,
            "uses_truth": uses_truth,
        }

    def _session(self, logged: dict[str, Any]) -> dict[str, Any]:
        if not self.screen:
            return logged
        by_scenario = {one.scenario["name"]: one for one in self.conditions.values()}
        cells = [
            {key: cell.get(key) for key in _STUDY_KEYS}
            | {"data": self._data(cell["data"]), "model": self._model(cell["model"])}
            | {"params": self._settings(cell["params"], by_scenario.get(cell["scenario"]))}
            for cell in logged["study"]["conditions"]
        ]
        return {key: logged[key] for key in ("started_at", "versions")} | {"study": {"conditions": cells}}

    def _settings(self, params: dict[str, Any], condition: Condition | None) -> dict[str, Any]:
        if not self.screen:
            return params
        extends = condition and self._declared[condition.digest].extends
        return self.screen.settings(params, _own_words(extends) if extends else ())

    def _data(self, settings: dict[str, Any]) -> dict[str, Any]:
        if not self.screen:
            return settings
        harmless = {name for name, shown in self.world_names.items() if name == shown}
        return self.screen.settings(settings, {settings.get("source", ""), *harmless})

    def _model(self, model: dict[str, Any]) -> dict[str, Any]:
        """In public, without the endpoint, which may be a private machine."""
        if not self.screen:
            return model
        extra = {"extra": self.screen.settings(model["extra"])} if model.get("extra") else {}
        return {key: model[key] for key in _PUBLIC_MODEL_KEYS if key in model} | extra

    def _run(self, run: Run) -> dict[str, Any]:
        condition, run_result = self.described[run.condition.digest], self.results[run.run_id]
        return {
            "run_id": run.run_id,
            "condition_id": run.condition.id,
            "scenario": condition["scenario"]["name"],
            "model": condition["model"]["name"],
            "world": self.world_names[run.world],
            "world_key": run.world_key,
            "replicate": run.replicate,
            "seed": condition["seed"],
            "status": run_result.status,
            **({} if self.screen else {"reason": run_result.reason}),
            "turns": run_result.turns,
            "failed_turns": run_result.failed_turns,
            "synthetic": condition["data"]["synthetic"],
            "uses_truth": condition["uses_truth"],
            "params": condition["params"],
            **flatten(condition["params"], "param_"),
        }

    def _world(self, key: str) -> dict[str, Any]:
        world, truth = self.worlds[key]
        return {
            "world": self.world_names[world.name],
            "world_key": key,
            "nodes": len(world),
            "true_ties": None if truth.ties is None else len(truth.ties),
            "directed": world.directed,
            "attributes": list(world.attributes),
        }

    def _screened(self, run: Run, scores: list[Score]) -> list[Score]:
        if not self.screen:
            return scores
        allows = self._allows[run.condition.digest]
        kept = [one for one in scores if allows(one.subset)]
        # A built-in scenario puts values from the data nowhere but in a subset.
        if not self._declared[run.condition.digest].built_in():
            kept = [one for one in kept if allows(one.metric) and allows(one.predictor)]
        self.screen.withheld["scores"] += len(scores) - len(kept)
        return kept

    @cached_property
    def _allows(self) -> dict[str, Callable[[str], bool]]:
        """By condition digest: whether a score's or a counter's name may be public."""
        assert self.screen
        return {name: self.screen.labels(one) for name, one in self._inherited.items()}

    def counts(self, run: Run) -> dict[str, int]:
        counts = self.results[run.run_id].counts
        if not self.screen or self._declared[run.condition.digest].built_in():
            return counts
        return {name: count for name, count in counts.items() if self._allows[run.condition.digest](name)}

    def _counts(self, run: Run) -> list[dict[str, Any]]:
        kept = self.counts(run)
        if self.screen:
            self.screen.withheld["counters"] += len(self.results[run.run_id].counts) - len(kept)
        return [{"run_id": run.run_id, "counter": name, "count": count} for name, count in kept.items()]

    def _score_table(self) -> pa.Table:
        run_ids = [run_id for run_id, listed in self.scores.items() for _ in listed]
        columns: dict[str, list[Any]] = {"run_id": run_ids}
        for name in ("predictor", "metric", "subset", "value"):
            at = Score._fields.index(name)
            columns[name] = [one[at] for listed in self.scores.values() for one in listed]
        return pa.table(columns)

    def _summary(self) -> pa.Table:
        rows = [
            {"condition_id": one.condition.id} | {key: row[key] for key in _SUMMARY}
            for one in summarise(self.runs, self.results, self.scores, self._declared)
            for row in one.score_rows()
        ]
        return table_of(rows)


@cache
def _own_words(scenario: str) -> set[str]:
    """The choices and defaults of a built-in scenario's params."""
    schema = find_scenario(scenario, Path()).value.Params.model_json_schema()
    return set(re.findall(r'"([^"]*)"', to_json(schema)))
