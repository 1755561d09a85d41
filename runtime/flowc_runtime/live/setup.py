"""All that a run takes from its surroundings, read and checked before it starts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowc_runtime.core.effects import ModelCall
from flowc_runtime.core.errors import EffectFailed, SetupError
from flowc_runtime.definitions.settings import McpServer, Provider
from flowc_runtime.definitions.steps import (
    Agent,
    Function,
    Hook,
    Plugin,
    Step,
    Validator,
    function_name,
    is_built_in,
)
from flowc_runtime.definitions.usage import Price
from flowc_runtime.environment.extras import missing_extra
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.environment.variables import Environment
from flowc_runtime.providers.apis import APIS
from flowc_runtime.providers.endpoints import (
    Endpoint,
    declared_endpoint,
    default_endpoint,
    why_no_provider,
)
from flowc_runtime.providers.prices import list_price
from flowc_runtime.tools.mcp.launch import Launch, read_launch
from flowc_runtime.tools.names import SANDBOX_TOOL, wire_names
from flowc_runtime.tools.python_tools import PythonTool, load_plugin
from flowc_runtime.user_code.signatures import YIELDS, Signature

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import Located, WorkflowDefinition

Bind = Mapping[str, Callable[..., Any]]


class NoProvider(SetupError):
    """An agent needs the default provider, and none is set."""


class Setup:
    """Made by `check` or `offline`."""

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        model: str | None,
        bind: Bind,
        variables: Snapshot | None,
        deps: object = None,
    ) -> None:
        self.workflow, self.bind, self.deps = workflow, bind, deps
        self.models: dict[str, str] = {}
        """Each `modelId` with its variables expanded."""
        self.endpoints: dict[Provider | str, Endpoint | None] = {}
        """By declared provider, or else by model, as the default depends on that."""
        self._first_models: dict[Step, str] = {}
        self.launches: dict[McpServer, Launch] = {}
        self.plugin_instances: dict[str, object] = {}
        """What was made of each plugin that is a class, by its source."""
        self._loaded: set[int] = set()
        self._plugins: dict[int, Sequence[PythonTool]] = {}
        self._environment = Environment(variables)
        for path, step, owner in self._runnable():
            if isinstance(step, Agent) and "/".join(path) not in bind:
                self._first_models[step] = model or step.model or owner.default_model
                self._read(step)
        self.secrets = self._environment.all_secrets()

    @classmethod
    def offline(
        cls,
        workflow: WorkflowDefinition[Any, Any],
        model: str | None = None,
        variables: Snapshot | None = None,
    ) -> Setup:
        """For a run that calls no model or tool. It checks nothing and needs nothing."""
        return cls(workflow, model, {}, variables)

    @classmethod
    def check(
        cls,
        workflow: WorkflowDefinition[Any, Any],
        *,
        model: str | None = None,
        bind: Bind | None = None,
        variables: Snapshot | None = None,
        deps: object = None,
    ) -> Setup:
        """Raises one `SetupError` that names every problem."""
        setup = cls(workflow, model, bind or {}, variables, deps)
        with setup._environment.variables.lent():
            problems = list(dict.fromkeys(setup._problems()))
        if not problems:
            return setup
        message = problems[0]
        if problems[1:]:
            message = "\n  - ".join(["the run cannot start:", *problems])
        kind = NoProvider if setup._unserved_models() else SetupError
        raise kind(setup.secrets.mask(message))

    @classmethod
    def check_spec(cls, origin: Path, workflow: WorkflowDefinition[Any, Any]) -> Setup:
        """As `check`, for one of several workflows: the error names its spec."""
        try:
            return cls.check(workflow)
        except SetupError as error:
            raise SetupError(f"{origin}: {error}") from None

    def for_another_run(self) -> Setup:
        """Checked as this one is, with its own instance of each plugin that is a class."""
        other = copy(self)
        if self.plugin_instances:
            other.plugin_instances, other._plugins = {}, {}
            for path, step, _ in self._runnable():
                if isinstance(step, Agent) and id(step) in self._loaded:
                    for problem in other._plugin_problems("/".join(path), step):
                        raise SetupError(self.secrets.mask(problem))
        return other

    def endpoint(self, located: Located, provider: str | None, model: str) -> Endpoint:
        """A provider's name holds within the workflow that declares the step."""
        declared = None
        if provider is not None:
            steps = chain([located.step], located.workflow.steps)
            used = (step.provider for step in steps if isinstance(step, Agent))
            declared = next(p for p in used if p and p.name == provider)
        if (endpoint := self.endpoints.get(declared or model)) is None:
            raise EffectFailed(why_no_provider(model, self._environment))
        return endpoint

    def price(
        self,
        path: Sequence[str],
        model: str,
        endpoint: Endpoint | None,
        tokens: int = 0,
    ) -> Price | None:
        """For a step's request of this many tokens: the spec's, or else the list price."""
        expanded = self.models.get(model, model)
        for workflow in self.workflow.around(path):
            if price := workflow.prices.get(expanded) or workflow.prices.get(model):
                return price
        return list_price(expanded, endpoint, tokens)

    def price_of(self, call: ModelCall, input_tokens: int) -> Price | None:
        located = self.workflow.locate(call.path)
        endpoint = self.endpoint(located, call.provider, call.model)
        return self.price(call.path, call.model, endpoint, input_tokens)

    def provider_name(self, label: str, model: str) -> str:
        """For a trace, which a run with no endpoint has too."""
        step = self._agents.get(label) or self._delegate(label)
        if step and step.provider:
            return step.provider.name
        return endpoint.name if (endpoint := self.endpoints.get(model)) else "openai"

    def sdk_packages(self) -> set[str]:
        return {APIS[each.api].package for each in self.endpoints.values() if each}

    def python_tools(self, agent: Agent[Any]) -> list[tuple[str, PythonTool]]:
        """Each with its source."""
        sources = {id(plugin.use): plugin.source for plugin in agent.tool_plugins}
        return [(s, tool) for key, s in sources.items() for tool in self._plugins[key]]

    def stateful_sources(self) -> set[str]:
        """The plugins and servers that a new process would have to start anew."""
        servers = {s.source for s in self.launches if s.transport == "stdio"}
        return servers | {
            source
            for _, step, _ in self._runnable()
            if isinstance(step, Agent) and id(step) in self._loaded
            for source, tool in self.python_tools(step)
            if tool.instance is not None and not is_built_in(source)
        }

    def uses_sandbox(self, agent: Agent[Any]) -> bool:
        return agent.code_interpreter and not self.hosts_code(agent)

    def hosts_code(self, agent: Agent[Any]) -> bool:
        """Whether its code runs at the provider, whichever of its models answers."""
        used = self.endpoints_of(agent)
        return agent.code_interpreter and all(each and each.hosts_code for each in used)

    def endpoints_of(self, agent: Agent[Any]) -> list[Endpoint | None]:
        """One for each of its models, and none if it is bound."""
        models = self._models_of(agent) if agent in self._first_models else ()
        return [self.endpoints.get(agent.provider or model) for model in models]

    def _models_of(self, agent: Agent[Any]) -> tuple[str, ...]:
        return self._first_models[agent], *agent.fallback_models

    def _unserved_models(self) -> list[str]:
        return [name for name in self.models if self.endpoints.get(name, True) is None]

    @cached_property
    def _agents(self) -> dict[str, Agent[Any]]:
        walk = self.workflow.walk()
        return {"/".join(path): s for path, s, _ in walk if isinstance(s, Agent)}

    def _delegate(self, label: str) -> Agent[Any] | None:
        with suppress(KeyError):
            step = self.workflow.locate(label.split("/")).step
            return step if isinstance(step, Agent) else None
        return None

    def _runnable(self) -> Iterator[Located]:
        """Every step but those inside a sub-workflow that is bound."""
        for located in self.workflow.walk():
            path = located.path
            if not any("/".join(path[:n]) in self.bind for n in range(1, len(path))):
                yield located

    def _read(self, agent: Agent[Any]) -> None:
        environment, provider = self._environment, agent.provider
        for name in self._models_of(agent):
            if name not in self.models:
                place = f"the model of {agent.name}"
                self.models[name] = environment.required(name, place)
            if not provider and name not in self.endpoints:
                self.endpoints[name] = default_endpoint(self.models[name], environment)
        if provider and provider not in self.endpoints:
            self.endpoints[provider] = declared_endpoint(provider, environment)
        for server in agent.mcp_servers:
            if server not in self.launches:
                self.launches[server] = read_launch(server, environment)

    def _problems(self) -> Iterator[str]:
        environment = self._environment
        for name in self._unserved_models():
            yield why_no_provider(self.models[name], environment)
        for name, place in environment.missing.items():
            yield f"{name} is not set, and {place} needs it; export it or put it in .env"
        yield from environment.problems
        for endpoint in filter(None, self.endpoints.values()):
            extra, user = APIS[endpoint.api].extra, f"the provider {endpoint.name}"
            if extra and (problem := missing_extra(extra, user)):
                yield problem
            if endpoint.lacks_key:
                yield f"{endpoint.address.url} needs a key; set {endpoint.key_setting}"
        if self.bind:
            labels = ["/".join(located.path) for located in self.workflow.walk()]
            for name in self.bind:
                if name not in labels:
                    yield f"bind names {name!r}, but the steps are {', '.join(labels)}"
        for path, step, _ in self._runnable():
            label = "/".join(path)
            if label in self.bind:
                yield from _function_problems(label, step, self.bind[label])
            elif isinstance(step, Function) and step.function is None:
                yield (
                    f"{label} has `function: $bind`, so the caller must give it one: "
                    f"workflow.run(inputs, bind={{{label!r}: my_function}})"
                )
            elif isinstance(step, (Function, Hook)):
                yield from _function_problems(label, step, step.function)
            elif isinstance(step, Agent):
                if step.validator:
                    yield from _function_problems(
                        label, step, step.validator.use, step.validator
                    )
                yield from self._plugin_problems(label, step)
                yield from self._approval_problems(label, step)
                yield from self._price_problems(path, step)
            if self.deps is None:
                yield from self._deps_problems(label, step)

    def _deps_problems(self, label: str, step: Step) -> Iterator[str]:
        function = self.bind.get(label, getattr(step, "function", None))
        signatures = [Signature.of(function)] if callable(function) else []
        if isinstance(step, Agent) and label not in self.bind:
            signatures = [tool.signature for _, tool in self.python_tools(step)]
        for signature in signatures:
            if signature.needs_deps:
                yield (
                    f"{label}: {signature} needs dependencies; pass `deps=` from Python, "
                    "or let its type allow none, as in Context[Deps | None]"
                )

    def _price_problems(self, path: Sequence[str], agent: Agent[Any]) -> Iterator[str]:
        if not any(each.limits.max_cost_usd for each in self.workflow.around(path)):
            return
        for model in self._models_of(agent):
            endpoint = self.endpoints.get(agent.provider or model)
            if (name := self.models[model]) and not self.price(path, model, endpoint):
                yield (
                    f"limits.maxCostUsd needs the price of {name}, which is not known; "
                    "give it in dollars for a million tokens, at the spec's root: "
                    f"prices: {{{json.dumps(name)}: {{input: …, output: …}}}}"
                )

    def _plugin_problems(self, label: str, agent: Agent[Any]) -> Iterator[str]:
        if self.uses_sandbox(agent) and (
            problem := missing_extra("sandbox", f"{label}: CodeInterpreter")
        ):
            yield problem
        self._loaded.add(id(agent))
        for plugin in agent.tool_plugins:
            if id(plugin.use) not in self._plugins:
                try:
                    tools = self._plugins[id(plugin.use)] = load_plugin(plugin.use)
                except SetupError as error:
                    self._plugins[id(plugin.use)] = ()
                    yield f"{label}: {error}"
                else:
                    if isinstance(plugin.use, type):
                        instances = (
                            t.instance for t in tools if t.instance is not None
                        )
                        self.plugin_instances[plugin.source] = next(instances, None)
            yield from _keyword_problems(label, plugin, self._plugins[id(plugin.use)])

    def _approval_problems(self, label: str, agent: Agent[Any]) -> Iterator[str]:
        if not agent.approve_tools:
            return
        unlisted = any(server.allowed_tools is None for server in agent.mcp_servers)
        if unlisted or not all(self._plugins[id(p.use)] for p in agent.tool_plugins):
            return
        local = [(tool.owner, tool.name) for _, tool in self.python_tools(agent)]
        if self.uses_sandbox(agent):
            local.append(SANDBOX_TOOL)
        remote = [(s.name, n) for s in agent.mcp_servers for n in s.allowed_tools or ()]
        offered = [*wire_names(local, remote), *agent.delegates_by_tool]
        plugins = agent.approved_plugins.values()
        for name in agent.approve_tools:
            if name in [*offered, *plugins] or any(
                name == own for _, own in local + remote
            ):
                continue
            if name == SANDBOX_TOOL[1] and agent.code_interpreter:
                yield (
                    f"{label}: approveTools names {name}, which this provider runs by "
                    "itself; give the provider `api: chat` to use the local sandbox"
                )
            else:
                tools = ", ".join(offered) or "none"
                yield f"{label}: approveTools names {name}, but its tools are: {tools}"


