"""Scores of probabilities against scikit-learn, and intervals against planted effects of wording."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from simengine.results.summary import mean_of
from simengine.scoring import calibration_scores, pool_wordings, rank_scores, without_each_wording

STUDIES = 1000
WORDINGS = list("abcd")


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12))
def test_counted_cases_score_as_scikit_learn_scores_them_one_by_one(cells):
    eighths, yes, no = np.array([*cells, (3, 1, 1)], float).T
    chances = eighths / 8
    found = {
        one.metric: one.value
        for one in (*rank_scores(chances, yes, no), *calibration_scores(chances, yes, no))
    }
    counts = np.concatenate([yes, no]).astype(int)
    cases = np.repeat(np.repeat([1, 0], len(yes)), counts), np.repeat(np.tile(chances, 2), counts)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(*cases))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(*cases))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(*cases))


def covered(studies, truth):
    return np.mean([one.low <= truth <= one.high for one in studies])


@pytest.mark.parametrize(("worlds", "wording"), [(71, 0.05), (71, 0.02), (10, 0.05), (10, 0.02), (1, 0.05)])
def test_intervals_cover_the_truth_when_wordings_move_the_score(worlds, wording):
    random, both, worlds_only = np.random.default_rng(0), [], []
    for _ in range(STUDIES):
        own = random.normal(0, 0.05 * (worlds > 1), (worlds, 1))
        cells = 0.7 + own + random.normal(0, wording, 4) + random.normal(0, 0.02, (worlds, 4))
        values = {(str(world), 0): row.mean() for world, row in enumerate(cells)}
        worlds_only.append(mean_of(values))
        without = (cells.sum(axis=1, keepdims=True) - cells) / 3
        values |= {(str(world), 0, WORDINGS[at]): one for (world, at), one in np.ndenumerate(without)}
        both.append(mean_of(values))
    print(worlds, wording, covered(both, 0.7))
    assert 0.93 <= covered(both, 0.7) <= 0.97
    assert worlds == 1 or covered(worlds_only, 0.7) < 0.92


def test_intervals_cover_the_auc_of_pooled_answers_that_each_wording_distorts():
    """The truth is the mean over studies: what four wordings like these score in worlds like these."""
    random, studies = np.random.default_rng(0), []
    real = random.normal(-3, 1, 40)
    for _ in range(400):
        answers = real + random.normal(0, 2, (4, 1, 40))
        predictors = [("", pool_wordings(answers)), *without_each_wording(answers, WORDINGS)]
        values = {}
        for world in map(str, range(12)):
            pairs = random.integers(50, 400, 40)
            tied = random.binomial(pairs, expit(real))
            for name, log_odds in predictors:
                values[(world, 0, name)[: 2 + bool(name)]] = next(
                    rank_scores(log_odds, tied, pairs - tied)
                ).value
        studies.append(mean_of(values))
    print(covered(studies, np.mean([one.mean for one in studies])))
    assert covered(studies, np.mean([one.mean for one in studies])) >= 0.93
