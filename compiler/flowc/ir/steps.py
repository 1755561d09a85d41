"""One class for each kind of step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias, assert_never

from flowc.ir.expressions import Expr, Template
from flowc.ir.imports import RUNTIME, Import
from flowc.ir.settings import McpServer, ModelOptions, Provider, StepLimits, ToolOptions
from flowc.ir.step_ref import StepRef

if TYPE_CHECKING:
    from flowc.ir.spec import Spec

INPUTS = "$inputs"
ValuePath: TypeAlias = tuple[str | int | None, ...]
"""A step's name or `INPUTS`, then keys and indexes. None stands for any."""


@dataclass(frozen=True)
class Plugin:
    use: Import
    read_only: bool = False
    keywords: tuple[str, ...] = ()
    """The names under its `with`."""
    untrusted: bool = False

    @property
    def may_act(self) -> bool:
        """The built-in ones only read."""
        return not self.read_only and self.use.module.partition(".")[0] != RUNTIME


@dataclass(frozen=True, eq=False, kw_only=True)
class _Step:
    ref: StepRef
    description: str | None
    previous: Expr
    """What `previous` means here."""
    for_each: Template | None
    items_from: tuple[ValuePath, ...]
    """What `for_each` reads. Empty unless some agent is to be kept from its list."""
    limits: StepLimits
    assignments: Mapping[str, Expr | None]
    """`set`: each variable's new value, or None for null."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Agent(_Step):
    instructions: Template | None
    prompt: Template | None
    """Without one, it is sent the task and the answers before it."""
    attach: tuple[Expr, ...]
    validator: Import | None
    validator_arguments: Mapping[str, Expr]
    model: str | None
    provider: Provider | None
    model_options: ModelOptions
    plugins: tuple[Plugin, ...]
    plugin_arguments: Mapping[Import, Mapping[str, Expr]]
    delegates: tuple[StepRef, ...]
    keep_history: bool
    servers: tuple[McpServer, ...]
    code_interpreter: bool
    tool_options: ToolOptions
    digest: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(_Step):
    function: Import | None
    """None for `$bind`."""
    arguments: Mapping[str, Expr] | None
    """Without `with`, it is passed `previous` or its item."""
    read_only: bool
    untrusted: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Subworkflow(_Step):
    spec: Spec = field(repr=False)
    arguments: Mapping[str, Expr] | None
    """Without `with`, `previous` or its item is the task."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Question(_Step):
    """Its choices, if it has any, are the enum that it yields."""

    question: Template


@dataclass(frozen=True, eq=False, kw_only=True)
class Return(_Step):
    result: Expr


@dataclass(frozen=True, eq=False, kw_only=True)
class Fail(_Step):
    reason: Template
    details: Mapping[str, Expr]


Step: TypeAlias = Agent | Function | Subworkflow | Question | Return | Fail


def expressions_of(step: Step) -> list[Expr]:
    """All that the spec has written for the step."""
    found: list[Template | Expr | None]
    match step:
        case Agent():
            found = [
                *(e for own in step.plugin_arguments.values() for e in own.values()),
                *step.attach,
                *step.validator_arguments.values(),
                step.instructions,
                step.prompt,
            ]
        case Function() | Subworkflow():
            found = list((step.arguments or {}).values())
        case Question():
            found = [step.question]
        case Return():
            found = [step.result]
        case Fail():
            found = [step.reason, *step.details.values()]
        case _:
            assert_never(step)
    written = filter(None, [*found, step.for_each])
    return [one.expr if isinstance(one, Template) else one for one in written]


def map_expressions(step: Step, change: Callable[[Expr], Expr]) -> Step:
    """The step with each of `expressions_of` changed."""

    def changed(template: Template) -> Template:
        return replace(template, expr=change(template.expr))

    step = replace(step, for_each=step.for_each and changed(step.for_each))
    match step:
        case Agent(instructions=instructions, prompt=prompt):
            return replace(
                step,
                instructions=instructions and changed(instructions),
                prompt=prompt and changed(prompt),
                plugin_arguments={
                    plugin: {name: change(one) for name, one in given.items()}
                    for plugin, given in step.plugin_arguments.items()
                },
                attach=tuple(map(change, step.attach)),
                validator_arguments={
                    name: change(one) for name, one in step.validator_arguments.items()
                },
            )
        case Function(arguments=given) | Subworkflow(arguments=given):
            arguments = given and {name: change(one) for name, one in given.items()}
            return replace(step, arguments=arguments)
        case Question():
            return replace(step, question=changed(step.question))
        case Return():
            return replace(step, result=change(step.result))
        case Fail():
            details = {name: change(one) for name, one in step.details.items()}
            return replace(step, reason=changed(step.reason), details=details)
        case _:
            assert_never(step)
