"""The steps whose text is a workflow's result, so that it can be streamed as it comes."""

from __future__ import annotations

from flowc.ir.expressions import StepValue, Text
from flowc.ir.graph import Graph
from flowc.ir.scalars import STRING
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Subworkflow
from flowc.ir.teams import Handoff


def answering_steps(spec: Spec) -> dict[str, bool]:
    """By their labels, each with whether it may call a tool instead of answering."""
    flow = spec.flow
    found = dict[str, bool]()
    senders = {edge.source for edge in flow.edges} if isinstance(flow, Handoff) else ()
    for ref in _last_steps(spec):
        if ref.type != STRING or ref.may_fail:
            continue
        match step := spec.steps.get(ref.name):
            case Agent(validator=None):
                tools = (
                    step.plugins
                    or step.servers
                    or step.code_interpreter
                    or step.delegates
                )
                found[ref.name] = bool(tools) or ref in senders
            case Subworkflow():
                inner = answering_steps(step.spec).items()
                found |= {f"{ref.name}/{label}": calls for label, calls in inner}
    return found


def _last_steps(spec: Spec) -> list[StepRef]:
    match spec.flow, spec.output:
        case Handoff(edges=edges), None:
            return [edge.target for edge in edges]
        case Graph(aggregation=None, topology=topology), None:
            return [step for step, to in topology.targets.items() if to == [spec.end]]
        case Graph(topology=topology), StepValue(step=step) | Text(
            parts=(StepValue(step=step),)
        ):
            return [] if step in topology.innermost else [step]
    return []
