"""A call's messages as JSON, in three pieces, so that a roster is encoded, hashed and stored once.

Keys are the contract with users' paid logs: the bytes that they cover must never change.
"""

from collections import OrderedDict
from hashlib import sha256
from typing import NamedTuple

from orjson import dumps

from simengine.engine.steps import Ask

SYSTEM = b'[{"role":"system","content":"'
_THEN_USER = b'"},{"role":"user","content":'
_WRAPPING = 29
_MOST_PARTS, _MOST_PART_BYTES = 1024, 32 << 20


class Part:
    """Text that many calls share, as it stands inside a JSON string."""

    __slots__ = ("hashed", "id", "json")

    def __init__(self, text: str) -> None:
        self.json = dumps(text)[1:-1]
        self.hashed = sha256(SYSTEM + self.json)
        self.id = int.from_bytes(self.hashed.digest()[:8], "big", signed=True)


class _RecentParts(OrderedDict[str, Part]):
    """Bounded in bytes too, since a large world has hundreds of rosters of a megabyte each."""

    size = 0

    def __missing__(self, text: str) -> Part:
        while len(self) >= _MOST_PARTS or (self and self.size + len(text) > _MOST_PART_BYTES):
            self.size -= len(self.popitem(last=False)[0])
        self.size += len(text)
        return self.setdefault(text, Part(text))


shared_part = _RecentParts().__getitem__


class Prompt(NamedTuple):
    head: bytes
    part: Part
    tail: bytes

    @classmethod
    def of(cls, ask: Ask) -> "Prompt":
        """Shared text is the system message. With a lead, that is, and the shared text opens the user's."""
        part = shared_part(ask.shared)
        if ask.lead:
            head = SYSTEM + dumps(ask.lead)[1:-1] + _THEN_USER + b'"'
            return cls(head, part, dumps(f"\n\n{ask.prompt}" if ask.shared else ask.prompt)[1:] + b"}]")
        if ask.shared:
            return cls(SYSTEM, part, _THEN_USER + dumps(ask.prompt) + b"}]")
        return cls(b'[{"role":"user","content":"', part, dumps(ask.prompt)[1:] + b"}]")

    def repaired(self, reply: str, complaint: str) -> "Prompt":
        more = dumps([{"role": "assistant", "content": reply}, {"role": "user", "content": complaint}])
        return Prompt(self.head, self.part, self.tail[:-1] + b"," + more[1:])

    @property
    def size(self) -> int:
        """In bytes, less the least JSON that can stand around messages."""
        return len(self.head) + len(self.part.json) + len(self.tail) - _WRAPPING

    @property
    def opens_with_part(self) -> bool:
        return self.head == SYSTEM

    def json(self) -> bytes:
        return b"".join((self.head, self.part.json, self.tail))

    def key(self, rest: bytes) -> bytes:
        """A hash of the messages and `rest`, whichever way the messages are cut into pieces."""
        hashed = self.part.hashed.copy() if self.head == SYSTEM else sha256(self.head + self.part.json)
        hashed.update(self.tail + rest)
        return hashed.digest()[:16]
