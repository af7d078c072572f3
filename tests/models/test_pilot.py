"""The pilot, the brake and the cap, against models that reason, fail, or bill more than they said."""

from collections import Counter
from random import Random

import pytest

import simengine as se
from simengine.errors import ModelError
from simengine.testing import FakeServer
from simengine.testing.server import from_schema
from tests.helpers import assert_clear_error, cli, rows, village_study, write_study
from tests.models.fakes import GOOD, Listener, altered, error

PRICE = {"input": 1, "output": 10}


def statuses(log):
    return Counter(status for (status,) in rows(log, "SELECT status FROM calls"))


def spent(log):
    return rows(log, "SELECT coalesce(sum(cost_usd), 0) FROM calls")[0][0]


def usage(chat, written, **more):
    return {"prompt_tokens": len(chat.text) // 4, "completion_tokens": written, **more}


def reasoner(tokens, spread=0.0):
    def respond(chat):
        thought, room = round(tokens * Random(chat.text).lognormvariate(0, spread)), chat.body["max_tokens"]
        if thought + 10 > room:
            return altered(chat, "", "length", {"reasoning_content": "hm"}, usage=usage(chat, room))
        return altered(chat, usage=usage(chat, thought + 10))

    return respond


@pytest.mark.parametrize("tokens", [1500, 6000])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_an_unknown_reasoner_is_paid_once_and_the_study_stops_to_give_its_real_price(log, tokens, spread):
    with FakeServer(reasoner(tokens, spread)) as server:
        study = village_study(server.model(price=PRICE, concurrency=64), 30)
        with pytest.raises(se.StudyError, match=r"reasons for about.*27 calls still to make.*Nothing more"):
            se.run(study, log=log)
        (low, high), before = se.estimate(study, log=log).cost_usd, spent(log)
        assert se.run(study, log=log, score=False, yes=True).complete
    print(tokens, spread, low, spent(log) - before, high)
    assert low == pytest.approx(spent(log) - before, rel=0.25) == high
    assert statuses(log) == {"ok": 30, "needed_room": 1} and all(
        len(chat.messages) == 2 for chat in server.chats
    )


@pytest.mark.parametrize(("how", "more"), [({"yes": True}, {}), ({}, {"budget_usd": 50}), ({}, {})])
def test_with_leave_to_spend_it_says_so_and_goes_on(log, how, more):
    user = Listener(answer=None if how or more else True)
    with FakeServer(reasoner(1500, 0.7)) as server:
        results = se.run(
            village_study(server.model(price=PRICE), 100, **more), log=log, observer=user, score=False, **how
        )
    assert results.complete and "will cost about" in user.said and server.count < 105
    assert (
        results.tally.turns == results.tally.turns_done == 100
        and se.replay(log, score=False).differences == {}
    )


def test_thought_that_outgrows_the_users_own_limit_fails_the_turn_and_changes_no_question(log):
    with FakeServer(reasoner(1500)) as server, pytest.raises(ModelError, match=r"Remove model\.max_tokens"):
        se.run(village_study(server.model(max_tokens=300), 100), log=log)
    assert statuses(log).keys() == {"out_of_room"} and server.count < 15


def test_the_brake_stops_within_a_few_dozen_calls_and_the_study_goes_on_once_it_is_mended(tmp_path, log):
    with FakeServer(lambda chat: "I would rather chat.") as server:
        study = write_study(
            tmp_path / "s.toml", village_study(server.model(concurrency=256), 50, replicates=20)
        )
        assert_clear_error(cli("run", study, "--log", log), "I would rather chat.", "likely cause")
        assert server.count <= 48
        failed, server.respond = server.count, from_schema
        results = se.run(study, log=log, score=False)
    assert results.complete and results.tally.turns_failed == 0 and server.count == failed + 1000
    assert se.replay(log, score=False).differences == {}


def test_a_condition_that_keeps_failing_stops_alone_and_can_be_tried_again(log):
    with FakeServer(
        lambda chat: "No." if server.count > 5 and "sub" in chat.text else from_schema(chat)
    ) as server:
        sweep = {"params.question": ["Who?", "Which sub-group?"]}
        study = village_study(server.model(concurrency=4), 100, sweep=sweep, replicates=2)
        results = se.run(study, log=log, score=False)
        assert (
            sorted(one.status for one in results.run_results.values())
            == ["complete"] * 2 + ["incomplete"] * 2
        )
        assert server.count < 200 + 60 and "--retry-failed" in str(results.run_results)
        server.respond = from_schema
        assert se.run(study, log=log, score=False, retry_failed=True).tally.turns_failed == 0
    assert se.replay(log, score=False).differences == {}


def test_a_model_that_needs_a_repair_every_time_or_fails_now_and_then_is_not_stopped(log):
    def respond(chat):
        return "Hm." if len(chat.messages) == 2 or chat.own_number % 20 == 0 else GOOD

    with FakeServer(respond) as server:
        assert se.run(village_study(server.model(concurrency=128), 200), log=log, score=False).complete


def test_a_large_study_with_no_known_price_asks_first(server, log):
    with pytest.raises(se.StudyError, match="price that is not known"):
        se.run(village_study(server.model(), 300, replicates=200), log=log)
    assert server.count == 0


@pytest.mark.parametrize(
    ("message", "code", "status"),
    [
        ("Content Exists Risk", "invalid_request_error", "filtered"),
        ("Input data may contain inappropriate content.", "data_inspection_failed", "filtered"),
        ("We would rather not. See our schema of rules.", None, "declined"),
    ],
)
def test_a_prompt_that_is_refused_fails_its_turn_and_changes_nothing_else(log, message, code, status):
    with FakeServer(lambda chat: error(400, message, code=code) if server.count == 7 else GOOD) as server:
        assert se.run(village_study(server.model(), 30), log=log, score=False).complete
    assert statuses(log) == {"ok": 29, status: 1} and all(
        "maxItems" in str(chat.schema) for chat in server.chats
    )


def test_a_first_prompt_that_is_refused_for_no_known_reason_does_not_stop_the_study_for_good(log):
    with FakeServer(lambda chat: error(400, "No.") if chat.text == server.chats[0].text else GOOD) as server:
        with pytest.raises(ModelError, match="only this prompt"):
            se.run(village_study(server.model(), 30), log=log)
        assert se.run(village_study(server.model(), 30), log=log, score=False).complete


def test_refusals_of_every_prompt_stop_the_study_after_a_few(log):
    with FakeServer(lambda chat: error(400, "Disabled.") if server.count > 5 else GOOD) as server:
        with pytest.raises(ModelError, match="Disabled"):
            se.run(village_study(server.model(), 30), log=log)
        assert statuses(log)["declined"] == 3


@pytest.mark.parametrize("written", ['{"friend": [1, 2]}', '{"friends": [1, 2'])
def test_a_bad_generation_is_repaired_and_the_schema_stays(log, written):
    def respond(chat):
        failed = error(
            400, "JSON does not match the schema.", code="json_validate_failed", failed_generation=written
        )
        return failed if server.count % 9 == 1 else GOOD

    with FakeServer(respond) as server:
        assert se.run(village_study(server.model(), 30), log=log, score=False).tally.turns_failed == 0
    assert statuses(log).keys() == {"ok", "invalid"} and all(
        "maxItems" in str(chat.schema) for chat in server.chats
    )


@pytest.mark.parametrize(("content", "field"), [("", "reasoning_content"), (None, "reasoning")])
def test_an_answer_that_stands_alone_in_the_reasoning_field_is_used_and_a_draft_there_is_not(
    log, content, field
):
    def respond(chat):
        thought = '{"friends": [2, 3]}' if server.count > 1 else 'Maybe {"friends": [1]}'
        return altered(chat, message={"content": content, field: thought})

    with FakeServer(respond) as server:
        se.run(village_study(server.model()), log=log, score=False)
    assert statuses(log) == {"ok": 12, "empty": 1}


def test_a_count_that_leaves_out_cached_text_is_no_cut(log):
    seen = set()

    def respond(chat):
        cached, _ = chat.messages[0]["content"] in seen, seen.add(chat.messages[0]["content"])
        return altered(
            chat,
            usage=usage(
                chat, 10, **({"prompt_tokens": len(chat.messages[1]["content"]) // 3} if cached else {})
            ),
        )

    with FakeServer(respond) as server:
        study = village_study(server.model(), 200, params={"policy": "sequential"})
        assert se.run(study, log=log, score=False).complete


@pytest.mark.parametrize(("size", "policy"), [(120, "local"), (140, "local"), (112, "sequential")])
def test_a_server_that_reports_one_full_window_has_cut_the_prompts_and_no_such_reply_is_used(
    log, size, policy
):
    window = 2048

    def respond(chat):
        return altered(
            chat, from_schema(chat), usage=usage(chat, 10, prompt_tokens=min(len(chat.text) * 2 // 7, window))
        )

    with FakeServer(respond) as server:
        study = village_study(server.model(), size, params={"policy": policy})
        with pytest.raises(ModelError, match="the server cut it"):
            se.run(study, log=log, score=False)
        assert rows(log, "SELECT DISTINCT status FROM calls WHERE input_tokens = 2048") == [("prompt_cut",)]
        window = 10**6
        assert se.run(study, log=log, score=False).complete


def test_the_cap_holds_for_a_function_that_reports_its_cost(log):
    async def paid(request):
        return se.Response('{"friends": [1]}', cost_usd=0.01)

    study, user = village_study({"name": paid, "id": "paid"}, 50, replicates=20, budget_usd=1), Listener()
    for _ in range(2):
        with pytest.raises(ModelError, match="used up"):
            se.run(study, log=log, observer=user)
        assert 0.98 < spent(log) <= 1 + 1e-9
    assert "budget_usd can be passed" in user.said


@pytest.mark.parametrize("thought", [1000, 3000, 8000])
def test_the_cap_holds_for_reasoning_that_starts_after_the_first_call(log, thought):
    def respond(chat):
        return altered(chat, usage=usage(chat, 10 + thought * (server.count > 1)))

    with FakeServer(respond, delay=lambda: 0.02) as server, pytest.raises(ModelError, match="used up"):
        se.run(
            village_study(server.model(price=PRICE, concurrency=64), 40, replicates=9, budget_usd=0.1),
            log=log,
            yes=True,
        )
    assert spent(log) <= 0.1


def test_the_providers_own_bill_is_what_counts(log):
    with FakeServer(lambda chat: altered(chat, usage=usage(chat, 10, cost=0.004))) as server:
        study = village_study(server.model(price=PRICE, concurrency=64), 40, replicates=9, budget_usd=0.5)
        with pytest.raises(ModelError, match="used up"):
            se.run(study, log=log, observer=(user := Listener()))
    assert "times its listed price" in user.said
    assert 0.4 < spent(log) == pytest.approx(0.004 * server.count) and spent(log) <= 0.5
