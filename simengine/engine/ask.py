"""What a turn asks of the model."""

from dataclasses import dataclass

from pydantic import BaseModel


@dataclass(slots=True)
class Ask:
    prompt: str
    """The text that is this turn's own. It comes last."""
    reply: type[BaseModel]
    """The shape of a valid reply. Models do not all see the schema, so describe it in the text too."""
    shared: str = ""
    """Text that is the same for many turns. It comes first, so providers reuse it, and is stored once."""
    lead: str = ""
    """Text to put before `shared`, as in a persona-first layout. It defeats the provider's cache."""
    max_tokens: int = 512
    """Room for the longest valid reply."""
