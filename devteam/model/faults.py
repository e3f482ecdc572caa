"""Providers' quirks, in one place: what each fault of a model service means, and what to do about it."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from devteam.model.endpoint import Endpoint
from devteam.run.errors import Unavailable
from devteam.run.text import printable

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum context|exceed_context|prompt is too long|too many tokens"
    r"|input (is )?too long|reduce the length|max_model_len|request too large"
)
_QUOTA = re.compile(r"insufficient[_ ](quota|credits|balance)|exceeded your current quota|credit balance|billing_")
_BAD_KEY = re.compile(r"invalid[_ ]api[_ ]key|incorrect api key|authentication_error")
_NO_MODEL = re.compile(r"model_not_found|model\b.{0,120}(not found|does not exist)")
# What a server may refuse, by the words that its complaint would hold. Longer names come first.
_PARAMETERS = {
    "grammar": ("grammar",),
    "response_format": ("response_format", "json_schema", "json schema", "grammar", "structured output"),
    "stream_options": ("stream_options", "include_usage"),
    "max_tokens": ("max_tokens",),
    "max_completion_tokens": ("max_completion_tokens",),
    "temperature": ("temperature",),
    "seed": ("seed",),
    "stream": ("stream",),
}


class ContextOverflow(Unavailable):
    """The server found the prompt too long."""


class BrokenReply(Exception):
    """HTTP 200, but no complete reply."""


@dataclass(frozen=True)
class Fault:
    remedy: Literal["retry", "drop", "shrink", "move", "stop"]
    cause: str
    advice: str = "Try again later, or use another --model or --base-url."
    parameter: str = ""
    wait: float | None = None

    def message(self, endpoint: Endpoint) -> str:
        return f"{endpoint.describe()}: {self.cause.rstrip('.')}. {self.advice}"


def diagnose(error: Exception, endpoint: Endpoint, sent: set[str]) -> Fault:
    import openai

    if isinstance(error, openai.APITimeoutError) or "Timeout" in type(error).__name__:
        advice = "Check the server, or raise request_seconds in devteam.toml."
        return Fault("retry", f"timed out after {endpoint.silence_seconds:g} s of silence", advice)
    if isinstance(error, openai.APIConnectionError):
        advice = "Check that the server is running and that --base-url is right."
        return Fault("retry", f"the connection failed ({error.__cause__ or error})", advice)
    status, words = _status_and_words(error)
    cause = f"HTTP {status}: {words}" if status else words
    text = f"{error} {getattr(error, 'body', '')}".lower()
    if status in (401, 403) or _BAD_KEY.search(text):
        return Fault("stop", cause, f"Check the API key in {endpoint.key_variable}.")
    if status == 402 or _QUOTA.search(text):
        return Fault("stop", f"the quota is used up ({cause})", "Add credit, or use another --model or --base-url.")
    if status == 413 or _OVERFLOW.search(text):
        return Fault("shrink", cause, "Use a model with a larger context window, or a shorter spec.")
    if _NO_MODEL.search(text) and status < 500:
        return Fault("stop", cause, "Name a model that the server has, with --model.")
    if status in (404, 405):
        return Fault("move", cause, "Check --base-url and --model.")
    if status in (0, 400, 422, 500, 501):
        for parameter, spellings in _PARAMETERS.items():
            named = parameter in sent and any(re.search(rf"\b{word}\b", text) for word in spellings)
            if named and (status in (400, 422) or parameter != "stream"):
                return Fault("drop", cause, parameter=parameter)
    if status in (400, 422) and "response_format" in sent:
        return Fault("drop", cause, parameter="response_format")
    if 400 <= status < 500 and status not in (408, 409, 425, 429):
        return Fault("stop", cause, "Check --model and --base-url.")
    headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
    return Fault("retry", cause, wait=_retry_after(headers))


def _status_and_words(error: Exception) -> tuple[int, str]:
    """Status 0 stands for an error inside a 200."""
    body = getattr(error, "body", None) or (error.args[0] if error.args else type(error).__name__)
    status = getattr(error, "status_code", 0)
    if isinstance(body, dict):
        if not status and str(body.get("code")).isdecimal() and 400 <= int(body["code"]) < 600:
            status = int(body["code"])
        body = body.get("message") or body
    return status, " ".join(printable(str(body)).split())[:300]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
