"""Noticing that a server has cut prompts to fit its window, from the counts that it reports."""

from simengine.errors import ModelError
from simengine.models.prompt import Prompt
from simengine.models.settings import ModelSettings
from simengine.models.tokens import DIGITS_IN_GROUPS, estimate_tokens

_SMALLEST_WINDOW = 1020
_LEAST_READ = 256
"""No window is this short, so a lower count is one that leaves out cached text."""
_SURELY_MORE_TOKENS = 64
"""In bytes."""
_SAME_COUNTS, _SIZES = 5, 3


class PromptCut(ModelError):
    """With a `window`, earlier replies that reported that count were cut too."""

    identity = ""
    window: int | None = None


class CutDetector:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._read_whole: set[int] = set()
        """The prefixes for which the server has reported a full count."""
        self._highest = 0
        self._sizes: list[int] = []
        """Of the prompts that had the highest count."""
        self._longest_below = 0

    def check(self, prompt: Prompt, counted: int) -> PromptCut | None:
        size = prompt.size
        if counted < self._highest:
            self._longest_below = max(self._longest_below, size)
        elif cut := self._at_a_full_window(prompt, size, counted):
            return cut
        if counted * 6 >= size:
            self._read_whole.add(prompt.part.id)
            return None
        expected = estimate_tokens(prompt, DIGITS_IN_GROUPS)
        at_a_window = counted >= _SMALLEST_WINDOW and (counted + 4).bit_length() != (counted - 5).bit_length()
        # Ollama's count can leave out the prefix that it had cached.
        if prompt.opens_with_part and (
            counted < _LEAST_READ or (prompt.part.id in self._read_whole and not at_a_window)
        ):
            return None
        # A window that the user vouches for leaves only the surest sign.
        least = 0.75 if at_a_window else 0 if self._settings.context_window else 0.6
        if expected > 512 and counted < expected * least:
            return self._cut(f"read only {counted:,} tokens of a prompt of about {expected:,}")
        self._read_whole.add(prompt.part.id)
        return None

    def _at_a_full_window(self, prompt: Prompt, size: int, counted: int) -> PromptCut | None:
        if counted > self._highest:
            self._highest, self._longest_below, self._sizes = (
                counted,
                max([self._longest_below, *self._sizes]),
                [],
            )
        if len(self._sizes) < 1000:
            self._sizes.append(size)
        round_number = counted >= _SMALLEST_WINDOW and min(-counted % 256, -counted % 500) <= 8
        if not round_number or counted < (self._settings.context_window or 0) - 8:
            return None
        sizes = self._sizes
        # By luck, a few prompts share a count. But not all that are of about their length.
        always = len(sizes) >= _SAME_COUNTS and len(set(sizes)) >= _SIZES
        always &= self._longest_below < min(sizes) - _SURELY_MORE_TOKENS
        apart = max(sizes) - min(sizes) >= _SURELY_MORE_TOKENS
        if not ((always or apart) and estimate_tokens(prompt) > 0.85 * counted):
            return None
        cut = self._cut(f"counted {counted:,} tokens in each of {len(sizes)} prompts of different lengths")
        cut.window = counted
        return cut

    def _cut(self, facts: str) -> PromptCut:
        return PromptCut(
            f"{self._settings.label} {facts}: the server cut it. Give the server a longer window (for "
            "Ollama, OLLAMA_CONTEXT_LENGTH), or show fewer attributes. If the window is long enough, say so "
            "in model.context_window."
        )
