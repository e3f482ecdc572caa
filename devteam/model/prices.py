"""What a model costs and how much it reads, from the user's settings and genai-prices."""

from collections.abc import Mapping
from contextlib import suppress

from genai_prices import Usage, calc_price
from genai_prices.types import PriceCalculation

from devteam.core.settings import Price
from devteam.model.endpoint import Endpoint
from devteam.model.request import Reply


def cost_of(endpoint: Endpoint, prices: Mapping[str, Price], reply: Reply) -> float | None:
    """US dollars, or None where the price is unknown."""
    prompt, completion = reply.prompt_tokens, reply.completion_tokens
    if price := prices.get(endpoint.model) or prices.get(f"{endpoint.provider.name}:{endpoint.model}"):
        return (prompt * price.input + completion * price.output) / 1e6
    if reply.cost is not None:
        return float(reply.cost)
    if endpoint.is_free:
        return 0.0
    read = min(reply.cached_tokens, prompt)
    written = min(reply.cache_write_tokens, prompt - read)
    usage = Usage(input_tokens=prompt, cache_read_tokens=read, cache_write_tokens=written, output_tokens=completion)
    listed = _look_up(endpoint, usage)
    return float(listed.total_price) if listed else None


def listed_window(endpoint: Endpoint) -> int | None:
    listed = _look_up(endpoint, Usage(input_tokens=1))
    return listed.model.context_window if listed else None


def _look_up(endpoint: Endpoint, usage: Usage) -> PriceCalculation | None:
    with suppress(LookupError):
        return calc_price(usage, endpoint.model, provider_api_url=endpoint.url)
    with suppress(LookupError):
        return calc_price(usage, endpoint.model)
    return None
