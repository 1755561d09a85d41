"""How many items and tokens a value can have. A token is at least one byte."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import assert_never

from flowc.analysis.bounds import defaults
from flowc.analysis.bounds.bound import ONE, ZERO, Bound, largest, total
from flowc.ir import expressions as e
from flowc.ir import types
from flowc.ir.expressions import Expr
from flowc.ir.graph import Graph
from flowc.ir.printing import spell
from flowc.ir.scalars import FILE, STRING, Scalar
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Return, Step, Subworkflow
from flowc.ir.types import Type

_SCALAR_TOKENS, _BYTES_A_CHARACTER, _PUNCTUATION = 64, 6, 8


def reply_tokens(agent: Agent) -> Bound:
    return Bound(agent.model_options.max_output_tokens or defaults.LONGEST_REPLY)


def entries_in_a_reply(agent: Agent, what: str) -> Bound:
    """Of things such as tool calls, which only the reply's length bounds."""
    if most := agent.model_options.max_output_tokens:
        return Bound(max(1, most // 2))
    cause = f"{agent.ref.name} may give any number of {what} in a reply"
    return Bound.unlimited(f"{cause}: set its `maxOutputTokens`")


def type_tokens(type_: Type, name: str) -> Bound:
    """`name` says whose type it is."""
    most = types.facets_of(type_).high
    match type_:
        case Scalar() if type_ == FILE:
            return Bound.unlimited(
                f"{name} is a file: set `contextBudget.maxInputTokens`"
            )
        case Scalar() if type_ == STRING:
            if most is None:
                return Bound.unlimited(f"{name} may be any length: set `maxLength`")
            return Bound(int(most) * _BYTES_A_CHARACTER)
        case Scalar():
            return Bound(_SCALAR_TOKENS)
        case types.Enum(values):
            return Bound(max(len(str(value).encode()) for value in values))
        case types.ListOf(item):
            each = type_tokens(item, f"an item of {name}") + _PUNCTUATION
            return _declared_items(type_, name) * each + _PUNCTUATION
        case types.Record() | types.ByName():
            return total(
                type_tokens(one, f"{name}.{key}") + len(key.encode()) + _PUNCTUATION
                for key, one in types.fields_of(type_).items()
            )
        case types.Union(options):
            return largest(type_tokens(option, name) for option in options)
        case types.Nullable(inner):
            return type_tokens(inner, name)
        case types.Nothing():
            return ZERO
        case types.AnyJson() | types.Unknown():
            return Bound.unlimited(f"{name} has no type: give it an `output`")
        case _:
            assert_never(type_)


def _declared_items(type_: Type, name: str) -> Bound:
    def of(option: Type) -> Bound:
        if isinstance(option, types.ByName):
            return Bound(len(option.entries))
        if (most := types.facets_of(option).high) is not None:
            return Bound(int(most))
        key = "maxLength" if option == STRING else "maxItems"
        return Bound.unlimited(f"{name} may have any number of items: set `{key}`")

    return largest(map(of, types.members(types.non_null(type_))))


class Sizes:
    """Those of one workflow's values."""

    def __init__(self, spec: Spec, caller: tuple[Sizes, Subworkflow] | None = None):
        self._spec = spec
        self._caller = caller
        self._known: dict[tuple[str, StepRef], Bound] = {}

    def fewest_items(self, expr: Expr) -> int:
        """Of those that are not null."""
        if types.has_nulls(expr.type):
            return 0
        match expr:
            case e.ListLiteral(items):
                return len(items)
            case e.ListConcat(left, right):
                return self.fewest_items(left) + self.fewest_items(right)
            case e.Default(one, other) | e.Conditional(one, _, other):
                return min(self.fewest_items(one), self.fewest_items(other))
            case e.StepValue(ref) if each := self._step(ref).for_each:
                return self.fewest_items(each.expr)
            case e.Attribute(e.Vars()):
                return 0
            case e.StepValue() | e.Attribute():
                return int(types.facets_of(expr.type).low or 0)
        return 0

    def items(self, expr: Expr) -> Bound:
        match expr:
            case e.ListLiteral(items):
                return Bound(len(items))
            case e.ListConcat(left, right):
                return self.items(left) + self.items(right)
            case e.Default(one, other) | e.Conditional(one, _, other):
                return self.items(one).at_least(self.items(other))
            case e.Slice(owner, start, e.Const(int(stop))) if stop >= 0:
                skipped = start.value if isinstance(start, e.Const) else 0
                is_forward = (expr.step or 1) > 0
                most = max(0, stop - max(0, skipped)) if is_forward else None
                return self.items(owner).at_most(most)
            case e.Slice(owner, e.Const(int(start)), None, None) if start < 0:
                return self.items(owner).at_most(-start)
            case (
                e.Slice(inner)
                | e.Comprehension(_, inner)
                | e.Arranged(_, inner)
                | e.Filtered(_, inner)
                | e.Narrowed(inner)
            ):
                return self.items(inner)
            case e.StepValue(ref) if ref.has_items:
                return self.calls(self._step(ref))
        declared = _declared_items(expr.type, f"`{spell(expr)}`")
        passed = self._passed_in(expr)
        return declared.at_most(passed and passed[0].items(passed[1]))

    def calls(self, step: Step) -> Bound:
        """How often one visit runs the step."""
        if step.for_each is None:
            return ONE
        return self._once("items", step.ref, partial(self.items, step.for_each.expr))

    def value(self, ref: StepRef) -> Bound:
        if ref.is_start:
            return self.task()
        step = self._step(ref)
        each = self._once("tokens", ref, partial(self.one_result, step))
        return self.calls(step) * (each + _PUNCTUATION)

    def one_result(self, step: Step) -> Bound:
        declared = type_tokens(step.ref.yields, f"the value of {step.ref.name}")
        if isinstance(step, Agent):
            # Defaults may add to a typed answer.
            filled = 0 if step.ref.yields == STRING else len(repr(step.ref.yields))
            return declared.at_most(reply_tokens(step) + filled)
        if isinstance(step, Subworkflow):
            return Sizes(step.spec, (self, step)).result().at_most(declared)
        return declared

    def result(self) -> Bound:
        spec = self._spec
        last = self.tokens(spec.output) if spec.output else self._all_values()
        steps = (step for step in spec.steps.values() if isinstance(step, Return))
        return largest([last, *(self.tokens(step.result) for step in steps)])

    def task(self) -> Bound:
        spec = self._spec
        if self._caller and self._caller[0]._gives_a_task(self._caller[1]):
            sizes, step = self._caller
            return sizes.given_to(step)
        if spec.task:
            return self.tokens(spec.task)
        if not spec.inputs.fields:
            return Bound.unlimited("the task may be any length: give the spec a `task`")
        # The inputs as JSON, in which a byte of text can take a whole escape.
        inputs = e.Inputs(spec.inputs)
        fields = spec.inputs.fields
        values = tuple(e.Attribute(inputs, k, f.type) for k, f in fields.items())
        written = self.tokens(e.ObjectLiteral(tuple(fields), values, spec.inputs))
        return written * (_BYTES_A_CHARACTER if self._caller else 1)

    def _gives_a_task(self, step: Subworkflow) -> bool:
        """Whether the step replaces its workflow's own task."""
        if step.ref.is_delegate:
            return not step.spec.inputs.fields
        return step.arguments is None or not isinstance(self._spec.flow, Graph)

    def given_to(self, step: Step) -> Bound:
        """What a step without `with` or `prompt` is run for."""
        if step.for_each:
            item = types.item_type(step.for_each.expr.type) or types.UNKNOWN
            return self.tokens(e.Item(item), step)
        if step.ref.is_delegate:
            return self.tokens(e.REQUEST, step)
        if isinstance(self._spec.flow, Graph):
            return self.tokens(step.previous)
        return self.task() + self._all_values() + defaults.HISTORY_TOKENS

    def tokens(self, expr: Expr, step: Step | None = None) -> Bound:
        """`step` is the one whose `item` or `request` it may read."""

        def of(inner: Expr) -> Bound:
            return self.tokens(inner, step)

        match expr:
            case e.Const(value):
                return Bound(len(str(value).encode(errors="replace")))
            case e.StepError():
                cause = f"`{spell(expr)}` may be any length"
                return Bound.unlimited(f"{cause}: set `contextBudget.maxInputTokens`")
            case e.Task():
                return self.task()
            case e.StepValue(ref):
                return self.value(ref)
            case e.Previous(at, _, is_join) if isinstance(self._spec.flow, Graph):
                sources = self._spec.flow.topology.sources[at]
                each = (self.value(s) + len(s.name.encode()) for s in sources)
                return (total if is_join else largest)(each)
            case e.Previous() | e.Result():
                return self._all_values()
            case e.Item() if step and step.for_each:
                return self._declared(expr).at_most(of(step.for_each.expr))
            case e.Item():
                agents = (s for s in self._spec.steps.values() if isinstance(s, Agent))
                return largest(reply_tokens(a) for a in agents if a.delegates)
            case e.Attribute(owner) | e.Index(owner) | e.EndItem(owner):
                passed = self._passed_in(expr)
                within = passed[0].tokens(*passed[1:]) if passed else of(owner)
                return self._declared(expr).at_most(within)
            case e.Default(one, other) | e.Conditional(one, _, other):
                return of(one).at_least(of(other))
            case e.For(variable, items, body) | e.Comprehension(variable, items, body):
                return self._repeated(variable, items, body, step)
            case e.Join(items, separator):
                return of(items) + self.items(items).at_most(of(items)) * of(separator)
            case e.Filtered(used, value, (_, new, *_)) if used.name == "replace":
                return (of(value) + 1) * (of(new) + 1)
            case e.Text(parts):
                return total(map(of, parts))
            case e.ObjectLiteral(keys, values):
                around = len("".join(keys).encode()) + _PUNCTUATION * len(keys)
                return total(map(of, values)) + around
        if expr.operands and not types.is_numeric(expr.type):
            return total(of(operand) + _PUNCTUATION for operand in expr.operands)
        return self._declared(expr)

    def _repeated(
        self, variable: e.LoopVariable, items: Expr, body: Expr, step: Step | None
    ) -> Bound:
        """Over all its passes, each read of the variable gives no more than the list."""
        whole = self.tokens(items, step)
        reads = list[Expr]()

        def without(expr: Expr) -> Expr:
            if expr == variable:
                reads.append(expr)
                return e.Const("", STRING)
            return expr.map_operands(without)

        count = self.items(items).at_most(whole)
        fixed = self.tokens(without(body), step) + _PUNCTUATION
        has_loops = any(isinstance(p, e.For | e.Comprehension) for p in body.walk())
        if has_loops:
            return count * self.tokens(body, step)
        return (count * fixed + whole * len(reads)).at_most(
            count * self.tokens(body, step)
        )

    def _declared(self, expr: Expr) -> Bound:
        return type_tokens(expr.type, f"`{spell(expr)}`")

    def _all_values(self) -> Bound:
        steps = [(n, s) for n, s in self._spec.steps.items() if not s.ref.ends]
        return total(self.value(s.ref) + len(name.encode()) for name, s in steps)

    def _passed_in(self, expr: Expr) -> tuple[Sizes, Expr, Step] | None:
        """For an input of a sub-workflow, what its step gives for it."""
        match expr, self._caller:
            case e.Attribute(e.Inputs(), name), (sizes, step):
                given: Mapping[str, Expr] = step.arguments or {}
                return (sizes, given[name], step) if name in given else None
        return None

    def _step(self, ref: StepRef) -> Step:
        return self._spec.steps[ref.name]

    def _once(self, what: str, ref: StepRef, work: Callable[[], Bound]) -> Bound:
        if (what, ref) not in self._known:
            cause = f"{ref.name} may grow in each pass of its loop"
            self._known[what, ref] = Bound.unlimited(f"{cause}: set `maxItems`")
            self._known[what, ref] = work()
        return self._known[what, ref]
