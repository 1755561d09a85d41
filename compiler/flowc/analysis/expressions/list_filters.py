"""The filters that pick from a list, rearrange it or add it up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Literal

from flowc.analysis.expressions import operators
from flowc.analysis.expressions.operators import Mismatch
from flowc.diagnostics import suggest
from flowc.ir import types
from flowc.ir.expressions import (
    Arranged,
    Attribute,
    Comparison,
    Comprehension,
    Const,
    Default,
    EndItem,
    Expr,
    Filtered,
    IsDefined,
    LoopVariable,
    OrNull,
    Slice,
)
from flowc.ir.filters import BY_TIME, FILTERS, SUM, WITHOUT_NULLS, Filter
from flowc.ir.operations import const, may_be_null, negation, prefixes, proved
from flowc.ir.scalars import (
    BOOLEAN,
    DATETIME,
    DECIMAL,
    FILE,
    INTEGER,
    NUMBER,
    STRING,
    Scalar,
)
from flowc.ir.types import ByName, ListOf, describe

Arguments = Mapping[str, Expr]

_ALWAYS = const(True)
_COMPARISONS: dict[str, Comparison] = {
    **dict.fromkeys(("equalto", "eq", "=="), "=="),
    **dict.fromkeys(("ne", "!="), "!="),
    **dict.fromkeys(("lessthan", "lt", "<"), "<"),
    **dict.fromkeys(("le", "<="), "<="),
    **dict.fromkeys(("greaterthan", "gt", ">"), ">"),
    **dict.fromkeys(("ge", ">="), ">="),
}
_WITHOUT_VALUE = ("defined", "undefined", "none", "true", "false")
TESTS = (*_COMPARISONS, "in", *_WITHOUT_VALUE)


def without_nulls(value: Expr) -> Expr:
    if not types.has_nulls(value.type):
        return value
    return Filtered(WITHOUT_NULLS, value, (), ListOf(_each("", value).type))


def sliced(
    value: Expr, start: Expr | None, stop: Expr | None, step: Expr | None
) -> Expr:
    if not types.is_list(value.type) and types.base(value.type) != STRING:
        raise Mismatch(
            f"{describe(value.type)} cannot be sliced", "Slice text or a list."
        )
    for bound in filter(None, (start, stop, step)):
        if types.base(bound.type) != INTEGER:
            message = f"a slice takes integers, not {describe(bound.type)}"
            raise Mismatch(message, "Count from 0.")
    if step and not (isinstance(step, Const) and step.value):
        message = "the step of a slice must be written out, and cannot be 0"
        raise Mismatch(message, "Write it like `items[::-1]`.")
    held = types.held_type(value.type)
    stride = step.value if isinstance(step, Const) else None
    return Slice(value, start, stop, stride, ListOf(held) if held else STRING)


def mapped(value: Expr, given: Arguments) -> Expr:
    if "attribute" not in given:
        raise Mismatch("`map` needs a field", 'Write `map(attribute="name")`.')
    each, items, condition = _loop("map", value)
    body = _reached(each, _text(given, "attribute"))
    if "default" in given:
        body, fallback = operators.leniently_alike(body, given["default"])
        body = Default(body, fallback, operators.either(body, fallback))
    elif may_be_null(body) and body not in _known(value):
        for owner in list(prefixes(body))[1:]:
            _require(owner, value, "Add `default=…`.")
        if _may_lack(body):
            _require(body, value, "Add `default=…`.")
        body = OrNull(body, types.nullable(body.type))
    else:
        _require(body, value, "Add `default=…`.")
    return Comprehension(each, items, body, condition, ListOf(body.type))


def selected(name: str, value: Expr, given: Arguments) -> Expr:
    if "attribute" not in given:
        raise Mismatch(f"`{name}` needs a field", f'Write `{name}("done")`.')
    each, items, condition = _loop(name, value)
    test = _test(_reached(each, _text(given, "attribute")), given)
    test = test if name == "selectattr" else negation(test)
    condition = operators.logical("and", condition, test)
    return Comprehension(each, items, each, condition, ListOf(each.type))


def arranged(name: Literal["sort", "unique"], value: Expr, given: Arguments) -> Expr:
    keys = _keys(name, value, given)
    item = _each(name, value).type
    reverse = _flag(given, "reverse")
    return Arranged(name, without_nulls(value), keys, reverse, ListOf(item))


def extreme(name: Literal["min", "max"], value: Expr, given: Arguments) -> Expr:
    return EndItem(value, name, _each(name, value).type, _keys(name, value, given))


def summed(value: Expr, given: Arguments) -> Expr:
    if "attribute" in given:
        value = mapped(value, {"attribute": given["attribute"]})
    item = types.base(_each("sum", value).type)
    start = given.get("start")
    if item == DECIMAL:
        start = operators.constant_as(start or Const(Decimal(0), DECIMAL), DECIMAL)
        is_sound = start.type == DECIMAL
        result = DECIMAL
    else:
        parts = [INTEGER if item == BOOLEAN else item]
        parts += [types.base(start.type)] if start else []
        is_sound = all(map(types.is_numeric, parts))
        result = NUMBER if NUMBER in parts else INTEGER
    if not is_sound:
        found = describe(value.type) + (f" to {describe(start.type)}" if start else "")
        hint = 'It adds numbers of one kind. Name a field with `attribute="…"`, or use `join` for text.'
        raise Mismatch(f"`sum` cannot add {found}", hint)
    return Filtered(SUM, without_nulls(value), (start,) if start else (), result)


def _each(name: str, value: Expr) -> LoopVariable:
    item = types.item_type(value.type)
    if item is None or not types.is_list(value.type):
        message = f"`{name}` takes a list, not {describe(value.type)}"
        raise Mismatch(message, "Apply it to a field of that type.")
    if item is types.NOTHING:
        raise Mismatch("this list is empty", "Give it an item.")
    return LoopVariable.each(item)


def _loop(name: str, value: Expr) -> tuple[LoopVariable, Expr, Expr]:
    """The variable, the list and the condition. It joins a selection just before it."""
    each = _each(name, value)
    if isinstance(value, Comprehension) and value.body == each:
        return each, value.items, value.condition
    return each, without_nulls(value), _ALWAYS


def _reached(each: Expr, path: str) -> Expr:
    """`a.b` and `tags.0` lead into an item."""
    found = each
    for name in path.split("."):
        options = [types.fields_of(one) for one in types.members(found.type)]
        if name.isdecimal() and types.is_list(found.type):
            found = operators.index(found, const(int(name)))
        elif held := [fields[name] for fields in options if name in fields]:
            found = Attribute(found, name, types.non_null(types.union(held)))
        else:
            known = [field for fields in options for field in fields]
            raise Mismatch(
                f"{describe(found.type)} has no field `{name}`",
                suggest(name, known, "Only an object has fields."),
                "unknown-field",
            )
    return found


def _may_lack(field: Expr) -> bool:
    """Whether only some of the objects have it."""
    if not isinstance(field, Attribute):
        return False
    return any(
        field.name not in types.fields_of(one)
        or (isinstance(one, ByName) and field.name in one.optional)
        for one in types.members(field.owner.type)
    )


def _known(value: Expr) -> frozenset[Expr]:
    """The fields that a selection has found to be defined in every item."""
    match value:
        case Comprehension(variable, items, body, condition) if body == variable:
            return proved(condition, True) | _known(items)
        case Arranged(items=items) | Slice(items):
            return _known(items)
    return frozenset()


def _require(field: Expr, value: Expr, hint: str) -> None:
    for part in prefixes(field):
        if _may_lack(part) or (may_be_null(part) and part not in _known(value)):
            what = f"`{part.name}`" if isinstance(part, Attribute) else "that item"
            fault = "is missing from" if _may_lack(part) else "may be null in"
            raise Mismatch(f"{what} {fault} some items", hint, "maybe-undefined")


def _keys(name: str, value: Expr, given: Arguments) -> tuple[Expr, ...]:
    """What the items are compared by. There are none if that is the items themselves."""
    each = _each(name, value)
    fields: list[Expr] = [each]
    if "attribute" in given:
        written = _text(given, "attribute")
        paths = written.split(",") if name == "sort" else [written]
        fields = [_reached(each, path) for path in paths]
    keys = []
    for field in fields:
        _require(
            field, value, 'Leave those out first, with `selectattr("…", "defined")`.'
        )
        kind = types.base(field.type)
        if not isinstance(kind, Scalar) or kind == FILE:
            message = f"`{name}` cannot compare {describe(field.type)} with its like"
            hint = (
                'Name a field that is text, a number or a date, with `attribute="…"`.'
            )
            raise Mismatch(message, hint)
        if kind == STRING and not _flag(given, "case_sensitive"):
            lower = FILTERS["lower"]
            assert isinstance(lower, Filter)
            field = Filtered(lower, field, (), STRING)
        elif kind == DATETIME and name != "unique":
            field = Filtered(BY_TIME, field, (), DATETIME)
        keys.append(field)
    return () if keys == [each] else tuple(keys)


def _test(field: Expr, given: Arguments) -> Expr:
    is_unsure = any(may_be_null(part) or _may_lack(part) for part in prefixes(field))
    defined = IsDefined(field) if is_unsure else _ALWAYS
    both: Callable[[Expr], Expr] = partial(operators.logical, "and", defined)
    if "test" not in given:
        return both(field)
    name = _text(given, "test")
    value = given.get("value")
    if name not in TESTS:
        raise Mismatch(f"there is no test named `{name}`", suggest(name, TESTS))
    if (value is None) != (name in _WITHOUT_VALUE):
        takes = "takes no value" if value else "needs a value"
        hint = 'Write it like `selectattr("kind", "equalto", "bug")`.'
        raise Mismatch(f"the test `{name}` {takes}", hint)
    if value is None:
        if name in ("true", "false"):
            return both(operators.compare("==", field, const(name == "true")))
        return defined if name == "defined" else negation(defined)
    if name == "in":
        return both(operators.contains(field, value))
    if _COMPARISONS[name] == "!=":
        return negation(both(operators.compare("==", field, value)))
    return both(operators.compare(_COMPARISONS[name], field, value))


def _text(given: Arguments, name: str) -> str:
    found = given[name]
    if not isinstance(found, Const) or found.type not in (STRING, INTEGER):
        message = f"the {name} must be written out here"
        raise Mismatch(message, "Put its name in quotes.")
    return str(found.value)


def _flag(given: Arguments, name: str) -> bool:
    found = given.get(name, const(False))
    if not isinstance(found, Const) or found.type != BOOLEAN:
        raise Mismatch(f"`{name}` is `true` or `false`", "Write one of the two.")
    return bool(found.value)
