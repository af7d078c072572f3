"""The ranking and the fitted baselines."""

import json
from dataclasses import replace

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression

import simengine as se
from simengine.analysis.rank.balancing import METHODS
from simengine.scenarios.ties import Ties
from simengine.scenarios.ties import baselines as tie_baselines
from simengine.scenarios.ties import pairs as pairs_module
from simengine.scenarios.ties.baselines import Baselines
from simengine.scenarios.ties.logistic import Rows, count, fit_logistic, unpack
from simengine.scenarios.ties.pairs import Pairs
from simengine.scenarios.ties.ranking import odds_ratios
from tests.helpers import assert_clear_error, cli, village_study, write_study
from tests.ties.support import means, obedient, spy, villages

SHOWN = ["caste", "gender", "age"]


def with_ties(dataset, name, ties):
    return se.Dataset(dataset.worlds, dataset.truths | {name: se.Truth(ties)})


def predicted(dataset, name="synthetic-1"):
    nodes = next(world.nodes for world in dataset.worlds if world.name == name)
    found = Baselines.of(dataset, SHOWN).ties(name)
    return {by: {frozenset(nodes[end] for end in tie) for tie in ties.tolist()} for by, ties in found.items()}


@pytest.mark.parametrize(
    ("method", "theirs"),
    [("none", None), ("smote", SMOTE), ("downsample", RandomUnderSampler)],
)
def test_balancing_counted_rows_agrees_with_imbalanced_learn(method, theirs):
    random = np.random.default_rng(0)
    patterns = random.integers(0, 2**9, 12_000)
    features = unpack(patterns, 9).astype(float)
    tied = random.random(len(patterns)) < 1 / (1 + np.exp(4 - features @ np.linspace(1.5, -0.5, 9)))
    rows = count(patterns, tied).rows(9)
    ours, expected = [], []
    for seed in range(4):
        balanced = METHODS[method](rows, np.random.default_rng(seed))
        ours.append(fit_logistic(balanced).coefficients)
        sample = theirs(random_state=seed).fit_resample(features, tied) if theirs else (features, tied)
        model = LogisticRegression(C=10, tol=1e-8).fit(*sample)
        expected.append([*model.intercept_, *model.coef_[0]])
    assert np.mean(ours, axis=0) == pytest.approx(np.mean(expected, axis=0), abs=0.13 if theirs else 1e-3)
    assert balanced.tied.sum() == pytest.approx(balanced.untied.sum() if theirs else tied.sum())


def test_rose_smooths_both_classes_by_silvermans_rule():
    rows = Rows(np.array([[0], [1]]), np.array([20.0, 80.0]), np.array([50_000.0, 50_000.0]))
    made = METHODS["rose"](rows, np.random.default_rng(0))
    assert made.tied.sum() == pytest.approx(made.untied.sum())
    for weights, size, mean in [(made.tied, 100, 0.8), (made.untied, 100_000, 0.5)]:
        drawn = made.features[weights > 0]
        assert drawn.mean() == pytest.approx(mean, abs=0.01)
        assert drawn.var() == pytest.approx(mean * (1 - mean) * (1 + (4 / 3 / size) ** 0.4), rel=0.02)


@pytest.mark.parametrize("worlds", [1, 2, 7])
def test_each_pair_is_scored_once_and_neither_of_its_people_is_trained_on(worlds):
    pairs = Pairs(villages(worlds, 13))
    for name, groups in pairs.groups.items():
        assert (sum(split.testing(groups) for split in pairs.splits) == np.triu(np.ones((13, 13)), 1)).all()
        for split in pairs.splits:
            assert not set(np.argwhere(split.testing(groups)).ravel()) & set(
                pairs.training(split).get(name, ())
            )


def test_baselines_know_nothing_of_the_scored_worlds_ties_or_row_order():
    dataset = villages(3)
    expected = predicted(dataset)
    assert all(expected.values()) and len(expected) == 3
    assert predicted(with_ties(dataset, "synthetic-1", [(0, 1)])) == expected
    assert predicted(with_ties(dataset, "synthetic-2", [(0, 1)])) != expected
    worlds = [
        replace(one, nodes=one.nodes[::-1], attributes={name: one.attributes[name][::-1] for name in SHOWN})
        for one in dataset.worlds[::-1]
    ]
    truths = {name: se.Truth([(39 - a, 39 - b) for a, b in one.ties]) for name, one in dataset.truths.items()}
    assert predicted(se.Dataset(worlds, truths)) == expected


def test_baselines_are_fitted_once_for_each_set_of_attributes(log, monkeypatch):
    fits, trees = [], tie_baselines.Trees
    monkeypatch.setattr(tie_baselines, "Trees", lambda *given: fits.append(given[1:3]) or trees(*given))
    sweep = {"params.policy": ["local", "sequential"], "params.attributes": [2, 4]}
    study = village_study({"name": obedient}, 40, sweep=sweep, replicates=2)
    study["data"]["worlds"] = [1, 2]
    scores = means(se.run(study, log=log))
    assert len(fits) == len(set(fits)) == 4
    for predictor in "same_attribute", "logistic", "boosted_trees":
        assert scores[predictor, "f1", "all"] > 1.5 * scores["random", "f1", "all"]


