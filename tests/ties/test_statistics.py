"""Planted cases: what is known to be there is found, and what is not is not."""

from random import Random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

import simengine as se
from simengine.cli.terminal import print_document
from simengine.log.records import Condition, Run, RunResult
from simengine.results.differences import factor_differences
from simengine.results.findings import Findings
from simengine.results.summary import summarise
from simengine.scenarios.declaration import Declaration
from simengine.scenarios.ties.scorer import Scorer
from simengine.scoring.intervals import estimate_mean, holm
from tests.helpers import rows, village_study
from tests.ties.support import first_five, means, obedient, own_number, roster_of, spy, villages


def condition(metric="f1", model="m", **params):
    factors = {"model.identity": model} | {f"params.{key}": value for key, value in params.items()}
    described = {"name": model, "identity": model, "kind": "scripted", "toy": False}
    scenario = {"name": metric}
    return Condition(scenario, 0, {"synthetic": True}, described, params, factors, "w", "f", 2, 0.1, None)


def planted(conditions, worlds, replicates, value):
    """Runs, run_results and scores, with each score from value(condition, world)."""
    runs = [
        Run(f"{one.digest}/{world}/{replicate}", one, str(world), str(world), replicate)
        for one in conditions
        for world in range(worlds)
        for replicate in range(replicates)
    ]
    scores = {
        run.run_id: [se.Score(run.condition.scenario["name"], value(run.condition, int(run.world)))]
        for run in runs
    }
    return runs, dict.fromkeys(scores, RunResult("complete", None)), scores


def summary_of(runs, results, scores):
    return summarise(runs, results, scores, {run.condition.digest: Declaration() for run in runs})


def findings(*planted):
    return Findings(summary_of(*planted)).to_json()


def kinds(results):
    return {one["kind"] for one in results.findings()["warnings"]}


@pytest.mark.parametrize(("worlds", "replicates"), [(1, 5), (3, 2), (10, 2), (71, 1)])
def test_where_attributes_add_nothing_the_interval_covers_zero(worlds, replicates):
    random, trials = np.random.default_rng(worlds), 1000
    # Real F1s of blind guesses, in villages of many sizes: small, skewed and lumpy.
    pool = []
    for size in range(30, 70, 4):
        scorer = Scorer(size, villages(1, size).truths["synthetic-1"].ties)
        guesses = (scorer.codes(random.integers(0, size, (3 * size, 2))) for _ in range(200))
        pool.append(
            [next(s.value for s in scorer.accuracy(one, "model") if s.metric == "f1") for one in guesses]
        )
    conditions, covered = [condition(attributes=2), condition(attributes=8)], 0
    draw = Random(worlds)
    for _ in range(trials):
        sizes = draw.choices(pool, k=worlds)
        # With several worlds, attributes help in some and hurt in others, and add nothing on average.
        lifts = random.normal(0, 0.03 * (worlds > 1), worlds)

        def value(one, world, sizes=sizes, lifts=lifts):
            return draw.choice(sizes[world]) + lifts[world] * (one.params["attributes"] == 8)

        (row,) = factor_differences(summary_of(*planted(conditions, worlds, replicates, value)))
        covered += row.low <= 0 <= row.high
    print(f"coverage at {worlds} worlds: {covered / trials}")
    assert 0.93 <= covered / trials <= 0.97
    assert row.method == {1: "t_replicates", 71: "bootstrap"}.get(worlds, "t_worlds")


def test_the_correction_holds_false_findings_to_the_level():
    conditions = [condition(attributes=count, policy=policy) for count in (2, 4, 6, 8, 11) for policy in "ab"]
    random, raw, corrected = Random(0), 0, 0
    for _ in range(200):
        summary = summary_of(*planted(conditions, 6, 1, lambda one, world: world + random.gauss(0, 1)))
        overall = [row for row in factor_differences(summary) if row.within is None]
        raw += any(row.p <= 0.05 for row in overall)
        corrected += any(row.verdict != "unclear" for row in overall)
    assert corrected <= 15 and raw > 40


def test_intervals_agree_with_scipy_and_holm_with_its_definition():
    values = [0.1, 0.4, 0.35, 0.2]
    found, test = (
        estimate_mean({str(one): [one - 0.1, one + 0.1] for one in values}),
        stats.ttest_1samp(values, 0),
    )
    assert (found.low, found.high, found.p) == pytest.approx((*test.confidence_interval(), test.pvalue))
    assert holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])
    assert estimate_mean({"a": [0.3]}).low is None
    assert estimate_mean({"a": [0.3], "b": [0.3]}).p == 0.5
    assert np.isfinite(estimate_mean({str(n): [float(n == 0)] for n in range(30)}).high)


@pytest.mark.parametrize(("metric", "more", "policy"), [("f1", "Yes", "b:"), ("mse", "No, it hurts", "a:")])
def test_answers_follow_the_metrics_direction(metric, more, policy):
    conditions = [condition(metric, attributes=count, policy=policy) for count in (8, 2) for policy in "ab"]
    random = Random(0)

    def value(one, world):
        return (
            world
            + 0.01 * one.params["attributes"]
            + 0.1 * (one.params["policy"] == "b")
            + random.gauss(0, 0.01)
        )

    found = findings(*planted(conditions, 25, 2, value))
    answers = {one["question"]: one["answer"] for one in found["answers"]}
    assert answers["Do more attributes help?"].startswith(more)
    assert answers["Which policy is better?"].startswith(policy)
    row = found["differences"][0]
    assert (row["level"], row["against"]) == (8, 2) and 0.05 < row["low"] < row["high"] < 0.07


