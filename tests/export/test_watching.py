"""Reading a log from a second process while the first is writing it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb
import pytest

import simengine as se
from simengine.errors import LogError
from simengine.log import attachment, snapshot
from simengine.log.database import Database
from simengine.log.snapshot import heartbeat_path, read_heartbeat
from simengine.testing import FakeServer
from simengine.testing.server import from_schema
from tests.helpers import COMMAND, assert_clear_error, cli, outcome, rows, village_study, write_study

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows lets nobody copy an open log")

# Each commit adds a row to two tables and replaces the one in a third, with a checkpoint every few commits.
BUSY_WRITER = """
import select, sys
from simengine.log import attachment
from simengine.log.database import Database
attachment.CHECKPOINT_BYTES = 20_000
with Database(sys.argv[1], write=True, create=True) as database:
    for at in range(100_000):
        rows = {"inputs": [("a", at, "1")], "parts": [(at, f"{at} " * 200)]}
        rows["scores"] = [("a", str(at), [], None)]
        database.write(rows, forget={"scores": ["a"]})
        if not at:
            print(flush=True)
        if select.select([sys.stdin], [], [], 0.001)[0]:
            break
"""
WHOLE = """
SELECT count(*), count(DISTINCT position), max(position) + 1,
    (SELECT count(*) FROM store.parts WHERE text = repeat(part_id || ' ', 200)),
    (SELECT sum(basis::INTEGER + 1) FROM store.scores)
