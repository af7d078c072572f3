"""Probabilities and wordings in links, diffusion and signal, and the probe for memorised data."""

import re

import pytest

import simengine as se
from tests.data.test_diffusion import line
from tests.helpers import rows, village_study
from tests.probabilities.support import expit, scores


def test_links_by_probability_ranks_as_the_count_that_the_model_follows(log):
    def mutual(request):
        return {
            "probability": expit(int(re.search(r"\((\d+)/\d+\)$", request.messages[-1]["content"])[1]) - 3)
        }

    params = {"policy": "pairs", "k": [5], "shortlist": 12}
    results = se.run(
        village_study({"name": mutual}, 60, scenario="links", params=params, replicates=2), log=log
    )
    for metric in "auc", "average_precision":
        assert scores(results, metric).value.tolist() == pytest.approx(
            scores(results, metric, "common_neighbours").value.tolist()
        )
    assert scores(results, "skill").value.min() > 0
    assert {one["method"] for one in results.findings()["baselines"]} == {"replicates_and_wordings"}
    assert se.replay(log).differences == {}
    assert se.audit(log, permutations=99, splits=1).document().findings and se.report(log).findings


def test_diffusion_by_probability_scores_the_probabilities_and_not_the_draws(log):
    def knowing(request):
        text = request.messages[-1]["content"]
        return {"probability": 1 if "tell them" in text else 0.6 if re.search("roof [13]", text) else 0.4}

    study = line() | {"model": knowing, "replicates": 4}
    results = se.run(study, log=log, set={"params.answers": "probabilities", "params.rounds": 6})
    assert scores(results, "auc").value.tolist() == [1] * 4
    assert scores(results, "brier").value.tolist() == pytest.approx([0.16] * 4)
    assert results.values().query("name == 'joined'").groupby("replicate").value.sum().nunique() > 1
    assert se.replay(log, trust=True).differences == {}


@pytest.mark.parametrize(
    ("scenario", "params", "wordings"),
    [
        ("ties", {}, ["survey", "plain"]),
        ("ties", {"policy": "global"}, ["survey", "plain"]),
        ("links", {}, ["survey", "plain", {"text": "Mine."}]),
        ("signal", {}, ["analyst", "plain", {"text": "Mine."}]),
        ("signal", {"nodes_per_call": 3}, ["analyst", "plain"]),
    ],
)
def test_each_wording_has_prompts_of_its_own(log, scenario, params, wordings):
    data = {"source": "field", "steps": 2} if scenario == "signal" else {"source": "synthetic", "size": 25}
    sweep = {"params.wording": ["usual", *wordings]}
    study = {"scenario": scenario, "data": data, "model": "scripted", "params": params, "sweep": sweep}
    results = se.run(study, log=log)
    assert (
        results.complete
        and rows(log, "FROM calls WHERE reused OR regexp_matches(messages, '[{][a-z]+[}]')") == []
    )
    labels = [one.label for one in results.found.summary]
    assert len(set(labels)) == len(labels) and "usual" in labels[0]


@pytest.mark.parametrize("remembers", [True, False])
def test_the_probe_tells_memory_from_copying_the_row_before(log, remembers):
    from simengine.data.sources.synthetic import Synthetic

    worlds = {
        one.name: one for one in Synthetic(source="synthetic", worlds=range(1, 6), size=120).load().worlds
    }

    def model(request):
        part, header, *shown, question = request.messages[-1]["content"].splitlines()
        world, row = worlds[part.removeprefix("Part ")[:-1]], int(question.split()[-1][:-1]) - 1
        assert len(shown) == 5 and not any(one.startswith(f"{row + 1} |") for one in shown)
        names = header.split(" | ")[:0:-1]  # Out of order, since values go by name.
        return {"row": {name: world.attributes[name][row - (not remembers)] or "unknown" for name in names}}

    study = village_study({"name": model}, 120, scenario="memorisation")
    study["data"]["worlds"] = range(1, 6)
    found = se.run(study, log=log).findings()
    assert ("memorised" in {one["kind"] for one in found["warnings"]}) == remembers
    assert all(one["verdict"] == "better" for one in found["baselines"]) == remembers
    assert se.replay(log).differences == {} and se.report(log, public=True).findings


def test_counting_on_is_not_taken_for_memory(log):
    def counting(request):
        return {
            "row": {"seat": str(int(request.messages[-1]["content"].splitlines()[-2].split(" | ")[1]) + 1)}
        }

    data = {"source": "table", "nodes": [{"id": f"p{at}", "seat": 100 + at} for at in range(90)]}
    study = {"scenario": "memorisation", "data": data, "model": counting, "params": {"attributes": ["seat"]}}
    results = se.run(study, log=log)
    assert [scores(results, name).value.item() for name in ("values_right", "excess")] == [1, 0]
