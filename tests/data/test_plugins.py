import asyncio
import shutil
import signal
import subprocess
import sys
import threading

import pytest

import simengine as se
from simengine.errors import PluginError
from tests.helpers import assert_clear_error, cli, rows

POLL = """\
from pydantic import BaseModel
import simengine as se

class Vote(BaseModel):
    yes: bool

class Poll(se.Scenario):
    def plan(self):
        return se.policies.sequential(range(len(self.world)))

    def ask(self, turn, view):
        return se.Ask("Well?", Vote)

    def apply(self, turn, view, reply):
        return [se.SetValue(turn.node, "yes", reply.yes)]

    def score(self, outcome, truth):
        return [se.Score("votes", len(outcome.values))]
"""
DATA = {"source": "table", "nodes": {"id": list("abcdef")}}


@pytest.fixture
def poll(tmp_path, server, log):
    """Saves the plug-in with one edit, and runs it."""

    def run(old="", new="", text=POLL, **more):
        assert old in text
        (tmp_path / "poll.py").write_text(text.replace(old, new) if old else text)
        study = {"scenario": tmp_path / "poll.py", "data": DATA, "model": server.model()} | more
        return se.run(study, log=log, yes=True)

    return run


def test_an_edit_pays_only_for_the_calls_that_changed(poll, server):
    assert poll().scores().value.tolist() == [6]
    assert poll("len(outcome.values)", "99").scores().value.tolist() == [99]
    assert server.count == 6
    poll('"Well?"', '"Well?" if turn.node < 4 else "So?"')
    assert server.count == 8
    poll()
    assert server.count == 8


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Well?"', '["Well?"][turn.node // 3]', "line 12, in turn d of world 1: IndexError"),
        ("reply.yes)", "1 / (turn.node - 3))", "line 15, in turn d of world 1: ZeroDivisionError"),
        ("len(outcome.values)", "outcome.votes", "line 18, while scoring world 1: AttributeError"),
        ("range(len(self.world))", "self.nodes", "line 9, while planning world 1"),
        ("yes: bool", "yes bool", "line 5, while loading: SyntaxError"),
        ("import simengine as se", "import absent", "line 2, while loading: ModuleNotFoundError"),
        ("return [se.SetValue", "[se.SetValue", "line 14, in turn a of world 1: TypeError"),
        ('se.Ask("Well?", Vote)', '"Well?"', "line 11, in turn a of world 1"),
        ("turn.node, ", "99, ", "line 14, in turn a of world 1: .*from 0 to 5"),
        ("reply.yes)", "{1, 2})", r"line 14, while storing .*set"),
        ('se.Score("votes", len(outcome.values))', "3", "line 17, while scoring"),
    ],
)
def test_an_error_names_its_place_and_loses_nothing_paid_for(poll, server, old, new, message):
    with pytest.raises(PluginError, match=rf"poll\.py, {message}"):
        poll(old, new)
    assert poll().complete
    assert server.count == 6


def test_an_error_in_a_reader_or_a_model_names_its_line(poll, tmp_path):
    (tmp_path / "model.py").write_text("def complete(request):\n    return request.absent")
    with pytest.raises(PluginError, match=r"model\.py, line 2, in turn a"):
        poll(model=str(tmp_path / "model.py"))
    (tmp_path / "reader.py").write_text(
        "import simengine\nclass A(simengine.Source):\n def load(self): 1 / 0"
    )
    with pytest.raises(PluginError, match=r"reader\.py, line 3, while reading"):
        poll(data={"source": str(tmp_path / "reader.py")})


def test_a_plugin_is_held_to_the_budget(poll, server):
    model = server.model(price={"input": 1000, "output": 1000})
    with pytest.raises(se.SimengineError, match="budget"):
        poll(model=model, budget_usd=0.0001)
    assert server.count == 0


def test_neighbours_are_imported_reloaded_and_kept_in_the_log(poll, server, tmp_path, log):
    text = "import words\n" + POLL.replace('"Well?"', "words.question()")
    (tmp_path / "words.py").write_text(
        "def question():\n    from marks import MARK\n    return 'Well' + MARK"
    )
    for mark in "?!":
        (tmp_path / "marks.py").write_text(f"MARK = '{mark}'")
        poll(text=text)
        assert server.chats[-1].text.endswith(f"Well{mark}")
    assert "words" not in sys.modules
    (tmp_path / "marks.py").write_text("\nMARK = 1 / 0")
    with pytest.raises(PluginError, match=r"marks\.py, line 2, in turn a"):
        poll(text=text)
    (tmp_path / "marks.py").write_text("MARK = '!'")
    poll(text=text)
    for file in tmp_path.glob("*.py"):
        file.unlink()
    assert_clear_error(cli("replay", log), "--trust")
    assert cli("replay", log, "--trust").returncode == 0


