"""All that can be found wrong with a run before it starts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.steps import (
    Agent,
    Function,
    Hook,
    Plugin,
    Step,
    Validator,
    function_name,
)
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.environment.extras import missing_extra
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.live.setup import Bind, Setup
from flowc_runtime.providers.apis import APIS
from flowc_runtime.providers.endpoints import (
    why_no_provider,
)
from flowc_runtime.tools.names import SANDBOX_TOOL, wire_names
from flowc_runtime.tools.python_tools import PythonTool
from flowc_runtime.user_code.signatures import YIELDS, Signature


class NoProvider(SetupError):
    """An agent needs the default provider, and none is set."""


def checked_setup(
    workflow: WorkflowDefinition[Any, Any],
    *,
    model: str | None = None,
    bind: Bind | None = None,
    variables: Snapshot | None = None,
    deps: object = None,
) -> Setup:
    """Raises one `SetupError` that names every problem."""
    setup = Setup(workflow, model, bind or {}, variables, deps)
    with setup.environment.variables.lent():
        found = list(dict.fromkeys(_problems(setup)))
    if not found:
        return setup
    message = found[0]
    if len(found) > 1:
        message = "\n  - ".join(["the run cannot start:", *found])
    kind = NoProvider if setup.unserved_models() else SetupError
    raise kind(setup.secrets.mask(message))


def checked_setup_of_spec(
    origin: Path, workflow: WorkflowDefinition[Any, Any]
) -> Setup:
    """As `checked_setup`, for one of several workflows: the error names its spec."""
    try:
        return checked_setup(workflow)
    except SetupError as error:
        raise SetupError(f"{origin}: {error}") from None


def _problems(setup: Setup) -> Iterator[str]:
    environment = setup.environment
    for name in setup.unserved_models():
        yield why_no_provider(setup.models[name], environment)
    for name, place in environment.missing.items():
        yield f"{name} is not set, and {place} needs it; export it or put it in .env"
    yield from environment.problems
    for endpoint in filter(None, setup.endpoints.values()):
        extra, user = APIS[endpoint.api].extra, f"the provider {endpoint.name}"
        if extra and (problem := missing_extra(extra, user)):
            yield problem
        if endpoint.lacks_key:
            yield f"{endpoint.address.url} needs a key; set {endpoint.key_setting}"
    if setup.bind:
        labels = ["/".join(located.path) for located in setup.workflow.walk()]
        for name in setup.bind:
            if name not in labels:
                yield f"bind names {name!r}, but the steps are {', '.join(labels)}"
    for path, step, _ in setup.runnable():
        label = "/".join(path)
        if label in setup.bind:
            yield from _function_problems(label, step, setup.bind[label])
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
            yield from _plugin_problems(setup, label, step)
            yield from _approval_problems(setup, label, step)
            yield from _price_problems(setup, path, step)
        if setup.deps is None:
            yield from _deps_problems(setup, label, step)


def _deps_problems(setup: Setup, label: str, step: Step) -> Iterator[str]:
    function = setup.bind.get(label, getattr(step, "function", None))
    signatures = [Signature.of(function)] if callable(function) else []
    if isinstance(step, Agent) and label not in setup.bind:
        signatures = [tool.signature for _, tool in setup.python_tools(step)]
    for signature in signatures:
        if signature.needs_deps:
            yield (
                f"{label}: {signature} needs dependencies; pass `deps=` from Python, "
                "or let its type allow none, as in Context[Deps | None]"
            )


def _price_problems(
    setup: Setup, path: Sequence[str], agent: Agent[Any]
) -> Iterator[str]:
    if not any(each.limits.max_cost_usd for each in setup.workflow.around(path)):
        return
    for model in setup.models_of(agent):
        endpoint = setup.endpoints.get(agent.provider or model)
        if (name := setup.models[model]) and not setup.price(path, model, endpoint):
            yield (
                f"limits.maxCostUsd needs the price of {name}, which is not known; "
                "give it in dollars for a million tokens, at the spec's root: "
                f"prices: {{{json.dumps(name)}: {{input: …, output: …}}}}"
            )


def _approval_problems(setup: Setup, label: str, agent: Agent[Any]) -> Iterator[str]:
    if not agent.approve_tools:
        return
    unlisted = any(server.allowed_tools is None for server in agent.mcp_servers)
    if unlisted or not all(map(setup.tools_of, agent.tool_plugins)):
        return
    local = [(tool.owner, tool.name) for _, tool in setup.python_tools(agent)]
    if setup.uses_sandbox(agent):
        local.append(SANDBOX_TOOL)
    remote = [(s.name, n) for s in agent.mcp_servers for n in s.allowed_tools or ()]
    offered = [*wire_names(local, remote), *agent.delegates_by_tool]
    own_names = (name for _, name in local + remote)
    known = {*offered, *own_names, *agent.approved_plugins.values()}
    for name in agent.approve_tools:
        if name in known:
            continue
        if name == SANDBOX_TOOL[1] and agent.code_interpreter:
            yield (
                f"{label}: approveTools names {name}, which this provider runs by "
                "itself; give the provider `api: chat` to use the local sandbox"
            )
        else:
            tools = ", ".join(offered) or "none"
            yield f"{label}: approveTools names {name}, but its tools are: {tools}"


def _plugin_problems(setup: Setup, label: str, agent: Agent[Any]) -> Iterator[str]:
    if setup.uses_sandbox(agent) and (
        problem := missing_extra("sandbox", f"{label}: CodeInterpreter")
    ):
        yield problem
    for error in setup.load_plugins(agent):
        yield f"{label}: {error}"
    for plugin in agent.tool_plugins:
        yield from _keyword_problems(label, plugin, setup.tools_of(plugin))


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
        wanted = f"({', '.join(given)})"
        reason = signature.refusal(1, validator.keywords)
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
