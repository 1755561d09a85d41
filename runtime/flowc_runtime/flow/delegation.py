"""Steps that an agent calls as tools.

Each call is a visit within the caller's own, such as `Boss#1/Analyst#2`, so it is
recorded, counted, timed and cancelled as any other step is.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from pydantic import create_model

from flowc_runtime.core import branch
from flowc_runtime.core.effects import Tool, ToolOutput
from flowc_runtime.core.errors import EffectFailed, StepFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import StepContext
from flowc_runtime.core.tool_output import output_of
from flowc_runtime.definitions.exact import ExactData
from flowc_runtime.definitions.steps import DELEGATE, Agent, Step
from flowc_runtime.definitions.tool_schemas import parse_nested_json, wire_schema
from flowc_runtime.definitions.validation import (
    ExactSchema,
    Misfit,
    adapter,
    validate_with,
)
from flowc_runtime.definitions.values import Record, json_fields, plain, text, to_json
from flowc_runtime.definitions.workflow import Subworkflow

_REQUEST = {
    "type": "object",
    "properties": {
        "request": {
            "type": "string",
            "description": "What you need, with every fact that it takes. "
            "Nothing else of this conversation is passed on.",
        }
    },
    "required": ["request"],
}

Request = str | Mapping[str, object]
"""What the model asks, or the inputs that it gives a workflow."""


class Handlers:
    """A flow's own code for those of its delegates that have templates, by their names."""

    def __init__(self) -> None:
        self.functions: dict[str, Callable[[Any, Any], Awaitable[object]]] = {}
        """Each takes a `Run` and the request."""
        self.sets: dict[str, Sequence[str]] = {}
        self.variables: object = None
        self._at_first: dict[StepKey, dict[str, object]] = {}

    def set_under(self, agent: Agent[Any]) -> list[str]:
        """The variables that its delegates may set."""
        return [n for step in agent.all_delegates for n in self.sets.get(step.name, ())]

    def begin_attempt(self, key: StepKey, agent: Agent[Any]) -> None:
        """A retry asks its delegates anew, so what they had set is put back."""
        now = {name: getattr(self.variables, name) for name in self.set_under(agent)}
        for name, value in self._at_first.setdefault(key.owner, now).items():
            setattr(self.variables, name, value)


class Delegation:
    """The calls that one attempt at an agent's turn makes to its delegates."""

    def __init__(
        self,
        runner: Runner,
        context: StepContext,
        agent: Agent[Any],
        handlers: Handlers,
        visit: Callable[[Runner, Step, Request], Awaitable[object]],
    ) -> None:
        self._runner, self._context, self._visit = runner, context, visit
        self._steps, self._calls = agent.delegates_by_tool, Counter[str]()
        self.tools = tuple(_tool(name, step) for name, step in self._steps.items())
        self.in_order = bool(handlers.set_under(agent)) or any(
            isinstance(step, Agent) and step.keep_history
            for step in agent.all_delegates
        )
        self._not_again: dict[tuple[str, str], str] = {}

    def prepare(
        self, tool: str, arguments: dict[str, Any]
    ) -> Callable[[], Awaitable[ToolOutput]]:
        step = self._steps[tool]
        request = _request(step, arguments)
        self._calls[tool] += 1
        context, number = self._context, self._calls[tool]
        context.state.journal.note_request(context.key.step(step.name, number))
        return partial(self._call, step, request, number)

    async def _call(self, step: Step, request: Request, number: int) -> ToolOutput:
        context, state = self._context, self._context.state
        task = request if isinstance(request, str) else to_json(request)
        if told := self._not_again.get((step.name, task)):
            raise EffectFailed(f"it was not asked the same again. {told}")
        runner = self._runner.for_delegate(context.key, task)
        runner.visits[step.name] = number - 1
        key, outer = runner.next_key(step), branch.current.set(branch.BranchContext())
        try:
            return output_of(plain(await self._visit(runner, step, request)))
        except StepFailed as error:
            state.journal.note_failed_request(key)
            # No route of the spec's follows this failure: a model guesses what to do.
            in_doubt = state.journal.has_function_in_doubt(key)
            state.warn(f"{error}{state.items_around(context.key)}", incomplete=in_doubt)
            reason, calls = error.reason, list(state.journal.acting_calls(key))
            if step.sees_untrusted:
                reason = "the reason is withheld"
            # The calls include those of its own delegates, with their arguments.
            below = step.all_delegates if isinstance(step, Agent) else ()
            if calls and any(each.sees_untrusted for each in (step, *below)):
                calls = ["some of its calls"]
            told = f"{step.name} failed: {reason}"
            if calls:
                told += f"\nThese may have taken effect: {'; '.join(calls)}"
                self._not_again[step.name, task] = told
            raise EffectFailed(told) from None
        finally:
            branch.current.reset(outer)


def _tool(name: str, step: Step) -> Tool:
    about, parameters = step.description, _REQUEST
    if isinstance(step, Subworkflow):
        about = about or step.workflow.description
        if shape := _open_inputs(step):
            parameters = _schema(shape)
    about = f"Asks {step.name}, and gives its answer. {about}".strip()
    return Tool(name, about, parameters, name, DELEGATE)


@lru_cache(maxsize=1024)
def _open_inputs(step: Subworkflow[Any, Any]) -> type[Record] | None:
    """Those that its `with` leaves to the model. None if the workflow has no inputs."""
    shape = step.workflow.inputs
    fields: dict[str, Any] = {
        attribute: (field.annotation, field)
        for attribute, (name, field) in zip(
            shape.model_fields, json_fields(shape).items()
        )
        if name not in step.keywords
    }
    if not shape.model_fields:
        return None
    return create_model("Inputs", __base__=Record, **fields)


def _schema(shape: type[Record]) -> dict[str, Any]:
    return wire_schema(shape.model_json_schema(schema_generator=ExactSchema))


def _request(step: Step, arguments: dict[str, Any]) -> Request:
    """Raises `EffectFailed`, with what the model must mend."""
    if isinstance(step, Subworkflow) and (shape := _open_inputs(step)):
        given = {k: v for k, v in arguments.items() if k not in step.keywords}
        given = parse_nested_json(given, _schema(shape))
        try:
            inputs = validate_with(
                adapter(shape), ExactData(shape, given), strict=False
            )
        except Misfit as error:
            raise EffectFailed(f"bad arguments: {error}") from None
        return dict(plain(inputs))
    request = arguments.get("request")
    if arguments.keys() != {"request"} or not (request and text(request).strip()):
        raise EffectFailed("bad arguments: put all that you ask under `request`")
    return text(request)
