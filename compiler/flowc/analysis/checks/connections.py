"""MCP servers, providers, the variables in them, and who uses them."""

from __future__ import annotations

import re

from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems, suggest
from flowc.syntax import Node

# The runtime's environment/ has the same two patterns, as a check imports no runtime.
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(
    r"(?:(?<!mon|don|tur|hoc|joc|hot)(?<!whis|turn)(?<!public.)(?<!publishable.)key"
    r"|token|secret|passw(?:or)?d|passphrase|[_.-](?:pass|pwd))$",
    re.IGNORECASE,
)
_LONGEST_DUMMY_KEY = 15
_TRANSPORTS = {"stdio": ("command", "args", "env"), "http": ("url", "headers", "oauth")}


def check_connections(spec: SpecDecl, problems: Problems) -> None:
    for server in spec.servers.values():
        _check_transport(server, problems)
    for node in (*spec.servers.values(), *spec.providers.values()):
        _check_variables(node, problems)
        if key_node := node.get("apiKey"):
            _check_secret(key_node, problems)
        if (oauth := node.get("oauth")) and (secret := oauth.get("clientSecret")):
            _check_secret(secret, problems)
        for section in filter(None, [node.get("headers"), node.get("env")]):
            for label, value in section.fields.items():
                if label.casefold() == "authorization":
                    _check_secret(value, problems)
                elif SECRET_NAME.search(label):
                    _check_secret(value, problems, _LONGEST_DUMMY_KEY)
    for step in spec.steps.values():
        for key in ("modelId", "fallbackModels"):
            if key in step.settings:
                _check_variables(step.settings[key], problems)
        servers = step.settings.get("mcpServers")
        provider = step.settings.get("provider")
        for name in servers.items if servers else ():
            _check_declared(name, "mcpServers", spec, problems)
        if provider:
            _check_declared(provider, "providers", spec, problems)


def _check_declared(name: Node, key: str, spec: SpecDecl, problems: Problems) -> None:
    declared = spec.servers if key == "mcpServers" else spec.providers
    section = spec.root.get(key)
    if (
        name.text not in declared
        and key not in spec.root.broken
        and not (section and section.broken)
    ):
        what, code = (
            ("MCP server", "unknown-server")
            if key == "mcpServers"
            else ("provider", "unknown-provider")
        )
        hint = suggest(name.text, declared, f"Declare it under the root's `{key}`.")
        problems.error(name.span, code, f"there is no {what} named `{name.text}`", hint)


def _check_transport(server: Node, problems: Problems) -> None:
    if server.broken:
        return
    name = server.fields["name"]
    transport = server.fields["transport"].text if server.get("transport") else "stdio"
    (other,) = _TRANSPORTS.keys() - {transport}
    needed = _TRANSPORTS[transport][0]
    strays = [k for k in _TRANSPORTS[other] if (node := server.get(k)) and node.value]
    if not server.get(needed):
        hint = f"Set `transport: {other}`." if strays else f"Add `{needed}`."
        message = f"the {transport} server `{name.text}` has no `{needed}`"
        problems.error(name.span, "server-transport", message, hint)
        return
    for key in strays:
        node = server.fields[key]
        message = f"`{key}` does nothing for a server on {transport}"
        problems.warning(
            node.head,
            "unused-key",
            message,
            f"Remove it, or set `transport: {other}`.",
        )


def _check_variables(node: Node, problems: Problems) -> None:
    for child in (*node.items, *node.fields.values()):
        _check_variables(child, problems)
    rest = VARIABLE.sub(lambda found: " " * len(found[0]), node.text)
    if (start := rest.find("${")) >= 0:
        hint = "Write `${NAME}` or `${NAME:-default}`, with letters, digits and `_` in the name."
        problems.error(
            node.span_within(start, start + 2),
            "bad-variable",
            "this is not a whole variable",
            hint,
        )


def _check_secret(node: Node, problems: Problems, longest_literal: int = -1) -> None:
    defaults = [default for _, default in VARIABLE.findall(node.text)]
    if ("${" not in node.text and len(node.text) > longest_literal) or any(
        len(default) > _LONGEST_DUMMY_KEY for default in defaults
    ):
        message = "a key written here would be committed with the module"
        hint = "Write `${NAME}` in its place, and set NAME in the environment or in `.env`."
        problems.error(node.span, "literal-secret", message, hint)
