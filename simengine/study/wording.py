"""Reading a file of persona wordings."""

import tomllib
from pathlib import Path
from typing import Any

from simengine.engine.personas import Wording
from simengine.errors import StudyError
from simengine.settings import parse_settings

DEFAULT_WORDING = Path(__file__).with_name("default_wording.toml")


def load_wording(path: Path | None) -> Wording:
    """The user's wording. Attributes that it does not mention keep the default's."""
    default = parse_settings(Wording, _read(DEFAULT_WORDING))
    if path is None:
        return default
    try:
        own = parse_settings(Wording, _read(path))
    except StudyError as error:
        raise StudyError(f"In the persona wording {path}: {error}") from None
    kept = {name: phrase for name, phrase in default.attributes.items() if name not in own.attributes}
    return own.model_copy(update={"attributes": own.attributes | kept})


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StudyError(f"{error.strerror}. Correct 'personas' in the study.") from None
    except ValueError as error:
        raise StudyError(f"this is not TOML in UTF-8 ({error}). Mend the file.") from None
