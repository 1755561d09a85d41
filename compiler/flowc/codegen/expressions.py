"""Writes typed expressions as Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import assert_never, cast

from flowc.codegen.access import AccessWriter, Choosing
from flowc.codegen.code import (
    Code,
    Precedence,
    as_field,
    call,
    comparison,
    dict_of,
    list_of,
    literal,
    not_,
    string,
    ternary,
)
from flowc.codegen.definedness import is_redundant
from flowc.ir import types
from flowc.ir.expressions import (
    Access,
    Arithmetic,
    Arranged,
    Attribute,
    Compare,
    Comprehension,
    Conditional,
    Const,
    Default,
    EndItem,
    Expr,
    Filtered,
    For,
    In,
    Index,
    Invalid,
    IsDefined,
    IsVariant,
    Join,
    ListConcat,
    ListLiteral,
    Logical,
    LoopIndex,
    Minus,
    Name,
    Narrowed,
    Not,
    ObjectLiteral,
    OrNull,
    Slice,
    Text,
)
from flowc.ir.filters import SUM, WITHOUT_NULLS
from flowc.ir.imports import Import
from flowc.ir.operations import OPPOSITE, const, constants_tested
from flowc.ir.scalars import DATE, DATETIME, DECIMAL, INTEGER, STRING, Scalar
from flowc.ir.types import Enum, ListOf, Nothing, Record, Type, Union
from flowc.ir.variants import unnarrowed

_MOST_TERMS = 12
"""Python nests a long sum too deeply to compile it."""
_PICKS = {">": "max", ">=": "max", "<": "min", "<=": "min"}


class ExpressionWriter(AccessWriter):
    def value(self, expr: Expr) -> Code:
        match expr:
            case Const(value, Scalar(kind)) if kind.parse:
                return self._classes.scalar(value, kind)
            case Const(value):
                return literal(value)
            case Narrowed():
                return self._narrowed(expr)
            case IsVariant():
                return self._is_variant(expr)
            case _ if isinstance(expr, Name):
                code = self._name(expr)
                is_unsure = self._may_be_none(expr)
                return self._library.call("defined", code) if is_unsure else code
            case Attribute() | Index() | EndItem():
                return self._reach(expr)
            case OrNull(value):
                if isinstance(value, Name):
                    return self._name(value)
                assert isinstance(value, Access)
                return self._or_null(value)
            case Compare():
                return self._comparison(expr)
            case In():
                return self._membership(expr, "in")
            case Not(operand):
                return self._not(operand)
            case Logical():
                return self._logical(expr)
            case Conditional():
                return self._conditional(expr)
            case IsDefined(value):
                return self._is_defined(value)
            case Default(value, fallback):
                return self._default(value, fallback)
            case Minus(operand):
                code = self.value(operand)
                return Code(f"-{code.at(Precedence.POWER)}", Precedence.SIGN)
            case Arithmetic():
                return self._arithmetic(expr)
            case ListConcat():
                items = ", ".join(self._spread(expr))
                return self._typed_list(expr.type, Code(f"[{items}]"))
            case ListLiteral():
                return self._typed_list(expr.type, list_of(map(self.value, expr.items)))
            case ObjectLiteral(keys, values):
                fields = dict(zip(keys, map(self.value, values)))
                return self._classes.instance(expr.type, fields)
            case Text(parts):
                return self._text(parts)
            case For():
                return self._for(expr)
            case Join():
                return self._join(expr)
            case Filtered():
                return self._filtered(expr)
            case Slice():
                return self._slice(expr)
            case Comprehension():
                return self._typed_list(expr.type, Code(f"[{self._loop(expr)}]"))
            case Arranged(how, source, by, reverse):
                keywords = self._keyed(by, source.type)
                keywords |= {"reverse": literal(True)} if reverse else {}
                function = "sorted" if how == "sort" else "unique"
                return self._library.call(
                    function, self.items(source), keywords=keywords
                )
            case Invalid():
                raise AssertionError("a spec with errors has no IR")
            case _:
                assert_never(expr)

    def text(self, expr: Expr) -> Code:
        return self._as_text(expr.type, self.value(expr))

    def data(self, expr: Expr) -> Code:
        """For a value that is passed on as JSON data, and so needs no class."""
        match expr:
            case ObjectLiteral(keys, values):
                return dict_of(dict(zip(keys, map(self.data, values))))
            case ListLiteral(items):
                return list_of(map(self.data, items))
        return self.value(expr)

    def items(self, expr: Expr) -> Code:
        """For a loop. Of several kinds of list, mypy would see only a common base."""
        code = self.value(expr)
        item = types.held_type(expr.type)
        if isinstance(expr.type, Union) and item:
            return self._cast(ListOf(item), code)
        return code

    def _as_text(self, type_: Type, code: Code) -> Code:
        return code if types.base(type_) == STRING else self._library.call("text", code)

    def _not(self, operand: Expr) -> Code:
        match operand:
            case In():
                return self._membership(operand, "not in")
            case Not(inner):
                return call("bool", self.value(inner))
            case IsDefined(value):
                return self._is_defined(value, negated=True)
        return not_(self.value(operand))

    def _arithmetic(self, expr: Arithmetic) -> Code:
        left, right = self.value(expr.left), self.value(expr.right)
        if expr.op == "**":
            return Code(f"{left.at()} ** {right.source}", Precedence.POWER)
        is_division = expr.op in ("/", "//", "%")
        if is_division and not (self._is_safe or isinstance(expr.right, Const)):
            right = self._checked("non_zero", expr, right)
        precedence = Precedence.SUM if expr.op in "+-" else Precedence.PRODUCT
        source = f"{left.at(precedence)} {expr.op} {right.at(precedence + 1)}"
        return Code(source, precedence)

    def _typed_list(self, type_: ListOf, code: Code) -> Code:
        """mypy would widen the items of a mixed list to `object`, and an enum's to `str`."""
        is_exact = isinstance(type_.item, Scalar | Record | Nothing)
        return code if is_exact else self._cast(type_, code)

    def _spread(self, expr: Expr) -> list[str]:
        match expr:
            case ListConcat(left, right):
                return [*self._spread(left), *self._spread(right)]
            case ListLiteral(items):
                return [self.value(item).item for item in items]
        return [f"*{self.value(expr).at()}"]

    def _overlaps(self, test: Compare | In, operands: Sequence[Expr]) -> bool:
        """Whether mypy will agree that the two sides can be equal."""
        narrowing = self._frame.narrowing
        if (tested := constants_tested(test)) and tested[2]:
            return narrowing.may_be(tested[0], tested[2])
        return not any(map(narrowing.is_narrowed, operands))

    def _comparison(self, expr: Compare) -> Code:
        match expr:
            case Compare(
                "<=", Filtered(filter_, items), Const(0)
            ) if filter_.name == "length" and isinstance(items.type, ListOf):
                return not_(self.value(items))  # From `when: not items`.
        left, right = self.value(expr.left), self.value(expr.right)
        if expr.left.type == expr.right.type == DATETIME:
            order = self._library.call("compare_times", left, right)
            return comparison(order, expr.op, literal(0))
        if expr.op not in ("==", "!=") or (
            self._overlaps(expr, expr.operands) and all(map(_is_plain, expr.operands))
        ):
            return comparison(left, expr.op, right)
        same = self._library.call("same", left, right)
        return same if expr.op == "==" else not_(same)

    def _membership(self, expr: In, word: str) -> Code:
        needle, haystack = expr.needle, expr.haystack
        looked_for = self.value(needle)
        looked_in = self.data(haystack)
        parts = (*types.parts_of(needle.type), *types.parts_of(haystack.type))
        if any(part in (DECIMAL, DATE, DATETIME) for part in parts):
            # As JSON text, 0.1 would not be 0.10.
            found = self._library.call("among", looked_for, looked_in)
            return found if word == "in" else not_(found)
        options = haystack.items if isinstance(haystack, ListLiteral) else ()
        # Of several kinds of list, mypy may know which one it is.
        is_mixed = not options and isinstance(types.item_type(haystack.type), Union)
        is_plain = _is_plain(needle) and not is_mixed
        if not (is_plain and self._overlaps(expr, (needle, *options))):
            looked_for = self._library.call("plain", looked_for)
            if not isinstance(types.base(needle.type), Scalar):
                looked_in = self._library.call("plain", looked_in)
        return comparison(looked_for, word, looked_in)

    def _logical(self, expr: Logical) -> Code:
        precedence = Precedence.AND if expr.op == "and" else Precedence.OR
        terms = []
        with self._frame.scope():
            for term, *more in _grouped(expr):
                if isinstance(term, IsVariant):
                    code = self._is_variant(term, *cast(list[IsVariant], more))
                else:
                    code = self.value(term)
                is_alike = code.precedence == precedence
                terms.append(code.source if is_alike else code.at(Precedence.NOT))
                for one in (term, *more):
                    self._frame.assume(one, expr.op == "and")
        return Code(f" {expr.op} ".join(terms), precedence)

    def _conditional(self, expr: Conditional) -> Code:
        then, condition, otherwise = expr.then, expr.condition, expr.otherwise
        if is_redundant(expr, self._frame.defined):
            return self.value(then)
        if (
            isinstance(condition, Compare)
            and condition.op in _PICKS
            and then.type != DATETIME
            and {then, otherwise} == {condition.left, condition.right}
        ):
            op = condition.op if then == condition.left else OPPOSITE[condition.op]
            return call(_PICKS[op], self.value(then), self.value(otherwise))
        sides = []
        for side, holds in ((then, True), (otherwise, False)):
            with self._frame.scope():
                self._frame.assume(condition, holds)
                sides.append(self.value(side))
        return ternary(sides[0], self.value(condition), sides[1])

    def _text(self, parts: tuple[Expr, ...]) -> Code:
        if len(parts) == 1:
            return self.text(parts[0])
        terms: list[Code] = []
        for is_inline, group in groupby(map(self._piece, parts), lambda p: p[0]):
            pieces = [piece for _, piece in group]
            if is_inline:
                terms.append(string(pieces))
            else:
                terms += (code for code in pieces if isinstance(code, Code))
        if len(terms) > _MOST_TERMS:
            return call('"".join', list_of(terms))
        if not terms[1:]:
            return terms[0]
        return Code(" + ".join(t.at(Precedence.SUM) for t in terms), Precedence.LINES)

    def _piece(self, part: Expr) -> tuple[bool, str | Code]:
        """Whether a part of a text can stand inside an f-string, and how it is written."""
        if isinstance(part, Const):
            return True, part.value
        value = self.value(part)
        if types.base(part.type) == INTEGER and (inline := as_field(value)):
            return True, inline
        code = self._as_text(part.type, value)
        inline = None if isinstance(part, For) else as_field(code)
        return inline is not None, inline or code

    def _for(self, expr: For) -> Code:
        self._loops[expr.variable] = expr.items
        names = [self._frame.name(expr.variable)]
        source = self.items(expr.items)
        if (index := LoopIndex(expr.variable)) in expr.body.walk():
            names.insert(0, self._frame.name(index))
            source = call("enumerate", source)
        body = self.text(expr.body).at(Precedence.OR)
        loop = f"for {', '.join(names)} in {source.at(Precedence.OR)}"
        if types.has_nulls(expr.items.type):
            loop += f" if {names[-1]} is not None"
        return Code(f'"".join({body} {loop})')

    def _slice(self, expr: Slice) -> Code:
        bounds = [
            self.value(one).item if one else "" for one in (expr.start, expr.stop)
        ]
        bounds += [str(expr.step)] if expr.step else []
        return Code(f"{self.items(expr.owner).at()}[{':'.join(bounds)}]")

    def _loop(self, expr: Comprehension) -> str:
        items = self.items(expr.items).at(Precedence.OR)
        loop = f"for {self._frame.name(expr.variable)} in {items}"
        if expr.condition != const(True):
            loop += f" if {self.value(expr.condition).at(Precedence.OR)}"
        with self._frame.scope():
            self._frame.assume(expr.condition, True)
            return f"{self.value(expr.body).at(Precedence.TERNARY)} {loop}"

    def _join(self, expr: Join) -> Code:
        held = expr.items.type
        items = self.value(expr.items)
        if not (isinstance(held, ListOf) and types.base(held.item) == STRING):
            items = call("map", Code(self._library.name("text")), items)
        return call(f"{self.text(expr.separator).at()}.join", items)

    def _filtered(self, expr: Filtered) -> Code:
        if expr.filter is SUM and isinstance(expr.value, Comprehension):
            terms = self._loop(expr.value)
            terms = f"({terms})" if expr.arguments else terms
            return call("sum", Code(terms), *map(self.value, expr.arguments))
        write = self.items if expr.filter is WITHOUT_NULLS else self.value
        value = write(expr.value)
        arguments = map(self.value, expr.arguments)
        if isinstance(python := expr.filter.python, Import):
            return self._library.call(python.name, value, *arguments)
        return call(f"{value.at()}.{python}", *arguments)


def _grouped(expr: Logical) -> Iterator[list[Expr]]:
    """Its terms, with `x is A or x is B` together, as that is one `isinstance`."""

    def subject(term: Expr) -> object:
        is_test = expr.op == "or" and isinstance(term, IsVariant)
        return unnarrowed(term.operands[0]) if is_test else object()

    return (list(terms) for _, terms in groupby(expr.terms, subject))


def _is_plain(expr: Expr) -> bool:
    """Whether Python's `==` means for it what a spec's does, and mypy follows that."""
    return isinstance(expr.type, Scalar | Enum) and not isinstance(expr, Choosing | Not)
