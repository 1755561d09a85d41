"""The names under `types`, of one file and of those that it imports."""

from __future__ import annotations

import keyword
from collections.abc import Callable
from dataclasses import dataclass, field

from flowc.analysis.resolve.declared_types import TypeReader
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.imports import is_plain_name
from flowc.ir.scalars import SCALARS
from flowc.ir.types import UNKNOWN, Type
from flowc.syntax import Node

MAX_DEPTH = 64
MAX_PARTS = 10_000
"""Of a type that is written out in full, as a model is sent it."""

_TAKEN = {*SCALARS, "array", "object", "inputs"}


@dataclass(frozen=True, eq=False)
class NamedType:
    type: Type
    node: Node = field(repr=False)


@dataclass(eq=False)
class NamedTypes:
    by_name: dict[str, NamedType] = field(default_factory=dict)
    files: dict[str, Node] = field(default_factory=dict, repr=False)
    """Each imported file's data, however indirect the import."""
    partial: bool = False
    """Some were lost to a mistake, so an unknown name is not reported."""

    @property
    def types(self) -> dict[str, Type]:
        return {name: one.type for name, one in self.by_name.items()}


ImportTypes = Callable[[Node], "NamedTypes | None"]
"""Reads the file that an item of `imports` names. None if it cannot."""


def read_named_types(
    root: Node, import_types: ImportTypes, problems: Problems
) -> tuple[NamedTypes, TypeReader]:
    """Also a reader for the file's other types, which may use those names."""
    named = NamedTypes()
    imports = root.get("imports")
    own = root.get("types")
    named.partial = bool(root.broken & {"imports", "types", "?"})
    named.partial |= any(section and section.broken for section in (imports, own))
    for path in imports.items if imports else ():
        _merge(named, import_types(path), path, problems)
    resolver = _Resolver(named, own.fields if own else {}, problems)
    for name in resolver.declared:
        resolver.find(name, resolver.declared[name])
    return named, resolver.reader


def _merge(
    named: NamedTypes, imported: NamedTypes | None, path: Node, problems: Problems
) -> None:
    named.partial |= imported is None or imported.partial
    if imported is None:
        return
    named.files |= imported.files
    for name, one in imported.by_name.items():
        if (first := named.by_name.setdefault(name, one)) is not one:
            files = (each.node.span.source.name for each in (first, one))
            message = f"`{name}` is declared both in {' and in '.join(files)}"
            problems.error(
                path.span, "duplicate-name", message, "Rename one of the two."
            )


class _Resolver:
    """Reads each declaration when it is first needed, so their order is free."""

    def __init__(
        self, named: NamedTypes, declared: dict[str, Node], problems: Problems
    ) -> None:
        self._named = named
        self._problems = problems
        self.declared = {
            name: node for name, node in declared.items() if self._is_free(name, node)
        }
        self.reader = TypeReader(self.find, self._names, problems)
        self._open: list[str] = []
        self._sizes: dict[int, tuple[Type, int, int]] = {}

    def find(self, name: str, at: Node) -> Type | None:
        if name in self._named.by_name:
            return self._named.by_name[name].type
        if name not in self.declared:
            return UNKNOWN if self._named.partial else None
        if name in self._open:
            chain = " → ".join([*self._open[self._open.index(name) :], name])
            hint = "Write each level as a type of its own, or use a flat list with ids."
            message = f"a type cannot hold itself: {chain}"
            self._problems.error(at.span, "bad-type", message, hint)
            return UNKNOWN
        node = self.declared[name]
        self._open.append(name)
        is_deep = self.reader.depth > MAX_DEPTH
        type_ = UNKNOWN if is_deep else self.reader.named(node, name)
        self._open.pop()
        depth, parts = self._size(type_)
        if is_deep or depth > MAX_DEPTH or parts > MAX_PARTS:
            message = f"a type may nest {MAX_DEPTH} deep, and have {MAX_PARTS:,} parts when written out"
            self._problems.error(
                node.head, "too-large", message, "Split it, or flatten it."
            )
            type_ = UNKNOWN
        self._named.by_name[name] = NamedType(type_, node)
        return type_

    def _names(self) -> list[str]:
        return list(self._named.by_name | self.declared)

    def _is_free(self, name: str, node: Node) -> bool:
        if other := self._named.by_name.get(name):
            message = f"`{name}` is already declared in {other.node.span.source.name}"
            hint = "Remove this one, or give it another name."
            self._problems.error(node.head, "duplicate-name", message, hint)
            return False
        if name.lower() in _TAKEN or keyword.iskeyword(name):
            message, hint = f"the name `{name}` is taken", "Give the type another name."
        elif not is_plain_name(name) or name[0].islower() or name[0] == "_":
            message = f"`{name}` cannot be the name of a type"
            hint = "Write one word that starts with a capital, such as `LineItem`."
        else:
            return True
        self._problems.error(node.head, "bad-type", message, hint)
        return True

    def _size(self, type_: Type) -> tuple[int, int]:
        """How deep it nests, and how many parts it has."""
        if id(type_) not in self._sizes:
            sizes = list(map(self._size, types.inner_types(type_)))
            depth = max((depth for depth, _ in sizes), default=0)
            self._sizes[id(type_)] = type_, depth + 1, sum(n for _, n in sizes) + 1
        return self._sizes[id(type_)][1:]
