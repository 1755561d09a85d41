"""Writes typed expressions as Python."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from flowc.codegen.access import CHOICES, Access, ternary
from flowc.codegen.code import (
    Code,
    Precedence,
    as_field,
    call,
    dict_of,
    list_of,
    literal,
    string,
)
from flowc.ir import types
from flowc.ir.expressions import Expr, negation
from flowc.ir.scalars import INTEGER, STRING, Scalar
from flowc.ir.types import Enum, ListOf, Record, Union, item_type

_ARITHMETIC = dict.fromkeys("+-", Precedence.SUM) | dict.fromkeys(
    ["*", "/", "//", "%"], Precedence.PRODUCT
)
_METHODS = {"lower": "lower", "upper": "upper", "trim": "strip"}
_MOST_TERMS = 12
"""Python nests a long sum too deeply to compile it."""
_PICKS = {">": "max", ">=": "max", "<": "min", "<=": "min"}


class Expressions(Access):
    def value(self, expr: Expr) -> Code:
        op, args, write = expr.op, expr.args, self.value
        match op:
            case "const":
                return literal(expr.value)
            case (
                "task" | "inputs" | "item" | "result" | "local" | "position" | "visits"
            ):
                return self._frame.fixed(expr)
            case "step" | "previous":
                code, is_present = self._frame.read(expr)
                return code if is_present else call("defined", code)
            case "field" | "index" | "first" | "last":
                return self._reach(expr, self._owner(args[0]))
            case "==" | "!=" | "<" | "<=" | ">" | ">=":
                return self._comparison(expr)
            case "in":
                return self._membership(expr, "in")
            case "not" if args[0].op == "in":
                return self._membership(args[0], "not in")
            case "not" if args[0].op == "not":
                return call("bool", write(args[0].args[0]))
            case "not":
                tested = write(args[0])
                if (
                    args[0].op == "defined"
                    and tested.precedence == Precedence.COMPARISON
                    and tested.source.endswith(" is not None")
                ):
                    return Code(
                        tested.source.removesuffix("not None") + "None",
                        tested.precedence,
                    )
                return Code(f"not {tested.at(Precedence.ATOM)}", Precedence.NOT)
            case "and" | "or":
                return self._logical(expr)
            case "if":
                return self._conditional(*args)
            case "defined":
                return self._defined(args[0])
            case "default":
                return self._default(*args)
            case "neg":
                return Code(f"-{write(args[0]).at(Precedence.POWER)}", Precedence.SIGN)
            case "**":
                return Code(
                    f"{write(args[0]).at()} ** {args[1].value}", Precedence.POWER
                )
            case "+" if isinstance(expr.type, ListOf):
                return self._typed_list(
                    expr, Code(f"[{', '.join(self._spread(expr))}]")
                )
            case "+" | "-" | "*" | "/" | "//" | "%":
                precedence = _ARITHMETIC[op]
                return Code(
                    f"{write(args[0]).at(precedence)} {op} {write(args[1]).at(precedence + 1)}",
                    precedence,
                )
            case "list":
                return self._typed_list(expr, list_of(map(write, args)))
            case "object":
                assert isinstance(expr.type, Record)
                return self._classes.instance(
                    expr.type, dict(zip(expr.value, map(write, args)))
                )
            case "text":
                return self._text(args)
            case "for":
                return self._for(expr)
        return self._filter(expr)

    def text(self, expr: Expr) -> Code:
        code = self.value(expr)
        return code if types.base(expr.type) == STRING else call("text", code)

    def data(self, expr: Expr) -> Code:
        """For a value that is passed on as JSON data, and so needs no class."""
        if expr.op == "object":
            return dict_of(dict(zip(expr.value, map(self.data, expr.args))))
        return (
            list_of(map(self.data, expr.args))
            if expr.op == "list"
            else self.value(expr)
        )

    def items(self, expr: Expr) -> Code:
        """For a loop. Of several kinds of list, mypy would see only a common base."""
        code, item = self.value(expr), item_type(expr.type)
        if isinstance(expr.type, Union) and item:
            return self._cast(replace(expr, type=ListOf(item)), code)
        return code

    def _typed_list(self, expr: Expr, code: Code) -> Code:
        """mypy would widen the items of a mixed list to `object`, and an enum's to `str`."""
        assert isinstance(expr.type, ListOf)
        item = expr.type.item
        return (
            code
            if isinstance(item, Scalar | Record) or item is types.NOTHING
            else self._cast(expr, code)
        )

    def _spread(self, expr: Expr) -> list[str]:
        if expr.op == "+":
            return [item for arg in expr.args for item in self._spread(arg)]
        if expr.op == "list":
            return [self.value(arg).item for arg in expr.args]
        return [f"*{self.value(expr).at()}"]

    def _is_plain(self, expr: Expr) -> bool:
        """Whether Python's `==` means for it what a spec's does, and mypy follows that."""
        return isinstance(expr.type, Scalar | Enum) and expr.op not in (
            *CHOICES,
            "not",
        )

    def _comparison(self, expr: Expr) -> Code:
        left, right = expr.args
        narrowing, codes = self._frame.narrowing, [self.value(arg) for arg in expr.args]
        if right.op == "const":
            overlaps = narrowing.may_be(left, [right.value])
        else:
            overlaps = not any(map(narrowing.is_narrowed, expr.args))
        if expr.op not in ("==", "!=") or (
            overlaps and all(map(self._is_plain, expr.args))
        ):
            return Code(
                f" {expr.op} ".join(code.at(Precedence.SUM) for code in codes),
                Precedence.COMPARISON,
            )
        same = call("same", *codes)
        return same if expr.op == "==" else Code(f"not {same.source}", Precedence.NOT)

    def _membership(self, expr: Expr, word: str) -> Code:
        needle, haystack = expr.args
        narrowing, looked_for, looked_in = (
            self._frame.narrowing,
            self.value(needle),
            self.data(haystack),
        )
        options = haystack.args if haystack.op == "list" else ()
        if options and all(option.op == "const" for option in options):
            overlaps = narrowing.may_be(needle, [option.value for option in options])
        else:
            overlaps = not any(map(narrowing.is_narrowed, (needle, *options)))
        if not overlaps or not self._is_plain(needle):
            looked_for = call("plain", looked_for)
            if not isinstance(types.base(needle.type), Scalar):
                looked_in = call("plain", looked_in)
        return Code(
            f"{looked_for.at(Precedence.SUM)} {word} {looked_in.at(Precedence.SUM)}",
            Precedence.COMPARISON,
        )

    def _logical(self, expr: Expr) -> Code:
        precedence = Precedence.AND if expr.op == "and" else Precedence.OR
        before, operands = self._frame.narrowing, []
        for arg in expr.args:
            code = self.value(arg)
            operands.append(
                code.source
                if code.precedence == precedence
                else code.at(Precedence.NOT)
            )
            self._frame.learn(arg, expr.op == "and")
        self._frame.narrowing = before
        return Code(f" {expr.op} ".join(operands), precedence)

    def _conditional(self, then: Expr, condition: Expr, otherwise: Expr) -> Code:
        if condition.op in _PICKS and {then, otherwise} == set(condition.args):
            picks = _PICKS[
                condition.op if then == condition.args[0] else negation(condition).op
            ]
            return call(picks, self.value(then), self.value(otherwise))
        with self.given(condition, True):
            first = self.value(then)
        with self.given(condition, False):
            second = self.value(otherwise)
        return (
            first if first == second else ternary(first, self.value(condition), second)
        )

    def _text(self, parts: tuple[Expr, ...]) -> Code:
        if len(parts) == 1:
            return self.text(parts[0])
        pieces: list[tuple[bool, str | Code]] = []
        for part in parts:
            if part.op == "const":
                pieces.append((True, part.value))
                continue
            code = self.text(part)
            field = as_field(
                self.value(part) if types.base(part.type) == INTEGER else code
            )
            pieces.append(
                (True, field) if field and part.op != "for" else (False, code)
            )
        terms: list[Code] = []
        for inline, group in groupby(pieces, lambda piece: piece[0]):
            run = [piece for _, piece in group]
            terms += (
                [string(run)]
                if inline
                else [code for code in run if isinstance(code, Code)]
            )
        if len(terms) > _MOST_TERMS:
            return call('"".join', list_of(terms))
        return (
            Code(" + ".join(t.at(Precedence.SUM) for t in terms), Precedence.LINES)
            if terms[1:]
            else terms[0]
        )

    def _for(self, expr: Expr) -> Code:
        items, body = expr.args
        names = [self._frame.fixed(Expr("local", STRING, value=expr.value)).source]
        source = self.items(items)
        position = Expr("position", INTEGER, value=expr.value)
        if position in body.walk():
            names.insert(0, self._frame.fixed(position).source)
            source = call("enumerate", source)
        return Code(
            f'"".join({self.text(body).at(Precedence.OR)} for {", ".join(names)} in {source.at(Precedence.OR)})'
        )

    def _filter(self, expr: Expr) -> Code:
        value = expr.args[0]
        code = self.value(value)
        if expr.op == "join":
            if not (
                isinstance(value.type, ListOf) and types.base(value.type.item) == STRING
            ):
                code = call("map", Code("text"), code)
            return call(f"{self.text(expr.args[1]).at()}.join", code)
        if expr.op in _METHODS:
            return Code(f"{code.at()}.{_METHODS[expr.op]}()")
        return call({"length": "len", "tojson": "to_json"}[expr.op], code)
