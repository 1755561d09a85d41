"""Reads agents, other steps, the manager and research roles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, assert_never

from flowc.analysis.resolve.declarations import KindKey, StepDecl
from flowc.analysis.resolve.declared_types import TypeReader
from flowc.analysis.resolve.delegates import NOT_FOR_DELEGATES, named_as_delegates
from flowc.analysis.resolve.imports import Imports
from flowc.diagnostics import Problems, listed
from flowc.ir.scalars import STRING
from flowc.ir.step_ref import StepRef
from flowc.ir.types import UNKNOWN, Enum, Type
from flowc.source import Span
from flowc.syntax import Node

if TYPE_CHECKING:
    from flowc.analysis.checked import Checked

Include = Callable[[Node], "Checked | None"]
"""Checks the spec that a `workflow` key names. None if it has errors."""

_FOR_ANY_STEP = ("name", "description", "metadata")
_FOR_CALLS = (
    "forEach",
    "maxParallel",
    "maxVisits",
    "timeoutSeconds",
    "retries",
    "continueOnError",
    "onError",
    "set",
)
_OWN_KEYS: dict[KindKey, tuple[str, ...]] = {
    "function": (*_FOR_CALLS, "function", "with", "output", "readOnly", "untrusted"),
    "workflow": (*_FOR_CALLS, "workflow", "with"),
    "ask": (*_FOR_CALLS, "ask", "choices"),
    "return": ("return", "set"),
    "fail": ("fail", "with"),
}
_NOT_FOR_ROLES = (
    "prompt",
    "output",
    "validate",
    "forEach",
    "continueOnError",
    "description",
    "maxVisits",
    "maxParallel",
    "keepHistory",
)
KINDS = tuple(_OWN_KEYS)


class StepResolver:
    def __init__(
        self,
        root: Node,
        imports: Imports,
        include: Include,
        problems: Problems,
        types: TypeReader,
    ) -> None:
        self._defaults = root.get("defaults") or Node({}, root.span)
        self._imports = imports
        self._include = include
        self._problems = problems
        self._types = types
        self.delegates = named_as_delegates(root)

    def read(self, node: Node, is_agent: bool) -> StepDecl:
        """An entry under `agents` or `steps`."""
        if node.fields["name"].text not in self.delegates:
            return self._member(node) if is_agent else self.step(node)
        for key, hint in NOT_FOR_DELEGATES.items():
            if value := node.get(key):
                self._misplaced(value, key, "a delegate", hint)
        own = {k: v for k, v in node.fields.items() if k not in NOT_FOR_DELEGATES}
        node = replace(node, value=own)
        left_out = (*NOT_FOR_DELEGATES, "prompt")
        step = self._member(node, left_out) if is_agent else self.step(node)
        step.ref.is_delegate = step.kind in ("agent", "workflow", "broken")
        return step

    def _member(self, node: Node, left_out: tuple[str, ...] = ()) -> StepDecl:
        """`left_out` has the keys that it does not take from `defaults`."""
        if node.get("workflow") or "workflow" in node.broken:
            return self.step(node)
        if given := node.get("with"):
            self._misplaced(given, "with", "an agent", "Give it a `prompt` instead.")
        name = node.fields["name"]
        defaults = {k: v for k, v in self._defaults.fields.items() if k not in left_out}
        return self._agent(name.text, name.span, node, defaults)

    def role(self, node: Node, name: str) -> StepDecl:
        defaults = {
            k: v for k, v in self._defaults.fields.items() if k not in _NOT_FOR_ROLES
        }
        given = node.get("name")
        span = given.span if given else node.head
        return self._agent(given.text if given else name, span, node, defaults)

    def step(self, node: Node) -> StepDecl:
        name, keys = node.fields["name"], node.fields
        broken = frozenset(node.broken)
        if (kind := self._kind(node)) is None:
            return StepDecl(
                _ref(name.text, name.span, keys, UNKNOWN), "broken", keys, broken
            )
        for key, value in keys.items():
            if key not in (*_FOR_ANY_STEP, *_OWN_KEYS[kind]):
                self._misplaced(value, key, f"a step with `{kind}`", "Remove it.")
        function, inner = None, None
        ends: Literal["", "return", "fail"] = ""
        match kind:
            case "function":
                yields = self._yields(name.text, keys, broken)
                if keys[kind].text != "$bind":
                    function = self._imports.require(keys[kind], "function")
            case "workflow":
                keys = {k: v for k, v in keys.items() if k != "with" or v.fields}
                inner = self._include(keys[kind])
                yields = inner.result if inner else UNKNOWN
            case "ask":
                yields = self._yields(name.text, keys, broken)
            case "return" | "fail":
                keys = {
                    k: v
                    for k, v in keys.items()
                    if k in (*_FOR_ANY_STEP, *_OWN_KEYS[kind])
                }
                yields, ends = STRING, kind
            case _:
                assert_never(kind)
        ref = _ref(name.text, name.span, keys, yields)
        ref.ends = ends
        return StepDecl(ref, kind, keys, broken, function=function, inner=inner)

    def _kind(self, node: Node) -> KindKey | None:
        kinds = [kind for kind in KINDS if node.get(kind)]
        if len(kinds) == 1:
            return kinds[0]
        if kinds or not node.broken:
            name = node.fields["name"]
            has = listed(kinds) if kinds else f"none of {listed(KINDS)}"
            hint = "A step has exactly one of them. An agent belongs under `agents`."
            self._problems.error(
                name.span, "step-kind", f"`{name.text}` has {has}", hint
            )
        return None

    def _agent(
        self, name: str, span: Span, node: Node, defaults: dict[str, Node]
    ) -> StepDecl:
        keys = defaults | node.fields
        broken = frozenset(node.broken | self._defaults.broken)
        ref = _ref(name, span, keys, self._yields(name, keys, broken))
        use = (given.get("use") or given) if (given := keys.get("validate")) else None
        validator = self._imports.require(use, "function") if use else None
        step = StepDecl(ref, "agent", keys, broken, validator=validator)
        for entry in keys["plugins"].items if "plugins" in keys else ():
            self._add_plugin(step, entry)
        return step

    def _add_plugin(self, step: StepDecl, entry: Node) -> None:
        plugin = self._imports.plugin(entry)
        twins = [other for other in step.plugins if other.use == plugin.use]
        if twins and any(one.keywords for one in (plugin, *twins)):
            message = f"`{plugin.use}` is listed twice, so its `with` is ambiguous"
            self._problems.error(entry.span, "duplicate-name", message, "List it once.")
        elif plugin not in twins:
            step.plugins.append(plugin)
            if plugin.keywords:
                step.plugin_arguments[plugin.use] = entry.fields["with"]

    def _yields(self, name: str, keys: dict[str, Node], broken: frozenset[str]) -> Type:
        """The type that a step declares, with `choices` or `output`."""
        if choices := keys.get("choices"):
            values = tuple(dict.fromkeys(choice.text for choice in choices.items))
            return UNKNOWN if choices.broken else Enum(values)
        output = keys.get("output")
        if output and (output.value or output.broken):
            owner = "default" if output is self._defaults.get("output") else name
            return self._types.output(output, f"{owner} output")
        return UNKNOWN if broken & {"output", "choices", "forEach", "?"} else STRING

    def _misplaced(self, node: Node, key: str, owner: str, hint: str) -> None:
        span = node.head
        self._problems.error(
            span, "misplaced-key", f"`{key}` does not apply to {owner}", hint
        )


def _ref(name: str, span: Span, keys: dict[str, Node], yields: Type) -> StepRef:
    may_fail = "continueOnError" in keys and bool(keys["continueOnError"].value)
    return StepRef(
        name,
        span,
        yields,
        has_items="forEach" in keys,
        # With `onError`, `continueOnError` is left with only the items to hold for.
        may_fail=may_fail and ("forEach" in keys or "onError" not in keys),
        has_error_route="onError" in keys,
        sets=frozenset(keys["set"].fields if "set" in keys else ()),
    )
