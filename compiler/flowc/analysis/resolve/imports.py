"""Resolves `module:name` and the bare names under `bindings`. Nothing is imported."""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Callable

from flowc.diagnostics import Problems, closest
from flowc.ir.imports import PLUGINS, Import
from flowc.ir.steps import Plugin
from flowc.syntax import Node

Locate = Callable[[str, Node], str]
"""The name under which the generated module imports one that the spec names."""

BUILT_IN_PLUGINS = (
    "TimePlugin",
    "WeatherPlugin",
    "SerperSearchPlugin",
    "TavilySearchPlugin",
)
_BROKEN = Import("?", "?")


class Imports:
    def __init__(
        self, bindings: Node | None, locate: Locate, problems: Problems
    ) -> None:
        self._locate = locate
        self._problems = problems
        self.bindings = dict.fromkeys(
            sorted(bindings.broken if bindings else ()), _BROKEN
        )
        for name, node in (bindings.fields if bindings else {}).items():
            self.bindings[name] = self._parse(node)

    def find(self, node: Node) -> Import | None:
        """None for a bare name that is not bound."""
        if node.text in self.bindings:
            return self.bindings[node.text]
        return self._parse(node) if ":" in node.text else None

    def require(self, node: Node, what: str, built_in: tuple[str, ...] = ()) -> Import:
        if found := self.find(node):
            return found
        meant = closest(node.text, [*self.bindings, *built_in])
        module, dot, name = node.text.rpartition(".")
        meant = f"{module}:{name}" if dot and not meant else meant
        hint = "Write it as `module:name`, or give it a name under `bindings`."
        self._problems.error(
            node.span,
            "unknown-function",
            f"there is no {what} named `{node.text}`",
            f"Did you mean `{meant}`?" if meant else hint,
        )
        return _BROKEN

    def plugin(self, node: Node) -> Plugin:
        """Written as a name, or as a mapping with `use`."""
        if not isinstance(node.value, dict):
            return Plugin(self._plugin(node))
        use, read_only = node.get("use"), node.get("readOnly")
        return Plugin(
            self._plugin(use) if use else _BROKEN,
            bool(read_only and read_only.value),
            tuple(given.fields) if (given := node.get("with")) else (),
            bool((mark := node.get("untrusted")) and mark.value),
        )

    def _plugin(self, node: Node) -> Import:
        if node.text in BUILT_IN_PLUGINS and node.text not in self.bindings:
            return Import(PLUGINS, node.text)
        return self.require(node, "plugin", BUILT_IN_PLUGINS)

    def _parse(self, node: Node) -> Import:
        module, _, name = unicodedata.normalize("NFKC", node.text).partition(":")
        parts = [*module.split("."), *name.split(".")]
        hint = (
            "Write it like `tools.billing:refund`, with names that Python can import."
        )
        if module.endswith(".py"):
            hint = f"Leave out `.py`: `{module[:-3].replace('/', '.')}:{name}`."
        elif (
            all(p.isidentifier() and not keyword.iskeyword(p) for p in parts)
            and module != "__future__"
        ):
            return Import(self._locate(module, node), name)
        self._problems.error(
            node.span, "bad-import", f"`{node.text}` is not a `module:name`", hint
        )
        return _BROKEN
