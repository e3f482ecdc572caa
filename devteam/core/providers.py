"""The model providers that a prefix such as `anthropic:` can name, each with its habits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import yaml

Api = Literal["chat", "responses", "anthropic", "ollama"]
REASONING_ROOM = 8_192


@dataclass(frozen=True)
class Provider:
    name: str
    url: str = ""
    api: Api = "chat"
    key_variables: Sequence[str] = ()
    url_variable: str = ""
    example: str = "NAME"  # A current model, or the form of a name.
    reasons: bool = False  # Its models think before they answer, which counts against a reply's cap.
    default_cap: int | None = None  # Some providers need a cap, or check the balance against the largest reply.
    reports_cost: bool = False
    may_cut_prompts: bool = False

    @property
    def has_example(self) -> bool:
        return "NAME" not in self.example

    @property
    def key_variable(self) -> str | None:
        """The first of the provider's key variables that is set."""
        return next((name for name in self.key_variables if os.getenv(name, "").strip()), None)


_TABLE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
PROVIDERS = {name: Provider(name, **fields) for name, fields in _TABLE.items()}
# These two have no prefix. They are known by their URL.
AZURE = Provider("azure", key_variables=("AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"), reasons=True)
COMPATIBLE = Provider("compatible", key_variables=("OPENAI_API_KEY",), may_cut_prompts=True)
KEY_VARIABLES = sorted({name for provider in (*PROVIDERS.values(), AZURE) for name in provider.key_variables})


def split_model(model: str | None) -> tuple[Provider | None, str]:
    """Only a known prefix counts, as Ollama's own names hold a colon too."""
    prefix, colon, name = (model or "").partition(":")
    return (PROVIDERS[prefix], name) if colon and prefix in PROVIDERS else (None, model or "")


def provider_at(url: str) -> Provider:
    parts = urlsplit(url)
    if (parts.hostname or "").endswith((".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")):
        return AZURE
    if parts.query or "/openai/deployments/" in parts.path:
        return AZURE
    hosted = (provider for provider in PROVIDERS.values() if provider.url.startswith("https:"))
    return next((provider for provider in hosted if urlsplit(provider.url).hostname == parts.hostname), COMPATIBLE)
