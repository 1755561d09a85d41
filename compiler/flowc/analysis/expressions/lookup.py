"""Resolves the names and fields in an expression."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from jinja2 import nodes

from flowc.analysis.expressions.filters import apply_filter, length_of
from flowc.analysis.expressions.hints import declared_as
from flowc.analysis.expressions.scope import Read, Scope
from flowc.diagnostics import Problems, clipped, closest, suggest
from flowc.ir import types
from flowc.ir.expressions import (
    INVALID,
    Arithmetic,
    Attribute,
    Compare,
    Expr,
    Inputs,
    Item,
    LoopIndex,
    LoopVariable,
    Narrowed,
    Previous,
    StepError,
    StepValue,
    Vars,
    Visits,
)
from flowc.ir.filters import FIRST_INDEX, LAST_INDEX
from flowc.ir.operations import (
    conjuncts,
    const,
    may_be_null,
    object_literal,
    proved,
    value_of,
)
from flowc.ir.printing import spell
from flowc.ir.scalars import INTEGER
from flowc.ir.step_ref import StepRef
from flowc.ir.types import ByName, Record, Type
from flowc.ir.variants import narrowed, unnarrowed, variants_of
from flowc.source import Span
from flowc.syntax.jinja_parser import Parsed

GUARD = "Guard it with `| default(…)` or `is defined`."
_ELSEWHERE = {
    "item": "`item` exists only in a step with `forEach`.",
    "index": "`index` exists only in a step with `forEach`. Inside `for`, read `loop.index`.",
    "task": "The task cannot read itself; it can read `inputs`.",
    "previous": "Nothing has run at this point; read `inputs`.",
    "vars": "Declare variables under the root's `vars`. The task and their defaults read only `inputs`.",
    "errors": "Name a step, as in `errors.Writer`.",
    "visits": "Name a step, as in `visits.Writer`.",
    "steps": 'Name a step, as in `steps["My Agent"]`.',
    "loop": "Inside `for`, read `loop.index`, `loop.index0`, `loop.first` or `loop.last`.",
}
_NOT_FOR_DELEGATES = ("task", "previous", "item")


def lacks_value(step: StepRef) -> str:
    """In words, how a step that has run can be undefined."""
    if not step.is_failure_handled:
        return f"`{step.name}` gives null"
    return (
        f"every item of `{step.name}` fails"
        if step.has_items and step.may_fail
        else f"`{step.name}` fails"
    )


def loop_fields(variable: LoopVariable, items: Expr) -> dict[str, Expr]:
    """What `loop` offers inside `for variable in items`."""
    index = LoopIndex(variable)
    number = Arithmetic("+", index, const(1), INTEGER)
    length = length_of(items)
    first, last = Compare("==", index, const(0)), Compare("==", number, length)
    if types.has_nulls(items.type):
        first = Compare("==", index, apply_filter(FIRST_INDEX, items))
        last = Compare("==", index, apply_filter(LAST_INDEX, items))
    return {
        "index": number,
        "index0": index,
        "first": first,
        "last": last,
        "length": length,
    }


class Lookup:
    def __init__(
        self, parsed: Parsed, scope: Scope, problems: Problems, defined: frozenset[Expr]
    ) -> None:
        self._parsed = parsed
        self._scope = scope
        self._problems = problems
        self._names = scope.names()
        self._loops: list[tuple[LoopVariable, Expr]] = []
        self.defined = defined
        """What the enclosing conditions have shown to be defined."""
        self._assumed = frozenset[Expr]()

    @contextmanager
    def assuming(self, condition: Expr, holds: bool) -> Iterator[None]:
        before = self.defined, self._assumed
        self.defined |= proved(condition, holds)
        self._assumed |= conjuncts(condition, holds)
        yield
        self.defined, self._assumed = before

    @contextmanager
    def loop(self, name: str, item: Type, items: Expr) -> Iterator[LoopVariable]:
        outer = self._names
        variable = LoopVariable(name, len(self._loops), item)
        self._names = {**outer, name: variable}
        self._loops.append((variable, items))
        yield variable
        self._loops.pop()
        self._names = outer

    def name(self, node: nodes.Name, guarded: bool) -> Expr:
        name = node.name
        scope = self._scope
        span = self._parsed.word(node)
        found = self._names.get(name)
        if found is None and name in scope.steps and name not in ("visits", "steps"):
            found = value_of(scope.steps[name])
        if found is None:
            return self._unknown(name, span)
        guarded = guarded or found in self.defined
        if isinstance(found, StepValue):
            scope.reads.append(Read(found.step, span, guarded, assumed=self._assumed))
        elif isinstance(found, Vars):
            scope.variable_reads += ((each, span) for each in found.type.fields)
        elif isinstance(found, Previous) and scope.previous_may_fail and not guarded:
            message = (
                f"`previous` is undefined if {lacks_value(scope.previous_may_fail)}"
            )
            self._problems.error(span, "maybe-undefined", message, GUARD)
        return found

    def field(
        self,
        node: nodes.Getattr | nodes.Getitem,
        name: str,
        guarded: bool,
        typed: Callable[[nodes.Node, bool], Expr],
    ) -> Expr:
        span = self._parsed.word(node if isinstance(node, nodes.Getattr) else node.arg)
        owner = node.node.name if isinstance(node.node, nodes.Name) else ""
        if owner in ("steps", "visits") and owner not in self._names:
            return self._step(name, span, guarded, of_value=owner == "steps")
        if owner == "errors" and self._scope.has_errors and owner not in self._names:
            return self._error(name, span, guarded)
        if owner == "loop" and self._loops:
            return self._loop_field(name, span)
        if isinstance(value := self._names.get(owner, INVALID), Vars):
            self._scope.variable_reads.append((name, span))
        else:
            value = typed(node.node, guarded)
        options = types.members(value.type)
        having = [option for option in options if name in types.fields_of(option)]
        if not having:
            return self._no_field(value, name, span)
        held = types.union(types.fields_of(option)[name] for option in having)
        found = Attribute(value, name, types.non_null(held))
        if isinstance(value, Narrowed) and all(
            types.fields_of(one).get(name) == held
            for one in types.members(value.value.type)
        ):
            found = Attribute(value.value, name, found.type)
        if not guarded and not self.is_defined(found):
            if lacking := [option for option in options if option not in having]:
                message = (
                    f"`{name}` is undefined when this is {types.describe(lacking[0])}"
                )
                hint, first = GUARD, having[0]
                if isinstance(first, Record) and first.is_named:
                    hint = f"Read it where `{clipped(spell(value), 60)} is {first.name}` holds, or guard it with `| default(…)`."
                self._problems.error(span, "maybe-undefined", message, hint)
            elif any(isinstance(o, ByName) and name in o.optional for o in options):
                message = (
                    f"`{name}` is missing here when that step did not give a value"
                )
                self._problems.error(span, "maybe-undefined", message, GUARD)
        return found

    def is_defined(self, value: Expr) -> bool:
        return bool(self.defined) and unnarrowed(value) in self.defined

    def passes_null(self, found: Expr) -> bool:
        """For what has just been read, to be passed on whole: whether it may be null."""
        if self.is_defined(found) or isinstance(self.narrowed(found), Narrowed):
            return False
        if isinstance(found, StepValue) and found.step.may_be_null:
            reads = self._scope.reads
            reads[-1] = replace(reads[-1], takes_null=True)
            return True
        return may_be_null(found)

    def narrowed(self, value: Expr) -> Expr:
        return narrowed(value, self.defined)

    def variant(self, value: Expr, name: str, span: Span) -> Record | None:
        """The type that `value is name` tests for."""
        whole = value.value.type if isinstance(value, Narrowed) else value.type
        named = self._scope.symbols.types
        options = variants_of(whole)
        # A sub-workflow's variants can be named without importing them.
        known = {one.name: one for one in options if one.is_named}
        found = known.get(name) or named.get(name)
        if isinstance(found, Record) and found in options:
            return found
        if types.UNKNOWN not in (whole, found):
            message = f"this is {types.describe(whole)}, so it is never `{name}`"
            if found in types.members(whole):
                message = f"`is` tells only objects apart, and this is {types.describe(whole)}"
            hint = suggest(name, known, "`is` tells apart the variants of a `oneOf`.")
            self._problems.error(span, "type-mismatch", message, hint)
        return None

    def object(self, entries: dict[str, Expr]) -> Expr:
        """Literals with the same fields share a class, so that they can share a list."""
        found = object_literal(" ".join(list(entries)[:3]) or "empty", entries)
        shape = tuple((key, value.type) for key, value in entries.items())
        shared = self._scope.symbols.literal_types.setdefault(shape, found.type)
        return replace(found, type=shared)

    def check_not_null(self, found: Expr, span: Span) -> None:
        if may_be_null(found) and not self.is_defined(found):
            message = f"`{clipped(spell(found), 60)}` may be null"
            self._problems.error(span, "maybe-undefined", message, GUARD)

    def _step(self, name: str, span: Span, guarded: bool, of_value: bool) -> Expr:
        step: StepRef | None = self._scope.steps.get(name)
        if step is None:
            return self._unknown(name, span, only_steps=True)
        guarded = guarded or value_of(step) in self.defined
        self._scope.reads.append(Read(step, span, guarded, of_value, self._assumed))
        return value_of(step) if of_value else Visits(step)

    def _error(self, name: str, span: Span, guarded: bool) -> Expr:
        if (step := self._scope.steps.get(name)) is None:
            return self._unknown(name, span, only_steps=True)
        if not step.is_failure_handled:
            message = f"the run stops if `{name}` fails, so its error cannot be read"
            hint = f"Give `{name}` an `onError`, or `continueOnError: true`."
            self._problems.error(span, "never-defined", message, hint)
            return INVALID
        guarded = guarded or StepError(step) in self.defined
        self._scope.reads.append(
            Read(step, span, guarded, assumed=self._assumed, of_error=True)
        )
        return StepError(step)

    def _loop_field(self, name: str, span: Span) -> Expr:
        fields = loop_fields(*self._loops[-1])
        if name not in fields:
            self._problems.error(
                span,
                "unknown-field",
                f"`loop` has no field `{name}`",
                suggest(name, fields),
            )
        return fields.get(name, INVALID)

    def _unknown(self, name: str, span: Span, only_steps: bool = False) -> Expr:
        symbols = self._scope.symbols
        options = [*self._scope.steps, *([] if only_steps else self._names)]
        message = f"there is nothing named `{name}` here"
        hint = suggest(name, options, "Read `inputs`.")
        if self._scope.is_delegate and (
            name in _NOT_FOR_DELEGATES or not closest(name, options)
        ):
            hint = (
                "A delegate reads `inputs` and `vars`, and an agent also its `request`."
            )
        elif name in symbols.delegates:
            message = (
                f"`{name}` is a delegate, whose answers go to the agent that asked"
            )
            hint = "Let it `set` a variable, and read that."
        elif name in symbols.steps and not self._scope.has_steps:
            message = f"`{name}` cannot be read here"
            hint = "Only `inputs` and the task are known at this point."
        elif name in _ELSEWHERE and not only_steps:
            hint = _ELSEWHERE[name]
        elif not only_steps and (written := declared_as(name, symbols)):
            hint = f"Did you mean `{written}`?"
        elif (meant := closest(name, options)) and not meant.isidentifier():
            hint = f'Did you mean `steps["{meant}"]`?'
        if not symbols.partial:
            self._problems.error(span, "unknown-name", message, hint)
        return INVALID

    def _no_field(self, value: Expr, name: str, span: Span) -> Expr:
        options = types.members(value.type)
        if value.type is types.UNKNOWN or any(
            isinstance(o, Record) and o.partial for o in options
        ):
            return INVALID
        fields = [field for option in options for field in types.fields_of(option)]
        owner = (
            f"`{spell(value)}`"
            if isinstance(value, Inputs | Vars | Previous | Item)
            else "this"
        )
        otherwise = "Only an object has fields."
        if isinstance(value, StepValue):
            owner = f"`{value.step.name}`"
            otherwise = "Declare its fields under its `output`."
        if isinstance(value.type, types.ListOf):
            otherwise = (
                "Pick an item by index, loop over it with `for`, or use `| length`."
            )
        message = f"{owner} is {types.describe(value.type)}, and has no field `{name}`"
        if isinstance(value, Narrowed):
            message = f"`{clipped(spell(value), 60)}` is {types.describe(value.type)} here, which has no field `{name}`"
        elif fields or isinstance(value, Inputs):
            message = f"{owner} has no field `{name}`"
            otherwise = "Declare it under `inputs`."
        self._problems.error(
            span, "unknown-field", message, suggest(name, fields, otherwise)
        )
        return INVALID
