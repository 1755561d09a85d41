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
    """Compares and traverses any node by its fields.

    Said once here: generated for each class, the methods would slow every start.
    """

    __match_args__: ClassVar[tuple[str, ...]] = ()

    @property
    def _key(self) -> tuple[object, ...]:
        return tuple(getattr(self, n) for n in self.__match_args__ if n != "type")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key == other._key

    def __hash__(self) -> int:
        return hash((type(self), self._key))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._key}"

    @cached_property
    def operands(self) -> tuple[Expr, ...]:
        found: list[object] = []
        for held in self._key:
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


@dataclass(frozen=True, eq=False, repr=False)
class Const(_Node):
    """Text, a number or a boolean; or a date, time or decimal that was written as one."""

    value: Any
    type: Type
    written: str = ""
    """A fraction's own digits, for where it is a decimal."""

    @property
    def _key(self) -> tuple[object, ...]:
        """To Python, `1`, `1.0` and `True` are equal."""
        return self.value, type(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Invalid(_Node):
    """Stands where a mistake has been reported."""

    type: ClassVar[Type] = types.UNKNOWN


@dataclass(frozen=True, eq=False, repr=False)
class Task(_Node):
    """`task`"""

    type: ClassVar[Type] = STRING


@dataclass(frozen=True, eq=False, repr=False)
class Inputs(_Node):
    """`inputs`"""

    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Vars(_Node):
    """`vars`"""

    type: Record


@dataclass(frozen=True, eq=False, repr=False)
class Item(_Node):
    """What a step is run for: `item` under `forEach`, or a delegate's `request`."""

    type: Type
    name: str = "item"


@dataclass(frozen=True, eq=False, repr=False)
class ItemIndex(_Node):
    """`index`, under `forEach`."""

    type: ClassVar[Type] = INTEGER


@dataclass(frozen=True, eq=False, repr=False)
class Result(_Node):
    """What a team or an aggregation gives, or in a test what the run did."""

    type: Type
    name: str = "previous"


@dataclass(frozen=True, eq=False, repr=False)
class StepValue(_Node):
    """`Writer`, or `steps["Writer"]`"""

    step: StepRef

    @property
    def type(self) -> Type:
        return self.step.type


@dataclass(frozen=True, eq=False, repr=False)
class Previous(_Node):
    """`previous` at a step to which several lead."""

    at: StepRef
    type: Type
    is_join: bool = False
    """Whether it holds all their values by name, and not the one that ran last."""


@dataclass(frozen=True, eq=False, repr=False)
class Visits(_Node):
    """`visits.Writer`"""

    step: StepRef
    type: ClassVar[Type] = INTEGER


@dataclass(frozen=True, eq=False, repr=False)
class StepError(_Node):
    """`errors.Writer`, which is undefined unless its latest visit failed"""

    step: StepRef
    type: ClassVar[Type] = STRING


@dataclass(frozen=True, eq=False, repr=False)
class LoopVariable(_Node):
    """What a `for` names; `depth` counts the loops around that."""

    name: str
    depth: int
    type: Type

    @staticmethod
    def each(item: Type) -> LoopVariable:
        """That of a filter which looks at each item. No spec can name it."""
        return LoopVariable("each", -1, item)


@dataclass(frozen=True, eq=False, repr=False)
class LoopIndex(_Node):
    """`loop.index0`."""

    variable: LoopVariable
    type: ClassVar[Type] = INTEGER


# Access


@dataclass(frozen=True, eq=False, repr=False)
class Attribute(_Node):
    """`owner.name`"""

    owner: Expr
    name: str
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Index(_Node):
    """`owner[key]`"""

    owner: Expr
    key: Expr
    type: Type
    written: str = field(default="", kw_only=True)
    """As the spec has it, for the message if it fails."""

    @cached_property
    def size(self) -> int:
        """Under a guard, the key is written three times."""
        return 1 + self.owner.size + 3 * self.key.size


@dataclass(frozen=True, eq=False, repr=False)
class EndItem(_Node):
    """`owner | first`, `last`, `min` or `max`"""

    owner: Expr
    end: Literal["first", "last", "min", "max"]
    type: Type
    keys: tuple[Expr, ...] = ()
    """As `Arranged.keys`."""
    written: str = field(default="", kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class Slice(_Node):
    """`owner[start:stop:step]`"""

    owner: Expr
    start: Expr | None
    stop: Expr | None
    step: int | None
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Narrowed(_Node):
    """A value of a union, where `is` has ruled some of its variants out."""

    value: Expr
    type: Type

    @property
    def _key(self) -> tuple[object, ...]:
        return self.value, self.type


# Operators


@dataclass(frozen=True, eq=False, repr=False)
class Compare(_Node):
    """`left < right`, and the like"""

    op: Comparison
    left: Expr
    right: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True, eq=False, repr=False)
class In(_Node):
    """`needle in haystack`"""

    needle: Expr
    haystack: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True, eq=False, repr=False)
