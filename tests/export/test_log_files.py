"""Files that are not usable logs: one clear message each, and the file is left as it was."""

import os
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest

import simengine as se
from simengine.errors import LogError
from simengine.log.database import Database
from simengine.log.snapshot import wal_path
from tests.helpers import rows, village_study


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    log = tmp_path_factory.mktemp("good") / "log.duckdb"
    return se.run(village_study({"name": "scripted"}), log=log, score=False).log


def execute(path, query):
    with duckdb.connect(path) as connection:
        connection.execute(query)


def sqlite(path, good):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE a (b)")


def newer(path, good):
    shutil.copy(good, path)
    execute(path, "UPDATE store.format SET version = 99")


def scrambled(path, good):
    content = good.read_bytes()
    path.write_bytes(content[:12288] + content[:12287:-1])


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, good: path.write_text("id,age\n1,30\n"), "not a simengine log"),
        (sqlite, "not a simengine log"),
        (lambda path, good: execute(path, "CREATE TABLE a (b INTEGER)"), "DuckDB file, but not"),
        (newer, "newer simengine"),
        (lambda path, good: path.write_bytes(good.read_bytes()[:20_000]), "is damaged"),
        (lambda path, good: path.write_bytes(good.read_bytes()[:5_000]), "is damaged"),
        (scrambled, "is damaged"),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is(tmp_path, good, make, message, write):
    # The name holds the words by which DuckDB's errors are told apart.
    path = tmp_path / "wal version's corrupt lock.duckdb"
    make(path, good)
    before = path.read_bytes()
    with pytest.raises(LogError, match=message):
        Database(path, write=write, create=write)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_log_or_a_folder_is_no_log(tmp_path):
    for path in (tmp_path / "none.duckdb", tmp_path):
        with pytest.raises(LogError, match="There is no log"):
            Database(path)
    assert not list(tmp_path.iterdir())


def test_a_stray_wal_is_not_given_a_new_log(log):
    wal_path(log).write_bytes(b"x")
    with pytest.raises(LogError, match="was moved"):
        Database(log, write=True, create=True)


def test_a_damaged_wal_is_named_and_kept(log, good):
    shutil.copy(good, log)
    with duckdb.connect(log) as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        for at in range(20):
            connection.execute(f"INSERT INTO store.parts VALUES ({at}, 'a sentence of some length')")
    damaged = wal_path(log).read_bytes().replace(b"sentence", b"SENTENCE", 1)
    wal_path(log).write_bytes(damaged)
    for write in (False, True):
        with pytest.raises(LogError, match=r"\.wal is damaged"):
            Database(log, write=write)
    assert wal_path(log).read_bytes() == damaged


@pytest.mark.parametrize("part", ["file", "folder"])
def test_a_read_only_log_is_read_and_not_written(log, good, part):
    shutil.copy(good, log)
    guarded = log if part == "file" else log.parent
    guarded.chmod(0o555)
    try:
        if os.access(guarded, os.W_OK):
            pytest.skip("this user may write anywhere")
        assert se.score(log).run_scores
        with pytest.raises(LogError, match="is read-only"):
            se.run(village_study({"name": "scripted"}), log=log)
    finally:
        guarded.chmod(0o755)
    assert log.read_bytes() == good.read_bytes()


def test_a_small_log_is_small_and_in_the_storage_that_duckdb_1_4_reads(good):
    assert good.stat().st_size < 400_000
    ((tags,),) = rows(good, "SELECT tags FROM duckdb_databases() WHERE database_name = 'log'")
    assert tags["storage_version"].startswith("v1.2.0")
    assert rows(good, "FROM pragma_storage_info('store.attempts') WHERE compression = 'ZSTD'")
