"""The manual's code, run as it is printed."""

import json
import re
import runpy
import shlex
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import simengine as se
from tests.helpers import ROOT, cli, rows

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """(file name or "", language, text) for each fenced block."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"(?:^`([\w/.]+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_tutorial_runs_as_printed(tmp_path):
    folder, printed = tmp_path, {}
    for name, language, text in blocks("tutorial.md"):
        if name:
            assert not (folder / name).exists() or (folder / name).read_text() == text
            (folder / name).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=folder, check=True, timeout=300)
        else:
            for line in text.splitlines():
                _, program, *arguments = shlex.split(line)
                if program == "cd":
                    folder /= arguments[0]
                    continue
                result = cli(*arguments, cwd=folder)
                assert result.returncode == 0, result.stderr
                printed[" ".join(arguments)] = result.stdout + result.stderr
    assert "sport: rowing" in printed["run scenarios/club.toml --preview"]
    assert "every outcome matches" in printed["replay cache/fees.duckdb --trust"]
    # Six people, three replicates and four rounds. The two-round runs share their calls.
    assert rows(folder / "cache/fees.duckdb", "SELECT count(DISTINCT call_id) FROM calls") == [(72,)]


def test_the_repository_has_the_same_examples_as_a_new_workspace(tmp_path):
    se.init(tmp_path)
    for name in ("scenarios/opinions.py", "agents/example.toml"):
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()


def test_the_python_page_runs_in_a_real_kernel(tmp_path):
    cells = [text for _, _, text in blocks("python.md")]
    cells.insert(0, "%config Completer.use_jedi = False\nkey = 'not for the log'")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = notebook.cells[1].outputs[-1]["data"]["text/html"]
    assert all(word in shown for word in ("<table>", "sequential", "random", "f1", "not a language model"))
    assert notebook.cells[3].outputs[-1]["text"] == "17\n"
    stored = str(rows(tmp_path / "poll.duckdb", "SELECT body FROM store.documents"))
    assert "class Vote" in stored
    assert "not for the log" not in stored
    assert "run_async" not in stored
    assert se.replay(tmp_path / "poll.duckdb", trust=True).differences == {}


@pytest.fixture
def plugins(tmp_path):
    for name, _, text in blocks("plugins.md"):
        if name:
            (tmp_path / name).write_text(text)


def village(folder, scenario, more=""):
    study = f'scenario = "{scenario}"\ndata = {{source = "synthetic", size = 12}}\n{more}'
    (folder / "study.toml").write_text(study)
    return folder / "study.toml"


def test_the_scenario_of_the_plugins_page_runs_and_reports(tmp_path, plugins):
    model = 'def complete(request):\n    return {"helps": True} if "helps" in str(request.messages) else PICK'
    (tmp_path / "model.py").write_text(model.replace("PICK", '{"number": 1 + request.attempt}'))
    results = se.run(village(tmp_path, "advice.py", 'replicates = 3\nmodel.name = "model.py"'))
    assert results.complete
    assert (results.values()["name"] == "helps").sum() == len(results.ties().groupby(["run_id", "target"]))
    assert len((tmp_path / "cache/study.picks.csv").read_text().splitlines()) == 1 + 12 * 3
    report = se.report(results.log)
    assert "hit rate" in report.findings[0]
    assert "beat chance" in report.findings[1]
    assert all(words in report.path.read_text(encoding="utf-8") for words in ("Picks", "Values by step"))
    assert se.replay(results.log, trust=True).differences == {}


def test_the_stream_of_the_plugins_page_answers_each_line(tmp_path, plugins):
    study = village(tmp_path, "news.py", 'model.name = "scripted"')
    result = cli("stream", study, input='"The well is dry"\n"It rains"\n')
    assert result.returncode == 0, result.stderr
    answers = map(json.loads, result.stdout.splitlines())
    assert [(one["step"], len(one["values"])) for one in answers] == [(0, 12), (1, 12)]


def test_the_reader_and_the_model_of_the_plugins_page_run(tmp_path, plugins):
    (tmp_path / "a.csv").write_text("Pupil,Age,Grade\na,9,A\nb,10,B\nc,9,C\n")
    study = 'scenario = "ties"\ndata = {source = "pupils.py", path = "a.csv"}\nmodel.name = "first.py"'
    (tmp_path / "study.toml").write_text(study)
    ties = se.run(tmp_path / "study.toml").ties()
    assert (len(ties), ties.target.nunique()) == (2, 1)


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    written = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert written == made, "run python docs/make_reference.py"
    assert [name for name in se.__all__ if not re.search(rf"^### `{name}[`.]", made, re.MULTILINE)] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_choice_of_the_plugins_page_is_asked_once_for_each_kind_of_person(tmp_path, plugins):
    results = se.run(village(tmp_path, "travel.py", 'model.name = "scripted"'))
    assert results.complete and len(results.values()) == 2 * 12 and results.tally.calls_made < 3 * 12


def test_the_wordings_and_controls_of_the_probabilities_page_run(tmp_path):
    params, sweep = (text for _, _, text in blocks("probabilities.md"))
    study = village(
        tmp_path, "ties", f'model.name = "scripted"\n{params}policy = "pairs"\nattributes = 1\n{sweep}'
    )
    found = se.run(study).findings()
    assert len(found["answers"]) == 2 and list(found["wordings"][0]["means"]) == ["survey", "2", "3"]
