"""A web API that a built-in plugin calls."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from flowc_runtime.core.errors import EffectFailed, SetupError
from flowc_runtime.environment.inherited import refuse_inherited
from flowc_runtime.environment.proxies import proxy_for
from flowc_runtime.environment.tls import tls_for
from flowc_runtime.environment.variables import Environment

TIMEOUT_SECONDS = 30


class Service:
    def __init__(
        self,
        name: str,
        url: str,
        url_variable: str,
        *,
        key_variable: str = "",
        key_header: tuple[str, str] = ("", ""),
    ) -> None:
        """`key_header` is a header's name, and what comes before the key in it."""
        environment = Environment()
        self._name, self._key_variable = name, key_variable
        self._address = environment.address(
            environment.get(url_variable) or url, url_variable
        )
        self._proxy = proxy_for(self._address.url, environment)
        headers = {}
        if self._address.authorization:
            headers["authorization"] = self._address.authorization
        if key_variable:
            refuse_inherited(environment, [url_variable], [key_variable])
            if not (key := environment.get(key_variable, secret=True)):
                environment.problems.append(
                    f"{key_variable} is not set, and the {name} plugin needs it; "
                    "export it or put it in .env"
                )
            headers[key_header[0]] = key_header[1] + key
        self._headers = environment.headers(headers, key_variable)
        self._secrets = environment.all_secrets()
        if environment.problems:
            raise SetupError("; ".join(environment.problems))

    async def fetch(
        self,
        path: str,
        *,
        query: Mapping[str, str | float] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> dict[str, Any]:
        import httpx2

        url = httpx2.URL(self._address.at(path)).copy_merge_params(query or {})
        try:
            async with httpx2.AsyncClient(
                verify=tls_for(self._address.url),
                timeout=TIMEOUT_SECONDS,
                proxy=self._proxy.for_httpx() if self._proxy else None,
                trust_env=False,
            ) as client:
                response = await client.request(
                    "POST" if body else "GET", url, json=body, headers=self._headers
                )
        except httpx2.RequestError as error:
            raise EffectFailed(
                f"{self._name} did not answer at {self._address.url} "
                f"({type(error).__name__})"
            ) from None
        if not response.is_success:
            said = " ".join(self._secrets.mask(response.text).split())
            said = said if len(said) <= 300 else f"{said[:300]}…"
            if response.status_code in (401, 403) and self._key_variable:
                said += f"; check {self._key_variable}"
            raise EffectFailed(f"{self._name} gave HTTP {response.status_code}: {said}")
        with suppress(ValueError):
            if isinstance(data := response.json(), dict):
                return data
        raise EffectFailed(f"{self._name} did not give a JSON object")
