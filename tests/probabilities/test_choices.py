"""A choice as a kind of Ask: reading token lists, sharing questions, and keeping the two sources apart."""

import json
from math import log as ln

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion

import simengine as se
from simengine.models.embedded.ordering import chains
from simengine.models.options import forms
from simengine.testing import FakeServer
from simengine.testing.server import Chat, completion
from tests.helpers import SMALL, rows, village_study
from tests.models.fakes import Listener
from tests.probabilities.support import answering, listing

FRUIT = ["pear", "plum", "fig"]


class Poll(se.Scenario):
    class Params(se.Params):
        options: list[str] = ["Yes", "No"]

    def ask(self, turn, view):
        persona = self.personas(["gender"])[turn.agent]
        return se.Ask(f"You are {persona}. Well?", se.Choice(self.params.options), shared="A poll.")

    def apply(self, turn, view, answer):
        yield se.SetValue(turn.agent, "chances", answer.probabilities)
        yield se.SetValue(turn.agent, "chosen", answer.chosen)


def poll(model, size=30, **more):
    found = village_study(model, size, scenario=Poll, replicates=3, **more)
    found["data"]["worlds"] = [1, 2]
    return found


def values(results, name):
    return results.values().query("name == @name").value.tolist()


def read(**listed):
    (form,) = forms(se.Choice(rotate=False), "tokens")
    return form.judge(json.dumps({token.replace("_", " "): ln(one) for token, one in listed.items()}), "stop")


def test_variants_of_a_token_count_together_and_other_words_do_not():
    verdict = read(Yes=0.3, _yes=0.1, YES=0.05, No=0.1, _No=0.05, Not=0.2, Yesterday=0.1)
    assert (verdict.status, verdict.probabilities) == ("ok", {"Yes": 0.75, "No": 0.25})


def test_an_option_that_is_not_listed_gets_less_than_any_that_is():
    verdict = read(Yes=0.9, The=0.05, I=0.002)
    assert verdict.status == "ok_unlisted" and 0 < verdict.probabilities["No"] < 0.002
    assert 0 < read(Yes=1.0).probabilities["No"] < 1e-5


def test_little_mass_fails_the_turn_with_its_cause_and_is_not_asked_again(log):
    def evasive(chat):
        return web.json_response(listing(chat, [("As", 0.95), ("Yes", 0.01), ("No", 0.01)]))

    with FakeServer(evasive) as server:
        results = se.run(poll(server.model()), log=log)
    assert {one.status for one in results.run_results.values()} == {"failed"}
    assert values(results, "chances") == [] and server.count == 2
    assert "'As'" in se.show(log, status="little_mass")["problem"]


@pytest.mark.parametrize(("source", "calls"), [(None, 2 * 2), ("tokens", 2 * 2), ("stated", 2 * 3)])
def test_equal_questions_are_asked_once_and_each_agent_draws_for_itself(log, source, calls):
    """Two kinds of person. Tokens take both orders of the options, and stated ones each replicate."""
    with FakeServer(answering(lambda text: 0.8 if "woman" in text else 0.3)) as server:
        study = poll(server.model(probabilities=source, id="one"), 200)
        assert se.estimate(study, log=log).calls == calls
        results = se.run(study, log=log)
        assert server.count == calls
        study["data"]["worlds"] = [1, 2, 3]
        assert se.estimate(study, log=log).calls == se.run(study, log=log).tally.calls_made == 0
    chances = [one["Yes"] for one in values(results, "chances")]
    assert {round(one, 8) for one in chances} == {0.3, 0.8}
    for chance in 0.3, 0.8:
        chosen = [
            one
            for one, its in zip(values(results, "chosen"), chances, strict=True)
            if abs(its - chance) < 0.01
        ]
        assert chosen.count("Yes") / len(chosen) == pytest.approx(chance, abs=0.06)
    assert rows(log, "SELECT DISTINCT source FROM probabilities") == [(source or "tokens",)]
    assert se.replay(log, trust=Poll).differences == {}
    folder = se.export(log, formats="log", where="replicate = 2", trust=Poll).folder
    assert se.replay(next(folder.glob("*.duckdb")), trust=Poll).differences == {}


def test_a_taste_for_the_first_option_cancels(log):
    liking = {"pear": 0.5, "plum": 0.3, "fig": 0.2}

    def biased(chat):
        listed = [line.split(". ") for line in chat.text.splitlines() if line[1:3] == ". "]
        weights = [(letter, liking[fruit] * (5 if letter == "A" else 1)) for letter, fruit in listed]
        return web.json_response(listing(chat, [(letter, one / 3) for letter, one in weights]))

    with FakeServer(biased) as server:
        results = se.run(poll(server.model(), params={"options": FRUIT}), log=log)
    assert all(one == pytest.approx(liking) for one in values(results, "chances"))
    assert set(values(results, "chosen")) == set(FRUIT)


def test_stated_probabilities_of_several_options_are_repaired_and_normalised(log):
    def stating(request):
        lines = [
            line.split(". ") for line in request.messages[-1 - 2 * request.attempt]["content"].splitlines()
        ]
        return {
            line[0]: request.attempt * (0.6 if line[1] == "fig" else 0.1)
            for line in lines
            if len(line[0]) == 1
        }

    results = se.run(poll({"name": stating}, params={"options": FRUIT}), log=log)
    assert values(results, "chances")[0] == pytest.approx({"pear": 0.125, "plum": 0.125, "fig": 0.75})


