"""The types of values in a workflow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, assert_never

from flowc.diagnostics import listed
from flowc.ir.scalars import DECIMAL, FILE, INTEGER, NUMBER, STRING, Facets, Scalar


@dataclass(frozen=True)
class Enum:
    values: tuple[str, ...] | tuple[int, ...]
    facets: Facets = field(default=Facets(), compare=False)

    def holds(self, value: object) -> bool:
        """To Python alone, `false` is 0 and `true` is 1."""
        return value in self.values and not isinstance(value, bool)


@dataclass(frozen=True)
class ListOf:
    item: Type
    facets: Facets = field(default=Facets(), compare=False)


@dataclass(frozen=True)
class Field:
    type: Type
    default: Any = None
    """JSON data; None if it has none."""
    description: str = ""
    """Its own, where its type is a named one."""


@dataclass(frozen=True, eq=False)
class Record:
    """Becomes a class, so two with the same fields are still two types."""

    name: str
    """The words that its class is named from."""
    fields: dict[str, Field]
    facets: Facets = field(default=Facets())
    partial: bool = False
    """Some of its fields were wrong, so an unknown one is not reported."""
    is_named: bool = False
    """It stands under `types`, and `name` is its class's."""

    @property
    def required(self) -> list[str]:
        """The fields that may not be left out."""
        return [
            name
            for name, one in self.fields.items()
            if one.default is None and not isinstance(one.type, Nullable)
        ]


@dataclass(frozen=True, eq=False)
class ByName:
    """Steps' values by their names. Becomes a dict."""

    name: str
    entries: dict[str, Type]
    optional: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Union:
    members: tuple[Type, ...]
    facets: Facets = field(default=Facets(), compare=False)


@dataclass(frozen=True)
class Nullable:
    """`T?`: of a field, a list's items or a result.

    Null counts as not defined, so reading one gives a `T` that needs a guard. Only
    `OrNull` has this type as an expression. It holds no other, and no union holds it.
    """

    inner: Type


class AnyJson:
    """What a user's function may give."""


class Nothing:
    """The item of `[]`."""


class Unknown:
    """Follows from a mistake that has been reported, and raises no other."""


Type: TypeAlias = (
    Scalar
    | Enum
    | ListOf
    | Record
    | ByName
    | Union
    | Nullable
    | AnyJson
    | Nothing
    | Unknown
)

ANY_JSON = AnyJson()
NOTHING = Nothing()
UNKNOWN = Unknown()


def members(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, Union) else (type_,)


def nullable(type_: Type) -> Type:
    is_open = isinstance(type_, Nullable | AnyJson | Unknown)
    return type_ if is_open else Nullable(type_)


def non_null(type_: Type) -> Type:
    return type_.inner if isinstance(type_, Nullable) else type_


def base(type_: Type) -> Type:
    """The type without its enums: `string` for an enum of text."""
    if isinstance(type_, Enum):
        return STRING if isinstance(type_.values[0], str) else INTEGER
    if isinstance(type_, Union):
        return union(map(base, type_.members))
    return type_


def is_numeric(type_: Type) -> bool:
    return all(member in (INTEGER, NUMBER) for member in members(base(type_)))


def is_exact(type_: Type) -> bool:
    """Whether it is a number that no float has been near."""
    return all(member in (INTEGER, DECIMAL) for member in members(base(type_)))


def is_free_text(type_: Type) -> bool:
    """Text of which nothing more is asked."""
    return type_ == STRING and facets_of(type_) == Facets()


def inner_types(type_: Type) -> list[Type]:
    """Those directly within it."""
    match type_:
        case ListOf(inner) | Nullable(inner):
            return [inner]
        case Union(options):
            return list(options)
    return list(fields_of(type_).values())


def parts_of(type_: Type) -> Iterator[Type]:
    """The type, and every type within it."""
    yield type_
    for one in inner_types(type_):
        yield from parts_of(one)


def is_list(type_: Type) -> bool:
    return all(isinstance(option, ListOf) for option in members(type_))


def item_type(type_: Type) -> Type | None:
    """What a loop over a value of this type gives, which is never null."""
    held = held_type(type_)
    return non_null(held) if held else None


def has_nulls(type_: Type) -> bool:
    """Whether it may be a list with nulls among its items."""
    lists = (option for option in members(type_) if isinstance(option, ListOf))
    return any(isinstance(option.item, Nullable) for option in lists)


def held_type(type_: Type) -> Type | None:
    """As `item_type`, but with the nulls."""
    options = members(type_)
    if all(isinstance(option, ListOf | ByName) for option in options):
        return union(o.item if isinstance(o, ListOf) else STRING for o in options)
    return UNKNOWN if type_ is UNKNOWN else None


def facets_of(type_: Type) -> Facets:
    type_ = non_null(type_)
    if isinstance(type_, Scalar | Enum | ListOf | Record | Union):
        return type_.facets
    return Facets()


