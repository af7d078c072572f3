"""Planted models whose true standing is known, guessers among them."""

import asyncio
from collections import Counter
from random import Random

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import simengine as se
from simengine.log.records import Condition, Run, RunResult
from simengine.results.findings import Findings
from simengine.results.summary import summarise
from simengine.scenarios.declaration import Declaration, declare
from simengine.scenarios.ties import Ties
from simengine.scenarios.ties.scorer import Scorer
from simengine.scoring.intervals import holm
from simengine.testing import FakeServer
from tests.helpers import village_study
from tests.report.pages import SCRIPTED, undrawn
from tests.ties.support import means, own_number, roster_of, villages

TIES = declare(Ties, Ties.Params())


def findings_of(scores, declared=TIES):
    """From each model's scores in each world."""
    runs, by_run = [], {}
    for name, worlds in scores.items():
        model = {"name": name, "identity": name, "kind": "scripted", "toy": False}
        condition = Condition(
            {"name": "ties"}, 0, {}, model, {}, {"model.identity": name}, "", "", 0, 0, None
        )
        for world, found in enumerate(worlds):
            runs.append(Run(f"{name} {world}", condition, str(world), str(world), 0))
            by_run[runs[-1].run_id] = found
    results = dict.fromkeys(by_run, RunResult("complete"))
    return Findings(summarise(runs, results, by_run, {run.condition.digest: declared for run in runs}))


def guessing(scorer, random, count, true_share=0.0):
    size = scorer.size
    named = np.column_stack([np.repeat(np.arange(size), count), random.integers(0, size, size * count)])
    known = np.column_stack(np.divmod(scorer.true[random.random(len(scorer.true)) < true_share], size))
    made = scorer.codes(np.concatenate([named[named[:, 0] != named[:, 1]], known]))
    return [*scorer.accuracy(made, "model"), *scorer.accuracy(made, "random", by_chance=True)]


@pytest.fixture(scope="module")
def scorers():
    dataset = villages(20, size=80)
    return [Scorer(80, truth.ties) for truth in dataset.truths.values()]


@pytest.mark.parametrize("declared", [TIES, Declaration(headline=["f1"])], ids=["skill", "a plug-in's F1"])
def test_no_guesser_wins_and_a_weak_skill_beats_a_wordy_guesser(scorers, declared):
    random, winners = np.random.default_rng(0), Counter()
    for _ in range(200):
        guessers = {str(count): [guessing(one, random, count) for one in scorers] for count in (3, 25)}
        (row,) = findings_of(guessers, declared).differences
        winners[row.verdict] += 1
    assert winners["unclear"] >= 186
    weak = [guessing(one, random, 2, true_share=0.03) for one in scorers]
    found = findings_of({"wordy": guessers["25"], "weak": weak}, declared)
    wordy_f1, weak_f1 = (one.scores["model", "f1", "all"].mean for one in found.summary)
    assert wordy_f1 > weak_f1 and "weak beats wordy" in found.answers[0].answer


def test_skill_is_cohens_kappa_over_pairs(scorers):
    scorer, random = scorers[0], np.random.default_rng(1)
    made = np.union1d(scorer.true[::3], scorer.codes([(0, one) for one in range(1, 60)]))
    pairs = np.ravel_multi_index(np.triu_indices(80, 1), (80, 80))
    skill = next(scorer.accuracy(made, "model"))
    assert skill.value == pytest.approx(cohen_kappa_score(np.isin(pairs, made), np.isin(pairs, scorer.true)))
    assert next(one for one in guessing(scorer, random, 3) if one.predictor == "random") == (
        "skill",
        0,
        "random",
        "all",
    )


def test_a_longer_guess_does_not_win_at_links(log):
    def ranking(count):
        def guess(request):
            most = request.schema.json["properties"]["ranking"]["items"]["maximum"]
            return {"ranking": Random(request.key).sample(range(1, most + 1), min(count, most))}

        return {"name": guess}

    study = village_study([ranking(1), ranking(20)], size=60, scenario="links")
    results = se.run(study, log=log, set={"data.worlds": list(range(8)), "data.mean_degree": 8})
    terse, wordy = means(results, 0), means(results, 1)
    assert wordy["model", "precision@10", "all"] > 4 * terse["model", "precision@10", "all"]
    assert abs(wordy["model", "skill", "all"]) < 0.005 and wordy["adamic_adar", "skill", "all"] > 0.005
    assert {(row["metric"], row["verdict"]) for row in results.findings()["differences"]} == {
        ("skill", "unclear")
    }


def biased(request):
    """One choice in five goes to the top three lines."""
    random, size = Random(request.key), request.schema.json["properties"]["friends"]["items"]["maximum"]
    return {"friends": [random.randint(1, 3 if random.random() < 0.2 else size) for _ in range(5)]}


