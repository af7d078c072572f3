"""The words of the `ties` prompts, and the shapes of replies. Any change here needs a new `Ties.version`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, create_model

from simengine.scenarios.ties.params import PLACEHOLDER, Prompt


class Question(NamedTuple):
    agent: str
    """Completes "Which of them ...?"."""
    pair: str
    """Completes "List the pairs in which ...."."""
    whole: str | None = None
    """The user's own question, which is asked as it stands."""

    @property
    def text(self) -> str:
        return self.whole or f"Which of the others {self.agent}?"

    @property
    def noun(self) -> str:
        return "friend" if self is FRIENDSHIP else "tie"


FRIENDSHIP = Question("are your friends", "the two are friends")

QUESTIONS = {
    "borrowmoney": Question("would you borrow money from", "one would borrow money from the other"),
    "lendmoney": Question("would you lend money to", "one would lend money to the other"),
    "giveadvice": Question("do you give advice to", "one gives advice to the other"),
    "helpdecision": Question(
        "would you ask for help with a hard decision", "one would help the other with a hard decision"
    ),
    "keroricego": Question(
        "would you go to, to borrow kerosene or rice", "one would borrow kerosene or rice from the other"
    ),
    "keroricecome": Question(
        "would come to you to borrow kerosene or rice", "one would lend kerosene or rice to the other"
    ),
    "medic": Question("would you ask for medical advice", "one would ask the other for medical advice"),
    "nonrel": Question(
        "do you spend time with, apart from relatives", "the two are not relatives and spend time together"
    ),
    "rel": Question("are your relatives", "the two are relatives"),
    "templecompany": Question(
        "go with you to the temple, mosque or church", "the two go to the temple, mosque or church together"
    ),
    "visitgo": Question("do you visit at their home", "one visits the other's home"),
    "visitcome": Question("come to visit you at home", "one has the other as a guest at home"),
    "andRelationships": Question(
        "are closest to you in every way, from visits and advice to loans",
        "the two are close in every way, from visits and advice to loans",
    ),
}


_UNION = "allVillageRelationships"
_FRIENDLY = {"", _UNION.lower(), "friend", "friends", "friendship", "friendships"}

INTRODUCTION = "These {size} {units} are in {place}. The list is in no particular order.\n\n{roster}"
SAMPLE_INTRODUCTION = "These {size} {units} are some of those in {place}, in no particular order.\n\n{roster}"
PERSONA = "You are {unit} {number}: {persona}."
UNLISTED_PERSONA = "You are a {unit} who is not on the list: {persona}."


WORDINGS = {
    "usual": Prompt(),
    "survey": Prompt(
        introduction="A survey in {place} covers these {size} {units}, listed at random.\n\n{roster}",
        persona="The respondent is {unit} {number}: {persona}.",
        task="Predict the respondent's answer to this question: {question} It takes up to {limit} names.",
        narrator="Predict the survey's result: the pairs in which {tie}, up to {limit}.",
    ),
    "plain": Prompt(
        introduction="Here are {size} {units} from {place}. Their order means nothing.\n\n{roster}",
        persona="Imagine that you are {unit} {number}: {persona}.",
        task="{question} Choose those that you really would, at most {limit}.",
        narrator="In which pairs is it likely that {tie}? Give at most {limit}.",
    ),
}


def choose_question(own: str | None, relation: str) -> Question:
    """The study's own, or else the one that fits the relation that the data records."""
    if own:
        return Question("", f'one would name the other when asked "{own}"', own)
    if relation in QUESTIONS:
        return QUESTIONS[relation]
    if relation.strip().lower() in _FRIENDLY:
        return FRIENDSHIP
    tie = f'a tie of the kind "{" ".join(relation.split())}"'
    return Question(f"do you have {tie} with", f"the two have {tie}")


def fill(template: str, **values: object) -> str:
    """In one pass, so that braces in a persona or in a JSON example stay as they are."""
    return PLACEHOLDER.sub(lambda found: str(values[found[1]]), template)


def agent_task(question: Question, speaker: str, how_many: str) -> str:
    asked = question.whole or f"which of the others {question.agent}?"
    return f"{speaker} this: {asked} {how_many}"


def speaker(persona_first: bool, listed: bool) -> str:
    if persona_first or not listed:
        return "Answer"
    return "Each turn you speak as one of them, and answer"


