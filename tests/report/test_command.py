"""The command, its files, and the logs that it must cope with."""

import json
import os
import shutil

import networkx as nx
import pytest
import typer
from PIL import Image

import simengine as se
from simengine.cli.studies import run_study
from simengine.document.figures import figure_file
from simengine.log.database import Database
from simengine.study.spec import Study
from tests.helpers import ROOT, assert_clear_error, cli, village_study, write_study
from tests.report.pages import SCRIPTED, parse, table, undrawn


def test_run_names_the_command_and_the_command_writes_every_format(tmp_path):
    log = tmp_path / "my log.duckdb"
    study = {"scenario": str(ROOT / "scenarios/opinions.py"), "params": {"claim": "Yes."}, "replicates": 2}
    ran = cli("run", write_study(tmp_path / "s.toml", village_study(SCRIPTED) | study), "--log", log)
    assert ran.stderr.endswith(f"simengine report '{log}'\n")
    before = log.read_bytes()

    done = json.loads(cli("report", log, "--figures", "PDF,png", "--figures", "svg", "--json").stdout)
    folder = tmp_path / "my log-figures"
    assert done["path"] == str(tmp_path / "my log.html") and "spread" in done["findings"][0]
    assert sorted(done["figures"]) == sorted(
        str(folder / f"{name}.{kind}")
        for name in ("scores", "margins", "values", "networks")
        for kind in ("svg", "pdf", "png")
    )
    assert (folder / "scores.pdf").read_bytes().startswith(b"%PDF")
    assert round(Image.open(folder / "scores.png").info["dpi"][0]) == 300
    assert (
        "Synthetic data" in (folder / "scores.svg").read_text()
        and "Figure 2." in (folder / "captions.txt").read_text()
    )
    assert log.read_bytes() == before


def test_a_study_that_asks_for_its_page_ends_by_naming_it(log, capsys):
    study = Study.load(village_study(SCRIPTED))
    page = log.with_suffix(".html")
    page.write_text("my notes")
    # A page that cannot be written does not fail the study.
    for ending in f"simengine report {log}\n", f"Report: {page}\n":
        with pytest.raises(typer.Exit) as left:
            run_study(study, log, score=True, yes=False, as_json=False, report=True)
        assert left.value.exit_code == 0 and capsys.readouterr().err.endswith(ending)
        written = page.read_text(encoding="utf-8")
        page.unlink()
    assert 'id="accuracy"' in written


def test_rank_and_audit_write_their_pages(tmp_path):
    study = write_study(tmp_path / "s.toml", village_study(SCRIPTED, size=30))
    for verb, more, figure in (
        ("rank", [], "#ranking"),
        ("audit", ["--permutations", 99, "--splits", 2], "#links-1"),
    ):
        done = cli(verb, study, *more, "--report", tmp_path / f"{verb}.html", "--json")
        assert json.loads(done.stdout) and parse(tmp_path / f"{verb}.html").select(f"{figure} svg")
    assert_clear_error(cli("rank", tmp_path / "missing.toml", "--figures", "svg"), "--report")


def test_a_plug_in_runs_only_when_trusted(tmp_path, log):
    witness = tmp_path / "ran"
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        f"{(ROOT / 'scenarios/opinions.py').read_text()}\nopen({str(witness)!r}, 'w').close()\n"
    )
    study = write_study(
        tmp_path / "s.toml", village_study(SCRIPTED, scenario="plugin.py", params={"claim": "Yes."})
    )
    assert cli("run", study, "--log", log, "--no-score").returncode == 0
    witness.unlink()
    assert any("--trust" in one for one in se.report(log).cautions) and not witness.exists()
    assert "spread" in se.report(log, trust=True).findings[0] and witness.exists()


