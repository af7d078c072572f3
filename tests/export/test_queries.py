import json
import subprocess
import sys

import pytest

import simengine as se
from simengine.errors import LogError
from tests.helpers import assert_clear_error, cli

NUMBERS = (
    "SELECT 9007199254740993 AS id, 0.1::DOUBLE + 0.2 AS x, sum(9007199254740993) AS total, "
    "170141183460469231731687303715884105 AS huge, 1 AS id"
)


def test_numbers_keep_every_digit(hostile):
    exact = ["9007199254740993", "0.30000000000000004", "9007199254740993"]
    exact += ["170141183460469231731687303715884105", "1"]
    assert cli("sql", hostile, NUMBERS).stdout.splitlines()[2].split() == exact
    (row,) = json.loads(cli("sql", hostile, NUMBERS, "--json").stdout)
    assert list(map(str, row.values())) == exact
    assert se.sql(hostile, "SELECT unnest([9007199254740993, NULL]) AS id").id[0] == 9007199254740993


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM store.runs",
        "SELECT 1; SELECT 2",
        "",
        "COPY runs TO 'a.csv'",
        "FROM rnus",
        "SELECT 'a'::INT",
    ],
)
def test_anything_but_one_good_select_is_refused(hostile, query):
    with pytest.raises(LogError, match=r"single SELECT|views are: calls"):
        se.sql(hostile, query)


def test_a_query_cannot_read_other_files(hostile, tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(LogError, match="disabled"):
        se.sql(hostile, f"FROM read_csv('{tmp_path}/a.csv')")


def test_replies_and_attributes_stay_text_in_the_terminal(hostile):
    shown = cli("show", hostile, "--status", "invalid").stdout
    listed = cli("sql", hostile, "SELECT response FROM calls WHERE status = 'invalid'").stdout
    for text in (shown, listed):
        assert "=HYPERLINK(1)\\x1b[2J" in text and "\x1b" not in text
    assert "[bold red]red[/]" in shown
    failed = cli("sql", hostile, "SELECT response::INTEGER FROM calls WHERE status = 'invalid'")
    assert_clear_error(failed, "HYPERLINK")
    assert "\x1b" not in failed.stderr


def test_status_counts_a_shared_call_once(hostile):
    found = se.status(hostile)
    assert (found["state"], found["runs"]["complete"], found["live"]) == ("complete", 4, None)
    assert found["calls"]["by_status"] == {"ok": 16, "invalid": 2}
    assert found["calls"]["cost_usd"] == pytest.approx(se.sql(hostile, "FROM calls").cost_usd.sum())


def test_ctrl_c_ends_a_long_query(hostile):
    code = (
        "import signal, sys, threading, simengine as se; se.sql(sys.argv[1], 'SELECT 1'); "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start(); "
        "se.sql(sys.argv[1], 'SELECT sum(hash(i)) FROM range(1000000000000) t(i)')"
    )
    done = subprocess.run([sys.executable, "-c", code, hostile], capture_output=True, text=True, timeout=60)
    assert done.stderr.splitlines()[-1] == "KeyboardInterrupt"


def test_bytes_that_are_no_text_match_nothing(hostile):
    assert not len(se.sql(hostile, "FROM calls WHERE turn = '\udcff'"))
    with pytest.raises(LogError, match="No call"):
        se.show(hostile, turn="\udcff")
