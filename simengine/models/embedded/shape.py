"""How llama.cpp's cache is divided: many short slots are faster than one that spans the window."""

from math import ceil
from typing import NamedTuple

MOST_SLOTS = 16
CACHE_BYTES = 2_000_000_000
ROOM_FOR_A_REPAIR = 480
"""The tokens of a complaint."""
_STEP, _SHORT = 256, 768


class Shape(NamedTuple):
    slots: int
    room: int
    """Tokens in each slot, for a prompt and its reply."""
    unified: bool = False
    """One cache for all slots lets prompts of unequal length share a step. It slows long ones."""


class Sizing(NamedTuple):
    window: int
    bytes_a_token: int
    """Of cache. 0 for a model whose state cannot be cut back to a prefix, so that copies are of no use."""
    chosen_slots: int | None

    def shape(self, tokens: float, only_reads: bool = False) -> Shape:
        """The most slots that hold a call of this length."""
        room = min(self.window, ceil(tokens / _STEP) * _STEP)
        affordable = CACHE_BYTES // (room * self.bytes_a_token) if self.bytes_a_token else 1
        slots = self.chosen_slots or min(MOST_SLOTS, affordable)
        return Shape(slots, room, only_reads and room <= _SHORT) if slots > 1 else Shape(1, self.window)