def test_a_taste_for_the_top_lines_makes_no_hubs_by_default(tmp_path):
    found = {}
    for roster in None, "per_agent", "per_run":
        study = village_study(
            {"name": biased}, 200, replicates=6, params={"roster": roster} if roster else {}
        )
        ties = se.run(study, log=tmp_path / f"{roster}.duckdb", score=False).ties().groupby("run_id")
        shapes = [
            (nx.average_clustering(nx.from_pandas_edgelist(one)), one.target.value_counts().max())
            for _, one in ties
        ]
        found[roster] = np.mean(shapes, axis=0)
    assert found[None] == pytest.approx(found["per_agent"], rel=0.25)
    assert (found["per_run"] > 1.5 * found["per_agent"]).all()


@pytest.mark.parametrize("size", [2, 8, 9, 17, 100])
def test_everyone_stands_once_at_a_top_and_every_order_has_everyone(size):
    orders = se.BalancedOrders(se.Draws(0, "a", 0), [str(one) for one in range(size)])
    groups = Counter(map(orders.group, range(size)))
    assert max(groups.values()) <= 8 and max(groups.values()) - min(groups.values()) <= 1
    assert all(sorted(orders.order(group)) == list(range(size)) for group in groups)
    tops = [one for group in groups for one in orders.order(group)[: size // len(groups)]]
    assert len(tops) == len(set(tops))


def test_each_order_reaches_the_provider_once_before_the_calls_that_share_it(log):
    cached, hits = set(), []

    async def caching(chat):
        hits.append(chat.messages[0]["content"] in cached)
        await asyncio.sleep(0.02)
        cached.add(chat.messages[0]["content"])
        return {"friends": []}

    with FakeServer(caching) as server:
        se.run(village_study(server.model(concurrency=64), size=80), log=log, score=False)
    assert (len(cached), sum(hits)) == (10, 70) and server.most_in_flight > 8


def alike(request):
    """Names those whose line is most like its own."""
    roster, own = roster_of(request), own_number(request)
    words = set(roster.pop(own).split(", "))
    return {"friends": sorted(roster, key=lambda one: -len(words & set(roster[one].split(", "))))[:3]}


def blind(request):
    return {"friends": Random(request.key).sample(sorted(roster_of(request)), 3)}


@pytest.fixture(scope="module")
def two_models(tmp_path_factory):
    study = village_study([{"name": alike}, {"name": blind}], 40, sweep={"params.attributes": [0, 4]})
    study["data"]["worlds"] = list(range(12))
    study["comparisons"] = [
        {"factor": "attributes", "levels": [4, 0], "margin": 0.04},
        {
            "factor": "model",
            "levels": ["alike", "blind"],
            "metric": "clustering",
            "within": {"attributes": 4},
        },
        {"baseline": "random", "within": {"model": "blind", "attributes": 0}, "margin": 0.001},
    ]
    return se.run(study, log=tmp_path_factory.mktemp("two") / "log.duckdb")


def test_each_model_gets_its_own_answer_and_its_own_family(two_models):
    said = " ".join(two_models.document().findings)
    assert "Do more attributes help? With model alike: Yes" in said and "With model blind: No clear" in said
    assert "Did alike beat chance?" in said and "Did blind beat chance? No clear difference" in said
    found = two_models.findings()
    assert {row["family"] for row in found["differences"]} == {1}
    assert {row["family"] for row in found["baselines"] if row["baseline"] == "random"} == {4}


def test_primary_comparisons_lead_and_are_corrected_together(two_models):
    rows = two_models.findings()["primary"]
    assert [row["verdict"] for row in rows] == ["better", "equivalent", "higher", "unclear"]
    assert [row["p_adjusted"] for row in rows] == holm([row["p"] for row in rows])
    assert se.score(two_models.log).findings()["primary"] == rows
    lines = undrawn(two_models.log).findings
    assert lines[0].startswith("Primary comparison, attributes 4 minus 0, with model alike")
    assert "equivalent within 0.04" in lines[1] and "exploratory" in lines[4]


def test_any_metric_can_be_tested_and_equivalence_agrees_with_scipy(two_models):
    results = se.score(two_models.log, metric="mean_degree", margin=0.5)
    (row,) = [one for one in results.findings()["differences"] if one["within"] == {"model": "blind"}]
    table = results.scores().query("model == 'blind' and predictor == 'model' and metric == 'mean_degree'")
    gaps = table.pivot(index="world", columns="attributes", values="value").diff(axis=1)[4]
    tests = (
        stats.ttest_1samp(gaps, -0.5, alternative="greater"),
        stats.ttest_1samp(gaps, 0.5, alternative="less"),
    )
    assert row["p_equivalent"] == pytest.approx(max(one.pvalue for one in tests))
    assert (row["metric"], row["verdict"]) == ("mean_degree", "equivalent")
    with pytest.raises(se.StudyError, match="mean_degree"):
        se.score(two_models.log, metric="mean_degre")


@pytest.mark.parametrize(
    ("comparison", "words"),
    [
        ({"factor": "polcy"}, "params.policy"),
        ({"factor": "policy", "levels": ["local", "globl"]}, "global"),
        ({"factor": "policy", "metric": "skil"}, "skill"),
        ({"baseline": "logistc"}, "logistic"),
        ({"metric": "skill"}, "either a factor"),
    ],
)
def test_a_wrong_comparison_stops_the_study_before_any_call(log, server, comparison, words):
    study = village_study(
        server.model(), sweep={"params.policy": ["local", "global"]}, comparisons=[comparison]
    )
    with pytest.raises(se.StudyError, match=words):
        se.run(study, log=log)
    assert server.count == 0


def test_two_runs_are_too_few_and_intervals_stay_in_range(log):
    study = village_study(SCRIPTED, replicates=2, sweep={"params.policy": ["local", "global"]})
    results = se.run(study, log=log)
    assert "Which policy is better? Too few runs to tell" in " ".join(results.document().findings)
    shares = results.table().query("metric in ('f1', 'precision', 'recall', 'density')")
    assert shares.low.min() == 0 and shares.high.max() <= 1


def test_baselines_on_a_sample_stand_only_beside_the_model_on_that_sample(log, monkeypatch):
    monkeypatch.setattr("simengine.scenarios.ties.pairs.MOST_PEOPLE", 50)
    results = se.run(village_study({"name": alike}, size=80, replicates=3), log=log)
    scores = means(results)
    assert ("logistic", "skill", "all") not in scores and scores["random", "skill", "sample"] == 0
    assert scores["model", "skill", "sample"] != scores["model", "skill", "all"]
    (row,) = [one for one in results.findings()["baselines"] if one["baseline"] == "logistic"]
    assert row["difference"] == pytest.approx(
        scores["model", "skill", "sample"] - scores["logistic", "skill", "sample"]
    )
    assert "among a sample" in " ".join(results.document().findings)


def test_every_level_has_a_name_of_its_own(log):
    start, end = (
        "Think of the people in your village and tell us whom you would go to",
        "when the times are hard for you?",
    )
    questions = [f"{start} for {need} {end}" for need in ("advice", "money")]
    study = village_study(SCRIPTED, sweep={"data.size": [12, 40], "params.question": [*questions, None]})
    results = se.run(study, log=log)
    assert results.table().groupby(["data.size", "question"]).ngroups == 6
    assert set(se.score(log).runs()["data.size"]) == {12, 40}
    names = [one["level_names"] for one in results.findings()["summary"]]
    assert [one["params.question"] for one in names[:3]] == ["…advice…", "…money…", "default"]
    named = se.run(study | {"level_names": {"params.question": ["advice", "money", "friends"]}}, log=log)
    assert named.tally.calls_made == 0 and named.edition == 1
    assert len(se.score(log).graph(question="money", **{"data.size": 40})) == 40
    exported = pd.read_parquet(se.export(log).folder / "summary.parquet")
    assert exported.groupby(["level_data.size", "level_question"]).ngroups == 6 and "money" in set(
        exported.level_question
    )
    page = undrawn(log)
    figures = {one.name: one for one in page.figures()}
    assert sum(len(one.panels) for name, one in figures.items() if name.startswith("networks")) == 2 + 6
    reals = {
        mark for panel in figures["homophily"].panels for mark, _ in panel.series if "real" in mark.label
    }
    assert {mark.label for mark in reals} == {"real (12)", "real (40)"} and len(
        {mark.shape for mark in reals}
    ) == 2
    with pytest.raises(se.StudyError, match="3 different names"):
        se.run(study | {"level_names": {"params.question": ["a", "a", "b"]}}, log=log)


def test_a_wordy_guesser_beats_no_baseline_on_recall(log):
    def wordy(request):
        return {"friends": Random(request.key).sample(sorted(roster_of(request)), 25)}

    se.run(village_study({"name": wordy}, size=40), log=log, set={"data.worlds": list(range(6))})
    results = se.score(log, metric="recall")
    rows = {row["baseline"]: row for row in results.findings()["baselines"]}
    assert rows["boosted_trees"]["low"] > 0 and {row["verdict"] for row in rows.values()} == {"unclear"}
    assert "a guesser would have been too" in " ".join(results.document().findings)


def test_primary_comparisons_outlast_other_studies_and_stand_in_public(log, server):
    names = ["/a/small.gguf", "/b/small.gguf"]
    study = village_study([server.model(name=one) for one in names], replicates=3)
    (line, *_) = (
        se.run(study | {"comparisons": [{"factor": "model", "levels": names}]}, log=log).document().findings
    )
    assert not se.run(village_study(SCRIPTED), log=log).findings()["primary"]
    assert se.score(log).document().findings[0] == line
    assert undrawn(log, public=True).findings[0] == line.replace(names[0], "small.gguf").replace(
        names[1], "small.gguf (2)"
    )
