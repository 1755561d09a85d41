"""What edges and expressions know of a step."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from flowc.ir.scalars import STRING
from flowc.ir.types import ListOf, Type
from flowc.source import Span


@dataclass(frozen=True, eq=False)
class StepRef:
    """A step's symbol. It exists before the step's templates, which may read any step."""

    name: str
    span: Span = field(repr=False)
    """Where its name stands."""
    yields: Type = STRING
    """What one call gives."""
    has_items: bool = False
    """Whether it has `forEach`."""
    may_fail: bool = False
    """Whether the run goes on if it fails."""
    is_start: bool = False
    is_end: bool = False

    @cached_property
    def type(self) -> Type:
        return ListOf(self.yields) if self.has_items else self.yields
