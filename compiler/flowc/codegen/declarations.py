"""The constants of a workflow: its servers, providers and steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from flowc.analysis.resolve.model import GRAPHS, Step
from flowc.codegen.code import Code, call, list_of, literal
from flowc.codegen.names import snake
from flowc.codegen.symbols import Definition, Unit
from flowc.ir.imports import Import
from flowc.ir.types import Enum, Record
from flowc.syntax import Node

_MODEL_KEYS = (
    "fallbackModels",
    "temperature",
    "maxOutputTokens",
    "enableThinking",
    "thinkingBudgetTokens",
)
_TOOL_KEYS = ("approveTools", "maxToolRounds")
_STEP_KEYS = ("maxVisits", "maxParallel", "timeoutSeconds", "retries")


def settings(
    given: Mapping[str, Node], keys: Mapping[str, str] | Iterable[str]
) -> dict[str, Code]:
    """Keyword arguments for those of the keys that are given."""
    names = keys if isinstance(keys, Mapping) else {key: snake(key) for key in keys}
    values = {name: given[key].plain() for key, name in names.items() if key in given}
    return {
        name: literal(value)
        for name, value in values.items()
        if value not in ([], {}) or name == "allowed_tools"
    }


class Declarations:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._spec = unit, unit.checked.spec
        self._connections: dict[Node, Code] = {}

    def write(self, steps: list[Step]) -> None:
        unit, wiring = self._unit, self._spec.wiring
        unit.steps |= {step: unit.constant(step.name) for step in steps}
        written = [self._step(step) for step in steps]
        unit.definitions += written
        hooks = (
            [choice.by for choice in wiring.choices]
            if self._spec.kind in GRAPHS
            else []
        )
        for hook in dict.fromkeys([*hooks, wiring.aggregation]):
            if isinstance(hook, Import):
                unit.steps[hook] = unit.constant(hook.name)
                name = str(hook)
                while name in self._spec.steps:
                    name += "'"
                code = call("Hook", literal(name), unit.module.imported(hook))
                unit.definitions.append(Definition(unit.steps[hook], code))

    def _step(self, step: Step) -> Definition:
        module, classes = self._unit.module, self._unit.module.classes
        args, annotation = [literal(step.name)], ""
        keywords = settings(step.settings, ["description"])
        if step.kind == "agent":
            keywords |= self._agent(step)
        elif step.kind == "function":
            args += [module.imported(step.function)] if step.function else []
            if (arguments := self._unit.checked.given[step].arguments) is not None:
                keywords["keywords"] = literal(list(arguments))
        elif step.inner:
            args.append(Code(module.workflows[step.inner]))
        elif isinstance(step.yields, Enum):
            keywords["choices"] = literal(step.yields.values)
            annotation = f"Question[{classes.annotation(step.yields)}]"
        if isinstance(step.yields, Record) and not step.inner:
            keywords["output"] = Code(classes.annotation(step.yields))
        keywords |= settings(step.settings, _STEP_KEYS)
        if step.may_fail and self._spec.kind not in GRAPHS:
            keywords["continue_on_error"] = literal(True)
        kind = {
            "agent": "Agent",
            "function": "Function",
            "workflow": "Subworkflow",
            "ask": "Question",
        }[step.kind]
        return Definition(
            self._unit.steps[step],
            call(kind, *args, keywords=keywords, spread=True),
            annotation,
        )

    def _agent(self, step: Step) -> dict[str, Code]:
        given, keywords = step.settings, {}
        instructions = self._unit.checked.given[step].instructions
        if instructions and instructions.op == "const":
            keywords["instructions"] = literal(instructions.value)
        elif instructions:
            keywords["templated"] = literal(True)
        keywords |= settings(given, {"modelId": "model"})
        if "provider" in given:
            name = given["provider"].text
            keywords["provider"] = self._connection(
                "Provider", name, self._spec.providers[name]
            )
        keywords |= settings(given, _MODEL_KEYS)
        if step.plugins:
            keywords["plugins"] = list_of(map(self._unit.module.imported, step.plugins))
        if names := (
            dict.fromkeys(n.text for n in given["mcpServers"].items)
            if "mcpServers" in given
            else None
        ):
            keywords["mcp_servers"] = list_of(
                self._connection("McpServer", n, self._spec.servers[n]) for n in names
            )
        if "tools" in given and given["tools"].items:
            keywords["code_interpreter"] = literal(True)
        return keywords | settings(given, _TOOL_KEYS)

    def _connection(self, kind: str, name: str, node: Node) -> Code:
        """Declares a server or provider when it is first used."""
        if node not in self._connections:
            constant = self._unit.constant(
                f"{name} {'provider' if kind == 'Provider' else 'server'}"
            )
            keywords = settings(
                node.fields, (key for key in node.fields if key != "name")
            )
            self._unit.definitions.append(
                Definition(
                    constant, call(kind, literal(name), keywords=keywords, spread=True)
                )
            )
            self._connections[node] = Code(constant)
        return self._connections[node]
