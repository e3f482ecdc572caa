"""A run's models: which serves each role, and every call to them, budgeted and logged."""

import importlib
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from devteam.core.budget import check_budget
from devteam.core.errors import UsageError
from devteam.core.events import Called, Charged, Wasted
from devteam.core.providers import REASONING_ROOM
from devteam.core.settings import Settings
from devteam.model.cache import ReplyCache
from devteam.model.choice import local_name
from devteam.model.client import cap_for, complete
from devteam.model.endpoint import Endpoint
from devteam.model.exchange import Reply, Request, estimate_tokens
from devteam.model.prices import cost_of
from devteam.model.routing import remote_endpoint, unused_keys
from devteam.model.thinking import without_thinking
from devteam.storage.event_log import EventLog
from devteam.team.schema import Role

_ASSUMED_WINDOW, _MOST_CHARACTERS_PER_TOKEN = 32_768, 4
_CAP_GROWTH, _LARGEST_CAP, _MOST_RAISES = 4, 65_536, 2


def preload_libraries() -> None:
    """These take a second to import, so this package imports them only where they are used."""
    for name in ("devteam.model.apis.chat", "openai.resources.chat", "genai_prices.data"):
        importlib.import_module(name)


class Models:
    def __init__(self, settings: Settings, log: EventLog, resources: ExitStack) -> None:
        self._settings, self._log, self._resources = settings, log, resources
        self._endpoints: dict[tuple[object, ...], Endpoint] = {}
        self._finished = {call.key: call for call in log.of(Called)}
        self._lock, self._embedded_engine = threading.Lock(), threading.Lock()
        self._key_locks: dict[str, threading.Lock] = {}
        self._under_way: dict[str, int] = {}  # The prompt tokens of calls in other threads.

    def endpoint(self, role: Role) -> Endpoint:
        local = local_name(role, self._settings)
        identity = (role.model, role.base_url, role.api_key_env, role.context_window) if local is None else (local,)
        if identity not in self._endpoints:
            endpoint = remote_endpoint(role, self._settings) if local is None else self._embedded(local, role)
            has_price = endpoint.provider.reports_cost or self._cost(endpoint, Reply(prompt_tokens=1)) is not None
            if self._settings.budget_cost and not has_price:
                raise UsageError(
                    f"The price of {endpoint.model} is unknown, so --budget-cost cannot be kept. Use --budget-tokens, "
                    f'or add [prices."{endpoint.model}"] with input and output to devteam.toml.'
                )
            self._endpoints[identity] = endpoint
        return self._endpoints[identity]

    def prompt_room(self, role: Role) -> int:
        """Tokens that a prompt may take and still leave room for the reply."""
        endpoint = self.endpoint(role)
        window = (endpoint.embedded and role.context_window) or endpoint.window or _ASSUMED_WINDOW
        return window - min(role.max_tokens or endpoint.max_tokens or min(window // 4, 16_384), window // 2)

    def require_room(self, role: Role, text: str, name: str) -> None:
        """For a text that every prompt must hold whole. Only one that certainly does not fit is refused."""
        endpoint, room = self.endpoint(role), self.prompt_room(role)
        if endpoint.window and (tokens := len(text) // _MOST_CHARACTERS_PER_TOKEN) > room:
            raise UsageError(
                f"The {name} takes about {tokens:,} tokens, and a prompt for {endpoint.model} has room for {room:,}. "
                "Shorten it, use a model with a larger window, or raise context_window in devteam.toml."
            )

    def finished(self, key: str) -> Called | None:
        """The call that settled this key, if it has been made."""
        for raises in range(_MOST_RAISES + 1):
            if not (call := self._finished.get(key + "+" * raises)) or not call.larger_cap:
                break
        return call

    def call(self, key: str, role: Role, request: Request) -> Called:
        """A reply that its cap cut off is asked for again, with a larger one."""
        request = replace(request, parameters=role.parameters)
        for raises in range(_MOST_RAISES + 1):
            name = key + "+" * raises
            with self._turn_for(name, role):
                call = self._finished.get(name) or self._call(name, role, request, may_raise=raises < _MOST_RAISES)
            if not call.larger_cap:
                break
            self._log.notice(f"The {request.role}'s reply hit its cap; asking again with a larger one.")
            request = replace(request, max_tokens=call.larger_cap)
        return call

    @contextmanager
    def _turn_for(self, key: str, role: Role) -> Iterator[None]:
        """Two threads that ask the same question pay once. The embedded engine answers one call at a time."""
        is_embedded = local_name(role, self._settings) is not None
        with self._key_locks.setdefault(key, threading.Lock()), self._embedded_engine if is_embedded else nullcontext():
            try:
                yield
            finally:
                with self._lock:
                    self._under_way.pop(key, None)

    def _call(self, key: str, role: Role, request: Request, may_raise: bool) -> Called:
        endpoint, settings = self.endpoint(role), self._settings
        who = {"role": request.role, "phase": request.phase, "model": endpoint.model}

        def check() -> None:
            with self._lock:
                tokens = sum((self._under_way | {key: request.estimated_tokens}).values())
                check_budget(
                    settings,
                    self._log.of(Charged),
                    self._log.seconds,
                    next_prompt_tokens=tokens,
                    paid=not endpoint.is_free,
                )
                self._under_way[key] = request.estimated_tokens

        def spent(reply: Reply) -> dict[str, Any]:
            counts = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
            return {**who, **counts, "cost": self._cost(endpoint, reply)}

        def on_waste(reply: Reply, cause: str) -> None:
            self._log.emit(Wasted(cause=cause, **spent(reply)))
            check()

        check()
        began = time.monotonic()
        self._log.progress("reading")
        if settings.seed is not None and request.temperature != 0:
            # By the key too, or a second draw from the same prompt would repeat the first.
            request = replace(request, seed=zlib.crc32(f"{settings.seed} {key}".encode()) >> 1)
        cache = ReplyCache(settings.reply_cache, endpoint, request)
        if stored := cache.read():
            return self._record(stored.model_copy(update={"key": key, "from_cache": True}))
        reply = complete(endpoint, request, settings.retries, self._log, on_waste)
        call = Called(
            key=key,
            messages=list(request.messages[request.logged :]),
            reply=reply.text,
            other_replies=reply.others,
            tool_calls=reply.tool_calls,
            kept=reply.kept,
            refusal=reply.refusal,
            cut_off=reply.cut_off,
            larger_cap=_larger_cap(endpoint, request, reply) if may_raise else None,
            cached_tokens=reply.cached_tokens,
            estimated=reply.estimated,
            duration=round(time.monotonic() - began, 3),
            **spent(reply),
        )
        call = self._record(call)
        cache.write(call)
        return call

    def _cost(self, endpoint: Endpoint, reply: Reply) -> float | None:
        return cost_of(endpoint, self._settings.prices, reply)

    def _record(self, call: Called) -> Called:
        self._finished[call.key] = self._log.emit(call)
        return self._finished[call.key]

    def _embedded(self, name: str, role: Role) -> Endpoint:
        from devteam.model.local.embedded import embedded_endpoint
        from devteam.model.local.weights import DEFAULT_MODEL, is_downloaded

        if not (role.model or self._settings.model) and (advice := unused_keys()):
            if not is_downloaded(DEFAULT_MODEL):
                raise UsageError(f"No model is named. {advice} To download the embedded model, give --model local.")
            self._log.announce(f"No model is named, so the embedded one is used. {advice}")
        window = role.context_window or self._settings.context_window
        return self._resources.enter_context(embedded_endpoint(name or DEFAULT_MODEL, window, self._log))


def _larger_cap(endpoint: Endpoint, request: Request, reply: Reply) -> int | None:
    """The embedded model gets none: it reaches its cap by repeating itself, which takes minutes."""
    if not reply.hit_the_cap or endpoint.embedded:
        return None
    cap = cap_for(endpoint, request) or reply.completion_tokens
    visible = without_thinking(reply.text) + "".join(call.arguments for call in reply.tool_calls)
    if not endpoint.reasoning_room and estimate_tokens(visible) < reply.completion_tokens / 2:
        endpoint.reasoning_room = REASONING_ROOM  # It thinks first, so every later call needs room for that.
    ceiling = min(_LARGEST_CAP, endpoint.largest_cap or _LARGEST_CAP, (endpoint.window or 2**30) - reply.prompt_tokens)
    wanted = min(cap * _CAP_GROWTH if request.max_tokens else max(cap * _CAP_GROWTH, _LARGEST_CAP // 4), ceiling)
    return max(wanted - endpoint.reasoning_room, request.max_tokens or 1) if wanted > cap else None
