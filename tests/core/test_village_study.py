import csv
import dataclasses
import hashlib
import json
import re
import zipfile

import pytest

import simengine as se
from simengine.data.sources.karnataka import Karnataka
from simengine.data.sources.synthetic import Synthetic
from simengine.study.wording import load_wording
from simengine.testing import FakeServer
from tests.helpers import POLICIES, ROOT, cli, rows, village_study, write_study


@pytest.fixture
def archive(real_data):
    return real_data / "karnataka" / "datav4.0.zip"


def karnataka(path, **settings):
    return Karnataka(source="karnataka", path=path, **settings).load()


def next_to_itself(request):
    text = "\n".join(message["content"] for message in request.messages)
    own, size = int(re.search(r"You are person (\d+)", text)[1]), len(re.findall(r"^\d+\. ", text, re.M))
    return {
        "friends": [number for number in range(own - 2, own + 3) if number != own and 1 <= number <= size]
    }


def lead_over_chance(study, log):
    se.run(study | {"replicates": 50}, log=log)
    query = "SELECT avg(value) FROM scores WHERE metric = 'f1' AND subset = 'all' AND predictor = ?"
    return rows(log, query, "model")[0][0] - rows(log, query, "random")[0][0]


def test_neighbouring_lines_predict_nothing(log):
    assert abs(lead_over_chance(village_study({"name": next_to_itself}, size=80), log)) < 0.01


def test_neighbouring_lines_predict_nothing_in_a_real_village(archive, log):
    data = {"source": "karnataka", "path": str(archive), "worlds": [10]}
    assert abs(lead_over_chance(village_study({"name": next_to_itself}, data=data), log)) < 0.01


def test_changing_the_truth_changes_no_prompt(server, log, monkeypatch):
    study = village_study(server.model(), sweep=POLICIES, params={"attributes": 11})
    first, load = se.run(study, log=log), Synthetic.load

    def other_truth(self):
        dataset = load(self)
        truth = se.Truth([(0, 5), (3, 4)], {"household": list(map(str, range(12)))})
        return dataclasses.replace(dataset, truths=dict.fromkeys(dataset.truths, truth))

    monkeypatch.setattr(Synthetic, "load", other_truth)
    second = se.run(study, log=log)
    assert (server.count, second.tally.calls_reused) == (25, 25)
    assert second.run_scores != first.run_scores
    assert not any(re.search(r"\b[ph]\d+\b", chat.text) for chat in server.chats)


def test_own_and_repeated_numbers_are_dropped_and_counted(log):
    def respond(chat):
        return {"friends": [chat.own_number, chat.own_number % 12 + 1, chat.own_number % 12 + 1]}

    with FakeServer(respond) as server:
        se.run(village_study(server.model()), log=log, score=False)
    assert json.loads(rows(log, "SELECT counts FROM runs")[0][0]) == {
        "dropped_own": 12,
        "dropped_repeated": 12,
    }
    assert rows(log, "SELECT count(*), count(DISTINCT source) FROM ties") == [(12, 12)]


def test_repairs_say_what_was_wrong_and_run_out(tmp_path, log):
    answers = {2: {"friends": [77]}, 4: "{oops"}
    with FakeServer(lambda chat: answers[len(chat.messages)]) as server:
        result = cli(
            "run", write_study(tmp_path / "s.toml", village_study(server.model(), size=3)), "--log", log
        )
    complaints = sorted({chat.messages[-1]["content"] for chat in server.chats if len(chat.messages) == 4})
    assert complaints[0].startswith("Not on the list: 77. Use numbers from 1 to 3.")
    assert complaints[1].startswith("Your reply was not valid JSON.")
    assert (server.count, result.returncode) == (9, 3)
    assert rows(log, "SELECT status, failed_turns FROM runs") == [("failed", 3)]
    assert rows(log, "FROM scores") == rows(log, "FROM ties") == []
    assert se.replay(log).differences == {}


def test_sequential_agents_see_the_counts_so_far(log):
    with FakeServer(lambda chat: {"friends": [1]}) as server:
        se.run(village_study(server.model(), size=5, params={"policy": "sequential"}), log=log, score=False)
    assert "Nobody has any friends so far" in server.chats[0].text
    earlier = sum(chat.own_number != 1 for chat in server.chats[:-1])
    assert f"With {earlier} friends: 1\n" in server.chats[-1].text
    assert len({chat.messages[0]["content"] for chat in server.chats}) == 1


def test_a_wording_can_be_replaced_and_a_cell_stays_on_its_line(tmp_path):
    (tmp_path / "words.toml").write_text('[attributes]\nage.template = "{} years old {x}"\n')
    columns = {"gender": ["woman", None], "age": [34.0, None], "pet_name": ["a\n2. {b}", None]}
    lines = load_wording(tmp_path / "words.toml").describe(se.World("w", ["a", "b"], columns), list(columns))
    assert lines == ["34 years old {x}, a woman, pet name: a 2. {b}", "no details known"]


