"""The constants of a workflow: its servers, providers and steps."""

from __future__ import annotations

from typing import assert_never

from flowc.codegen.calls import is_templated
from flowc.codegen.code import Code, list_of, literal
from flowc.codegen.symbols import Definition, Unit
from flowc.ir.expressions import Const
from flowc.ir.graph import Graph, SelectionFunction
from flowc.ir.imports import Import
from flowc.ir.settings import McpServer, Provider, Settings
from flowc.ir.steps import (
    Agent,
    Fail,
    Function,
    Plugin,
    Question,
    Return,
    Step,
    Subworkflow,
)
from flowc.ir.teams import Handoff
from flowc.ir.types import Enum, Type, is_free_text


def keywords_of(settings: Settings) -> dict[str, Code]:
    return {name: literal(getattr(settings, name)) for name in settings.order}


def where_set(**values: object) -> dict[str, Code]:
    """Keyword arguments for those that are not None."""
    return {name: literal(value) for name, value in values.items() if value is not None}


class Declarations:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._module = unit.module
        self._connections: dict[Provider | McpServer, Code] = {}

    def write(self, steps: list[Step]) -> None:
        unit = self._unit
        unit.steps |= {step.ref: unit.constant(step.ref.name) for step in steps}
        written = [self._step(step) for step in steps]
        unit.definitions += written
        if isinstance(graph := unit.spec.flow, Graph):
            selections = (choice.selection for choice in graph.choices)
            hooks = [s.function for s in selections if isinstance(s, SelectionFunction)]
            if isinstance(graph.aggregation, Import):
                hooks.append(graph.aggregation)
            unit.definitions += map(self._hook, dict.fromkeys(hooks))

    def _hook(self, function: Import) -> Definition:
        unit, module = self._unit, self._module
        unit.steps[function] = unit.constant(function.name)
        name = str(function)
        while name in unit.spec.steps:
            name += "'"
        code = module.library.call("Hook", literal(name), module.imported(function))
        return Definition(unit.steps[function], code)

    def _step(self, step: Step) -> Definition:
        module, yields = self._module, step.ref.yields
        args = [literal(step.ref.name)]
        annotation = ""
        keywords = where_set(description=step.description)
        match step:
            case Agent():
                kind = "Agent"
                keywords |= self._agent(step) | self._output(yields)
            case Function():
                kind = "Function"
                args += [module.imported(step.function)] if step.function else []
                if step.arguments is not None:
                    keywords["keywords"] = literal(list(step.arguments))
                keywords |= self._output(yields)
                keywords |= where_set(read_only=step.read_only or None)
            case Subworkflow():
                kind = "Subworkflow"
                args.append(Code(module.workflows[step.spec]))
                if step.ref.is_delegate and step.arguments:
                    keywords["keywords"] = literal(list(step.arguments))
            case Question():
                kind = "Question"
                if isinstance(yields, Enum):
                    keywords["choices"] = literal(yields.values)
                    annotation = f"{module.library.name(kind)}[{module.classes.annotation(yields)}]"
            case Return():
                kind = "Return"
            case Fail():
                kind = "Fail"
            case _:
                assert_never(step)
        keywords |= where_set(items_from=step.items_from or None)
        keywords |= keywords_of(step.limits)
        keywords |= where_set(sees_untrusted=step.ref.sees_untrusted or None)
        if step.ref.may_fail and not isinstance(self._unit.spec.flow, Graph):
            keywords["continue_on_error"] = literal(True)
        if isinstance(step, Agent):
            keywords["digest"] = literal(step.digest)
        code = module.library.call(kind, *args, keywords=keywords, spread=True)
        return Definition(self._unit.steps[step.ref], code, annotation)

    def _output(self, yields: Type) -> dict[str, Code]:
        if is_free_text(yields):
            return {}
        return {"output": Code(self._module.classes.bounded(yields))}

    def _agent(self, agent: Agent) -> dict[str, Code]:
        keywords = {}
        if is_templated(agent):
            keywords["dynamic_instructions"] = literal(True)
        elif agent.instructions and isinstance(fixed := agent.instructions.expr, Const):
            keywords["instructions"] = literal(fixed.value)
        keywords |= where_set(model=agent.model)
        if agent.provider:
            keywords["provider"] = self._connection(agent.provider)
        keywords |= keywords_of(agent.model_options)
        if agent.plugins:
            keywords["plugins"] = list_of(self._plugin(p, agent) for p in agent.plugins)
        if agent.servers:
            keywords["mcp_servers"] = list_of(map(self._connection, agent.servers))
        if agent.code_interpreter:
            keywords["code_interpreter"] = literal(True)
        if agent.validator:
            given = where_set(keywords=list(agent.validator_arguments) or None)
            use = self._module.imported(agent.validator)
            keywords["validator"] = self._module.library.call(
                "Validator", use, keywords=given
            )
        if agent.delegates:
            keywords["delegates"] = list_of(map(self._unit.step, agent.delegates))
        is_handoff = isinstance(self._unit.spec.flow, Handoff)
        if agent.keep_history and (agent.ref.is_delegate or not is_handoff):
            keywords["keep_history"] = literal(True)
        return keywords | keywords_of(agent.tool_options)

    def _plugin(self, plugin: Plugin, agent: Agent) -> Code:
        code = self._module.imported(plugin.use)
        keywords, read_only = plugin.keywords or None, plugin.read_only or None
        # The checker has relied on this name, whatever the plugin's tools are called.
        is_named = plugin.use.name in (agent.tool_options.approve_tools or ())
        is_exposed = agent.ref.sees_untrusted or agent.ref.sees_untrusted_in_chat
        name = plugin.use.name if is_named and is_exposed else None
        if settings := where_set(name=name, keywords=keywords, read_only=read_only):
            return self._module.library.call("Plugin", code, keywords=settings)
        return code

    def _connection(self, used: Provider | McpServer) -> Code:
        """Declares a server or provider when it is first used."""
        if used not in self._connections:
            is_provider = isinstance(used, Provider)
            kind, noun = (
                ("Provider", "provider") if is_provider else ("McpServer", "server")
            )
            constant = self._unit.constant(f"{used.name} {noun}")
            code = self._module.library.call(
                kind, literal(used.name), keywords=keywords_of(used), spread=True
            )
            self._unit.definitions.append(Definition(constant, code))
            self._connections[used] = Code(constant)
        return self._connections[used]
