"""What the top of a page claims, on studies whose answer is planted."""

import pytest
from pydantic import BaseModel

import simengine as se
from tests.helpers import village_study
from tests.report.pages import SCRIPTED, parse, undrawn


class Reply(BaseModel):
    yes: bool


class Planted(se.Scenario):
    """Each predictor scores its param, give or take a little that depends on the world."""

    class Params(se.Params):
        metric: str = "accuracy"
        score: float = 0.6
        others: dict[str, float] = {}
        peek: bool = False
        extra: str | int = 0

    metrics = [se.Metric("accuracy", better="higher")]
    predictors = [se.Predictor("supervised", "supervised")]

    @classmethod
    def uses_truth(cls, params):
        return "it peeks" if params.peek else None

    def plan(self):
        return se.policies.narrator()

    def ask(self, turn, view):
        return se.Ask("Well?", Reply)

    def apply(self, turn, view, reply):
        return []

    def score(self, outcome, truth):
        yield se.Score(self.params.metric, self.params.score + 0.01 * (int(self.world.name[-1]) - 3))

    def baselines(self, outcome, truth, dataset):
        return [se.Score(self.params.metric, value, name) for name, value in self.params.others.items()]


def planted(log, worlds=5, sweep=None, **params):
    data = {"source": "synthetic", "size": 8, "worlds": list(range(1, worlds + 1))}
    se.run(
        {"scenario": Planted, "data": data, "model": SCRIPTED, "params": params, "sweep": sweep or {}},
        log=log,
    )
    return undrawn(log)


def test_each_role_gets_its_verdict(log):
    page = planted(
        log, others={"random": 0.1, "same_attribute": 0.6, "supervised": 0.8, "best": 0.9, "poor": 0}
    )
    assert page.findings == [
        "The model's accuracy is 0.600 [0.580, 0.620], over 5 runs in 5 worlds. "
        "Brackets hold 95% intervals, and verdicts allow for the number of comparisons.",
        "Did the model beat chance? Yes, it does better. "
        "The difference in accuracy is +0.500 [+0.480, +0.520].",
        "Did the model beat the simple baseline (count of shared values)? No clear difference. "
        "The difference in accuracy is +0.000 [-0.020, +0.020].",
        "Did the model beat the supervised reference (supervised)? No, it does worse. "
        "The difference in accuracy is -0.200 [-0.220, -0.180].",
        "Did the model beat the strongest baseline (best)? No, it does worse. "
        "The difference in accuracy is -0.300 [-0.320, -0.280].",
    ]
    assert page.labels == ["Synthetic data", "Scripted model"]


@pytest.mark.parametrize(
    ("metric", "said"),
    [("mse", "beat chance? No, it does worse"), ("spread", "differ from chance? Yes, it is higher")],
)
def test_higher_is_not_always_better(log, metric, said):
    assert said in planted(log, metric=metric, others={"random": 0.1}).findings[1]


def test_an_interval_that_fails_the_correction_is_no_win(log):
    sentence = planted(log, others={"random": 0.578}, sweep={"params.extra": list("abcdef")}).findings[1]
    assert "No clear difference in any of the 6 conditions" in sentence and "[+0.002," in sentence
    assert "exclude zero, but not after correcting for 6" in sentence


def test_one_run_claims_nothing(log):
    text = " ".join(planted(log, worlds=1, others={"random": 0.1}).findings)
    assert "no difference can be claimed" in text and "Yes" not in text and "[" not in text


def test_a_score_with_no_baseline_says_so(log):
    assert "No baseline" in planted(log).findings[1]


def test_blind_picks_from_a_shortlist_do_not_beat_chance(log):
    sentence = planted(log, others={"random": 0.01, "shortlist_random": 0.6}).findings[1]
    assert sentence.startswith("Did the model beat chance within the shortlist? No clear difference.")


def test_wins_that_used_the_truth_are_marked(log):
    page = planted(
        log, others={"random": 0.1}, sweep={"params.peek": [False, True], "params.score": [0.1, 0.6]}
    )
    assert "Of 4 conditions, it does better in 2 and there is no clear difference in 2." in page.findings[1]
    assert "The truth was used in 2 conditions, which account for 1 of the wins." in page.findings[1]
    assert "* Used the truth" in page.labels and any("it peeks" in one.message for one in page.cautions)
    assert {mark.label for mark in next(page.figures()).legend()} >= {"peek false", "peek true*"}


@pytest.mark.parametrize(
    ("sweep", "figures"),
    [
        ({"params.extra": [f"{'long ' * 30}{at}{' tail' * 30}" for at in range(20)]}, 2),
        ({"params.score": [0.1, 0.2], "params.extra": ["a", "b"], "seed": [1, 2, 3, 4]}, 2),
    ],
)
def test_a_crowded_sweep_is_drawn_in_parts_and_loses_no_condition(log, sweep, figures):
    drawn = [one for one in planted(log, worlds=1, sweep=sweep).figures() if "networks" not in one.name]
    assert [one.name for one in drawn] == [f"scores-{at + 1}" for at in range(figures)]
    points = sum(len(series[-1]) for figure in drawn for series in figure.panels[0].series)
    assert points == (20 if len(sweep) == 1 else 16)


def test_failed_and_incomplete_runs_are_stated_first(log):
    se.run(village_study({"name": lambda _: "no"}), log=log)

    def broken(request):
        raise ValueError("the wire is cut")

    with pytest.raises(se.SimengineError):
        se.run(village_study({"name": broken}), log=log)
    report = se.report(log)
    assert report.findings == ["No run is complete, so nothing is scored."]
    top = parse(report).select_one("#cautions").text
    assert "Failed, and left out of the scores: 1 of 2 runs" in top and "the wire is cut" in top
    assert "Incomplete, and left out of the scores: 1 of 2 runs" in top and "got no usable reply" in top


def test_fallbacks_are_stated_first(log):
    study = {"scenario": "signal", "data": {"source": "field", "size": 10, "steps": 3}, "max_failed_share": 1}
    se.run(study | {"model": {"name": lambda _: "no"}}, log=log)
    page = undrawn(log)
    assert "Fallbacks" in page.labels and any(
        "scored as the model (fallback own mean 6 and fallback neighbour mean 3)" in one.message
        for one in page.cautions
    )


def test_policies_that_differ_by_chance_alone_have_no_winner(sweep):
    assert any(one.startswith("Which policy is better? Too few runs to tell") for one in sweep[1].findings)
