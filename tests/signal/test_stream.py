import asyncio
import json
import signal
import subprocess
from contextlib import aclosing

import pytest

import simengine as se
from tests.helpers import COMMAND, assert_clear_error, cli, rows, write_study
from tests.signal.support import estimates, every_number, field, file_study, prompts, scores

WORLD, SERIES = field()
LINES = [
    {"time": step, "readings": dict(zip(WORLD.nodes, row, strict=True))} for step, row in enumerate(SERIES)
]


def streamed(study, lines, log, **options):
    async def collect():
        return [answer async for answer in se.stream(study, lines, log=log, **options)]

    return asyncio.run(collect())


def cells(answers):
    return {(one["step"], node): value for one in answers for node, value in one["estimates"].items()}


@pytest.fixture
def study(tmp_path):
    return file_study(tmp_path / "data.csv", WORLD, SERIES)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"mask": "fresh", "noise": 0.1, "hint": "kriging", "neighbour_estimates": True, "nodes_per_call": 3},
    ],
)
def test_streamed_and_whole_file_runs_agree(tmp_path, log, study, params):
    study["params"] = params
    whole = tmp_path / "whole.duckdb"
    se.run(study, log=whole)
    assert cells(streamed(study, LINES, log)) == estimates(whole) == estimates(log)
    assert prompts(log) == prompts(whole)
    se.score(log)
    assert scores(log) == scores(whole) != {}
    assert se.replay(log).differences == {}


def test_a_step_is_answered_before_the_next_is_read(log, study):
    events = []

    async def arriving():
        for line in LINES:
            events.append("in")
            yield line

    async def watch():
        async with aclosing(se.stream(study, arriving(), log=log)) as answers:
            async for answer in answers:
                events.append("out")
                if answer["step"] == 2:
                    break

    asyncio.run(watch())
    assert events == ["in", "out"] * 3
    assert rows(log, "SELECT status, turns FROM runs") == [("complete", 12)]


@pytest.mark.parametrize("again", [LINES, LINES[3:], LINES[5:], [line["readings"] for line in LINES]])
def test_a_stream_resumes_and_pays_once(tmp_path, log, study, again):
    whole = streamed(study, LINES, tmp_path / "whole.duckdb")
    streamed(study, LINES[:5], log)
    assert streamed(study, again, log) == whole[-len(again) :]
    assert rows(log, "SELECT count(*) FROM calls") == [(32,)]
    assert estimates(log) == cells(whole)


def test_a_step_cut_short_is_finished_on_resume(tmp_path, log, study):
    broken = {"3/"}

    def model(request):
        if request.turn[:2] in broken:
            raise ConnectionError("down")
        return every_number(request)

    study["model"] = {"name": model, "id": "mine"}
    with pytest.raises(se.SimengineError, match="down"):
        streamed(study, LINES, log)
    broken.clear()
    assert streamed(study, LINES[3:], log) == streamed(study, LINES, tmp_path / "whole.duckdb")[3:]


def test_gaps_are_filled_with_no_data_file(tmp_path, log, study):
    (tmp_path / "edges.csv").write_text("source,target\nA,B\nB,C\n")
    study |= {"data": {"source": "signal", "edges": tmp_path / "edges.csv"}, "params": {"missing": 0}}
    lines = ['{"A": 2, "B": NaN, "C": "4"}', "\n", {"A": -9999, "B": 0}]
    assert cells(streamed(study, lines, log)) == {(0, "B"): 3, (1, "A"): 1, (1, "C"): 2}
    assert (tmp_path / "log.filled.csv").read_text().count("\n") == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{oops", "not JSON"),
        ("[1, 2]", "not an object"),
        ({"time": 9, "readings": {"nowhere": 1}}, "'nowhere' is not a station"),
        ({"sensor-1": "calm"}, "'calm' for sensor-1"),
        ({"sensor-1": True}, "True for sensor-1"),
        ('{"sensor-1": Infinity}', "inf for sensor-1"),
        ('{"sensor-1": 1, "sensor-1": 2}', "given twice"),
        ({"time": 1, "readings": {}}, "already has step 1"),
        ({"time": 0.5, "readings": {}}, "does not come after 1"),
        ({"time": "2024-01-01", "readings": {}}, "written alike"),
        ({"step": 5, "readings": {}}, "next step is 2"),
    ],
)
def test_a_bad_line_is_named_and_stays_out_of_the_log(log, study, line, words):
    with pytest.raises(se.DataError, match=f"Line 3 of the stream: .*{words}"):
        streamed(study, [*LINES[:2], line], log)
    assert rows(log, "SELECT count(*) FROM store.inputs") == [(2,)]


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_command_answers_line_by_line_and_resumes(tmp_path, log, study, server, stop, code):
    path = write_study(tmp_path / "study.toml", study | {"model": server.model()})
    texts = [json.dumps(line) + "\n" for line in LINES]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "stream", path, "--log", log], **pipes) as process:
        first = []
        for text in texts[:3]:
            process.stdin.write(text)
            process.stdin.flush()
            first.append(process.stdout.readline())
        process.send_signal(stop)
        assert process.wait(60) == code
    result = cli("stream", path, "--log", log, input="".join(texts) + "oops\n")
    assert_clear_error(result, "Line 9")
    assert result.stdout.splitlines(True)[:3] == first and result.stdout.count("\n") == 8
    assert server.count == 32


@pytest.mark.parametrize("edit", ["temperature", "station"])
def test_after_an_edit_a_stream_neither_starts_over_nor_pays_for_its_past_unasked(
    tmp_path, log, server, edit
):
    study = file_study(tmp_path / "data.csv", WORLD, SERIES) | {"model": server.model()}
    streamed(study, [*LINES[:3], {"time": 3, "readings": {WORLD.nodes[0]: 1}}], log)
    filled, paid = log.with_suffix(".filled.csv").read_bytes(), server.count
    if edit == "temperature":
        study["model"]["temperature"] = 0.3
    else:
        study |= {"data": file_study(tmp_path / "data.csv", *field(len(WORLD) + 1))["data"]}
    with pytest.raises(se.StudyError, match=r"4 steps, and (model.temperature|the data) has changed.*--redo"):
        streamed(study, LINES[4:], log)
    assert (log.with_suffix(".filled.csv").read_bytes(), server.count) == (filled, paid)
    assert [one["step"] for one in streamed(study, LINES[4:5], log, redo=True)] == [4]
    paid = server.count
    assert [one["step"] for one in streamed(study, LINES[4:5], log)] == [4] and server.count == paid


def test_an_edit_that_changes_no_prompt_lets_a_stream_go_on(log, study):
    streamed(study, LINES[:4], log)
    assert [one["step"] for one in streamed(study | {"repairs": 3}, LINES[4:5], log)] == [4]


def test_a_run_leaves_the_rows_of_a_stream_alone(tmp_path, log):
    study = file_study(tmp_path / "data.csv", WORLD, [[None, *row[1:]] for row in SERIES[:2]], missing=0)
    streamed(study, [{"readings": {WORLD.nodes[0]: step}} for step in range(3)], log)
    filled = log.with_suffix(".filled.csv").read_text()
    se.run(study, log=log)
    assert (
        log.with_suffix(".filled.csv").read_text() == filled != log.with_suffix(".run.filled.csv").read_text()
    )
