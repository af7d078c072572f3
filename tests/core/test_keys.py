from hashlib import sha256

import orjson
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from simengine.engine.draws import Draws
from simengine.engine.steps import Ask
from simengine.models.prompt import Prompt
from simengine.models.schema import reply_schema


class Reply(BaseModel):
    value: int = Field(ge=1, le=5)


@given(st.text(), st.text(), st.text(), st.text(), st.binary())
def test_a_key_is_the_hash_of_the_messages_however_they_are_cut(own, shared, lead, said, rest):
    prompt = Prompt.of(Ask(own, Reply, shared=shared, lead=lead))
    user = f"{shared}\n\n{own}" if lead and shared else own
    messages = [{"role": "system", "content": lead or shared}] * bool(lead or shared)
    messages.append({"role": "user", "content": user})
    assert prompt.json() == orjson.dumps(messages)
    assert prompt.key(rest) == sha256(orjson.dumps(messages) + rest).digest()[:16]
    messages += [{"role": "assistant", "content": said}, {"role": "user", "content": "no"}]
    assert prompt.repaired(said, "no").key(rest) == sha256(orjson.dumps(messages) + rest).digest()[:16]


def test_a_schema_is_strict_and_holds_nothing_of_pydantics_own():
    class Outer(BaseModel):
        inner: Reply
        note: str | None = None

    value = {"value": {"type": "integer", "minimum": 1, "maximum": 5}}
    assert reply_schema(Outer).json == {
        "type": "object",
        "properties": {
            "inner": {
                "type": "object",
                "properties": value,
                "required": ["value"],
                "additionalProperties": False,
            },
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["inner", "note"],
        "additionalProperties": False,
    }


@given(st.lists(st.text(), unique=True), st.randoms())
def test_a_shuffle_owes_nothing_to_the_order_of_the_rows(ids, random):
    draws, moved = Draws(0, "w", 0), random.sample(ids, len(ids))
    assert [ids[at] for at in draws.order("x", ids)] == [moved[at] for at in draws.order("x", moved)]


def test_each_part_of_a_place_gives_other_draws():
    places = [(0, "1", 0, "a"), (1, "1", 0, "a"), (0, "2", 0, "a"), (0, "1", 1, "a"), (0, "1", 0, "b")]
    assert len({Draws(*place[:3]).uniform(place[3]) for place in places}) == len(places)
    many = Draws(0, "1", 0).uniforms("a", 10_000)
    assert 0 < min(many) < max(many) < 1
    assert abs(sum(many) / len(many) - 0.5) < 0.01