def test_only_runs_that_both_sides_completed_are_paired():
    runs, run_results, scores = planted(
        [condition(model="a"), condition(model="b")], 4, 1, lambda one, world: world
    )
    del scores[runs[-1].run_id]
    run_results[runs[-1].run_id] = RunResult("failed")
    found = findings(runs, run_results, scores)
    assert [(row["difference"], row["worlds"]) for row in found["differences"]] == [(0, 3)]
    assert [one["kind"] for one in found["warnings"]] == ["failed_runs"]


def test_factors_that_changed_together_are_compared_as_one():
    arms = [condition(layout=layout, roster=roster, k=k) for layout, roster in ("ab", "cd") for k in (1, 2)]
    found = findings(*planted(arms, 8, 1, lambda one, world: (one.params["layout"] == "c") + 0.0))
    assert [one["question"] for one in found["answers"] if not one["within"]] == [
        "Which layout (with its roster) is better?",
        "Does a higher k help?",
    ]


def test_known_homophily_is_recovered(log):
    def thrice_as_likely(request):
        random, roster, me = Random(request.key), roster_of(request), own_number(request)
        return {
            "friends": [
                n for n, line in roster.items() if random.random() < (0.06 if line == roster[me] else 0.02)
            ]
        }

    study = village_study({"name": thrice_as_likely}, 80, params={"attributes": ["gender"]}, replicates=2)
    study["data"]["worlds"] = [1, 2, 3, 4, 5, 6]
    scores = {
        one["metric"]: one
        for one in se.run(study, log=log).findings()["summary"][0]["scores"]
        if one["predictor"] == "model"
    }
    same, other, expected = 1 - 0.94**2, 1 - 0.98**2, []
    for world in villages(6, 80).worlds:
        women = world.attributes["gender"].count("woman")
        share = 1 - women * (80 - women) / (80 * 79 / 2)
        expected.append(same / (share * same + (1 - share) * other))
    found = scores["homophily_gender"]
    print("homophily", fmean(expected), found)
    assert 1.3 < found["low"] < fmean(expected) < found["high"] < 1.6
    assert scores["homophily_caste"]["mean"] == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("model", "size", "roster", "expected"),
    [
        (first_five, 12, "per_run", {"position"}),
        (first_five, 95, "per_run", {"position"}),
        (first_five, 95, "per_agent", {"position_noise"}),
        (obedient, 95, "per_run", set()),
        (obedient, 95, "per_agent", set()),
    ],
)
def test_picking_the_first_five_lines_sets_off_the_warning(log, capsys, model, size, roster, expected):
    results, _ = spy(log, size, model, score=True, roster=roster, attributes=0)
    assert kinds(results) == expected
    print_document(results.document(), False)
    assert ("Caution: Position bias distorts" in capsys.readouterr().out) == (expected == {"position"})


def test_a_model_that_reads_the_row_order_gets_the_leak_warning(log):
    def neighbours(request):
        return {"friends": [n for n in roster_of(request) if abs(n - own_number(request)) == 1]}

    data = {"worlds": [1, 2], "mean_degree": 0.5}
    assert kinds(spy(log, 80, neighbours, data, True, attributes=1, roster="file_order")[0]) == {"leak"}
    assert kinds(spy(log, 80, neighbours, data, True, attributes=1)[0]) == set()


def test_refusing_is_not_mistaken_for_inaccuracy(log):
    def willing(request):
        return {"friends": Random(request.turn).sample(range(1, 31), 9)}

    def reluctant(request):
        return "I cannot say." if int(request.turn[1:]) % 3 == 0 else willing(request)

    study = village_study([{"name": willing}, {"name": reluctant}], 30, max_failed_share=0.5)
    study["data"]["worlds"] = [1, 2, 3]
    se.run(study | {"model": {"name": willing}}, log=log)
    results = se.run(study, log=log)
    by_subset = {row["subset"]: row["difference"] for row in results.findings()["differences"]}
    assert by_subset["answered"] == 0 > by_subset["all"]
    assert [one["failed_turns"] for one in results.findings()["summary"]] == [0, 30]


def test_rescoring_under_another_rule_calls_no_model(log):
    either = means(spy(log, 14, score=True)[0])
    named = set(rows(log, "SELECT source, target FROM ties"))
    both, directed = (means(se.score(log, set={"params.rule": rule})) for rule in ("both", "directed"))
    assert both["model", "ties", "all"] == sum(tie[::-1] in named for tie in named) / 2
    true = set(map(frozenset, rows(log, "SELECT source, target FROM true_ties")))
    assert directed["model", "precision", "all"] == pytest.approx(
        fmean(frozenset(tie) in true for tie in named)
    )
    assert means(se.score(log)) == either


def test_a_sweep_prints_one_line_a_condition_and_its_answers(log, capsys):
    sweep = {"params.policy": ["global", "local", "sequential"], "params.attributes": [2, 4]}
    print_document(
        se.run(village_study({"name": obedient}, sweep=sweep, replicates=3), log=log).document(), False
    )
    lines = capsys.readouterr().out.splitlines()
    assert sum(" 3/3 " in line for line in lines) == 6 and len(lines) < 35
    for words in ("Do more attributes help?", "Which policy is better?", "this one world", "boosted_trees"):
        assert any(words in line for line in lines)
