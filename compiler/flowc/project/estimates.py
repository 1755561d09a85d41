"""A spec's bounds at list prices, and how they are shown."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.bounds.bound import Bound
from flowc.analysis.bounds.turns import Rates
from flowc.analysis.bounds.visits import Estimate
from flowc.analysis.bounds.workflows import estimate
from flowc.ir.spec import Spec
from flowc_runtime.definitions.usage import exact_dollars, format_cost
from flowc_runtime.providers.prices import highest_list_price


def at_list_prices(spec: Spec) -> Estimate:
    return estimate(spec, _list_rates)


def _list_rates(model: str, url: str) -> Rates | None:
    if (price := highest_list_price(model, url)) is None:
        return None
    sent = max(price.input, price.cache_write or 0)
    return Rates(sent / 1e6, price.output / 1e6, price.request)


def most_calls(found: Estimate) -> int | None:
    calls = found.most.calls
    return None if calls.missing else int(calls.value)


def most_dollars(found: Estimate) -> float | None:
    dollars = found.most.dollars
    return None if dollars.missing else exact_dollars(dollars.value)


def unbounded(found: Estimate) -> list[str]:
    causes = [*found.most.calls.missing, *found.most.dollars.missing]
    return list(dict.fromkeys(causes))


def calls_in_words(found: Estimate) -> str:
    most = most_calls(found)
    if most == found.fewest:
        return f"{most:,}"
    return f"{found.fewest:,} {'or more' if most is None else f'to {most:,}'}"


def dollars_in_words(dollars: Bound) -> str:
    return "no bound" if dollars.missing else format_cost(exact_dollars(dollars.value))


def rows(found: Estimate, depth: int = 0) -> Iterator[tuple[str, str, str, str]]:
    """Each step that can call a model, with those inside it indented."""
    for part in found.parts:
        if part.most.calls:
            cost = dollars_in_words(part.most.dollars)
            yield "  " * depth + part.name, calls_in_words(part), cost, part.drivers
            yield from rows(part, depth + 1)
