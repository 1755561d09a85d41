"""What edges and expressions know of a step."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from flowc.ir.scalars import STRING
from flowc.ir.types import ListOf, Nullable, Type, non_null, nullable
from flowc.source import Span


@dataclass(eq=False)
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
    """Whether the run goes on if it fails, or if one of its items does."""
    has_error_route: bool = False
    """Whether it has `onError`. Along its edges it has then not failed."""
    ends: Literal["", "return", "fail"] = ""
    """How it ends the run, if it does."""
    sets: frozenset[str] = frozenset()
    """The variables that it assigns."""
    delegates_set: frozenset[str] = frozenset()
    """Those that its delegates may assign while it runs."""
    is_delegate: bool = False
    """Whether agents call it as a tool, so that no edge leads to it."""
    sees_untrusted: bool = False
    sees_untrusted_in_chat: bool = False
    gives_untrusted: bool = False
    """Set last, once the whole workflow is known to be sound."""
    is_start: bool = False
    is_end: bool = False
    type: Type = field(init=False)
    """Of its value, where that is defined."""

    def __post_init__(self) -> None:
        self.type = ListOf(self.yields) if self.has_items else non_null(self.yields)
        if self.has_items and self.may_fail:
            self.allow_null_items()

    def allow_null_items(self) -> None:
        """Only before the templates that read it are typed."""
        self.type = ListOf(nullable(self.yields))

    @property
    def changes(self) -> frozenset[str]:
        return self.sets | self.delegates_set

    @property
    def may_be_undefined(self) -> bool:
        """Even along its edges: it may have failed, or its value may be null."""
        return self.may_be_null or (self.may_fail and not self.has_error_route)

    @property
    def may_be_null(self) -> bool:
        return isinstance(self.yields, Nullable) and not self.has_items

    @property
    def is_failure_handled(self) -> bool:
        return self.may_fail or self.has_error_route
