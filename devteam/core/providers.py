"""The model providers that a prefix such as `anthropic:` can name, each with its habits."""

import os
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

Api = Literal["chat", "responses", "anthropic", "ollama"]
REASONING_ROOM = 8_192


@dataclass(frozen=True)
class Provider:
    name: str
    url: str = ""
    api: Api = "chat"
    key_variables: tuple[str, ...] = ()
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


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            "https://api.openai.com/v1",
            "responses",
            ("OPENAI_API_KEY",),
            "OPENAI_BASE_URL",
            "gpt-6.1-terra",
            reasons=True,
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com",
            "anthropic",
            ("ANTHROPIC_API_KEY",),
            "ANTHROPIC_BASE_URL",
            "claude-sonnet-5-5",
            reasons=True,
            default_cap=32_000,
        ),
        Provider(
            "google",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            example="gemini-3.6-flash",
            reasons=True,
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            key_variables=("OPENROUTER_API_KEY",),
            example="MAKER/NAME",
            reasons=True,
            default_cap=32_000,
            reports_cost=True,
        ),
        Provider(
            "ollama", "http://localhost:11434", "ollama", ("OLLAMA_API_KEY",), "OLLAMA_HOST", may_cut_prompts=True
        ),
    )
}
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
