"""One rule reads every reply, and a log's earlier replies keep the reading that they had."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import simengine as se
from simengine.models.reading import READING
from simengine.models.schema import reply_schema
from simengine.models.verdict import judge
from simengine.testing import FakeServer
from tests.helpers import ROOT, outcome, rows, village_study
from tests.models.fakes import GOOD

FINAL, DRAFT = '{"friends": [2, 3]}', '{"friends": [1]}'
THOUGHTS = [
    "<think>{}</think>",
    "<thought>A first try:\n```json\n{}\n```\nNo.</thought>",
    "{}</think>",
    "[THINK]{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<seed:think>{}</seed:think>",
    '<musing depth="2">{}</musing>',
    "<|begin_of_thought|>{}<|end_of_thought|>",
    "<|START_THINKING|>{}<|END_THINKING|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought\n{}<channel|>",
]
SURROUNDINGS = [
    "{}",
    "Here is my choice:\n{}",
    "{}\n\nI chose {people} like me.",
    "```json\n{}\n```",
    "<answer>{}</answer>",
    "Sure.<br>{}</s>",
]


class Friends(BaseModel):
    friends: list[int]
    note: str = ""


def read(text):
    return judge(text, "stop", READING, reply_schema(Friends), lambda reply: reply.friends).effects


@pytest.mark.parametrize("thought", ["", *THOUGHTS])
def test_the_final_answer_is_used_whatever_surrounds_it_and_a_draft_never_is(thought):
    thought = thought.replace("{}", DRAFT)
    assert [read(thought + one.replace("{}", FINAL)) for one in SURROUNDINGS] == [[2, 3]] * len(SURROUNDINGS)
    assert read(thought) is None and read(f"{thought} I cannot decide.") is None


@pytest.mark.parametrize(
    ("text", "friends"),
    [
        ('{"friends": ["1", 2.0, " 3"]}', [1, 2, 3]),
        ('{"friends": [2], "note": "<think>"} Done.', [2]),
        (f'For {{"caste": "OBC"}}: {FINAL} Again: {{"friends":[2,3]}}', [2, 3]),
        (f"First {DRAFT}, or else {FINAL}", None),
        (f'Not {DRAFT} but {{"friends": [2, 3', None),
        (f"<thinking>{DRAFT}", None),
        (f"<|channel|>analysis<|message|>{DRAFT}", None),
        ('{"friends": [1.5]}', None),
        ('{"friends": [true]}', None),
        ('{"friends": ["one"]}', None),
        ('So: {"friends": [NaN]}', None),
    ],
)
def test_only_what_is_unambiguous_is_used(text, friends):
    assert read(text) == friends


@given(
    st.lists(
        st.sampled_from([*'{}[]<>/|" :,1', "think", "channel", FINAL, '{"a":', "\\ud83d", "9" * 5000]),
        max_size=60,
    )
)
def test_any_text_gives_the_one_answer_in_it_or_none(pieces):
    assert read("".join(pieces)) in ([2, 3], None)


def test_a_log_of_format_2_replays_as_it_was_decided_and_its_readable_replies_cost_nothing(log):
    """In it, four agents gave prose around their answer every time, and four a draft that was used."""
    shutil.copy(ROOT / "tests/logs/format-2.duckdb", log)
    before = outcome(log)
    assert se.replay(log).differences == {} and rows(log, "SELECT failed_turns FROM runs") == [(4,)]
    with FakeServer(lambda chat: GOOD) as server:
        study = village_study(server.model(id="wordy"), max_failed_share=0.5)
        se.run(study | {"repairs": 3, "max_failed_share": 0.6}, log=log, score=False)
        assert server.count == 4
        assert se.run(study, log=log, score=False).tally.calls_made == 0 and outcome(log) == before
        again = se.run(study, log=log, retry_failed=True, score=False)
    assert server.count == 4 and [one.failed_turns for one in again.run_results.values()] == [0]
    assert all(se.replay(log, edition=at, score=False).differences == {} for at in (1, 2, 3))
