"""A prompt in each protocol's form, with a mark where the text that calls share ends."""

from simengine.models.prompt import SYSTEM, Prompt

_THEN_USER = b'"},{"role":"user"'
BREAKPOINT = b',"prompt_cache_breakpoint":{"mode":"explicit"}'
CACHE_CONTROL = b',"cache_control":{"type":"ephemeral"}'


def chat_messages(prompt: Prompt, mark: bytes) -> bytes:
    """The start of a chat completion's body. Only a prompt that opens with shared text can take a `mark`."""
    if not mark:
        return b"".join((b'{"messages":', prompt.head, prompt.part.json, prompt.tail))
    start = b'{"messages":[{"role":"system","content":[{"type":"text","text":"'
    return b"".join((start, prompt.part.json, b'"', mark, b"}]}", prompt.tail[2:]))


def anthropic_messages(prompt: Prompt, mark: bytes) -> bytes:
    """The same for the Messages API, which takes the system message apart from the rest."""
    if not prompt.head.startswith(SYSTEM):
        return chat_messages(prompt, b"")
    if prompt.opens_with_part:
        system, others = prompt.part.json, prompt.tail[3:]
    else:
        system, user, rest = prompt.head.removeprefix(SYSTEM).partition(_THEN_USER)
        others = b"".join((user[3:], rest, prompt.part.json, prompt.tail))
    return b"".join((b'{"system":[{"type":"text","text":"', system, b'"', mark, b'}],"messages":[', others))
