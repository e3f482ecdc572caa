"""Writes to the terminal. All text passes through here, so no control sequence or key does."""

from rich.console import Console
from rich.text import Text

from devteam.core.secrets import Secrets
from devteam.core.text import defused

stdout = Console(soft_wrap=True, highlight=False)
stderr = Console(stderr=True, soft_wrap=True, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(Secrets().redact(defused(text)), style=style)


def say(text: str = "", style: str = "") -> None:
    stdout.print(plain(text, style))


def tell(text: str, style: str = "") -> None:
    stderr.print(plain(text, style))


def report_error(message: str) -> None:
    tell(f"Error: {message}", "red")