def test_all_villages_run_under_three_policies_and_match_the_counts(archive, tmp_path, log):
    with FakeServer(lambda chat: {"friends": [1, 2], "pairs": [[1, 2]]}, keep=False) as server:
        study = village_study(server.model(), data={"source": "karnataka", "path": archive}, sweep=POLICIES)
        result = cli("run", write_study(tmp_path / "s.toml", study), "--log", log, "--no-score")
    assert result.returncode == 0, result.stderr
    assert "13, 22: never released" in result.stderr and "28, 52, 59, 60" in result.stderr
    assert rows(log, "SELECT status, count(*) FROM runs GROUP BY ALL") == [("complete", 213)]
    with (archive.parent / "village_counts.csv").open() as file:
        listed = {row["village"]: int(row["surveyed_edges"]) for row in csv.DictReader(file)}
    found = dict(rows(log, "SELECT world, count(*) // 3 FROM true_ties GROUP BY ALL"))
    # The list counts the ties of village 61's repeated respondent twice.
    repeated = "SELECT count(*) // 3 FROM true_ties WHERE '6109803' IN (source, target)"
    found["61"] += rows(log, repeated)[0][0]
    assert found == {village: listed[village] for village in found}
    assert (len(found), sum(found.values())) == (71, 68_802)


def test_a_folder_and_the_csv_give_what_the_zip_gives(archive, tmp_path):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(
            tmp_path, [name for name in packed.namelist() if name.endswith(("_10.csv", ".dta"))]
        )
    table = archive.parent / "individual_characteristics.csv"
    sources = [karnataka(archive, worlds=10), karnataka(tmp_path, worlds=10, individuals=table)]
    assert vars(sources[0].worlds[0]) == vars(sources[1].worlds[0])
    assert vars(sources[0].truths["10"]) == vars(sources[1].truths["10"])
    assert (len(sources[0].worlds[0]), len(sources[0].truths["10"].ties)) == (95, 408)


@pytest.mark.parametrize(("level", "worlds", "nodes"), [("person", 71, 15_396), ("household", 75, 14_904)])
def test_personas_hold_no_codes(archive, level, worlds, nodes):
    dataset, wording = karnataka(archive, level=level), load_wording(None)
    assert (len(dataset.worlds), sum(map(len, dataset.worlds))) == (worlds, nodes)
    text = "\n".join(
        line for world in dataset.worlds for line in wording.describe(world, list(world.attributes))
    )
    assert not re.findall(r"(?i)\bnan\b|\bnone\b|-\d\d\d| \d{4}|do not know|missing|refuse|removed|_", text)


def test_the_question_follows_the_relation(archive, server, log):
    data = {"source": "karnataka", "path": str(archive), "worlds": [10], "relation": "borrowmoney"}
    params = {"policy": "global", "attributes": ["resp_gend", "age"]}
    se.run(village_study(server.model(), data=data, params=params), log=log, score=False)
    assert "borrow money" in server.chats[0].text
    assert all(re.fullmatch(r"a (wo)?man, aged \d+", line) for line in server.chats[0].roster.values())
    assert 0 < rows(log, "SELECT count(*) FROM true_ties")[0][0] < 408
    assert (
        hashlib.sha256(archive.read_bytes()).hexdigest() in rows(log, "SELECT study FROM store.studies")[0][0]
    )


def test_a_matrix_that_does_not_fit_its_key_is_left_out(archive):
    dataset = karnataka(archive, level="household", relation="andRelationships")
    assert len(dataset.worlds) == 75 - 13
    assert any("differ in length" in note for note in dataset.notes)


def test_most_of_the_input_is_a_prefix_sent_before(archive, log):
    data = {"source": "karnataka", "path": str(archive), "worlds": [1, 10, 39]}
    for policy, least in (("local", 0.85), ("sequential", 0.6)):
        study = village_study({"name": "scripted"}, data=data, params={"attributes": 11, "policy": policy})
        (model,) = se.estimate(study, log=log).models
        assert model.reusable_tokens / model.input_tokens > least


def test_the_shipped_studies_resolve(log):
    found = se.estimate(ROOT / "scenarios" / "synthetic.toml", log=log, set={"model.name": "scripted"})
    assert (found.runs, found.calls) == (9, 123)


def test_the_demo_writes_its_report(tmp_path):
    result = cli("demo", "--set", "model.name=scripted", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Synthetic data" in result.stdout and "skill" in result.stdout
    assert "demo.html" in result.stderr and (tmp_path / "cache" / "demo.html").exists()