def test_a_large_world_is_fitted_and_scored_on_a_sample(log, tmp_path, monkeypatch):
    whole = means(spy(log, 120, score=True)[0])
    monkeypatch.setattr(pairs_module, "MOST_PEOPLE", 90)
    sampled = means(spy(tmp_path / "sampled.duckdb", 120, score=True)[0])
    assert sampled["logistic", "f1", "sample"] == pytest.approx(whole["logistic", "f1", "all"], abs=0.06)
    assert ("logistic", "density", "all") not in sampled


def test_an_attribute_may_be_unknown_throughout_the_training_worlds():
    dataset = villages(2)
    dataset.worlds[1].attributes["age"] = [None] * 40
    assert all(predicted(dataset).values()) and all(predicted(dataset, "synthetic-2").values())


@pytest.mark.parametrize("size", [2, 3, 5, 8])
def test_tiny_worlds_are_scored(log, size):
    results, _ = spy(log, size, score=True, attributes=11)
    assert ("random", "f1", "all") in means(results)


def planted_worlds(random, worlds, size):
    """Sharing `x` multiplies the odds of a tie by 4, sharing `noise` by 1."""
    dataset = se.Dataset([], {})
    for name in map(str, range(worlds)):
        x, noise = random.integers(0, 3, (2, size))
        odds = 0.05 * np.where(x[:, None] == x, 4, 1)
        ties = np.argwhere(np.triu(random.random((size, size)) < odds / (1 + odds), 1))
        dataset.worlds.append(
            se.World(name, list(map(str, range(size))), {"noise": noise.tolist(), "x": x.tolist()})
        )
        dataset.truths[name] = se.Truth(ties.tolist())
    return dataset


@pytest.mark.parametrize("worlds", [1, 3, 10])
def test_planted_odds_ratios_are_covered(worlds):
    random = np.random.default_rng(worlds)
    found = [odds_ratios(Pairs(planted_worlds(random, worlds, 50)), ["noise", "x"])[0] for _ in range(100)]
    assert all(ranking[0].attribute == "x" for ranking in found)
    assert np.median([ranking[0].odds_ratio for ranking in found]) == pytest.approx(4, rel=0.08)
    for place, true in enumerate([4, 1]):
        assert sum(one[place].low <= true <= one[place].high for one in found) >= 90


def test_one_lucky_tie_does_not_top_the_ranking():
    dataset = planted_worlds(np.random.default_rng(0), 1, 80)
    lucky = dataset.truths["0"].ties[0]
    dataset.worlds[0].attributes["rare"] = ["yes" if node in lucky else None for node in range(80)]
    first, second = odds_ratios(Pairs(dataset), ["rare", "x"])[0]
    assert first.attribute == "x" and second.odds_ratio > first.odds_ratio


def test_a_study_takes_its_top_attributes_from_other_worlds():
    dataset = planted_worlds(np.random.default_rng(0), 2, 60)
    noise = dataset.worlds[0].attributes["noise"]
    dataset = with_ties(dataset, "0", [(a, b) for b in range(60) for a in range(b) if noise[a] == noise[b]])
    held_out, own = (Ties.Params(attributes=1, ranking=one) for one in ("other_worlds", "all_worlds"))
    assert Ties.prepare(held_out, dataset, 0)["by_world"] == {"0": ["x"], "1": ["noise"]}
    assert Ties.prepare(own, dataset, 0)["by_world"] == {"0": ["noise"], "1": ["noise"]}
    assert Ties.uses_truth(own) and not Ties.uses_truth(held_out)


def test_a_fitted_ranking_reaches_the_prompts_and_replays(log):
    _, sent = spy(
        log,
        80,
        data={"worlds": [1, 2], "homophily": 0, "mean_degree": 0},
        attributes=5,
        ranking="other_worlds",
    )
    # Only households make ties here, so gender, third in the fixed order, gives way to what they share.
    assert "Kannada" in sent["p1"].messages[0]["content"] and "woman" not in sent["p1"].messages[0]["content"]
    assert se.replay(log, score=False).differences == {}


def test_rank_on_one_world_holds_out_people(tmp_path):
    study = write_study(tmp_path / "study.toml", village_study({}, 150))
    found = se.rank(study)
    assert (found["held_out"], found["pairs"]) == ("people", 150 * 149 // 2)
    assert "caste" in [one["attribute"] for one in found["ranking"][:2]]
    assert [one["method"] for one in found["methods"] if one["auc"] > 0.7] == list(METHODS)
    assert "jackknife over people" in cli("rank", study, "--attribute", "age").stdout
    assert_clear_error(cli("rank", study, "--attribute", "cast"), "caste")


def karnataka(real_data):
    return {"scenario": "ties", "data": {"source": "karnataka", "path": real_data / "karnataka/datav4.0.zip"}}


def test_caste_religion_and_gender_drive_the_real_ties(real_data, tmp_path):
    found = json.loads(cli("rank", write_study(tmp_path / "s.toml", karnataka(real_data)), "--json").stdout)
    assert [one["attribute"] for one in found["ranking"][:3]] == ["caste", "religion", "gender"]
    assert found["worlds"] == 71 and min(one["auc"] for one in found["methods"]) >= 0.735
