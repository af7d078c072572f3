"""A scenario's report follows from what it declares, and a built-in gets nothing that a plug-in cannot."""

import ast
import json
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from pydantic import BaseModel

import simengine as se
from simengine.document.blocks import Figure
from simengine.scenarios.links import Links
from simengine.scenarios.signal import Signal
from simengine.scenarios.ties import Ties
from simengine.scoring import PROBABILITY_METRICS
from tests.helpers import POLICIES, ROOT, cli, rows, village_study
from tests.report.pages import SCRIPTED, parse, undrawn

VILLAGES = {"source": "synthetic", "size": 24, "worlds": [1, 2, 3]}
BUILT_IN = {
    "ties": (Ties, VILLAGES),
    "links": (Links, VILLAGES),
    "signal": (Signal, {"source": "field", "size": 10, "steps": 4}),
}


def plain(document):
    """All but the sections that tell the time or name the scenario."""
    kept = [one for one in document.sections if one.title not in ("Methods", "Cost and health", "Calls")]
    return repr(replace(document, title="", subtitle="", sections=kept))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_subclass_of_a_built_in_gets_all_that_the_built_in_does(tmp_path, name):
    kind, data = BUILT_IN[name]
    file = tmp_path / "mine.py"
    file.write_text(f"from {kind.__module__} import {kind.__name__} as Base\nclass Mine(Base): pass")
    found = []
    for scenario, place in (name, "theirs"), (str(file), "mine"):
        study = {"scenario": scenario, "data": data, "model": SCRIPTED, "replicates": 2}
        log = se.run(study, log=tmp_path / place / "log.duckdb").log
        seen = {"scores": se.score(log).table().to_csv()}
        for public in False, True:
            folder = se.export(log, public=public).folder
            seen[f"report {public}"] = plain(undrawn(log, public))
            seen[f"templates {public}"] = [one.read_text() for one in folder.glob("templates/prompts-*")]
            for table in "scores", "summary", "worlds":
                frame = pd.read_parquet(folder / f"{table}.parquet")
                seen[f"{table} {public}"] = frame.filter(regex="(?<!_id)$").to_csv()
            assert seen[f"templates {public}"]
        if name != "signal":
            audit = se.audit(log, permutations=99, splits=1).document()
            seen["audit"] = re.sub(r"\b[0-9a-f]{8,16}\b", "", plain(audit))
        found.append(seen)
    for part in found[0]:
        assert found[0][part] == found[1][part], part


EVERYDAY = {
    *("ties", "agents", "real", "random", "attributes", "missing", "rule", "layout", "prompt", "network"),
    *("choices", "group", "counts", "friends", "k", "estimates", "window", "history", "mean", "readings"),
    *("rounds", "policy", "roster", "steps", "order", "start", "bias", "neighbours", "reasons", "question"),
    *("live", "mask", "filtered", "wording", "wordings", "ceiling"),
}
"""Words that a scenario uses, and that other code uses in a sense of its own."""


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_built_in_is_named_outside_its_folder(name):
    kind, package = BUILT_IN[name][0], ROOT / "simengine"
    own = {*(one.name for one in (*kind.metrics, *kind.predictors)), *kind.Params.model_fields}
    own = (own | kind.subset_labels.keys()) - EVERYDAY - {one.name for one in PROBABILITY_METRICS}
    found = {}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package).parts
        if parts[0] == "analysis" or parts[-1] == "analyses.py" or (parts[0] == "scenarios" and parts[2:]):
            continue
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
        if named := own & {one.removeprefix("params.") for one in texts if isinstance(one, str)}:
            found[str(path.relative_to(package))] = named
    assert found == {}


class Reply(BaseModel):
    yes: bool


class Undeclared(se.Scenario):
    class Params(se.Params):
        metric: str = "error_free_share"

    def ask(self, turn, view):
        return se.Ask("Yes?", Reply)

    def apply(self, turn, view, reply):
        return ()

    def score(self, outcome, truth):
        yield se.Score(self.params.metric, 0.8 + self.draws.uniform("noise") / 100)

    def baselines(self, outcome, truth, dataset):
        yield se.Score(self.params.metric, 0.3, "guess")


class Higher(Undeclared):
    metrics = [se.Metric("error_free_share", better="higher")]


class Lower(Undeclared):
    metrics = [se.Metric("error_free_share", better="lower")]


@pytest.mark.parametrize(
    ("scenario", "metric", "verdict"),
    [
        (Higher, "error_free_share", "better"),
        (Lower, "error_free_share", "worse"),
        (Undeclared, "error_free_share", "higher"),
        (Undeclared, "weight_loss", "higher"),
        (Undeclared, "f1", "better"),
        (Undeclared, "mae", "worse"),
    ],
)
def test_a_direction_is_declared_and_never_read_from_a_name(log, scenario, metric, verdict):
    study = village_study(SCRIPTED, 5, scenario=scenario, replicates=6, params={"metric": metric})
    for results in se.run(study, log=log), se.score(log):
        assert [row["verdict"] for row in results.findings()["baselines"]] == [verdict]
        assert ("beat" in " ".join(results.document().findings)) == (verdict != "higher")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"metrics": "f1"}, "list of se.Metric"),
        ({"report_sections": classmethod(lambda cls, params: [se.Section("A", [object()])])}, "plain data"),
        ({"report_sections": classmethod(lambda cls, params: [se.Section("A", [3])])}, "sections.0.blocks"),
    ],
)
def test_a_wrong_declaration_is_refused_before_any_call(log, server, members, words):
    with pytest.raises(se.StudyError, match=words):
        se.run(village_study(server.model(), scenario=type("Mine", (Undeclared,), members)), log=log)
    assert server.count == 0


def test_replay_keeps_the_statistics_in_its_json(log):
    results = se.run(village_study(SCRIPTED, replicates=3, sweep=POLICIES), log=log)
    printed = cli("replay", log, "--json")
    replayed = json.loads(printed.stdout)
    assert replayed["mismatches"] == {} and "0/0" not in printed.stderr
    assert len(replayed["differences"]) == 3
    for part, expected in results.findings().items():
        assert replayed[part] == json.loads(json.dumps(expected))


def test_the_policies_are_there_in_a_new_interpreter():
    subprocess.run([sys.executable, "-c", "import simengine as se; se.policies.rounds"], check=True)


def test_an_interval_is_printed_as_a_time(log):
    se.run(village_study(SCRIPTED), log=log, score=False)
    assert "1 day 0:00:05" in cli("sql", log, "SELECT INTERVAL '1 day 5 seconds'").stdout


def test_a_plugin_with_no_report_code_shows_its_rounds_and_its_network(tmp_path):
    se.init(tmp_path)
    log = se.run(tmp_path / "scenarios/opinions.toml").log
    figures = {one.name: one for one in undrawn(log).figures() if isinstance(one, Figure)}
    ((_, steps, means),) = figures["values"].panels[0].series
    query = "SELECT step, avg(value::DOUBLE) FROM node_values GROUP BY step ORDER BY step"
    assert list(zip(steps, (one.mean for one in means), strict=True)) == rows(log, query)
    assert "last opinion" in figures["networks"].caption
    assert "--trust" not in parse(se.report(log).path).text
    prompts = se.preview(tmp_path / "scenarios/opinions.toml")
    assert ["Your friends said" in one["messages"][-1]["content"] for one in prompts] == [False, False, True]
