"""The shapes of `signal` replies."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

LARGEST = 1e30
"""No reading is larger, and the square of a much larger answer would overflow."""


class Value(BaseModel):
    value: float


@lru_cache(maxsize=128)
def values_reply(count: int) -> type[BaseModel]:
    """Keys "1", "2", ... The schema asks for a number under each, but one bad entry spoils no other."""
    entry = Annotated[Any, WithJsonSchema({"type": "number"})]
    fields: dict[str, Any] = {f"n{key}": (entry, Field(None, alias=str(key))) for key in range(1, count + 1)}
    return create_model("Values", __config__=ConfigDict(allow_inf_nan=True), **fields)


def usable(answer: Any) -> bool:
    return type(answer) in (int, float) and abs(answer) <= LARGEST


def tokens_for(count: int) -> int:
    return 32 + 24 * count