def test_a_log_that_is_being_written_says_so(sweep, tmp_path):
    log = shutil.copy(sweep[0], tmp_path)
    with Database(log, write=True, create=True):
        done = json.loads(cli("report", log, "--json").stdout)
    assert done["findings"] == sweep[1].findings and any("was writing" in one for one in done["cautions"])


def test_an_empty_log_has_a_page(log):
    Database(log, write=True, create=True).close()
    assert se.report(log).findings == ["The log holds no runs yet."]


def test_networks_with_no_truth_and_other_scenarios_share_a_log(log):
    class Strangers(se.Source):
        def load(self):
            return se.Dataset([se.World("town", list("abcdefghijkl"), {"age": [*range(11), None]})], {})

    se.run({"scenario": "ties", "data": Strangers(source="strangers"), "model": SCRIPTED}, log=log)
    se.run(
        {"scenario": "signal", "data": {"source": "field", "size": 8, "steps": 2}, "model": SCRIPTED}, log=log
    )
    page = parse(se.report(log))
    names = [one["id"] for one in page("figure")]
    assert {"networks-scenario-1", "traces-scenario-2"} <= set(names) and len(set(names)) == len(names)
    assert "missed" not in page.select_one("#networks-scenario-1").text and table(page, "Structure")


def test_nothing_but_a_report_is_overwritten_by_default(sweep, tmp_path):
    log = shutil.copy(sweep[0], tmp_path / "log.duckdb")
    (tmp_path / "log.html").write_text("my notes")
    shutil.copy(log, tmp_path / "odd.html")
    for out, words in (None, "not a report"), (log, ".html"), (tmp_path / "odd.html", "not a report"):
        with pytest.raises(se.StudyError, match=words):
            se.report(log, out)
    assert (tmp_path / "log.html").read_text() == "my notes"


@pytest.mark.parametrize(
    ("options", "words"),
    [({"figures": "pgn"}, "Did you mean 'png'"), ({"world": "synthetic-9"}, "no world 'synthetic-9'")],
)
def test_bad_options_are_named(sweep, options, words):
    with pytest.raises(se.StudyError, match=words):
        se.report(sweep[0], **options)


def test_what_cannot_be_reported_is_refused(audited, tmp_path):
    with pytest.raises(se.StudyError, match="from a Graph"):
        se.report(nx.Graph())
    with pytest.raises(se.StudyError, match="only to the report of a log"):
        se.report(audited[0], public=True)
    assert_clear_error(cli("report", tmp_path / "none.duckdb"), "no log")


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")
def test_a_page_of_real_people_is_for_its_owner(hostile, audited):
    assert not hostile[1].path.stat().st_mode & 0o077
    assert "--public" in parse(hostile[1]).select_one("#sharing").text


def test_figures_repeat_exactly_and_ignore_the_users_settings(sweep):
    import matplotlib

    with matplotlib.rc_context({"text.usetex": True, "lines.markeredgecolor": "red"}):
        content, _ = figure_file(next(undrawn(sweep[0]).figures()), "svg", "Synthetic data · Scripted model")
        assert matplotlib.rcParams["text.usetex"]
    assert content == sweep[1].figures[0].read_bytes()


def test_series_differ_without_their_colour(sweep, signal):
    for figure in (*undrawn(sweep[0]).figures(), *undrawn(signal[0]).figures()):
        looks = [(one.shape, one.line, one.hollow, one.weight) for one in figure.legend()]
        assert len(set(looks)) == len(looks), figure.name


def test_a_second_report_leaves_no_figure_of_the_first_under_its_captions(log):
    study = {"scenario": "links", "data": {"source": "synthetic", "worlds": [1, 2]}, "model": SCRIPTED}
    se.run(study, log=log)
    folder = se.report(log, figures="pdf", world="synthetic-1").figures[0].parent
    (folder / "mine.pdf").write_text("kept")
    second = se.report(log, figures="svg", world="synthetic-2").figures
    assert set(folder.iterdir()) == {*second, folder / "mine.pdf", folder / "captions.txt"}
