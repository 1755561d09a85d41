"""Models' list prices, from the data that genai-prices ships. Nothing is fetched."""

from __future__ import annotations

import re
import sys
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from flowc_runtime.definitions.usage import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

    from flowc_runtime.providers.endpoints import Endpoint

# Only their makers run these, so a server that offers one passes the call on. An open
# model's name says nothing of its price: it may run on the next desk.
_CLOSED_MODEL = re.compile(
    r"(?:(?:openai|anthropic|google|gemini|xai|x-ai)/)?"
    r"(?P<name>(?:gpt-\d|o\d|claude-|gemini-|grok-)[^/:]*)",
    re.IGNORECASE,
)


def list_price(
    model: str, endpoint: Endpoint | None = None, input_tokens: int = 0
) -> Price | None:
    """What holds now for a request of this size, or None if that is unknown."""
    if endpoint and endpoint.name == "ollama":  # Any model may be copied to any name.
        return None
    if (listed := _find(model, endpoint.address.url if endpoint else "")) is None:
        return None
    return _at_tier(listed.get_prices(datetime.now(UTC)), input_tokens)


def highest_list_price(model: str, url: str = "") -> Price | None:
    """That of the largest request, which is the dearest where there are tiers."""
    if (listed := _find(model, url)) is None:
        return None
    return _at_tier(listed.get_prices(datetime.now(UTC)), sys.maxsize)


@lru_cache(maxsize=256)
def _find(model: str, url: str) -> ModelInfo | None:
    closed = _CLOSED_MODEL.fullmatch(model)
    if not (closed or url.startswith("https:")):
        return None  # So a local model does not pay for the import.
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    try:
        provider = snapshot.find_provider(None, None, url)
    except LookupError:
        if not closed:
            return None
        provider, model = None, closed["name"]
    try:
        return snapshot.find_provider_model(model, provider, None, None)[1]
    except LookupError:
        return None


def _at_tier(prices: ModelPrice, input_tokens: int) -> Price | None:
    """Its own `calc_price` gives the same, but adds a fifth to the CPU of a step."""
    rates: dict[str, float] = {}
    for name, rate in vars(prices).items():
        if tiers := getattr(rate, "tiers", None):
            passed = (t.price for t in reversed(tiers) if input_tokens > t.start)
            rate = next(passed, rate)
        if rate is not None:
            rates[name] = float(getattr(rate, "base", rate))
    if rates and not rates.keys() & {"input_mtok", "requests_kcount"}:
        # It is priced by the hour or the page. A free model has no rates at all.
        return None
    return Price(
        input=rates.get("input_mtok", 0),
        output=rates.get("output_mtok", 0),
        cached_input=rates.get("cache_read_mtok"),
        cache_write=rates.get("cache_write_mtok"),
        request=rates.get("requests_kcount", 0) / 1000,
    )
