"""The shapes of `ties` replies, and how long they may be. Bounds follow from the roster's size alone."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

PAIRS_PER_PERSON = 6
TOKENS_PER_REASON = 60


def _list_of(item: Any) -> Any:
    return list[item]


def _number(size: int) -> Any:
    # The bounds steer models that obey a schema. The scenario checks them, to word the repair itself.
    return Annotated[int, Field(json_schema_extra={"minimum": 1, "maximum": size})]


def _with_reason(name: str, **choice: Any) -> type[BaseModel]:
    # The reason comes first, so that it can inform the choice.
    return create_model(name, reason=(str, ...), **choice)


@lru_cache(maxsize=4096)
def friends_reply(size: int, most: int, exact: bool = False, reasons: bool = False) -> type[BaseModel]:
    item = _with_reason("Choice", number=(_number(size), ...)) if reasons else _number(size)
    bounds: dict[str, Any] = {"minItems": most, "maxItems": most} if exact else {"maxItems": most}
    return create_model("Friends", friends=(_list_of(item), Field(json_schema_extra=bounds)))


@lru_cache(maxsize=1024)
def pairs_reply(size: int, most: int, reasons: bool = False) -> type[BaseModel]:
    pair: Any = Annotated[_list_of(_number(size)), Field(min_length=2, max_length=2)]
    item = _with_reason("Choice", pair=(pair, ...)) if reasons else pair
    return create_model("Pairs", pairs=(_list_of(item), Field(json_schema_extra={"maxItems": most})))


def most_pairs(size: int) -> int:
    return min(size * (size - 1) // 2, PAIRS_PER_PERSON * size)


def tokens_for(numbers: int, size: int) -> int:
    """Room for that many roster numbers, at one token a digit and three for what is between them."""
    return 64 + numbers * (len(str(size)) + 3)
