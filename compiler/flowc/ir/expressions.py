"""Typed expressions. Two that mean the same are equal, wherever they stand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias, cast

from flowc.ir import types
from flowc.ir.filters import Filter
from flowc.ir.scalars import BOOLEAN, INTEGER, STRING
from flowc.ir.step_ref import StepRef
from flowc.ir.types import ListOf, Record, Type
from flowc.source import Span

Comparison: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]
Operator: TypeAlias = Literal["+", "-", "*", "/", "//", "%", "**"]


class _Node:
    """Finds a node's operands among its fields, so that none needs its own traversal."""

    __match_args__: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def operands(self) -> tuple[Expr, ...]:
        found: list[Any] = []
        for name in self.__match_args__:
            held = getattr(self, name)
            found += held if isinstance(held, tuple) else (held,)
        return tuple(cast(Expr, one) for one in found if isinstance(one, _Node))

    def map_operands(self, change: Callable[[Expr], Expr]) -> Expr:
        def changed(held: Any) -> Any:
            if isinstance(held, tuple):
                return tuple(map(changed, held))
            return change(held) if isinstance(held, Expr) else held

        fields = {name: changed(getattr(self, name)) for name in self.__match_args__}
        return replace(cast(Expr, self), **fields)

    def walk(self) -> Iterator[Expr]:
        yield cast(Expr, self)
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def size(self) -> int:
        """About how many operations its code has."""
        return 1 + sum(operand.size for operand in self.operands)


# Names and constants


@dataclass(frozen=True)
class Const(_Node):
    value: Any
    """Text, a number or a boolean."""
    type: Type


@dataclass(frozen=True)
class Invalid(_Node):
    """Stands where a mistake has been reported."""

    type: ClassVar[Type] = types.UNKNOWN


@dataclass(frozen=True)
class Task(_Node):
    type: ClassVar[Type] = STRING


@dataclass(frozen=True)
class Inputs(_Node):
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Item(_Node):
    """Under `forEach`."""

    type: Type = field(compare=False)


@dataclass(frozen=True)
class Result(_Node):
    """What a team or an aggregation gives, or in a test what the run did."""

    type: Type = field(compare=False)
    name: str = "previous"


@dataclass(frozen=True)
class StepValue(_Node):
    step: StepRef

    @property
    def type(self) -> Type:
        return self.step.type


@dataclass(frozen=True)
class Previous(_Node):
    """`previous` at a step to which several lead."""

    at: StepRef
    type: Type = field(compare=False)
    is_join: bool = False
    """Whether it holds all their values by name, and not the one that ran last."""


@dataclass(frozen=True)
class Visits(_Node):
    step: StepRef
    type: ClassVar[Type] = INTEGER


@dataclass(frozen=True)
class LoopVariable(_Node):
    name: str
    depth: int
    type: Type = field(compare=False)


@dataclass(frozen=True)
class LoopIndex(_Node):
    """`loop.index0`."""

    variable: LoopVariable
    type: ClassVar[Type] = INTEGER


# Access


@dataclass(frozen=True)
class Attribute(_Node):
    owner: Expr
    name: str
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Index(_Node):
    owner: Expr
    key: Expr
    type: Type = field(compare=False)

    @cached_property
    def size(self) -> int:
        """Under a guard, the key is written three times."""
        return 1 + self.owner.size + 3 * self.key.size


@dataclass(frozen=True)
class EndItem(_Node):
    owner: Expr
    end: Literal["first", "last"]
    type: Type = field(compare=False)


# Operators


@dataclass(frozen=True)
class Compare(_Node):
    op: Comparison
    left: Expr
    right: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True)
class In(_Node):
    needle: Expr
    haystack: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True)
class Arithmetic(_Node):
    op: Operator
    left: Expr
    right: Expr
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Minus(_Node):
    operand: Expr
    type: Type = field(compare=False)


@dataclass(frozen=True)
class ListConcat(_Node):
    left: Expr
    right: Expr
    type: ListOf = field(compare=False)


@dataclass(frozen=True)
class Not(_Node):
    operand: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True)
class Logical(_Node):
    op: Literal["and", "or"]
    terms: tuple[Expr, ...]
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Conditional(_Node):
    then: Expr
    condition: Expr
    otherwise: Expr
    type: Type = field(compare=False)


@dataclass(frozen=True)
class IsDefined(_Node):
    value: Expr
    type: ClassVar[Type] = BOOLEAN


# Filters


@dataclass(frozen=True)
class Default(_Node):
    value: Expr
    fallback: Expr
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Join(_Node):
    items: Expr
    separator: Expr
    type: ClassVar[Type] = STRING


@dataclass(frozen=True)
class Filtered(_Node):
    filter: Filter
    value: Expr
    arguments: tuple[Expr, ...]
    type: Type = field(compare=False)


# Text and data


@dataclass(frozen=True)
class Text(_Node):
    """The parts, printed one after another."""

    parts: tuple[Expr, ...]
    type: ClassVar[Type] = STRING


@dataclass(frozen=True)
class For(_Node):
    variable: LoopVariable
    items: Expr
    body: Expr
    type: ClassVar[Type] = STRING


@dataclass(frozen=True)
class ListLiteral(_Node):
    items: tuple[Expr, ...]
    type: ListOf = field(compare=False)


@dataclass(frozen=True)
class ObjectLiteral(_Node):
    keys: tuple[str, ...]
    values: tuple[Expr, ...]
    type: Record = field(compare=False)


Fallible: TypeAlias = StepValue | Previous
"""Names that may be undefined."""
Variable: TypeAlias = Fallible | Inputs | Result
Name: TypeAlias = Variable | Task | Item | Visits | LoopVariable | LoopIndex
Access: TypeAlias = Attribute | Index | EndItem
"""These reach into an `owner`, and pass on its being undefined."""
Expr: TypeAlias = (
    Const
    | Invalid
    | Name
    | Access
    | Compare
    | In
    | Arithmetic
    | Minus
    | ListConcat
    | Not
    | Logical
    | Conditional
    | IsDefined
    | Default
    | Join
    | Filtered
    | Text
    | For
    | ListLiteral
    | ObjectLiteral
)

INVALID = Invalid()


@dataclass(frozen=True)
class Template:
    """A template or bare expression of the spec, as typed and as written."""

    expr: Expr
    text: str
    span: Span