def _keyword_problems(
    label: str, plugin: Plugin, tools: Sequence[PythonTool]
) -> Iterator[str]:
    """A misspelt name would leave the real parameter to the model."""
    names = {name: None for tool in tools for name in tool.parameters["properties"]}
    for keyword in plugin.keywords if tools else ():
        if keyword not in names:
            yield (
                f"{label}: `with` gives {keyword} to {function_name(plugin.use)}, "
                f"whose parameters are: {', '.join(names) or 'none'}"
            )


def _function_problems(
    label: str, step: Step, function: object, validator: Validator | None = None
) -> Iterator[str]:
    if not callable(function):
        yield f"{label} needs a function, but was given a {type(function).__name__}"
        return
    signature = Signature.of(function)
    if signature.yields:
        yield f"{label}: {signature} cannot be called: {YIELDS}"
    if validator:
        given = ["answer", *(f"{name}=…" for name in validator.keywords)]
        wanted, reason = f"({', '.join(given)})", signature.refusal(
            1, validator.keywords
        )
    elif isinstance(step, Hook):
        wanted = "(text, options, parameters) to select, or (answers) to aggregate"
        reason = signature.refusal(3) and signature.refusal(1)
    elif isinstance(step, Function) and step.keywords is not None:
        wanted = f"({', '.join(f'{name}=…' for name in step.keywords)})"
        reason = signature.refusal(0, step.keywords)
    else:
        wanted = "one positional value"
        reason = signature.refusal(1) if signature.parameters else None
    if reason:
        yield f"{label}: {signature} cannot be called with {wanted}: {reason}"
