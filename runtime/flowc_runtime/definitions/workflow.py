"""A workflow as its module declares it, and the step that includes one in another."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from flowc_runtime.definitions.settings import Budget, Limits
from flowc_runtime.definitions.steps import Agent, Step
from flowc_runtime.definitions.usage import Price
from flowc_runtime.definitions.validation import validate
from flowc_runtime.definitions.values import Record, plain

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")

_NOT_SET = Budget()


class Located(NamedTuple):
    path: tuple[str, ...]
    step: Step
    workflow: WorkflowDefinition[Any, Any]
    """The workflow or sub-workflow that declares it."""


@dataclass(frozen=True, eq=False)
class WorkflowDefinition(Generic[In, Out]):
    name: str
    flow: Callable[[Any, In], Coroutine[Any, Any, Out]]
    """Takes a `Run` and the inputs."""
    _: KW_ONLY
    inputs: type[In]
    output: Any = str
    """The result's type, for demos, stand-ins and tool schemas."""
    task: str | Callable[[In], str] | None = None
    """None means that each run must be given one."""
    description: str = ""
    steps: Sequence[Step] = ()
    routers: Sequence[str] = ()
    """The steps with conditions on their edges, whose choices are reported."""
    output_from: Sequence[str] = ()
    asks: Sequence[str] = ()
    """The questions that its team may ask: `PlanReview`, or the clarifier's name."""
    attached_inputs: Mapping[str, Sequence[Sequence[str | int | None]]] = field(
        default_factory=dict
    )
    """By agent, the paths of the inputs that it attaches, to be checked at the start."""
    budget: Budget = _NOT_SET
    limits: Limits = field(default_factory=Limits)
    prices: Mapping[str, Price] = field(default_factory=dict)
    """By model. They hold in its sub-workflows too, unless those have their own."""
    retry_attempts: int | None = None
    """None waits out an outage of a provider that has answered."""
    unsafe_in_chat: str = ""
    """How a conversation would bring untrusted text to an acting tool, if it would."""
    default_model: str = ""
    """For agents that name none. Changing it outdates no recorded reply."""
    digest: str = ""
    """Of the whole spec, with its sub-workflows. No version of flowc changes it."""

    def walk(self, outer: tuple[str, ...] = ()) -> Iterator[Located]:
        """Every step, those of sub-workflows included."""
        for step in self.steps:
            yield Located((*outer, step.name), step, self)
            if isinstance(step, Subworkflow):
                inner = step.workflow.under(self.budget)
                yield from inner.walk((*outer, step.name))

    def under(self, budget: Budget) -> WorkflowDefinition[In, Out]:
        """As a sub-workflow: with no budget of its own, it keeps to the outer one."""
        inherits = self.budget is _NOT_SET and budget is not _NOT_SET
        return replace(self, budget=budget) if inherits else self

    def locate(self, path: Sequence[str]) -> Located:
        """A delegate's path may lead through its callers. The one found does not."""
        if found := self._located.get(tuple(path)):
            return found
        outer: tuple[str, ...] = ()
        for name in path[:-1]:
            if not isinstance(self._located[(*outer, name)].step, Agent):
                outer = (*outer, name)
        return self._located[(*outer, *path[-1:])]

    def around(self, path: Sequence[str]) -> list[WorkflowDefinition[Any, Any]]:
        """The workflows that a step is within, nearest first."""
        return [self.locate(path[:n]).workflow for n in range(len(path), 0, -1)]

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {step.name: rank for rank, step in enumerate(self.steps)}

    @cached_property
    def _located(self) -> dict[tuple[str, ...], Located]:
        return {located.path: located for located in self.walk()}


@dataclass(frozen=True, eq=False)
class Subworkflow(Step, Generic[In, Out]):
    kind = "workflow"
    workflow: WorkflowDefinition[In, Out]
    _: KW_ONLY
    inputs: In | None = None
    keywords: Sequence[str] = ()
    """For a delegate, the inputs that the flow fills, and the model cannot."""

    def with_inputs(self, inputs: Mapping[str, object]) -> Subworkflow[In, Out]:
        """For a member of a team, whose inputs are the same each time it speaks."""
        return replace(self, inputs=validate(self.workflow.inputs, plain(inputs)))
