"""A spec that has passed the checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from flowc.ir.expressions import Expr
from flowc.ir.graph import Graph
from flowc.ir.settings import Budget, Limits, Price
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Step, Subworkflow
from flowc.ir.teams import Team
from flowc.ir.types import Record, Type

DEFAULT_MODEL = "gpt-6.1-terra"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Spec:
    file: str
    name: str
    description: str | None
    types: Mapping[str, Type]
    """Those with a name, imported ones included."""
    own_types: Sequence[str]
    imports: Sequence[str]
    """The files that it imports, however indirectly."""
    inputs: Record
    untrusted_inputs: Sequence[tuple[str, ...]]
    """Each is an input's name, and then any fields within it."""
    untrusted_servers: frozenset[str]
    unsafe_in_chat: str
    """How a conversation would bring untrusted text to an acting tool, if it would."""
    vars: Record
    starting_values: Mapping[str, Expr]
    """Of the variables whose default is a template."""
    task: Expr | None
    steps: Mapping[str, Step]
    """In the order written."""
    start: StepRef
    """Leads to the first step, or to all participants. Its value is the task."""
    end: StepRef
    flow: Graph | Team
    output: Expr | None
    output_from: Sequence[StepRef]
    result: Type
    budget: Budget
    limits: Limits
    prices: Mapping[str, Price]
    retry_attempts: int | None
    digest: str

    @property
    def subworkflows(self) -> dict[str, Spec]:
        """By the names of their steps."""
        steps = self.steps.items()
        return {name: s.spec for name, s in steps if isinstance(s, Subworkflow)}

    @cached_property
    def files(self) -> list[str]:
        """Its own, its imports, and those of all its sub-workflows."""
        inner = (file for spec in self.subworkflows.values() for file in spec.files)
        return list(dict.fromkeys([self.file, *self.imports, *inner]))
