"""A choice as calls: the words that ask for each source of probabilities, and how their replies are read.

The words are part of each call's key, so they must stay as they are.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import exp, fsum, isfinite, log
from typing import Annotated, Any

import orjson
from pydantic import Field, create_model

from simengine.engine.choices import Choice, Source
from simengine.engine.steps import Ask
from simengine.errors import InvalidReply
from simengine.models.prompt import Prompt
from simengine.models.reading import READING
from simengine.models.schema import ReplySchema, SentSchema
from simengine.models.verdict import Verdict, judge
from simengine.text import one_line

LEAST_MASS = 0.1
"""With less than this on all options together, the model was about to say something else."""
_LETTERS = "ABCDEFGHJKLMNOPQRSTU"
"""Without I, which opens so many sentences."""
_AROUND_A_TOKEN = " \t\r\n\"'`*_([.,:!)]▁Ġ"
_STATED_ZERO = 1e-6
_LEAST_LOGPROB = -700
_Probability = Annotated[float, Field(ge=0, le=1)]


class Form:
    """One way to put a choice: its options in one order, for one source."""

    def __init__(self, options: tuple[str, ...], source: Source) -> None:
        self._options, self._yes_no = options, set(options) == {"Yes", "No"}
        self._labels = options if self._yes_no else tuple(_LETTERS[: len(options)])
        self.schema: SentSchema
        if source == "tokens":
            # Nothing of this is sent. It shapes made-up replies, and tells a function what to return.
            logprob = {"type": "number", "minimum": -2, "maximum": -0.7}
            shape = {"type": "object", "properties": dict.fromkeys(self._labels, logprob)}
            self.schema, self.max_tokens = SentSchema(shape, source), 1
            self._instruction = (
                "Answer {} or {}.".format(*options) if self._yes_no else "Answer with the letter."
            )
        else:
            keys = ("probability",) if self._yes_no else self._labels
            fields: dict[str, Any] = dict.fromkeys(keys, (_Probability, ...))
            self.schema = ReplySchema(create_model("Probabilities", **fields), source)
            self.max_tokens = 32 + 16 * len(keys)
            self._instruction = "Reply with JSON only: an object " + (
                'whose key "probability" holds the probability, from 0 to 1, that the answer is Yes.'
                if self._yes_no
                else "with each letter as a key, and its probability, from 0 to 1, as the value."
            )

    def prompt(self, ask: Ask) -> Prompt:
        if self._yes_no:
            # Early, where a server reads it once for all questions.
            return Prompt.of(replace(ask, shared=f"{ask.shared} {self._instruction}".lstrip()))
        lines = (f"{label}. {one_line(one)}" for label, one in zip(self._labels, self._options, strict=True))
        return Prompt.of(replace(ask, prompt="\n".join([ask.prompt, *lines, self._instruction])))

    def judge(self, text: str, finish: str, reading: int | None = READING) -> Verdict:
        """Its `probabilities` are by option, and add up to 1."""
        return _judged(self, text, finish, reading)

    def _from_stated(self, text: str, finish: str, reading: int | None) -> Verdict:
        found: dict[str, float] = {}

        def accept(reply: Any) -> tuple[()]:
            if self._yes_no:
                found.update(Yes=reply.probability, No=1 - reply.probability)
            else:
                found.update(zip(self._options, dict(reply).values(), strict=True))
            if not any(found.values()):
                raise InvalidReply("The probabilities must add up to 1.")
            return ()

        assert isinstance(self.schema, ReplySchema)
        verdict = judge(text, finish, reading, self.schema, accept)
        if verdict.effects is None:
            return verdict
        return verdict._replace(probabilities=_normalised({one: found[one] or _STATED_ZERO for one in found}))

    def _from_tokens(self, text: str, finish: str) -> Verdict:
        if finish != "stop":
            return Verdict({"content_filter": "filtered", "declined": "declined"}.get(finish, "refused"))
        if not (listed := _listed_tokens(text)):
            problem = 'It is no object of log probabilities, as in {"Yes": -0.2, "No": -1.7}.'
            return Verdict("invalid", None, problem)
        masses = dict.fromkeys(map(str.casefold, self._labels), 0.0)
        for token, chance in listed.items():
            if (word := token.strip(_AROUND_A_TOKEN).casefold()) in masses:
                masses[word] += chance
        if (mass := sum(masses.values())) < LEAST_MASS:
            likeliest = max(listed, key=listed.__getitem__)
            problem = (
                f"The options have only {mass:.1%} of the probability, and the likeliest first token is "
                f'{likeliest!r}. Reword the question, or set model.probabilities = "stated".'
            )
            return Verdict("little_mass", None, problem)
        # An option that is not listed has less than the last token, and less than all that is left over.
        left_over = 1 - fsum(listed.values())
        bound = min(*listed.values(), left_over if left_over > 0 else _STATED_ZERO)
        found = {one: mass or bound / 2 for one, mass in zip(self._options, masses.values(), strict=True)}
        return Verdict("ok" if all(masses.values()) else "ok_unlisted", (), None, _normalised(found))


@lru_cache(maxsize=65_536)
def _judged(form: Form, text: str, finish: str, reading: int | None) -> Verdict:
    """Many turns draw on one reply."""
    return (
        form._from_tokens(text, finish)
        if form.schema.source == "tokens"
        else form._from_stated(text, finish, reading)
    )


@lru_cache(maxsize=4096)
def forms(choice: Choice, source: Source) -> list[Form]:
    options = tuple(choice.options)
    # A stated probability of Yes lists no options, so it has no order.
    once = not choice.rotate or (source == "stated" and set(options) == {"Yes", "No"})
    return [Form(options[at:] + options[:at], source) for at in range(1 if once else len(options))]


def pooled(choice: Choice, found: Sequence[dict[str, float]]) -> dict[str, float]:
    """The geometric mean over orders, from which a taste for any one place cancels exactly."""
    if len(found) == 1:
        return {one: found[0][one] for one in choice.options}
    return _normalised(
        {one: exp(fsum(log(its[one]) for its in found) / len(found)) for one in choice.options}
    )


def _listed_tokens(text: str) -> dict[str, float]:
    """With their probabilities, from an object of log probabilities."""
    try:
        listed = orjson.loads(text).items()
        return {token: exp(one) for token, one in listed if isfinite(one) and _LEAST_LOGPROB < one < 1e-3}
    except (ValueError, AttributeError, TypeError):
        return {}


def _normalised(weights: dict[str, float]) -> dict[str, float]:
    """Rounded, because the last bits of an exponential differ between machines."""
    total = fsum(weights.values())
    return {option: float(f"{weight / total:.9e}") for option, weight in weights.items()}
