import asyncio
import hashlib
import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from random import Random

import duckdb
import pytest

import simengine as se
from simengine.scenarios.ties import Ties
from simengine.testing import FakeServer
from simengine.testing.server import from_schema
from tests.helpers import (
    COMMAND,
    POLICIES,
    ROOT,
    assert_clear_error,
    cli,
    outcome,
    rows,
    village_study,
    write_study,
)
from tests.models.fakes import Listener


def shaky(chat):
    """Depends on the messages alone, and needs a repair now and then."""
    if chat.random.random() < 0.15:
        return chat.random.choice(["{broken", {"friends": [999], "pairs": [[999, 1]]}])
    picks = chat.random.sample(sorted(chat.roster), 4)
    return {"friends": picks} if chat.own_number else {"pairs": [picks[:2], picks[2:]]}


def study_on(server, **model):
    study = village_study(server.model(**model), size=25, replicates=2, sweep=POLICIES, max_failed_share=1)
    study["data"]["worlds"] = [1, 2]
    return study


def test_the_outcome_is_the_same_at_any_concurrency(tmp_path):
    random = Random(0)
    with FakeServer(shaky, delay=lambda: random.uniform(0, 0.004)) as server:
        se.run(study_on(server, concurrency=1), log=tmp_path / "1.duckdb", score=False)
        assert server.most_in_flight == 1
        se.run(study_on(server, concurrency=256), log=tmp_path / "256.duckdb", score=False)
        assert server.most_in_flight > 8
    assert outcome(tmp_path / "1.duckdb") == outcome(tmp_path / "256.duckdb")
    assert len(outcome(tmp_path / "1.duckdb")) > 500


def test_a_second_run_and_a_replay_ask_nothing(log):
    with FakeServer(shaky) as server:
        first = se.run(study_on(server), log=log)
        paid, before = server.count, outcome(log)
        again = se.run(study_on(server, concurrency=3, rpm=9000, timeout_s=9), log=log)
        assert (server.count, outcome(log), again.run_scores) == (paid, before, first.run_scores)
    replayed = se.replay(log)
    assert (replayed.differences, replayed.tally.calls_reused) == ({}, paid)
    assert replayed.run_scores == first.run_scores
    sent = sorted(json.dumps(chat.messages) for chat in server.chats)
    assert sorted(json.dumps(json.loads(text)) for (text,) in rows(log, "SELECT messages FROM calls")) == sent


def test_one_more_world_or_replicate_pays_only_for_itself(server, log):
    study = village_study(server.model(), size=10, sweep=POLICIES)
    counts = []
    for changes in ({}, {"replicates": 2}, {"replicates": 2, "data.worlds": [1, 2]}):
        se.run(study, log=log, set=changes, score=False)
        counts.append(server.count)
    assert counts == [21, 42, 84]


def test_identical_messages_are_separate_samples(server, log):
    study = village_study(server.model(), size=2, replicates=5, params={"policy": "global", "attributes": 0})
    se.run(study, log=log, score=False)
    assert rows(log, "SELECT count(*), count(DISTINCT messages) FROM calls") == [(5, 1)]
    assert server.count == 5


def test_conditions_that_ask_the_same_pay_once(log):
    with FakeServer(delay=lambda: 0.01) as server:
        model = server.model(price={"input": 1, "output": 1})
        # Both limits are above the size of the village, so the prompts are the same.
        results = se.run(village_study(model, sweep={"params.max_choices": [20, 30]}), log=log, score=False)
    assert server.count == 12
    assert rows(log, "SELECT count(*) FROM calls GROUP BY run_id") == [(12,), (12,)]
    assert rows(log, "SELECT sum(cost_usd) FROM calls")[0][0] == pytest.approx(results.tally.cost_usd)


