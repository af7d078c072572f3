import json
import subprocess
import sys

import duckdb
import pytest

import simengine as se
from simengine.study.spec import Study, parse_overrides
from tests.helpers import POLICIES, assert_clear_error, cli, rows, village_study, write_study

KARNATAKA = {"source": "karnataka", "path": "gone.zip"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"replicate": 2}, "unknown key 'replicate'. Did you mean 'replicates'"),
        ({"params.polcy": "local"}, "Did you mean 'policy'"),
        ({"model.temprature": 1}, "Did you mean 'temperature'"),
        ({"model.price": {"input": 1, "ouput": 1}}, "'model.price.ouput'. Did you mean 'output'"),
        ({"data.sise": 3}, "Did you mean 'size'"),
        ({"sweep.params.polcy": ["local"]}, "Did you mean 'policy'"),
        ({"sweep.params.policy": "local"}, "must be a list"),
        ({"sweep.params.policy": ["local", "lokal"]}, "'params.policy' cannot be 'lokal'"),
        ({"scenario": "tie"}, "Did you mean 'ties'"),
        ({"data.source": "karnatka"}, "Did you mean 'karnataka'"),
        ({"params.attributes": ["cast"]}, "Did you mean 'caste'"),
        ({"params.attributes": 40}, "too many"),
        ({"model.replicates": 2}, "belongs at the top"),
        ({"policy": "global"}, "as params.policy"),
        ({"data.worlds": []}, "at least one world"),
        ({"personas": "~nobody-here/x.toml"}, "Correct 'personas'"),
        ({"model.extra": {"max_tokens": "many"}}, "Set model.max_tokens"),
        ({"model.extra": {"seed": 2**70}}, "cannot be sent as JSON"),
        ({"replicates": 0}, "'replicates' cannot be 0"),
        ({"personas": "gone.toml"}, "Correct 'personas'"),
        ({"data": KARNATAKA}, "Download datav4.0.zip"),
        ({"data": KARNATAKA | {"worlds": [99]}}, "no village '99'"),
        ({"data": KARNATAKA | {"relation": "borrow"}}, "borrowmoney"),
        ({"model.base_url": "localhost:8000"}, "not a web address"),
        ({"model": {"name": "models/gone.gguf"}}, "There is no file"),
        ({"model.api_key_env": "UNSET_KEY", "data.size": 3}, "Set UNSET_KEY"),
        ({"budget_usd": 1}, "needs the price"),
        ({"model.id": "x", "sweep.model.name": ["a", "b"]}, "its own model.id"),
    ],
)
def test_a_bad_study_is_refused_with_the_remedy(server, log, changes, words):
    with pytest.raises(se.SimengineError) as caught:
        se.run(village_study(server.model()), log=log, set=changes)
    assert words in str(caught.value)
    assert server.count == 0


def test_files_that_cannot_be_read(tmp_path, server):
    assert_clear_error(cli("run", tmp_path / "gone.toml"), "Check the path")
    (tmp_path / "bad.toml").write_text("scenario = ties")
    assert_clear_error(cli("run", tmp_path / "bad.toml"), "not valid TOML", "line 1")
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    study = write_study(
        tmp_path / "s.toml", village_study(server.model(), data=KARNATAKA | {"path": "cut.zip"})
    )
    assert_clear_error(cli("run", study), "damaged", "Download")
    assert_clear_error(cli("replay", tmp_path / "gone.duckdb"), "no log")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bad.toml", "cut.zip", "s.toml"]


def test_a_zip_that_is_damaged_inside(real_data, tmp_path, log):
    content = bytearray((real_data / "karnataka" / "datav4.0.zip").read_bytes())
    start = content.index(b"adj_allVillageRelationships_vilno_10.csv") + 200
    content[start : start + 50] = bytes(50)
    (tmp_path / "data.zip").write_bytes(content)
    with pytest.raises(se.DataError, match="damaged"):
        se.run(village_study({"name": "scripted"}, data=KARNATAKA | {"path": tmp_path / "data.zip"}), log=log)


@pytest.mark.parametrize(
    ("kind", "words"),
    [("text", "not a simengine log"), ("foreign", "not a simengine log"), ("newer", "Upgrade")],
)
def test_a_log_that_is_not_ours_is_left_alone(tmp_path, server, log, kind, words):
    study = write_study(tmp_path / "s.toml", village_study(server.model()))
    if kind == "text":
        log.write_text("my thesis")
    else:
        if kind == "newer":
            se.run(study, log=log, set={"model": {"name": "scripted"}}, score=False)
        with duckdb.connect(log) as connection:
            connection.execute(
                "UPDATE store.format SET version = 99" if kind == "newer" else "CREATE TABLE t (x INT)"
            )
    before = log.read_bytes()
    assert_clear_error(cli("run", study, "--log", log), words)
    assert (log.read_bytes(), server.count) == (before, 0)


def test_a_log_that_another_program_holds(tmp_path, server, log):
    study = write_study(tmp_path / "s.toml", village_study(server.model(), size=3))
    se.run(study, log=log, score=False)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, log], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        assert_clear_error(cli("run", study, "--log", log, "--set", "replicates=2"), str(holder.pid))
    assert server.count == 3


def test_set_reads_values_as_typed_and_takes_a_key_out_of_the_sweep():
    typed = ["params.policy=local", "data.worlds=[1, 2]", "params.attributes=[caste,age]", "seed = 3"]
    study = Study.load(village_study({}, sweep=POLICIES)).override(parse_overrides(typed))
    ((_, cell),) = study.cells()
    assert (cell.params, cell.seed) == ({"policy": "local", "attributes": ["caste", "age"]}, 3)
    assert cell.data["worlds"] == [1, 2]


def test_several_models_and_a_sweep_through_the_command_line(tmp_path, server):
    models = [server.model(name="one"), server.model(name="two")]
    sweep = {"model": {"temperature": [0, 1]}, "params": {"attributes": [2, 4]}}
    study = write_study(tmp_path / "s.toml", village_study(models, size=4, sweep=sweep))
    study.write_bytes(b"\xef\xbb\xbf" + study.read_bytes().replace(b"\n", b"\r\n"))
    ran = cli("run", study, "--no-score", "--json")
    assert (len(json.loads(ran.stdout)["runs"]), server.count) == (8, 32)
    assert {(chat.body["model"], chat.body["temperature"]) for chat in server.chats} == {
        (name, heat) for name in ("one", "two") for heat in (0, 1)
    }
    assert "32 made" in ran.stderr and "\x1b" not in ran.stderr
    log = tmp_path / "cache" / "s.duckdb"
    assert rows(log, "FROM scores") == []
    assert "random" in cli("score", log).stdout
    assert rows(log, "SELECT count(DISTINCT run_id) FROM scores") == [(8,)]


def test_set_reaches_into_swept_tables():
    study = Study.load(village_study({}, sweep={"params": [{"policy": "local"}, {"policy": "global"}]}))
    assert [cell.params["attributes"] for _, cell in study.override({"params.attributes": 8}).cells()] == [
        8,
        8,
    ]


def test_a_missing_key_for_any_model_is_found_before_the_first_call(server, log):
    with pytest.raises(se.StudyError, match="UNSET_KEY"):
        se.run(village_study([server.model(), server.model(name="b", api_key_env="UNSET_KEY")]), log=log)
    assert server.count == 0