class Arithmetic(_Node):
    """`left + right`, and the like, on numbers"""

    op: Operator
    left: Expr
    right: Expr
    type: Type
    written: str = field(default="", kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class Minus(_Node):
    """`-operand`"""

    operand: Expr
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class ListConcat(_Node):
    """`left + right`, on lists"""

    left: Expr
    right: Expr
    type: ListOf


@dataclass(frozen=True, eq=False, repr=False)
class Not(_Node):
    """`not operand`"""

    operand: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True, eq=False, repr=False)
class Logical(_Node):
    """`a and b and c`, or the same with `or`"""

    op: Literal["and", "or"]
    terms: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(_Node):
    """`then if condition else otherwise`, or `{% if %}`"""

    then: Expr
    condition: Expr
    otherwise: Expr
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class IsDefined(_Node):
    """`value is defined`"""

    value: Expr
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True, eq=False, repr=False)
class IsVariant(_Node):
    """`value is Invoice`"""

    value: Expr
    variant: Record
    type: ClassVar[Type] = BOOLEAN


@dataclass(frozen=True, eq=False, repr=False)
class OrNull(_Node):
    """A whole `{{ value }}` that is passed on as it is, even if it is null."""

    value: Expr
    type: Type


# Filters


@dataclass(frozen=True, eq=False, repr=False)
class Default(_Node):
    """`value | default(fallback)`"""

    value: Expr
    fallback: Expr
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Join(_Node):
    """`items | join(separator)`"""

    items: Expr
    separator: Expr
    type: ClassVar[Type] = STRING


@dataclass(frozen=True, eq=False, repr=False)
class Filtered(_Node):
    """`value | filter(arguments)`"""

    filter: Filter
    value: Expr
    arguments: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Comprehension(_Node):
    """`items | selectattr(…)`, `rejectattr(…)` or `map(…)`, or those in a row."""

    variable: LoopVariable
    items: Expr
    body: Expr
    condition: Expr
    type: ListOf


@dataclass(frozen=True, eq=False, repr=False)
class Arranged(_Node):
    """`items | sort(…)`, or `items | unique(…)`"""

    how: Literal["sort", "unique"]
    items: Expr
    keys: tuple[Expr, ...]
    """What is compared, in terms of `LoopVariable.each`. Without any, the items are."""
    reverse: bool
    type: ListOf


# Text and data


@dataclass(frozen=True, eq=False, repr=False)
class Text(_Node):
    """The parts, printed one after another."""

    parts: tuple[Expr, ...]
    type: ClassVar[Type] = STRING


@dataclass(frozen=True, eq=False, repr=False)
class For(_Node):
    """`{% for variable in items %}body{% endfor %}`"""

    variable: LoopVariable
    items: Expr
    body: Expr
    type: ClassVar[Type] = STRING


@dataclass(frozen=True, eq=False, repr=False)
class ListLiteral(_Node):
    """`[a, b]`, or a list in the spec"""

    items: tuple[Expr, ...]
    type: ListOf


@dataclass(frozen=True, eq=False, repr=False)
class ObjectLiteral(_Node):
    """`{"a": b}`, or a mapping in the spec"""

    keys: tuple[str, ...]
    values: tuple[Expr, ...]
    type: Record


Fallible: TypeAlias = StepValue | Previous
"""Names that may be undefined."""
Variable: TypeAlias = Fallible | Inputs | Vars | Result
Name: TypeAlias = (
    Variable | Task | Item | ItemIndex | Visits | StepError | LoopVariable | LoopIndex
)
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
    | IsVariant
    | Narrowed
    | OrNull
    | Default
    | Join
    | Filtered
    | Slice
    | Comprehension
    | Arranged
    | Text
    | For
    | ListLiteral
    | ObjectLiteral
)

INVALID = Invalid()
REQUEST = Item(STRING, "request")


@dataclass(frozen=True)
class Template:
    """A template or bare expression of the spec, as typed and as written."""

    expr: Expr
    text: str
    span: Span
