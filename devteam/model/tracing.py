"""Keeps prompts and state from LangSmith, to which LangChain uploads them if a variable or a caller asks for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import tracing_v2_callback_var
from langsmith import tracing_context

# With no tracer at all, LangChain raises an error if the older variable LANGCHAIN_TRACING is set.
_IDLE_TRACER: Any = BaseCallbackHandler()


@contextmanager
def untraced() -> Iterator[None]:
    """Goes around each use of a graph or a chat model. It holds for the current thread only."""
    config = var_child_runnable_config.set(None)  # A caller's own chain hands its tracer down in this variable.
    tracer = tracing_v2_callback_var.set(_IDLE_TRACER)
    try:
        with tracing_context(enabled=False, parent=False):
            yield
    finally:
        tracing_v2_callback_var.reset(tracer)
        var_child_runnable_config.reset(config)
