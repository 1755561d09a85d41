"""An MCP server's settings, with their variables read."""

from __future__ import annotations

from dataclasses import dataclass

from flowc_runtime.definitions.settings import McpServer
from flowc_runtime.environment.variables import Address, Environment


@dataclass(frozen=True, repr=False)
class Launch:
    """Runs whose launches are equal share one server."""

    name: str
    startup_timeout_seconds: float
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    address: Address | None = None
    headers: tuple[tuple[str, str], ...] = ()


def read_launch(server: McpServer, environment: Environment) -> Launch:
    place, seconds = f"mcpServers.{server.name}", server.startup_timeout_seconds
    if server.transport == "stdio":
        program = environment.required(server.command, f"{place}.command")
        args = [environment.expand(arg, f"{place}.args") for arg in server.args]
        environment.note_arguments(args, f"{place}.args")
        env = environment.expand_all(server.env, f"{place}.env")
        return Launch(server.name, seconds, (program, *args), tuple(env.items()))
    url = environment.expand(server.url, f"{place}.url").strip()
    address = environment.address(url, f"{place}.url")
    named = environment.expand_all(server.headers, f"{place}.headers")
    if address.authorization:
        named = {"authorization": address.authorization, **named}
    headers = tuple(environment.headers(named, place).items())
    return Launch(server.name, seconds, address=address, headers=headers)
