"""What users and models wrote stays text, and a public page has nothing of a person."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import simengine as se
from simengine.document.figures import figure_file
from tests.export.test_public import MARKER, NODE, PHONE, PLUGIN, Marked, markers
from tests.report.pages import HOSTILE, SCRIPTED, parse, table, undrawn


def test_markup_is_text_in_the_page(hostile, audited):
    for report in hostile[1], audited[1]:
        page = parse(report)
        assert len(page("script")) == len(page("style")) == 1 and not page("img")
        assert not any(name.startswith("on") for tag in page() for name in tag.attrs)
        assert not re.search("[\x00\x1b\u202e]", report.path.read_text(encoding="utf-8"))
        assert HOSTILE[0] in page.main.text and "{{ 7*7 }} &amp; ]]>" in page.main.text
    replies = [one.text for one in parse(hostile[1]).select(".found pre")]
    assert any("\n".join(HOSTILE[:4]) in one and "\\x1b[31m" in one for one in replies)


def test_markup_and_formulas_are_text_in_figures(hostile):
    files = {file.stem: ElementTree.parse(file).getroot() for file in hostile[1].figures}
    assert not any(tag.tag.endswith(("script", "img")) for root in files.values() for tag in root.iter())
    labels = "".join("".join(files["homophily"].itertext()).split())
    assert all("".join(one.split()) in labels for one in HOSTILE[:4])


def test_letters_that_the_font_lacks_are_reported(hostile):
    (figure,) = [one for one in undrawn(hostile[0]).figures() if one.name == "homophily"]
    content, lettered = figure_file(figure, "pdf")
    assert content.startswith(b"%PDF") and not lettered


@pytest.mark.parametrize(
    ("scenario", "params", "sweep"),
    [
        (
            "ties",
            {"attributes": ["name", "phone"]},
            {"params.question": [f"Who knows {MARKER}?", f"And {NODE}?"]},
        ),
        ("links", {"group": "name", "attributes": 2}, {}),
        ("leaky.py", {"seeds": [NODE], "phone": PHONE}, {"params.target": [MARKER, NODE]}),
    ],
)
def test_no_marker_is_in_a_public_report(tmp_path, monkeypatch, scenario, params, sweep):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "leaky.py").write_text(PLUGIN)
    log = tmp_path / f"{MARKER}.duckdb"
    study = {"scenario": scenario, "params": params, "model": SCRIPTED, "sweep": sweep}
    assert se.run(study | {"data": Marked(source="marked", only=MARKER)}, log=log).complete
    assert all(str(one) in repr(undrawn(log)) for one in (MARKER, NODE))

    report = se.report(log, tmp_path / "out" / "page.html", public=True, figures="svg")
    assert report.figures and not markers(tmp_path / "out")
    page = parse(report)
    assert not page.select("#networks, .searchable") and "Nobody (2000)" in page.text
    if sweep:
        # Conditions that differ only in what is withheld stay apart.
        scores = [row for row in table(page, "Main scores") if row["predictor"] == "model"]
        assert [next(iter(row.values())).rstrip("*") for row in scores] == ["[withheld 1]", "[withheld 2]"]


def test_a_public_report_has_no_reason_endpoint_or_station(log, tmp_path, server):
    def model(request):
        raise ValueError(request.messages[0]["content"])

    study = {"scenario": "ties", "data": Marked(source="marked"), "params": {"attributes": 1}}
    with pytest.raises(se.SimengineError):
        se.run(study | {"model": {"name": model}}, log=log)
    signal = {"scenario": "signal", "data": {"source": "field", "size": 10, "steps": 3}}
    for url in server.url, server.url.replace("127.0.0.1", "localhost"):
        se.run(signal | {"model": server.model(base_url=url), "seed": len(url)}, log=log, yes=True)
    private = repr(undrawn(log))
    assert MARKER in private and "127.0.0.1" in private and "stations" in private

    report = se.report(log, tmp_path / "out" / "page.html", public=True)
    text = report.path.read_text(encoding="utf-8")
    assert not markers(tmp_path / "out") and not re.search(
        r"127\.0\.0\.1|localhost|id=.(stations|traces)", text
    )
    assert 'id="error-over-time' in text and "Incomplete" in text


def test_a_public_report_is_refused_beside_private_figures(sweep, tmp_path):
    log, private = sweep
    shutil.copytree(private.figures[0].parent, tmp_path / "page-figures")
    with pytest.raises(se.StudyError, match="not public"):
        se.report(log, tmp_path / "page.html", public=True)
