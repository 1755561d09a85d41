"""What a test file says."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from flowc.source import Span
from flowc.syntax import Node
from flowc.testing.assertions import Assertion


class Failure(NamedTuple):
    """One reason why a case did not pass."""

    span: Span
    message: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Answer:
    step: str
    span: Span
    form: Literal["value", "fail", "to", "ask"]
    data: Any
    """The step's value, the reason why it fails, or whom it passes the work to or asks."""
    stalled: bool = False
    arguments: Any = None
    """What it asks a delegate."""


@dataclass
class Case:
    name: str
    span: Span
    inputs: Any = None
    task: str | None = None
    answers: list[Answer] = field(default_factory=list)
    call: set[str] = field(default_factory=set)
    status: str = "completed"
    expect: dict[str, Node] = field(default_factory=dict)
    assertions: list[Assertion] = field(default_factory=list)
    misfits: list[Failure] = field(default_factory=list)
    """The answers that their steps could never give."""