def refusing(chat):
    if chat.body.get("logprobs"):
        error = {"message": "Unsupported parameter: 'logprobs' is not supported with this model."}
        return web.json_response({"error": error}, status=400)
    return {"probability": 0.25}


def ignoring(chat):
    return "Yes" if chat.body.get("logprobs") else {"probability": 0.25}


@pytest.mark.parametrize("respond", [refusing, ignoring])
def test_an_endpoint_without_token_probabilities_states_them_and_the_log_keeps_to_that(log, respond):
    with FakeServer(respond) as server:
        study, user = poll(server.model()), Listener()
        results = se.run(study, log=log, observer=user)
        assert results.complete and server.count == 1 + 2 * 3 and "no token probabilities" in user.said
        assert results.findings()["summary"][0]["probabilities"] == "stated"
        server.respond = answering(lambda text: 0.9)
        assert se.estimate(study | {"replicates": 4}, log=log).calls == 2
        se.run(study | {"replicates": 4}, log=log)
        assert rows(log, "SELECT DISTINCT source FROM probabilities") == [("stated",)]
        se.run(poll(server.model(probabilities="tokens")), log=log)
    assert sorted(one["probabilities"] for one in se.score(log).findings()["summary"]) == ["stated", "tokens"]
    assert se.replay(log, trust=Poll).differences == {}


def test_a_study_that_demands_tokens_stops_at_the_first_call_without_them(log):
    with FakeServer(ignoring) as server, pytest.raises(se.SimengineError, match='probabilities = "stated"'):
        se.run(poll(server.model(probabilities="tokens")), log=log)
    assert server.count == 1


def test_an_endpoint_that_stops_giving_tokens_is_never_asked_to_state_them(log):
    def fickle(chat):
        return answering(lambda text: 0.4)(chat) if server.count == 1 else ignoring(chat)

    with FakeServer(fickle) as server:
        assert not se.run(poll(server.model()), log=log).complete
        assert all(chat.body["logprobs"] for chat in server.chats)
        server.respond = answering(lambda text: 0.4)
        assert se.run(poll(server.model()), log=log).complete


def test_a_shorter_list_is_asked_for_where_the_endpoint_allows_no_more(log):
    def strict(chat):
        if chat.body["top_logprobs"] > 5:
            error = {"message": "Invalid value for 'top_logprobs': must be less than or equal to 5."}
            return web.json_response({"error": error}, status=400)
        return answering(lambda text: 0.4)(chat)

    with FakeServer(strict) as server:
        assert se.run(poll(server.model()), log=log).findings()["summary"][0]["probabilities"] == "tokens"
    assert server.chats[-1].body["max_tokens"] == 1 and "response_format" not in server.chats[-1].body


def test_the_planted_lists_are_what_the_openai_sdk_expects():
    body = listing(Chat({"model": "m", "messages": [{"content": ""}]}, {}), [("Yes", 0.5)])
    assert ChatCompletion.model_validate(body).choices[0].logprobs.content[0].top_logprobs[0].token == "Yes"


def test_log_probabilities_that_the_user_asks_for_are_kept(log):
    def respond(chat):
        body = completion(chat, {"friends": []})
        body["choices"][0]["logprobs"] = listing(chat, [("{", 0.75), ("[", 0.25)])["choices"][0]["logprobs"]
        return web.json_response(body)

    with FakeServer(respond) as server:
        se.run(village_study(server.model(extra={"logprobs": True}), 4), log=log, score=False)
    kept = rows(
        log,
        "SELECT source, option, round(probability, 6), count(*) FROM probabilities GROUP BY ALL ORDER BY 3",
    )
    assert kept == [("reply token 1", "[", 0.25, 4), ("reply token 1", "{", 0.75, 4)]


@pytest.mark.parametrize(
    "options", ["Yes", ["Yes"], ["a", "a"], ["a", ""], [1, 2], list("abcdefghijklmnopqrstu")]
)
def test_options_that_make_no_choice_are_refused(options):
    with pytest.raises(se.StudyError, match="2 to 20 different texts"):
        se.Choice(options)


class Capitals(se.Scenario):
    def ask(self, turn, view):
        city = ("Paris", "Tokyo", "a banana")[turn.agent % 3]
        return se.Ask(f"Is {city} the capital of France?", se.Choice(), shared="This is a quiz. " * 8)

    def apply(self, turn, view, answer):
        yield se.SetValue(turn.agent % 3, "log_odds", answer.log_odds())


def test_a_real_model_answers_from_its_first_token_and_reads_shared_text_once(log):
    results = se.run(village_study(SMALL, 6, scenario=Capitals), log=log)
    right, *wrong = results.values().groupby("node").value.mean()
    assert right > max(wrong)
    calls = rows(log, "SELECT output_tokens, cached_tokens / input_tokens FROM calls ORDER BY 2")
    assert len(calls) == 6 and {written for written, _ in calls} == {1} and calls[2][1] > 0.6
    assert se.replay(log, trust=Capitals).differences == {}


@given(st.lists(st.text("abc", min_size=1, max_size=30), min_size=1, max_size=200), st.integers(1, 16))
def test_chains_hold_every_question_once_in_sorted_order(prompts, most):
    found = chains([(one.encode(), at, None) for at, one in enumerate(prompts)], most)
    assert 1 <= len(found) <= most and all(found)
    assert [prompts[at] for chain in found for _, at, _ in chain] == sorted(prompts)
