"""Annotations for types, and the classes that they need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePath
from typing import Any, assert_never

from flowc.codegen.code import Code, call, list_of, literal, quoted, raw_string
from flowc.codegen.library import Library
from flowc.codegen.names import TYPE_WORDS, Names, pascal, snake
from flowc.ir import types
from flowc.ir.imports import is_plain_name
from flowc.ir.scalars import DECIMAL, SCALARS, STRING, Scalar, ScalarKind
from flowc.ir.spec import Spec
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
from flowc.ir.variants import own_fields, variants_of

_IMPORTED_TYPES = {s.kind.python.name for s in SCALARS.values()} - TYPE_WORDS
_OF_PYDANTIC = {
    "Config",
    "construct",
    "copy",
    "from_orm",
    "json",
    "parse_file",
    "parse_obj",
    "parse_raw",
    "schema",
    "schema_json",
    "update_forward_refs",
    "validate",
    "mro",
    "register",
    "model_computed_fields",
    "model_config",
    "model_construct",
    "model_copy",
    "model_dump",
    "model_dump_json",
    "model_extra",
    "model_fields",
    "model_fields_set",
    "model_json_schema",
    "model_parametrized_name",
    "model_post_init",
    "model_rebuild",
    "model_validate",
    "model_validate_json",
    "model_validate_strings",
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
    is_alias: bool = False
    """Just a name for `base`."""
    about: str = ""


class Classes:
    def __init__(self, names: Names, library: Library) -> None:
        self._names = names
        self._library = library
        self._named: dict[Record | ByName, str] = {}
        self._attributes: dict[Record, dict[str, str]] = {}
        self._class_names: set[str] = set()
        self._type_names: set[str] = set()
        self._aliases: dict[int, str] = {}
        """The named types that are no class, by identity: `string` may have two names."""
        self._other_names: dict[tuple[Spec, str], str] = {}
        """Those that a spec gives to a class that has a name already."""
        self.written: dict[Record | ByName | str, Class] = {}
        """In an order in which each comes after those that it uses."""
        self.prefix = ""
        """The name of the sub-workflow being written."""

    def declare(self, outermost: Spec) -> None:
        """Gives each named type its name. Of two with one name, the outer spec's keeps it."""
        specs = [outermost]
        for spec in specs:
            specs += (
                s for s in dict.fromkeys(spec.subworkflows.values()) if s not in specs
            )
            for name, type_ in spec.types.items():
                if isinstance(type_, Record):
                    if type_.name == name and type_ not in self._named:
                        self._named[type_] = self._claim(name, spec)
                    elif type_.name != name and name in spec.own_types:
                        self._other_names[spec, name] = self._claim(name, spec)
                elif id(type_) not in self._aliases:
                    self._aliases[id(type_)] = self._claim(name, spec)

    def _claim(self, name: str, spec: Spec) -> str:
        if name in self._class_names:
            name = self._names.claim(pascal(f"{PurePath(spec.file).stem} {name}"))
        self._names.take(name)
        self._names.take(f"{name}_")
        self._library.hidden.add(name)
        self._type_names.add(name)
        self._class_names.add(name)
        return name

    def write_named(self, spec: Spec, name: str) -> None:
        """Callers may import it, even if no step uses it."""
        written = self.annotation(spec.types[name])
        if alias := self._other_names.get((spec, name)):
            self.written[alias] = Class(alias, written, is_alias=True)

    def name(self, type_: Record | ByName) -> str:
        if type_ not in self._named:
            self._named[type_] = self._names.claim(
                pascal(f"{self.prefix} {type_.name}")
            )
            self._class_names.add(self._named[type_])
        return self._named[type_]

    def annotation(self, type_: Type) -> str:
        if (alias := self._aliases.get(id(type_))) is None:
            return self._written_out(type_)
        if alias not in self.written:
            with self._hiding(()):
                meaning = self.bounded(copy(type_))
            self.written[alias] = Class(alias, meaning, is_alias=True)
        return alias

    @contextmanager
    def _hiding(self, fields: Iterable[str]) -> Iterator[None]:
        """In a class with a field named `date`, the type needs another name."""
        before = self._library.hidden
        self._library.hidden = self._type_names | (_IMPORTED_TYPES & set(fields))
        yield
        self._library.hidden = before

    def _written_out(self, type_: Type) -> str:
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
                    with self._hiding(types.fields_of(type_)):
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
            name: self.bounded(f.type, outermost=True)
            for name, f in record.fields.items()
        }
        result = Class(self.name(record), self._library.name("Record"))
        result.about = record.facets.description if record.is_named else ""
        renamed = {f"{name}_" for name in self._library.hidden}
        barred = (TYPE_WORDS | _OF_PYDANTIC | self._class_names | renamed).intersection
        kept = {
            n
            for n in record.fields
            if is_plain_name(n) and n[0] != "_" and not barred([n])
        }
        free = Names(taken=kept | renamed | TYPE_WORDS | _OF_PYDANTIC)
        attributes = self._attributes[record] = {}
        for name, declared in record.fields.items():
            wish = snake(name)
            attributes[name] = (
                name
                if name in kept
                else free.claim(f"{wish}_" if barred([wish]) else wish)
            )
            settings = self._settings(declared.type)
            if declared.description:
                settings["description"] = literal(declared.description)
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
                declared.default, list | dict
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

    def bounded(self, type_: Type, outermost: bool = False) -> str:
        """An annotation with its bounds and descriptions. A field has the `outermost`."""
        if id(type_) in self._aliases:
            return self.annotation(type_)
        if isinstance(type_, Nullable):
            return f"{self.bounded(type_.inner, outermost)} | None"
        plain = (
            f"list[{self.bounded(type_.item)}]"
            if isinstance(type_, ListOf)
            else self.annotation(type_)
        )
        if outermost or not (settings := self._settings(type_)):
            return plain
        bounds = self._library.call("Field", keywords=settings).source
        return f"{self._library.name('Annotated')}[{plain}, {bounds}]"

    def scalar(self, value: object, kind: ScalarKind) -> Code:
        if kind.source is None:
            return literal(value)
        name = kind.python.name
        return Code(kind.source(value).replace(name, self._library.name(name), 1))

    def _settings(self, type_: Type) -> dict[str, Code]:
        """What a named type says of itself is not said again."""
        outer = type_
        type_ = types.non_null(type_)
        is_alias = id(outer) in self._aliases or id(type_) in self._aliases
        if is_alias or (isinstance(type_, Record) and type_.is_named):
            return {}
        facets = types.facets_of(type_)
        settings = {}
        is_sized = isinstance(type_, ListOf) or type_ == STRING
        names = ("min_length", "max_length") if is_sized else ("ge", "le")
        for name, bound in zip(names, (facets.low, facets.high)):
            if isinstance(bound, Decimal):
                settings[name] = self.scalar(bound, DECIMAL.kind)
            elif bound is not None:
                settings[name] = literal(bound)
        if facets.pattern:
            settings["pattern"] = raw_string(facets.pattern)
        if facets.description:
            settings["description"] = literal(facets.description)
        return settings

    def _value(self, data: Any, type_: Type) -> Code:
        match type_:
            case Scalar(kind):
                return self.scalar(kind.parse(data) if kind.parse else data, kind)
            case Record(fields=fields):
                values = {k: self._value(v, fields[k].type) for k, v in data.items()}
                return self.instance(type_, values)
            case ListOf(item):
                return list_of(self._value(one, item) for one in data)
            case Nullable(inner):
                return Code("None") if data is None else self._value(data, inner)
            case Union():
                variants = variants_of(type_)
                fitting = (v for v in variants if data.keys() & own_fields(v, variants))
                return self._value(data, next(fitting))
            case Enum() | ByName() | AnyJson() | Nothing() | Unknown():
                return literal(data)
            case _:
                assert_never(type_)


def is_uniform(joined: ByName) -> bool:
    return len(set(joined.entries.values())) == 1