def how_many(choices: int | str, most: int) -> str:
    if choices == "free":
        return f"Name as many or as few as is true to life, up to {most}."
    return "Name exactly as many as you are asked for." if choices == "drawn" else f"Name exactly {most}."


def friends_format(reasons: bool) -> str:
    listed = 'objects, each with a short "reason" and then their "number"' if reasons else "their numbers"
    return f'Reply with JSON only: an object whose key "friends" holds a list of {listed}.'


def narrator_task(question: Question, most: int) -> str:
    return f"List the pairs in which {question.pair}, as you expect them to be in real life, up to {most}."


def pairs_format(reasons: bool) -> str:
    with_reasons = 'objects, each with a short "reason" and then the "pair", a list of two numbers'
    listed = with_reasons if reasons else "pairs, each a list of two numbers"
    return f'Reply with JSON only: an object whose key "pairs" holds a list of {listed}.'


def add_task(question: Question) -> str:
    return f"The question is: {question.text} Name exactly one who is not yet among your {question.noun}s."


def drop_task(question: Question) -> str:
    return f"The question was: {question.text} Name exactly one of your {question.noun}s to drop."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def counts_so_far(noun: str, counts: Sequence[int], labels: Sequence[str], whose: str = "each has") -> str:
    """Everyone's number of ties. Grouping by count takes about half the tokens of a line each."""
    groups: list[list[str]] = [[] for _ in range(max(counts) + 1)]
    for count, label in zip(counts, labels, strict=True):
        groups[count].append(label)
    if len(groups) == 1:
        return f"Nobody has any {noun}s so far.\n"
    lines = [
        f"With {counted(count, noun)}: {', '.join(group)}\n"
        for count, group in enumerate(groups)
        if count and group
    ]
    rest = "The rest have none.\n" if groups[0] else ""
    return f"How many {noun}s {whose} so far:\n{''.join(lines)}{rest}"


def friends_so_far(noun: str, friends: Sequence[Sequence[int]]) -> str:
    """By line of the list, the numbers of each one's friends on it."""
    lines = [
        f"{number} with {', '.join(map(str, listed))}\n"
        for number, listed in enumerate(friends, start=1)
        if listed
    ]
    if not lines:
        return f"There are no {noun}s within the list so far.\n"
    return f"The {noun}s within the list so far:\n{''.join(lines)}"


def own_friends(noun: str, numbers: Sequence[int]) -> str:
    return f"Your {noun}s on the list so far: {', '.join(map(str, numbers)) or 'none'}.\n"


PAIRS_PER_PERSON = 6
TOKENS_PER_REASON = 60


def _number(size: int) -> Any:
    # The bounds steer models that obey a schema. The scenario checks them, to word the repair itself.
    return Annotated[int, Field(json_schema_extra={"minimum": 1, "maximum": size})]


def _with_reason(name: str, **choice: Any) -> type[BaseModel]:
    # The reason comes first, so that it can inform the choice.
    return create_model(name, reason=(str, ...), **choice)


@lru_cache(maxsize=4096)
def friends_reply(size: int, most: int, exact: bool = False, reasons: bool = False) -> type[BaseModel]:
    item: Any = _with_reason("Choice", number=(_number(size), ...)) if reasons else _number(size)
    bounds: dict[str, Any] = {"minItems": most, "maxItems": most} if exact else {"maxItems": most}
    return create_model("Friends", friends=(list[item], Field(json_schema_extra=bounds)))


@lru_cache(maxsize=1024)
def pairs_reply(size: int, most: int, reasons: bool = False) -> type[BaseModel]:
    number: Any = _number(size)
    pair: Any = Annotated[list[number], Field(min_length=2, max_length=2)]
    item: Any = _with_reason("Choice", pair=(pair, ...)) if reasons else pair
    return create_model("Pairs", pairs=(list[item], Field(json_schema_extra={"maxItems": most})))


def most_pairs(size: int) -> int:
    return min(size * (size - 1) // 2, PAIRS_PER_PERSON * size)


def tokens_for(numbers: int, size: int) -> int:
    """Room for that many roster numbers, at one token a digit and three for what is between them."""
    return 64 + numbers * (len(str(size)) + 3)
