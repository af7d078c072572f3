"""Stopping calls whose replies keep failing, and saying why they may."""

from math import log

from simengine.models.protocol import Response
from simengine.models.verdict import Verdict
from simengine.text import one_line

KEPT_FAILING = "Replies keep failing"
"""How the message starts. A log that has it for a whole model is tried again when it is resumed."""
FEWEST_TURNS_LEFT = 50
"""With fewer, it is as well to finish, and see them all."""
_EVIDENCE = 15
"""A log likelihood ratio. At the usual share allowed, it is nine failed turns in a row."""
_SHOWN = 300
_CAUSES = {
    "out_of_room": "its reasoning takes all the room. Remove model.max_tokens, or lower reasoning_effort",
    "truncated": "its replies are too long. Raise or remove model.max_tokens, or ask for less",
    "refused": "the model will not play this role. Reword the question, or use another model",
    "filtered": "the provider's moderation blocks these prompts. Reword them, or show other attributes",
    "declined": "the endpoint refuses these prompts",
    "empty": "the server returns no answer. If the model reasons, check the server's reasoning parser",
    "little_mass": "the model does not open with one of the options",
    "invalid": "the endpoint ignores the reply's schema, or the prompt does not say what is accepted",
}


class Brake:
    """Page's cumulative sum test, of the share that may fail against one halfway from there to all."""

    def __init__(self, max_failed_share: float) -> None:
        allowed = max(max_failed_share, 0.1)
        self._on_failure, self._sum = log((1 + allowed) / 2 / allowed), 0.0
        self.reason: str | None = None

    def note_success(self) -> None:
        if self._sum:
            self._sum = max(self._sum - log(2), 0.0)

    def note_failure(self, turn: str, response: Response, verdict: Verdict) -> None:
        self._sum += self._on_failure
        if self._sum >= _EVIDENCE and self.reason is None:
            reply = f'was "{one_line(response.text)[:_SHOWN]}"' if response.text else "was empty"
            if response.reasoning and not response.text:
                reply += f', and its reasoning ended "{one_line(response.reasoning)[-_SHOWN:]}"'
            problem, cause = (verdict.complaint or verdict.status).rstrip("."), _CAUSES[verdict.status]
            self.reason = f"The last, in turn {turn}, {reply} ({problem}). The likely cause: {cause}."
