"""Current weather, from Open-Meteo (https://open-meteo.com, CC BY 4.0)."""

from __future__ import annotations

from typing import Any

from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.plugins.regions import lies_in
from flowc_runtime.plugins.service import Service

_MOST_PLACES = 100
"""All that the geocoder gives for one name."""
# The World Meteorological Organization's weather codes.
_CONDITIONS = {
    (0,): "clear sky",
    (1,): "mainly clear",
    (2,): "partly cloudy",
    (3,): "overcast",
    (45, 48): "fog",
    (51, 53, 55): "drizzle",
    (56, 57): "freezing drizzle",
    (61, 63): "rain",
    (65,): "heavy rain",
    (66, 67): "freezing rain",
    (71, 73, 77): "snow",
    (75,): "heavy snow",
    (80, 81, 82): "rain showers",
    (85, 86): "snow showers",
    (95,): "thunderstorm",
    (96, 99): "thunderstorm with hail",
}


class WeatherPlugin:
    def __init__(self) -> None:
        self._places, self._forecasts = (
            Service(
                "Open-Meteo", f"https://{host}.open-meteo.com", "OPEN_METEO_BASE_URL"
            )
            for host in ("geocoding-api", "api")
        )

    async def GetWeather(self, city: str) -> str:
        """Get the current weather in a city."""
        place = await self._find(city)
        query = {
            "latitude": place["latitude"],
            "longitude": place["longitude"],
            "current": "temperature_2m,weather_code",
        }
        forecast = await self._forecasts.fetch("/v1/forecast", query=query)
        now = forecast.get("current") or {}
        if now.get("temperature_2m") is None:
            raise EffectFailed(f"Open-Meteo has no current weather for {city}")
        said = f"{_full_name({'name': city, **place})}: {now['temperature_2m']} °C"
        if (code := now.get("weather_code")) is None:
            return said
        sky = (words for codes, words in _CONDITIONS.items() if code in codes)
        return f"{said}, {next(sky, f'WMO weather code {code}')}"

    async def _find(self, city: str) -> dict[str, Any]:
        """Open-Meteo searches by name alone, and models write `Paris, Texas`."""
        name, *rest = (part.strip() for part in city.split(","))
        regions = list(filter(None, rest))
        count = _MOST_PLACES if regions else 1
        found = await self._places.fetch(
            "/v1/search", query={"name": name, "count": count}
        )
        places: list[dict[str, Any]] = found.get("results") or []
        if not places:
            raise EffectFailed(f"Open-Meteo knows no place named {city}")
        for place in places:
            if all(lies_in(place, region) for region in regions):
                return place
        known = list(dict.fromkeys(map(_full_name, places)))[:10]
        raise EffectFailed(
            f"Open-Meteo knows no {name} in {', '.join(regions)}. The best known "
            f"places of that name are: {'; '.join(known)}"
        )


def _full_name(place: dict[str, Any]) -> str:
    """With its region, so that the model sees which place of that name it got."""
    parts = (place.get(key) for key in ("name", "admin1", "country"))
    return ", ".join(dict.fromkeys(filter(None, parts)))
