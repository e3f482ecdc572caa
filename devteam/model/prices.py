"""What a model costs and how much it reads, from the user's settings and genai-prices."""

from collections.abc import Mapping
from contextlib import suppress

from genai_prices import Usage, calc_price
from genai_prices.types import PriceCalculation

from devteam.model.endpoint import Endpoint
from devteam.run.settings import Price


def cost_of(endpoint: Endpoint, prices: Mapping[str, Price], prompt: int, cached: int, completion: int) -> float | None:
    """US dollars, or None where the price is unknown."""
    if price := prices.get(endpoint.model):
        return (prompt * price.input + completion * price.output) / 1e6
    if endpoint.embedded:
        return 0.0
    usage = Usage(input_tokens=prompt, cache_read_tokens=min(cached, prompt), output_tokens=completion)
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
