"""Passes taint through the steps of one workflow, until it reaches nothing new."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import assert_never

from flowc.analysis.untrusted.taint import CLEAN, Taint, joined, source
from flowc.analysis.untrusted.values import Values
from flowc.ir.expressions import Expr
from flowc.ir.graph import Graph
from flowc.ir.imports import Import
from flowc.ir.scalars import STRING
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import (
    Agent,
    Fail,
    Function,
    Question,
    Return,
    Step,
    Subworkflow,
    expressions_of,
)
from flowc.ir.teams import DeepResearch, Handoff, Magentic


class Propagation:
    """A workflow that two steps include is followed twice, with what each gives it."""

    def __init__(self, spec: Spec, prefix: str = "") -> None:
        self.spec = spec
        self.values = Values(spec)
        self._prefix = prefix
        self.result = self.failure = CLEAN
        self.inner = {
            name: Propagation(inner, f"{prefix}{name}/")
            for name, inner in spec.subworkflows.items()
        }
        for path in spec.untrusted_inputs:
            marked = source(".".join([f"{prefix}inputs", *path]))
            for name in reversed(path):
                marked = Taint(None, {name: marked})
            self.values.add(marked.as_type(spec.inputs), "inputs")
        order = spec.flow.topology.index if isinstance(spec.flow, Graph) else {}
        self._steps = sorted(spec.steps.values(), key=lambda s: order.get(s.ref, 0))

    def label(self, step: Step) -> str:
        return self._prefix + step.ref.name

    def everywhere(self) -> Iterator[tuple[Propagation, Step]]:
        yield from ((self, step) for step in self._steps)
        for inner in self.inner.values():
            yield from inner.everywhere()

    def run(self, task: Taint | None = None, inputs: Taint = CLEAN) -> None:
        """`task` replaces the spec's own."""
        values, spec = self.values, self.spec
        values.add(inputs.as_type(spec.inputs), "inputs")
        # Without a `task`, the inputs as JSON are the task.
        own = values.of(spec.task) if spec.task else values.get("inputs")
        values.add((own if task is None else task).flat(), "task")
        self._assign(spec.starting_values.items(), None)
        while values.has_grown:
            values.has_grown = False
            self._share_history()
            for step in self._steps:
                self._visit(step)
        self.result = self._result().as_type(spec.result)
        errors = (values.get("error", step.ref) for step in self._steps)
        self.failure = joined(errors)

    def next_turn(self) -> bool:
        """Starts from the answers so far, as a conversation does. Gives whether that is new."""
        values, flow = self.values, self.spec.flow
        # A message is the task, and may be the value of a text input too.
        message = self._text_inputs().through("the message")
        # A turn that ends without an answer leaves a note of its acting calls.
        acting = (
            inner.values.get("seen", step.ref)
            for inner, step in self.everywhere()
            if _may_act(step)
        )
        kept = self.result.flat() | message | joined(acting)
        if isinstance(flow, Handoff):
            kept |= joined(values.get("seen", step.ref) for step in self._steps)
        values.add(kept.through("the next turn"), "history", self.spec.start)
        values.add(message, "task")
        is_new = values.has_grown
        self.run()
        return is_new

    def _text_inputs(self) -> Taint:
        inputs = self.values.get("inputs")
        fields = self.spec.inputs.fields.items()
        return joined(inputs.field(k) for k, f in fields if f.type == STRING).flat()

    def _visit(self, step: Step) -> None:
        values, ref = self.values, step.ref
        if isinstance(self.spec.flow, Graph) and not ref.is_delegate:
            for before in self.spec.flow.topology.sources[ref]:
                said = (
                    values.get("history", before) | values.get("value", before).flat()
                )
                values.add(said, "history", ref)
        if step.for_each:
            values.add(values.of(step.for_each.expr, ref), "item", ref)
        seen = self._seen(step).flat().through(self.label(step))
        values.add(seen, "seen", ref)
        value = seen
        if isinstance(step, Subworkflow):
            value = self.inner[ref.name].result
        values.add(value.as_type(ref.type), "value", ref)
        # A failure may quote an answer that was refused or that chose no route, or what
        # an expression read.
        written = [*expressions_of(step), *filter(None, step.assignments.values())]
        values.add(seen | value.flat() | self._all(written, ref), "error", ref)
        self._assign(step.assignments.items(), ref)

    def _seen(self, step: Step) -> Taint:
        """All that can find its way into what the step says."""
        ref = step.ref
        match step:
            case Agent():
                return self._seen_by_agent(step)
            case Function(arguments=arguments):
                if step.untrusted:
                    return source(self.label(step))
                if arguments is None:
                    return self._given(step)
                return self._all(arguments.values(), ref)
            case Subworkflow():
                return self._include(step)
            case Question() | Return() | Fail():
                return self._all(expressions_of(step), ref)
            case _:
                assert_never(step)

    def _seen_by_agent(self, agent: Agent) -> Taint:
        values, ref = self.values, agent.ref
        # A tool's result or a validator's message may quote what `with` gave it.
        items = agent.for_each.expr if agent.for_each else None
        seen = self._all((x for x in expressions_of(agent) if x is not items), ref)
        if agent.prompt is None:
            seen |= self._conversation(agent)
        for plugin in agent.plugins:
            if plugin.untrusted:
                seen |= source(f"the plugin {plugin.use}")
        for server in agent.servers:
            if server.name in self.spec.untrusted_servers:
                seen |= source(f"the MCP server {server.name}")
        for delegate in agent.delegates:
            seen |= values.get("value", delegate).flat()
        seen |= values.get("seen", ref)
        for delegate in agent.delegates:
            values.add(seen.through(self.label(agent)), "item", delegate)
        return seen

    def _conversation(self, step: Step) -> Taint:
        """What an agent without `prompt` is sent."""
        values, ref = self.values, step.ref
        own = values.get("item", ref).flat()
        if ref.is_delegate:
            return own
        task, history = values.get("task"), values.get("history", ref)
        return own | task.through("the task") | history.through("the history")

    def _given(self, step: Step) -> Taint:
        """What a step without `with` is run for."""
        if step.for_each or step.ref.is_delegate:
            return self.values.get("item", step.ref)
        return self.values.of(step.previous, step.ref)

    def _include(self, step: Subworkflow) -> Taint:
        inner = self.inner[step.ref.name]
        ref = step.ref
        label = self.label(step)
        given = {k: self.values.of(v, ref) for k, v in (step.arguments or {}).items()}
        is_member = not (isinstance(self.spec.flow, Graph) or ref.is_delegate)
        words = self._conversation(step) if is_member else self._given(step).flat()
        task: Taint | None = words.through(label)
        if is_member and not step.arguments:
            # The one text is both its task and the value of its input.
            task = words.through(label) | inner._text_inputs()
        if ref.is_delegate or (is_member and step.arguments is None):
            given = dict.fromkeys(step.spec.inputs.fields, words) | given
        if not is_member and (given or step.arguments is not None):
            task = None
        inner.run(task, Taint.of_fields(given.items()).through(label))
        return inner.failure

    def _share_history(self) -> None:
        """In a team, each agent hears those that can speak before it."""
        values, flow = self.values, self.spec.flow
        members = [step.ref for step in self._steps if not step.ref.is_delegate]

        def said(ref: StepRef) -> Taint:
            failed = values.get("error", ref) if ref.may_fail else CLEAN
            return values.get("value", ref).flat() | failed

        def tell(words: Taint, *listeners: StepRef) -> None:
            for listener in listeners:
                values.add(words, "history", listener)

        earlier_turns = values.get("history", self.spec.start)
        match flow:
            case Graph():
                answers = ((ref.name, values.get("value", ref)) for ref in members)
                by_name = Taint.of_fields(answers)
                if flow.aggregation == "Vote":
                    by_name = joined(by_name.fields.values())
                is_text = flow.aggregation == "Merge" or isinstance(
                    flow.aggregation, Import
                )
                values.add(by_name.flat() if is_text else by_name, "result")
            case Magentic(manager):
                tell(earlier_turns | joined(map(said, members)), *members)
                values.add(values.get("seen", manager), "result")
            case Handoff(edges):
                tell(earlier_turns, *members)
                for edge in (edge for edge in edges if not edge.source.is_start):
                    # A transfer carries the sender's words and tool results.
                    tell(values.get("seen", edge.source), edge.target)
                    if edge.target.may_fail:
                        tell(values.get("error", edge.target), edge.source)
                values.add(joined(values.get("value", r) for r in members), "result")
            case DeepResearch(roles):
                order = list(roles.values())
                tell(earlier_turns, *order)
                for speaker, listener in pairwise(order):
                    tell(values.get("seen", speaker), listener)
                tell(values.get("seen", roles["critic"]), roles["researcher"])
                values.add(values.get("seen", order[-1]), "result")
            case _:
                assert_never(flow)

    def _result(self) -> Taint:
        spec, values = self.spec, self.values
        returns = (s for s in self._steps if isinstance(s, Return))
        early = joined(values.of(step.result, step.ref) for step in returns)
        if spec.output:
            return early | values.of(spec.output)
        if spec.output_from:
            each = [(ref.name, values.get("value", ref)) for ref in spec.output_from]
            return early | Taint.of_fields(each) | joined(taint for _, taint in each)
        if isinstance(spec.flow, Graph) and spec.flow.aggregation is None:
            return early | values.of(spec.flow.last)
        return early | values.get("result")

    def _assign(
        self, assignments: Iterable[tuple[str, Expr | None]], step: StepRef | None
    ) -> None:
        for name, expr in assignments:
            taint = self.values.of(expr, step) if expr else CLEAN
            held = Taint.of_fields(
                [(name, taint.through(f"{self._prefix}vars.{name}"))]
            )
            self.values.add(held.as_type(self.spec.vars), "vars")

    def _all(self, written: Iterable[Expr], step: StepRef) -> Taint:
        return joined(self.values.of(expr, step).flat() for expr in written)


def _may_act(step: Step) -> bool:
    if isinstance(step, Agent):
        has_acting_server = not all(server.read_only for server in step.servers)
        return has_acting_server or any(plugin.may_act for plugin in step.plugins)
    return isinstance(step, Function) and not step.read_only
