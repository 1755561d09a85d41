"""Annotations for types, and the classes that they need."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, assert_never

from flowc.codegen.code import Code, call, list_of, literal, quoted
from flowc.codegen.library import Library
from flowc.codegen.names import TYPE_WORDS, Names, pascal, snake
from flowc.ir import types
from flowc.ir.imports import is_plain_name
from flowc.ir.scalars import Scalar
from flowc.ir.types import (
    AnyJson,
    ByName,
    Enum,
    ListOf,
    Nothing,
    Nullable,
    Record,
    Type,
    Union,
    Unknown,
)

_OF_PYDANTIC = {
    *(
        "Config",
        "construct",
        "copy",
        "from_orm",
        "json",
        "parse_file",
        "parse_obj",
        "parse_raw",
    ),
    *("schema", "schema_json", "update_forward_refs", "validate", "mro", "register"),
    *(
        "model_computed_fields",
        "model_config",
        "model_construct",
        "model_copy",
        "model_dump",
    ),
    *(
        "model_dump_json",
        "model_extra",
        "model_fields",
        "model_fields_set",
        "model_json_schema",
    ),
    *("model_parametrized_name", "model_post_init", "model_rebuild", "model_validate"),
    *("model_validate_json", "model_validate_strings"),
}


@dataclass
class Member:
    name: str
    annotation: str
    value: str = ""


@dataclass
class Class:
    name: str
    base: str
    members: list[Member] = field(default_factory=list)
    by_call: bool = False
    """A TypedDict whose keys are not identifiers."""


class Classes:
    def __init__(self, names: Names, library: Library) -> None:
        self._names, self._library = names, library
        self._named: dict[Record | ByName, str] = {}
        self._attributes: dict[Record, dict[str, str]] = {}
        self._class_names: set[str] = set()
        self.written: dict[Record | ByName, Class] = {}
        """In an order in which each comes after those that it uses."""
        self.prefix = ""
        """The name of the sub-workflow being written."""

    def name(self, type_: Record | ByName) -> str:
        if type_ not in self._named:
            self._named[type_] = self._names.claim(
                pascal(f"{self.prefix} {type_.name}")
            )
            self._class_names.add(self._named[type_])
        return self._named[type_]

    def annotation(self, type_: Type) -> str:
        match type_:
            case Scalar(kind):
                return self._library.name(kind.python.name)
            case Enum(values):
                spelt = (quoted(v) if isinstance(v, str) else str(v) for v in values)
                return f"{self._library.name('Literal')}[{', '.join(spelt)}]"
            case ListOf(item):
                return f"list[{self.annotation(item)}]"
            case Union(options):
                return " | ".join(dict.fromkeys(map(self.annotation, options)))
            case Nullable(inner):
                return f"{self.annotation(inner)} | None"
            case ByName(entries=entries) if is_uniform(type_):
                return f"dict[str, {self.annotation(next(iter(entries.values())))}]"
            case Record() | ByName():
                if type_ not in self.written:
                    written = (
                        self._record(type_)
                        if isinstance(type_, Record)
                        else self._by_name(type_)
                    )
                    self.written[type_] = written
                return self.name(type_)
            case AnyJson():
                return self._library.name("JsonValue")
            case Nothing() | Unknown():
                return "str"
            case _:
                assert_never(type_)

    def attribute(self, record: Record, name: str) -> str:
        self.annotation(record)
        return self._attributes[record][name]

    def instance(self, record: Record, values: dict[str, Code]) -> Code:
        keywords = {self.attribute(record, name): code for name, code in values.items()}
        return call(self.annotation(record), keywords=keywords)

    def _record(self, record: Record) -> Class:
        annotations = {
            name: self._bounded(f.type, outermost=True)
            for name, f in record.fields.items()
        }
        result = Class(self.name(record), self._library.name("Record"))
        barred = (TYPE_WORDS | _OF_PYDANTIC | self._class_names).intersection
        kept = {
            n
            for n in record.fields
            if is_plain_name(n) and n[0] != "_" and not barred([n])
        }
        free = Names(taken=kept | TYPE_WORDS | _OF_PYDANTIC)
        attributes = self._attributes[record] = {}
        for name, declared in record.fields.items():
            wish = snake(name)
            attributes[name] = (
                name
                if name in kept
                else free.claim(f"{wish}_" if barred([wish]) else wish)
            )
            settings = _settings(declared.type)
            if declared.default is not None or isinstance(declared.type, Nullable):
                settings = {
                    "default": self._value(declared.default, declared.type),
                    **settings,
                }
            if name not in kept:
                settings |= dict.fromkeys(
                    ["validation_alias", "serialization_alias"], literal(name)
                )
            value = ""
            if list(settings) == ["default"] and not isinstance(
                declared.type, ListOf | Record
            ):
                value = settings["default"].item
            elif settings:
                value = self._library.call("Field", keywords=settings).source
            result.members.append(Member(attributes[name], annotations[name], value))
        return result

    def _by_name(self, joined: ByName) -> Class:
        members = []
        for name, type_ in joined.entries.items():
            annotation = self.annotation(type_)
            members.append(
                Member(
                    name,
                    (
                        f"{self._library.name('NotRequired')}[{annotation}]"
                        if name in joined.optional
                        else annotation
                    ),
                )
            )
        shadowed = TYPE_WORDS | {"NotRequired"} | self._class_names
        by_call = any(not is_plain_name(m.name) or m.name in shadowed for m in members)
        return Class(
            self.name(joined), self._library.name("TypedDict"), members, by_call
        )

    def _bounded(self, type_: Type, outermost: bool = False) -> str:
        """An annotation that also holds the bounds and descriptions of a list's items."""
        if isinstance(type_, Nullable):
            return f"{self._bounded(type_.inner, outermost)} | None"
        plain = (
            f"list[{self._bounded(type_.item)}]"
            if isinstance(type_, ListOf)
            else self.annotation(type_)
        )
        if outermost or not (settings := _settings(type_)):
            return plain
        bounds = self._library.call("Field", keywords=settings).source
        return f"{self._library.name('Annotated')}[{plain}, {bounds}]"

    def _value(self, data: Any, type_: Type) -> Code:
        match type_:
            case Scalar(kind):
                return Code(kind.source(data)) if kind.source else literal(data)
            case Record(fields=fields):
                values = {k: self._value(v, fields[k].type) for k, v in data.items()}
                return self.instance(type_, values)
            case ListOf(item):
                return list_of(self._value(one, item) for one in data)
            case Nullable(inner):
                return Code("None") if data is None else self._value(data, inner)
            case Enum() | ByName() | Union() | AnyJson() | Nothing() | Unknown():
                return literal(data)
            case _:
                assert_never(type_)


def is_uniform(joined: ByName) -> bool:
    return len(set(joined.entries.values())) == 1


def _settings(type_: Type) -> dict[str, Code]:
    type_ = types.non_null(type_)
    facets = types.facets_of(type_)
    low, high = (
        ("min_length", "max_length") if isinstance(type_, ListOf) else ("ge", "le")
    )
    declared = {
        low: facets.low,
        high: facets.high,
        "description": facets.description or None,
    }
    return {
        name: literal(value) for name, value in declared.items() if value is not None
    }
