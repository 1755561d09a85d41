"""The taint of a workflow's values so far, and of any expression over them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Literal, assert_never

from flowc.analysis.untrusted.taint import CLEAN, Taint, joined
from flowc.ir import expressions as e
from flowc.ir import types
from flowc.ir.expressions import Expr
from flowc.ir.graph import Graph
from flowc.ir.printing import spell
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef

Slot = Literal[
    "task", "inputs", "vars", "result", "item", "seen", "value", "error", "history"
]
"""The last five are kept for each step."""


class Values:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._taints: dict[Hashable, Taint] = {}
        self.has_grown = True

    def get(self, slot: Slot, step: StepRef | None = None) -> Taint:
        return self._taints.get((slot, step), CLEAN)

    def add(self, taint: Taint, slot: Slot, step: StepRef | None = None) -> None:
        before = self.get(slot, step)
        if (after := before | taint) is not before:
            self._taints[slot, step], self.has_grown = after, True

    def of(
        self,
        expr: Expr,
        step: StepRef | None = None,
        variables: Mapping[Expr, Taint] = {},
    ) -> Taint:
        """`step` is the one whose `item` or `request` it may read."""
        return self._of(expr, step, variables).as_type(expr.type)

    def _of(
        self, expr: Expr, step: StepRef | None, variables: Mapping[Expr, Taint]
    ) -> Taint:
        def of(inner: Expr) -> Taint:
            return self.of(inner, step, variables)

        match expr:
            case e.Task():
                return self.get("task")
            case e.Inputs():
                return self.get("inputs")
            case e.Vars():
                return self.get("vars")
            case e.Item():
                return self.get("item", step)
            case e.Result():
                return self.get("result")
            case e.StepValue(ref):
                return self.get("value", ref)
            case e.StepError(ref):
                return self.get("error", ref).through(spell(expr))
            case e.Previous(at, _, is_join):
                return self._previous(at, is_join)
            case e.LoopVariable():
                return variables.get(expr, CLEAN)
            case e.Attribute(owner, name):
                is_source = isinstance(owner, e.Inputs)
                found = of(owner).field(name)
                return found if is_source else found.through(spell(expr))
            case e.Index(owner):
                found = of(owner)
                return found if types.is_list(owner.type) else found.flat()
            case (
                e.EndItem(inner)
                | e.Slice(inner)
                | e.Arranged(_, inner)
                | e.Narrowed(inner)
                | e.OrNull(inner)
            ):
                return of(inner)
            # A condition can be swayed, as an enum can, but passes no words on.
            case e.Conditional(one, _, other) | e.Default(one, other):
                return of(one) | of(other)
            case e.For(variable, items, body) | e.Comprehension(variable, items, body):
                return self.of(body, step, {**variables, variable: of(items)})
            case e.ObjectLiteral(keys, values):
                return Taint.of_fields(zip(keys, map(of, values)))
            case e.ListLiteral() | e.ListConcat() | e.Logical():
                return joined(map(of, expr.operands))
            case e.Filtered(_, value, ()) if types.is_list(expr.type):
                return of(value)
            case e.Text() | e.Join() | e.Filtered():
                return joined(of(operand).flat() for operand in expr.operands)
            case (
                e.Const()
                | e.Invalid()
                | e.ItemIndex()
                | e.Visits()
                | e.LoopIndex()
                | e.Compare()
                | e.In()
                | e.Arithmetic()
                | e.Minus()
                | e.Not()
                | e.IsDefined()
                | e.IsVariant()
            ):
                return CLEAN
            case _:
                assert_never(expr)

    def _previous(self, at: StepRef, is_join: bool) -> Taint:
        flow = self._spec.flow
        sources = flow.topology.sources[at] if isinstance(flow, Graph) else []
        each = [
            (s.name, self.get("task") if s.is_start else self.get("value", s))
            for s in sources
        ]
        return Taint.of_fields(each) if is_join else joined(t for _, t in each)
