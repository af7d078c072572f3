"""Results on stdout. Whatever is printed stays text: no markup, no escape codes."""

import json
import sys
from typing import TYPE_CHECKING, Any

from simengine.text import printable

if TYPE_CHECKING:
    from simengine.document.blocks import Document


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: Any) -> None:
    import orjson

    plain = orjson.loads(orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY))
    print(json.dumps(plain))


def _plain(value: Any) -> Any:
    from decimal import Decimal

    return float(value) if isinstance(value, Decimal) else str(value)


def show(document: "Document", full: bool) -> None:
    from simengine.document.terminal import to_lines

    say("\n".join(to_lines(document, full)))
