"""A study's `[model]` table."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
from pydantic import Field, ValidationInfo, field_validator

from simengine.engine.choices import Source
from simengine.errors import StudyError
from simengine.settings import Settings

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
"""The default until 0.3.0."""
ANTHROPIC_URL = "https://api.anthropic.com/v1"
OPENAI_URL = "https://api.openai.com/v1"

Api = Literal[
    "generic",
    "openai",
    "azure",
    "anthropic",
    "gemini",
    "openrouter",
    "groq",
    "together",
    "deepseek",
    "vllm",
    "llama.cpp",
    "ollama",
]
_HEADER = re.compile(r"[\w-]+", re.ASCII)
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
    headers_env: dict[str, str] = {}
    """Further headers, each with the name of the environment variable that holds its value."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    reasoning_effort: str | None = None
    extra: dict[str, Any] = {}
    """Further fields for the request's body."""
    probabilities: Source | None = None
    """Where a choice's probabilities come from. None is tokens, if the endpoint gives them."""

    concurrency: Annotated[int, Field(ge=1, le=4096)] | None = None
    rpm: Positive | None = None
    tpm: Positive | None = None
    timeout_s: Positive | None = None
    context_window: Annotated[int, Field(ge=64)] | None = None
    price: Price | None = None
    batch: bool = False
    api: Api | None = None
    """Which kind of server this is, where the address does not tell."""

    _default_url: str = OPENAI_URL

    @field_validator("name")
    @classmethod
    def _file_beside_the_study(cls, name: str, info: ValidationInfo) -> str:
        if ".py" in name or name.endswith(".gguf"):
            file = (info.context or {}).get("folder", Path()) / os.path.expanduser(name)
            if Path(str(file).partition(".py:")[0].removesuffix(".py") + ".py").exists() or file.exists():
                return str(file)
        return name

    # These two raise StudyError themselves, because the usual message would quote a pasted key.
    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        return None if url is None else clean_url(url, "model.base_url")

    @field_validator("api_key_env", "headers_env", mode="before")
    @classmethod
    def _variable_names(cls, given: Any, info: ValidationInfo) -> Any:
        for name in given.values() if isinstance(given, dict) else filter(None, [given]):
            if not (isinstance(name, str) and name.isidentifier() and (name.isupper() or len(name) < 24)):
                raise StudyError(
                    f"model.{info.field_name} takes the name of an environment variable, not the key itself."
                )
        if info.field_name == "headers_env" and not (
            isinstance(given, dict) and all(map(_HEADER.fullmatch, given))
        ):
            raise StudyError('model.headers_env is a table of headers, as in { "api-key" = "MY_KEY" }.')
        return given

    @field_validator("extra")
    @classmethod
    def _leaves_the_call_to_us(cls, extra: dict[str, Any]) -> dict[str, Any]:
        if taken := extra.keys() & {"messages", "model", "stream", "n", "api_key"}:
            raise StudyError(f"model.extra cannot set '{min(taken)}', which simengine manages. Remove it.")
        if own := extra.keys() & {"temperature", "top_p", "max_tokens", "max_completion_tokens"}:
            key = min(own).replace("_completion", "")
            raise StudyError(f"model.extra cannot set '{min(own)}'. Set model.{key}.")
        if not isinstance(extra.get("provider", {}), dict):
            raise ValueError("provider must be a table")
        try:
            orjson.dumps(extra)
        except TypeError as error:
            raise ValueError(f"it cannot be sent as JSON ({error})") from None
        return extra

    def with_default_url(self, openai_base_url: str | None) -> Self:
        """The settings, once they know what OPENAI_BASE_URL says."""
        copy = self.model_copy()
        if openai_base_url:
            copy._default_url = clean_url(openai_base_url, "OPENAI_BASE_URL")
        return copy

    @property
    def key_variable(self) -> str | None:
        """OPENAI_API_KEY goes to OpenAI or to OPENAI_BASE_URL, and nowhere else."""
        openai = self.endpoint in (OPENAI_URL, self._default_url)
        usual = (
            "OPENAI_API_KEY" if openai else "ANTHROPIC_API_KEY" if self.endpoint == ANTHROPIC_URL else None
        )
        return self.api_key_env or usual

    @property
    def embedded(self) -> bool:
        """With no endpoint, a hub name or a GGUF file runs on this machine."""
        return self.base_url is None and ("/" in self.name or self.name.endswith(".gguf"))

    @property
    def label(self) -> str:
        return Path(self.name).name if self.base_url is None and os.path.isabs(self.name) else self.name

    @property
    def url(self) -> str:
        return self.base_url or (
            ANTHROPIC_URL
            if self.api == "anthropic" and self._default_url == OPENAI_URL
            else self._default_url
        )

    @property
    def endpoint(self) -> str:
        """Without Azure's api-version, which makes no other model."""
        return self.url.partition("?")[0]

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings that shape a reply, and so belong to a call's key."""
        names = {"temperature", "top_p", "max_tokens", "reasoning_effort", "extra"}
        return self.model_dump(include=names, exclude_defaults=True)


def clean_url(url: str, key: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise StudyError(f"{key} is not a web address. Write one such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise StudyError(
            f"{key} must hold no password, and no query but api-version. Pass a key through "
            "model.api_key_env."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}{'?' if parts.query else ''}{parts.query}"


def is_this_machine(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")
