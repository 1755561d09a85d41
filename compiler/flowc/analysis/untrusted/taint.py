"""Which parts of a value may hold untrusted text, and how it got there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import assert_never

from flowc.ir import types
from flowc.ir.scalars import FILE, STRING, Scalar
from flowc.ir.types import Type


@dataclass(frozen=True, eq=False)
class Origin:
    """The latest place on a path from a source."""

    name: str
    before: Origin | None = None

    def path(self) -> list[str]:
        names = list[str]()
        place = self
        while place.before:
            names.append(place.name)
            place = place.before
        return [place.name, *reversed(names)]


@dataclass(frozen=True, eq=False)
class Taint:
    """That of a list is that of its items."""

    whole: Origin | None = None
    fields: Mapping[str, Taint] = field(default_factory=dict)
    """Where only some are untrusted. None of these is clean."""

    @classmethod
    def of_fields(cls, fields: Iterable[tuple[str, Taint]]) -> Taint:
        return cls(None, {name: taint for name, taint in fields if taint})

    def __bool__(self) -> bool:
        return bool(self.whole or self.fields)

    def __or__(self, other: Taint) -> Taint:
        """Gives itself, and not a copy, if the other adds nothing."""
        if self.whole or not other:
            return self
        if other.whole or not self:
            return other
        merged = {name: self.field(name) | one for name, one in other.fields.items()}
        is_same = all(one is self.fields.get(name) for name, one in merged.items())
        return self if is_same else Taint(None, {**self.fields, **merged})

    @property
    def origin(self) -> Origin | None:
        return self.whole or next((one.origin for one in self.fields.values()), None)

    def field(self, name: str) -> Taint:
        return self if self.whole else self.fields.get(name, CLEAN)

    def flat(self) -> Taint:
        """That of a text which is made from the value."""
        return Taint(self.origin)

    def through(self, name: str) -> Taint:
        if self.whole is None:
            return Taint.of_fields((k, v.through(name)) for k, v in self.fields.items())
        return self if self.whole.name == name else Taint(Origin(name, self.whole))

    def as_type(self, type_: Type) -> Taint:
        """What is left of it in a value of the type."""
        if not self:
            return self
        match type_:
            case Scalar():
                return self.flat() if type_ in (STRING, FILE) else CLEAN
            case types.Enum() | types.Nothing():
                return CLEAN
            case types.ListOf(inner) | types.Nullable(inner):
                return self.as_type(inner)
            case types.Record() | types.ByName():
                declared = types.fields_of(type_).items()
                return Taint.of_fields(
                    (k, self.field(k).as_type(t)) for k, t in declared
                )
            case types.Union(options):
                return joined(self.as_type(option) for option in options)
            case types.AnyJson() | types.Unknown():
                return self.flat()
            case _:
                assert_never(type_)


CLEAN = Taint()


def source(name: str) -> Taint:
    return Taint(Origin(name))


def joined(taints: Iterable[Taint]) -> Taint:
    found = CLEAN
    for taint in taints:
        found |= taint
    return found