def test_code_in_a_log_runs_only_when_trusted(poll, tmp_path, log):
    mark = tmp_path / "ran"
    poll(text=f"open({str(mark)!r}, 'w').close()\n{POLL}")
    mark.unlink()
    assert se.score(log).scores().value.tolist() == [6]
    with pytest.raises(se.StudyError, match="trust"):
        se.replay(log)
    assert not mark.exists()
    assert se.replay(log, trust=True).differences == {}
    assert mark.exists()


def test_a_script_is_not_run_again_by_a_replay(tmp_path, log):
    script = f"WORD = 'Well'\nWORD += '?'\n{POLL.replace(chr(34) + 'Well?' + chr(34), 'WORD')}\n"
    script += "secret = 'hunter2'\n"
    script += f"reply = se.run({{'scenario': Poll, 'data': {DATA}, 'model': 'scripted'}}, log='{log}')"
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True, timeout=300)
    stored = str(rows(log, "SELECT body FROM store.documents"))
    assert "hunter2" not in stored
    assert "se.run" not in stored
    assert se.replay(log, trust=True).differences == {}


def test_installed_packages_offer_scenarios_readers_and_models(tmp_path, monkeypatch, log):
    package, about = tmp_path / "offered", tmp_path / "offered-1.0.dist-info"
    package.mkdir()
    about.mkdir()
    (package / "__init__.py").write_text("WORD = 'Well?'")
    (package / "poll.py").write_text("from . import WORD\n" + POLL.replace('"Well?"', "WORD"))
    (package / "rest.py").write_text(
        "import simengine as se\n"
        "class Pair(se.Source):\n    def load(self): return se.Dataset([se.World('w', ['x', 'y'])], {})\n"
        "async def agree(request): return {'yes': True}\n"
    )
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: offered\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(
        "[simengine.scenarios]\npoll = offered.poll:Poll\nbroken = offered.absent:Poll\nodd = offered:WORD\n"
        "[simengine.datasets]\npair = offered.rest:Pair\n[simengine.models]\nagree = offered.rest:agree\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    study = {"scenario": "poll", "data": {"source": "pair"}, "model": {"name": "agree"}}
    assert se.run(study, log=log).values().value.tolist() == [True, True]
    assert se.replay(log, trust=True).differences == {}
    for name, message in (("pol", "Did you mean 'poll'"), ("broken", "offered.absent"), ("odd", "a class")):
        with pytest.raises(se.SimengineError, match=message):
            se.preview(study | {"scenario": name})


def test_one_of_two_classes_must_be_chosen(poll, tmp_path):
    text = POLL + "\nclass Other(se.Scenario): pass\n"
    with pytest.raises(se.StudyError, match="ClassName"):
        poll(text=text)
    assert poll(text=text, scenario=f"{tmp_path}/poll.py:Poll").complete


def test_a_preview_is_what_gets_sent_and_sends_nothing(tmp_path, server):
    se.init(tmp_path)
    study, model = tmp_path / "scenarios/example.toml", {"model": server.model()}
    prompts = se.preview(study, set=model)
    assert [one["factors"]["params.policy"] for one in prompts] == ["local"] * 2 + ["sequential"] * 2
    assert [one["after_replies"] for one in prompts] == [False, False, False, True]
    assert server.count == 0
    assert not list((tmp_path / "cache").iterdir())
    se.run(study, set=model, score=False, yes=True)
    sent = [(chat.messages, chat.schema) for chat in server.chats]
    assert all((one["messages"], one["schema"]) in sent for one in prompts[:3])


def test_init_replaces_nothing(tmp_path):
    written = se.init(tmp_path / "lab")
    written[0].write_text("mine")
    shutil.rmtree(tmp_path / "lab/data")
    assert {path.parent.name for path in se.init(tmp_path / "lab")} == {"data"}
    assert written[0].read_text() == "mine"
    with pytest.raises(se.StudyError, match="another folder"):
        se.init(written[0])


def test_the_plain_verbs_work_inside_a_running_loop(poll, log):
    async def cell():
        return poll().complete, se.replay(log, trust=True).differences

    assert asyncio.run(cell()) == (True, {})


def test_interrupting_a_notebook_keeps_the_replies_so_far(poll, server):
    def interrupt(chat):
        if server.count == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return {"yes": True}

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            poll()

    server.respond, server.delay = interrupt, lambda: 0.05
    loop = asyncio.new_event_loop()
    loop.run_until_complete(cell())
    loop.close()
    assert poll().complete
    assert server.count <= 7
