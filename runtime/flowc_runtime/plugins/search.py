"""Web search. URLs are shown exactly as they came, so that sources can be checked."""

from __future__ import annotations

from typing import Any

from flowc_runtime.core.errors import EffectFailed, SetupError
from flowc_runtime.environment.variables import Environment
from flowc_runtime.plugins.service import Service

RESULTS = 8


class SerperSearchPlugin:
    def __init__(self) -> None:
        self._service = Service(
            "Serper",
            "https://google.serper.dev",
            "SERPER_BASE_URL",
            key_variable="SERPER_API_KEY",
            key_header=("x-api-key", ""),
        )

    async def google_search(self, query: str) -> str:
        """Search the web with Google. Gives each result's title, URL and a snippet."""
        found = await self._service.fetch("/search", body={"q": query, "num": RESULTS})
        return _listing(found.get("organic"), "link", "snippet")


class TavilySearchPlugin:
    def __init__(self) -> None:
        self._service = Service(
            "Tavily",
            "https://api.tavily.com",
            "TAVILY_BASE_URL",
            key_variable="TAVILY_API_KEY",
            key_header=("authorization", "Bearer "),
        )

    async def web_search(self, query: str) -> str:
        """Search the web. Gives each result's title, URL and an extract."""
        body = {"query": query, "max_results": RESULTS}
        found = await self._service.fetch("/search", body=body)
        return _listing(found.get("results"), "url", "content")


class SearchPlugin:
    """Whichever search plugin has its key set, for a researcher with no tools."""

    def __new__(cls) -> Any:
        environment = Environment()
        if environment.get("SERPER_API_KEY"):
            return SerperSearchPlugin()
        if environment.get("TAVILY_API_KEY"):
            return TavilySearchPlugin()
        raise SetupError(
            "the researcher has no tool to search with; set SERPER_API_KEY or "
            "TAVILY_API_KEY, or give it `plugins` or `mcpServers` of its own"
        )


def _listing(results: object, url: str, extract: str) -> str:
    if not isinstance(results, list):
        raise EffectFailed("the search service's reply holds no list of results")
    blocks = [
        f"{result.get('title') or 'Untitled'}\n{result[url]}\n{result.get(extract) or ''}"
        for result in results
        if result.get(url)
    ]
    return "\n\n".join(block.strip() for block in blocks) or "No results."
