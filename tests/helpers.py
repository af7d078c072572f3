import json
import subprocess
import sys
from pathlib import Path

from simengine.log.database import Database
from simengine.models.settings import SMALL_MODEL

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "simengine"]
SMALL = {"name": SMALL_MODEL}
POLICIES = {"params.policy": ["global", "local", "sequential"]}


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def rows(log, query, *values):
    with Database(log) as database:
        return database.rows(query, *values)


def village_study(model, size=12, **more):
    return {"scenario": "ties", "data": {"source": "synthetic", "size": size}, "model": model} | more


def write_study(path, study):
    path.write_text("".join(f"{json.dumps(key)} = {_toml(value)}\n" for key, value in study.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, default=str)


def outcome(log):
    """Every run's status and ties, by what the run is rather than by its id."""
    return rows(
        log,
        "SELECT world, replicate, params, status, counts, source, target "
        "FROM runs LEFT JOIN ties USING (run_id) ORDER BY ALL",
    )


def assert_clear_error(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert result.stderr.count("error:") == 1, result.stderr
    for word in words:
        assert word in result.stderr, result.stderr