def start(study, log):
    return subprocess.Popen(
        [*COMMAND, "run", study, "--log", log, "--no-score"],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_killed_at_any_moment_it_pays_again_only_for_calls_in_flight(tmp_path, log):
    with FakeServer(shaky, delay=lambda: 0.005) as server:
        study = write_study(tmp_path / "study.toml", study_on(server, concurrency=8))
        se.run(study, log=tmp_path / "whole.duckdb", score=False)
        needed, server.count = server.count, 0
        moments = [lambda: any(tmp_path.glob("log.*")), log.exists]
        moments += [lambda count=count: server.count >= count for count in (1, 60, needed - 20)]
        for moment in moments:
            with start(study, log) as process:
                wait_until(moment)
                process.kill()
        assert cli("run", study, "--log", log, "--no-score").returncode == 0
        assert needed <= server.count <= needed + 1 + 2 * 8
    assert outcome(log) == outcome(tmp_path / "whole.duckdb")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_collects_the_replies_in_flight_unless_pressed_again(tmp_path, log, stop, presses):
    answering = threading.Event()

    async def respond(chat):
        held = server.count > 30
        if held:
            await asyncio.to_thread(answering.wait, 60)
        return from_schema(chat)

    with FakeServer(respond) as server:
        study = study_on(server, concurrency=4, price={"input": 1, "output": 1}) | {"budget_usd": 5}
        study = write_study(tmp_path / "study.toml", study)
        with start(study, log) as process:
            wait_until(lambda: server.count == 34)
            process.send_signal(stop)
            process.send_signal(stop)  # As a launcher passes it on.
            assert "4 calls in flight" in next(line for line in process.stderr if "Stopping" in line)
            time.sleep(0.2)
            process.send_signal(stop) if presses == 2 else answering.set()
            said = process.communicate(timeout=20)[1]
        answering.set()
        assert (process.returncode, "Traceback" in said, "To resume" in said) == (130, False, True)
        lost = 4 if presses == 2 else 0
        assert (server.count, rows(log, "SELECT count(*) FROM calls")) == (34, [(34 - lost,)])
        ((booked,),) = rows(log, "SELECT arg_max(ceiling, position) FROM store.reserves")
        assert (booked == pytest.approx(se.status(log)["calls"]["cost_usd"])) == (not lost)
        assert cli("replay", log, "--no-score").returncode != 0
        assert se.run(study, log=log, score=False).complete
        assert server.count == lost + 2 * 2 * 51


def test_a_cancelled_study_collects_its_replies_too(log):
    async def main():
        work = asyncio.create_task(se.run_async(study_on(server, concurrency=4), log=log))
        await asyncio.to_thread(wait_until, lambda: server.count >= 10)
        work.cancel()
        with pytest.raises(asyncio.CancelledError):
            await work

    with FakeServer(delay=lambda: 0.1) as server:
        asyncio.run(main())
    assert rows(log, "SELECT count(*) FROM calls") == [(server.count,)] and server.count < 20


def test_export_ends_cleanly_on_ctrl_c(tmp_path, log):
    se.run(village_study({"name": "scripted"}, size=300, replicates=6), log=log, score=False)
    out = tmp_path / "out"
    for moment in out.exists, lambda: any(out.glob("*/*.csv")), lambda: any(out.glob("*/networks")):
        with subprocess.Popen(
            [*COMMAND, "export", log, "-o", out], stderr=subprocess.PIPE, text=True
        ) as process:
            wait_until(moment)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]
        assert (process.returncode, "Traceback" in said, out.exists()) == (130, False, False), said


def test_a_log_without_its_wal_holds_nearly_all_knows_it_and_keeps_the_budget(tmp_path, log):
    with FakeServer(delay=lambda: 0 if server.count != 150 else 300) as server:
        model = server.model(concurrency=1, price={"input": 10, "output": 10})
        study = write_study(tmp_path / "s.toml", village_study(model, size=40, replicates=20, budget_usd=2))
        copy = tmp_path / "copy.duckdb"

        def calls_in_a_copy():
            shutil.copyfile(log, copy)
            time.sleep(0.2)
            with suppress(se.SimengineError):  # It may be copied in the middle of a checkpoint.
                return se.status(copy)["calls"]["total"]

        with start(study, log) as process:
            wait_until(lambda: server.count == 150)
            wait_until(lambda: calls_in_a_copy() == 149)
            process.kill()
        assert (se.status(log)["lacks_tail"], se.status(copy)["lacks_tail"]) == (False, True)

        # Now it is killed while calls pour in, so some are in the .wal alone.
        with start(study, log) as process:
            wait_until(lambda: server.count >= 200)
            process.kill()
        shutil.copyfile(log, copy)
        before, kept = copy.read_bytes(), se.status(copy)["calls"]
        assert "copy.duckdb.wal" in cli("status", copy).stdout
        assert "copy.duckdb.wal" in cli("score", copy).stdout
        assert_clear_error(cli("run", study, "--log", copy), "copy.duckdb.wal", "--yes")
        assert copy.read_bytes() == before
        exported = se.export(copy, formats="log").folder / "log.duckdb"
        assert (
            rows(exported, "SELECT ceiling FROM store.reserves")[0][0] >= se.status(log)["calls"]["cost_usd"]
        )
        assert_clear_error(cli("run", study, "--log", copy, "--yes"), "budget")
    lost = se.status(log)["calls"]["cost_usd"] - kept["cost_usd"]
    assert 1.7 < se.status(copy)["calls"]["cost_usd"] + lost <= 2
    assert not se.status(copy)["lacks_tail"]