FROM store.inputs
"""
HOLDER = "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only={}); print(flush=True); input()"


@contextmanager
def process(code, log):
    command = [sys.executable, "-c", code, str(log)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()


def release(child):
    child.communicate(b"\n", timeout=60)
    assert child.returncode == 0


def until(check):
    for _ in range(1200):
        if found := check():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@contextmanager
def held_run(tmp_path, log):
    """`simengine run`, stalled by its server after 30 calls until the event is set."""
    go_on, seen = threading.Event(), []

    async def respond(chat):
        seen.append(chat)
        if len(seen) > 30:
            await asyncio.to_thread(go_on.wait, 300)
        return from_schema(chat)

    with FakeServer(respond) as server:
        study = village_study(server.model(concurrency=1), replicates=4, params={"policy": "sequential"})
        file = write_study(tmp_path / "study.toml", study)
        command = [*COMMAND, "run", str(file), "--log", str(log), "--yes"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            try:
                until(lambda: (heartbeat := read_heartbeat(log)) and heartbeat.status.get("calls_made") == 30)
                until(lambda: rows(log, "SELECT count(*) FROM runs WHERE status = 'complete'") == [(2,)])
                yield child, file, go_on
            finally:
                child.kill()
                go_on.set()


def test_every_reading_command_works_during_a_run_and_changes_no_outcome(tmp_path, log):
    with held_run(tmp_path, log) as (child, study, go_on):
        now = json.loads(cli("status", log, "--json").stdout)
        assert (now["state"], now["writer"]["pid"], now["calls"]["total"]) == ("running", child.pid, 30)
        assert now["live"]["turns"] == 48 and now["waiting"]
        assert f"process {child.pid}" in (text := cli("status", log).stdout) and "waiting (" in text
        assert se.sql(log, "SELECT count(*) AS n FROM calls").n[0] == 30
        assert se.show(log, 30)["call_id"] == 30
        assert len(se.score(log).run_scores) == now["runs"]["complete"]
        assert se.export(log, formats="parquet").runs == 4
        assert heartbeat_path(log).stat().st_mode & 0o077 == 0
        assert_clear_error(cli("run", study, "--log", log, "--yes"), "another run", f"process {child.pid}")

        with Database(log) as overtaken:
            go_on.set()
            assert child.wait(120) == 0
            assert overtaken.rows("SELECT count(*) FROM calls") == [(30,)]
        assert se.status(log)["state"] == "complete"
        assert not heartbeat_path(log).exists()
        assert outcome(se.run(study, log=tmp_path / "unwatched.duckdb", yes=True).log) == outcome(log)


def test_a_killed_run_is_read_unchanged_and_resumes(tmp_path, log):
    with held_run(tmp_path, log) as (child, study, go_on):
        child.kill()
        child.wait()
        files = [log, snapshot.wal_path(log)]
        before = [file.read_bytes() for file in files]
        found = se.status(log)
        assert (found["state"], found["needs_wal"], found["calls"]["total"]) == ("killed", True, 30)
        assert [file.read_bytes() for file in files] == before
        go_on.set()
        assert se.run(study, log=log, yes=True).tally.calls_made == 18
    assert not files[1].exists() and not heartbeat_path(log).exists()


def test_every_snapshot_is_whole_amid_commits_and_checkpoints(log, scratch):
    with process(BUSY_WRITER, log) as writer:
        counts, epochs = [], set()
        while len(counts) < 25 or len(epochs) < 5:
            with Database(log) as database:
                (first,) = database.rows(WHOLE)
                assert len(set(first)) == 1 and database.rows(WHOLE) == [first]
                assert not list(scratch.rglob("*.duckdb*"))
                counts.append(first[0])
                epochs.add(database.running().epoch)
        release(writer)
    assert counts == sorted(counts) and counts[-1] > counts[0]
    assert not list(scratch.iterdir())


def test_a_copy_that_a_checkpoint_crosses_is_thrown_away(log, monkeypatch):
    with process(BUSY_WRITER, log):
        copy, crossed = snapshot.shutil.copyfile, []

        def slow_copy(source, target):
            if source == log and not crossed:
                epoch = read_heartbeat(log).epoch
                crossed.append(until(lambda: read_heartbeat(log).epoch > epoch + 4))
            return copy(source, target)

        monkeypatch.setattr(snapshot.shutil, "copyfile", slow_copy)
        assert len(set(rows(log, WHOLE)[0])) == 1 and crossed


def test_readers_come_and_go_as_the_writer_ends(log):
    with process(BUSY_WRITER, log) as writer:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
        while writer.poll() is None:
            assert len(set(rows(log, WHOLE)[0])) == 1
        assert writer.returncode == 0


def test_a_snapshot_is_read_only_and_outlives_a_killed_writer(log):
    with process(BUSY_WRITER, log) as writer, Database(log) as database:
        writer.kill()
        writer.wait()
        assert len(set(database.rows(WHOLE)[0])) == 1
        with pytest.raises(duckdb.Error, match="read-only"):
            database.rows("DELETE FROM store.inputs")


def test_what_a_killed_reader_left_is_swept(log, scratch):
    with process(BUSY_WRITER, log):
        with process("print(flush=True); input()", log) as reader:
            left = scratch / f"simengine-snapshot-{reader.pid}-x"
            left.mkdir()
            rows(log, "SELECT 1")
            assert left.exists()
        rows(log, "SELECT 1")
        assert not left.exists()


def test_a_suspended_run_is_said_to_be_silent(log, monkeypatch):
    code = "import sys; from simengine.log.database import Database as D\n"
    with process(
        f"{code}d = D(sys.argv[1], write=True, create=True); print(flush=True); input()", log
    ) as run:
        run.send_signal(signal.SIGSTOP)
        monkeypatch.setattr(sys.modules[se.status.__module__], "_SILENT_AFTER_S", 0)
        assert "suspended" in se.status(log)["waiting"]["study"]


def test_a_run_waits_for_a_short_reader(log):
    Database(log, write=True, create=True).close()
    with process(HOLDER.format(True), log) as reader, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(Database, log, write=True, create=True)
        time.sleep(0.3)
        assert not writer.done()
        release(reader)
        writer.result().close()


@pytest.mark.parametrize("write", [False, True])
def test_a_log_that_a_client_has_locked_names_it_despite_a_stale_note(log, monkeypatch, write):
    with Database(log, write=True, create=True):
        stale = heartbeat_path(log).read_bytes()
    heartbeat_path(log).write_bytes(stale)
    monkeypatch.setattr(attachment, "OTHERS_WAIT_S", 0.1)
    with process(HOLDER.format(write), log) as client, pytest.raises(LogError, match=f"process {client.pid}"):
        Database(log, write=write)


def test_a_reader_in_the_writers_process_has_one_view_and_leaves_the_lock(log, tmp_path, monkeypatch):
    monkeypatch.setattr(attachment, "CHECKPOINT_BYTES", 0)
    with Database(log, write=True, create=True) as writer:
        os.link(log, tmp_path / "alias.duckdb")
        writer.write({"inputs": [("a", 0, "1")]})
        with Database(tmp_path / "alias.duckdb") as reader:
            for at in (1, 2):
                writer.write({"inputs": [("a", at, "1")]}, forget={"inputs": ["a"]})
            assert reader.rows("SELECT position FROM store.inputs") == [(0,)]
            assert reader.running().pid == os.getpid()
        with pytest.raises(LogError, match="another run"):
            Database(log, write=True)
        other = subprocess.run(
            [sys.executable, "-c", HOLDER.format(True), log], input=b"\n", capture_output=True
        )
        assert b"lock" in other.stderr
    assert rows(log, "SELECT position FROM store.inputs") == [(2,)]


def test_a_note_that_cannot_be_written_does_not_stop_a_run(log):
    heartbeat_path(log).mkdir()
    assert se.run(village_study({"name": "scripted"}), log=log, score=False).complete
