from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from flowc_runtime import SetupError
from flowc_runtime.plugins import SearchPlugin, TimePlugin, WeatherPlugin
from support.live_runs import answer, results
from support.model_server import Fail, Raw, in_turn

URL = "https://example.org/a_(b)?q=é&x=%20"
SEARCHES = {
    "SERPER": ("google_search", "x-api-key", "q", "organic", "link", "snippet"),
    "TAVILY": ("web_search", "authorization", "query", "results", "url", "content"),
}


def test_time(server):
    before = datetime.now(UTC).replace(microsecond=0)
    (said,) = results(server, [("GetCurrentTime", {})], plugins=[TimePlugin])
    assert before <= datetime.fromisoformat(said) <= datetime.now(UTC)


@pytest.mark.parametrize("service", SEARCHES)
def test_search(server, monkeypatch, service):
    tool, header, query, listing, url, extract = SEARCHES[service]
    monkeypatch.setenv(f"{service}_API_KEY", "search-key-1")
    monkeypatch.setenv(f"{service}_BASE_URL", server.root)

    def found(request):
        assert request.headers[header].removeprefix("Bearer ") == "search-key-1"
        first = {"title": request.body[query], url: URL, extract: "A fact."}
        return {listing: [first, {"title": "Bare", url: "https://example.org/"}]}

    replies = (found, {listing: []}, Fail(403, "bad search-key-1"), Raw("<html>"), {})
    server.routes["/search"] = in_turn(*replies)
    turns = [[(tool, {"query": "Owls"})]] * 5
    fine, empty, refused, garbled, other = results(
        server, *turns, plugins=[SearchPlugin]
    )
    assert fine == f"Owls\n{URL}\nA fact.\n\nBare\nhttps://example.org/"
    assert empty == "No results." and other.startswith("Error")
    assert refused.startswith("Error") and f"check {service}_API_KEY" in refused
    assert "search-key-1" not in refused and garbled.startswith("Error")


def test_a_researcher_with_no_key(server):
    with pytest.raises(SetupError, match="no tool.*SERPER_API_KEY or TAVILY_API_KEY"):
        answer(plugins=[SearchPlugin])


def test_weather(server, monkeypatch):
    places = [
        {"name": "Paris", "country": "France", "latitude": 48, "longitude": 2},
        {"name": "Paris", "admin1": "Texas", "latitude": 33, "longitude": -95},
    ]

    def asked(request, name):
        return parse_qs(urlsplit(request.path).query)[name][0]

    def search(request):
        return {"results": places} if asked(request, "name") == "Paris" else {}

    def forecast(request):
        degrees = int(asked(request, "latitude")) - 33
        return {"current": {"temperature_2m": degrees, "weather_code": 61}}

    monkeypatch.setenv("OPEN_METEO_BASE_URL", server.root)
    server.routes |= {"/v1/search": search, "/v1/forecast": forecast}
    calls = [("GetWeather", {"city": c}) for c in ("Paris", "Paris, Texas", "A&name=B")]
    assert results(server, calls, plugins=[WeatherPlugin]) == [
        "Paris, France: 15 °C, rain",
        "Paris, Texas: 0 °C, rain",
        "Error: Open-Meteo knows no place named A&name=B",
    ]


@pytest.mark.parametrize(
    "city, said",
    [
        ("Portland", "Portland, Oregon, United States: 0"),
        ("Portland, ME", "Portland, Maine, United States: 1"),
        ("Portland, maine, U.S.A.", "Portland, Maine, United States: 1"),
        ("Portland, VIC", "Portland, Victoria, Australia: 2"),
        ("Portland, Narnia", "Error: Open-Meteo knows no Portland in Narnia."),
        ("Portland, TX, USA", "Error: Open-Meteo knows no Portland in TX, USA."),
    ],
)
def test_weather_is_for_the_region_that_was_named(server, monkeypatch, city, said):
    areas = [
        "Oregon,US,United States",
        "Maine,US,United States",
        "Victoria,AU,Australia",
    ]
    places = [
        dict(zip(("admin1", "country_code", "country"), area.split(",")))
        | {"name": "Portland", "latitude": number, "longitude": 0}
        for number, area in enumerate(areas)
    ]

    def forecast(request):
        (latitude,) = parse_qs(urlsplit(request.path).query)["latitude"]
        return {"current": {"temperature_2m": int(latitude)}}

    monkeypatch.setenv("OPEN_METEO_BASE_URL", server.root)
    server.routes["/v1/search"] = lambda request: {"results": places}
    server.routes["/v1/forecast"] = forecast
    (got,) = results(server, [("GetWeather", {"city": city})], plugins=[WeatherPlugin])
    assert got.startswith(said)
