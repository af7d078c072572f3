"""Logs that a release wrote (see make.py) still open whole, replay, report, export and resume."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

import simengine as se
from tests.helpers import rows

FINISHED = ["ties", "links", "signal", "function", "opinions"]
VIEWS = ["runs", "calls", "run_calls", "ties", "true_ties", "node_values", "estimates", "scores"]


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def files(log):
    return {one.name: one.read_bytes() for one in log.parent.glob(f"{log.name}*")}


@pytest.mark.parametrize("name", [*FINISHED, "killed"])
def test_reading_gives_all_that_was_stored_and_changes_nothing(folder, name):
    log = folder / f"cache/{name}.duckdb"
    before = files(log)
    with duckdb.connect(log, read_only=True) as released:
        for view in VIEWS:
            columns = ", ".join(f'"{one}"' for one in released.sql(f"FROM {view}").columns)
            query = f"SELECT {columns} FROM {view} ORDER BY ALL"
            assert rows(log, query) == released.sql(query).fetchall(), view
    assert rows(log, "SELECT count(*) FROM calls")[0][0] >= 16
    assert se.replay(log, trust=True).differences == {}
    assert se.report(log).findings
    assert "runs.csv" in se.export(log).files
    assert "runs.csv" in se.export(log, public=True).files
    se.score(log)
    assert files(log) == before


@pytest.mark.parametrize("name", FINISHED)
def test_the_study_runs_again_with_no_new_call_and_the_same_scores(folder, name):
    log = folder / f"cache/{name}.duckdb"
    stored = rows(log, "SELECT run_id FROM runs ORDER BY 1")
    results = se.run(folder / f"scenarios/{name}.toml")
    assert results.complete and results.tally.calls_made == 0
    assert rows(log, "SELECT run_id FROM runs ORDER BY 1") == stored
    scores = results.scores().set_index(["run_id", "predictor", "metric", "subset"]).value.to_dict()
    released = {tuple(key): value for *key, value in json.loads((folder / "scores.json").read_text())[name]}
    assert {key: scores.get(key) for key in released} == pytest.approx(released)
    assert se.replay(log, trust=True).differences == {}


def test_a_killed_study_pays_only_for_what_it_lacks(folder, server):
    ((paid,),) = rows(folder / "cache/killed.duckdb", "SELECT count(*) FROM calls")
    results = se.run(folder / "scenarios/killed.toml", set={"model.base_url": server.url})
    assert results.complete
    assert 0 < paid < 64 and server.count == 64 - paid
