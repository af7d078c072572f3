"""A study's `[model]` table."""

import os
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from simengine.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
OPENAI_URL = "https://api.openai.com/v1"

Positive = Annotated[float, Field(gt=0)]
Dollars = Annotated[float, Field(ge=0)]


class Price(Settings):
    """USD per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class ModelSettings(Settings):
    name: Annotated[str, Field(min_length=1)] = DEFAULT_MODEL
    base_url: str | None = None
    id: str | None = None
    api_key_env: str | None = None

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    reasoning_effort: str | None = None
    extra: dict[str, Any] = {}
    """Further fields for the request's body."""

    concurrency: Annotated[int, Field(ge=1, le=4096)] | None = None
    rpm: Positive | None = None
    tpm: Positive | None = None
    timeout_s: Positive | None = None
    context_window: Annotated[int, Field(ge=64)] | None = None
    price: Price | None = None

    @field_validator("name")
    @classmethod
    def _file_beside_the_study(cls, name: str, info: ValidationInfo) -> str:
        if ".py" in name or name.endswith(".gguf"):
            file = (info.context or {}).get("folder", Path()) / Path(name).expanduser()
            if Path(str(file).partition(".py:")[0].removesuffix(".py") + ".py").exists() or file.exists():
                return str(file)
        return name

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        return url and clean_url(url)

    @property
    def embedded(self) -> bool:
        """With no endpoint, a hub name or a GGUF file runs on this machine."""
        return self.base_url is None and ("/" in self.name or self.name.endswith(".gguf"))

    @property
    def label(self) -> str:
        return Path(self.name).name if self.base_url is None and os.path.isabs(self.name) else self.name

    @property
    def endpoint(self) -> str:
        return self.base_url or clean_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings that shape a reply, and so belong to a call's key."""
        names = {"temperature", "top_p", "max_tokens", "reasoning_effort", "extra"}
        return self.model_dump(include=names, exclude_defaults=True)


def clean_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write an address such as http://127.0.0.1:8000/v1")
    if parts.username or parts.query:
        raise ValueError("the address must hold no password or query; pass a key through api_key_env")
    return (
        f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix('/chat/completions')}"
    )