def union(types: Iterable[Type]) -> Type:
    types = list(types)
    if any(isinstance(type_, Nullable) for type_ in types):
        return nullable(union(map(non_null, types)))
    found: list[Type] = []
    distinct = {id(member): member for type_ in types for member in members(type_)}
    for member in distinct.values():
        if member is UNKNOWN or member is ANY_JSON:
            return member
        # A record merges with no other, and there may be one for every step.
        for index, other in enumerate([] if isinstance(member, Record) else found):
            if merged := _merged(other, member):
                found[index] = merged
                break
        else:
            found.append(member)
    found = [member for member in found if member is not NOTHING] or [NOTHING]
    return found[0] if len(found) == 1 else Union(tuple(found))


def _merged(one: Type, other: Type) -> Type | None:
    if one is other:
        return one
    if isinstance(one, ListOf) and isinstance(other, ListOf):
        if NOTHING in (one.item, other.item) or one == other:
            return ListOf(union([one.item, other.item]))
        return None
    if isinstance(one, Enum) and isinstance(other, Enum) and base(one) == base(other):
        values: Any = tuple(dict.fromkeys([*one.values, *other.values]))
        return Enum(values)
    if isinstance(plain := base(one), Scalar) and plain == base(other):
        return Scalar(plain.kind)
    return NUMBER if is_numeric(one) and is_numeric(other) else None


def holds_file(type_: Type) -> bool:
    """Whether a value of the type is a file, or may have one anywhere in it."""
    return FILE in parts_of(type_)


def fields_of(type_: Type) -> dict[str, Type]:
    if type_ == FILE:
        return {"name": STRING, "size": INTEGER}
    if isinstance(type_, Record):
        return {name: declared.type for name, declared in type_.fields.items()}
    return type_.entries if isinstance(type_, ByName) else {}


def comparable(one: Type, other: Type) -> bool:
    """Whether a value of one type can ever equal a value of the other."""
    other = non_null(other)
    if isinstance(other, Union):
        return any(comparable(one, option) for option in other.members)
    if isinstance(other, AnyJson | Nothing | Unknown):
        return True
    match one:
        case Enum(values) if isinstance(other, Enum):
            return bool(set(values) & set(other.values))
        case Scalar() | Enum():
            return base(one) == base(other) or _are_like_numbers(one, other)
        case ListOf(item):
            return isinstance(other, ListOf) and comparable(item, other.item)
        case Record() | ByName():
            mine, theirs = fields_of(one), fields_of(other)
            return (
                isinstance(other, Record | ByName)
                and mine.keys() == theirs.keys()
                and all(comparable(mine[name], theirs[name]) for name in mine)
            )
        case Union(options):
            return any(comparable(option, other) for option in options)
        case Nullable(inner):
            return comparable(inner, other)
        case AnyJson() | Nothing() | Unknown():
            return True
        case _:
            assert_never(one)


def _are_like_numbers(one: Type, other: Type) -> bool:
    """An integer goes with a float and with a decimal, but those not with each other."""
    return any(kind(one) and kind(other) for kind in (is_numeric, is_exact))


def ordered(one: Type, other: Type) -> bool:
    """Whether `<` can compare values of the two."""
    if _are_like_numbers(one, other):
        return True
    plain = base(one)
    return isinstance(plain, Scalar) and plain.kind.is_ordered and plain == base(other)


def fits(found: Type, wanted: Type) -> bool:
    """Whether every value of `found`, as JSON data, is a value of `wanted`."""
    if found is UNKNOWN or found is NOTHING:
        return True
    if isinstance(found, Union):
        return all(fits(member, wanted) for member in found.members)
    match wanted:
        case Scalar():
            widens = wanted in (NUMBER, DECIMAL) and base(found) == INTEGER
            return base(found) == wanted or widens
        case Enum(values):
            return isinstance(found, Enum) and set(found.values) <= set(values)
        case ListOf(item):
            return isinstance(found, ListOf) and fits(found.item, item)
        case Record():
            return isinstance(found, Record | ByName) and _fills(found, wanted)
        case Union(options):
            return any(fits(found, option) for option in options)
        case Nullable(inner):
            return fits(non_null(found), inner)
        case ByName() | Nothing():
            return found is wanted
        case AnyJson() | Unknown():
            return True
        case _:
            assert_never(wanted)


def _fills(found: Record | ByName, wanted: Record) -> bool:
    offered = fields_of(found)
    unsure = found.optional if isinstance(found, ByName) else frozenset()
    return offered.keys() - unsure >= set(wanted.required) and all(
        name not in offered or fits(offered[name], one.type)
        for name, one in wanted.fields.items()
    )


def describe(type_: Type) -> str:
    match type_:
        case Scalar(kind):
            return kind.noun
        case Enum(values):
            return f"one of {listed(map(str, values), 'or')}"
        case ListOf(Scalar(kind)):
            return f"a list of {kind.plural}"
        case ListOf(item):
            return (
                "an empty list"
                if item is NOTHING
                else f"a list (each {describe(item)})"
            )
        case Record(name, is_named=True):
            return f"`{name}`"
        case Record() | ByName():
            return f"an object with {listed(fields_of(type_)) or 'no fields'}"
        case Union(options):
            return " or ".join(map(describe, options))
        case Nullable(inner):
            return f"{describe(inner)} or null"
        case AnyJson():
            return "any JSON value"
        case Nothing():
            return "nothing"
        case Unknown():
            return "unknown"
        case _:
            assert_never(type_)
