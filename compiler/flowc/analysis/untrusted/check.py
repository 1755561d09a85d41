"""No agent sees untrusted text while it holds an acting tool that nobody approves."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.untrusted.propagation import Propagation
from flowc.analysis.untrusted.taint import Origin
from flowc.diagnostics import Problems, listed
from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.steps import Agent, Function, Question, Step, Subworkflow

_MOST_PLACES = 12
_HINT = (
    "Approve the tool, under `approveTools`; mark it `readOnly: true` if it only reads; "
    "or give the agent a `prompt` that passes only typed fields, such as enums and numbers."
)


def check_untrusted(spec: Spec, problems: Problems) -> str:
    """Also marks the steps that see such text.

    Gives what would go wrong in a conversation, whose turns see the earlier ones.
    """
    root = Propagation(spec)
    root.run()
    for flow, step in root.everywhere():
        step.ref.sees_untrusted |= bool(flow.values.get("seen", step.ref))
        step.ref.gives_untrusted |= bool(flow.values.get("value", step.ref))
    for agent, message in _faults(root):
        problems.error(agent.ref.span, "untrusted-reaches-tool", message, _HINT)
    while root.next_turn():
        pass
    for flow, step in root.everywhere():
        step.ref.sees_untrusted_in_chat |= bool(flow.values.get("seen", step.ref))
    return next((message for _, message in _faults(root)), "")


def _faults(root: Propagation) -> Iterator[tuple[Agent, str]]:
    for flow, step in root.everywhere():
        origin = flow.values.get("seen", step.ref).origin
        if (
            origin
            and isinstance(step, Agent)
            and (tools := list(_unapproved(step, flow.spec)))
        ):
            holds = f"while it can act through {listed(tools)} without approval"
            path = _drawn(origin, tools[0])
            yield step, f"`{step.ref.name}` sees untrusted text {holds}: {path}"


def _unapproved(agent: Agent, spec: Spec) -> Iterator[str]:
    approved = set(agent.tool_options.approve_tools or ())
    for plugin in agent.plugins:
        if plugin.may_act and plugin.use.name not in approved:
            yield plugin.use.name
    for server in agent.servers:
        if not server.read_only:
            offered = server.allowed_tools
            if offered is None:
                yield server.name
            yield from (name for name in offered or () if name not in approved)
    for delegate in agent.delegates:
        step, tool = spec.steps[delegate.name], f"ask_{delegate.name}"
        if isinstance(step, Subworkflow) and tool not in approved and _acts(step.spec):
            yield tool


def _acts(spec: Spec) -> bool:
    """Whether a function step can act without a question to a person before it."""
    steps = spec.steps.values()
    flow = spec.flow
    gates = [step.ref for step in steps if isinstance(step, Question)]

    def is_gated(step: Step) -> bool:
        return isinstance(flow, Graph) and any(
            flow.topology.waits_for(step.ref, gate)
            and flow.bdd.implies(flow.runs[step.ref], flow.runs[gate])
            for gate in gates
            if not step.ref.is_delegate
        )

    return any(
        (isinstance(step, Function) and not step.read_only)
        or (isinstance(step, Subworkflow) and _acts(step.spec))
        for step in steps
        if not is_gated(step)
    )


def _drawn(origin: Origin, tool: str) -> str:
    places = [*origin.path(), tool]
    if len(places) > _MOST_PLACES:
        places[_MOST_PLACES // 2 : -_MOST_PLACES // 2] = ["…"]
    return " → ".join(places)
