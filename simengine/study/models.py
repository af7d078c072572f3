"""From a `[model]` table to a model with an identity."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simengine.digests import digest
from simengine.errors import StudyError
from simengine.models.embedded.weights import checksum, find_weights, is_toy
from simengine.models.scripted import Script
from simengine.models.settings import ModelSettings
from simengine.observer import Observer
from simengine.settings import parse_settings
from simengine.study.plugins import find_script


@dataclass(frozen=True)
class ModelChoice:
    settings: ModelSettings
    name: str
    identity: str
    weights: Path | None = None
    script: Script | None = None

    @property
    def kind(self) -> str:
        return "scripted" if self.script else "embedded" if self.weights else "endpoint"

    def document(self) -> dict[str, Any]:
        toy = self.weights is not None and is_toy(self.weights)
        sampling = self.settings.sampling
        return {
            "name": self.name,
            "identity": self.identity,
            "sampling": sampling,
            "kind": self.kind,
            "toy": toy,
        }


def parse_model(table: Any, folder: Path) -> tuple[ModelSettings, Any]:
    """The settings, and what names the model: its name, or a function passed in its place."""
    table = table if isinstance(table, dict) else {"name": table}
    if "base_url" in table and "name" not in table:
        raise StudyError("The study needs 'model.name': the name that the endpoint knows the model by.")
    function = table["name"] if callable(table.get("name")) else None
    values = table | {"name": "function"} if function else table
    settings = parse_settings(ModelSettings, values, "model", {"folder": folder})
    return settings, function or settings.name


def choose_model(settings: ModelSettings, reference: Any, observer: Observer) -> ModelChoice:
    if settings.base_url is None and (found := find_script(reference)):
        identity = f"{found.name}@{digest(found.source and found.source['text'])}"
        return ModelChoice(settings, found.name, settings.id or identity, script=found.value)
    if settings.embedded:
        weights = find_weights(settings.name, observer)
        return ModelChoice(settings, settings.label, settings.id or f"gguf:{checksum(weights)}", weights)
    try:
        return ModelChoice(settings, settings.name, settings.id or f"{settings.name}@{settings.endpoint}")
    except ValueError as error:
        raise StudyError(f"OPENAI_BASE_URL cannot be used: {error}.") from None
