"""Where a model is served, and what has been learned about that server's habits."""

from dataclasses import dataclass, field

from devteam.core.providers import AZURE, COMPATIBLE, Api, Provider
from devteam.core.trust import is_loopback


@dataclass
class Endpoint:
    model: str
    url: str
    key: str | None = field(repr=False)
    silence_seconds: float
    key_variable: str = "OPENAI_API_KEY"
    provider: Provider = COMPATIBLE
    api: Api = "chat"
    query: dict[str, str] = field(default_factory=dict)
    embedded: bool = False
    most_draws: int = 1  # How many replies to one prompt it can write at once.
    is_ollama: bool = False
    window: int | None = None
    max_tokens: int | None = None
    system_suffix: str = ""
    # The rest is learned from the server's replies.
    refused: set[str] = field(default_factory=set)  # Parameters, APIs and features, such as "system", that it lacks.
    reasoning_room: int = 0
    largest_cap: int | None = None
    has_answered: bool = False

    @property
    def on_this_machine(self) -> bool:
        return is_loopback(self.url)

    @property
    def is_free(self) -> bool:
        if self.embedded or (self.is_ollama and self.on_this_machine):
            return True
        # A local server that takes a key may be a gateway to a paid one.
        return not self.key and (self.is_ollama or self.on_this_machine)

    @property
    def key_headers(self) -> dict[str, str]:
        if self.api == "anthropic":
            return {"x-api-key": self.key or "none", "anthropic-version": "2023-06-01"}
        headers = {"Authorization": f"Bearer {self.key or 'none'}"}
        return headers | {"api-key": self.key or ""} if self.provider is AZURE else headers

    def describe(self) -> str:
        return self.model if self.embedded else f"{self.model or 'The model service'} at {self.url}"

    def try_v1(self) -> bool:
        """Adds the `/v1` that people leave off a URL. Returns False if the URL cannot lack it."""
        is_complete = self.url.endswith("/v1") or self.query or self.url == self.provider.url
        if is_complete or self.api not in ("chat", "responses"):
            return False
        self.url += "/v1"
        return True
