"""Writes what reaches into a value, and the guards for its being undefined."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias, assert_never

from flowc.codegen.classes import is_uniform
from flowc.codegen.code import (
    Code,
    Precedence,
    call,
    comparison,
    literal,
    not_,
    ternary,
)
from flowc.codegen.definedness import may_be_missing
from flowc.codegen.frame import Frame
from flowc.diagnostics import clipped
from flowc.ir import types
from flowc.ir.expressions import (
    Access,
    Attribute,
    Conditional,
    Const,
    Default,
    EndItem,
    Expr,
    Fallible,
    Filtered,
    Index,
    IsDefined,
    IsVariant,
    Logical,
    LoopVariable,
    Name,
    Narrowed,
    StepError,
)
from flowc.ir.filters import Filter
from flowc.ir.operations import can_raise, may_be_null
from flowc.ir.printing import spell
from flowc.ir.scalars import FILE
from flowc.ir.types import ByName, Record, Type, Union
from flowc.ir.variants import narrowed, unnarrowed, variants_of

_LONGEST_QUOTE = 200

Choosing: TypeAlias = Conditional | Default | Logical
"""Expressions whose value is one of their operands."""


class _Guard(NamedTuple):
    code: Code
    opposite: Code | None = None
    """Where `not` would read worse."""


class AccessWriter(ABC):
    def __init__(self, frame: Frame) -> None:
        module = frame.unit.module
        self._frame = frame
        self._classes = module.classes
        self._library = module.library
        self._is_safe = False
        """While writing what the checks have shown to be defined."""
        self._loops: dict[Expr, Expr] = {}
        """What each loop's variable runs over."""

    @abstractmethod
    def value(self, expr: Expr) -> Code: ...

    def _may_be_none(self, name: Name) -> bool:
        return name not in self._frame.defined

    def _name(self, name: Name) -> Code:
        return Code(self._frame.name(name))

    def _has_failed(self, error: StepError) -> Code:
        return call("run.failed", self._frame.unit.step(error.step))

    def _checked(self, function: str, failing: Expr, *operands: Code) -> Code:
        """A call that raises, quoting the spec, if the operation cannot be done."""
        written = getattr(failing, "written", "") or spell(failing)
        quote = literal(clipped(written, _LONGEST_QUOTE))
        return self._library.call(function, *operands, quote)

    def _reach(self, access: Access) -> Code:
        """The value, where no guard stands directly around it."""
        match access:
            case Attribute():
                is_proved = may_be_null(access) or may_be_missing(access)
            case Index(owner, key) if isinstance(owner.type, ByName):
                is_proved = self._loops.get(key) == owner
            case _:
                is_proved = may_be_null(access)
        # mypy narrows `a[0]` by a guard, but not a call.
        outer = self._is_safe
        self._is_safe = self._is_safe or is_proved
        if self._is_safe:
            code = self._present(access, self._owner(access.owner))
        else:
            code = self._or_null(access)
        self._is_safe = outer
        return code

    def _or_null(self, access: Access) -> Code:
        owner = self._owner(access.owner)
        held = access.owner.type
        if self._is_safe or isinstance(access, Attribute):
            return self._access(access, self._looked_in(access, owner))
        is_mixed = isinstance(held, Union) and not isinstance(access.owner, Choosing)
        if is_mixed and types.is_list(held):
            owner = self._cast(types.ListOf(types.held_type(held) or held), owner)
        items = self._looked_in(access, owner)
        if isinstance(access, EndItem) and access.end in ("min", "max"):
            return self._access(access, self._checked("non_empty", access, items))
        code = self._checked("item_at", access, items, self._key(access))
        return code if _is_subscript(access) else self._cast(access.type, code)

    def _owner(self, expr: Expr) -> Code:
        """For a value that is reached into."""
        code = self.value(expr)
        is_mixed = isinstance(expr.type, Union) and isinstance(expr, Choosing)
        if is_mixed and types.is_list(expr.type):
            # mypy may or may not see the union, so a cast to that may be redundant.
            held = types.held_type(expr.type) or expr.type
            return self._cast(types.ListOf(held), code)
        if is_mixed and variants_of(expr.type):
            return self._as_variant(expr.type, code)
        return self._cast(expr.type, code) if is_mixed else code

    def _cast(self, type_: Type, code: Code) -> Code:
        return self._library.call("cast", Code(self._classes.annotation(type_)), code)

    def _narrowed(self, expr: Narrowed) -> Code:
        code = self.value(expr.value)
        seen = narrowed(expr.value, self._frame.narrowing.shown).type
        if set(types.members(seen)) <= set(types.members(expr.type)):
            return code
        return self._as_variant(expr.type, code)

    def _as_variant(self, type_: Type, code: Code) -> Code:
        return self._library.call(
            "as_variant", code, Code(self._classes.annotation(type_))
        )

    def _is_variant(self, test: IsVariant, *others: IsVariant) -> Code:
        """`others` test the same value, and any one of them may hold."""
        value = test.value.value if isinstance(test.value, Narrowed) else test.value
        code = self._name(value) if isinstance(value, Name) else self.value(value)
        either = types.union(one.variant for one in (test, *others))
        return self._library.call(
            "isinstance", code, Code(self._classes.annotation(either))
        )

    def _key(self, access: Access) -> Code:
        match access:
            case Attribute(name=name):
                return literal(name)
            case Index(key=key):
                return self.value(key)
            case EndItem(end=end):
                return literal(0 if end == "first" else -1)
            case _:
                assert_never(access)

    def _present(self, access: Access, owner: Code, is_tested: bool = False) -> Code:
        """The value, where the checks have shown that it is not null."""
        code = self._access(access, self._looked_in(access, owner))
        if not may_be_null(access):
            return code
        is_tested = is_tested or unnarrowed(access) in self._frame.narrowing.shown
        is_followed = all(part.isidentifier() for part in code.source.split("."))
        return (
            code if is_tested and is_followed else self._library.call("defined", code)
        )

    def _looked_in(self, access: Access, owner: Code) -> Code:
        if isinstance(access, EndItem) and types.has_nulls(access.owner.type):
            return self._library.call("non_null_items", owner)
        return owner

    def _keyed(self, keys: tuple[Expr, ...], items: Type) -> dict[str, Code]:
        """The `key` argument of `sorted` and the like."""
        each = LoopVariable.each(types.item_type(items) or items)
        match keys:
            case ():
                return {}
            case (Filtered(Filter(python=str(method)), value),) if value == each:
                return {"key": Code(f"str.{method}")}
        parts = ", ".join(self.value(key).item for key in keys)
        body = f"({parts})" if keys[1:] else parts
        return {"key": Code(f"lambda {self._frame.name(each)}: {body}")}

    def _access(self, access: Access, owner: Code) -> Code:
        if isinstance(access, EndItem) and access.end in ("min", "max"):
            keywords = self._keyed(access.keys, access.owner.type)
            return self._library.call(access.end, owner, keywords=keywords)
        if isinstance(access, Attribute) and (name := self._attribute(access)):
            return Code(f"{owner.at()}.{name}")
        key = self._key(access)
        if _is_subscript(access):
            return Code(f"{owner.at()}[{key.source}]")
        held = types.nullable(access.type) if may_be_null(access) else access.type
        return self._cast(held, self._library.call("field_of", owner, key))

    def _attribute(self, access: Attribute) -> str | None:
        """The field's name in Python, if it has the same in each class that has it, and
        `isinstance` can rule out the rest."""
        options = types.members(access.owner.type)
        having = [o for o in options if access.name in types.fields_of(o)]
        if having == [FILE] == list(options):
            return access.name
        records = [option for option in having if isinstance(option, Record)]
        if records != having or (options[len(having) :] and not _narrows(access.owner)):
            return None
        names = {self._classes.attribute(record, access.name) for record in records}
        return names.pop() if len(names) == 1 else None

    def _past_guards(self, expr: Expr) -> Code:
        """The value, for where its guards have held."""
        if isinstance(expr, Name):
            return self._name(expr)
        if not isinstance(expr, Access):
            return self._owner(expr)
        owner = self._past_guards(expr.owner)
        with self._frame.scope():
            self._frame.assume(IsDefined(expr.owner), True)
            return self._present(expr, owner, is_tested=True)

    def _guards(self, expr: Expr) -> list[_Guard]:
        """What must hold for the value to be defined."""
        if isinstance(expr, StepError):
            return [_Guard(self._has_failed(expr))]
        if isinstance(expr, Name):
            return [_not_none(self._name(expr))] if self._may_be_none(expr) else []
        if not isinstance(expr, Access):
            return []
        guards = self._guards(expr.owner)
        if may_be_missing(expr):
            is_by_class = isinstance(expr, Attribute) and self._attribute(expr)
            if is_by_class and isinstance(expr.owner, Name):
                guards = []  # `isinstance` rules out None too.
            guards.append(self._is_there(expr))
        if isinstance(expr, Attribute) and may_be_null(expr):
            field = self._access(expr, self._past_guards(expr.owner))
            guards.append(_not_none(field))
        return guards

    def _is_there(self, expr: Access) -> _Guard:
        owner = self._looked_in(expr, self._past_guards(expr.owner))
        with self._frame.scope():
            self._frame.assume(IsDefined(expr.owner), True)
            key = self._key(expr)
        if isinstance(expr.owner.type, ByName):
            return _Guard(comparison(key, "in", owner))
        if isinstance(expr, Index):
            return _not_none(self._library.call("at", owner, key))
        if isinstance(expr, EndItem):
            return _Guard(comparison(call("len", owner), ">", literal(0)))
        if not self._attribute(expr):
            return _Guard(self._library.call("has_field", owner, key))
        options = types.members(expr.owner.type)
        having = types.union(o for o in options if expr.name in types.fields_of(o))
        classes = Code(self._classes.annotation(having))
        return _Guard(self._library.call("isinstance", owner, classes))

    def _is_defined(self, value: Expr, negated: bool = False) -> Code:
        guards = self._guards(value) or [_not_none(self._past_guards(value))]
        if not negated:
            return _all(guards)
        return (None if guards[1:] else guards[0].opposite) or not_(_all(guards))

    def _default(self, value: Expr, fallback: Expr) -> Code:
        if not (guards := self._guards(value)):
            return self._past_guards(value)
        if (
            isinstance(value, Access)
            and isinstance(owner := value.owner, Fallible)
            and isinstance(owner.type, ByName)
            and _is_subscript(value)
            and not self._may_be_none(owner)
            # `get` works its default out at once.
            and not can_raise(fallback)
        ):
            get = f"{self._name(owner).source}.get"
            return call(get, self._key(value), self.value(fallback))
        return ternary(self._past_guards(value), _all(guards), self.value(fallback))


def _is_subscript(access: Access) -> bool:
    """Whether mypy gives `owner[key]` the right type."""
    if isinstance(held := access.owner.type, ByName):
        return isinstance(access, Attribute) or is_uniform(held)
    return not isinstance(access, Attribute)


def _narrows(expr: Expr) -> bool:
    """Whether mypy remembers what `isinstance` has found of it."""
    if isinstance(expr, Attribute):
        return isinstance(expr.owner.type, Record | ByName) and _narrows(expr.owner)
    if (isinstance(expr, EndItem) and expr.end in ("first", "last")) or (
        isinstance(expr, Index) and isinstance(expr.key, Const)
    ):
        return _is_subscript(expr) and _narrows(expr.owner)
    return isinstance(expr, Name)


def _not_none(code: Code) -> _Guard:
    none = Code("None")
    return _Guard(comparison(code, "is not", none), comparison(code, "is", none))


def _all(guards: list[_Guard]) -> Code:
    if not guards[1:]:
        return guards[0].code
    return Code(" and ".join(guard.code.source for guard in guards), Precedence.AND)
