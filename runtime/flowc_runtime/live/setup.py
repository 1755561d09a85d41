"""All that a run takes from its surroundings, read before it starts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from flowc_runtime.core.effects import ModelCall
from flowc_runtime.core.errors import EffectFailed, SetupError
from flowc_runtime.definitions.settings import McpServer, Provider
from flowc_runtime.definitions.steps import (
    Agent,
    Plugin,
    Step,
    is_built_in,
)
from flowc_runtime.definitions.usage import Price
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
from flowc_runtime.tools.python_tools import PythonTool, load_plugin

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import Located, WorkflowDefinition

Bind = Mapping[str, Callable[..., Any]]


class Setup:
    """Made by `checks.checked_setup`, or by `offline`."""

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
        self.environment = Environment(variables)
        for path, step, owner in self.runnable():
            if isinstance(step, Agent) and "/".join(path) not in bind:
                self._first_models[step] = model or step.model or owner.default_model
                self._read(step)
        self.secrets = self.environment.all_secrets()

    @classmethod
    def offline(
        cls,
        workflow: WorkflowDefinition[Any, Any],
        model: str | None = None,
        variables: Snapshot | None = None,
    ) -> Setup:
        """For a run that calls no model or tool. It checks nothing and needs nothing."""
        return cls(workflow, model, {}, variables)

    def for_another_run(self) -> Setup:
        """Checked as this one is, with its own instance of each plugin that is a class."""
        other = copy(self)
        if self.plugin_instances:
            other.plugin_instances, other._plugins = {}, {}
            for path, step, _ in self.runnable():
                if not (isinstance(step, Agent) and id(step) in self._loaded):
                    continue
                if errors := other.load_plugins(step):
                    problem = f"{'/'.join(path)}: {errors[0]}"
                    raise SetupError(self.secrets.mask(problem))
        return other

    def load_plugins(self, agent: Agent[Any]) -> list[SetupError]:
        """Gives the error of each that cannot be loaded, which then has no tools."""
        self._loaded.add(id(agent))
        errors = []
        for plugin in agent.tool_plugins:
            if id(plugin.use) in self._plugins:
                continue
            try:
                tools = self._plugins[id(plugin.use)] = load_plugin(plugin.use)
            except SetupError as error:
                self._plugins[id(plugin.use)] = ()
                errors.append(error)
                continue
            if isinstance(plugin.use, type):
                instances = (t.instance for t in tools if t.instance is not None)
                self.plugin_instances[plugin.source] = next(instances, None)
        return errors

    def tools_of(self, plugin: Plugin) -> Sequence[PythonTool]:
        return self._plugins[id(plugin.use)]

    def endpoint(self, located: Located, provider: str | None, model: str) -> Endpoint:
        """A provider's name holds within the workflow that declares the step."""
        declared = None
        if provider is not None:
            steps = chain([located.step], located.workflow.steps)
            used = (step.provider for step in steps if isinstance(step, Agent))
            declared = next(p for p in used if p and p.name == provider)
        if (endpoint := self.endpoints.get(declared or model)) is None:
            raise EffectFailed(why_no_provider(model, self.environment))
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
            for _, step, _ in self.runnable()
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
        models = self.models_of(agent) if agent in self._first_models else ()
        return [self.endpoints.get(agent.provider or model) for model in models]

    def models_of(self, agent: Agent[Any]) -> tuple[str, ...]:
        return self._first_models[agent], *agent.fallback_models

    def unserved_models(self) -> list[str]:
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

    def runnable(self) -> Iterator[Located]:
        """Every step but those inside a sub-workflow that is bound."""
        for located in self.workflow.walk():
            path = located.path
            if not any("/".join(path[:n]) in self.bind for n in range(1, len(path))):
                yield located

    def _read(self, agent: Agent[Any]) -> None:
        environment, provider = self.environment, agent.provider
        for name in self.models_of(agent):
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
