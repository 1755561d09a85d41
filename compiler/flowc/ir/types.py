"""The types of values in a workflow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from flowc.diagnostics import listed


@dataclass(frozen=True)
class Facets:
    """What a declaration says beyond the type itself."""

    description: str = ""
    low: float | None = None
    """The least number, or for a list the least length."""
    high: float | None = None


@dataclass(frozen=True)
class Scalar:
    name: Literal["string", "integer", "number", "boolean"]
    facets: Facets = field(default=Facets(), compare=False)


@dataclass(frozen=True)
class Enum:
    values: tuple[str, ...] | tuple[int, ...]
    facets: Facets = field(default=Facets(), compare=False)


@dataclass(frozen=True)
class ListOf:
    item: Type
    facets: Facets = field(default=Facets(), compare=False)


@dataclass(frozen=True)
class Field:
    type: Type
    default: Any = None
    """JSON data; None for a required field."""


@dataclass(frozen=True, eq=False)
class Record:
    """Becomes a class, so two with the same fields are still two types."""

    name: str
    """The words that its class is named from."""
    fields: dict[str, Field]
    facets: Facets = Facets()
    partial: bool = False
    """Some of its fields were wrong, so an unknown one is no news."""


@dataclass(frozen=True, eq=False)
class ByName:
    """Steps' values by their names. Becomes a dict."""

    name: str
    entries: dict[str, Type]
    optional: frozenset[str] = frozenset()
    owner: object = field(default=None, repr=False)
    """The step at which they join."""


@dataclass(frozen=True)
class Union:
    members: tuple[Type, ...]


@dataclass(frozen=True)
class Special:
    name: str


Type: TypeAlias = Scalar | Enum | ListOf | Record | ByName | Union | Special

STRING = Scalar("string")
INTEGER = Scalar("integer")
NUMBER = Scalar("number")
BOOLEAN = Scalar("boolean")
SCALARS: dict[str, Scalar] = {s.name: s for s in (STRING, INTEGER, NUMBER, BOOLEAN)}
PYTHON_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}
"""What a document's value may be, for each scalar."""
ANY_JSON = Special("any JSON value")
NOTHING = Special("nothing")
"""The item of `[]`."""
UNKNOWN = Special("unknown")
"""Follows from a mistake that has been reported, and raises no other."""


def members(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, Union) else (type_,)


def base(type_: Type) -> Type:
    """The type without its enums: `string` for an enum of text."""
    if isinstance(type_, Enum):
        return STRING if isinstance(type_.values[0], str) else INTEGER
    if isinstance(type_, Union):
        return union(map(base, type_.members))
    return type_


def is_numeric(type_: Type) -> bool:
    return all(member in (INTEGER, NUMBER) for member in members(base(type_)))


def union(types: Iterable[Type]) -> Type:
    found: list[Type] = []
    given = {id(member): member for type_ in types for member in members(type_)}
    for member in given.values():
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
        return Scalar(plain.name)
    return NUMBER if is_numeric(one) and is_numeric(other) else None


def fields_of(type_: Type) -> dict[str, Type]:
    if isinstance(type_, Record):
        return {name: declared.type for name, declared in type_.fields.items()}
    return type_.entries if isinstance(type_, ByName) else {}


def comparable(one: Type, other: Type) -> bool:
    """Whether a value of one type can ever equal a value of the other."""
    if isinstance(one, Union) or isinstance(other, Union):
        return any(comparable(a, b) for a in members(one) for b in members(other))
    if isinstance(one, Special) or isinstance(other, Special):
        return True
    if isinstance(one, Enum) and isinstance(other, Enum):
        return bool(set(one.values) & set(other.values))
    if isinstance(one, ListOf) and isinstance(other, ListOf):
        return comparable(one.item, other.item)
    if isinstance(one, Record | ByName) and isinstance(other, Record | ByName):
        return fields_of(one).keys() == fields_of(other).keys()
    return base(one) == base(other) or (is_numeric(one) and is_numeric(other))


def fits(given: Type, wanted: Type) -> bool:
    """Whether every value of `given`, as JSON data, is a value of `wanted`."""
    if UNKNOWN in (given, wanted) or given is NOTHING:
        return True
    if isinstance(given, Union):
        return all(fits(member, wanted) for member in given.members)
    match wanted:
        case Enum(values):
            return isinstance(given, Enum) and set(given.values) <= set(values)
        case ListOf(item):
            return isinstance(given, ListOf) and fits(given.item, item)
        case Record(fields=declared) if isinstance(given, Record | ByName):
            offered = fields_of(given)
            unsure = given.optional if isinstance(given, ByName) else frozenset()
            return all(
                (name not in offered or fits(offered[name], one.type))
                and (
                    one.default is not None or (name in offered and name not in unsure)
                )
                for name, one in declared.items()
            )
    return base(given) == wanted or (wanted == NUMBER and is_numeric(given))


def describe(type_: Type) -> str:
    match type_:
        case Enum(values):
            return f"one of {listed(map(str, values), 'or')}"
        case ListOf(item):
            if isinstance(item, Scalar):
                return f"a list of {'text' if item == STRING else f'{item.name}s'}"
            return (
                "an empty list"
                if item is NOTHING
                else f"a list (each {describe(item)})"
            )
        case Record() | ByName():
            return f"an object with {listed(fields_of(type_)) or 'no fields'}"
        case Union(options):
            return " or ".join(map(describe, options))
        case Special(name):
            return name
    words = {"string": "text", "integer": "an integer", "number": "a number"}
    return words.get(type_.name, "a boolean")
