"""Writes the record that holds a workflow's `vars`, and each step's `set`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from flowc.codegen.code import Code, call, list_of
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.functions import is_long, text_or_call
from flowc.codegen.symbols import Unit
from flowc.ir import types
from flowc.ir.expressions import (
    Attribute,
    Const,
    Expr,
    ListConcat,
    ListLiteral,
    ObjectLiteral,
    Vars,
)
from flowc.ir.operations import record_meant
from flowc.ir.scalars import DECIMAL, STRING, Facets, Scalar
from flowc.ir.steps import Step
from flowc.ir.types import Enum, ListOf, Type


def declaration(unit: Unit, is_read: bool) -> list[str]:
    """The flow's first line, which also hands the variables to the run."""
    spec = unit.spec
    module = unit.module
    frame = Frame(unit)
    if not spec.vars.fields:
        return []
    values = {
        name: _value(expr, spec.vars.fields[name].type, f"first {name}", frame)
        for name, expr in spec.starting_values.items()
    }
    code = call("run.variables", module.classes.instance(spec.vars, values)).source
    module.classes.written[spec.vars].base = module.library.name("Variables")
    return [f"{frame.name(Vars(spec.vars))} = {code}" if is_read else code]


def assignments(step: Step, frame: Frame) -> list[str]:
    """Each value is worked out from the variables as they were before any is set."""
    if not step.assignments:
        return []
    record, classes = frame.unit.spec.vars, frame.unit.module.classes
    holder = Vars(record)
    pairs = []
    order = _readers_first(step.assignments)
    for name in order or step.assignments:
        expr = step.assignments[name]
        words, wanted = f"{step.ref.name} {name}", record.fields[name].type
        code = _value(expr, wanted, words, frame) if expr else Code("None")
        pairs.append((f"{frame.name(holder)}.{classes.attribute(record, name)}", code))
    for name, expr in step.assignments.items():
        target = Attribute(holder, name, types.non_null(record.fields[name].type))
        frame.narrowing = frame.narrowing.set_to(target, _narrowed(target, expr))
    if order is None:
        targets = ", ".join(target for target, _ in pairs)
        return [f"{targets} = {', '.join(code.item for _, code in pairs)}"]
    return [f"{target} = {code.item}" for target, code in pairs]


def has_bounds(type_: Type) -> bool:
    """Whether a value that the checks let through may yet be refused as it is assigned."""
    facets = map(types.facets_of, types.parts_of(type_))
    return any(replace(one, description="") != Facets() for one in facets)


def _readers_first(values: Mapping[str, Expr | None]) -> list[str] | None:
    """An order in which none is read after it is set, if there is one."""
    left = dict(values)
    order = list[str]()

    def is_needed(name: str) -> bool:
        return any(e and _reads(e, name) for key, e in left.items() if key != name)

    while free := [name for name in left if not is_needed(name)]:
        order.append(free[0])
        del left[free[0]]
    return None if left else order


def _reads(expr: Expr, name: str) -> bool:
    if isinstance(expr, Attribute) and isinstance(expr.owner, Vars):
        return expr.name == name
    return isinstance(expr, Vars) or any(_reads(one, name) for one in expr.operands)


def _narrowed(target: Expr, value: Expr | None) -> list[object] | None:
    """Some values that mypy still allows an enum, once it has been assigned this one."""
    if not isinstance(target.type, Enum):
        return None
    return [value.value] if isinstance(value, Const) else []


def _value(expr: Expr, wanted: Type, words: str, frame: Frame) -> Code:
    if expr.type == STRING == types.non_null(wanted) and is_long(expr):
        return text_or_call(expr, words, frame)
    return _as(expr, wanted, frame)


def _as(expr: Expr, wanted: Type, frame: Frame) -> Code:
    """The checks compare types by their data, and Python by their classes."""
    module = frame.unit.module
    write = ExpressionWriter(frame)
    match expr, types.non_null(wanted):
        case ObjectLiteral(keys, values) as written, _ if record := record_meant(
            written, wanted
        ):
            fields = record.fields
            given = {k: _as(v, fields[k].type, frame) for k, v in zip(keys, values)}
            return module.classes.instance(record, given)
        case ListLiteral() | ListConcat(), ListOf(item):
            return list_of(_items(expr, item, frame))
        case Const(str(written)), Scalar(kind) if kind.parse:
            return module.classes.scalar(kind.parse(written), kind)
        case (Const(), Enum()) | (Const(None), _):
            return write.value(expr)
    if _is_assignable(expr.type, wanted):
        return write.value(expr)
    annotation = Code(module.classes.annotation(wanted))
    return module.library.call("convert", write.data(expr), annotation)


def _items(expr: Expr, wanted: Type, frame: Frame) -> list[Code]:
    match expr:
        case ListConcat(left, right):
            return [*_items(left, wanted, frame), *_items(right, wanted, frame)]
        case ListLiteral(items):
            return [_as(item, wanted, frame) for item in items]
    return [Code(f"*{_as(expr, ListOf(wanted), frame).at()}")]


def _is_assignable(found: Type, wanted: Type) -> bool:
    found, wanted = types.non_null(found), types.non_null(wanted)
    if wanted == DECIMAL:
        return found == DECIMAL
    is_simple = isinstance(found, Scalar | Enum) and types.fits(found, wanted)
    return is_simple or set(types.members(found)) <= set(types.members(wanted))
