"""Which proxy, if any, a server is reached through."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from flowc_runtime.environment.variables import Address, Environment

if TYPE_CHECKING:
    import httpx2


class Proxy(NamedTuple):
    address: Address
    setting: str
    """The variable that names it."""

    def for_httpx(self) -> httpx2.Proxy:
        import httpx2

        credentials = self.address.authorization
        headers = {"Proxy-Authorization": credentials} if credentials else None
        return httpx2.Proxy(self.address.url, headers=headers)


def proxy_for(url: str, environment: Environment) -> Proxy | None:
    parts = urlsplit(url)
    names = (f"{parts.scheme}_proxy", "all_proxy")
    settings = (spelled for name in names for spelled in (name, name.upper()))
    setting = next(filter(environment.get, settings), None)
    if not url or setting is None or _is_direct(url, environment):
        return None
    proxy = environment.get(setting)
    if proxy.lower().startswith("socks"):
        environment.problems.append(
            f"{setting} names a SOCKS proxy, which flowc cannot use; set "
            f"{names[0].upper()} to an HTTP proxy, or add {parts.hostname} to NO_PROXY"
        )
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    return Proxy(environment.address(proxy, setting), setting)


def _is_direct(url: str, environment: Environment) -> bool:
    """To a proxy, a loopback address would mean the proxy's own machine."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    entries = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", *listed.lower().split(",")]
    for entry in (each.strip().rpartition("://")[2] for each in entries):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        domain = entry.lstrip("*.")
        named = (f".{name}".endswith(f".{domain}") for name in (host, parts.netloc))
        if entry == "*" or domain and any(named):
            return True
    return False
