"""Where a model is served, and what has been learned about that server's habits."""

import ipaddress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

OPENAI_URL = "https://api.openai.com/v1"


@dataclass
class Endpoint:
    model: str
    url: str
    key: str | None = field(repr=False)
    silence_seconds: float
    key_variable: str = "OPENAI_API_KEY"
    embedded: bool = False
    window: int | None = None
    max_tokens: int | None = None
    system_suffix: str = ""
    refused: set[str] = field(default_factory=set)

    @property
    def on_this_machine(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def describe(self) -> str:
        return self.model if self.embedded else f"{self.model or 'The model service'} at {self.url}"

    def try_v1(self) -> bool:
        """Adds the `/v1` that people leave off. False if it was there already."""
        if self.url.endswith("/v1"):
            return False
        self.url += "/v1"
        return True
