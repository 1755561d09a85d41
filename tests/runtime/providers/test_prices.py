"""List prices, as genai-prices has them."""

import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from flowc.ir.spec import DEFAULT_MODEL
from flowc_runtime.definitions.usage import format_cost
from flowc_runtime.environment.variables import Address
from flowc_runtime.providers import prices
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.prices import list_price

LOCAL = "http://127.0.0.1:8080/v1"


def at(url, name="openai"):
    return Endpoint(name, Address(url, "", ""), (), "", "")


@pytest.mark.parametrize("tokens", [5000, 900_000])
def test_every_cost_is_what_the_library_works_out(tokens):
    usage = genai_prices.Usage(
        input_tokens=tokens,
        output_tokens=300,
        cache_read_tokens=2000,
        cache_write_tokens=1000,
    )
    now, compared = datetime.now(UTC), 0
    for rates in (m.get_prices(now) for provider in providers for m in provider.models):
        if price := prices._at_tier(rates, tokens):
            theirs = float(rates.calc_price(usage)["total_price"])
            assert price.cost(tokens, 300, 2000, 1000) == pytest.approx(theirs), rates
            compared += 1
    assert compared > 2000


@pytest.mark.parametrize(
    ("model", "url", "provider", "listed_as"),
    [
        (DEFAULT_MODEL, "https://api.openai.com/v1", "openai", DEFAULT_MODEL),
        ("gpt-4o", "https://mine.openai.azure.com/openai/v1", "azure", "gpt-4o"),
        ("claude-haiku-4-5", "https://api.anthropic.com", "anthropic", None),
        ("openai/gpt-oss-20b", "https://api.groq.com/openai/v1", "groq", None),
        ("gpt-4o", LOCAL, "openai", None),
        ("openai/gpt-4o", "https://gateway.example/v1", "openai", "gpt-4o"),
    ],
)
def test_the_server_or_a_closed_model_names_the_price(model, url, provider, listed_as):
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    theirs = genai_prices.calc_price(usage, listed_as or model, provider_id=provider)
    ours = list_price(model, at(url), 1000).cost(1000, 100)
    assert ours == pytest.approx(float(theirs.total_price)) and ours > 0


@pytest.mark.parametrize(
    ("model", "endpoint"),
    [
        ("deepseek-r1", at(LOCAL)),
        ("gpt-oss-20b", at("https://gpu.example/v1")),
        ("gpt-4o", at(LOCAL, "ollama")),
        ("gpt-4o", at("https://api.groq.com/openai/v1")),
        ("my-deployment", at("https://mine.openai.azure.com/openai/v1")),
    ],
)
def test_a_name_alone_gives_no_price(model, endpoint):
    assert list_price(model, endpoint) is None


def test_a_local_model_does_not_load_the_prices():
    source = (
        "import sys, flowc_runtime; from flowc_runtime.providers.prices import *;"
        "print(list_price('qwen3'), 'genai_prices' in sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", source], text=True)
    assert shown.split() == ["None", "False"]


def test_small_sums_keep_two_digits():
    sums = [0, 0.0000123, 0.004249, 0.05, 0.664, 1234.5]
    shown = ["$0.00", "$0.000012", "$0.0042", "$0.050", "$0.66", "$1,234.50"]
    assert [*map(format_cost, sums)] == shown
