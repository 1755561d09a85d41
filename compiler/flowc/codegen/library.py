"""The names that a module may take from Python, pydantic and the runtime."""

from __future__ import annotations

from collections.abc import Mapping

from flowc.codegen.code import Code, call
from flowc.ir.filters import FILTERS, Filter
from flowc.ir.imports import RUNTIME, Import
from flowc.ir.scalars import SCALARS

_NAMES = {
    "builtins": "AssertionError dict enumerate isinstance list map max min round sorted sum tuple",
    "dataclasses": "dataclass",
    "functools": "partial",
    "typing": "Annotated Literal NotRequired cast",
    "pydantic": "Field JsonValue",
    RUNTIME: """
        Agent Budget Function Graph Hook Limits McpServer Plugin Price Provider Question
        Record Run Step Subworkflow TypedDict Validator Workflow among as_variant compare_times
        at built_for defined field_of
        first_index has_field in_order inputs_as_json last_index merge plain same text
        without_none non_null_items by_time round_down round_half_up round_up unique
        Variables convert EarlyReturn Fail Return StepFailed item_at non_empty non_zero
    """,
    f"{RUNTIME}.teams": "deep_research handoff magentic",
}
_OF_THE_LANGUAGE = [
    *(scalar.kind.python for scalar in SCALARS.values()),
    *(one.python for one in FILTERS.values() if isinstance(one, Filter)),
]
LIBRARY = {
    **{name: module for module, names in _NAMES.items() for name in names.split()},
    **{one.name: one.module for one in _OF_THE_LANGUAGE if isinstance(one, Import)},
}
"""The module of each."""
_CAN_FAIL = {"among", "by_time", "compare_times", "item_at", "non_empty", "non_zero"}


class Library:
    """Code takes each such name from here, so that the module imports just those."""

    def __init__(self) -> None:
        self.used: set[Import] = set()
        self.fallible_calls = 0
        """How many have been written that fail on some values of the right type."""
        self.renamed: set[Import] = set()
        """Those imported as `name_`."""
        self.hidden: set[str] = set()
        """The names that a type of the spec has, or a field of the class being written."""

    def name(self, name: str) -> str:
        self.fallible_calls += name in _CAN_FAIL
        if (module := LIBRARY[name]) != "builtins":
            if name in self.hidden:
                self.renamed.add(Import(module, name))
                return f"{name}_"
            self.used.add(Import(module, name))
        return name

    def call(
        self,
        name: str,
        /,
        *args: Code,
        keywords: Mapping[str, Code] | None = None,
        spread: bool = False,
    ) -> Code:
        return call(self.name(name), *args, keywords=keywords, spread=spread)
