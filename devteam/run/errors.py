"""Errors, split by who must act."""

INTERRUPTED = 130


class DevteamError(Exception):
    """A fault whose message names the cause and the next step."""

    exit_code = 1


class UsageError(DevteamError):
    """The user must change a flag, a setting or a file."""

    exit_code = 2


class Unavailable(DevteamError):
    """A model, a sandbox or the disk failed. This says nothing about the code under test."""

    exit_code = 3


class BudgetReached(DevteamError):
    exit_code = 4


class UnusableReply(DevteamError):
    """The model must answer again. The message is addressed to it."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
