"""The base of every table in a study file, and its errors in the user's words."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from simengine.errors import StudyError, suggest


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class OwnWording(Settings):
    """In place of a built-in wording's name: `{ text = "..." }`."""

    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def added_param(default: Any) -> Any:
    """The default of a param that a scenario has gained. Runs that leave it alone stay the runs they were."""
    return Field(default, exclude_if=lambda value: value == default)


_TOP_LEVEL = (
    *("scenario", "seed", "replicates", "budget_usd", "personas", "control", "repairs", "max_failed_share"),
)
S = TypeVar("S", bound=BaseModel)


def parse_settings(kind: type[S], values: Mapping[str, Any], table: str = "", context: Any = None) -> S:
    """Check one table of a study. The error names the first key that is wrong."""
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the spelling is the cause.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    first = problems[0]
    prefix = f"{table}." if table else ""
    if not first["loc"]:
        raise StudyError(f"[{table}]: {_reason(first['msg'])}.")
    field = str(first["loc"][0])
    key = prefix + field
    if first["type"] in ("extra_forbidden", "missing") and len(first["loc"]) > 1:
        key += f".{first['loc'][-1]}"
    if first["type"] == "extra_forbidden":
        known = kind.model_fields if len(first["loc"]) == 1 else _inner_keys(kind, field)
        remedy = suggest(str(first["loc"][-1]), known)
        if table and field in _TOP_LEVEL:
            remedy = "It belongs at the top of the file, above the first [table]."
        elif not table and "params" in known and remedy.startswith("Choose"):
            remedy += f" A scenario's own keys go in [params], as params.{field}."
        raise StudyError(f"The study has an unknown key '{key}'. {remedy}")
    if first["type"] == "missing":
        raise StudyError(f"The study needs '{key}'. Add it to the file, or pass --set {key}=VALUE.")
    reasons = dict.fromkeys(_reason(problem["msg"]) for problem in problems if problem["loc"][:1] == (field,))
    raise StudyError(f"'{key}' cannot be {values.get(field)!r}: {', or '.join(reasons)}.")


def _reason(message: str) -> str:
    return message.removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")


def _inner_keys(kind: type[BaseModel], field: str) -> list[str]:
    annotation = kind.model_fields[field].annotation
    options = getattr(annotation, "__args__", (annotation,))
    return [key for option in options for key in getattr(option, "model_fields", ())]
