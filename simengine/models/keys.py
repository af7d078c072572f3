"""API keys and addresses, from the environment or a `.env` file. They are read, and never stored."""

import os
from collections.abc import Iterable
from pathlib import Path

from simengine.errors import StudyError


def environment(folders: Iterable[Path]) -> dict[str, str]:
    """The process's environment, over the `.env` files of these folders. An earlier folder wins."""
    found: dict[str, str] = {}
    for file in reversed([folder / ".env" for folder in folders]):
        if file.is_file():
            from dotenv import dotenv_values

            try:
                found |= {
                    name: value for name, value in dotenv_values(file, encoding="utf-8-sig").items() if value
                }
            except UnicodeDecodeError:
                raise StudyError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    return found | {name: value for name, value in os.environ.items() if value}


def read_key(variable: str | None, values: dict[str, str], *, needed: bool) -> str | None:
    key = values.get(variable or "", "").strip()
    if not key and needed:
        raise StudyError(f"There is no API key. Set {variable} in the environment, or in a file named .env.")
    if not (key.isascii() and key.isprintable()):
        raise StudyError(f"The key in {variable} has a line break or an odd character in it. Paste it again.")
    return key or None