def test_the_recorded_demo_replays_and_is_not_written_to():
    recording = ROOT / "cache" / "recorded-demo.duckdb"
    before = hashlib.sha256(recording.read_bytes()).digest()
    result = cli("replay", recording, "--json")
    assert result.returncode == 0, result.stderr
    assert "by place" not in result.stderr
    replayed = json.loads(result.stdout)
    assert (replayed["mismatches"], replayed["calls"]["calls_made"]) == ({}, 0)
    assert replayed["calls"]["calls_reused"] >= 41
    assert hashlib.sha256(recording.read_bytes()).digest() == before


def test_the_recorded_demo_still_serves_as_a_cache(log):
    """Replay takes worlds and wording from the log. This guards the readers and the wording as well."""
    shutil.copy(ROOT / "cache" / "recorded-demo.duckdb", log)
    ((identity,),) = rows(log, "SELECT DISTINCT identity FROM store.attempts")
    model = {"name": lambda request: pytest.fail("a prompt or a key has drifted"), "id": identity}
    model["probabilities"] = "tokens"
    se.run(
        ROOT / "simengine" / "demos" / "ties.toml",
        log=log,
        set={"model": model},
        score=False,
        observer=Listener(answer=True),
    )
    assert rows(log, "SELECT status, count(*) FROM runs GROUP BY ALL") == [("complete", 8)]


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM store.attempts WHERE call_id = 3",
        """UPDATE store.attempts SET response = '{"friends": []}' WHERE call_id = 3""",
        "UPDATE store.outcomes SET sources = sources[2:], targets = targets[2:]",
    ],
)
def test_replay_fails_on_a_log_that_was_edited(log, edit):
    se.run(village_study({"name": "scripted"}), log=log, score=False)
    with duckdb.connect(log) as connection:
        connection.execute(edit)
    assert_clear_error(cli("replay", log, "--no-score"), "did not replay")


def test_a_log_of_an_older_scenario_version_replays_by_place(log, monkeypatch):
    with FakeServer(shaky) as server:
        se.run(study_on(server), log=log, score=False)
    ask = Ties.ask

    def reworded(self, turn, view):
        asked = ask(self, turn, view)
        asked.prompt += " Think well."
        return asked

    monkeypatch.setattr(Ties, "ask", reworded)
    assert len(se.replay(log, score=False).differences) == 12
    monkeypatch.setattr(Ties, "version", Ties.version + 1)
    assert se.replay(log, score=False).differences == {}


def test_a_reworded_persona_makes_an_edition_and_keeps_the_old_replies(server, tmp_path, log):
    wording = tmp_path / "words.toml"
    study = village_study(server.model(), personas=str(wording))
    for text, paid in (("", 12), ('separator = "; "', 24), ("", 24)):
        wording.write_text(text)
        se.run(study, log=log, score=False)
        assert (server.count, rows(log, "SELECT count(*) FROM runs")) == (paid, [(1,)])
    assert se.replay(log, score=False).differences == {}


def test_an_id_cannot_pass_one_models_replies_off_as_anothers(server, log):
    study = village_study(server.model(id="lab"), size=3)
    se.run(study, log=log, score=False)
    with pytest.raises(se.StudyError, match="an id of its own"):
        se.run(study, log=log, set={"model.name": "bigger"}, yes=True)
    assert rows(log, "SELECT model FROM runs") == [("fake",)]


def test_running_some_of_a_logs_worlds_leaves_its_scores_alone(log):
    study = village_study({"name": "scripted"}, size=30)
    se.run(study, log=log, set={"data.worlds": [1, 2, 3]})
    before = rows(log, "FROM scores ORDER BY ALL")
    assert len(se.run(study, log=log, set={"data.worlds": [1]}).run_scores) == 1
    assert rows(log, "FROM scores ORDER BY ALL") == before


def test_ctrl_c_is_heard_before_any_call_too(tmp_path, log):
    slow = "import time, pathlib, simengine as se\nclass Slow(se.Source):\n    def load(self):\n"
    slow += f"        pathlib.Path({str(tmp_path / 'reading')!r}).touch()\n        time.sleep(600)\n"
    (tmp_path / "slow.py").write_text(slow)
    study = write_study(tmp_path / "s.toml", village_study({"name": "scripted"}, data={"source": "slow.py"}))
    with start(study, log) as process:
        wait_until((tmp_path / "reading").exists)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=20)[1]
    assert (process.returncode, "Traceback" in said) == (130, False)
