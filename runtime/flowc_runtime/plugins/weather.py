"""Current weather, from Open-Meteo (https://open-meteo.com, CC BY 4.0)."""

from __future__ import annotations

from typing import Any

from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.plugins.service import Service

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
        name = ", ".join(filter(None, [place.get("name", city), place.get("country")]))
        sky = [
            v for codes, v in _CONDITIONS.items() if now.get("weather_code") in codes
        ]
        return ", ".join([f"{name}: {now['temperature_2m']} °C", *sky])

    async def _find(self, city: str) -> dict[str, Any]:
        """Open-Meteo searches by name alone, and models write `Paris, Texas`."""
        name, *regions = (part.strip() for part in city.split(","))
        query: dict[str, str | float] = {"name": name, "count": 10 if regions else 1}
        found = await self._places.fetch("/v1/search", query=query)
        places: list[dict[str, Any]] = found.get("results") or []
        if not places:
            raise EffectFailed(f"Open-Meteo knows no place named {city}")

        def matches(place: dict[str, Any]) -> int:
            keys = ("country", "country_code", "admin1")
            known = {str(place.get(key)).casefold() for key in keys}
            return sum(region.casefold() in known for region in regions)

        return max(places, key=matches)
