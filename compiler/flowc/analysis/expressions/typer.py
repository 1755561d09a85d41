"""Turns Jinja's tree into a typed one, reporting each mistake where it stands."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from jinja2 import nodes

from flowc.analysis.expressions import operators
from flowc.analysis.expressions.filters import (
    apply_filter,
    length_of,
    named,
    usage,
)
from flowc.analysis.expressions.list_filters import sliced, without_nulls
from flowc.analysis.expressions.lookup import Lookup
from flowc.analysis.expressions.operators import Mismatch
from flowc.analysis.expressions.scope import Scope
from flowc.diagnostics import Problems, suggest
from flowc.ir import types
from flowc.ir.expressions import (
    INVALID,
    Arithmetic,
    Compare,
    Comparison,
    Const,
    EndItem,
    Expr,
    For,
    Index,
    IsVariant,
    Operator,
    OrNull,
)
from flowc.ir.filters import FILTERS
from flowc.ir.operations import const, negation, text
from flowc.ir.scalars import BOOLEAN, NUMBER
from flowc.syntax.jinja_parser import Parsed

MAX_SIZE = 10_000
_COMPARISONS: dict[str, Comparison] = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "lteq": "<=",
    "gt": ">",
    "gteq": ">=",
}


class Typer:
    def __init__(
        self,
        parsed: Parsed,
        scope: Scope,
        problems: Problems,
        defined: frozenset[Expr] = frozenset(),
    ) -> None:
        self._parsed = parsed
        self._problems = problems
        self._lookup = Lookup(parsed, scope, problems, defined)

    def template(self, tree: nodes.Node, passes_null: bool = False) -> Expr:
        """One `{{ expression }}` alone keeps its type."""
        assert isinstance(tree, nodes.Template)
        match tree.body:
            case [nodes.Output(nodes=[only])] if not isinstance(
                only, nodes.TemplateData
            ):
                if not passes_null:
                    return self.expression(only)
                return self._or_null(only)
        return self._text(tree.body)

    def condition(self, node: nodes.Node) -> Expr:
        """A `when`. Text or a number there is nearly always a comparison left out."""
        if isinstance(node, nodes.Not):
            return self._apply(node, negation, self.condition(node.node))
        if isinstance(node, nodes.And | nodes.Or):
            return self._logical(node, self.condition)
        found = self.expression(node)
        if types.is_list(found.type):
            return Compare(">", length_of(found), const(0))
        if found.type in (BOOLEAN, types.UNKNOWN):
            return found
        message = (
            f"a condition must be a boolean, and this is {types.describe(found.type)}"
        )
        return self._fail(
            node, "type-mismatch", message, "Compare it with something, as in `== …`."
        )

    def expression(self, node: nodes.Node, guarded: bool = False) -> Expr:
        """`guarded` is for a value that may be undefined here."""
        found = self._bounded(node, self._expression(node, guarded))
        if not guarded and isinstance(node, nodes.Getattr | nodes.Getitem):
            self._lookup.check_not_null(found, self._parsed.span(node))
        return self._lookup.narrowed(found)

    def _or_null(self, node: nodes.Node) -> Expr:
        if not isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem):
            return self.expression(node)
        found = self._bounded(node, self._expression(node, guarded=False))
        if self._lookup.passes_null(found):
            return OrNull(found, types.nullable(found.type))
        return self._lookup.narrowed(found)

    def _bounded(self, node: nodes.Node, found: Expr) -> Expr:
        match found:
            case (
                Index(written="")
                | EndItem(written="")
                | Arithmetic("/" | "//" | "%", written="")
            ):
                found = replace(found, written=self._parsed.written(node))
        if found.size <= MAX_SIZE:
            return found
        message = f"this would compile to more than {MAX_SIZE:,} operations"
        return self._fail(
            node, "too-large", message, "Split it, or move it to a function step."
        )

    def _expression(self, node: nodes.Node, guarded: bool) -> Expr:
        typed = self.expression
        match node:
            case nodes.TemplateData():
                return const(node.data)
            case nodes.Const(value=float(number)) if number != math.inf:
                return Const(number, NUMBER, self._parsed.token(node).replace("_", ""))
            case nodes.Const() if node.value is not None and node.value != math.inf:
                return const(node.value)
            case nodes.List() | nodes.Tuple():
                return operators.list_of(tuple(map(typed, node.items)))
            case nodes.Name():
                return self._lookup.name(node, guarded)
            case nodes.Getattr():
                return self._lookup.field(node, node.attr, guarded, typed)
            case nodes.Getitem(arg=nodes.Const(value=str(name))):
                return self._lookup.field(node, name, guarded, typed)
            case nodes.Getitem(arg=nodes.Slice() as bounds):
                return self._slice(node, bounds)
            case nodes.Dict():
                return self._object(node)
            case nodes.Getitem():
                operands = (typed(node.node, guarded), typed(node.arg))
                return self._apply(
                    node, operators.index, *operands, at=(node.node, node.arg)
                )
            case nodes.And() | nodes.Or():
                return self._logical(node, typed)
            case nodes.Not():
                return self._apply(node, negation, typed(node.node))
            case nodes.Neg() | nodes.Pos():
                negative = isinstance(node, nodes.Neg)
                return self._apply(
                    node, lambda v: operators.signed(negative, v), typed(node.node)
                )
            case nodes.BinExpr(operator=op, left=left, right=right):
                rule = lambda a, b: operators.arithmetic(cast(Operator, op), a, b)
                return self._apply(
                    node, rule, typed(left), typed(right), at=(left, right)
                )
            case nodes.Concat():
                return text(list(map(typed, node.nodes)))
            case nodes.Compare():
                return self._compare(node)
            case nodes.CondExpr():
                other = node.expr2
                return self._branch(
                    node.test,
                    lambda: typed(node.expr1),
                    lambda: typed(other) if other else const(""),
                )
            case nodes.Test(name="defined" | "undefined", args=[], kwargs=[]):
                value = typed(node.node, guarded=True)
                test = self._apply(node, operators.is_defined, value)
                return (
                    test
                    if node.name == "defined"
                    else self._apply(node, negation, test)
                )
            case nodes.Test(name=name, args=[], kwargs=[]) if not name[0].islower():
                value = typed(node.node)
                variant = self._lookup.variant(value, name, self._parsed.span(node))
                if variant and variant not in types.members(value.type):
                    return const(False)
                return IsVariant(value, variant) if variant else INVALID
            case nodes.Filter(node=nodes.Expr()):
                return self._filter(node, guarded)
        return self._unsupported(node)

    def _text(self, body: list[nodes.Node]) -> Expr:
        parts: list[Expr] = []
        for node in body:
            match node:
                case nodes.Output():
                    parts += map(self.expression, node.nodes)
                case nodes.If():
                    parts.append(self._if([node, *node.elif_], node.else_))
                case nodes.For(target=nodes.Name(name=name), recursive=False) if (
                    name != "loop"
                ):
                    parts.append(self._bounded(node, self._for(node, name)))
                case _:
                    parts.append(self._unsupported(node))
        return text(parts)

    def _if(self, arms: list[nodes.If], otherwise: list[nodes.Node]) -> Expr:
        if not arms:
            return self._text(otherwise)
        first, *rest = arms
        return self._branch(
            first.test,
            lambda: self._text(first.body),
            lambda: self._if(rest, otherwise),
        )

    def _for(self, node: nodes.For, name: str) -> Expr:
        items = self.expression(node.iter)
        if (item := types.item_type(items.type)) is None:
            message = f"`for` needs a list, and this is {types.describe(items.type)}"
            items = self._fail(node.iter, "type-mismatch", message, "Loop over a list.")
            item = types.UNKNOWN
        if node.test:
            self._fail(
                node.test,
                "unsupported",
                "`for` takes no condition",
                "Put an `{% if %}` inside the loop.",
            )
        with self._lookup.loop(name, item, items) as variable:
            loop = For(variable, items, self._text(node.body))
        if item is types.NOTHING:
            return self._text(node.else_)
        return (
            operators.conditional(loop, without_nulls(items), self._text(node.else_))
            if node.else_
            else loop
        )

    def _branch(
        self, test: nodes.Node, then: Callable[[], Expr], otherwise: Callable[[], Expr]
    ) -> Expr:
        condition = self.expression(test)
        with self._lookup.assuming(condition, True):
            first = then()
        with self._lookup.assuming(condition, False):
            second = otherwise()
        return operators.conditional(first, condition, second)

    def _logical(
        self, node: nodes.And | nodes.Or, typed: Callable[[nodes.Node], Expr]
    ) -> Expr:
        left = typed(node.left)
        is_and = isinstance(node, nodes.And)
        with self._lookup.assuming(left, is_and):
            right = typed(node.right)
        return operators.logical("and" if is_and else "or", left, right)

    def _compare(self, node: nodes.Compare) -> Expr:
        result: Expr = const(True)
        left_node = node.expr
        left = self.expression(left_node)
        for operand in node.ops:

            def rule(a: Expr, b: Expr, op: str = operand.op) -> Expr:
                if op in _COMPARISONS:
                    return operators.compare(_COMPARISONS[op], a, b)
                return (
                    operators.contains(a, b)
                    if op == "in"
                    else negation(operators.contains(a, b))
                )

            right = self.expression(operand.expr)
            test = self._apply(node, rule, left, right, at=(left_node, operand.expr))
            result = operators.logical("and", result, test)
            left = right
            left_node = operand.expr
        return result

    def _filter(self, node: nodes.Filter, guarded: bool) -> Expr:
        assert node.node is not None
        name = node.name
        if chained := _one_default(node):
            return self._filter(chained, guarded)
        passes_on = guarded and name in ("first", "last", "min", "max")
        value = self.expression(
            node.node, name == "default" or name not in FILTERS or passes_on
        )
        is_fallback = name == "default" and len(node.args) == 1 and not node.kwargs
        missing = operators.is_defined(value) if is_fallback else const(False)
        with self._lookup.assuming(missing, False):
            args = list(map(self.expression, node.args))
        kwargs = [(str(pair.key), self.expression(pair.value)) for pair in node.kwargs]
        if name not in FILTERS:
            hint = (
                "Use `length`."
                if name in ("count", "len", "size")
                else suggest(name, FILTERS)
            )
            self._problems.error(
                self._parsed.word(node),
                "unknown-filter",
                f"there is no filter named `{name}`",
                hint,
            )
            return INVALID
        filter_ = FILTERS[name]
        given = named(filter_, args, kwargs)
        if given is None or node.dyn_args or node.dyn_kwargs:
            message = f"`{name}` cannot take these arguments"
            return self._fail(node, "unsupported", message, usage(filter_))
        rule = lambda *_: apply_filter(filter_, value, **given)
        return self._apply(node, rule, value, *given.values())

    def _object(self, node: nodes.Dict) -> Expr:
        entries: dict[str, Expr] = {}
        for pair in node.items:
            key = pair.key
            value = self.expression(pair.value)
            if not (isinstance(key, nodes.Const) and isinstance(key.value, str)):
                message, hint = "a key must be text in quotes", 'Write `{"name": …}`.'
                return self._fail(key, "unsupported", message, hint)
            if key.value in entries:
                message = f"`{key.value}` is given twice"
                return self._fail(key, "duplicate-key", message, "Remove one.")
            entries[key.value] = value
        return self._apply(
            node, lambda *_: self._lookup.object(entries), *entries.values()
        )

    def _slice(self, node: nodes.Getitem, bounds: nodes.Slice) -> Expr:
        value = self.expression(node.node)
        written = (bounds.start, bounds.stop, bounds.step)
        typed = [self.expression(bound) if bound else None for bound in written]
        rule = lambda *_: sliced(value, *typed)
        return self._apply(node, rule, value, *filter(None, typed))

    def _apply(
        self,
        node: nodes.Node,
        rule: Callable[..., Expr],
        *operands: Expr,
        at: tuple[nodes.Node, ...] = (),
    ) -> Expr:
        if any(operand.type is types.UNKNOWN for operand in operands):
            # What it guards stays guarded, so that no other mistake follows from it.
            guards = rule is negation or isinstance(node, nodes.Test)
            return rule(*operands) if guards and operands[0] is not INVALID else INVALID
        try:
            return rule(*operands)
        except Mismatch as mismatch:
            place = (
                at[mismatch.operand] if at and mismatch.operand is not None else node
            )
            return self._fail(place, mismatch.code, mismatch.message, mismatch.hint)

    def _unsupported(self, node: nodes.Node) -> Expr:
        what, hint = {
            nodes.Call: (
                "calls",
                "Use a filter, such as `| upper`, or a function step.",
            ),
            nodes.Const: (
                "this value",
                "To test for a missing value, use `is defined`.",
            ),
            nodes.Test: (
                "this test",
                "The tests are `is defined`, and `is` with the name of a variant.",
            ),
            nodes.Slice: ("a slice here", "Write it like `items[1:3]`."),
            nodes.For: ("this kind of loop", "Write `{% for name in list %}`."),
        }.get(type(node), ("this tag", "The tags are `if`, `for` and `raw`."))
        return self._fail(node, "unsupported", f"templates cannot hold {what}", hint)

    def _fail(self, node: nodes.Node, code: str, message: str, hint: str) -> Expr:
        self._problems.error(self._parsed.span(node), code, message, hint)
        return INVALID


def _one_default(node: nodes.Filter) -> nodes.Filter | None:
    """`a | default(b) | default(c)` as `a | default(b | default(c))`."""

    def default(value: nodes.Node | None, fallback: nodes.Node) -> nodes.Filter:
        fields: tuple[object, ...] = (value, "default", [fallback], [], None, None)
        return nodes.Filter(*fields, lineno=node.lineno)

    inner = node.node
    if not isinstance(inner, nodes.Filter) or not all(
        one.name == "default"
        and len(one.args) == 1
        and not (one.kwargs or one.dyn_args or one.dyn_kwargs)
        for one in (node, inner)
    ):
        return None
    return default(inner.node, default(inner.args[0], node.args[0]))
