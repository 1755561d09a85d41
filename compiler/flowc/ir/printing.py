"""Prints an expression as a spec would have it."""

from __future__ import annotations

import json
from typing import assert_never

from flowc.ir.expressions import (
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
    Inputs,
    Invalid,
    IsDefined,
    IsVariant,
    Item,
    ItemIndex,
    Join,
    ListConcat,
    ListLiteral,
    Logical,
    LoopIndex,
    LoopVariable,
    Minus,
    Name,
    Narrowed,
    Not,
    ObjectLiteral,
    OrNull,
    Previous,
    Result,
    Slice,
    StepError,
    StepValue,
    Task,
    Text,
    Vars,
    Visits,
)
from flowc.ir.scalar_text import as_text

_TAKEN = {
    "inputs",
    "task",
    "previous",
    "item",
    "output",
    "steps",
    "visits",
    "loop",
    "row",
}
"""Names that may hide a step."""


def spell(expr: Expr) -> str:
    match expr:
        case Const(value):
            return _json(value)
        case Invalid():
            return "…"
        case Task():
            return "task"
        case Inputs():
            return "inputs"
        case Vars():
            return "vars"
        case ItemIndex():
            return "index"
        case Previous():
            return "previous"
        case Result(name=name) | Item(name=name) | LoopVariable(name):
            return name
        case LoopIndex():
            return "loop.index0"
        case StepValue(step):
            return spell_step(step.name)
        case Visits(step):
            return f"visits{_member(step.name)}"
        case StepError(step):
            return f"errors{_member(step.name)}"
        case Attribute(owner, name):
            return _atom(owner) + _member(name)
        case Index(owner, key):
            return f"{_atom(owner)}[{spell(key)}]"
        case EndItem(owner, end, keys=keys):
            has_arguments = any(map(_has_field, keys))
            return _filter(owner, end) + ("(…)" if has_arguments else "")
        case Slice(owner, start, stop, step):
            bounds = ":".join(spell(one) if one else "" for one in (start, stop))
            return f"{_atom(owner)}[{bounds}{f':{step}' if step else ''}]"
        case Arranged(how, items, keys, reverse):
            has_arguments = reverse or any(map(_has_field, keys))
            return _filter(items, how) + ("(…)" if has_arguments else "")
        case Comprehension(variable, items, body):
            return _filter(items, "selectattr" if body == variable else "map") + "(…)"
        case Default(value, fallback):
            return _filter(value, "default", fallback)
        case Join(items, separator):
            return _filter(items, "join", separator)
        case Filtered(filter_, value, arguments):
            return _filter(value, filter_.name, *arguments)
        case OrNull(value) | Narrowed(value):
            return spell(value)
        case IsVariant(value, variant):
            return f"{_operand(value)} is {variant.name}"
        case IsDefined(value):
            return f"{_operand(value)} is defined"
        case Compare(op, left, right) | Arithmetic(op, left, right):
            return _infix(op, left, right)
        case ListConcat(left, right):
            return _infix("+", left, right)
        case In(needle, haystack):
            return _infix("in", needle, haystack)
        case Logical(word, terms):
            return _infix(word, *terms)
        case Text(parts):
            return _infix("~", *parts) if parts[1:] else f'{_operand(parts[0])} ~ ""'
        case Minus(operand):
            return f"-{_atom(operand)}"
        case Not(operand):
            return f"not {_operand(operand)}"
        case Conditional(then, condition, otherwise):
            return f"{_infix('if', then, condition)} else {_operand(otherwise)}"
        case For(variable, items, body):
            opening = f"{{% for {variable.name} in {spell(items)} %}}"
            return f"{opening}{{{{ {spell(body)} }}}}{{% endfor %}}"
        case ListLiteral(items):
            return f"[{', '.join(map(spell, items))}]"
        case ObjectLiteral(keys, values):
            entries = (f"{_json(k)}: {spell(v)}" for k, v in zip(keys, values))
            return f"{{{', '.join(entries)}}}"
        case _:
            assert_never(expr)


def spell_step(name: str) -> str:
    is_bare = name.isidentifier() and name not in _TAKEN
    return name if is_bare else f"steps[{_json(name)}]"


def _has_field(key: Expr) -> bool:
    return any(isinstance(part, Attribute) for part in key.walk())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=as_text)


def _member(name: str) -> str:
    return f".{name}" if name.isidentifier() else f"[{_json(name)}]"


def _atom(expr: Expr) -> str:
    expr = expr.value if isinstance(expr, Narrowed) else expr
    is_whole = isinstance(expr, Name | Const | Attribute | Index | Slice | ListLiteral)
    return spell(expr) if is_whole else f"({spell(expr)})"


def _operand(expr: Expr) -> str:
    """A filter binds more tightly than any operator."""
    is_filter = isinstance(
        expr, EndItem | Default | Join | Filtered | Arranged | Comprehension
    )
    return spell(expr) if is_filter else _atom(expr)


def _infix(op: str, *operands: Expr) -> str:
    return f" {op} ".join(map(_operand, operands))


def _filter(value: Expr, name: str, *arguments: Expr) -> str:
    listed = f"({', '.join(map(spell, arguments))})" if arguments else ""
    return f"{_operand(value)} | {name}{listed}"
