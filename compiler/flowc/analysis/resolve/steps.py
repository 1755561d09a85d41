"""Reads agents, other steps, the manager and research roles."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from flowc.analysis.resolve.declared_types import read_record
from flowc.analysis.resolve.imports import Imports
from flowc.analysis.resolve.model import Step
from flowc.diagnostics import Problems, listed
from flowc.ir.scalars import STRING
from flowc.ir.types import UNKNOWN, Enum, Record
from flowc.source import Span
from flowc.syntax import Node

if TYPE_CHECKING:
    from flowc.analysis.checked import Checked

Include = Callable[[Node], "Checked | None"]
"""Checks the spec that a `workflow` key names. None if it has errors."""

_FOR_ANY_STEP = (
    "name",
    "description",
    "metadata",
    "forEach",
    "maxParallel",
    "maxVisits",
    "timeoutSeconds",
    "retries",
    "continueOnError",
)
_OWN_KEYS = {
    "function": ("function", "with", "output"),
    "workflow": ("workflow", "with"),
    "ask": ("ask", "choices"),
}
_NOT_FOR_ROLES = (
    "prompt",
    "output",
    "forEach",
    "continueOnError",
    "description",
    "maxVisits",
    "maxParallel",
)
KINDS: tuple[Literal["function", "workflow", "ask"], ...] = (
    "function",
    "workflow",
    "ask",
)


class StepResolver:
    def __init__(
        self, root: Node, imports: Imports, include: Include, problems: Problems
    ) -> None:
        self._defaults = root.get("defaults") or Node({}, root.span)
        self._imports, self._include, self._problems = imports, include, problems
        self._records: dict[Node, Record] = {}

    def agent(self, node: Node) -> Step:
        if node.get("workflow") or "workflow" in node.broken:
            return self.step(node)
        if given := node.get("with"):
            self._misplaced(given, "with", "an agent", "Give it a `prompt` instead.")
        name = node.fields["name"]
        return self._agent(name.text, name.span, node, self._defaults.fields)

    def role(self, node: Node, name: str) -> Step:
        defaults = {
            k: v for k, v in self._defaults.fields.items() if k not in _NOT_FOR_ROLES
        }
        given = node.get("name")
        span = given.span if given else node.head
        return self._agent(given.text if given else name, span, node, defaults)

    def step(self, node: Node) -> Step:
        name = node.fields["name"]
        kinds = [kind for kind in KINDS if node.get(kind)]
        step = Step(name.text, "broken", name.span, node.fields, UNKNOWN)
        step.broken = frozenset(node.broken)
        if len(kinds) != 1:
            if kinds or not node.broken:
                has = (
                    listed(kinds)
                    if kinds
                    else "none of `function`, `workflow` and `ask`"
                )
                hint = (
                    "A step has exactly one of them. An agent belongs under `agents`."
                )
                self._problems.error(
                    name.span, "step-kind", f"`{step.name}` has {has}", hint
                )
            return step
        (step.kind,) = kinds
        for key, value in node.fields.items():
            if key not in (*_FOR_ANY_STEP, *_OWN_KEYS[step.kind]):
                self._misplaced(value, key, f"a step with `{step.kind}`", "Remove it.")
        own = node.fields[step.kind]
        if step.kind == "workflow":
            if (given := node.get("with")) and not given.fields:
                step.settings = {k: v for k, v in node.fields.items() if v is not given}
            step.inner = self._include(own)
            step.yields = step.inner.result if step.inner else UNKNOWN
        elif choices := node.get("choices"):
            values = tuple(dict.fromkeys(choice.text for choice in choices.items))
            step.yields = UNKNOWN if choices.broken else Enum(values)
        else:
            self._read_output(step)
        if step.kind == "function" and own.text != "$bind":
            step.function = self._imports.require(own, "function")
        return step

    def _agent(
        self, name: str, span: Span, node: Node, defaults: dict[str, Node]
    ) -> Step:
        step = Step(name, "agent", span, defaults | node.fields)
        step.broken = frozenset(node.broken | self._defaults.broken)
        self._read_output(step)
        if plugins := step.settings.get("plugins"):
            step.plugins = list(dict.fromkeys(map(self._imports.plugin, plugins.items)))
        return step

    def _read_output(self, step: Step) -> None:
        output = step.settings.get("output")
        if output and (output.fields or output.broken):
            if output not in self._records:
                owner = (
                    "default" if output is self._defaults.get("output") else step.name
                )
                self._records[output] = read_record(
                    output, f"{owner} output", self._problems
                )
            step.yields = self._records[output]
        elif step.broken & {"output", "choices", "forEach", "?"}:
            step.yields = UNKNOWN
        else:
            step.yields = STRING

    def _misplaced(self, node: Node, key: str, owner: str, hint: str) -> None:
        span = node.head
        self._problems.error(
            span, "misplaced-key", f"`{key}` does not apply to {owner}", hint
        )
