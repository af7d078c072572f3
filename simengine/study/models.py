"""From a `[model]` table to a model with an identity, a price and a window."""

import dis
from collections.abc import Iterable
from functools import partial
from inspect import getclosurevars
from pathlib import Path
from types import FunctionType
from typing import Any

from simengine.digests import digest
from simengine.errors import StudyError
from simengine.models.choice import ModelChoice, environment
from simengine.models.dialects import dialect_at
from simengine.models.embedded.weights import checksum, find_weights, layout
from simengine.models.prices import Tariff, look_up
from simengine.models.requests import RequestBuilder
from simengine.models.settings import ModelSettings
from simengine.observer import Observer
from simengine.settings import parse_settings
from simengine.study.plugins import Found, find_script

_USUAL_EMBEDDED_WINDOW = 16_384


def parse_model(table: Any, folder: Path) -> tuple[ModelSettings, Any]:
    """The settings, and what names the model: its name, or a function passed in its place."""
    table = table if isinstance(table, dict) else {"name": table}
    if "base_url" in table and "name" not in table:
        raise StudyError("The study needs 'model.name': the name that the endpoint knows the model by.")
    function = table["name"] if callable(table.get("name")) else None
    values = table | {"name": "function"} if function else table
    settings = parse_settings(ModelSettings, values, "model", {"folder": folder})
    return settings, function or settings.name


def choose_model(
    settings: ModelSettings, reference: Any, folders: list[Path], observer: Observer
) -> ModelChoice:
    found = find_script(reference, folders[0]) if settings.base_url is None else None
    if settings.batch and (found or settings.embedded):
        raise StudyError("model.batch needs an endpoint with the Batch API. Name such a model, or remove it.")
    if found:
        identity = f"{found.name}@{_code_digest(found)}"
        builder = RequestBuilder(settings, "generic", settings.context_window, observer.notice)
        tariff = Tariff(((0, settings.price),)) if settings.price else None
        return ModelChoice(settings, found.name, settings.id or identity, builder, tariff, script=found.value)
    if settings.embedded:
        weights = find_weights(settings.name, observer)
        window = settings.context_window or min(layout(weights).trained_window, _USUAL_EMBEDDED_WINDOW)
        builder = RequestBuilder(settings, "embedded", window, observer.notice)
        identity = settings.id or f"gguf:{checksum(weights)}"
        return ModelChoice(settings, settings.label, identity, builder, weights=weights)
    values = environment(folders)
    settings = settings.with_default_url(values.get("OPENAI_BASE_URL"))
    tariff, listed_window = look_up(settings)
    builder = RequestBuilder(
        settings, settings.api or dialect_at(settings.endpoint), listed_window, observer.notice
    )
    secrets = {name: value for name, value in values.items() if name == settings.key_variable}
    identity = settings.id or f"{settings.name}@{settings.endpoint}"
    return ModelChoice(settings, settings.name, identity, builder, tariff, secrets=secrets)


def _code_digest(found: Found) -> str:
    """Editing a scripted model makes it another model, and so does making it with other values."""
    source = found.source or {}
    return digest([source.get("text"), source.get("neighbours"), _made_with(found.value) if source else None])


def _made_with(script: Any) -> list[Any]:
    """A function's line, and the constants that it closes over. What it changes as it runs is left out."""
    if isinstance(script, partial):
        return [_made_with(script.func), _constants([*script.args, *script.keywords.items()])]
    if not isinstance(script, FunctionType):
        return []
    code = script.__code__
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    cells = getclosurevars(script).nonlocals
    fixed = [*(script.__defaults__ or ()), *(value for name, value in cells.items() if name not in assigned)]
    return [code.co_firstlineno, _constants(fixed)]


def _constants(values: Iterable[Any]) -> list[Any]:
    plain = (str, int, float, tuple, type(None))
    return [
        _constants(one) if isinstance(one, tuple) else repr(one) for one in values if isinstance(one, plain)
    ]
