"""An MCP server's settings, with their variables read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from flowc_runtime.definitions.settings import McpServer, OAuthClient
from flowc_runtime.environment.extras import missing_extra
from flowc_runtime.environment.inherited import refuse_inherited_in
from flowc_runtime.environment.proxies import Proxy, proxy_for
from flowc_runtime.environment.variables import Address, Environment

# What the SDK hands down to a server on POSIX. It would take them from the process.
_INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")


class Credentials(NamedTuple):
    """For OAuth's client credentials grant."""

    issuer: str
    client_id: str
    client_secret: str
    scopes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Launch:
    """Runs whose launches are equal share one server."""

    name: str
    startup_timeout_seconds: float
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    address: Address | None = None
    headers: tuple[tuple[str, str], ...] = ()
    oauth: Credentials | bool = False
    proxy: Proxy | None = None
    tenant: frozenset[tuple[str, str]] = frozenset()
    """The run's own `env=`, even if no setting names it, as a server may keep state."""


def read_launch(server: McpServer, environment: Environment) -> Launch:
    tenant = frozenset(environment.variables.own.items())
    return replace(_read_settings(server, environment), tenant=tenant)


def _read_settings(server: McpServer, environment: Environment) -> Launch:
    place, seconds = f"mcpServers.{server.name}", server.startup_timeout_seconds
    if problem := missing_extra("mcp", place):
        environment.problems.append(problem)
    if server.transport == "stdio":
        program = environment.required(server.command, f"{place}.command")
        args = [environment.expand(arg, f"{place}.args") for arg in server.args]
        environment.note_arguments(args, f"{place}.args")
        env = {name: value for name in _INHERITED if (value := environment.get(name))}
        env |= environment.expand_all(server.env, f"{place}.env")
        return Launch(server.name, seconds, (program, *args), tuple(env.items()))
    client = server.oauth
    secret = "" if isinstance(client, bool) else client["clientSecret"]
    refuse_inherited_in(environment, server.url, [secret, *server.headers.values()])
    url = environment.expand(server.url, f"{place}.url").strip()
    address = environment.address(url, f"{place}.url")
    named = environment.expand_all(server.headers, f"{place}.headers")
    if address.authorization:
        named = {"authorization": address.authorization, **named}
    headers = tuple(environment.headers(named, place).items())
    oauth = _read_oauth(server.oauth, environment, f"{place}.oauth")
    if oauth and "authorization" in dict(headers):
        environment.problems.append(
            f"{place} has `oauth` and also an Authorization header or a password in its "
            "`url`; remove one"
        )
    proxy = proxy_for(address.url, environment)
    return Launch(
        server.name, seconds, address=address, headers=headers, oauth=oauth, proxy=proxy
    )


def _read_oauth(
    given: OAuthClient | bool, environment: Environment, place: str
) -> Credentials | bool:
    if isinstance(given, bool):
        return given
    refuse_inherited_in(environment, given["issuer"], [given["clientSecret"]])
    issuer = environment.required(given["issuer"], f"{place}.issuer")
    secret_place = f"{place}.clientSecret"
    secret = environment.required(given["clientSecret"], secret_place, secret=True)
    scopes = (environment.expand(s, f"{place}.scopes") for s in given.get("scopes", ()))
    return Credentials(
        environment.address(issuer, f"{place}.issuer").url,
        environment.required(given["clientId"], f"{place}.clientId"),
        secret,
        tuple(" ".join(scopes).split()),
    )
